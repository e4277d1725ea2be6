"""The part of a wrapper that only Python knows: its `__dict__` and its slots.

A class with its own `__getstate__` or `__setstate__` takes over this part and no more. The native
fields travel beside it.
"""

from __future__ import annotations

from types import MemberDescriptorType
from typing import Any

from ..core import CObject


def overrides(obj: CObject, name: str) -> bool:
    """Whether the class of `obj` has its own version of a method of every wrapper."""
    return getattr(type(obj), name, None) is not getattr(CObject, name, None)


def _slots(obj: CObject) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for cls in reversed(type(obj).__mro__)
        if vars(cls).get("__slots__")
        for name, member in vars(cls).items()
        if isinstance(member, MemberDescriptorType)
    }


def read(obj: Any) -> Any:
    """The class's own state, or a dict of the attributes and filled slots, or else None."""
    if overrides(obj, "__getstate__"):
        return obj.__getstate__()
    filled = {name: getattr(obj, name) for name in _slots(obj) if hasattr(obj, name)}
    return {**vars(obj), **filled} or None


def write(obj: CObject, state: Any) -> None:
    """Restore what `read` gave."""
    if state is not None:
        obj.__setstate__(state) if overrides(obj, "__setstate__") else assign(obj, state)


def assign(obj: CObject, state: Any) -> None:
    """Store attributes without running a `__setattr__`, which may forbid it."""
    slots = _slots(obj)
    # `object.__getstate__` gives a pair for a class with slots.
    for attributes in state if isinstance(state, tuple) else (state,):
        for name, value in (attributes or {}).items():
            if name in slots:
                slots[name].__set__(obj, value)
            else:
                vars(obj)[name] = value
