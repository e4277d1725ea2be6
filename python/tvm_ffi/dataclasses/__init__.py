"""Dataclasses whose fields live in native objects, where C++ can read them too.

`py_class` defines a native type from Python, `c_class` binds one that C++ defines, and the Enum
classes do either. `KW_ONLY` is the standard module's marker for keyword-only fields, and `MISSING`
stands for a default that was not given.
"""

import sys as _sys
from dataclasses import KW_ONLY

from ..core import MISSING, Object
from . import _by_value
from ._abi_cpp import gen_abi_cpp
from ._c_class import c_class
from ._enum import Enum, EnumAttrMap, EnumState, IntEnum, StrEnum, auto, entry
from ._field import Field, field, init_property
from ._functions import asdict, astuple, fields, is_dataclass, replace
from ._methods import method
from ._py_class import py_class

_by_value.install()

# Clients also import these names from submodules, which as files would hide their namesakes.
for _name in ("c_class", "common", "enum", "field", "gen_abi_cpp", "py_class"):
    _sys.modules[f"{__name__}.{_name}"] = _sys.modules[__name__]

__all__ = [
    "KW_ONLY",
    "MISSING",
    "Enum",
    "EnumAttrMap",
    "EnumState",
    "Field",
    "IntEnum",
    "Object",
    "StrEnum",
    "asdict",
    "astuple",
    "auto",
    "c_class",
    "entry",
    "field",
    "fields",
    "gen_abi_cpp",
    "init_property",
    "is_dataclass",
    "method",
    "py_class",
    "replace",
]
