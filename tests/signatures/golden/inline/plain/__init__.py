# tvm-ffi-stubgen(begin): export/_ffi_api
# fmt: off
# isort: off
from ._ffi_api import *  # noqa: F403
from ._ffi_api import __all__ as _ffi_api_names
globals()["__all__"] = [*globals().get("__all__", ()), *_ffi_api_names]
# isort: on
# fmt: on
# tvm-ffi-stubgen(end)
