"""A folder of build products that many processes share.

A product lies at `<hash of its bytes>/<name>` and never changes, so new code always has a new path
and the dynamic loader cannot mistake it for a library that it has loaded. `<key>.json` says which
product a command gave, and stamps every file that the command read. Both appear by rename: readers
take no lock, and a killed build leaves nothing half written under a name that is looked up.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

# The hash of a file's contents, and its status when that was taken. An empty hash matches nothing.
Stamp = tuple[str, str]
# File systems round times to as much as this, so a younger file may change and keep its status.
_SETTLED_NS = 2_000_000_000


class Product(NamedTuple):
    """A published file, and what it was made from."""

    path: Path
    inputs: dict[str, Stamp]


def cache_folder() -> Path:
    """Return the folder that holds every store but those in a caller's `build_directory`."""
    return Path(os.getenv("TVM_FFI_CACHE_DIR") or "~/.cache/tvm-ffi").expanduser().absolute()


def digest(data: bytes) -> str:
    """Return 16 hexadecimal digits that stand for `data`."""
    return hashlib.sha256(data).hexdigest()[:16]


def key_of(*parts: object) -> str:
    """Return the digest of nested lists of strings and paths."""
    return digest(json.dumps(parts, default=str).encode())


@functools.lru_cache(maxsize=4096)
def _settled_digest(path: str, _status: str) -> str:
    return digest(Path(path).read_bytes())


def _status(stat: os.stat_result) -> str:
    # ctime moves on every write, and unlike mtime it cannot be set back.
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def _stamp(path: str, stat: os.stat_result) -> Stamp:
    if time.time_ns() - stat.st_ctime_ns < _SETTLED_NS:
        return digest(Path(path).read_bytes()), ""
    return _settled_digest(path, _status(stat)), _status(stat)


def stamp_inputs(paths: Iterable[str], started_ns: int) -> dict[str, Stamp]:
    """Stamp the files that a build read, distrusting those that changed since it started."""
    stamps = dict.fromkeys(paths, ("", ""))
    for path in stamps:
        try:
            stamp = _stamp(path, os.stat(path))
            if os.stat(path).st_ctime_ns <= started_ns:
                stamps[path] = stamp
        except OSError:
            continue
    return stamps


def _unchanged(path: str, stamp: Stamp) -> bool:
    stat = os.stat(path)
    return _status(stat) == stamp[1] or _stamp(path, stat)[0] == stamp[0]


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".staged-") as folder:
        staged = Path(folder, "file")
        yield staged
        staged.replace(target)


def write_atomically(target: Path, data: bytes) -> None:
    """Give `target` these contents in one step."""
    with _replacing(target) as staged:
        staged.write_bytes(data)


def copy_atomically(source: Path, target: Path) -> None:
    """Make `target` a copy of `source` in one step; a process that maps the old file keeps it."""
    with _replacing(target) as staged:
        shutil.copy(source, staged)


class Store:
    """The products under one folder."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, key: str) -> Product | None:
        """Return what the command `key` gave, if all that it read is still the same."""
        try:
            name, size, inputs = json.loads((self.root / f"{key}.json").read_bytes())
            path = self.root / name
            current = path.stat().st_size == size and all(map(_unchanged, inputs, inputs.values()))
        except (OSError, ValueError):  # Never built, partly deleted, or cut short by a power loss.
            return None
        return Product(path, inputs) if current else None

    def publish(self, key: str, built: Path, inputs: dict[str, Stamp]) -> Product:
        """Record the file `built` as what the command `key` gives for these inputs."""
        name = f"{digest(built.read_bytes())}/{built.name}"
        copy_atomically(built, self.root / name)
        record = [name, built.stat().st_size, inputs]
        write_atomically(self.root / f"{key}.json", json.dumps(record).encode())
        return Product(self.root / name, inputs)

    def keep(self, name: str, data: bytes) -> Path:
        """Return the path of a file called `name` that holds `data`."""
        path = self.root / digest(data) / name
        if not path.exists() or path.read_bytes() != data:
            write_atomically(path, data)
        return path

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait for other builders, so that work is done once. The lock dies with its process."""
        # Importing filelock costs more than a whole cache hit.
        from ..utils import FileLock

        with FileLock(self.root / "lock"):
            yield
