"""Chooses Python names for native ones, and reports each that had to change."""

from __future__ import annotations

import collections
import keyword
from collections.abc import Container, Iterable

from .._signature.names import python_name, python_names
from . import _reflect
from ._files import note

# A class cannot have members of these names, so the binding adds an underscore.
TAKEN_BY_CLASSES = frozenset({"__dict__", "__class__"})


def class_name(key: str) -> str:
    return python_name(key.rpartition(".")[2])


def report_renamed(name: str, usable: str, owner: str) -> None:
    if name != usable:
        note(f"{name!r} of {owner} is named {usable!r} in Python")


def offered_names(names: Iterable[str], owner: str) -> dict[str, str]:
    """What the binding itself calls each name. It finds another only for a reserved one."""
    given = dict.fromkeys(names)
    offered = {}
    for name in given:
        is_reserved = keyword.iskeyword(name) or name in TAKEN_BY_CLASSES
        usable = f"{name}_" if is_reserved else python_name(name)
        if usable == name or (is_reserved and usable not in given):
            offered[name] = usable
            report_renamed(name, usable, owner)
        else:
            note(f"{name!r} of {owner} is left out: only getattr can reach that name")
    return offered


def offered_members(cls: _reflect.Class, names: Iterable[str]) -> dict[str, str]:
    """The same for the members of a class. Those of an enum have no second names."""
    taken = _reflect.python_attributes(cls.key) if cls.members else set()
    hidden = {m for m in cls.members or () if m in taken or m[:1] == "_" or python_name(m) != m}
    for name in sorted(hidden):
        note(f"{name!r} of {cls.key} is left out: `get({name!r})` gives that member")
    return offered_names((name for name in names if name not in hidden), cls.key)


def flat_names(registered: list[str], owner: str, reserved: Container[str] = ()) -> list[str]:
    """`demo.f` becomes `f`, or `demo_f` if there is another `f`."""
    short = [name.rpartition(".")[2] for name in registered]
    uses = collections.Counter(short)
    wanted = (s if uses[s] == 1 else full for s, full in zip(short, registered, strict=True))
    names = python_names(wanted, reserved)
    for full, last, name in zip(registered, short, names, strict=True):
        if name != last:
            report_renamed(full, name, owner)
    return names
