"""Binds the IR of ir.cc, adds node types in Python, and lets C++ evaluate a mixed tree.

Run it with `python run.py`. It needs a C++17 compiler.
"""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import tvm_ffi.cpp
from tvm_ffi.dataclasses import Object, StrEnum, c_class, field, py_class, replace
from tvm_ffi.structural import structural_walk

library = tvm_ffi.cpp.load("expression_ir", sources=[Path(__file__).with_name("ir.cc")])


@c_class("ir.Expr", frozen=True, eq=True)
class Expr(Object):
    if TYPE_CHECKING:

        def evaluate(self, bindings: Mapping[str, float]) -> float: ...


@c_class("ir.Const", frozen=True)
class Const(Expr):
    value: float


@c_class("ir.Var", frozen=True)
class Var(Expr):
    name: str


@c_class("ir.Add", frozen=True)
class Add(Expr):
    lhs: Expr
    rhs: Expr


@py_class("ir.Reduce", frozen=True)
class Reduce(Expr):
    """A node that only Python defines. It names Reducer, which comes later."""

    reducer: Reducer
    operands: tuple[Expr, ...]

    def evaluate(self, bindings: Mapping[str, float]) -> float:
        pick = max if self.reducer is Reducer.max else min
        return pick(operand.evaluate(bindings) for operand in self.operands)


class Reducer(StrEnum, type_key="ir.Reducer"):
    min: ClassVar[Reducer]
    max: ClassVar[Reducer]


@py_class("ir.SaturatingAdd", frozen=True)
class SaturatingAdd(Add):
    """A C++ node with one more field, and an override that builds on the C++ method."""

    limit: float = field(kw_only=True)

    def evaluate(self, bindings: Mapping[str, float]) -> float:
        return min(super().evaluate(bindings), self.limit)


def fold(expr: Expr) -> Expr:
    """Replace each node that has only constants below it with its value."""
    match expr:
        case Add(lhs, rhs):
            children = [fold(lhs), fold(rhs)]
            expr = replace(expr, lhs=children[0], rhs=children[1])
        case Reduce(_, operands):
            children = [fold(operand) for operand in operands]
            expr = replace(expr, operands=children)
        case _:
            return expr
    return Const(expr.evaluate({})) if all(isinstance(c, Const) for c in children) else expr


def main() -> None:
    capped = SaturatingAdd(Const(200), Const(100), limit=255)
    tree = Add(Var("x"), Reduce(Reducer.max, (Var("y"), capped)))
    print("value:", tree.evaluate({"x": 1, "y": 2}))
    print("folded:", fold(tree))

    names: list[str] = []
    structural_walk(tree, (Var, lambda var: names.append(var.name)))
    print("variables:", *names)

    loaded = pickle.loads(pickle.dumps(tree))
    print("loaded:", loaded == tree, loaded.evaluate({"x": 1, "y": 300}))


if __name__ == "__main__":
    main()
