"""Runs object files in this process without linking a shared library first.

Needs the extra `orcjit`.
"""

# `_elf` reads and prepares each file, `_link` has LLVM link them, and `_lifetime` runs their
# initialisers and decides when the code can go.

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable

from ..module import Module
from ..registry import get_global_func
from ._elf import ObjectFile
from ._lifetime import Keeper, sweep
from ._link import Image

__all__ = ["load"]

_Path = str | os.PathLike[str]
_Object = _Path | bytes | bytearray | memoryview


def _read(source: _Object, position: int) -> ObjectFile:
    if isinstance(source, (bytes, bytearray, memoryview)):
        return ObjectFile(f"object #{position}", bytes(source))
    # fspath refuses a number, which open would take for a file descriptor.
    with open(os.fspath(source), "rb") as file:
        return ObjectFile(os.fspath(source), file.read())


def load(*objects: _Object | Iterable[_Object], libraries: Iterable[_Path] = ()) -> Module:
    """Link object files, each a path or its bytes, into one Module.

    Their imports come from each other, from the shared `libraries`, from what the process has
    loaded globally, and from the C and C++ runtimes. The code is unmapped once the module and
    everything that came from it are gone. A file that cannot be loaded raises RuntimeError.
    """
    sources: list[_Object] = []
    for given in objects:
        one = isinstance(given, (str, os.PathLike, bytes, bytearray, memoryview))
        sources += [given] if one else given  # type: ignore[arg-type,list-item]
    if not sources:
        raise ValueError("load needs at least one object file")
    names = [libraries] if isinstance(libraries, (str, os.PathLike)) else libraries
    sweep()
    image = Image(
        [_read(source, position) for position, source in enumerate(sources)],
        [ctypes.CDLL(os.fspath(name)) for name in names],
    )
    keeper = Keeper(image)
    keeper.initialize()
    functions = sorted(name for name in image.exports if name.startswith("__tvm_ffi_"))
    module: Module = get_global_func("ffi.ModuleFromSymbols")(image.lookup, functions, keeper)
    return module
