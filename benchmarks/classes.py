"""An existing C++ class through `Class` and through nanobind, in one process, taking turns."""

import importlib
import sys
import timeit

import contenders
import tvm_ffi

ROUNDS, UNROLLED, REPEATS = 60, 10, 2000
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
    setup += "vector, box = Vector(3.0, 4.0), module.Box()\ncorner = module.Box().corner"
    return timeit.Timer("\n".join([code] * UNROLLED), setup, globals={"module": module})


def main():
    modules = load()
    print(
        "| Operation of a Class, ns | Tether | nanobind | Ratio | Target |\n|---|---|---|---|---|"
    )
    for label, code, target in ROWS:
        timers = [timer(module, code) for module in modules]
        rounds = [[each.timeit(REPEATS) for each in timers] for _ in range(ROUNDS)]
        ours, theirs = (
            min(side) * 1e9 / (REPEATS * UNROLLED) for side in zip(*rounds, strict=True)
        )
        missed = ", **missed**" if target and ours / theirs > target else ""
        print(
            f"| {label} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} | {target or ''}{missed} |"
        )


if __name__ == "__main__":
    main()
