"""The core's global functions, without their `ffi.` prefix."""

from .core import Function
from .registry import get_global_func, init_ffi_api

init_ffi_api("ffi", __name__)


def __getattr__(name: str) -> Function:
    function = get_global_func(f"ffi.{name}", allow_missing=True)
    if function is None:
        raise AttributeError(f"there is no global function ffi.{name}")
    return function
