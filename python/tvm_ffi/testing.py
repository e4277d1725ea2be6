"""Support for the test suites of packages that build on tvm_ffi."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .utils import FileLock

_P = ParamSpec("_P")
_R = TypeVar("_R")


def run_with_gpu_lock(func: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Call `func` while no other process of this user does, so parallel tests share one GPU."""
    default = os.path.join(tempfile.gettempdir(), f"tvm-ffi-test-locks-{os.getuid()}")
    with FileLock(os.path.join(os.getenv("TVM_FFI_TEST_LOCK_DIR") or default, "gpu.lock")):
        return func(*args, **kwargs)
