"""Questions about registered types. `TypeInfo.lineage` is the one walk of a type's ancestors."""

from __future__ import annotations

import sys

from . import core
from .core import CObject, TypeField, TypeInfo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def own_info(cls: object) -> TypeInfo | None:
    """The type that `cls` itself is registered for. None for a plain subclass."""
    return vars(cls).get("__tvm_ffi_type_info__") if isinstance(cls, type) else None


def is_tensor_class(cls: Any) -> bool:
    """Whether it has `__dlpack__`, and is not one of NumPy's scalars, which may have that too."""
    scalars = getattr(sys.modules.get("numpy"), "generic", ())
    return hasattr(cls, "__dlpack__") and not issubclass(cls, scalars)


def find_type(key: str) -> TypeInfo | None:
    """The type that has this key now."""
    try:
        return core._lookup_type_info(key)
    except ValueError:
        return None


def descends_from(info: TypeInfo, key: str) -> bool:
    """Whether the type or an ancestor has that key, or had it until it was defined again."""
    return any(each.type_key == key for each in info.lineage)


def all_fields(info: TypeInfo) -> list[TypeField]:
    """The fields of a type, its ancestors' first."""
    return [field for each in reversed(info.lineage) for field in each.fields]


def is_enum(info: TypeInfo) -> bool:
    """Whether the type's instances are members of an enum."""
    return descends_from(info, "ffi.Enum")


def enum_payload(info: TypeInfo) -> type | None:
    """The class of the values of an IntEnum or a StrEnum. None for any other type."""
    if descends_from(info, "ffi.IntEnum"):
        return int
    return str if descends_from(info, "ffi.StrEnum") else None


def is_enum_member(obj: CObject) -> bool:
    """Whether the wrapper's class is that of an enum."""
    info = getattr(type(obj), "__tvm_ffi_type_info__", None)
    return info is not None and is_enum(info)


def abstract_methods(info: TypeInfo) -> frozenset[str]:
    """The methods that the type's trampoline declares as pure virtual."""
    names = core._lookup_type_attr(info.type_index, "__ffi_abstract__")
    return frozenset(names().splitlines() if names else ())
