"""Cycles go when those of plain Python objects would, and a delay touches only its own cycle."""

import copy
import gc
import pickle
import sys
import threading
import weakref
from typing import Any

import numpy as np
import pytest

import tvm_ffi
from support.threads import load_threads
from tvm_ffi import Array, Dict, List
from tvm_ffi.dataclasses import py_class

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
# These collect by the size of the heap, or a part of it at a time.
IS_GENERATIONAL = HAS_GIL and not (3, 14) <= sys.version_info[:3] < (3, 14, 5)


@py_class("collector.Link")
class Link(tvm_ffi.Object):
    other: "Link | None" = None
    load: Any = None


@pytest.fixture(params=["tether", "reference"])
def lib(request):
    gc.collect()
    gc.freeze()
    loaded = load_threads(request.param)
    before = loaded.live()
    loaded.alive = lambda: loaded.live() - before
    yield loaded
    gc.collect()
    gc.unfreeze()
    assert loaded.alive() == 0


def make_cycle(lib):
    box = lib.Box()
    box.value = lambda: box
    return box


@pytest.mark.skipif(not IS_GENERATIONAL, reason="plain cycles pile up too")
def test_young_collections_free_a_cycle_through_an_attribute(lib):
    class Task(lib.Box):
        def __init__(self):
            super().__init__()
            self.done = self.method

        def method(self):
            pass

    _ballast, most = [[] for _ in range(300_000)], 0
    for _ in range(60_000):
        Task()
        most = max(most, lib.alive())
    assert most < 2000


@pytest.mark.skipif(not IS_GENERATIONAL, reason="plain cycles pile up too")
def test_young_collections_free_py_class_pairs(lib):
    _ballast, most = [[] for _ in range(300_000)], 0
    for _ in range(20_000):
        first = Link(load=lib.Box())
        first.other = Link(first)
        most = max(most, lib.alive())
    assert most < 3000


def test_automatic_collections_free_a_cycle_that_has_grown_old(lib):
    box = make_cycle(lib)
    gc.collect()
    del box
    ballast = []
    while lib.alive() and len(ballast) < 3_000_000:
        ballast += [[] for _ in range(10_000)]
    assert lib.alive() == 0


def two_boxes(lib):
    a, b = lib.Box(), lib.Box()
    a.value, b.value = [b], a


def through_an_array_field(lib):
    a, b = lib.Box(), lib.Box()
    a.items, b.items = [b], [a]


def list_in_itself(lib):
    items = List([lib.Box()])
    items.append(items)


def dict_in_itself(lib):
    items = Dict({n: lib.Box() for n in range(20)})
    items["me"] = [items]


def callback_that_cpp_stored(lib):
    box = lib.Box()
    box.add(lambda: box)


def subclass_that_cpp_stored(lib):
    scene, shape = lib.Box(), type("Shape", (lib.Box,), {})()
    scene.add(shape)
    shape.scene = scene


def attribute_set_after_the_chain_was_built(lib):
    leaf = Link(load=lib.Box())
    leaf.root = Link(Link(Link(leaf)))


def array_that_keeps_its_tensor(lib):
    array = np.ones(3).view(type("Keeper", (np.ndarray,), {}))
    array.tensor, array.box = tvm_ffi.from_dlpack(array), lib.Box()


def through_a_class(lib):
    class Owner:
        box = lib.Box()

    Owner.box.value = Owner


def through_globals_that_are_no_module(lib):
    exec("box.value = lambda: None", {"box": lib.Box()})


def held_by_python_garbage(lib):
    garbage = [make_cycle(lib)]
    garbage.append(garbage)


def unpickled(lib):
    first = Link()
    first.other = Link(first)
    pickle.loads(pickle.dumps(first)).other.load = Array([lib.Box()])


def deep_copied(lib):
    first = Link()
    first.other = Link(first)
    copy.deepcopy(first).other.load = Array([lib.Box()])


@pytest.mark.parametrize(
    "make",
    [
        *(two_boxes, through_an_array_field, list_in_itself, dict_in_itself, unpickled),
        *(callback_that_cpp_stored, subclass_that_cpp_stored, array_that_keeps_its_tensor),
        *(attribute_set_after_the_chain_was_built, through_a_class, held_by_python_garbage),
        *(through_globals_that_are_no_module, deep_copied),
    ],
)
def test_one_collection_frees_the_cycle(lib, make):
    make(lib)
    gc.collect()
    assert lib.alive() == 0


def test_a_native_cycle_stays_whole_while_any_of_it_is_held(lib):
    a, b = lib.Box(), lib.Box()
    a.value, b.value = [b], a
    lib.exchange(a.value)
    del a, b
    gc.collect()
    b = lib.exchange(None)[0]
    gc.collect()
    assert b.value.value[0] is b


@pytest.mark.parametrize("hold", [lambda it: it, lambda it: Array([it])], ids=["alone", "nested"])
def test_a_native_cycle_is_not_opened_under_an_object_that_may_own_a_thread(lib, hold):
    poller = lib.Poller()
    poller.peers.append(hold(poller))
    peers = weakref.ref(poller.peers)
    del poller
    gc.collect()
    assert (len(peers()), lib.alive()) == (1, 1)
    peers().clear()


def test_an_object_that_owns_a_native_cycle_dies_whole_before_it_is_opened(lib):
    def make():
        poller, a, b = lib.Poller(), lib.Box(), lib.Box()
        a.value, b.value = b, a
        poller.peers.extend([a, b])
        poller.poll = [lambda: poller]

    make()
    gc.collect()
    assert (lib.alive(), lib.peers_at_death()) == (0, 2)


def test_a_cycle_through_python_is_freed_without_emptying_anything(lib):
    def make():
        poller, box = lib.Poller(), lib.Box()
        box.value = lambda: box
        box.add(poller)
        poller.poll = [box.value]
        poller.peers.append([box.value])

    make()
    gc.collect()
    assert (lib.alive(), lib.peers_at_death()) == (0, 1)


def test_a_collection_inside_a_call_frees_other_cycles(lib):
    engine = make_cycle(lib)

    def step():
        make_cycle(lib), two_boxes(lib)
        gc.collect()
        return lib.alive()

    assert engine.run(step) == 1


def test_a_collection_frees_cycles_while_another_thread_is_in_a_method(lib):
    entered, leave = threading.Event(), threading.Event()
    thread = threading.Thread(target=lib.Box().run, args=[lambda: (entered.set(), leave.wait())])
    thread.start()
    entered.wait()
    two_boxes(lib)
    gc.collect()
    alive = lib.alive()
    leave.set()
    thread.join()
    assert alive == 1


def test_a_finalizer_that_edits_a_list_delays_no_other_cycle(lib):
    log = List()

    class Logger(lib.Box):
        def __del__(self):
            log.append(1)

    logger = Logger()
    logger.value = lambda me=logger: me
    del logger
    make_cycle(lib)
    gc.collect()
    assert (lib.alive(), list(log)) == (0, [1])


def test_a_callback_that_a_finalizer_moves_out_of_its_cycle_still_works(lib):
    class Mover(lib.Box):
        def __del__(self):
            lib.exchange(self.value)
            self.value = None

    mover = Mover()
    mover.name, mover.value = "still here", lambda me=mover: me.name
    del mover
    gc.collect()
    assert lib.exchange(None)() == "still here"


def test_what_is_taken_out_of_a_cycle_after_the_scan_is_not_finalized(lib):
    def make():
        inner, outer, running = lib.Box(), lib.Box(), (n for n in (1, 2))
        inner.value = lambda: next(running, "closed")
        outer.items = [inner, lambda: outer]
        return outer

    def as_another_thread_might(phase, _info):
        if phase == "start" and held[0].items:
            held[0] = held[0].items[0]

    held = [make()]
    assert held[0].items[0].value() == 1
    gc.callbacks.append(as_another_thread_might)
    gc.collect()
    gc.callbacks.pop()
    assert held[0].value() == 2


def test_a_native_weak_pointer_does_not_keep_a_cycle(lib):
    lib.watch(make_cycle(lib))
    gc.collect()
    assert not lib.is_watched_alive()


@pytest.mark.parametrize("state", ["attribute", "weak reference"])
def test_a_parked_wrapper_leaves_both_counts_as_they_would_be(lib, state):
    box = lib.Box()
    kept = weakref.ref(box) if state == "weak reference" else setattr(box, "tag", 1)
    holder, plain, identity = Array([box]), Array([lib.Box()]), id(box)
    del box
    assert lib.counts_of_first(holder) == lib.counts_of_first(plain) == 0x1_0000_0001
    assert id(holder[0]) == identity and (kept is None or kept() is holder[0])


def test_a_store_that_closed_no_cycle_keeps_no_wrapper(lib):
    parent = Link(Link())
    parent.other.other = Link()
    parked = lib.deleter_of_first(Array([parent.other]))
    gc.collect()
    plain = lib.deleter_of_first(Array([Link()]))
    assert parked != plain == lib.deleter_of_first(Array([parent.other]))


def test_frozen_cycles_are_left_alone_until_they_are_thawed(lib):
    gc.disable()
    try:
        boxes = [make_cycle(lib)] + [Link() for _ in range(40_000)]
        gc.freeze()
        del boxes[0]
        make_cycle(lib)
        gc.collect()
        assert lib.alive() == 1
        gc.unfreeze()
    finally:
        gc.enable()
