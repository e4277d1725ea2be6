"""Support for the test suites of packages that build on tvm_ffi.

Importing it registers the global functions `testing.*` that those suites call, as `tvm.testing`
does. Each is also an attribute here, and its arguments and result cross the native boundary.
"""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .core import Function, Object, _call_builtin
from .registry import get_global_func, register_global_func
from .utils import FileLock

_P = ParamSpec("_P")
_R = TypeVar("_R")


def run_with_gpu_lock(func: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Call `func` while no other process of this user does, so parallel tests share one GPU."""
    default = os.path.join(tempfile.gettempdir(), f"tvm-ffi-test-locks-{os.getuid()}")
    with FileLock(os.path.join(os.getenv("TVM_FFI_TEST_LOCK_DIR") or default, "gpu.lock")):
        return func(*args, **kwargs)


def _global(function: Callable[..., Any]) -> Function:
    name = f"testing.{function.__name__}"
    if get_global_func(name, allow_missing=True) is None:
        register_global_func(name, function)
    return get_global_func(name)


@_global
def nop(*args: Any) -> None:
    """Do nothing."""


@_global
def echo(value: Any) -> Any:
    """Return `value` as it comes back from native code."""
    return value


@_global
def add_one(number: int) -> int:
    """Return `number + 1`."""
    return number + 1


@_global
def apply(function: Function, *args: Any) -> Any:
    """Return `function(*args)`."""
    return function(*args)


@_global
def object_use_count(value: Object) -> int:
    """Return how many strong references the native object has."""
    return int(_call_builtin("ffi._UseCount", value))


@_global
def run_check_signal(seconds: int) -> None:
    """Wait that long, unless a signal's handler raises first."""
    time.sleep(seconds)


@_global
def test_raise_error(kind: str, message: str) -> None:
    """Raise the exception that a native error of this kind becomes."""
    _call_builtin("ffi._Raise", kind, message)
