"""Lets cloudpickle send a class that the receiver cannot import, such as a notebook's.

cloudpickle makes an empty class and then sets its attributes one by one. Among those is the
TypeInfo, which defines the native type on arrival. Descriptors and instances have it among their
arguments, so the type exists by the time that any of them is made.
"""

from __future__ import annotations

import copyreg
from typing import Any

from .. import core
from .._reflection import all_fields, find_type, is_enum, own_info
from .._state import attributes
from ..core import TypeField, TypeInfo
from ..registry import register_object
from . import _enum, _init, _layout
from ._layout import Layout
from ._py_class import check_replaceable, complete, lock

Reduced = tuple[Any, ...]
Members = list[tuple[int, str]]


def define(cls: Any, key: str, parent: TypeInfo, layout: Layout, members: Members) -> TypeInfo:
    """Give `cls` its type, unless it has come here before."""
    with lock:
        if (info := own_info(cls)) is None:
            check_replaceable(key, cls)
            info = _layout.new_type(key, parent)
            _layout.bind(info, cls)
            _layout.register(info, layout)
            core._install_members(info, cls, init=False)
            info.construct_base = _init.base_constructor(info, _init.explicit_constructor(info))
            vars(info)["unfilled"] = [_enum.blank_member(cls, *each) for each in members]
        return info


def fill(info: TypeInfo, state: Reduced) -> None:
    """What may lead back to the type: the classes that its fields name, and its members' values."""
    _, arguments, members, columns = state
    with lock:
        if (unfilled := vars(info).pop("unfilled", None)) is None:
            return
        vars(info)["_decorator_args"] = arguments
        for member, (values, saved) in zip(unfilled, members, strict=True):
            for slot, value in zip(_member_slots(info), values, strict=True):
                slot.set(member, value)
            attributes.write(member, saved)
        for name, column in columns.items():
            attribute = vars(info)["defined_by"].def_attr(name)
            for member, value in column:
                attribute[member] = value


def bound(cls: type, key: str) -> TypeInfo | None:
    """A C++ type, whose library must be loaded here too."""
    return own_info(cls) or own_info(register_object(key)(cls))


def _member_slots(info: TypeInfo) -> list[TypeField]:
    return [slot for each in info.lineage if each.is_host for slot in each.fields]


def _reduce_type(info: TypeInfo) -> Reduced:
    if not info.is_host:
        return bound, (core._class_of(info.type_index), info.type_key)
    cls = vars(info)["defined_by"]
    complete(cls)
    layout = vars(info)["layout"]
    named = (find_type(each.origin) for slot in layout.slots for each in slot.schema.walk())
    members = list(cls) if is_enum(info) else []
    columns = cls.attr_dict if members else {}
    state = (
        [each.type_cls for each in named if each is not None and each.is_host],
        vars(info)["_decorator_args"],
        [([slot.get(m) for slot in _member_slots(info)], attributes.read(m)) for m in members],
        {name: list(column.items()) for name, column in columns.items()},
    )
    indices = [(each._int_index, each._str_index) for each in members]
    return define, (cls, info.type_key, info.lineage[1], layout, indices), state, None, None, fill


def find_field(info: TypeInfo, name: str, frozen: bool, convert: Any) -> TypeField:
    """A descriptor for the field."""
    slot = {each.name: each for each in all_fields(info)}[name].copy()
    slot.frozen, slot.convert = frozen, convert
    return slot


def find_constructor(info: TypeInfo, name: str) -> Any:
    """The one that was installed with the type."""
    return getattr(info.type_cls, name)


def _reduce_field(slot: TypeField) -> Reduced:
    owner = core._lookup_type_info(slot.owner_index)
    return find_field, (owner, slot.name, slot.frozen, slot.convert)


def _reduce_constructor(constructor: Any) -> Reduced:
    key, _, name = constructor.__qualname__.rpartition(".")
    return find_constructor, (core._lookup_type_info(key), name)


def install() -> None:
    """Teach every pickler these."""
    copyreg.pickle(TypeInfo, _reduce_type)
    copyreg.pickle(TypeField, _reduce_field)
    copyreg.pickle(core.Constructor, _reduce_constructor)
