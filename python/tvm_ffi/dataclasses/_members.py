"""The options that `py_class` and `c_class` share, and the members that they generate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from .. import _copying
from .._signatures import python_name
from ..core import CObject, _traverse
from ._field import FIELDS, Field, fields_by_name

_T = TypeVar("_T")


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
            return _traverse(operation, self, other)
        return NotImplemented

    compare.__name__ = compare.__qualname__ = name
    return compare


_EQUAL = _comparison("__eq__", "ffi.RecursiveEq")
_ORDER = {
    f"__{name}__": _comparison(f"__{name}__", f"ffi.Recursive{name.title()}")
    for name in ("lt", "le", "gt", "ge")
}


def _hash(self: Any) -> int:
    hashed: int = _traverse("ffi.RecursiveHash", self)
    return hashed


def replaced(obj: _T, /, **changes: Any) -> _T:
    """`__replace__` of every dataclass."""
    source: Any = obj
    cls = type(source)
    by_name = {
        name: each
        for each in fields_by_name(cls.__tvm_ffi_type_info__).values()
        for name in (python_name(each.name), each.name)
    }
    for name in changes:
        if name not in by_name:
            raise AttributeError(f"{cls.__qualname__} has no field {name!r}")
    if _copying.is_enum_member(source):
        raise TypeError(f"{obj!r} is an enum member, of which there is only one")
    made: _T = _copying.copy(source)
    # What they remember was worked out from the old values.
    for name in list(vars(made)):
        if isinstance(getattr(cls, name, None), functools.cached_property):
            del vars(made)[name]
    for name, value in changes.items():
        by_name[name]._slot.set(made, value)
    return made


def add_operators(cls: type, options: Options) -> None:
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


def set_fields(cls: type[Any], fields: Iterable[Field], options: Options) -> None:
    """Make `cls` a dataclass with these fields."""
    setattr(cls, FIELDS, tuple(fields))
    if options.match_args and "__match_args__" not in vars(cls):
        cls.__match_args__ = tuple(f.name for f in vars(cls)[FIELDS] if f.init and not f.kw_only)
