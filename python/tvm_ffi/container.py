"""The native containers. Array and Map are values; every holder of a List or Dict sees its edits.

Indexing and iteration are in the compiled base classes.
"""

from __future__ import annotations

import operator
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSequence,
    Sequence,
    ValuesView,
)
from itertools import chain

from . import core
from ._reflection import is_tensor_class
from .core import MISSING, Object, _call_builtin, _edit_dict, _edit_list, _initialize_container
from .registry import register_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, SupportsIndex, TypeVar, overload

    from typing_extensions import Self

    T = TypeVar("T")
    K = TypeVar("K")
    V = TypeVar("V")
    T_co = TypeVar("T_co", covariant=True)
    V_co = TypeVar("V_co", covariant=True)
else:
    # Importing `typing` would double the time that `import tvm_ffi` takes.
    T = K = V = T_co = V_co = object


_SIMPLE = {int, bool, str, bytes, type(None)}
# Deeper sequences get their native hash, which needs no stack and ends at a cycle.
_TUPLE_DEPTH = 16


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray))


def _has_other_form(item: object) -> bool:
    """Whether an equal Python value can differ natively: a list is no List, a complex no box."""
    return isinstance(item, (_Sequence, _Mapping, complex)) or type(item).__module__ == "datetime"


def _deep_equal(value: object, other: object) -> bool:
    try:
        return bool(_call_builtin("ffi.RecursiveEq", value, other))
    except BufferError:
        return False  # It holds a value that no native container can.


class _Sequence(core.CSequence, Object, Sequence[T_co]):
    _MAKER = ""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence) or not _is_sequence(other):
            return NotImplemented
        if len(self) != len(other):
            return False
        if isinstance(other, _Sequence):
            same_kind = other if other._MAKER == self._MAKER else _made(self._MAKER, other)
            return _deep_equal(self, same_kind)
        if _deep_equal(self if self._MAKER == "ffi.Array" else self[:], list(other)):
            return True
        return any(map(_has_other_form, self)) and all(
            mine == theirs if _has_other_form(mine) else _deep_equal(mine, theirs)
            for mine, theirs in zip(self, other, strict=False)
        )

    def __hash__(self) -> int:
        return _hash_as_tuple(self, _TUPLE_DEPTH, {})

    def __contains__(self, value: object) -> bool:
        try:
            if _call_builtin(f"{self._MAKER}Contains", self, value):
                return True
        except BufferError:
            return False
        if _is_sequence(value):
            return any(
                _as_sequence(item) == value
                for item in self
                if isinstance(item, (_Sequence, core.Shape))
            )
        if isinstance(value, Object):
            # An `==` that builds an expression, as in a compiler's IR, says nothing of this.
            return type(value).__eq__ is not Object.__eq__ and any(
                isinstance(item, Object) and (item == value) is True for item in self
            )
        # A Python object gets a new native holder each time that it is passed.
        is_held = isinstance(core.convert(value), core.OpaquePyObject) or _has_other_form(value)
        return is_held and any(item is value or item == value for item in self)

    def __add__(self, other: Iterable[Any]) -> Self:
        return self._joined(self, other) if isinstance(other, Iterable) else NotImplemented

    def __radd__(self, other: Iterable[Any]) -> Self:
        return self._joined(other, self) if isinstance(other, Iterable) else NotImplemented

    def _joined(self, first: Iterable[Any], second: Iterable[Any]) -> Self:
        joined = core._new_object(type(self))
        _initialize_container(joined, self._MAKER, chain(first, second))
        return joined

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, index: SupportsIndex, /) -> T_co: ...
        @overload
        def __getitem__(self, index: slice, /) -> list[T_co]: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __iter__(self) -> Iterator[T_co]: ...


class _Hashed:
    """Stands in a tuple for an item with that hash."""

    def __init__(self, number: int) -> None:
        self._number = number

    def __hash__(self) -> int:
        return self._number


def _hash_as_tuple(sequence: _Sequence[Any], depth: int, known: dict[tuple[int, int], int]) -> int:
    """That of the equal tuple, but objects and NaN hash by content, which is how they compare."""

    def hashable(item: Any) -> object:
        if isinstance(item, _Sequence) and depth > 0:
            key = item.__chandle__(), depth
            if key not in known:
                known[key] = _hash_as_tuple(item, depth - 1, known)
            return _Hashed(known[key])
        if isinstance(item, (float, complex)):
            return item if item == item else None
        is_native = isinstance(item, core.CObject) or is_tensor_class(type(item))
        if not is_native or hasattr(type(item), "_int_index"):
            try:
                return _Hashed(hash(item))
            except TypeError:
                pass
        return _Hashed(_call_builtin("ffi.RecursiveHash", item))

    items = tuple(sequence)
    return hash(items if set(map(type, items)) <= _SIMPLE else tuple(map(hashable, items)))


def _as_sequence(item: object) -> object:
    return Array(item) if isinstance(item, core.Shape) else item


def _made(maker: str, items: Iterable[Any]) -> Any:
    container = core._new_object(core._class_of_key(maker))
    _initialize_container(container, maker, items)
    return container


@register_object("ffi.Array")
class Array(_Sequence[T_co]):
    """An immutable sequence. A list or tuple that is passed to native code becomes one."""

    _MAKER = "ffi.Array"

    def __init__(self, input_list: Iterable[T_co] = ()) -> None:
        _initialize_container(self, self._MAKER, input_list)


@register_object("ffi.List")
class List(_Sequence[T], MutableSequence[T]):
    """A mutable sequence that Python and native code share."""

    _MAKER = "ffi.List"

    def __init__(self, input_list: Iterable[T] = ()) -> None:
        _initialize_container(self, self._MAKER, input_list)

    def _position(self, index: SupportsIndex) -> int:
        position, size = operator.index(index), len(self)
        if not -size <= position < size:
            raise IndexError(f"List index {position} is out of range for length {size}")
        return position % size

    def __setitem__(self, index: SupportsIndex | slice, value: Any) -> None:
        if not isinstance(index, slice):
            _edit_list(self, "SetItem", self._position(index), value)
            return
        items = _made("ffi.List", value)
        places = range(*index.indices(len(self)))
        if places.step == 1:
            stop = max(places.start, places.stop)
            _edit_list(self, "ReplaceSlice", places.start, stop, items)
        elif len(items) != len(places):
            raise ValueError(f"cannot assign {len(items)} items to a slice of {len(places)}")
        else:
            for place, item in zip(places, items, strict=True):
                _edit_list(self, "SetItem", place, item)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        if not isinstance(index, slice):
            _edit_list(self, "Erase", self._position(index))
        elif places := range(*index.indices(len(self))):
            start, last = sorted((places[0], places[-1]))
            between = range(start, last + 1) if abs(places.step) > 1 else ()
            self[start : last + 1] = [self[i] for i in between if i not in places]

    def insert(self, index: SupportsIndex, value: T) -> None:
        """Insert `value` before `index`."""
        position = slice(operator.index(index), None).indices(len(self))[0]
        _edit_list(self, "Insert", position, value)

    def append(self, value: T) -> None:
        """Add `value` at the end."""
        _edit_list(self, "Append", value)

    def extend(self, values: Iterable[T]) -> None:
        """Add all of `values` at the end, or none if one cannot be converted."""
        items = _made("ffi.List", values)
        end = len(self)  # Read once: another thread may append meanwhile.
        _edit_list(self, "ReplaceSlice", end, end, items)

    def pop(self, index: SupportsIndex = -1) -> T:
        """Remove and return an item, by default the last."""
        item: T = _edit_list(self, "Pop", self._position(index))
        return item

    def reverse(self) -> None:
        """Reverse the items in place."""
        _edit_list(self, "Reverse")

    def clear(self) -> None:
        """Remove all items."""
        _edit_list(self, "Clear")


class _Values(ValuesView[V_co]):
    _mapping: Any

    def __iter__(self) -> Iterator[V_co]:
        return core.MappingIterator(self._mapping, False, True)

    def __contains__(self, value: object) -> bool:
        return any(each is value or each == value for each in self)


class _Items(ItemsView[T_co, V_co]):
    _mapping: Any

    def __iter__(self) -> Iterator[tuple[T_co, V_co]]:
        return core.MappingIterator(self._mapping, True, True)


def _flattened(source: Any) -> list[Any]:
    if hasattr(source, "items"):
        source = source.items()
    elif hasattr(source, "keys"):
        source = [(key, source[key]) for key in source.keys()]  # noqa: SIM118
    return [part for key, value in source for part in (key, value)]


class _Mapping(core.CMapping, Object, Mapping[K, V_co]):
    _MAKER = ""

    def values(self) -> ValuesView[V_co]:
        """A view of the values, in order."""
        return _Values(self)

    def items(self) -> ItemsView[K, V_co]:
        """A view of the pairs of key and value, in order."""
        return _Items(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mapping):
            return NotImplemented
        if isinstance(other, _Mapping) and other._MAKER == self._MAKER:
            return _deep_equal(self, other)
        # The values compare as Python's do, so that a list equals a List and an Array alike.
        return len(self) == len(other) and all(
            key in other and ((theirs := other[key]) is value or value == theirs)
            for key, value in self.items()
        )

    def __hash__(self) -> int:
        same = self if self._MAKER == "ffi.Map" else _made("ffi.Map", _flattened(self))
        return hash(_call_builtin("ffi.RecursiveHash", same))

    if TYPE_CHECKING:

        def __getitem__(self, key: K, /) -> V_co: ...
        def __iter__(self) -> Iterator[K]: ...
        @overload
        def get(self, key: K, default: None = None) -> V_co | None: ...
        @overload
        def get(self, key: K, default: T) -> V_co | T: ...
        def get(self, key: K, default: Any = None) -> Any: ...


@register_object("ffi.Map")
class Map(_Mapping[K, V_co]):
    """An immutable mapping in insertion order. A dict that is passed to native code becomes one."""

    _MAKER = "ffi.Map"

    def __init__(self, input_dict: Mapping[K, V_co] | Iterable[tuple[K, V_co]] = ()) -> None:
        _initialize_container(self, self._MAKER, _flattened(input_dict))


@register_object("ffi.Dict")
class Dict(_Mapping[K, V], MutableMapping[K, V]):
    """A mutable mapping in insertion order, which Python and native code share."""

    _MAKER = "ffi.Dict"

    def __init__(self, input_dict: Mapping[K, V] | Iterable[tuple[K, V]] | None = None) -> None:
        flat = [] if input_dict is None else _flattened(input_dict)
        _initialize_container(self, self._MAKER, flat)

    def __setitem__(self, key: K, value: V) -> None:
        _edit_dict(self, "SetItem", key, value)

    def __delitem__(self, key: K) -> None:
        if key not in self:
            raise KeyError(key)
        _edit_dict(self, "Erase", key)

    def pop(self, key: K, default: Any = MISSING) -> Any:
        """Remove `key` and return its value. If it is absent: `default`, else KeyError."""
        value = self[key] if default is MISSING else self.get(key, default)
        _edit_dict(self, "Erase", key)
        return value

    def clear(self) -> None:
        """Remove all entries."""
        _edit_dict(self, "Clear")
