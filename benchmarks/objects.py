"""What many live objects cost, in memory and in collections, beside plain Python objects.

Each figure comes from a process of its own, and is the best of a few.
"""

import gc
import json
import os
import subprocess
import sys
import timeit
from pathlib import Path

import contenders

MILLION = 1_000_000
KINDS = {
    "C++ object": "Pair(n, n)",
    "py_class object": "Link(None)",
    "py_class object with a child": "Link(Link(None))",
    "subclass instance": "Sub(n, n)",
}


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def plain_classes():
    class Pair:
        def __init__(self, a, b):
            self.a, self.b = a, b

    class Link:
        def __init__(self, child):
            self.child = child

    return {"Pair": Pair, "Link": Link}


def native_classes(contender):
    import tvm_ffi
    from tvm_ffi.dataclasses import py_class

    @py_class("bench.Link")
    class Link(tvm_ffi.Object):
        child: "Link | None"

    return {**contenders.load(contender), "Link": Link}


def allocate():
    """Lists that live long enough to bring on full collections."""
    for _ in range(5):
        _kept = [[] for _ in range(400_000)]


def best(job):
    return min(timeit.repeat(job, "import gc; gc.enable()", number=1, repeat=3))


def measure(contender, expression, count):
    names = plain_classes() if contender == "python" else native_classes(contender)
    make = eval(f"lambda n: {expression}", {**names, "Sub": type("Sub", (names["Pair"],), {})})
    live = [None] * count
    gc.collect()
    gc.freeze()
    before = resident_bytes()
    for number in range(count):
        live[number] = make(number % 256)
    found = {"bytes": (resident_bytes() - before) / count}
    if count != MILLION:
        return {**found, "allocate": best(allocate)}
    found["collect"] = best(gc.collect)
    gc.freeze()
    return {**found, "frozen": best(gc.collect)}


def ask(contender, expression, count):
    package = contenders.package_folder("tether" if contender == "python" else contender)
    command = [sys.executable, __file__, contender, expression, str(count)]
    return json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": package}))


def row(label, ours, theirs, unit, peer, target=None):
    missed = ", **missed**" if target and ours / theirs > target else ""
    cells = [f"{each:,.{0 if each > 10 else 2}f} {unit}" for each in (ours, theirs)]
    verdict = f"{ours / theirs:.2f} | {target or ''}{missed}"
    print(f"| {label} | {cells[0]} | {cells[1]}, {peer} | {verdict} |")


def main():
    for contender in ("tether", "reference"):
        contenders.build(contender)
    print("| A million live objects | Tether | Peer | Ratio | Target |")
    print("|---" * 5 + "|")
    for label, expression in KINDS.items():
        ours, plain, theirs = (
            ask(c, expression, MILLION) for c in ("tether", "python", "reference")
        )
        is_py_class = "py_class" in label
        size = 2 if is_py_class else 1.25 if "C++" in label else None
        row(f"{label}: size", ours["bytes"], theirs["bytes"], "B", "reference", size)
        times = 1e3 * ours["collect"], 1e3 * plain["collect"]
        row(f"{label}: `gc.collect()`", *times, "ms", "Python", 2 if is_py_class else None)
        if label == "py_class object":
            row("the same after `gc.freeze()`", 1e3 * ours["frozen"], times[0], "ms", "before")
    ours, plain = (ask(c, KINDS["C++ object"], 10 * MILLION) for c in ("tether", "python"))
    label = "allocating lists beside ten million C++ objects"
    row(label, 1e3 * ours["allocate"], 1e3 * plain["allocate"], "ms", "Python", 1.1)
    # Many tracked objects make Python's full collections rare, which speeds the lists up.
    alone = ask("python", KINDS["C++ object"], 1)
    row("the same", 1e3 * ours["allocate"], 1e3 * alone["allocate"], "ms", "beside nothing", 1.1)


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:3], int(sys.argv[3])))) if sys.argv[1:] else main()
