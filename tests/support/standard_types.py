"""The library of tests/calls/standard_types.cc."""

import functools

import tvm_ffi
from support.native import build_library


@functools.cache
def load():
    return tvm_ffi.load_module(build_library("calls/standard_types.cc"))


def call(name, *args):
    """Call the global `std.<name>`."""
    load()
    return tvm_ffi.get_global_func(f"std.{name}")(*args)


def class_of(name):
    load()
    return tvm_ffi.core._class_of_key(f"std.{name}")
