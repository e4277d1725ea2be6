"""The options that `py_class` and `c_class` share, and the members that they generate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._reflection import is_enum_member
from .._state import copying
from ..core import CObject, Object, TypeField, _call_builtin
from ._field import FIELDS, Field, fields_by_name


class Options(NamedTuple):
    """The keywords of a decorator. `repr` is None to leave the inherited one."""

    frozen: bool = False
    init: bool = True
    repr: bool | None = True
    eq: bool = False
    order: bool = False
    unsafe_hash: bool = False
    match_args: bool = True


def _comparison(name: str, operation: str) -> Callable[[Any, Any], Any]:
    def compare(self: Any, other: Any) -> Any:
        mine, theirs = type(self), type(other)
        if mine in theirs.__mro__ or (theirs in mine.__mro__ and isinstance(other, CObject)):
            return _call_builtin(operation, self, other)
        return NotImplemented

    compare.__name__ = compare.__qualname__ = name
    return compare


_EQUAL = _comparison("__eq__", "ffi.RecursiveEq")
_ORDER = {
    f"__{name}__": _comparison(f"__{name}__", f"ffi.Recursive{name.title()}")
    for name in ("lt", "le", "gt", "ge")
}


def _hash(self: Any) -> int:
    hashed: int = _call_builtin("ffi.RecursiveHash", self)
    return hashed


def _slot_named(cls: type[Any], name: str) -> TypeField:
    slot = getattr(cls, name, None)
    if type(slot) is TypeField:
        return slot
    # A property of the same name may hide it.
    hidden = fields_by_name(cls.__tvm_ffi_type_info__).get(name)
    if hidden is None:
        raise AttributeError(f"{cls.__qualname__} has no field {name!r}")
    found: TypeField = hidden._slot
    return found


def replaced(obj: Any, /, **changes: Any) -> Any:
    """`__replace__` of every dataclass."""
    cls = type(obj)
    is_all_native = (
        cls is cls.__tvm_ffi_type_info__.type_cls
        and cls.__basicsize__ == Object.__basicsize__
        and not vars(obj)
        and not is_enum_member(obj)
    )
    made = _call_builtin("ffi.ShallowCopy", obj) if is_all_native else copying.copy(obj)
    if made is obj:
        raise TypeError(f"Cannot make a changed copy of {obj!r}: there is only one")
    # What they remember was worked out from the old values.
    for name in list(vars(made)):
        if isinstance(getattr(cls, name, None), functools.cached_property):
            del vars(made)[name]
    for name, value in changes.items():
        _slot_named(cls, name).set(made, value)
    return made


def add_operators(cls: Any, options: Options) -> None:
    """Generate the members that do not depend on which fields there are."""
    members: dict[str, object] = {"__replace__": replaced}
    if options.repr:
        members["__repr__"] = CObject.__repr__
    elif options.repr is not None and cls.__repr__ is CObject.__repr__:
        members["__repr__"] = object.__repr__
    if options.eq:
        members["__eq__"] = _EQUAL
    if options.order:
        members |= _ORDER
    # Python puts `__hash__ = None` into a body that defines only `__eq__`.
    if options.unsafe_hash and "__eq__" in vars(cls) and cls.__hash__ is None:
        del cls.__hash__
    if options.unsafe_hash or (options.eq and options.frozen):
        members["__hash__"] = _hash
    for name, member in members.items():
        if name not in vars(cls):
            setattr(cls, name, member)


def set_fields(cls: Any, fields: Iterable[Field], options: Options) -> None:
    """Make `cls` a dataclass with these fields."""
    setattr(cls, FIELDS, tuple(fields))
    if options.match_args and "__match_args__" not in vars(cls):
        names = tuple(f.name for f in vars(cls)[FIELDS] if f.init and not f.kw_only)
        cls.__match_args__ = names  # type: ignore[misc]
