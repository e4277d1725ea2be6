"""`tvm-ffi-cache`: lists and clears the JIT's cache."""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from ._limit import Entry, entries_of, remove, size_limit
from ._store import cache_folder


def _size(entries: Iterable[Entry]) -> str:
    return f"{sum(entry.size for entry in entries) / 2**20:,.1f} MB"


def _listing(entries: Sequence[Entry]) -> Iterable[str]:
    by_name: dict[str, list[Entry]] = {}
    for entry in reversed(entries):
        by_name.setdefault(entry.name, []).append(entry)
    for name, own in by_name.items():
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(own[0].used))
        yield f"{used} {_size(own):>12}  {name}"


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        prog="tvm-ffi-cache", description="List or clear the libraries that tvm_ffi.cpp has built."
    )
    parser.add_argument("action", nargs="?", choices=["list", "clear"], default="list")
    parser.add_argument("names", nargs="*", default=[], help="the libraries; by default, all")
    parser.add_argument("--build-directory", type=Path, help="use this folder's own cache")
    asked = parser.parse_args(argv)
    folder = cache_folder(asked.build_directory)
    entries = [
        entry for entry in entries_of(folder) if not asked.names or entry.name in asked.names
    ]
    try:
        if unknown := set(asked.names) - {entry.name for entry in entries}:
            raise ValueError(f"{folder} has no library called {', '.join(sorted(unknown))}")
        if asked.action == "clear":
            remove(entries)
            print(f"Removed {_size(entries)} from {folder}")
        else:
            limit = f"limit {size_limit() / 2**20:,.0f} MB".replace("limit inf MB", "no limit")
            print(*_listing(entries), f"{_size(entries)} in {folder} ({limit})", sep="\n")
    except (OSError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
