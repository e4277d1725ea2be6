"""Native threads, and Python code beside a call, cannot crash or hang a correct program."""

import ctypes
import gc
import sys
import threading
import time
import weakref
from typing import Any

import numpy as np
import pytest

import tvm_ffi
from support.process import run_python
from support.threads import load_threads, path_of_threads
from tvm_ffi import Array, Dict, List
from tvm_ffi.dataclasses import py_class

PRELUDE = """
import gc, sys, threading, time, weakref, tvm_ffi
from support.threads import load_threads
lib = load_threads("tether", sys.argv[1])
"""


@pytest.fixture(params=["tether", "reference"])
def lib(request):
    return load_threads(request.param)


def run_alone(code, **options):
    return run_python(PRELUDE + code, path_of_threads(), timeout=60, **options)


def test_collections_leave_an_object_that_owns_a_thread_alone(lib):
    gc.freeze()
    before = lib.live()
    for _ in range(8):
        churner = lib.Churner()
        churner.listener = lambda me=churner: me
        for _ in range(25):
            gc.collect()
        assert churner.listener() is churner
    del churner
    gc.collect(), gc.collect()
    gc.unfreeze()
    assert lib.live() == before


def test_a_call_may_replace_a_field_of_a_py_class_in_a_list_while_another_thread_collects(lib):
    @py_class
    class State(tvm_ffi.Object):
        value: Any
        listener: Any

    state = State(None, None)
    state.listener = lambda: state
    thread = threading.Thread(target=lib.rewrite, args=([state], State.value.offset, 50_000))
    gc.freeze()
    thread.start()
    while thread.is_alive():
        gc.collect()
    gc.unfreeze()
    assert (state.value[0][0], state.listener()) == (49_999, state)
    state.value = None


def test_results_that_a_worker_drops_do_not_pile_up(lib):
    arrays, most = weakref.WeakValueDictionary(), 0

    def source():
        nonlocal most
        most = max(most, len(arrays))
        array = np.ones(8)
        return arrays.setdefault(id(array), array)

    lib.pull(source, 1000)
    assert most <= 1


def while_reading(read, edit):
    """What `read(pause)` returns on another thread, if `edit` runs during the pause."""
    reading, edited, results = threading.Event(), threading.Event(), []
    thread = threading.Thread(
        target=lambda: results.append(read(lambda: (reading.set(), edited.wait())))
    )
    thread.start()
    reading.wait()
    try:
        edit()
        _overwrites = [bytes(100_000) for _ in range(8)] + [List([1] * n) for n in range(20)]
    finally:
        edited.set()
    thread.join()
    return results[0]


@pytest.mark.parametrize(
    "passed", [lambda box: box, lambda box: [box]], ids=["itself", "in a list"]
)
def test_a_call_keeps_the_text_that_another_thread_replaces(lib, passed):
    box = lib.Box()
    box.name = "a" * 100_000
    count = while_reading(
        lambda pause: lib.read_name(passed(box), pause), lambda: setattr(box, "name", "b" * 50)
    )
    assert (count, box.name) == (100_000, "b" * 50)


EDITS = {
    "slice": lambda words: words.__setitem__(slice(None), ["x" * 30]),
    "clear": lambda words: words.clear(),
    "append": lambda words: [words.append("x") for _ in range(100)],
    "extend": lambda words: words.extend(["x"] * 100),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_call_keeps_the_items_that_another_thread_replaces(lib, edit):
    words, plain = List(["w" * 1000] * 5), ["w" * 1000] * 5
    assert while_reading(lambda pause: lib.read_words(words, pause), lambda: edit(words)) == 5000
    edit(plain)
    assert words == plain


@pytest.mark.parametrize("kind", ["field", "item", "entry", "all entries"])
def test_a_replaced_value_goes_when_the_call_that_could_read_it_ends(lib, kind):
    value, box = lib.Box(), lib.Box()
    alive, seen = weakref.ref(value), []
    box.value = {"field": value, "item": List([value])}.get(kind) or Dict({0: value})
    inner = None if kind == "field" else box.value
    del value

    def edit():
        if kind == "field":
            box.value = None
        else:
            inner.clear() if kind == "all entries" else inner.__setitem__(0, None)
        seen.append(alive() is not None)

    while_reading(box.run, edit)
    assert (seen, alive()) == ([True], None)


@pytest.mark.parametrize(
    "hold", [lambda it: it, lambda it: List([Array([it])])], ids=["alone", "nested"]
)
def test_a_destructor_can_join_a_thread_that_calls_back(lib, hold):
    ticks = []
    held = hold(lib.Ticker(lambda: ticks.append(1)))
    del held
    assert ticks == [1]


def test_a_destructor_can_join_a_thread_that_calls_back_when_an_edit_drops_the_object():
    code = """
ticks = []
def new(): return lib.Ticker(lambda: ticks.append(1))
def dropped():
    print(len(ticks), end=" ")
    ticks.clear()

box = lib.Box()
for field, empty in (("value", None), ("maybe", None), ("items", [])):
    setattr(box, field, [new()])
    setattr(box, field, empty); dropped()
items = tvm_ffi.List([new() for _ in range(6)])
items[0] = None; dropped()
del items[1]; dropped()
items[:3] = []; dropped()
items.clear(); dropped()
entries = tvm_ffi.Dict({0: new(), 1: new(), new(): new()})
entries[0] = None; dropped()
del entries[1]; dropped()
entries.clear(); dropped()
box.value = [new(), box]
del box; gc.collect(); dropped()
"""
    assert run_alone(code) == "1 1 1 1 1 2 2 1 1 2 1 "


def test_a_thread_of_a_dead_cycle_never_calls_a_function_that_the_collector_has_cleared():
    code = """
def make():
    poller = lib.Poller()
    poller.poll = lambda me=[poller]: len(me)
    poller.start()
    return weakref.ref(poller)

gc.freeze()
gc.callbacks.insert(0, lambda *_: time.sleep(0.005))
for _ in range(5):
    alive = make()
    while alive():
        gc.collect()
print(lib.failed_polls())
"""
    assert run_alone(code) == "0\n"


@pytest.mark.parametrize("value", [print, object()], ids=["callback", "opaque"])
def test_a_sole_owner_counts_atomically_what_a_collection_can_retain(value):
    held = tvm_ffi.convert(value)
    assert ctypes.c_uint32.from_address(held.__chandle__() + 12).value != 0


@pytest.mark.parametrize(("seconds", "printed"), [(1.5, "done\nlate\n"), (1000, "done\n")])
def test_a_static_destructor_can_join_a_thread_that_is_in_a_callback(
    seconds, printed, leaks_expected
):
    code = f"""
began = threading.Event()
lib.call_until_exit(lambda: (began.set(), time.sleep({seconds}), print("late", flush=True)))
began.wait()
print("done", flush=True)
"""
    assert run_alone(code) == printed


def test_a_call_that_holds_the_gil_can_join_a_thread_that_drops_an_imported_tensor(lib):
    array = np.ones(3)
    alive = weakref.ref(array)
    lib.exchange(tvm_ffi.from_dlpack(array.__dlpack__()))
    del array
    lib.drop_on_thread.release_gil = False
    lib.drop_on_thread()
    assert alive() is None


@pytest.mark.unsanitized  # greenlet copies stacks, with the guard bytes that the sanitizer watches.
def test_a_finalizer_may_switch_greenlets():
    pytest.importorskip("greenlet")
    code = """
from greenlet import getcurrent, greenlet
main, deaths = getcurrent(), []

class Yielder(lib.Box):
    def __del__(self):
        if getcurrent() is not main:
            main.switch()
        deaths.append(1)

def drop(depth):
    shared = tvm_ffi.List([Yielder()])
    nested = tvm_ffi.List([shared, shared, tvm_ffi.List([Yielder(), Yielder()])] * depth)
    del shared, nested
    cycle = Yielder()
    cycle.value = lambda me=cycle: me
    del cycle
    gc.collect()

workers = [greenlet(lambda depth=depth: drop(depth)) for depth in range(1, 30)]
while not all(worker.dead for worker in workers):
    for worker in workers:
        worker.switch()
gc.collect()
print(len(deaths), lib.live())
"""
    assert run_alone(code) == f"{29 * 4} 0\n"


def test_ctrl_c_takes_the_place_of_an_exception_that_is_crossing(lib):
    class Slow(Exception):
        def __str__(self):
            raise KeyboardInterrupt

    def fail():
        raise Slow

    with pytest.raises(KeyboardInterrupt):
        lib.Box().run(fail)


def test_a_subinterpreter_is_refused():
    pytest.importorskip("_testcapi")
    code = """
        import _testcapi
        _testcapi.run_in_subinterp(
            "try: import tvm_ffi\\nexcept ImportError as error: print(error, flush=True)")
    """
    assert "subinterpreter" in run_python(code)


@pytest.mark.parametrize("edit", ["append", "insert", "extend", "pop", "clear", "reverse"])
def test_a_list_method_refuses_an_array(edit):
    array = Array([1, 2])
    arguments = {"append": [1], "insert": [0, 1], "extend": [[1]]}.get(edit, [])
    with pytest.raises((TypeError, AttributeError)):
        getattr(List, edit)(array, *arguments)
    with pytest.raises(TypeError, match=r"ffi\.Dict"):
        Dict.clear(tvm_ffi.Map({1: 2}))
    assert array == [1, 2]


def test_threads_drop_and_revive_parked_wrappers_through_weak_references(lib):
    interval, end = sys.getswitchinterval(), time.monotonic() + 0.5
    latest = [lambda: None]

    def replace():
        while time.monotonic() < end:
            box = lib.Box()
            box.name = box.tag = "whole and long"
            latest[0] = weakref.ref(box)
            lib.exchange(box)
            del box
            lib.drop_on_thread()

    before, thread = lib.live(), threading.Thread(target=replace)
    sys.setswitchinterval(1e-5)
    thread.start()
    while thread.is_alive():
        box = latest[0]()
        assert box is None or box.name == box.tag
        box = None
    sys.setswitchinterval(interval)
    gc.collect()
    assert lib.live() == before
