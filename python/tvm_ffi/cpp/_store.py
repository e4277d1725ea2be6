"""A folder of build products that many processes share.

A product lies at `<hash of its bytes>/<name>` and never changes, so new code always has a new path
and the dynamic loader cannot mistake it for a library that it has loaded. `<key>.json` has a line
for each product that one request has given, newest first, with the record of how it was made. Both
appear by rename: readers take no lock, and a killed build leaves nothing half written under a name
that is looked up. Any entry may be deleted at any time; its modification time is that of its last
use.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ._inputs import Setting, Stamp, digest, stamp_of

_STORE_NAME = re.compile(r"precompiled|.+_[0-9a-f]{16}", re.DOTALL)
_RECORD_START = re.compile(rb'\["[0-9a-f]{16}/')
# What is ours in a store.
ENTRY_NAME = re.compile(r"[0-9a-f]{16}(\.json)?|\.staged-.*")
# Lines of numbers whose sum is at least the cache's size, which spares most builds a scan.
TALLY = ".tether-bytes"
_RECORDS_KEPT = 32


class Product(NamedTuple):
    """A published file, and what it was made from."""

    path: Path
    inputs: dict[str, Stamp]


def cache_folder(build_directory: str | os.PathLike[str] | None = None) -> Path:
    """Return the folder that holds the stores: the user's, or that of a `build_directory`."""
    if build_directory:
        # The caller's folder may hold files of their own, so keep out of its way.
        return Path(build_directory, ".tvm-ffi").expanduser().absolute()
    base = os.getenv("XDG_CACHE_HOME", "")
    default = os.path.join(base if os.path.isabs(base) else "~/.cache", "tvm-ffi")
    return Path(os.getenv("TVM_FFI_CACHE_DIR") or default).expanduser().absolute()


def key_of(*parts: object) -> str:
    """Return the digest of nested lists of strings and paths."""
    return digest(json.dumps(parts, default=str).encode())


def store_folder(cache: Path, name: str) -> Path:
    """Return the folder of the store called `name`."""
    return cache / f"{name}_{key_of(name)}"


def is_store(folder: Path) -> bool:
    """Whether the JIT made `folder`. A cache may hold the folders of others, with hashes too."""
    if folder == store_folder(folder.parent, folder.name.rpartition("_")[0]):
        return True
    # Release 0.1.14 named its stores otherwise, so they are known by their records.
    for records in folder.glob("*.json") if _STORE_NAME.fullmatch(folder.name) else ():
        with suppress(OSError), records.open("rb") as file:
            if _RECORD_START.match(file.read(32)):
                return True
    return False


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".staged-") as folder:
        staged = Path(folder, "file")
        yield staged
        staged.replace(target)


def write_atomically(target: Path, data: bytes) -> None:
    """Give `target` these contents in one step, unless it has them."""
    if not (target.is_file() and target.read_bytes() == data):
        with _replacing(target) as staged:
            staged.write_bytes(data)


def copy_atomically(source: Path, target: Path) -> None:
    """As `write_atomically`, from a file. A process that maps the old `target` keeps it."""
    if not (target.is_file() and target.read_bytes() == source.read_bytes()):
        with _replacing(target) as staged:
            shutil.copy(source, staged)


def _mark_used(*entries: Path) -> None:
    with suppress(OSError):  # The cache may be read-only.
        for entry in entries:
            os.utime(entry)


class Store:
    """The products under one folder of a cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # Why the latest search passed over the newest build, if there was one.
        self.objection: str | None = None

    def _records(self, key: str) -> list[bytes]:
        try:
            return (self.root / f"{key}.json").read_bytes().splitlines()
        except OSError:
            return []

    def find(self, key: str, setting: Setting) -> Product | None:
        """Return an intact product of the request `key` that is right for `setting`."""
        self.objection = None
        for line in self._records(key):
            try:
                name, record = json.loads(line)
                path = self.root / name
                objection = setting.objection(record)
                if objection is None and stamp_of(str(path))[0] == path.parent.name:
                    _mark_used(path.parent, self.root / f"{key}.json")
                    return Product(path, setting.inputs(record))
            except (
                OSError,
                ValueError,
                TypeError,
                LookupError,
            ):  # Evicted, or hit by a power loss.
                objection = None
            self.objection = self.objection or objection or "it is damaged or partly deleted"
        return None

    def publish(self, key: str, setting: Setting, built: Path, inputs: dict[str, Stamp]) -> Product:
        """Record the file `built` as what the request `key` gives for these inputs."""
        name = f"{digest(built.read_bytes())}/{built.name}"
        copy_atomically(built, self.root / name)
        line = json.dumps([name, setting.record(inputs)]).encode()
        lines = list(dict.fromkeys([line, *self._records(key)]))[:_RECORDS_KEPT]
        write_atomically(self.root / f"{key}.json", b"\n".join(lines))
        self._added(self.root / name, built.stat().st_size + len(line) + 1)
        return Product(self.root / name, inputs)

    def keep(self, name: str, data: bytes) -> Path:
        """Return the path of a file called `name` that holds `data`."""
        path = self.root / digest(data) / name
        write_atomically(path, data)
        self._added(path, len(data))
        return path

    def was_asked_for(self, key: str) -> bool:
        """Whether this has been called for `key` before."""
        records = self.root / f"{key}.json"
        known = records.exists()
        records.touch()
        return known

    def _added(self, path: Path, size: int) -> None:
        _mark_used(path.parent)
        # A cache without a tally is scanned, so none is begun here.
        with suppress(OSError):
            tally = os.open(self.root.parent / TALLY, os.O_WRONLY | os.O_APPEND)
            with open(tally, "w") as lines:
                print(size, file=lines)

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Wait for other builders of `key`, so that work is done once. It dies with its process."""
        # Importing filelock costs more than a whole cache hit.
        from ..utils import FileLock

        # Lock files cannot be deleted safely while others wait, so keys share a few.
        with FileLock(self.root / f"lock{key[:2]}"):
            yield
