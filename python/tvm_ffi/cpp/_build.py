"""Turns sources and options into one library, compiling only what the store does not have.

Each object and the library has a key, made of the request alone, so that a build can be found where
there is no compiler. A cache hit reads only the library's record, which stamps the inputs of all
its objects too.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import libinfo
from ..utils._cubin import cubin_assembly
from . import _limit, _prelude
from ._inputs import Setting, Stamp
from ._ninja import Progress, Workshop, workshop
from ._request import (
    ARCHIVE,
    CUBIN,
    GPU,
    LINKED_KINDS,
    OBJECT,
    SHARED,
    Options,
    Source,
    expand_flags,
    kind_of,
    library_names,
    named_files,
    searched_folder,
)
from ._store import Product, Store, cache_folder, key_of
from ._toolchain import (
    Compiler,
    Gpus,
    MissingToolError,
    Toolkit,
    Words,
    choose_backend,
    host_compiler,
    host_options,
    machine_for,
    nvcc_options,
)

# A library is loaded beside its earlier versions. The loader would give all of them the first one's
# inline variables and static locals, if gcc marked those as unique.
_NOT_UNIQUE = "-fno-gnu-unique"


class _Unit(NamedTuple):
    compiler: Compiler
    flags: Words
    source: Path
    # Files that the key stands for, and so are no inputs.
    kept: list[Path]
    inputs: dict[str, Stamp]


def _search_flags(folders: Sequence[str | Path]) -> Words:
    return [word for folder in folders for word in ("-I", Path(folder))]


def _defaults(given: Sequence[str], has_standard: bool) -> Words:
    """Return the first flags of a compilation, less those that would override one of `given`."""
    defaults = {("-O", "--optimize"): "-O2"}
    if has_standard:
        defaults["-std", "--std"] = "-std=c++17"
    kept = [flag for like, flag in defaults.items() if not any(f.startswith(like) for f in given)]
    return [*kept, *_search_flags(libinfo.include_paths())]


def _host_language(source: Source) -> str:
    return "c" if source.kind == "c" else "c++"


class Build:
    """The commands that make the file `name` from `sources`."""

    def __init__(self, store: Store, name: str, sources: list[Source], options: Options) -> None:
        self._store, self._name, self._options = store, name, options
        self._linked = [source for source in sources if source.kind in LINKED_KINDS]
        kinds = {source.kind for source in sources}
        # Host code that launches a cubin needs the runtime, but merely embedding one does not.
        wants_toolkit = options.backend is not None or bool(kinds & {GPU, CUBIN})
        self._backend = choose_backend(options.backend) if wants_toolkit else None
        self._missing: list[MissingToolError] = []
        # The files in the cache that a running build reads.
        self._needed: list[Path] = []
        self._compilers: dict[str, Compiler] = {}
        self._toolkit: Toolkit | None = None
        tools = self._find_tools({"c++", *map(_host_language, sources)}, GPU in kinds)

        compiled = [source for source in sources if source.kind not in LINKED_KINDS]
        link_flags = [*expand_flags(host_options("c++")), *options.ldflags]
        flags = [*link_flags, *(flag for source in compiled for flag in self._flags(source))]
        own = [source.path.parent for source in sources if source.data is None]
        searched = [searched_folder(flags, index) for index in range(len(flags))]
        self._setting = Setting(
            tools,
            [*own, *options.include_paths],
            list(dict.fromkeys([*filter(None, searched), *map(str, options.include_paths)])),
            Gpus.wanted(self._backend, options.cuda_cflags) if GPU in kinds else Gpus(),
            any(flag.startswith(("-g", "-G")) and "gencode" not in flag for flag in flags),
            [source.data for source in sources if source.data and source.kind != CUBIN],
            list(library_names(link_flags)),
        )
        self._units = {self._unit_key(source): source for source in compiled}
        linked = [self._portable(source) for source in self._linked]
        self.key = key_of(name, list(self._units), linked, self._flags_key(link_flags))

    def _find_tools(self, languages: set[str], has_gpu_code: bool) -> dict[str, str | None]:
        tools: dict[str, str | None] = dict.fromkeys(sorted(languages))
        for language in list(tools):
            try:
                self._compilers[language] = host_compiler(language)
                tools[language] = self._compilers[language].identity
            except MissingToolError as error:
                self._missing.append(error)
        if self._backend is not None:
            tools["toolkit"] = None
            try:
                self._toolkit = Toolkit(self._backend)
                tools["toolkit"] = self._toolkit.identity()
            except MissingToolError as error:
                self._missing += [error] if has_gpu_code else []
        return tools

    def _flags(self, source: Source) -> list[str]:
        """Every flag that the caller gives `source`, in whatever way."""
        host = list(expand_flags(host_options(_host_language(source))))
        if source.kind == GPU:
            return [*host, *nvcc_options(), *self._options.cuda_cflags]
        return host if source.kind == CUBIN else host + self._options.cflags

    def _flags_key(self, flags: list[str]) -> object:
        words = []
        for index, flag in enumerate(flags):
            # A folder to search may move with the sources. Any other path may end up in the code.
            folder = searched_folder(flags, index)
            moved = flag.replace(folder, self._setting.portable(folder)) if folder else flag
            words.append(moved)
        files = sorted(map(self._setting.portable, named_files(flags)))
        return words, files, machine_for(flags), self._backend

    def _portable(self, source: Source) -> object:
        return self._setting.portable(str(source.path)), source.kind, source.digest

    def _unit_key(self, source: Source) -> str:
        includes = [self._setting.portable(str(path)) for path in self._options.include_paths]
        return key_of(self._portable(source), includes, self._flags_key(self._flags(source)))

    def _setting_of(self, source: Source) -> Setting:
        gpus = self._setting.gpus if source.kind == GPU else Gpus()
        return dataclasses.replace(self._setting, gpus=gpus, libraries=())

    def product(self) -> Path:
        """Return the file's path in the store, building it if need be."""
        if found := self._store.find(self.key, self._setting):
            return found.path
        if self._missing:
            why = self._store.objection or "there is none of these sources with these flags"
            raise type(self._missing[0])(
                f"{self._missing[0]} No build in {self._store.root} can be used instead: {why}."
            )
        limit = _limit.size_limit()
        with Progress(self._name) as progress, contextlib.ExitStack() as locked:
            try:
                locked.enter_context(self._store.lock(self.key))
            except OSError as error:
                advice = "set TVM_FFI_CACHE_DIR or build_directory to a folder that can be written"
                raise OSError(error.errno, f"{error.strerror}; {advice}", error.filename) from None
            try:
                found = self._store.find(self.key, self._setting) or self._make(progress)
            except (OSError, RuntimeError):
                if all(map(os.path.exists, self._needed)):
                    raise
                # Another process has trimmed or cleared the cache meanwhile.
                found = self._make(progress)
        for folder in {self._store.root.parent, cache_folder()}:
            _limit.trim(folder, limit)
        return found.path

    def _gpu_command(self, toolkit: Toolkit, source: Source) -> tuple[Compiler, Words]:
        extra = self._options.cuda_cflags
        compiler = toolkit.compiler()
        flags = _defaults(self._flags(source) if compiler.is_nvcc else extra, has_standard=True)
        if compiler.is_nvcc:
            host_flags, is_gcc = self._compilers["c++"].under_nvcc(extra)
            flags += [*host_flags, *(["-Xcompiler", _NOT_UNIQUE] if is_gcc else [])]
        return compiler, flags + toolkit.device_flags(self._setting.gpus, extra)

    def _host_command(self, source: Source) -> tuple[Compiler, Words]:
        compiler = self._compilers[_host_language(source)]
        extra = self._options.cflags
        flags = _defaults(self._flags(source), has_standard=source.kind == "c++")
        if source.kind != "c++":
            # The same flags serve every language, and a C compiler rejects a C++ standard.
            extra = [flag for flag in extra if not (flag.startswith("-std=") and "++" in flag)]
            flags += [] if source.kind == "c" else ["-Wa,--noexecstack"]
        elif compiler.is_gcc:
            flags += [_NOT_UNIQUE]
        toolkit_flags = self._toolkit.host_flags() if self._toolkit else []
        return compiler, [*flags, "-fPIC", "-pipe", *toolkit_flags, *extra]

    def _plan(self, source: Source, progress: Progress) -> _Unit:
        if source.kind == CUBIN and source.data is not None:
            image = self._store.keep("image.cubin", source.data)
            path = self._store.keep("cubin.s", cubin_assembly(source.path.name, image).encode())
            return _Unit(self._compilers["c++"], [], path, [path, image], {})
        # Include paths come after the flags so that they can share one precompiled prelude.
        includes = _search_flags(self._options.include_paths)
        if source.kind == GPU and self._toolkit is not None:
            compiler, flags = self._gpu_command(self._toolkit, source)
        else:
            compiler, flags = self._host_command(source)
            includes += ["-x", source.kind]
        if source.data is None:
            if not any("input-charset" in flag for flag in self._flags(source)):
                source.check_encoding()
            return _Unit(compiler, flags + includes, source.path, [], {})
        prelude = _prelude.precompiled(compiler, flags, progress) if source.kind != GPU else None
        header, inputs = prelude or (self._store.keep(_prelude.NAME, _prelude.TEXT), {})
        path = self._store.keep(source.path.name, source.data)
        # A compiler does not list the headers that it got precompiled.
        return _Unit(
            compiler, ["-include", header, *flags, *includes], path, [path, header], inputs
        )

    def _link_words(self) -> Words:
        words: Words = []
        for path, kind, *_ in self._linked:
            if kind == ARCHIVE:
                # Nothing refers to a member that only exports or registers functions.
                words += ["-Wl,--whole-archive", path, "-Wl,--no-whole-archive"]
            else:
                words += [path, *(["-Xlinker", f"-rpath={path.parent}"] if kind == SHARED else [])]
        if kind_of(self._name) == OBJECT:
            return [*words, "-r", "-nostdlib"]
        # With lazy binding, a function that nothing defines would end the process when called.
        words += ["-shared", "-Wl,-z,now", *self._options.ldflags]
        words += ["-L", Path(libinfo.find_libtvm_ffi()).parent, "-ltvm_ffi"]
        return words + (self._toolkit.link_flags() if self._toolkit else [])

    def _publish_unit(self, key: str, unit: _Unit, shop: Workshop, built: Path) -> Product:
        source = self._units[key]
        read = [str(unit.source), *shop.included(built), *named_files(self._flags(source))]
        stamps = shop.stamp([*read, *self._setting.embedded(read)]) | unit.inputs
        kept = {*map(str, unit.kept), *map(os.path.realpath, unit.kept)}
        inputs = {path: stamp for path, stamp in stamps.items() if path not in kept}
        return self._store.publish(key, self._setting_of(source), built, inputs)

    def _make(self, progress: Progress) -> Product:
        found = {k: self._store.find(k, self._setting_of(s)) for k, s in self._units.items()}
        ready = {key: product for key, product in found.items() if product}
        with workshop() as shop:
            # Another build may evict these before the link.
            self._needed = [product.path for product in ready.values()]
            objects = {key: shop.borrow(product.path) for key, product in ready.items()}
            stale = {k: self._plan(s, progress) for k, s in self._units.items() if k not in ready}
            self._needed = [path for unit in stale.values() for path in unit.kept]
            progress.stage = "compiling"
            for key, unit in stale.items():
                objects[key] = shop.compile(unit.compiler, unit.flags, unit.source, "unit.o")
            words = [*(objects[key] for key in self._units), *self._link_words()]
            output = shop.link(self._compilers["c++"], words, self._name)
            try:
                shop.run(self._name, progress)
            finally:
                # What compiled is kept even if the rest failed.
                for key, unit in stale.items():
                    if shop.has_made(objects[key]):
                        ready[key] = self._publish_unit(key, unit, shop, objects[key])

            linked = [path for path in shop.linked(output) if Path(path) not in objects.values()]
            linked += [str(source.path) for source in self._linked if source.kind != SHARED]
            inputs = shop.stamp([*linked, *named_files(self._options.ldflags)])
            # The oldest stamps go last and win, in case a header changed between two objects.
            for product in reversed(ready.values()):
                inputs |= product.inputs
            return self._store.publish(self.key, self._setting, output, inputs)
