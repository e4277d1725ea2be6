from pathlib import Path

import tvm_ffi

tvm_ffi.load_module(Path(__file__).parents[1] / "libgeom.so")
Fill = tvm_ffi.get_class("geo.Fill", __name__)
ParseError = tvm_ffi.get_class("geo.ParseError")
Point = tvm_ffi.get_class("geo.Point")
Place = Point
SOLID = Fill.SOLID
