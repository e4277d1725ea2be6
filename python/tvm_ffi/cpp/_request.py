"""What a caller asks the JIT for: sources, each of a kind, and flags."""

from __future__ import annotations

import codecs
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ._inputs import digest, stamp_of

# A compiled source's kind is its language as `-x` spells it, or one of the first two here.
GPU, CUBIN, OBJECT, ARCHIVE, SHARED = "gpu", "cubin", "object", "archive", "shared"
LINKED_KINDS = (OBJECT, ARCHIVE, SHARED)
# A suffix is tried as it is, then in lower case.
_KINDS = {
    **{".c": "c", ".C": "c++", ".s": "assembler"},
    **dict.fromkeys((".S", ".sx"), "assembler-with-cpp"),
    **dict.fromkeys((".cu", ".cuh", ".hip"), GPU),
    **{".o": OBJECT, ".obj": OBJECT, ".a": ARCHIVE, ".so": SHARED},
}
_GPU_TEXT = re.compile(
    rb"__global__|__device__|<<<|__CUDA|__HIP|#\s*include.*(cuda|hip/|\.cuh|thrust/|cub/|cutlass/)"
)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SEARCH_FLAG = re.compile(r"(-I|-L|-isystem|-iquote|-idirafter)=?(.*)", re.DOTALL)
_NAMES_NO_INPUT = re.compile(r"^-D.*|-(Map|dependency-file)[=,][^,]*")


def kind_of(name: str) -> str:
    """Return the kind of a file, by its suffix."""
    suffix = ".so" if re.search(r"\.so(\.\d+)+$", name) else os.path.splitext(name)[1]
    return _KINDS.get(suffix) or _KINDS.get(suffix.lower(), "c++")


class Source(NamedTuple):
    """One input. `data` is the contents of one that is no file of the caller's."""

    path: Path
    kind: str
    digest: str
    data: bytes | None = None

    @classmethod
    def of_file(cls, path: Path, may_be_gpu: bool = False) -> Source:
        """With `may_be_gpu`, a C++ file that shows GPU code counts as that."""
        kind = kind_of(path.name)
        try:
            if may_be_gpu and kind == "c++" and _GPU_TEXT.search(path.read_bytes()):
                kind = GPU
            # A shared library is bound at each load, so it is known by its path.
            return cls(path, kind, str(path) if kind == SHARED else stamp_of(str(path))[0])
        except OSError as error:
            raise RuntimeError(f"Cannot read the source {path}: {error.strerror}") from None

    @classmethod
    def of_data(cls, name: str, kind: str, data: bytes) -> Source:
        return cls(Path(name), kind, digest(data), data)

    def check_encoding(self) -> None:
        """Refuse a file that the compiler would answer with an error for each character."""
        with self.path.open("rb") as file:
            start = file.read(4)
        if start.startswith(_WIDE_MARKS) or b"\0" in start:
            raise RuntimeError(f"{self.path} is UTF-16, UTF-32 or no text at all; save it as UTF-8")
        if self.kind == "assembler" and start.startswith(codecs.BOM_UTF8):
            raise RuntimeError(f"{self.path} has a byte order mark, which assemblers cannot read")


@dataclass
class Options:
    """What the caller asked for, besides the sources."""

    cflags: list[str]
    cuda_cflags: list[str]
    ldflags: list[str]
    include_paths: list[Path]
    backend: str | None


def expand_flags(flags: Sequence[str], within: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield `flags`, with the words of each response file in the place of its `@name`."""
    for flag in flags:
        if not (flag.startswith("@") and os.path.isfile(flag[1:])):
            yield flag
            continue
        data = Path(flag[1:]).read_bytes()
        try:
            if flag in within:
                raise ValueError("it names itself")
            text = data.decode("utf-16") if data.startswith(_WIDE_MARKS) else os.fsdecode(data)
            words = shlex.split(text.removeprefix("\ufeff"))
        except ValueError as error:
            raise RuntimeError(f"Cannot read the flags in {flag[1:]}: {error}") from None
        yield from expand_flags(words, (*within, flag))


def searched_folder(flags: Sequence[str], index: int) -> str | None:
    """Return the folder that the flag at `index` adds to a search path, if it does."""
    if parts := _SEARCH_FLAG.fullmatch(flags[index]):
        return parts[2] or None
    before = _SEARCH_FLAG.fullmatch(flags[index - 1]) if index else None
    return flags[index] if before and not before[2] else None


def library_names(flags: Sequence[str]) -> Iterator[str]:
    """Yield the names of the files that each `-l` among `flags` has the linker look for."""
    for name in re.findall(r"(?:^|[\0,])-l\0?([^\0,]+)", "\0".join(flags)):
        yield from [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]


def named_files(flags: Sequence[str]) -> Iterator[str]:
    """Yield the files that `flags` have a tool read, such as a linker's script or a profile."""
    for flag in (_NAMES_NO_INPUT.sub("", flag) for flag in flags):
        for part in {flag, *re.split("[,=]", flag)}:
            path = part.removeprefix("@").removeprefix("-T")
            if os.path.isfile(path) and kind_of(path) != SHARED:
                yield path
