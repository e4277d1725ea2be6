"""What many live objects cost: memory, and the time of a full collection."""

import gc
import subprocess
import sys
import timeit
from pathlib import Path

import contenders

KINDS = {
    "C++ objects": "Pair(n, n)",
    "Python subclass instances that only C++ holds": "Sub(n, n)",
    "py_class objects, each with a child": "Link(Link(None))",
}
COUNTS = (100_000, 1_000_000)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def measure(expression, count):
    import tvm_ffi
    from tvm_ffi.dataclasses import py_class

    @py_class
    class Link(tvm_ffi.Object):
        child: "Link | None"

    names = contenders.load("tether")
    make = eval(
        f"lambda n: {expression}", {**names, "Link": Link, "Sub": type("Sub", (names["Pair"],), {})}
    )
    gc.freeze()
    before = resident_bytes()
    live = tvm_ffi.List() if "Sub" in expression else []
    for number in range(count):
        live.append(make(number))
    print((resident_bytes() - before) / count, min(timeit.repeat(gc.collect, number=1, repeat=3)))


def main():
    contenders.build("tether")
    print("| Live objects | Bytes each, of 0.1 M | of 1 M | `gc.collect()` of 0.1 M | of 1 M |")
    print("|---" * 5 + "|")
    for label, expression in KINDS.items():
        commands = [[sys.executable, __file__, expression, str(count)] for count in COUNTS]
        sizes, seconds = zip(
            *(map(float, subprocess.check_output(c).split()) for c in commands), strict=True
        )
        cells = [label, *(f"{size:.0f}" for size in sizes), *(f"{s * 1e3:.0f} ms" for s in seconds)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
