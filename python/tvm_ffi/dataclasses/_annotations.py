"""From an annotation to the schema of a field."""

from __future__ import annotations

import collections.abc
import ctypes
import enum
import types
import typing
from typing import Any, get_args, get_origin

from .. import core
from .._reflection import is_tensor_class, own_info
from ..container import Array, Dict, List, Map
from ..schema import ANY, NONE, Schema, union
from ._coercion import Choice, stored_as
from ._scope import Scope

_PLAIN: dict[object, str] = {
    type(None): "None",
    int: "int",
    float: "float",
    bool: "bool",
    str: "str",
    core.String: "str",
    bytes: "bytes",
    core.Bytes: "bytes",
    core.dtype: "dtype",
    core.Device: "Device",
    ctypes.c_void_p: "ctypes.c_void_p",
    core.Object: "Object",
}
# The origin, and how many arguments it takes.
_CONTAINERS: dict[object, tuple[str, int]] = {
    list: ("List", 1),
    List: ("List", 1),
    Array: ("Array", 1),
    dict: ("Dict", 2),
    Dict: ("Dict", 2),
    Map: ("Map", 2),
    collections.abc.Iterable: ("Array", 1),
    collections.abc.Collection: ("Array", 1),
    collections.abc.Sequence: ("Array", 1),
    collections.abc.MutableSequence: ("List", 1),
    collections.abc.Mapping: ("Map", 2),
    collections.abc.MutableMapping: ("Dict", 2),
}
_MAX_DEPTH = 32


class Translator:
    """Makes schemas. Raises Unresolved, or TypeError for what a field cannot hold.

    `keys` has the type keys of classes that are about to be registered.
    """

    def __init__(self, scope: Scope, keys: dict[type, str]) -> None:
        self._scope, self._keys = scope, keys

    def schema(self, annotation: Any, depth: int = 0) -> Schema:
        """The schema of one annotation."""
        if depth > _MAX_DEPTH:
            raise TypeError(f"a type cannot contain itself, or nest more than {_MAX_DEPTH} deep")
        annotation = self._scope.evaluate(annotation)
        if annotation is None:
            return NONE
        if annotation is Any or annotation is object:
            return ANY
        if (meant := _stands_for(annotation)) is not annotation:
            return self.schema(meant, depth + 1)
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if origin is typing.Union or origin is types.UnionType:
            return union(self._each(args, depth))
        if origin is typing.Literal:
            return self._literal(annotation, depth)
        if isinstance(origin, enum.EnumMeta):
            return Schema(Choice(origin.__qualname__, ANY, origin))
        if not isinstance(origin, type):
            raise _unsupported(annotation)
        if origin is tuple:
            return self._tuple(annotation, depth)
        if origin in (collections.abc.Callable, core.Function):
            return self._callable(args, depth)
        if origin in _CONTAINERS:
            name, count = _CONTAINERS[origin]
            if len(args) not in (0, count):
                raise TypeError(f"{annotation} must have {count} type argument{'s' * (count > 1)}")
            return Schema(name, self._each(args, depth) or (ANY,) * count)
        return Schema(self._name(origin))

    def loosely(self, annotation: Any, depth: int = 0) -> Schema:
        """Any for what has no schema. It serves for signatures, which describe but do not check."""
        try:
            return stored_as(self.schema(annotation, depth))
        except TypeError:
            return ANY

    def _each(self, args: tuple[Any, ...], depth: int) -> tuple[Schema, ...]:
        return tuple(self.schema(arg, depth + 1) for arg in args)

    def _literal(self, annotation: Any, depth: int) -> Schema:
        values = get_args(annotation)
        stored = stored_as(union(self._each(tuple(map(type, values)), depth)))
        return Schema(Choice(f"Literal[{', '.join(map(repr, values))}]", stored, values))

    def _tuple(self, annotation: Any, depth: int) -> Schema:
        args = getattr(annotation, "__args__", (Any, ...))
        if len(args) == 2 and args[1] is ...:
            return Schema("Array", self._each(args[:1], depth))
        return Schema("tuple", () if args == ((),) else self._each(args, depth))

    def _callable(self, args: tuple[Any, ...], depth: int) -> Schema:
        if not args or not isinstance(args[0], list):
            return Schema("Callable")
        return Schema("Callable", tuple(self.loosely(a, depth + 1) for a in (args[1], *args[0])))

    def _name(self, cls: type) -> str:
        if cls in _PLAIN:
            return _PLAIN[cls]
        if cls in self._keys:
            return self._keys[cls]
        info = own_info(cls)
        if is_tensor_class(cls) and (info is None or issubclass(cls, core.Tensor)):
            return "Tensor"
        if info is None or not issubclass(cls, core.CObject):
            raise _unsupported(cls)
        return str(info.type_key)


def _stands_for(annotation: Any) -> Any:
    """What an alias, a NewType, a TypeVar, Final or Annotated means when the program runs."""
    if isinstance(annotation, typing.NewType):
        return annotation.__supertype__
    if isinstance(annotation, typing.TypeVar):
        return annotation.__bound__ or Any
    if get_origin(annotation) in (typing.Final, typing.Annotated):
        return get_args(annotation)[0]
    return annotation.__value__ if type(annotation).__name__ == "TypeAliasType" else annotation


def _unsupported(annotation: Any) -> TypeError:
    name = annotation.__qualname__ if type(annotation) is type else repr(annotation)
    if isinstance(annotation, core.ObjectMeta):
        return TypeError(f"{annotation.__qualname__} is not registered; name its registered base")
    return TypeError(f"a native field cannot have the type {name}; `Any` holds every value")
