"""Graph operations on an IR of 100,000 nodes, and on one ten times as large."""

import copy
import ctypes
import functools
import pickle
import re
import sys
import time
from pathlib import Path

from sides import alternate, serve

ROUNDS = 10
LARGE_ROUNDS = 3
NODES = 100_000
TARGETS = {"hash": 0.8, "equality": 0.8, "save": 0.8, "load": 0.8}


@functools.cache
def library():
    from tvm_ffi.cpp import load

    return load("graphs_ir", cpp_files=str(Path(__file__).with_name("graphs_ir.cc")))


@functools.cache
def operations(nodes):
    from tvm_ffi import structural_equal, structural_hash, structural_map
    from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

    graph, twin = library().build(nodes), library().build(nodes)
    text, pickled = str(to_json_graph_str(graph)).encode().decode(), pickle.dumps(graph)
    assert structural_equal(from_json_graph_str(text), twin)
    return {
        "hash": lambda: structural_hash(graph),
        "equality": lambda: structural_equal(graph, twin),
        "walk in C++": lambda: library().sum_constants(graph),
        "map in C++": lambda: library().round_constants(graph),
        "map in Python": lambda: structural_map(graph, (int, lambda n: n - (n % 8 == 1))),
        "save": lambda: to_json_graph_str(graph),
        "load": lambda: from_json_graph_str(text),
        "pickle": lambda: pickle.dumps(graph),
        "unpickle": lambda: pickle.loads(pickled),
        "deepcopy": lambda: copy.deepcopy(graph),
    }


def seconds(operation):
    """CPU time, since a busy machine interrupts the longer runs more."""
    start = time.thread_time()
    result = operation()
    elapsed = time.thread_time() - start
    del result  # Freeing it is no part of the operation.
    return elapsed


def peak_megabytes(operation):
    """How far the operation raises the resident memory."""

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    operation()
    return (peak() - before) / 1024


def measure(number):
    """The first rounds time the small graph, the next the large one, and the last takes memory."""
    if number < ROUNDS + LARGE_ROUNDS:
        jobs = operations(NODES if number < ROUNDS else 10 * NODES)
        return {
            name: seconds(job) for name, job in jobs.items() if number < ROUNDS or name in TARGETS
        }
    sizes = NODES, 10 * NODES
    return {name: [peak_megabytes(operations(size)[name]) for size in sizes] for name in TARGETS}


def main():
    sides = alternate(__file__, ROUNDS + LARGE_ROUNDS + 1)

    def milliseconds(name, rounds):
        return [min(answer[name] for answer in side[rounds]) * 1e3 for side in sides]

    print(f"| {NODES:,} nodes | Tether | Apache TVM FFI | Ratio | Target |\n|---|---|---|---|---|")
    for name in sides[0][0]:
        ours, theirs = milliseconds(name, slice(ROUNDS))
        target = TARGETS.get(name, "")
        print(f"| {name} | {ours:.1f} ms | {theirs:.1f} ms | {ours / theirs:.2f} | {target} |")

    print(
        "\n| Ten times the nodes | Time | Apache TVM FFI | Peak memory | Apache TVM FFI | Target |"
    )
    print("|---|---|---|---|---|---|")
    for name in TARGETS:
        small, large = (milliseconds(name, part) for part in (slice(ROUNDS), slice(ROUNDS, -1)))
        times = [f"{after / before:.1f} x" for before, after in zip(small, large, strict=True)]
        peaks = ["{:.1f} to {:.1f} MB".format(*side[-1][name]) for side in sides]
        print(f"| {name} | {' | '.join(times + peaks)} | about 10 x |")


if __name__ == "__main__":
    serve(measure) if "--worker" in sys.argv else main()
