"""The JIT's entry points: they check their arguments, write inline sources, and pick the folder."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..module import Module, load_module
from ..utils._cubin import check_identifier, quote_c
from ._build import Build
from ._request import CUBIN, Options, Source, expand_flags, kind_of
from ._store import Store, cache_folder, copy_atomically, store_folder
from ._toolchain import choose_backend, explain_load_failure

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath] | None
Texts = str | Sequence[str] | None
Functions = str | Sequence[str] | Mapping[str, str | None] | None

# "-Xcompiler -fPIC", "-gencode arch=..." or "-L/x -lfoo"; but not "-I/my files" or "-DS=a b".
_SEVERAL_FLAGS = re.compile(r"""-(?![DIL]\S)[\w+-]+\s|(-[^\s"']+\s+)+-[^\s"']+$""")
_DEBUG_FLAGS = ["-g", "-DTVM_FFI_CHECK_BOUNDS=1"]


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
        return list(expand_flags(shlex.split(value)))
    split = (shlex.split(f) if _SEVERAL_FLAGS.match(f) else [f] for f in _listed(value) if f)
    return list(expand_flags([word for words in split for word in words]))


def _paths(value: Paths) -> list[Path]:
    return [Path(path).expanduser().absolute() for path in _listed(value)]


def _options(
    cflags: Paths,
    cuda_cflags: Paths,
    ldflags: Paths,
    include_paths: Paths,
    backend: str | None,
    debug: bool,
) -> Options:
    first = _DEBUG_FLAGS if debug else []
    return Options(
        [*first, *_flags(cflags)],
        [*first, *_flags(cuda_cflags)],
        _flags(ldflags),
        [path.resolve() for path in _paths(include_paths)],
        None if backend is None else choose_backend(backend),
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


def _inline_sources(texts: dict[str, str], cubins: Mapping[str, bytes] | None) -> list[Source]:
    sources = [Source.of_data(n, kind_of(n), os.fsencode(text)) for n, text in texts.items()]
    for symbol, cubin in (cubins or {}).items():
        check_identifier(symbol, "A cubin's name")
        sources.append(Source.of_data(symbol, CUBIN, bytes(memoryview(cubin))))
    return sources


def _file_sources(sources: Paths, cpp_files: Paths, cuda_files: Paths) -> list[Source]:
    # A file that is a link keeps its own name, and its own folder for what it includes.
    is_gpu = {
        path.parent.resolve() / path.name: named_as_gpu
        for group, named_as_gpu in ((sources, False), (cpp_files, False), (cuda_files, True))
        for path in _paths(group)
    }
    if not is_gpu:
        raise AssertionError("There is nothing to build: give sources, cpp_files or cuda_files")
    return [Source.of_file(path, named_as_gpu) for path, named_as_gpu in is_gpu.items()]


def _make(
    name: str,
    sources: list[Source],
    options: Options,
    folder: StrPath | None,
    output: StrPath | None = None,
) -> tuple[Path, Path]:
    """Return the product's path in the cache, and the path at which the caller asked for it."""
    if not name or re.search(r"[/\0\n\r]", name):
        raise ValueError(f"name must be usable as a file name, got {name!r}")
    wanted = Path(output or f"{name}.so").expanduser()
    cache = cache_folder(folder)
    store = Store(store_folder(cache, name))
    job = Build(store, wanted.name, sources, options)
    product = job.product()
    if not folder and len(wanted.parts) == 1:
        return product, product
    placed = (cache.parent if folder else store.root / job.key) / wanted
    copy_atomically(product, placed)
    return product, placed


def _load(product: Path, keep_module_alive: bool) -> Module:
    # Not the placed copy: it has the path of its earlier versions, which the loader would return.
    try:
        return load_module(product, keep_module_alive=keep_module_alive)
    except RuntimeError as error:
        if advice := explain_load_failure(str(error)):
            raise RuntimeError(f"{error}\n{advice}") from None
        raise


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
    debug: bool = False,
) -> str:
    """Compile source text as `load_inline` does, and return the product's absolute path.

    `output` names the product; one that ends in `.o` is a single relocatable object.
    """
    options = _options(
        extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend, debug
    )
    texts = _inline_files(cpp_sources, cuda_sources, functions)
    return str(
        _make(name, _inline_sources(texts, embed_cubin), options, build_directory, output)[1]
    )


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
    debug: bool = False,
) -> Module:
    """Compile source text, or find it in the cache, and load it.

    The tensor, dtype, error, function and environment headers are already included. `functions`
    names the functions to export, or maps them to docstrings; they are exported from the C++ text
    if there is any, else from the CUDA text. `embed_cubin` maps each name that the source gives to
    `TVM_FFI_EMBED_CUBIN` to its bytes. `debug` checks the indices of every TensorOf, and adds
    debug information. A failed build raises RuntimeError with the tools' output.
    """
    options = _options(
        extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend, debug
    )
    texts = _inline_files(cpp_sources, cuda_sources, functions)
    product, _ = _make(name, _inline_sources(texts, embed_cubin), options, build_directory)
    return _load(product, keep_module_alive)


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
    debug: bool = False,
) -> str:
    """Compile files as `load` does, and return the product's absolute path.

    `output` names the product; one that ends in `.o` is a single relocatable object.
    """
    options = _options(
        extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend, debug
    )
    files = _file_sources(sources, cpp_files, cuda_files)
    return str(_make(name, files, options, build_directory, output)[1])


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
    debug: bool = False,
) -> Module:
    """Compile the files that have changed, link them, and load the library.

    The suffix decides a file's language: `.c` is C, `.cu` and `.hip` are GPU code, `.s` and `.S`
    assembly, `.o`, `.a` and `.so` are only linked, and the rest is C++. A C++ file in `cuda_files`
    that has GPU code is compiled as that. The files export their own functions. `debug` is as
    for `load_inline`. A failed build raises RuntimeError with the tools' output.
    """
    options = _options(
        extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths, backend, debug
    )
    product, _ = _make(
        name, _file_sources(sources, cpp_files, cuda_files), options, build_directory
    )
    return _load(product, keep_module_alive)
