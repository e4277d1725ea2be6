"""The cost of each operation with Tether, the reference, nanobind and pybind11.

Each binding runs in processes of its own. They take turns on one processor, row by row, and each
binding keeps its best round. The GIL is held unless a row says otherwise.
"""

import argparse
import importlib.util
import json
import os
import platform
import statistics
import subprocess
import sys
import threading
import time
import timeit
from typing import NamedTuple

import contenders

CONTENDERS = ["tether", "reference", "nanobind", "pybind11"]
CONTENDERS += ["baseline"] if "TETHER_BASELINE" in os.environ else []
UNROLLED, SECONDS_PER_ROUND = 10, 0.002


class Row(NamedTuple):
    label: str
    code: str
    check: str  # true after `code` has run
    target: float | None = None
    peer: str = "nanobind"
    operations: int = 1


THROW = "try: fail()\nexcept ValueError as error: r = error.args"
MIXED = "r = mixed(1, 2, 3, 4, 0.5, 1.5, True, False, 'sum', text, x, y)"
ARRAYS = Row("three 4x4 NumPy arrays", "launch(x, y, z)", "z[0, 0] == 2", 0.2)
TWELVE = Row("twelve mixed arguments", MIXED, "r == 48")
WITH_NUMPY = (ARRAYS, TWELVE)
ROWS = [
    Row("no arguments", "r = nothing()", "r is None", 1.1),
    Row("two ints", "r = add(1, 2)", "r == 3", 1.15),
    Row("two ints, GIL released", "r = add_released(1, 2)", "r == 3", 1.15),
    Row("two ints, through the module", "r = module.add(1, 2)", "r == 3", 1.15),
    Row("two ints by keyword", "r = add_named(a=1, b=2)", "r == 3", 1.2),
    ARRAYS,
    Row("three 4x4 torch tensors", "launch(tx, ty, tz)", "tz[0, 0] == 2", 0.3, "reference"),
    Row("32-byte string", "r = length(text)", "r == 32", 1.1),
    Row("list of 100 ints, summed", "r = total(hundred)", "r == 4950", 1.0),
    Row("C++ calls a Python lambda", "r = repeat(step, 100)", "r == 4950", 1.1, operations=100),
    Row("throw in C++, catch in Python", THROW, "r == ('failed',)", 1.1),
    Row("object in and out", "r = same(pair)", "r.a == pair.a", 1.1),
    Row("int field read", "r = pair.a", "r == 1", 1.0),
    Row("int field write", "pair.a = 1", "pair.a == 1", 1.0),
    Row("method", "r = pair.sum()", "r == 3", 1.1),
    Row("construct and free, two int fields", "r = Pair(1, 2)", "r.sum() == 3", 1.2),
    TWELVE,
    Row("a lambda passed and called once", "r = repeat(step, 1)", "r == 0", 1.1),
    Row("a returned tensor", "r = make_tensor()", "np.from_dlpack(r).shape == (4, 4)"),
    Row("dict of 4 ints, summed", "r = total_values(options)", "r == 10", 1.1),
    Row("container indexing", "r = numbers[50]", "r == 50"),
    Row("container iteration, per item", "for r in numbers: pass", "r == 99", operations=100),
    Row("C++ calls a Python override", "r = total_cost(cost, 99)", "r == 99", 1.1, operations=99),
    Row("py_class construction", "r = Point(1, 2)", "r.b == 2", peer="reference"),
]
# Tether releases the GIL unless it is told not to, and nanobind holds it.
DEFAULTS = Row("two ints, with each binding's default", "r = add_default(1, 2)", "r == 3")
MEAN_TARGET, FREE_THREADED_TARGET = 0.8, 1.25
THREADS = Row("two ints, on each of two threads", "r = add(1, 2)", "r == 3")
IMPORT = Row("import, torch installed", "", "", 0.02, "reference")


def namespace(contender, with_torch=True):
    import numpy as np

    names = contenders.load(contender)
    names.update(np=np, text="x" * 32, hundred=list(range(100)), step=lambda i: i)
    names.update({name: np.ones((4, 4), np.float32) for name in "xyz"})
    names.update(options={"rows": 1, "columns": 2, "block_size": 3, "number_of_warps": 4})
    names.update(pair=names["Pair"](1, 2), numbers=names["Numbers"](names["hundred"]))
    if "Cost" in names:
        names["cost"] = type("Flat", (names["Cost"],), {"of": lambda self, n: 1})()
    if with_torch and contender != "pybind11" and importlib.util.find_spec("torch"):
        import torch

        names.update({name: torch.ones(4, 4) for name in ("tx", "ty", "tz")})
    return names


def prepare(row, names):
    """A timer and a count for one round, or None if this contender cannot run the row."""
    scope = dict(names)
    try:
        exec(row.code, scope)
    except NameError:
        return None
    assert eval(row.check, scope), row.label
    used = [name for name in compile(row.code, "", "exec").co_names if name in names]
    # As locals, which a function's own variables are.
    setup = "\n".join(f"{name} = names[{name!r}]" for name in used)
    timer = timeit.Timer("\n".join([row.code] * UNROLLED), setup, globals={"names": names})
    timer.timeit(20)
    return timer, max(1, int(SECONDS_PER_ROUND * 20 / timer.timeit(20)))


def on_two_threads(timer, count):
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, range(os.cpu_count()))
    threads = [threading.Thread(target=timer.timeit, args=(20 * count,)) for _ in range(2)]
    start = time.perf_counter()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    os.sched_setaffinity(0, pinned)
    return (time.perf_counter() - start) / 20


def serve(contender):
    names, prepared = namespace(contender), {}
    for line in sys.stdin:
        row = Row(*json.loads(line))
        if row not in prepared:
            prepared[row] = prepare(row, names)
        nanoseconds = None
        if prepared[row]:
            timer, count = prepared[row]
            seconds = on_two_threads(timer, count) if row == THREADS else timer.timeit(count)
            nanoseconds = seconds * 1e9 / (count * UNROLLED * row.operations)
        print(json.dumps(nanoseconds), flush=True)


def start(contender, *command, through=()):
    environment = {**os.environ, "PYTHONPATH": contenders.package_folder(contender)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    # The only way to make Apache TVM FFI hold it in methods and containers.
    environment["TVM_FFI_RELEASE_GIL_BY_DEFAULT"] = "0"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([*through, sys.executable, *command], env=environment, **pipes)


def time_import(contender):
    code = "import time; t = time.perf_counter(); import tvm_ffi; print(time.perf_counter() - t)"
    return float(start(contender, "-c", code).communicate()[0]) * 1e9


def take_turns(times, names, rounds):
    workers = {name: start(name, __file__, "--worker", name) for name in names}
    for number in range(rounds):
        for row in times:
            for name, worker in workers.items():
                if row is not IMPORT:
                    print(json.dumps(row), file=worker.stdin, flush=True)
                    answer = worker.stdout.readline() or sys.exit(f"{name} failed on: {row.label}")
                    times[row][name].append(json.loads(answer))
                elif name in contenders.WITH_FFI and number == 0:
                    times[row][name].append(time_import(name))
    for worker in workers.values():
        worker.communicate()


def measure(rows, names, rounds, processes):
    """The best nanoseconds, by row and contender. A process can be slow for all of its life."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    times = {row: {name: [] for name in names} for row in rows}
    for _ in range(processes):
        take_turns(times, names, rounds)
    return {
        row: {name: min(each) for name, each in by_name.items() if each and None not in each}
        for row, by_name in times.items()
    }


def shown(nanoseconds):
    if nanoseconds is None:
        return ""
    if nanoseconds >= 1e6:
        return f"{nanoseconds / 1e6:,.0f} ms"
    return f"{nanoseconds:,.0f}" if nanoseconds >= 100 else f"{nanoseconds:.1f}"


def verdict(ratio, peer, target):
    missed = ", **missed**" if ratio and target and ratio > target else ""
    return [f"{ratio:.2f} x {peer}" if ratio else "", f"{target or ''}{missed}"]


def report(best, names, unit):
    print(f"CPython {platform.python_version()}{'t' * contenders.FREE_THREADED}, {unit}\n")
    print(f"| Operation | {' | '.join(names)} | Ratio | Target |")
    print("|---" * (len(names) + 3) + "|")
    ratios = {}
    for row, times in best.items():
        ratio = times["tether"] / times[row.peer] if {"tether", row.peer} <= set(times) else None
        is_compared = row in ROWS and row.peer == "nanobind"
        if ratio and is_compared:
            ratios[row] = ratio
        target = FREE_THREADED_TARGET if contenders.FREE_THREADED and is_compared else row.target
        cells = [row.label, *(shown(times.get(name)) for name in names)]
        print(f"| {' | '.join([*cells, *verdict(ratio, row.peer, target)])} |")
    if ratios and set(ROWS) <= set(best):
        target = None if contenders.FREE_THREADED else MEAN_TARGET
        plain = [ratio for row, ratio in ratios.items() if row not in WITH_NUMPY]
        means = [("geometric mean", ratios.values(), target), ("without NumPy", plain, None)]
        for label, values, goal in means:
            mean = verdict(statistics.geometric_mean(values), "nanobind", goal)
            print(f"| {' | '.join([label, *[''] * len(names), *mean])} |")


def chosen(rows, words):
    return [row for row in rows if any(word in row.label for word in words or [""])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose label has one of these")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--without", action="append", default=[], choices=CONTENDERS[1:])
    parser.add_argument("--chart", help="also draw the ratios in this SVG file")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return serve(options.worker)
    rows = [*ROWS, DEFAULTS, *([THREADS] if contenders.FREE_THREADED else []), IMPORT]
    names = [name for name in CONTENDERS if name not in options.without]
    for name in names:
        contenders.build(name)
    best = measure(chosen(rows, options.words), names, options.rounds, options.processes)
    report(best, names, "nanoseconds")
    if options.chart:
        from chart import draw

        draw(options.chart, {row.label: times for row, times in best.items()})


if __name__ == "__main__":
    main()
