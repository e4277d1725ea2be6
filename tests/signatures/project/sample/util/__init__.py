"""Nothing here is native, but the stubs hide the source and so must declare it."""

from __future__ import annotations

import contextlib
import enum
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Iterable

__all__ = ["LIMITS", "Mode", "Options", "Stack", "twice"]
__all__ += ["total"]

T = TypeVar("T")
Number = int | float
LIMITS = {"low": 0}


class Mode(enum.Enum):
    EXACT = 0
    FAST = 1


@dataclass(frozen=True)
class Options:
    mode: Mode
    names: list[str] = field(default_factory=list)


class Stack(Generic[T]):
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.items: list[T] = []

    @property
    def top(self) -> T:
        return self.items[-1]

    @top.setter
    def top(self, item: T) -> None:
        self.items[-1] = item

    @contextlib.asynccontextmanager
    async def pushed(self, item: T) -> AsyncGenerator[T]:
        self.items.append(item)
        yield item


@overload
def twice(value: str) -> str: ...
@overload
def twice(value: Number) -> Number: ...
def twice(value: str | Number) -> str | Number:
    return value * 2


def total(values: Iterable[float], mode: Mode) -> float:
    return math.fsum(values) if mode is Mode.EXACT else sum(values)
