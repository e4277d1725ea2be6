"""Classes for tests/graphs/graph_ir.cc and some of Python's own. It runs on the reference too."""

from typing import Any, ClassVar

import tvm_ffi
from support.native import build_library
from tvm_ffi import Object, register_object
from tvm_ffi.dataclasses import Enum, IntEnum, auto, field, py_class

ON_REFERENCE = not hasattr(tvm_ffi, "torch_op")
PATH = build_library("graphs/graph_ir.cc", "reference" if ON_REFERENCE else "tether")
library = tvm_ffi.load_module(PATH)


def _bind(name):
    return register_object(f"gir.{name}")(type(Object)(name, (Object,), {"__module__": __name__}))


Var, Const, Add, Call, Let, Func, Op, Plain, Handle = map(
    _bind, ["Var", "Const", "Add", "Call", "Let", "Func", "Op", "Plain", "Handle"]
)


def const(value):
    return Const(value, 0, 0.0, False, tvm_ffi.dtype("int64"))


@py_class("gir.Loop")
class Loop(Object):
    index: Any = field(structural_eq="def")
    extent: int
    step: float
    name: str
    body: Any
    note: Any = field(default=None, structural_eq="ignore")


@py_class("gir.Axis", structural_eq="var")
class Axis(Object):
    name: str = field(structural_eq="ignore")


@py_class("gir.Lambda")
class Lambda(Object):
    """Its hooks take the fields in another order than they are declared in."""

    body: Any
    param: Any

    def __s_equal__(self, other, equal):
        return equal(self.param, other.param, 1, "param") and equal(
            self.body, other.body, 0, "body"
        )

    def __s_hash__(self, seed, fold):
        return fold(self.body, fold(self.param, seed, 1), 0)

    @staticmethod
    def __s_visit__(visitor, value):
        interrupt = visitor.with_def_region_kind(1, lambda: visitor.visit(value.param))
        return interrupt or visitor.visit(value.body)


@py_class("gir.Span")
class Span(Object):
    line: int
    column: int

    def __data_to_json__(self):
        return f"{self.line}:{self.column}"

    @staticmethod
    def __data_from_json__(data):
        return Span(*map(int, data.split(":")))


class Layout(Enum, type_key="gir.Layout"):
    rows: ClassVar["Layout"] = auto()
    columns: ClassVar["Layout"] = auto()


class Width(IntEnum, type_key="gir.Width"):
    byte = 8
    word = 32
