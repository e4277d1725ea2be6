"""What a class body can add to the definition of its type: type attributes and field hooks."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from .. import core, schema
from ..core import TypeInfo

FieldHook = Callable[[TypeInfo, list[Any]], object]

_ACCEPTED = "__ffi_convert_type_schema__"
_FUNCTIONS = (
    "__ffi_repr__",
    "__ffi_hash__",
    "__ffi_eq__",
    "__ffi_compare__",
    "__any_hash__",
    "__any_equal__",
    "__s_equal__",
    "__s_hash__",
    "__s_visit__",
    "__s_mutate__",
    "__s_maybe_inplace_mutate__",
    "__ffi_enrich_visit_error__",
    "__data_to_json__",
    "__data_from_json__",
    "__ffi_convert__",
)


def listed(cls: type, setting: str, kind: type) -> tuple[Any, ...]:
    """The items of a class attribute such as `__ffi_field_markers__`."""
    items = getattr(cls, setting, ())
    if not isinstance(items, (tuple, list)) or not all(isinstance(item, kind) for item in items):
        raise TypeError(
            f"{cls.__qualname__}.{setting} must be a tuple or list of {kind.__name__}, "
            f"got {items!r}"
        )
    return tuple(items)


def _inherited(parent: TypeInfo, name: str) -> object:
    for info in parent.lineage:
        value = core._lookup_type_attr(info.type_index, name)
        if value is not None or (info.type_cls and vars(info.type_cls).get(name, ...) is None):
            return value
    return None


def type_attributes(cls: type, body: Mapping[str, object], parent: TypeInfo) -> dict[str, object]:
    """Those that the body defines, and those that it asks to inherit."""
    inherited = listed(cls, "__ffi_inherit_type_attrs__", str)
    names = (*_FUNCTIONS, _ACCEPTED, *listed(cls, "__ffi_type_attr_names__", str), *inherited)
    found = {name: getattr(cls, name) for name in names if body.get(name) is not None}
    for name, value in found.items():
        if name == _ACCEPTED:
            found[name] = value if isinstance(value, str) else json.dumps(value)
            schema.parse(found[name])
        elif name in _FUNCTIONS and not callable(value):
            raise TypeError(f"{cls.__qualname__}.{name} must be a function, got {value!r}")
    for name in inherited:
        if name not in body and (value := _inherited(parent, name)) is not None:
            found[name] = value
    return found


def _is_marked(member: object) -> bool:
    return getattr(member, "__ffi_on_fields_resolved__", False) is True


def field_hooks(cls: type) -> list[FieldHook]:
    """The marked callables in the bodies of the class and its bases, bases first.

    The mark of a static method may be on it or on its function.
    """
    return [
        member
        for base in reversed(cls.__mro__[:-1])
        for member in vars(base).values()
        if callable(member) and (_is_marked(member) or _is_marked(getattr(member, "__func__", 0)))
    ]
