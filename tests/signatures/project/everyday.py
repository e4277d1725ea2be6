"""Ordinary Python, as input for `--module`. `everyday_calls.py` uses it."""

import abc
import contextlib
import dataclasses
import enum
import functools
import os
from collections.abc import Generator, Iterable
from typing import Generic, NamedTuple, Protocol, TypedDict, TypeVar

try:
    from no_such_accelerator import clamp
except ImportError:

    def clamp(n: int) -> int:
        return max(n, 0)


if os.environ.get("NO_SUCH_VARIABLE"):

    def parse(text: bytes) -> bytes:
        return text
else:

    def parse(text: str, base: int = 10) -> int:
        return int(text, base)


def greet(name: str = None, *, times: "int" = None) -> str:  # noqa: RUF013
    return (name or "you") * (times or 1)


T = TypeVar("T")
WIDTH, HEIGHT = 4, 3
for _name in ("NORTH", "SOUTH"):
    globals()[_name] = _name.lower()


@dataclasses.dataclass
class Job:
    name: str
    steps: list[str] = dataclasses.field(default_factory=list)
    size: int = dataclasses.field(init=False)
    _: dataclasses.KW_ONLY
    urgent: bool = False

    def __post_init__(self) -> None:
        self.size = len(self.steps)
        self.done = False


class Span(NamedTuple):
    start: int
    stop: int = 0


class Settings(TypedDict, total=False):
    depth: int


class Mode(enum.Flag):
    READ = enum.auto()
    WRITE = enum.auto()


class Sized(Protocol):
    def size(self) -> int: ...


class Store(abc.ABC):
    def __init__(self, items: Iterable[T]) -> None:
        self.items = items
        self._limit = 0

    @abc.abstractmethod
    def size(self) -> int: ...

    @property
    def limit(self) -> int:
        return self._limit

    @limit.setter
    def limit(self, value: int) -> None:
        self._limit = value

    @functools.cached_property
    def doubled(self) -> int:
        return 2 * self.size()


class Shelf(Store):
    def size(self) -> int:
        return len(list(self.items))

    length = size

    @Store.limit.setter
    def limit(self, value: int) -> None:
        self._limit = clamp(value)


class Cell(Generic[T]):
    __slots__ = ("value",)

    def __init__(self, value: T) -> None:
        self.value = value


@contextlib.contextmanager
def opened(mode: Mode) -> Generator[Mode, None, None]:
    yield mode
