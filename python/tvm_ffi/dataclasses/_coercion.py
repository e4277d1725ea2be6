"""Checks what is stored in a field against its schema, and converts it where that is allowed.

The stand-ins that a call accepts (NumPy scalars, paths, objects with a protocol) are not listed
here. A value that does not fit as it is goes through the call's conversions, and is tried again.
"""

from __future__ import annotations

import ctypes
import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import core
from .._reflection import descends_from, enum_payload
from .._stand_ins import are_same, plain
from ..container import Array, Dict, List, Map
from ..core import CObject, TypeIndex, _call_builtin
from ..schema import Schema, union

_REFUSED: Any = object()
_UNDISGUISED = (type(None), bool, int, float, str, bytes, list, tuple, dict)
_INT64 = range(-(2**63), 2**63)
_CONVERT = "__ffi_convert__"
_NOT_OBJECTS = (int, float, str, bytes, core.Device, ctypes.c_void_p)

# A field of any other origin holds an object's handle.
_STATIC_INDEX = {
    **dict.fromkeys(("Any", "None", "str", "bytes", "Optional", "Union"), TypeIndex.ANY),
    "int": TypeIndex.INT,
    "bool": TypeIndex.BOOL,
    "float": TypeIndex.FLOAT,
    "ctypes.c_void_p": TypeIndex.POINTER,
    "dtype": TypeIndex.DTYPE,
    "Device": TypeIndex.DEVICE,
}


class Choice(str):
    """The origin of a Literal or a standard enum, which only Python can check."""

    stored: Schema
    allowed: tuple[Any, ...] | enum.EnumMeta

    def __new__(cls, name: str, stored: Schema, allowed: tuple[Any, ...] | enum.EnumMeta) -> Choice:
        made = super().__new__(cls, name)
        made.stored, made.allowed = stored, allowed
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Choice, (str(self), self.stored, self.allowed)


def stored_as(schema: Schema) -> Schema:
    """The schema that native code sees."""
    if isinstance(schema.origin, Choice):
        return schema.origin.stored
    if schema.origin in ("Optional", "Union"):
        return union(map(stored_as, schema.alternatives()))
    return Schema(schema.origin, tuple(map(stored_as, schema.args)))


def static_type_index(schema: Schema) -> int:
    """The type that a field with that schema is declared to have."""
    return _STATIC_INDEX.get(stored_as(schema).origin, TypeIndex.OBJECT)


class _Mismatch(Exception):
    """A value does not fit. `path` leads to it from the field, or to its mapping if `is_key`."""

    def __init__(self, expected: Schema, value: object, detail: object = "") -> None:
        given = "None" if value is None else type(value).__name__
        if isinstance(value, (int, str)) and "Literal[" in str(expected):
            given = repr(value)
        self.problem = f"must be {expected}, got {given}" + (f" ({detail})" if detail else "")
        self.path = ""
        self.is_key = False
        self.is_overflow = isinstance(detail, OverflowError)

    def within(self, index: object, is_key: bool = False) -> _Mismatch:
        if is_key:
            self.path, self.is_key = "", True
        else:
            self.path = f"[{index!r}]{self.path}"
        return self

    def describe(self, field: str) -> str:
        return f"{'A key of ' * self.is_key}{field}{self.path} {self.problem}"


def _as_native(value: Any) -> Any:
    """What `value` is after a trip to the native side and back."""
    is_settled = type(value) in _UNDISGUISED or isinstance(value, CObject)
    return value if is_settled else Array((value,))[0]


class Coercer:
    """Fits values to one schema. The base class takes every value, as Any does."""

    # The types whose values are stored as they are.
    exact: tuple[type, ...] = (type(None), bool, int, float, str)
    # The class of what is read back.
    result: type = object

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def convert(self, value: Any) -> Any:
        """What to store, which is `value` itself if that will do, or _REFUSED."""
        return value

    def fit(self, value: Any) -> Any:
        """What to store. Raises _Mismatch."""
        if self.takes(value):
            return value
        fitted = self.convert(value)
        if fitted is _REFUSED and (native := _as_native(value)) is not value:
            fitted = self.convert(native)
        if fitted is _REFUSED and (meant := plain(self.schema, value)) is not value:
            fitted = self.convert(meant)
        if fitted is _REFUSED:
            raise _Mismatch(self.schema, value)
        return fitted

    def takes(self, value: Any) -> bool:
        """Whether it is plain that `value` is stored as it is."""
        return type(value) in self.exact and (type(value) is not int or value in _INT64)

    def takes_all(self, values: list[Any]) -> bool:
        """The same for many, among which may be instances of subclasses."""
        classes = set(map(type, values))
        ints = values if classes == {int} else [v for v in values if type(v) is int]
        return (not ints or (min(ints) in _INT64 and max(ints) in _INT64)) and all(
            cls in self.exact
            or (CObject in cls.__mro__ and not set(cls.__mro__).isdisjoint(self.exact))
            for cls in classes
        )

    def for_field(self, name: str) -> Callable[[Any], Any]:
        """`fit`, but raising a TypeError that names the field."""

        def coerce(value: Any) -> Any:
            try:
                return self.fit(value)
            except _Mismatch as mismatch:
                kind = core._IntOverflow if mismatch.is_overflow else TypeError
                raise kind(mismatch.describe(name)) from mismatch.__cause__

        return coerce


def as_int64(value: int) -> int:
    """The exact int, or OverflowError."""
    if int.__int__(value) not in _INT64:
        raise OverflowError("it does not fit in int64")
    return int.__int__(value)


# The class that is stored, the other classes that are accepted, and how those are converted.
_LEAVES: dict[str, tuple[type, tuple[type, ...], Callable[[Any], Any]]] = {
    "None": (type(None), (), lambda value: value),
    "int": (int, (), as_int64),
    "float": (float, (int,), float),
    "bool": (bool, (int,), bool),
    "str": (str, (), str.__str__),
    "bytes": (bytes, (bytearray,), bytes),
    "dtype": (core.dtype, (str,), core.dtype),
    "Device": (core.Device, (str,), lambda v: core.Device(v) if isinstance(v, str) else v),
    "ctypes.c_void_p": (ctypes.c_void_p, (type(None),), lambda v: v or ctypes.c_void_p()),
    "Tensor": (core.Tensor, (), lambda value: value),
    "Callable": (core.Function, (), lambda value: value),
}


class _Leaf(Coercer):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.result, others, self._make = _LEAVES[schema.origin]
        self.exact, self._accepted = (self.result,), (self.result, *others)

    def convert(self, value: Any) -> Any:
        try:
            return self._make(value) if isinstance(value, self._accepted) else _REFUSED
        except (ValueError, OverflowError) as error:
            raise _Mismatch(self.schema, value, error) from None


@functools.lru_cache(maxsize=None, typed=True)
def _held(member: enum.Enum) -> object:
    """Passed as itself, an IntEnum's member would come back as an int."""
    return core._opaque(member)


class _Choice(Coercer):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        assert isinstance(schema.origin, Choice)
        self.exact, self._allowed = (), schema.origin.allowed
        self.result = self._allowed if isinstance(self._allowed, type) else type(self._allowed[0])

    def convert(self, value: Any) -> Any:
        if not isinstance(self._allowed, type):
            is_allowed = any(type(each) is type(value) and each == value for each in self._allowed)
        else:
            is_allowed = isinstance(value, self._allowed)
            if not is_allowed and type(value) in self._allowed.__mro__[:-1]:
                try:
                    value, is_allowed = self._allowed(value), True
                except ValueError as error:
                    raise _Mismatch(self.schema, value, error) from None
        if not is_allowed:
            return _REFUSED
        return _held(value) if isinstance(value, enum.Enum) else value


class _Instance(Coercer):
    """Goes by the type key, so a field takes instances from before and after a redefinition."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._key = "ffi.Object" if schema.origin == "Object" else schema.origin
        self.result = core._class_of(core._lookup_type_info(self._key).type_index)
        self.exact = (self.result,)

    def _is_instance(self, value: Any) -> bool:
        return self.result in type(value).__mro__ or (
            isinstance(value, CObject) and descends_from(value.__tvm_ffi_type_info__, self._key)
        )

    def convert(self, value: Any) -> Any:
        if self._is_instance(value):
            return value
        native = _as_native(value)
        if self._is_instance(native):
            return native
        try:
            return _REFUSED if native is None else self._made_from(native)
        except (TypeError, ValueError) as error:
            raise _Mismatch(self.schema, value, error) from error

    def _made_from(self, value: Any) -> Any:
        if self._key == "ffi.Object":
            return _REFUSED if isinstance(value, _NOT_OBJECTS) else value
        info = core._lookup_type_info(self._key)
        cls = core._class_of(info.type_index)
        if type(value) in (int, str) and type(value) is enum_payload(info):
            return cls(value)
        # A class that waits for a name has not registered its hook yet.
        is_own = _CONVERT in vars(cls)
        hook = (
            getattr(cls, _CONVERT) if is_own else core._lookup_type_attr(info.type_index, _CONVERT)
        )
        made = hook(value) if hook is not None else None
        return made if self._is_instance(made) else _REFUSED


def _fit_each(coercers: Iterable[Coercer], items: Iterable[Any]) -> list[Any]:
    fitted: list[Any] = []
    try:
        for coercer, item in zip(coercers, items, strict=True):
            fitted.append(coercer.fit(item))
    except _Mismatch as mismatch:
        raise mismatch.within(len(fitted)) from mismatch.__cause__
    return fitted


class _Container(Coercer):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self.result = {"List": List, "Map": Map, "Dict": Dict}.get(schema.origin, Array)
        self._parts = [coercer_for(arg) for arg in schema.args]
        is_unchecked = schema.origin != "tuple" and all(a.origin == "Any" for a in schema.args)
        self.exact = (self.result,) if is_unchecked else ()


class _Sequence(_Container):
    def convert(self, value: Any) -> Any:
        if not isinstance(value, (list, tuple, Array, List)):
            return _REFUSED
        fitted = items = list(value)
        if self.schema.origin == "tuple":
            if len(items) != len(self._parts):
                raise _Mismatch(self.schema, value, f"of length {len(items)}")
            fitted = _fit_each(self._parts, items)
        elif not self.exact and not self._parts[0].takes_all(items):
            fitted = _fit_each(self._parts * len(items), items)
        if self.result in type(value).__mro__ and (fitted is items or are_same(items, fitted)):
            return value
        return List(fitted) if self.result is List else fitted


class _Mapping(_Container):
    def convert(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return _REFUSED
        keys, values = self._parts
        given: list[Any] = []
        fitted: list[Any] = []
        for key, item in value.items():
            given += key, item
            try:
                fitted.append(keys.fit(key))
                fitted.append(values.fit(item))
            except _Mismatch as mismatch:
                raise mismatch.within(key, len(fitted) % 2 == 0) from mismatch.__cause__
        if isinstance(value, self.result) and are_same(given, fitted):
            return value
        # Not by way of a dict, which would merge keys that the native side tells apart.
        return _call_builtin(f"ffi.{self.schema.origin}", *fitted)


class _Union(Coercer):
    """A value that already is one of the alternatives stays that; otherwise the first one wins."""

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._members = [coercer_for(each) for each in schema.alternatives()]
        self.exact = tuple(cls for member in self._members for cls in member.exact)

    def convert(self, value: Any) -> Any:
        if self.takes(value):
            return value
        closest = None
        bases = type(value).__mro__
        for member in sorted(self._members, key=lambda member: member.result not in bases):
            try:
                if (fitted := member.convert(value)) is not _REFUSED:
                    return fitted
            except _Mismatch as mismatch:
                closest = closest or mismatch
        if closest is not None and (closest.path or closest.is_key or closest.is_overflow):
            raise closest
        return _REFUSED


_KINDS: dict[str, type[Coercer]] = {
    "Any": Coercer,
    **dict.fromkeys(_LEAVES, _Leaf),
    **dict.fromkeys(("Array", "List", "tuple"), _Sequence),
    **dict.fromkeys(("Map", "Dict"), _Mapping),
    **dict.fromkeys(("Optional", "Union"), _Union),
}


def coercer_for(schema: Schema) -> Coercer:
    """Every type that the schema names must be registered."""
    kind = _Choice if isinstance(schema.origin, Choice) else _KINDS.get(schema.origin, _Instance)
    return kind(schema)
