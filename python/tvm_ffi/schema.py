"""Type schemas: the JSON descriptions of types in the metadata of fields and functions.

C++ has several spellings for what Python sees as one type. `parse` reduces them to these origins:

    Any  None  int  float  bool  str  bytes  dtype  Device  Tensor  ctypes.c_void_p  Object
    Array[T]  List[T]  Map[K, V]  Dict[K, V]  tuple[A, B, ...]  Optional[T]  Union[A, B, ...]
    Set[T], which comes back as an Array  complex  timedelta  datetime
    Callable[result, parameters...], or a bare Callable if its signature is not known

Any other origin is an object's type key, such as "ffi.Shape" or "demo.Pair".
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from . import core
from ._signature.type_names import ORIGINS, SPELLINGS

__all__ = ["ANY", "NONE", "Schema", "from_metadata", "parse", "union", "unknown_keys"]

# Python sees these as their one argument.
_WRAPPERS = ("ObjectRValueRef", "UnchangedOr")
_ARITY = {**dict.fromkeys(("Array", "List", "Set", "Optional", *_WRAPPERS), 1), "Map": 2, "Dict": 2}
_BUILT_IN = {"None", "float", "bool", "Device", *SPELLINGS, *_WRAPPERS}


class Schema(NamedTuple):
    """A normalised type. A container always has all its arguments, `Any` where none was given."""

    #: One of the origins that the module lists, or a type key.
    origin: str
    #: What stands in the origin's brackets.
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


#: The schema of a value of any type.
ANY = Schema("Any")
#: The schema of None, and of a `void` result.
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


def parse(schema: str | Mapping[str, Any], *, fallback: bool = True) -> Schema:
    """Normalise a schema, given as JSON text or already decoded. ValueError if it is malformed.

    A type that is not registered may name a "fallback" to show in its place. That says nothing of
    how a value is stored or converted, so code that does either turns `fallback` off.
    """
    return _normalise(_decoded(schema), fallback)


def from_metadata(metadata: Mapping[str, Any] | None, *, fallback: bool = True) -> Schema | None:
    """The schema in the metadata of a field or function, if it has one."""
    schema = metadata.get("type_schema") if metadata else None
    return parse(schema, fallback=fallback) if schema else None


def unknown_keys(schema: str | Mapping[str, Any]) -> list[str]:
    """The keys within a schema that `parse` passes over, as it must those of a later format."""
    return sorted(set(_unknown_keys(_decoded(schema))))


def _decoded(schema: str | Mapping[str, Any]) -> object:
    try:
        return json.loads(schema) if isinstance(schema, str) else schema
    except json.JSONDecodeError as error:
        raise ValueError(f"The type schema {schema!r} is not JSON: {error}") from None


def _unknown_keys(node: object) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _unknown_keys(each)
    elif isinstance(node, Mapping):
        yield from node.keys() - {"type", "args", "named_args", "fallback"}
        groups = node.get("named_args", {})
        is_function = ORIGINS.get(node["type"], node["type"]) == "Callable"
        yield from groups.keys() - ({"return", "params"} if is_function else set())
        yield from _unknown_keys([node.get("args"), node.get("fallback"), *groups.values()])


def _is_known(origin: str) -> bool:
    try:
        return origin in _BUILT_IN or core._lookup_type_info(origin) is not None
    except ValueError:
        return False


def _listed(node: Mapping[str, Any], key: str, name: str) -> list[Any]:
    given = node.get(key, [])
    if not isinstance(given, list):
        raise ValueError(f'The "{key}" of the type schema {name} must be a list, got {given!r}')
    return given


def _arguments(node: Mapping[str, Any], name: str, origin: str) -> list[Any]:
    given, groups = _listed(node, "args", name), node.get("named_args", {})
    if not isinstance(groups, Mapping):
        raise ValueError(f'The "named_args" of the type schema {name} must be an object')
    if origin == "Callable" and "params" in groups:
        results = _listed(groups, "return", name)
        if len(results) != 1:
            raise ValueError(f'The type schema {name} takes one "return", got {len(results)}')
        return [*results, *_listed(groups, "params", name)]
    if name == "std::array":
        return given[:1]  # The rest is its length.
    if name == "std::function" and given and isinstance(given[-1], list):
        return [*given[:-1], *given[-1]]
    return given


def _normalise(node: object, fallback: bool) -> Schema:
    if not isinstance(node, Mapping) or not isinstance(name := node.get("type"), str):
        raise ValueError(f'A type schema must be an object with a "type" name, got {node!r}')
    origin = ORIGINS.get(name, name)
    if fallback and "fallback" in node and not _is_known(origin):
        return _normalise(node["fallback"], fallback)
    args = tuple(_normalise(each, fallback) for each in _arguments(node, name, origin))
    if origin in _ARITY:
        args = args or (ANY,) * _ARITY[origin]
        if len(args) != _ARITY[origin]:
            raise ValueError(f"The type schema {name} takes {_ARITY[origin]} args, got {len(args)}")
    if origin in _WRAPPERS:
        return args[0]
    if origin == "Optional":
        return union([args[0], NONE])
    if origin == "Union":
        return union(args or [ANY])
    if origin == "tuple" and "args" not in node:
        return Schema("Array", (ANY,))
    return Schema(origin, args)
