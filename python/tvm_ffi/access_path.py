"""Paths from the root of an object graph to one of its values, such as `<root>.body.args[1]`."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Any

from .core import Object
from .registry import register_object

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

__all__ = ["AccessKind", "AccessPath", "AccessStep"]


class AccessKind(IntEnum):
    """A missing kind names the place of something that only the other side of a comparison has."""

    ATTR = 0
    ARRAY_ITEM = 1
    MAP_ITEM = 2
    ATTR_MISSING = 3
    ARRAY_ITEM_MISSING = 4
    MAP_ITEM_MISSING = 5


@register_object("ffi.reflection.AccessStep")
class AccessStep(Object):
    """One step of a path, of some `kind`. Its `key` is a field's name, an index or a map's key."""

    kind: AccessKind
    key: Any

    if TYPE_CHECKING:

        def __init__(self, kind: int, key: Any) -> None: ...


@register_object("ffi.reflection.AccessPath")
class AccessPath(Object):
    """An immutable path, equal to any with the same steps. Start one with `root()`."""

    #: The path without its last step, or None for the root.
    parent: AccessPath | None
    #: The last step, or None for the root.
    step: AccessStep | None
    #: The number of steps.
    depth: int

    if TYPE_CHECKING:
        _root: Callable[[], AccessPath]
        _is_prefix_of: Callable[[AccessPath], bool]
        _path_equal: Callable[[AccessPath], bool]
        _to_steps: Callable[[], Sequence[AccessStep]]

    def __init__(self) -> None:
        raise ValueError("an AccessPath is not constructed: extend AccessPath.root()")

    def __eq__(self, other: object) -> bool:
        return self._path_equal(other) if isinstance(other, AccessPath) else NotImplemented

    def __hash__(self) -> int:
        # An object as a map's key may be unhashable here, or equal to another by a native hook.
        steps = ((step.kind, step.key) for step in self._to_steps())
        return hash(tuple((kind, key if type(key) in (str, int) else None) for kind, key in steps))

    @staticmethod
    def root() -> AccessPath:
        """The path with no steps."""
        return AccessPath._root()

    def _then(self, kind: AccessKind, key: object) -> AccessPath:
        """Each kind has a native method of its name, which checks the key's type."""
        longer: AccessPath = getattr(self, f"_{kind.name.lower()}")(key)
        return longer

    def attr(self, attr_key: str) -> AccessPath:
        """This path, and then a field."""
        return self._then(AccessKind.ATTR, attr_key)

    def attr_missing(self, attr_key: str) -> AccessPath:
        """This path, and then a field that is not there."""
        return self._then(AccessKind.ATTR_MISSING, attr_key)

    def array_item(self, index: int) -> AccessPath:
        """This path, and then an item of a sequence."""
        return self._then(AccessKind.ARRAY_ITEM, index)

    def array_item_missing(self, index: int) -> AccessPath:
        """This path, and then an item past the end of a sequence."""
        return self._then(AccessKind.ARRAY_ITEM_MISSING, index)

    def map_item(self, key: Any) -> AccessPath:
        """This path, and then the value under a key."""
        return self._then(AccessKind.MAP_ITEM, key)

    def map_item_missing(self, key: Any) -> AccessPath:
        """This path, and then a key that is not there."""
        return self._then(AccessKind.MAP_ITEM_MISSING, key)

    def is_prefix_of(self, other: AccessPath) -> bool:
        """Whether `other` is this path or an extension of it."""
        return self._is_prefix_of(other)

    def to_steps(self) -> Sequence[AccessStep]:
        """The steps, from the root down."""
        return self._to_steps()
