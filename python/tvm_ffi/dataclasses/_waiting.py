"""The definitions that are between their two phases, indexed by what each one waits for.

A new class wakes only those that miss its name, so many waiting classes cost linear time. Nothing
announces a plain alias, so a few of the others get a turn as well.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Hashable)

_TURNS = 8


class WaitingList(Generic[_T]):
    """The caller provides the lock."""

    def __init__(self) -> None:
        # Whoever has gone longest without a turn comes first.
        self._needs: OrderedDict[_T, Hashable] = OrderedDict()
        self._by_need: dict[Hashable, dict[_T, None]] = {}

    def __iter__(self) -> Iterator[_T]:
        return iter(list(self._needs))

    def put(self, waiter: _T, need: Hashable) -> None:
        """Add `waiter`, or change what it waits for."""
        self.discard(waiter)
        self._needs[waiter] = need
        self._by_need.setdefault(need, {})[waiter] = None

    def discard(self, waiter: _T) -> None:
        """Remove `waiter` if it is there."""
        if waiter in self._needs:
            need = self._needs.pop(waiter)
            del self._by_need[need][waiter]
            if not self._by_need[need]:
                del self._by_need[need]

    def needing(self, need: Hashable) -> list[_T]:
        """Those that wait for `need`."""
        return list(self._by_need.get(need, ()))

    def next_in_turn(self) -> list[_T]:
        """A few waiters, which then go to the back."""
        chosen = list(islice(self._needs, _TURNS))
        for waiter in chosen:
            self._needs.move_to_end(waiter)
        return chosen
