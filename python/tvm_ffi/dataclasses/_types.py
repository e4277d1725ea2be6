"""Questions about registered types that the other modules share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import core
from ..core import TypeInfo

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_options):
        """Only type checkers read this marker, and Python 3.10 lacks it."""
        return lambda marked: marked


__all__ = ["dataclass_transform", "descends_from", "find_type", "lineage", "own_info"]


def own_info(cls: object) -> TypeInfo | None:
    """The type that `cls` itself is registered for. None for a plain subclass."""
    return vars(cls).get("__tvm_ffi_type_info__") if isinstance(cls, type) else None


def find_type(key: str) -> TypeInfo | None:
    """The type that has this key now."""
    try:
        return core._lookup_type_info(key)
    except ValueError:
        return None


def lineage(info: TypeInfo | None) -> Iterator[TypeInfo]:
    """A type, its parent, and so on up to Object."""
    while info is not None:
        yield info
        info = info.parent_type_info


def descends_from(info: TypeInfo, key: str) -> bool:
    """Whether the type or an ancestor has that key, or had it until it was defined again."""
    return any(each.type_key == key for each in lineage(info))
