"""Loads tests/objects/threads.cc, once for each set of headers."""

import functools
from types import SimpleNamespace

import tvm_ffi
from support.native import build_library


def path_of_threads(headers="tether"):
    return build_library("objects/threads.cc", headers)


@functools.cache
def load_threads(headers="tether", path=None):
    """The library's functions and classes, by name."""
    tvm_ffi.load_module(path or path_of_threads(headers))
    prefix = f"threads.{'ours' if headers == 'tether' else 'theirs'}."
    names = {
        name.removeprefix(prefix): tvm_ffi.get_global_func(name)
        for name in tvm_ffi.registry.list_global_func_names()
        if name.startswith(prefix)
    }
    classes = {
        name: tvm_ffi.core._class_of_key(prefix + name)
        for name in ("Box", "Churner", "Ticker", "Poller")
    }
    return SimpleNamespace(**names, **classes)
