"""From a schema to the text of an annotation.

A type has two spellings: what a call accepts for it, and what comes back. A list is accepted for
an Array, but an Array comes back. A callback's parameters and result swap the two.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import ClassVar

from ..schema import ANY, NONE, Schema

_ABC = "collections.abc."
_OURS = "tvm_ffi.typing."
_SCALARS = {name: f"builtins.{name}" for name in ("int", "float", "bool", "str", "bytes")}
_STANDARD = {
    "complex": "builtins.complex",
    **{name: f"datetime.{name}" for name in ("timedelta", "datetime")},
}
# Everything that a call takes for a scalar, such as a NumPy integer or a Path.
_WIDE_SCALARS = {name: f"{_OURS}{name.title()}Like" for name in _SCALARS}


class Speller:
    """Spells types with their bare names. A subclass decides what a file calls them."""

    ACCEPTED: ClassVar[dict[str, str]] = {
        **_SCALARS,
        "Any": "builtins.object",
        "dtype": _OURS + "DTypeLike",
        "Device": _OURS + "DeviceLike",
        "Tensor": _OURS + "TensorLike",
        "Object": _OURS + "ObjectLike",
        "ctypes.c_void_p": _OURS + "PointerLike",
        "ffi.Shape": _OURS + "ShapeLike",
        "ffi.Error": _OURS + "ErrorLike",
        "Array": _ABC + "Sequence",
        "List": _ABC + "Sequence",
        "Set": _ABC + "Set",
        **_STANDARD,
        "Map": _ABC + "Mapping",
        "Dict": _ABC + "Mapping",
        "tuple": "builtins.tuple",
    }
    RETURNED: ClassVar[dict[str, str]] = {
        **_SCALARS,
        **{name: f"tvm_ffi.{name}" for name in ("dtype", "Device", "Tensor", "Object")},
        **{name: f"tvm_ffi.{name}" for name in ("Array", "List", "Map", "Dict")},
        **_STANDARD,
        "Set": "tvm_ffi.Array",
        "ffi.Iterator": _ABC + "Iterator",
        "Any": "typing.Any",
        "ctypes.c_void_p": "ctypes.c_void_p",
        "ffi.Shape": "tvm_ffi.Shape",
        "ffi.Error": "tvm_ffi.core.Error",
        "tuple": _OURS + "ArrayTuple",
    }

    def name(self, dotted: str) -> str:
        """What to write for the object with that full name."""
        return dotted.rpartition(".")[2]

    def class_name(self, type_key: str) -> str:
        """What to write for the class of a registered type."""
        return type_key

    def convertible(self, type_key: str) -> Schema | None:
        """What a registered type accepts besides its instances."""
        return None

    def accepted(self, schema: Schema, *, wide: bool = False, tensor: str | None = None) -> str:
        """`wide` includes the stand-ins for scalars. `tensor` is written for a tensor."""
        return _either(self._accepted(schema, wide, tensor))

    def returned(self, schema: Schema, *, tensor: str | None = None) -> str:
        """`tensor` is written for a tensor, except within a callback's signature."""
        origin, args = schema
        if origin in ("Optional", "Union"):
            return _either(self.returned(each, tensor=tensor) for each in schema.alternatives())
        if origin == "Callable" and args:
            parameters = ", ".join(self.accepted(each) for each in args[1:])
            return f"{self.name(_ABC + 'Callable')}[[{parameters}], {self.returned(args[0])}]"
        if origin == "Callable":
            return self.name("tvm_ffi.Function")
        if origin == "None":
            return "None"
        if origin not in self.RETURNED:
            return self.class_name(origin)
        name = tensor if tensor and origin == "Tensor" else self.name(self.RETURNED[origin])
        return _subscript(name, schema, [self.returned(each, tensor=tensor) for each in args])

    def _accepted(self, schema: Schema, wide: bool, tensor: str | None) -> Iterator[str]:
        origin, args = schema
        if origin in ("Optional", "Union"):
            for each in schema.alternatives():
                yield from self._accepted(each, wide, tensor)
        elif origin == "Callable":
            yield self._callback(args, wide)
        elif origin == "None":
            yield "None"
        elif origin not in self.ACCEPTED:
            yield self.class_name(origin)
            for each in (self.convertible(origin) or schema).alternatives():
                if each != schema:
                    yield from self._accepted(each, wide, tensor)
        elif origin == "Tensor" and tensor:
            yield tensor
        elif wide and origin in _WIDE_SCALARS:
            yield self.name(_WIDE_SCALARS[origin])
        else:
            yield from self._accepted_builtin(schema, wide, tensor)

    def _accepted_builtin(self, schema: Schema, wide: bool, tensor: str | None) -> Iterator[str]:
        origin, args = schema
        # A Mapping is invariant in its key: dict[str, V] is not a Mapping[StrLike, V].
        keys = [self.returned(args[0])] if origin in ("Map", "Dict") else []
        items = [self.accepted(each, wide=wide, tensor=tensor) for each in args[len(keys) :]]
        yield _subscript(self.name(self.ACCEPTED[origin]), schema, keys + items)
        if origin == "Set":
            yield _subscript(self.name(self.ACCEPTED["Array"]), schema, items)
        if origin == "tuple" and args and wide:
            # A list is invariant too.
            members = (text for each in args for text in self._accepted(each, False, tensor))
            yield f"{self.name('builtins.list')}[{_either(members)}]"

    def _callback(self, args: tuple[Schema, ...], wide: bool) -> str:
        parameters = f"[{', '.join(map(self.returned, args[1:]))}]" if args else "..."
        # C++ drops the result of a void callback, so a Python one may have any.
        wanted = args[0] if args and args[0] != NONE else ANY
        return f"{self.name(_ABC + 'Callable')}[{parameters}, {self.accepted(wanted, wide=wide)}]"


def _either(members: Iterable[str]) -> str:
    return " | ".join(sorted(dict.fromkeys(members), key=lambda member: member == "None"))


def _subscript(name: str, schema: Schema, args: list[str]) -> str:
    return f"{name}[{', '.join(args) or '()'}]" if args or schema.origin == "tuple" else name
