"""The headers that inline sources get for free, and their precompiled form.

Parsing these headers is most of the time that a small kernel takes to compile. They are compiled
once for each compiler and set of flags, into a store that all builds share. gcc and clang both use
`prelude.h.gch` when asked to include `prelude.h`, and read the text if it has been evicted.
"""

from __future__ import annotations

import contextlib
import os
import re

from ._ninja import Progress, workshop
from ._store import Product, Store, cache_folder, key_of, write_atomically
from ._toolchain import Compiler, Words

_HEADERS = ("container/tensor.h", "dtype.h", "error.h", "extra/c_env_api.h", "function.h")
NAME = "prelude.h"
TEXT = "".join(f"#include <tvm/ffi/{header}>\n" for header in _HEADERS).encode()
# Each takes tens of megabytes.
_KEPT = 4
# Any but the names that the standard library and our headers reserve.
_OWN_MACRO = re.compile(r"-D(?!_|NDEBUG\b|TVM_|DLPACK_)\w")


def _without_own_macros(flags: Words) -> Words:
    """Leave out the macros that the headers do not read, so that a tuner's variants share them."""
    return [flag for flag in flags if not _OWN_MACRO.match(str(flag))]


def _evict(store: Store) -> None:
    for old in sorted(store.root.glob(f"*/{NAME}.gch"), key=os.path.getmtime)[:-_KEPT]:
        old.unlink()


def _build(store: Store, key: str, compiler: Compiler, flags: Words, progress: Progress) -> Product:
    progress.stage = "precompiling the headers"
    source = store.keep(NAME, TEXT)
    if compiler.is_clang:
        # Otherwise clang refuses the result once a header has been touched.
        flags = [*flags, "-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"]
    with workshop() as shop:
        built = shop.compile(compiler, [*flags, "-x", "c++-header"], source, f"{NAME}.gch")
        shop.run(NAME, progress)
        product = store.publish(key, built, shop.stamp(shop.included(built)))
    _evict(store)
    return product


def precompiled(compiler: Compiler, flags: Words, progress: Progress) -> Product | None:
    """Return a prelude that has been compiled with `flags`, or None to use the plain text."""
    forces_header = any(str(flag).startswith(("-include", "-imacros")) for flag in flags)
    if forces_header or not (compiler.is_gcc or compiler.is_clang):
        return None
    store = Store(cache_folder() / "precompiled")
    flags = _without_own_macros(flags)
    key = key_of(compiler, flags, TEXT)
    # A read-only cache must not stop a build in the caller's own folder, and flags that the
    # compiler rejects are better reported against the caller's source.
    with contextlib.suppress(OSError, RuntimeError), store.lock():
        found = store.find(key) or _build(store, key, compiler, flags, progress)
        found.path.touch()
        header = found.path.with_name(NAME)
        if not header.exists():
            write_atomically(header, TEXT)
        return Product(header, found.inputs)
    return None
