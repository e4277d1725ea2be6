"""Tether: call native kernels and objects from Python, over the TVM FFI ABI."""

from __future__ import annotations

import ctypes as _ctypes
import importlib as _importlib
import os as _os

# Importing this refuses a folder that also has the reference's files.
from . import libinfo

# Clients take the core's symbols, and the C++ ones of its companion, from the global scope.
#: The core library, `libtvm_ffi.so`, for calling its C functions through ctypes.
LIB = _ctypes.CDLL(libinfo.find_libtvm_ffi(), _ctypes.RTLD_GLOBAL)
_ctypes.CDLL(
    _os.path.join(_os.path.dirname(libinfo.find_libtvm_ffi()), "libtvm_ffi_compat.so"),
    _ctypes.RTLD_GLOBAL,
)

# ruff: noqa: E402
from . import container, core, error, module, registry, stream
from ._dtype import bcomplex32 as bcomplex32
from ._dtype import bfloat16 as bfloat16
from ._dtype import bool as bool
from ._dtype import float4_e2m1fn as float4_e2m1fn
from ._dtype import float4_e2m1fnx2 as float4_e2m1fnx2
from ._dtype import float6_e2m3fn as float6_e2m3fn
from ._dtype import float6_e3m2fn as float6_e3m2fn
from ._dtype import float8_e3m4 as float8_e3m4
from ._dtype import float8_e4m3 as float8_e4m3
from ._dtype import float8_e4m3b11fnuz as float8_e4m3b11fnuz
from ._dtype import float8_e4m3fn as float8_e4m3fn
from ._dtype import float8_e4m3fnuz as float8_e4m3fnuz
from ._dtype import float8_e5m2 as float8_e5m2
from ._dtype import float8_e5m2fnuz as float8_e5m2fnuz
from ._dtype import float8_e8m0fnu as float8_e8m0fnu
from ._dtype import float16 as float16
from ._dtype import float32 as float32
from ._dtype import float64 as float64
from ._dtype import int8 as int8
from ._dtype import int16 as int16
from ._dtype import int32 as int32
from ._dtype import int64 as int64
from ._dtype import uint8 as uint8
from ._dtype import uint16 as uint16
from ._dtype import uint32 as uint32
from ._dtype import uint64 as uint64
from ._tensor import DLDeviceType
from .container import Array, Dict, List, Map
from .core import (
    Device,
    Function,
    Object,
    ObjectConvertible,
    Shape,
    Tensor,
    convert,
    convert_func,
    device,
    dtype,
    from_dlpack,
)
from .error import register_error
from .module import Module, load_module, system_lib
from .registry import (
    get_global_func,
    get_global_func_metadata,
    init_ffi_api,
    register_global_func,
    register_object,
    remove_global_func,
)
from .stream import StreamContext, get_raw_stream, use_raw_stream, use_torch_stream

__version__ = "0.1.16"
__version_tuple__ = (0, 1, 16)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import access_path, cpp, dataclasses, serialization, structural, utils
    from ._frameworks.op import Op, op
    from ._frameworks.torch_op import torch_op
    from .classes import get_class, get_namespace
    from .dataclasses import method
    from .structural import (
        DefRegionKind,
        InplaceMode,
        StructuralKey,
        StructuralMutator,
        StructuralVisitor,
        VisitInterrupt,
        WalkOrder,
        WalkResult,
        get_first_structural_mismatch,
        structural_equal,
        structural_hash,
        structural_map,
        structural_mutate,
        structural_visit,
        structural_walk,
    )
else:
    # These are imported on first use, which keeps `import tvm_ffi` quick.
    _LATE_MODULES = (
        *("access_path", "cpp", "dataclasses", "orcjit", "schema", "serialization", "structural"),
        *("typing", "utils", "classes", "_ffi_api", "_optional_torch_c_dlpack"),
    )
    _LATE_NAMES = {"torch_op": "_frameworks.torch_op", "method": "dataclasses"}
    _LATE_NAMES |= {"get_class": "classes", "get_namespace": "classes"}
    _LATE_NAMES |= {"op": "_frameworks.op", "Op": "_frameworks.op"}

    def __getattr__(name: str) -> object:
        if name in _LATE_MODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = _importlib.import_module(f"{__name__}.{_LATE_NAMES.get(name, 'structural')}")
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# The dtypes are left out, since `import *` would hide the built-in `bool`.
__all__ = [
    "LIB",
    "Array",
    "DLDeviceType",
    "DefRegionKind",
    "Device",
    "Dict",
    "Function",
    "InplaceMode",
    "List",
    "Map",
    "Module",
    "Object",
    "ObjectConvertible",
    "Op",
    "Shape",
    "StreamContext",
    "StructuralKey",
    "StructuralMutator",
    "StructuralVisitor",
    "Tensor",
    "VisitInterrupt",
    "WalkOrder",
    "WalkResult",
    "__version__",
    "__version_tuple__",
    "access_path",
    "container",
    "convert",
    "convert_func",
    "core",
    "cpp",
    "dataclasses",
    "device",
    "dtype",
    "error",
    "from_dlpack",
    "get_class",
    "get_first_structural_mismatch",
    "get_global_func",
    "get_global_func_metadata",
    "get_namespace",
    "get_raw_stream",
    "init_ffi_api",
    "libinfo",
    "load_module",
    "method",
    "module",
    "op",
    "register_error",
    "register_global_func",
    "register_object",
    "registry",
    "remove_global_func",
    "serialization",
    "stream",
    "structural",
    "structural_equal",
    "structural_hash",
    "structural_map",
    "structural_mutate",
    "structural_visit",
    "structural_walk",
    "system_lib",
    "torch_op",
    "use_raw_stream",
    "use_torch_stream",
    "utils",
]
