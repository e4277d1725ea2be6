"""Turns dataclasses into tuples, which native code takes, without copying what they hold."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any


@functools.lru_cache(maxsize=256)
def _field_names(cls: type) -> tuple[str, ...] | None:
    if not dataclasses.is_dataclass(cls):
        return None
    return tuple(field.name for field in dataclasses.fields(cls))


def unpack_dataclass_to_tuple(x: Any) -> Any:
    """Replace each dataclass in `x`, also inside lists, tuples and dict values, by a tuple."""
    cls: type = type(x)
    names = _field_names(cls)
    if names is not None:
        return tuple([unpack_dataclass_to_tuple(getattr(x, name)) for name in names])
    if isinstance(x, dict):
        return {key: unpack_dataclass_to_tuple(value) for key, value in x.items()}
    if not isinstance(x, (list, tuple)):
        return x
    items = [unpack_dataclass_to_tuple(item) for item in x]
    if isinstance(x, list):
        return items
    # A tuple with nothing to unpack keeps its class: a Shape must stay a Shape.
    return x if all(new is old for new, old in zip(items, x, strict=True)) else tuple(items)
