"""The headers that inline sources get for free, and their precompiled form.

Parsing these headers is most of the time that a small kernel takes to compile. They are compiled
once for each compiler and set of flags, into a store that all builds share. gcc and clang both use
`prelude.h.gch` when asked to include `prelude.h`. Precompiling takes longer than a whole build and
tens of megabytes, so it waits until a second build shows that it may pay.
"""

from __future__ import annotations

import contextlib
import re

from ._inputs import Setting
from ._ninja import Progress, workshop
from ._request import expand_flags, searched_folder
from ._store import Product, Store, cache_folder, key_of, store_folder, write_atomically
from ._toolchain import Compiler, Words, machine_for

_HEADERS = ("container/tensor.h", "dtype.h", "error.h", "extra/c_env_api.h", "function.h")
NAME = "prelude.h"
TEXT = "".join(f"#include <tvm/ffi/{header}>\n" for header in _HEADERS).encode()
# Any but the names that the standard library and our headers reserve.
_OWN_MACRO = re.compile(r"-D(?!_|NDEBUG\b|TVM_|DLPACK_)\w")


def _without_own_macros(flags: Words) -> Words:
    """Leave out the macros that the headers do not read, so that a tuner's variants share them."""
    return [flag for flag in flags if not _OWN_MACRO.match(str(flag))]


def precompiled(compiler: Compiler, flags: Words, progress: Progress) -> Product | None:
    """Return a prelude that has been compiled with `flags`, or None to use the plain text."""
    forces_header = any(str(flag).startswith(("-include", "-imacros")) for flag in flags)
    if forces_header or not (compiler.is_gcc or compiler.is_clang):
        return None
    store = Store(store_folder(cache_folder(), "precompiled"))
    flags = _without_own_macros(flags)
    if compiler.is_clang:
        # Otherwise clang refuses the result once a header has been touched.
        flags += ["-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"]
    words = [*expand_flags(compiler.command), *map(str, flags)]
    # The result holds the paths of its sources, so it cannot move.
    key = key_of(compiler, words, machine_for(words), TEXT, store.root)
    folders = (searched_folder(words, index) for index in range(len(words)))
    setting = Setting({}, searched=list(filter(None, folders)))
    # A read-only cache must not stop a build in the caller's own folder, and flags that the
    # compiler rejects are better reported against the caller's source.
    with contextlib.suppress(OSError, RuntimeError), store.lock(key):
        if not store.was_asked_for(key):
            return None
        source = store.keep(NAME, TEXT)
        found = store.find(key, setting)
        if found is None:
            progress.stage = "precompiling the headers"
            with workshop() as shop:
                built = shop.compile(compiler, [*flags, "-x", "c++-header"], source, f"{NAME}.gch")
                shop.run(NAME, progress)
                read = [path for path in shop.included(built) if path != str(source)]
                found = store.publish(key, setting, built, shop.stamp(read))
        write_atomically(found.path.with_name(NAME), TEXT)
        return Product(found.path.with_name(NAME), found.inputs)
    return None
