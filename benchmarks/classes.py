"""An existing C++ class through `Class` and through nanobind, in one process, taking turns."""

import importlib
import sys
import timeit

import contenders
import tvm_ffi

ROUNDS, UNROLLED, SECONDS_PER_ROUND = 60, 10, 0.002
ROWS = [
    ("a method", "vector.dot(1.0, 2.0)", 1.25),
    ("read a property", "vector.length", 1.25),
    ("read a field", "vector.x", 1.25),
    ("write a field", "vector.x = 2.0", 1.25),
    ("construct and free", "Vector(1.0, 2.0)", 1.25),
    ("the same, of a class that is also returned by reference", "Corner(1.0, 2.0)", None),
    ("an operator with a new result", "vector + vector", None),
    ("a method of a base", "box.area()", None),
    ("make and free a view", "box.corner", None),
    ("read a field of a view", "corner.x", None),
    ("an enum in and out", "box.flip(fill)", None),
    ("1,000 virtual calls that a Python subclass does not override", "plain.total(1000)", 1.1),
]


def load():
    """The classes of each side, by name."""
    for contender in ("tether", "nanobind"):
        contenders.build(contender, "classes")
    tvm_ffi.load_module(contenders.PRODUCTS / "classes_tether.so")
    sys.path.insert(0, str(contenders.PRODUCTS))
    return [tvm_ffi.get_namespace("bench_classes"), importlib.import_module("classes_nanobind")]


def timer(module, code):
    setup = "Vector, Corner, fill = module.Vector, module.Corner, module.Fill.SOLID\n"
    setup += "vector, box = Vector(3.0, 4.0), module.Box()\ncorner = module.Box().corner\n"
    setup += "plain = type('Plain', (module.Figure,), {})()\nplain.note = 1"
    return timeit.Timer("\n".join([code] * UNROLLED), setup, globals={"module": module})


def main():
    modules = load()
    print(
        "| Operation of a Class, ns | Tether | nanobind | Ratio | Target |\n|---|---|---|---|---|"
    )
    for label, code, target in ROWS:
        timers = [timer(module, code) for module in modules]
        repeats = max(1, int(SECONDS_PER_ROUND * 20 / min(timers[0].repeat(3, 20))))
        rounds = [[each.timeit(repeats) for each in timers] for _ in range(ROUNDS)]
        ours, theirs = (
            min(side) * 1e9 / (repeats * UNROLLED) for side in zip(*rounds, strict=True)
        )
        verdict = f"{target or ''}{', **missed**' if target and ours / theirs > target else ''}"
        print(f"| {label} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {verdict} |")


if __name__ == "__main__":
    main()
