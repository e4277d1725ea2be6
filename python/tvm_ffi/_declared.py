"""What `EnumOf` and `Exception` have registered about a type."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import core
from ._reflection import descends_from
from .core import TypeInfo


class DeclaredEnum(NamedTuple):
    base: str  # a class of the `enum` module
    members: dict[str, int]


class DeclaredError(NamedTuple):
    base: str  # a built-in exception, or the key of a declared one
    attributes: dict[str, str]  # the schema of each


def _declared(info: TypeInfo, parent: str) -> tuple[str, dict[str, Any]] | None:
    record = core._lookup_type_attr(info.type_index, "__ffi_declared__")
    if record is None or not descends_from(info, parent):
        return None
    return record["base"], dict(record["members"])


def declared_enum(info: TypeInfo) -> DeclaredEnum | None:
    """What an `EnumOf` has registered, if the type is one of those."""
    found = _declared(info, "ffi.DeclaredEnum")
    return found and DeclaredEnum(*found)


def declared_error(info: TypeInfo) -> DeclaredError | None:
    """What an `Exception` has registered, if the type is one of those."""
    found = _declared(info, "ffi.DeclaredError")
    return found and DeclaredError(*found)
