"""Loads tests/libs/calls.cc and objects.cc, once for each set of headers."""

import functools
import gc
from types import SimpleNamespace

import tvm_ffi
from support.native import build_library


@functools.cache
def _load(source, headers):
    return tvm_ffi.load_module(build_library(source, headers))


def load_calls(headers="tether"):
    return _load("libs/calls.cc", headers)


def load_objects(headers="tether"):
    """The library's functions, and Python classes for its types."""
    return _register_objects(headers)


@functools.cache
def _register_objects(headers):
    library = _load("libs/objects.cc", headers)
    prefix = "ours" if headers == "tether" else "theirs"

    def register(name, base):
        return tvm_ffi.register_object(f"{prefix}.{name}")(type(base)(name, (base,), {}))

    pair = register("Pair", tvm_ffi.Object)
    return SimpleNamespace(
        prefix=prefix,
        library=library,
        live=library.live,
        Pair=pair,
        Triple=register("Triple", pair),
        Alarm=register("Alarm", tvm_ffi.Object),
        Cost=register("Cost", tvm_ffi.Object) if headers == "tether" else None,
    )


def resident_bytes():
    gc.collect()
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096
