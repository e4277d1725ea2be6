"""Turns a value that stands in for a declared type into the plain value that it means.

The binding passes a value by its class alone, so a deque is opaque and a 0-d array is a tensor.
Only when the callee refuses one does it come here, with the type that was wanted. Exact types
therefore always win, and calls that need none of this pay nothing.

Nothing here checks a value: whatever is no stand-in is returned itself, for the callee to judge.
A result never needs converting again, so trying a call again always ends.
"""

from __future__ import annotations

import ctypes
import datetime
import enum
import operator
from collections import UserString
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

from . import core
from ._reflection import descends_from, enum_payload, find_type
from ._signature.keywords import without_selector
from ._signature.prototype import Prototype
from .container import Array, Dict, List, Map
from .core import CObject, Signature, TypeField
from .registry import get_global_func
from .schema import ANY, Schema, from_metadata, parse

_BUILT_IN = (type(None), bool, int, float, str, bytes)
_NUMBERS = ("int", "float", "bool", "complex")
_SEQUENCES = ("Array", "List", "Set", "tuple", "ffi.Shape")
_CLASSES = {"ffi.Shape": core.Shape, "dtype": core.dtype}
_HOLDERS = (enum.Enum, ctypes._SimpleCData)  # of a `value`


class _Items(tuple[Any, ...]):
    """Those of a sequence, by whose class a message still calls them."""

    __stands_for__: type


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "tolist") or hasattr(type(value), "__dlpack__")


def _rank(value: Any) -> int | None:
    if not _is_array(value):
        return None
    return int(getattr(value if hasattr(value, "tolist") else core.from_dlpack(value), "ndim", 1))


def _contents(array: Any) -> Any:
    """Its numbers, in nested lists. The array itself, if they would lose part of its meaning."""
    kind = getattr(getattr(array, "dtype", None), "kind", "")
    if getattr(array, "requires_grad", False) or kind in ("m", "M"):
        return array
    try:
        return (array if hasattr(array, "tolist") else memoryview(core.from_dlpack(array))).tolist()
    except (BufferError, NotImplementedError):  # It is on a GPU, or Python lacks its dtype.
        return array


def _number(schema: Schema, value: Any) -> Any:
    cls, is_real = type(value), schema.origin in ("float", "complex")
    if isinstance(value, UserString):  # Its `__float__` would parse it.
        return value
    if cls in _BUILT_IN:
        return float(value) if is_real and cls is int and value.bit_length() > 63 else value
    if isinstance(value, _HOLDERS) and not isinstance(value, ctypes.c_void_p):
        return value.value if type(value.value) in (bool, int, float) else value
    if (rank := _rank(value)) is not None:
        number = _contents(value) if rank == 0 else value
        kinds = (int, float, complex) if schema.origin == "complex" else (int, float)
        return number if isinstance(number, kinds) else value
    if hasattr(cls, "__index__"):
        return operator.index(value)
    if is_real and hasattr(cls, "__float__") and not isinstance(value, complex):
        return float(value)
    if is_real and hasattr(cls, "as_integer_ratio"):
        return operator.truediv(*value.as_integer_ratio())
    return value


def _boxed(maker: str, first: float, second: float) -> CObject:
    """As a result, the box would be opened again."""
    box = core._new_object(core.Object)
    box.__init_handle_by_constructor__(get_global_func(maker), first, second)
    return box


def _complex(schema: Schema, value: Any) -> Any:
    is_complex = isinstance(value, complex) or hasattr(type(value), "__complex__")
    number = complex(value) if is_complex and not _is_array(value) else _number(schema, value)
    return _boxed("ffi._Complex", number.real, number.imag) if type(number) is complex else number


def _text(_: Schema, value: Any) -> Any:
    if isinstance(value, UserString):
        return str(value)
    if isinstance(value, core.dtype):
        return str.__str__(value)
    is_member = isinstance(value, enum.Enum) or (
        isinstance(value, CObject) and enum_payload(value.__tvm_ffi_type_info__) is str
    )
    if is_member:
        return value.value if isinstance(value.value, str) else value
    text = _contents(value) if _rank(value) == 0 else value
    return text if isinstance(text, str) else value


def _bytes(_: Schema, value: Any) -> Any:
    try:
        view = memoryview(value)
    except (TypeError, ValueError, BufferError):
        return value
    # Without dimensions it is a number. ctypes puts a byte order before the format.
    is_bytes = view.ndim > 0 and view.format.lstrip("@=<>!") in ("B", "c")
    return view.tobytes() if is_bytes and not isinstance(value, bytes) else value


def _dtype(_: Schema, value: Any) -> Any:
    """For a class such as `jax.numpy.float32`."""
    element = getattr(value, "dtype", None) if isinstance(value, type) else None
    return core.convert(element) if hasattr(element, "isnative") else value


def _device(_: Schema, value: Any) -> Any:
    if hasattr(type(value), "__dlpack_device__"):
        return core.Device(*value.__dlpack_device__())
    return value


def _duration(_: Schema, value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        seconds = value.days * 86400 + value.seconds
        return _boxed("ffi._Duration", seconds, value.microseconds * 1000)
    if _rank(value) == 0 and getattr(getattr(value, "dtype", None), "kind", "") == "m":
        span = value[()]
        if span != span:
            return value
        seconds, rest = divmod(span, type(span)(1, "s"))
        return _boxed("ffi._Duration", int(seconds), int(rest // type(span)(1, "ns")))
    return _number(Schema("float"), value)


def _moment(_: Schema, value: Any) -> Any:
    if not isinstance(value, datetime.datetime):
        return value
    seconds = round(value.replace(microsecond=0).timestamp())
    return _boxed("ffi._TimePoint", seconds, value.microsecond * 1000)


def _function(_: Schema, value: Any) -> Any:
    """For a callable that is passed as something else, as a wrapper with `__call__` is."""
    return core.convert_func(value) if callable(value) else value


def _item_types(schema: Schema, count: int) -> Sequence[Schema]:
    if schema.origin == "tuple":
        return schema.args if len(schema.args) == count else (ANY,) * count
    return (schema.args or (Schema("int"),)) * count


def _holds_rank(schema: Schema, rank: int) -> bool:
    """Whether the numbers of an array can fill it. Its rows are never taken for tensors."""
    if rank == 0:
        return any(each.origin in (*_NUMBERS, "str", "Any") for each in schema.alternatives())
    return any(
        _holds_rank(item, rank - 1)
        for each in schema.alternatives()
        if each.origin in _SEQUENCES
        for item in each.args or (Schema("int"),)
    )


def are_same(before: Iterable[Any], after: Iterable[Any]) -> bool:
    """Whether converting each item has given that item itself."""
    return all(map(operator.is_, before, after))


def _sequence(schema: Schema, value: Any) -> Any:
    if isinstance(value, (str, bytes, bytearray, UserString)):
        return value
    if (rank := _rank(value)) is not None:
        items = _contents(value) if rank > 0 and _holds_rank(schema, rank) else value
        if items is value:
            return value
    elif isinstance(value, (Sequence, ctypes.Array)) or (
        schema.origin == "Set" and isinstance(value, Set)
    ):
        items = list(value)
    else:
        return value
    made = _Items(map(plain, _item_types(schema, len(items)), items))
    made.__stands_for__ = type(value)
    is_passed_so = isinstance(value, (list, tuple, range, Array, List)) and not (
        isinstance(value, core.Shape)
        or (isinstance(value, List) and schema.origin in ("tuple", "ffi.Shape"))
    )
    return value if is_passed_so and are_same(items, made) else made


def _mapping(schema: Schema, value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    given = list(value.items())
    made = [tuple(map(plain, schema.args, pair)) for pair in given]
    if isinstance(value, (dict, Map, Dict)) and all(map(are_same, given, made)):
        return value
    # A dict keeps its tensors' framework, but would merge keys that the native side tells apart.
    as_dict = dict(made)
    return as_dict if len(as_dict) == len(made) else Map(made)


_CONVERTERS: dict[str, Callable[[Schema, Any], Any]] = {
    **dict.fromkeys(_NUMBERS, _number),
    "complex": _complex,
    **dict.fromkeys(_SEQUENCES, _sequence),
    "Map": _mapping,
    "Dict": _mapping,
    "str": _text,
    "bytes": _bytes,
    "dtype": _dtype,
    "Device": _device,
    "timedelta": _duration,
    "datetime": _moment,
    "Callable": _function,
}


def _already_is(origin: str, value: Any) -> bool:
    if origin == "Tensor":
        return _is_array(value)
    if origin == "Callable":
        return callable(value) and isinstance(core.convert(value), core.Function)
    if origin in _CLASSES:
        return isinstance(value, _CLASSES[origin])
    return origin in ("Any", "Object") or (
        isinstance(value, CObject) and descends_from(value.__tvm_ffi_type_info__, origin)
    )


def plain(schema: Schema, value: Any) -> Any:
    """What `value` stands for as a `schema`, or else `value` itself."""
    if type(value) in _BUILT_IN and (type(value) is not int or value.bit_length() < 64):
        return value
    choices = schema.alternatives()
    if any(_already_is(each.origin, value) for each in choices):
        return value
    for each in choices:
        convert = _CONVERTERS.get(each.origin)
        if convert is not None and (made := convert(each, value)) is not value:
            return made
    return value


def _for_field(schema: Schema, value: Any) -> Any:
    """A field also takes the value of an enum's member."""
    cls, origins = type(value), [each.origin for each in schema.alternatives()]
    if cls in (int, str) and cls.__name__ not in origins:
        for info in filter(None, map(find_type, origins)):
            if enum_payload(info) is cls and value in (members := core._class_of(info.type_index)):
                return members(value)
    return plain(schema, value)


def _refuse_big_int(schemas: Iterable[Schema], message: str, place: str) -> None:
    """To native code such an int is just of another type, which would explain nothing."""
    if "BigInt" in message and any(s.origin == "int" for each in schemas for s in each.walk()):
        raise core._IntOverflow(f"{place}: an int does not fit in 64 bits")


def field_value(field: TypeField, value: Any, message: str, place: str) -> Any:
    """What to store instead, now that the field's setter has refused `value` with `message`."""
    schema = from_metadata(field.metadata, fallback=False) or ANY
    if (made := _for_field(schema, value)) is value:
        _refuse_big_int([schema], message, place)
    return made


def _field_types(signature: Signature, args: tuple[Any, ...]) -> list[Schema]:
    """Those of the arguments of an automatic constructor: values, a marker, then named values."""
    info = find_type(signature.name) or find_type(signature.name.rpartition(".")[0])
    parameters = Prototype.of_fields(info).parameters if info else ()
    by_name = {each.native_name: each.schema for each in parameters}
    count = next((i for i, arg in enumerate(args) if arg is core.KWARGS), len(args))
    types = [each.schema for each in parameters[:count]]
    for name in args[count + 1 :: 2]:
        types += [ANY] * (1 + (len(types) == count)) + [by_name.get(str(name), ANY)]
    return types


def arguments(
    signature: Signature,
    args: tuple[Any, ...],
    index: int | None,
    expected: str,
    message: str,
    place: str,
) -> list[tuple[Any, ...]]:
    """The calls to try after a refusal, of the argument `index` if that is known.

    There is one for each overload that stand-ins may fit, and the fewest conversions come first.
    """
    if any(isinstance(arg, core.ObjectRValueRef) and not arg.obj.__chandle__() for arg in args):
        return []  # An earlier parameter has taken it, so it cannot be passed again.
    selector: tuple[Any, ...] = ()
    if signature.takes_keywords:
        convert, overloads = _for_field, [_field_types(signature, args)]
    else:
        values, allowed = without_selector(args, core.KWARGS)
        args, selector = values, args[len(values) :]
        declared = enumerate(signature.declarations)
        schemas = [each.schema for i, each in declared if each.schema and allowed >> i & 1]
        convert, overloads = plain, [list(parse(s, fallback=False).args[1:]) for s in schemas]
    if not overloads and index is not None and expected in _NUMBERS:
        # A library without metadata says what it wants only when it refuses something.
        overloads = [[Schema(expected) if i == index else ANY for i in range(len(args))]]
    overloads = [types for types in overloads if len(types) == len(args)]
    if len(overloads) == 1 and index is not None:
        # The others may fit as they are, and a schema cannot always tell: it has one kind of int.
        overloads = [[each if i == index else ANY for i, each in enumerate(overloads[0])]]
    calls = [tuple(map(convert, types, args)) for types in overloads]
    refused = slice(None) if index is None else slice(index, index + 1)
    calls = [call for call in calls if not are_same(args[refused], call[refused])]
    if not calls:
        _refuse_big_int((s for types in overloads for s in types[refused]), message, place)
    calls.sort(key=lambda call: sum(map(operator.is_not, args, call)))
    return [call + selector for call in calls]
