"""Type schemas: the JSON descriptions of types in the metadata of fields and functions.

C++ has several spellings for what Python sees as one type. `parse` reduces them to these origins:

    Any  None  int  float  bool  str  bytes  dtype  Device  Tensor  ctypes.c_void_p  Object
    Array[T]  List[T]  Map[K, V]  Dict[K, V]  tuple[A, B, ...]  Optional[T]  Union[A, B, ...]
    Callable[result, parameters...], or a bare Callable if its signature is not known

Any other origin is an object's type key, such as "ffi.Shape" or "demo.Pair".
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ._signature.type_names import ORIGINS

__all__ = ["ANY", "NONE", "Schema", "from_metadata", "parse", "union"]

_ARITY = {"Array": 1, "List": 1, "Map": 2, "Dict": 2, "Optional": 1, "ObjectRValueRef": 1}


class Schema(NamedTuple):
    """A normalised type. A container always has all its arguments, `Any` where none was given."""

    origin: str
    args: tuple[Schema, ...] = ()

    def to_json(self) -> str:
        """The text to store under the metadata key `type_schema`."""
        return json.dumps(self._document(), separators=(",", ":"))

    def walk(self) -> Iterator[Schema]:
        """This schema, and then every schema within it."""
        yield self
        for arg in self.args:
            yield from arg.walk()

    def alternatives(self) -> tuple[Schema, ...]:
        """The members of a Union or Optional. Any other schema is its own only member."""
        if self.origin not in ("Optional", "Union"):
            return (self,)
        members = tuple(leaf for arg in self.args for leaf in arg.alternatives())
        return (*members, NONE) if self.origin == "Optional" else members

    def _document(self) -> dict[str, Any]:
        # Without "args" a tuple has any length, so the empty one needs them.
        if not self.args and self.origin != "tuple":
            return {"type": self.origin}
        return {"type": self.origin, "args": [arg._document() for arg in self.args]}

    def __str__(self) -> str:
        if not self.args:
            return "tuple[()]" if self.origin == "tuple" else self.origin
        first, *rest = map(str, self.args)
        if self.origin == "Callable":
            return f"Callable[[{', '.join(rest)}], {first}]"
        if self.origin in ("Optional", "Union"):
            return " | ".join([first, *(rest or ["None"])])
        return f"{self.origin}[{', '.join([first, *rest])}]"


ANY = Schema("Any")
NONE = Schema("None")


def union(members: Iterable[Schema]) -> Schema:
    """Any one of `members`: flat, in order, without repeats, and Optional if None is among them."""
    flat = dict.fromkeys(leaf for member in members for leaf in member.alternatives())
    if ANY in flat:
        return ANY
    others = tuple(member for member in flat if member != NONE)
    if not others:
        return NONE
    joined = others[0] if len(others) == 1 else Schema("Union", others)
    return Schema("Optional", (joined,)) if NONE in flat else joined


def parse(schema: str | Mapping[str, Any]) -> Schema:
    """Normalise a schema, given as JSON text or already decoded. ValueError if it is malformed."""
    return _parse_text(schema) if isinstance(schema, str) else _normalise(schema)


def from_metadata(metadata: Mapping[str, Any] | None) -> Schema | None:
    """The schema in the metadata of a field or function, if it has one."""
    schema = metadata.get("type_schema") if metadata else None
    return parse(schema) if schema else None


@functools.lru_cache(maxsize=1024)
def _parse_text(text: str) -> Schema:
    try:
        return _normalise(json.loads(text))
    except json.JSONDecodeError as error:
        raise ValueError(f"The type schema {text!r} is not JSON: {error}") from None


def _normalise(node: object) -> Schema:
    if not isinstance(node, Mapping) or not isinstance(name := node.get("type"), str):
        raise ValueError(f'A type schema must be an object with a "type" name, got {node!r}')
    given = node.get("args", [])
    if not isinstance(given, list):
        raise ValueError(f'The "args" of the type schema {name} must be a list, got {given!r}')
    if name == "std::array":
        given = given[:1]  # The rest is its length.
    elif name == "std::function" and given and isinstance(given[-1], list):
        given = [*given[:-1], *given[-1]]
    origin = ORIGINS.get(name, name)
    args = tuple(map(_normalise, given))
    if origin in _ARITY:
        args = args or (ANY,) * _ARITY[origin]
        if len(args) != _ARITY[origin]:
            raise ValueError(f"The type schema {name} takes {_ARITY[origin]} args, got {len(args)}")
    if origin == "ObjectRValueRef":
        return args[0]
    if origin == "Optional":
        return union([args[0], NONE])
    if origin == "Union":
        return union(args or [ANY])
    if origin == "tuple" and "args" not in node:
        return Schema("Array", (ANY,))
    return Schema(origin, args)
