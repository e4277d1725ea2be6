"""Turns sources and options into one library, compiling only what the store does not have.

Each object and the library has a key, made of its compiler, flags and source paths. A cache hit
reads the library's record alone, which stamps the inputs of all its objects too.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .. import libinfo
from . import _prelude
from ._ninja import Progress, Workshop, workshop
from ._store import Product, Stamp, Store, key_of
from ._toolchain import Compiler, MissingToolkitError, Toolkit, Words, choose_backend, host_compiler

OBJECT_SUFFIXES = (".o", ".obj")
_GPU_SUFFIXES = (".cu", ".hip")


@dataclass
class Options:
    """What the caller asked for, besides the sources."""

    cflags: list[str]
    cuda_cflags: list[str]
    ldflags: list[str]
    include_paths: list[Path]
    backend: str | None
    inline: bool = False
    # Assembly files that carry cubins, which need no compiler flags.
    cubins: list[Path] = field(default_factory=list)


class _Unit(NamedTuple):
    compiler: Compiler
    # Include paths are apart from the flags so that they can share one precompiled prelude.
    flags: Words
    includes: Words
    source: Path
    prelude: Path | None = None


def _find_toolkit(sources: list[Path], options: Options) -> Toolkit | None:
    if any(source.suffix in _GPU_SUFFIXES for source in sources):
        return Toolkit(choose_backend(options.backend))
    if not options.cubins and options.backend is None:
        return None
    # Host code that launches a cubin needs the runtime, but merely embedding one does not.
    try:
        return Toolkit(choose_backend(options.backend))
    except MissingToolkitError:
        return None


def _search_flags(folders: list[Path]) -> Words:
    return [word for folder in folders for word in ("-I", folder)]


def _plan_unit(source: Path, options: Options, toolkit: Toolkit | None, store: Store) -> _Unit:
    flags: Words = ["-O2", *_search_flags([Path(path) for path in libinfo.include_paths()])]
    includes = _search_flags(options.include_paths)
    # A library is loaded beside its earlier versions. The loader would give all of them the first
    # one's inline variables and static locals, if gcc marked those as unique.
    not_unique = ["-fno-gnu-unique"]
    if toolkit is not None and source.suffix in _GPU_SUFFIXES:
        compiler = toolkit.compiler()
        if not any(flag.startswith(("-std", "--std")) for flag in options.cuda_cflags):
            flags += ["-std=c++17"]
        if compiler.is_nvcc and "clang" not in f"{options.cuda_cflags}{os.getenv('NVCC_CCBIN')}":
            flags += ["-Xcompiler", *not_unique]
        flags += toolkit.device_flags(options.cuda_cflags)
    else:
        language = "c" if source.suffix == ".c" else "c++"
        compiler = host_compiler(language)
        extra = options.cflags
        if language == "c":
            # The same flags serve both languages, and a C compiler rejects a C++ standard.
            extra = [flag for flag in extra if not (flag.startswith("-std=") and "++" in flag)]
        else:
            flags += ["-std=c++17", *(not_unique if compiler.is_gcc else [])]
        flags += ["-fPIC", "-pipe", *(toolkit.host_flags() if toolkit else []), *extra]
        includes += ["-x", language]
    prelude = store.keep(_prelude.NAME, _prelude.TEXT) if options.inline else None
    return _Unit(compiler, flags, includes, source, prelude)


def _link_flags(name: str, options: Options, toolkit: Toolkit | None) -> Words:
    if name.endswith(OBJECT_SUFFIXES):
        return ["-r", "-nostdlib"]
    # With lazy binding, a function that nothing defines would end the process at its first call.
    flags: Words = ["-shared", "-Wl,-z,now", *options.ldflags]
    flags += ["-L", Path(libinfo.find_libtvm_ffi()).parent, "-ltvm_ffi"]
    return flags + (toolkit.link_flags() if toolkit else [])


def _prelude_of(unit: _Unit, progress: Progress) -> Product | None:
    if unit.prelude is None:
        return None
    on_host = unit.source.suffix not in _GPU_SUFFIXES
    precompiled = _prelude.precompiled(unit.compiler, unit.flags, progress) if on_host else None
    return precompiled or Product(unit.prelude, {})


def _plan_compilation(shop: Workshop, unit: _Unit, prelude: Product | None) -> Path:
    first: Words = ["-include", prelude.path] if prelude else []
    return shop.compile(unit.compiler, first + unit.flags + unit.includes, unit.source, "unit.o")


class Build:
    """The commands that make the file `name` from `sources`."""

    def __init__(self, store: Store, name: str, sources: list[Path], options: Options) -> None:
        toolkit = _find_toolkit(sources, options)
        self._store = store
        self._name = name
        self._given = [source for source in sources if source.suffix in OBJECT_SUFFIXES]
        self._linker = host_compiler("c++")
        self._link_flags = _link_flags(name, options, toolkit)
        units = [_plan_unit(s, options, toolkit, store) for s in sources if s not in self._given]
        units += [_Unit(self._linker, [], [], source) for source in options.cubins]
        self._units = {key_of(unit): unit for unit in units}
        self._key = key_of(name, list(self._units), self._given, self._linker, self._link_flags)

    def product(self) -> Path:
        """Return the file's path in the store, building it if need be."""
        found = self._store.find(self._key)
        if found is None:
            with Progress(self._name) as progress, self._store.lock():
                found = self._store.find(self._key) or self._make(progress)
        return found.path

    def _make(self, progress: Progress) -> Product:
        ready = {key: found for key in self._units if (found := self._store.find(key))}
        stale = {key: unit for key, unit in self._units.items() if key not in ready}
        preludes = {key: _prelude_of(unit, progress) for key, unit in stale.items()}
        progress.stage = "compiling"
        with workshop() as shop:
            fresh = {key: _plan_compilation(shop, stale[key], preludes[key]) for key in stale}
            objects = [fresh.get(key) or ready[key].path for key in self._units]
            words: Words = [*objects, *self._given, *self._link_flags]
            output = shop.link(self._linker, words, self._name)
            shop.run(self._name, progress)

            for key, built in fresh.items():
                read = shop.stamp([str(stale[key].source), *shop.included(built)])
                # A compiler does not list the headers that it got precompiled.
                prelude = preludes[key]
                ready[key] = self._store.publish(
                    key, built, read | (prelude.inputs if prelude else {})
                )
            linked = [path for path in shop.linked(output) if Path(path) not in objects]
            inputs: dict[str, Stamp] = shop.stamp([*linked, *map(str, self._given)])
            # The oldest stamps go last and win, in case a header changed between two objects.
            for product in reversed(ready.values()):
                inputs |= product.inputs
            return self._store.publish(self._key, output, inputs)
