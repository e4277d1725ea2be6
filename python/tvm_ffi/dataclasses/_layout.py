"""What native code is told about a `py_class`, and the registering of it.

Registrations are for good, so a layout has none of the class's code in it. Hooks, methods and
factories are looked up on the class that defined the type last. A definition that runs again with
an equal layout can thus keep the type, and a layout can be sent to another process.
"""

from __future__ import annotations

import ctypes
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import core
from .._reflection import find_type
from ..core import MISSING, CObject, FieldFlag, TypeField, TypeInfo, _call_builtin
from ..schema import Schema
from . import _field
from ._body import Resolved
from ._coercion import Choice, coercer_for, static_type_index, stored_as


class Slot(NamedTuple):
    name: str
    schema: Schema
    flags: int
    default: Any  # MISSING also where a factory makes it
    doc: str


class Layout(NamedTuple):
    kind: int
    slots: list[Slot]
    # The name, whether it is static, the metadata and the documentation.
    methods: list[tuple[str, bool, str, str]]
    hooks: list[str]
    values: dict[str, object]
    doc: str

    @classmethod
    def of(cls, defined: type, resolved: Resolved, kind: int) -> Layout:
        slots = []
        for each, schema in resolved.added:
            flags, default = _field.native_default(each)
            default = MISSING if flags & FieldFlag.FROM_FACTORY else default
            flags |= _field.graph_flags(each) | _field.access_flags(each)
            slots.append(Slot(each.name, schema, flags, default, each.doc or ""))
        methods = [
            (name, isinstance(member, staticmethod), metadata, member.__doc__ or "")
            for name, member, metadata in resolved.methods
        ]
        values = dict(resolved.attributes)
        hooks = [name for name, v in values.items() if callable(v) and not isinstance(v, CObject)]
        values = {name: value for name, value in values.items() if name not in hooks}
        return cls(kind, slots, methods, hooks, values, defined.__doc__ or "")

    def essence(self) -> object:
        """Equal for two layouts that differ in nothing but their documentation."""
        slots = [
            (*each[:3], _identity(each.default), [*map(_choices, each.schema.walk())])
            for each in self.slots
        ]
        values = {name: _identity(value) for name, value in self.values.items()}
        return self.kind, slots, [each[:3] for each in self.methods], self.hooks, values


def _identity(value: Any) -> object:
    if type(value) in (list, tuple, dict) and not value:
        return type(value)
    if isinstance(value, CObject):
        return "object", value.__chandle__()
    return repr(value) if type(value) in (bool, int, float, str, bytes, core.dtype) else id(value)


def _choices(schema: Schema) -> object:
    return schema.origin.allowed if isinstance(schema.origin, Choice) else None


def layout_of(info: TypeInfo) -> Layout | None:
    """None unless Python has defined the type completely."""
    layout: Layout | None = vars(info).get("layout")
    return layout


def new_type(key: str, parent: TypeInfo) -> TypeInfo:
    """Phase 1. An earlier type loses the key."""
    if find_type(key) is not None:
        _call_builtin("ffi._RetireTypeKey", key)
    return core._allocate_type(key, parent)


def bind(info: TypeInfo, cls: type) -> None:
    """Make `cls` the class of the type, and the source of its code."""
    core._bind_class(info, cls)
    vars(info)["defined_by"] = cls


def _member(info: TypeInfo, name: str) -> Callable[..., Any]:
    state = vars(info)
    return lambda *args: getattr(state["defined_by"], name)(*args)


def _key_hash(info: TypeInfo) -> Callable[[Any], int]:
    """Libraries' inline code takes only an int64, which `structural_hash` often exceeds."""
    state = vars(info)
    return lambda key: ctypes.c_int64(state["defined_by"].__any_hash__(key)).value


def _virtual(name: str) -> Callable[..., Any]:
    """A native call of a method reaches a subclass's override, as a Python call does."""
    return lambda self, *args: getattr(self, name)(*args)


def _factory(info: TypeInfo, name: str) -> Callable[[], Any]:
    def make() -> Any:
        fields = vars(vars(info)["defined_by"])[_field.FIELDS]
        return _field.native_default(next(each for each in fields if each.name == name))[1]()

    return make


def _checks(schema: Schema, place: str) -> tuple[Callable[[Any], Any], tuple[type, ...]]:
    """The function that coerces, and the classes that need none of it."""
    try:
        coercer = coercer_for(schema)
    except ValueError:  # In another process, a class that it names may still be on its way.
        return lambda value: coercer_for(schema).for_field(place)(value), ()
    return coercer.for_field(place), coercer.exact


def _round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def _register_slot(info: TypeInfo, slot: Slot, start: int) -> TypeField:
    index = static_type_index(slot.schema)
    coerce, exact = _checks(slot.schema, f"{vars(info)['defined_by'].__name__}.{slot.name}")
    metadata = {"type_schema": stored_as(slot.schema).to_json()}
    return core._register_field(
        info,
        slot.name,
        static_type_index=index,
        offset=_round_up(start, _call_builtin("ffi._HostFieldLayout", index)[1]),
        flags=slot.flags,
        metadata=json.dumps(metadata, separators=(",", ":")),
        doc=slot.doc,
        default=_factory(info, slot.name) if slot.flags & FieldFlag.FROM_FACTORY else slot.default,
        coerce=coerce,
        exact=exact,
    )


def register(info: TypeInfo, layout: Layout) -> None:
    """Phase 2, for a type that is bound."""
    end = _call_builtin("ffi._HostFieldsOffset", info.lineage[1].type_index)
    for slot in layout.slots:
        field = _register_slot(info, slot, end)
        end = field.offset + field.size
    for name, is_static, metadata, doc in layout.methods:
        target = _member(info, name) if is_static else _virtual(name)
        core._register_method(info, name, target, is_static, doc, metadata)
    hooks = {name: _member(info, name) for name in layout.hooks}
    if "__any_hash__" in hooks:
        hooks["__any_hash__"] = _key_hash(info)
    for name, value in {**layout.values, **hooks, "__ffi_type_final__": False}.items():
        core._register_attr(info.type_index, name, value)
    size = _round_up(end, 8)
    core._register_metadata(info, size, layout.kind, layout.doc)
    _call_builtin("ffi._PyClassRegisterTypeAttrColumns", info.type_index, size)
    vars(info)["layout"] = layout
