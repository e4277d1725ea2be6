"""Decides whether a build that was made earlier, perhaps elsewhere, is the one that is asked for.

A build's key has all that the request says. Its record has what the request leaves open: the tools,
the GPUs and every file that was read. Files are named from the folders of the request, so a record
holds for a copy of the project as well.
"""

from __future__ import annotations

import functools
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import libinfo
from ._toolchain import Gpus

# The hash of a file's contents, and its status when that was taken. An empty hash matches nothing.
Stamp = tuple[str, str]
Record = dict[str, Any]
# File systems round times to as much as this, so a younger file may change and keep its status.
_SETTLED_NS = 2_000_000_000
_KNOWS_ITS_PLACE = re.compile(
    rb"""__(BASE_)?FILE__|_FILE\(|source_location|(include|incbin)\s*\\?["<]/"""
)
# The assembler reads these files, and no compiler lists them.
_EMBEDS = re.compile(rb'\.(?:incbin|include)\s+\\?"([^"\\]+)')
_ASKS_FOR = re.compile(rb'__has_include(?:_next)?\s*\(\s*["<]([^">\0\n]+)')


def digest(data: bytes) -> str:
    """Return 16 hexadecimal digits that stand for `data`."""
    return hashlib.sha256(data).hexdigest()[:16]


@functools.lru_cache(maxsize=4096)
def _settled_digest(path: str, _status: str) -> str:
    return digest(Path(path).read_bytes())


def _status(stat: os.stat_result) -> str:
    # ctime moves on every write, and unlike mtime it cannot be set back.
    return f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"


def stamp_of(path: str) -> Stamp:
    """Stamp a file as it is now."""
    stat = os.stat(path)
    if time.time_ns() - stat.st_ctime_ns < _SETTLED_NS:
        return digest(Path(path).read_bytes()), ""
    return _settled_digest(path, _status(stat)), _status(stat)


def stamp_inputs(paths: Iterable[str], started_ns: int) -> dict[str, Stamp]:
    """Stamp the files that a build read, distrusting those that changed since it started."""
    stamps = dict.fromkeys(paths, ("", ""))
    for path in stamps:
        try:
            stamp = stamp_of(path)
            if os.stat(path).st_ctime_ns <= started_ns:
                stamps[path] = stamp
        except OSError:
            continue
    return stamps


def _namesakes(folder: str, tails: dict[str, set[str]]) -> Iterator[str]:
    try:
        present = tails.keys() & os.listdir(folder)
    except OSError:
        return
    paths = (os.path.join(folder, tail) for first in present for tail in tails[first])
    yield from filter(os.path.isfile, paths)


def _occupant(path: str) -> str:
    """What a search finds at `path`. A link's target counts, as a library's names its version."""
    return os.path.basename(os.path.realpath(path)) if os.path.isfile(path) else ""


@dataclass
class Setting:
    """What a request is made in, here and now."""

    # What tells each tool from others of its kind; None if it is not installed.
    tools: dict[str, str | None]
    # The caller's folders that may move, and those in which the tools look for files.
    folders: Sequence[Path] = ()
    searched: Sequence[str] = ()
    gpus: Gpus = field(default_factory=Gpus)
    has_debug_info: bool = False
    # The sources that are no files, and the files that the linker may choose among.
    texts: Sequence[bytes] = ()
    libraries: Sequence[str] = ()

    def __post_init__(self) -> None:
        prefixes = list(dict.fromkeys(os.path.join(folder, "") for folder in self.folders))
        self._own = tuple(
            p for p in prefixes if not any(p != q and p.startswith(q) for q in prefixes)
        )
        # Ours goes first, as an environment may lie inside a project.
        self._roots = (os.path.join(libinfo.find_include_path(), ""), *self._own)

    def portable(self, path: str) -> str:
        """Return a name for `path` that does not depend on where its folder is."""
        for number, root in enumerate(self._roots):
            if f"{path}/".startswith(root):
                return f"\0{number}/{path[len(root) :]}"
        return path

    def _local(self, name: str) -> str:
        if not name.startswith("\0"):
            return name
        number, _, rest = name[1:].partition("/")
        return self._roots[int(number)] + rest

    def _callers(self, paths: Iterable[str]) -> list[str]:
        own = (*self._own, *(os.path.join(folder, "") for folder in self.searched))
        found = (path for path in paths if path.startswith(own) or not os.path.isabs(path))
        return [path for path in found if not path.startswith(self._roots[0])]

    def _own_code(self, paths: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The folder and contents of each inline source, and of the caller's files in `paths`."""
        yield from (("", text) for text in self.texts)
        for path in filter(os.path.isfile, self._callers(paths)):
            yield os.path.dirname(path), Path(path).read_bytes()

    def _places(self, names: Iterable[str | bytes], *first: str) -> Iterator[str]:
        for name in map(os.fsdecode, names):
            yield from (os.path.join(folder, name) for folder in (*first, *self.searched))

    def embedded(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the files that assembly in the caller's code brings in."""
        for _, code in self._own_code(paths):
            yield from filter(os.path.isfile, self._places(_EMBEDS.findall(code), ""))

    def _rivals(self, paths: Sequence[str]) -> list[str]:
        """The files in the caller's folders that a search for one of `paths` could also find."""
        folders = {*self.searched, *(os.path.dirname(p) or "." for p in self._callers(paths))}
        tails: dict[str, set[str]] = {}
        for path in paths if folders else ():
            parts = [part for part in path.split("/") if part]
            for start, first in enumerate(parts):
                tails.setdefault(first, set()).add("/".join(parts[start:]))
        found = {path for folder in folders for path in _namesakes(folder, tails)}
        return sorted(map(self.portable, found.difference(paths)))

    def record(self, inputs: dict[str, Stamp]) -> Record:
        """Describe a build that has just read `inputs`."""
        own = dict.fromkeys(filter(os.path.isfile, self._callers(inputs)))
        is_bound, sought = self.has_debug_info, [*self._places(self.libraries)]
        for folder, code in self._own_code(own):
            is_bound = is_bound or bool(_KNOWS_ITS_PLACE.search(code))
            sought += self._places(_ASKS_FOR.findall(code), folder)
        return {
            "tools": self.tools,
            "gpus": self.gpus.names,
            "place": self._own if is_bound else None,
            # The caller's files go first, being the likeliest to change.
            "files": {self.portable(path): inputs[path] for path in own | inputs},
            "rivals": self._rivals(list(inputs)),
            # Where being there is what counts, whether or not the file is then read.
            "sought": {self.portable(path): _occupant(path) for path in sought},
        }

    def inputs(self, record: Record) -> dict[str, Stamp]:
        """Return the files of `record` by their paths here."""
        return {self._local(name): stamp for name, stamp in record["files"].items()}

    def objection(self, record: Record) -> str | None:
        """Say why the recorded build will not do, if it will not."""
        if not self.gpus.can_use(record["gpus"]):
            return f"it is for the GPU architectures {', '.join(record['gpus'])}"
        others = [
            name for name, tool in self.tools.items() if record["tools"].get(name, tool) != tool
        ]
        # Where it cannot be made again, the tools' own headers and libraries are gone too.
        is_final = any(self.tools[name] is None for name in others)
        if not is_final and (others or record["place"] not in (None, list(self._own))):
            return "it was made with other tools, or in another folder"
        inputs = self.inputs(record)
        for path, (contents, status) in inputs.items():
            try:
                if _status(os.stat(path)) != status and stamp_of(path)[0] != contents:
                    return f"{path} has changed since"
            except OSError:
                if not (is_final and contents):
                    return f"{path} is gone"
        for name, before in record["sought"].items():
            path = self._local(name)
            if _occupant(path) != before and not (is_final and before):
                return f"{path} is gone or another file" if before else f"{path} is new"
        if new := set(self._rivals(list(inputs))).difference(record["rivals"]):
            return f"{self._local(min(new))} is new"
        return None
