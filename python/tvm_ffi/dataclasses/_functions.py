"""The counterparts of the standard module's functions."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from .._reflection import is_enum_member
from ..container import Array, Dict, List, Map
from ._field import FIELDS, Field, fields_by_name
from ._members import replaced
from ._py_class import WAITING, complete

_T = TypeVar("_T")


def _class_of(obj: object) -> type[Any]:
    return obj if isinstance(obj, type) else type(obj)


def is_dataclass(obj: object) -> bool:
    """Whether `obj` is a class from `py_class` or `c_class`, a subclass, or an instance of one."""
    cls = _class_of(obj)
    return hasattr(cls, FIELDS) or hasattr(cls, WAITING)


def fields(obj_or_cls: object) -> tuple[Field, ...]:
    """The fields of a dataclass or of its instance, its ancestors' first."""
    cls = _class_of(obj_or_cls)
    if not is_dataclass(cls):
        raise TypeError(f"fields() takes a py_class, a c_class or an instance, got {cls.__name__}")
    complete(cls)
    return tuple(fields_by_name(cls.__tvm_ffi_type_info__).values())


def _require_instance(function: str, obj: object) -> None:
    if isinstance(obj, type) or not is_dataclass(obj):
        given = f"the class {obj.__name__}" if isinstance(obj, type) else type(obj).__name__
        raise TypeError(f"{function}() takes an instance of a py_class or c_class, got {given}")


def replace(obj: _T, /, **changes: Any) -> _T:
    """A shallow copy with some fields changed, frozen ones too. No `__init__` runs."""
    _require_instance("replace", obj)
    made: _T = replaced(obj, **changes)
    return made


def _unpacked(obj: Any, pack: Callable[[list[tuple[str, Any]]], Any]) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, (Array, List)):
            return [plain(item) for item in value]
        if isinstance(value, (Map, Dict)):
            return {key: plain(item) for key, item in value.items()}
        if is_dataclass(value) and not is_enum_member(value):
            return _unpacked(value, pack)
        return copy.deepcopy(value)

    return pack([(each.name, plain(each._slot.get(obj))) for each in fields(obj)])


def asdict(obj: object, *, dict_factory: Callable[[list[tuple[str, Any]]], Any] = dict) -> Any:
    """The fields by name, recursively. Containers become lists and dicts; the rest is copied."""
    _require_instance("asdict", obj)
    return _unpacked(obj, dict_factory)


def astuple(obj: object, *, tuple_factory: Callable[[list[Any]], Any] = tuple) -> Any:
    """The values of the fields, recursively, as for `asdict`."""
    _require_instance("astuple", obj)
    return _unpacked(obj, lambda items: tuple_factory([value for _, value in items]))
