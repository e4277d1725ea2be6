"""Building, reading and freeing expressions of the prebuilt TVM, on Tether and on Apache TVM FFI.

TETHER_TVM names the folder in which apache-tvm is installed without its requirements.
"""

import os
import sys
import timeit

import sides

COUNT, ROUNDS, PROCESSES = 2000, 10, 3
ROWS = [
    ("build and free `(x + y * 2) * (x - 3)`", "(x + y * 2) * (x - 3)", 0.8),
    ("read `e.a.b.a`", "e.a.b.a", None),
    ("`isinstance` of a node", "isinstance(e, tirx.Add)", None),
]


def worker():
    sys.path.append(os.environ["TETHER_TVM"])
    from tvm import tirx

    x, y = tirx.Var("x", "int32"), tirx.Var("y", "int32")
    names = {"tirx": tirx, "x": x, "y": y, "e": (x + y * 2) * (x - 3)}
    timers = [timeit.Timer(code, "import gc; gc.enable()", globals=names) for _, code, _ in ROWS]
    sides.serve(lambda _round: [each.timeit(COUNT) * 1e9 / COUNT for each in timers])


def main():
    runs = [sides.alternate(__file__, ROUNDS) for _ in range(PROCESSES)]
    print("| With TVM 0.27, ns | Tether | Apache TVM FFI | Ratio | Target |")
    print("|---" * 5 + "|")
    for place, (label, _, target) in enumerate(ROWS):
        ours, theirs = (min(each[place] for run in runs for each in run[side]) for side in (0, 1))
        missed = ", **missed**" if target and ours / theirs > target else ""
        verdict = f"{ours / theirs:.2f} | {target or ''}{missed}"
        print(f"| {label} | {ours:,.0f} | {theirs:,.0f} | {verdict} |")


if __name__ == "__main__":
    worker() if "--worker" in sys.argv else main()
