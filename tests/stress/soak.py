"""Mixed operations on four threads. Memory must end flat, with no native object left over.

Usage: soak.py OPERATIONS
"""

import contextlib
import copy
import ctypes
import gc
import os
import random
import sys
import threading
import warnings

import numpy as np

import tvm_ffi
from support.samples import load_calls, load_objects
from tvm_ffi.dataclasses import py_class

THREADS, PHASES = 4, 5
calls, objects = load_calls(), load_objects()
holding = {name: calls[name] for name in ("echo", "apply", "keep", "kept", "first", "length")}
for function in holding.values():
    function.release_gil = False
shared_pair, shared_dict, shared_list = objects.Pair(1, 2), tvm_ffi.Dict(), tvm_ffi.List([0] * 8)
# filelock, which builds the libraries, refuses two forks at once.
fork_lock = threading.Lock()
ONES = np.ones(4, np.float32)


class Sub(objects.Pair):
    def __del__(self):
        assert self.b == 2


class Dearer(objects.Cost):
    def of(self, n):
        return super().of(n) + 1


@py_class
class Node(tvm_ffi.Object):
    name: str
    link: "Node | None" = None


def pick(rng, name):
    """The function with the GIL released, or with it held."""
    return getattr(calls, name) if rng.random() < 0.5 else holding[name]


def values(rng):
    assert pick(rng, "length")("a string of some length") == 23
    assert pick(rng, "first")(ONES) == 1
    assert pick(rng, "echo")({"key": [1, "a longer string", ONES]})["key"][0] == 1


def keeping(rng):
    pick(rng, "keep")(rng.choice([Sub(1, 2), np.ones(9), "kept text " * 3, [Sub(3, 2)], print]))
    pick(rng, "kept")()


def callbacks(rng):
    sub = Sub(1, 2)
    assert pick(rng, "apply")(lambda value: value, sub) is sub
    assert Dearer(2).twice(1) == 6


def errors(rng):
    with contextlib.suppress(ValueError, ZeroDivisionError, TypeError):
        pick(rng, "apply")(rng.choice([calls.fail_here, lambda: 1 / 0, calls.add]))
        raise AssertionError("nothing was raised")


def sharing(rng):
    sub, slot = Sub(rng.randrange(99), 2), rng.randrange(8)
    sub.tag = sub.a
    shared_pair.payload = shared_dict[slot] = shared_list[slot] = sub
    for found in (shared_pair.payload, shared_dict[slot], shared_list[slot]):
        assert found.tag == found.a


def cycles(rng):
    sub, node = Sub(1, 2), Node("a name that needs the heap")
    sub.callback, node.link = sub.sum, Node("another", node)


def moving(rng):
    assert calls.echo(copy.copy(objects.Pair(5, 2))._move()).a == 5


def registering(rng):
    tvm_ffi.register_global_func("soak.f", lambda: 1, override=True)
    assert tvm_ffi.get_global_func("soak.f")() == 1


def native_threads(rng):
    assert calls.apply_on_thread(lambda value: value.a, Sub(7, 2)) == 7
    calls.drop_on_thread()


def collecting(rng):
    gc.collect()


def forking(rng):
    with fork_lock:
        child = os.fork()
    if child == 0:
        os._exit(calls.apply(lambda: objects.Pair(1, 2).sum()) - 3)
    assert os.waitpid(child, 0)[1] == 0


# The weight of each step, and how many calls, stores and loads it makes.
STEPS = {
    **{values: (3000, 5), keeping: (3000, 4), callbacks: (3000, 6), sharing: (3000, 15)},
    **{errors: (1000, 2), cycles: (1000, 5), moving: (300, 4), registering: (300, 3)},
    **{native_threads: (30, 4), collecting: (5, 1), forking: (0.3, 1)},
}


def work(seed, operations, failures):
    rng, weights = random.Random(seed), [weight for weight, _ in STEPS.values()]
    try:
        while operations > 0:
            for step in rng.choices(list(STEPS), weights, k=100):
                step(rng)
                operations -= STEPS[step][1]
    except BaseException as failure:
        failures.append(failure)


class HeapCounts(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [(f"count{place}", ctypes.c_size_t) for place in range(10)]


def memory_in_use():
    """The KiB from malloc, and Python's blocks. The resident size also varies with their gaps."""
    gc.collect()
    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = HeapCounts
    counts = ask()
    mapped, in_arenas = counts.count4, counts.count7
    return (mapped + in_arenas) >> 10, sys.getallocatedblocks()


def run_phase(number, operations):
    failures = []
    threads = [
        threading.Thread(target=work, args=(number * THREADS + each, operations, failures))
        for each in range(THREADS)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    calls.keep(None)
    shared_pair.payload, shared_list[:] = None, [0] * 8
    shared_dict.clear()
    return memory_in_use()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
    sys.setswitchinterval(1e-4)
    gc.freeze()
    total, before = int(sys.argv[1]), objects.live()
    sizes = [run_phase(number, total // PHASES // THREADS) for number in range(PHASES)]
    print(f"{total} operations. KiB and Python blocks in use after each fifth: {sizes}")
    assert objects.live() == before, f"{objects.live() - before} native objects are left over"
    for earlier, last in zip(sizes[1], sizes[-1], strict=True):
        assert last - earlier < 1000, "memory grew"
