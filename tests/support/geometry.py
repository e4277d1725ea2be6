"""The library of tests/classes/geometry.cc, and a Python subclass of its Shape."""

import functools

import tvm_ffi
from support.native import build_library


@functools.cache
def _library():
    library = tvm_ffi.load_module(build_library("classes/geometry.cc"))
    # These live for good, and are made on first use.
    tvm_ffi.get_global_func("geo.pole")()
    return library


@functools.cache
def load_geometry(prefix):
    _library()
    return tvm_ffi.get_namespace(prefix)


@functools.cache
def square_class():
    class Square(load_geometry("geo").Shape):
        def __init__(self, side):
            super().__init__()
            self.side = side

        def area(self):
            return self.side**2

        def name(self):
            return f"square {super().name()}"

        def clone(self):
            return type(self)(self.side)

    return Square
