"""Seeded graphs, and what this side's `tvm_ffi` makes of them. It runs on the reference too."""

import itertools
import random

import numpy as np

import tvm_ffi
from support import graph_ir as ir
from tvm_ffi.serialization import to_json_graph_str

DTYPES = ["int8", "uint16", "float32", "float16x4", "bfloat16", "bool", "float8_e4m3fn", "handle"]
PLAIN = [
    *(None, True, False, 0, 1, -1, 2**31, 2**63 - 1, -(2**63), 2**63, -(2**64), 10**40),
    *(0.0, -0.0, 1.0, 0.1, -2.5e-7, 1e22, 2.0**53, 2.0**53 - 1, 1e-300),
    *(float("nan"), float("inf"), float("-inf")),
    *("", "a", "seven77", "eight888", 'q"\\/\n\t\x00\x1f\x7f', "größe 😀", "long " * 9),
    *(b"", b"\x00", b"\xff\xfe\xfd", b"seven77", b"eight888", bytes(range(256))),
]
KEYS = ["a", "b", "a longer key", 0, 1, True, 2.5, b"k", b"a longer key", None, 2**64]


class Builder:
    """Builds the graph of a seed. If `twist` is given, the choice of that number comes out wrong.

    A `storable` graph has no tensors. It may use the variables in `free` without defining them.
    """

    def __init__(self, seed, twist=None, storable=False, free=()):
        self.random, self.twist, self.choices = random.Random(seed), twist, itertools.count()
        self.variables, self.made = list(free), []
        self.leaves = [self.plain, self.plain, self.const, self.native, self.variable, self.again]
        self.leaves += [] if storable else [self.tensor]

    def pick(self, options):
        index = int(self.random.random() * len(options))
        return options[index - (next(self.choices) == self.twist)]

    def value(self, depth):
        branches = [self.add, self.call, self.let, self.func, self.loop, self.hooked]
        branches += [self.sequence, self.mapping]
        if depth == 0 or self.random.random() < 0.15:
            return self.pick(self.leaves)()
        self.made.append(self.random.choice(branches)(depth - 1))
        return self.made[-1]

    def values(self, depth):
        """A twist changes how many there are, but not what is drawn afterwards."""
        values = [self.value(depth) for _ in range(self.random.randrange(4))]
        return self.pick([values, values, values[:-1]])

    def plain(self):
        return self.pick(PLAIN)

    def const(self):
        numbers = self.pick([0, 7, -(2**40)]), self.pick([0, -5]), self.pick([0.5, 3.0, 1e300])
        return ir.Const(*numbers, self.pick([False, True]), tvm_ffi.dtype(self.pick(DTYPES)))

    def native(self):
        return self.pick(
            [
                tvm_ffi.dtype(self.pick(DTYPES)),
                tvm_ffi.device(self.pick(["cpu", "cuda"]), self.pick([0, 3])),
                tvm_ffi.Shape(self.pick([(), (2,), (2, 3), (2, -1, 2**40)])),
                ir.Span(self.pick([1, 2]), 4),
                self.pick([ir.Layout.rows, ir.Layout.columns, ir.Width.byte, ir.Width.word]),
            ]
        )

    def tensor(self):
        array = np.arange(6, dtype=self.pick(["int32", "float32"])) * self.pick([1, 2])
        return tvm_ffi.from_dlpack(array.reshape(self.pick([(6,), (2, 3)])))

    def variable(self):
        return self.pick(self.variables or [0])

    def again(self):
        return self.pick(self.made or [0])

    def define(self):
        name = f"{'v' if self.twist is None else 'w'}{len(self.variables)}"
        kinds = [ir.Var(name, self.pick([None, "f32", 0.5, self.variable()])), ir.Axis(name)]
        self.variables.append(self.random.choice(kinds))
        return self.variables[-1]

    def add(self, depth):
        return ir.Add(self.value(depth), self.value(depth))

    def call(self, depth):
        attrs = {self.pick(["k", "other"]): self.value(0)}
        return ir.Call(self.pick(["f", "g"]), self.values(depth), self.pick([None, attrs]))

    def let(self, depth):
        return ir.Let(self.define(), self.value(depth))

    def func(self, depth):
        return ir.Func([self.define(), self.define()], self.value(depth), self.plain())

    def loop(self, depth):
        numbers = self.pick([4, 8]), self.pick([1.0, 0.25])
        return ir.Loop(self.define(), *numbers, self.pick(["i", "j"]), self.value(depth))

    def hooked(self, depth):
        param = self.define()
        return ir.Lambda(self.value(depth), param)

    def sequence(self, depth):
        return self.pick([tvm_ffi.Array, tvm_ffi.List])(self.values(depth))

    def mapping(self, depth):
        keys = [self.pick([self.pick(KEYS), self.variable()]) for _ in range(3)]
        entries = dict(zip(keys, self.values(depth), strict=False))
        return self.pick([tvm_ffi.Map, tvm_ffi.Dict])(entries)

    def graph(self):
        return ir.Func([self.define()], [self.value(4), self.value(2)])


def storable(seed):
    return Builder(seed, storable=True).graph()


def paths(lhs, rhs, **options):
    found = tvm_ffi.get_first_structural_mismatch(lhs, rhs, **options)
    # A variable's name is no part of its structure, so only a key's type is kept.
    return found and [
        [[int(s.kind), repr(s.key).partition("(")[0]] for s in path.to_steps()] for path in found
    ]


def walked(root, order):
    seen = []

    def note(value, region):
        is_text = isinstance(value, (str, bytes)) and not isinstance(value, tvm_ffi.dtype)
        seen.append(f"{len(value) if is_text else type(value).__name__} {int(region)}")

    options = {} if ir.ON_REFERENCE else {"map_keys": False}
    tvm_ffi.structural_walk(root, with_def_region_kind=note, order=order, **options)
    return seen


def visited(root):
    seen = []
    callbacks = [
        (ir.Add, lambda add, visitor: visitor.visit(add.rhs)),
        (ir.Var, lambda var, visitor: seen.append(int(visitor.def_region_kind()))),
        (
            (tvm_ffi.Map, tvm_ffi.List, ir.Let),
            lambda node, visitor: seen.append(type(node).__name__) or visitor.default_visit(node),
        ),
    ]
    tvm_ffi.structural_visit(root, callbacks)
    return seen


class Rewritable(Builder):
    """Without the values that the reference cannot rewrite."""

    def native(self):
        return self.plain()


def rewritten(seed):
    """The graph before and after each kind of rewrite, in one text, which shows what they share."""
    root, calls = Rewritable(seed, storable=True).graph(), []

    def on_var(var, region):
        calls.append([var.name, int(region)])
        return ir.Var(var.name + "'", var.type) if len(calls) % 4 == 0 else var

    def on_add(add, mutator):
        return ir.Add(mutator.mutate(add.rhs), mutator.default_mutate(add.lhs))

    plain = [(float, lambda x: x / 2), (ir.Add, lambda add: ir.Add(add.rhs, add.lhs))]
    results = [
        *(tvm_ffi.structural_map(root, plain, (ir.Var, on_var), each) for each in ("pre", "post")),
        tvm_ffi.structural_mutate(root, [(ir.Add, on_add), (bool, lambda flag, _: not flag)]),
    ]
    return [calls, to_json_graph_str([root, *results])]


def stable_hash(seed, **options):
    """None if a variable stays free, since that hashes to its address."""
    twins = [Builder(seed).graph(), Builder(seed).graph()]
    first, second = (tvm_ffi.structural_hash(each, **options) for each in twins)
    return first if first == second else None


def observe(seed):
    """All that the two sides have to agree on for one seed, as JSON values."""
    builder = Builder(seed)
    closed = builder.graph()
    twist = random.Random(seed).randrange(next(builder.choices) * 5 // 4)
    pairs = [
        (closed, Builder(seed, twist).graph()),
        (Builder(seed, twist).graph(), closed),
        tuple(Builder(seed, free=[ir.Var("free", None)]).graph() for _ in range(2)),
    ]
    options = [
        {"map_free_vars": free, "skip_tensor_content": skip}
        for free, skip in itertools.product([False, True], repeat=2)
    ]
    return {
        "equal": [tvm_ffi.structural_equal(*pair, **each) for pair in pairs for each in options],
        "paths": [paths(*pair, **each) for pair in pairs for each in options],
        "hash": [stable_hash(seed, **each) for each in options[2:]],
        "walk": [walked(closed, order) for order in ("pre", "post")],
        "visit": visited(closed),
        "rewrite": rewritten(seed),
        "text": to_json_graph_str(storable(seed), {"seed": seed} if seed % 2 else None),
    }
