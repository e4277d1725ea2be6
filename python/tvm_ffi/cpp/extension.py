"""The JIT's entry points: they check their arguments, write inline sources, and pick the folder."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..module import Module, load_module
from ..utils._cubin import check_identifier, cubin_assembly, quote_c
from ._build import Build, Options
from ._store import Store, cache_folder, copy_atomically, key_of
from ._toolchain import choose_backend

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath] | None
Texts = str | Sequence[str] | None
Functions = str | Sequence[str] | Mapping[str, str | None] | None

# "-Xcompiler -fPIC", "-gencode arch=..." or "-L/x -lfoo"; but not "-I/my files" or "-DS=a b".
_SEVERAL_FLAGS = re.compile(r"""-(?![DIL]\S)[\w+-]+\s|(-[^\s"']+\s+)+-[^\s"']+$""")


def _listed(value: Paths) -> list[str]:
    items = [value] if isinstance(value, (str, os.PathLike)) else value or ()
    return [os.fspath(item) for item in items]


def _texts(parameter: str, value: Texts) -> list[str]:
    parts = [value] if isinstance(value, (str, bytes, os.PathLike)) else list(value or ())
    for part in parts:
        if not isinstance(part, str):
            kind = type(part).__name__
            raise TypeError(f"{parameter} takes source text as str, got {kind}; `load` takes files")
    return parts


def _flags(value: Paths) -> list[str]:
    if isinstance(value, str):
        return shlex.split(value)
    split = (shlex.split(f) if _SEVERAL_FLAGS.match(f) else [f] for f in _listed(value) if f)
    return [word for words in split for word in words]


def _paths(value: Paths) -> list[Path]:
    return [Path(path).expanduser().absolute() for path in _listed(value)]


def _options(
    cflags: Paths, cuda_cflags: Paths, ldflags: Paths, include_paths: Paths, backend: str | None
) -> Options:
    checked = None if backend is None else choose_backend(backend)
    return Options(
        _flags(cflags), _flags(cuda_cflags), _flags(ldflags), _paths(include_paths), checked
    )


def _exports(functions: Functions) -> list[str]:
    docs = functions if isinstance(functions, Mapping) else dict.fromkeys(_listed(functions))
    lines = []
    for name, doc in docs.items():
        check_identifier(name, "A function's name")
        lines.append(f"TVM_FFI_DLL_EXPORT_TYPED_FUNC({name}, {name});")
        if doc:
            lines.append(f"TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC({name}, {quote_c(doc.encode())});")
    return lines


def _inline_files(cpp_sources: Texts, cuda_sources: Texts, functions: Functions) -> dict[str, str]:
    """Return each file's text. The prelude is not in it, so that line numbers are the caller's."""
    given = {
        "main.cpp": _texts("cpp_sources", cpp_sources),
        "cuda.cu": _texts("cuda_sources", cuda_sources),
    }
    texts = {
        name: "\n".join(part.removeprefix("\ufeff").replace("\r\n", "\n") for part in parts)
        for name, parts in given.items()
        if any(part.strip() for part in parts)
    }
    if not texts:
        raise AssertionError("There is nothing to build: give cpp_sources or cuda_sources")
    texts[next(iter(texts))] += "\n".join(["", "", *_exports(functions), ""])
    return texts


class _Job:
    """One request: the store that it builds in, and where its product goes."""

    def __init__(self, name: str, folder: StrPath | None, output: StrPath | None, key: str) -> None:
        if not name or re.search(r"[/\0\n\r]", name):
            raise ValueError(f"name must be usable as a file name, got {name!r}")
        self._output = Path(output or f"{name}.so").expanduser()
        self._folder = _paths(folder)[0] if folder else cache_folder() / f"{name}_{key}"
        self._placed = bool(folder) or len(self._output.parts) > 1
        # The caller's folder may hold files of their own, so keep out of its way.
        self.store = Store(self._folder / ".tvm-ffi" if folder else self._folder)

    def build(self, sources: list[Path], options: Options) -> Path:
        return Build(self.store, self._output.name, sources, options).product()

    def place(self, product: Path) -> str:
        """Copy the product to where the caller asked for it, if anywhere, and return its path."""
        if not self._placed:
            return str(product)
        target = self._folder / self._output
        if not (target.is_file() and target.read_bytes() == product.read_bytes()):
            copy_atomically(product, target)
        return str(target)

    def load(self, product: Path, keep_module_alive: bool) -> Module:
        self.place(product)
        # The placed copy has the path of its earlier versions, and the loader would return those.
        return load_module(product, keep_module_alive=keep_module_alive)


def _from_texts(
    name: str,
    texts: dict[str, str],
    cubins: Mapping[str, bytes] | None,
    options: Options,
    folder: StrPath | None,
    output: StrPath | None = None,
) -> tuple[_Job, Path]:
    job = _Job(name, folder, output, key_of(texts, options))
    options.inline = True
    for symbol, cubin in (cubins or {}).items():
        assembly = cubin_assembly(symbol, job.store.keep("image.cubin", bytes(memoryview(cubin))))
        options.cubins.append(job.store.keep("cubin.s", assembly.encode()))
    sources = [job.store.keep(file, os.fsencode(text)) for file, text in texts.items()]
    return job, job.build(sources, options)


def _from_files(
    name: str,
    groups: Sequence[Paths],
    options: Options,
    folder: StrPath | None,
    output: StrPath | None = None,
) -> tuple[_Job, Path]:
    sources = list(dict.fromkeys(path for group in groups for path in _paths(group)))
    if not sources:
        raise AssertionError("There is nothing to build: give sources, cpp_files or cuda_files")
    job = _Job(name, folder, output, key_of(sources, options))
    return job, job.build(sources, options)


def build_inline(
    name: str,
    *,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    functions: Functions = None,
    extra_cflags: Paths = None,
    extra_cuda_cflags: Paths = None,
    extra_ldflags: Paths = None,
    extra_include_paths: Paths = None,
    build_directory: StrPath | None = None,
    embed_cubin: Mapping[str, bytes] | None = None,
    backend: str | None = None,
    output: StrPath | None = None,
) -> str:
    """Compile source text as `load_inline` does, and return the product's absolute path.

    `output` names the product; one that ends in `.o` is a single relocatable object.
    """
    options = _options(extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend)
    texts = _inline_files(cpp_sources, cuda_sources, functions)
    job, product = _from_texts(name, texts, embed_cubin, options, build_directory, output)
    return job.place(product)


def load_inline(
    name: str,
    *,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    functions: Functions = None,
    extra_cflags: Paths = None,
    extra_cuda_cflags: Paths = None,
    extra_ldflags: Paths = None,
    extra_include_paths: Paths = None,
    build_directory: StrPath | None = None,
    embed_cubin: Mapping[str, bytes] | None = None,
    keep_module_alive: bool = True,
    backend: str | None = None,
) -> Module:
    """Compile source text, or find it in the cache, and load it.

    The tensor, dtype, error, function and environment headers are already included. `functions`
    names the functions to export, or maps them to docstrings; they are exported from the C++ text
    if there is any, else from the CUDA text. `embed_cubin` maps each name that the source gives to
    `TVM_FFI_EMBED_CUBIN` to its bytes. A failed build raises RuntimeError with the tools' output.
    """
    options = _options(extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend)
    texts = _inline_files(cpp_sources, cuda_sources, functions)
    job, product = _from_texts(name, texts, embed_cubin, options, build_directory)
    return job.load(product, keep_module_alive)


def build(
    name: str,
    *,
    sources: Paths = None,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    extra_cflags: Paths = None,
    extra_cuda_cflags: Paths = None,
    extra_ldflags: Paths = None,
    extra_include_paths: Paths = None,
    build_directory: StrPath | None = None,
    backend: str | None = None,
    output: StrPath | None = None,
) -> str:
    """Compile files as `load` does, and return the product's absolute path.

    `output` names the product; one that ends in `.o` is a single relocatable object.
    """
    options = _options(extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend)
    groups = (sources, cpp_files, cuda_files)
    job, product = _from_files(name, groups, options, build_directory, output)
    return job.place(product)


def load(
    name: str,
    *,
    sources: Paths = None,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    extra_cflags: Paths = None,
    extra_cuda_cflags: Paths = None,
    extra_ldflags: Paths = None,
    extra_include_paths: Paths = None,
    build_directory: StrPath | None = None,
    keep_module_alive: bool = True,
    backend: str | None = None,
) -> Module:
    """Compile the files that have changed, link them, and load the library.

    The suffix decides a file's language, whichever parameter names it: `.c` is C, `.cu` and `.hip`
    are GPU code, `.o` is only linked, and the rest is C++. The files export their own functions.
    A failed build raises RuntimeError with the tools' output.
    """
    options = _options(extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend)
    job, product = _from_files(name, (sources, cpp_files, cuda_files), options, build_directory)
    return job.load(product, keep_module_alive)
