"""Keeps a cache under its size limit, by deleting the entries that have been unused for longest."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ._store import ENTRY_NAME, TALLY, is_store, write_atomically

_UNITS = ("", "K", "M", "G", "T")
# A process may be about to load or read what it has just found.
_IN_USE_SECONDS = 10
# Trimming goes this far below the limit, so that the next build need not trim again.
_TRIM_TO = 0.9


class Entry(NamedTuple):
    """A product's folder or a file of records."""

    used: float
    size: int
    path: Path

    @property
    def name(self) -> str:
        """The name that its library was built under."""
        return self.path.parent.name.rpartition("_")[0] or self.path.parent.name


def size_limit() -> float:
    """Return the most bytes that a cache may hold."""
    text = os.getenv("TVM_FFI_CACHE_SIZE", "").strip() or "5G"
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *([KMGT]?)I?B?", text.upper())
    if parts is None:
        raise ValueError(f'TVM_FFI_CACHE_SIZE is {text!r}; write a size, as in "500M" or "2G"')
    return float(parts[1]) * (1 << 10 * _UNITS.index(parts[2])) or float("inf")


def entries_of(folder: Path) -> list[Entry]:
    """Return what the JIT has put into a cache, least recently used first."""
    entries = []
    for path in (each for store in filter(is_store, folder.glob("*")) for each in store.glob("*")):
        if ENTRY_NAME.fullmatch(path.name):
            with suppress(OSError):  # Another process has removed it.
                size = sum(
                    file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()
                )
                entries.append(Entry(path.stat().st_mtime, size, path))
    return sorted(entries)


def remove(entries: Sequence[Entry]) -> None:
    """Delete `entries`, and the stores that this leaves empty."""
    for entry in entries:
        with suppress(FileNotFoundError):
            shutil.rmtree(entry.path) if entry.path.is_dir() else entry.path.unlink()
    for store in {entry.path.parent for entry in entries}:
        # A builder that loses its lock may have its work done twice, and no worse.
        with suppress(OSError):
            if all(re.fullmatch(r"lock([0-9a-f]{2})?", name) for name in os.listdir(store)):
                shutil.rmtree(store)


def trim(folder: Path, limit: float) -> None:
    """If the cache in `folder` has outgrown `limit`, delete what has been unused for longest."""
    with suppress(OSError, ValueError):
        if 0 < sum(map(int, (folder / TALLY).read_bytes().split())) <= limit:
            return
    entries = entries_of(folder)
    total = sum(entry.size for entry in entries)
    unwanted = []
    for entry in entries if total > limit else ():
        if total <= limit * _TRIM_TO or abs(time.time() - entry.used) < _IN_USE_SECONDS:
            break
        unwanted.append(entry)
        total -= entry.size
    # The build has succeeded, even if the cache is another user's.
    with suppress(OSError):
        remove(unwanted)
        if entries:
            write_atomically(folder / TALLY, b"%d\n" % total)
