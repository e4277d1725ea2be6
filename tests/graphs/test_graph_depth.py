"""Deep, cyclic and heavily shared graphs. A crash or a hang here ends only a child process."""

import pytest

from support.native import build_library
from support.process import run_python

START = """
import copy, gc, pickle, threading
from concurrent.futures import ThreadPoolExecutor
import tvm_ffi
from support import graph_ir as ir
from tvm_ffi import Array, Dict, List, Map, structural_equal, structural_hash, structural_walk
from tvm_ffi import get_first_structural_mismatch
from tvm_ffi.structural import structural_map, structural_mutate, structural_visit
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

def nested(wrap, depth, leaf=0):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf

def raises(error, function, *args):
    try:
        function(*args)
    except error:
        return True
    return False

def pickled(value):
    return pickle.loads(pickle.dumps(value))

def on_both_stacks(check):
    check()
    threading.stack_size(128 << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(check).result()
"""


def check(body):
    """Run `body` on the main thread, and then on one with a stack of 128 KiB."""
    run_python(f"{START}\ndef check():{body}\non_both_stacks(check)", timeout=300)


def test_every_operation_gets_through_a_value_nested_100_000_deep():
    check("""
        wraps = [
            lambda v: Array([v]), lambda v: List([v]), lambda v: Map({1: v}),
            lambda v: Dict({1: v}), lambda v: ir.Add(v, 1), lambda v: ir.Loop(None, 1, 1.0, "", v),
            lambda v: ir.Call("f", [v]),
        ]
        def deep(leaf):
            for depth in range(100_000):
                leaf = wraps[depth % len(wraps)](leaf)
            return leaf

        value, twin, other = deep(7), deep(7), deep(8)
        assert structural_equal(value, twin) and not structural_equal(value, other)
        assert structural_hash(value) == structural_hash(twin) != structural_hash(other)
        assert structural_equal(structural_map(value, (int, lambda n: 8 if n == 7 else n)), other)
        assert structural_equal(structural_mutate(deep(b"")._move(), (bytes, lambda *_: 8)), other)
        assert structural_visit(deep(b""), (bytes, lambda *_: tvm_ffi.VisitInterrupt()))
        left, right = get_first_structural_mismatch(value, other)
        assert left == right and left.depth > 100_000 and repr(left).endswith("[0][0]")
        assert Array([value]) == Array([twin]) != Array([other])
        assert hash(Array([value])) == hash(Array([twin]))
        assert repr(value).count("gir.Call") == 100_000 // len(wraps)
        stop = (int, lambda n: tvm_ffi.VisitInterrupt(n) if n == 7 else None)
        assert structural_walk(value, stop).value == 7
        text = to_json_graph_str(value)
        for made in copy.deepcopy(value), pickled(value), from_json_graph_str(text):
            assert structural_equal(made, twin)
    """)


def test_a_python_list_nested_100_000_deep_is_passed_or_refused():
    check("""
        value = nested(lambda v: [v], 100_000)
        assert raises(RecursionError, structural_hash, value) or structural_equal(value, value)
        value = []
        value.append(value)
        assert raises(RecursionError, structural_hash, value)
    """)


def test_a_deep_chain_whose_every_node_python_holds_is_pickled_and_copied():
    check("""
        nodes = [ir.Add(0, 0)]
        for number in range(5_000):
            nodes.append(ir.Add(Array([nodes[-1]]), 1))
            nodes[-1].number = number
        for made in pickled(nodes[-1]), copy.deepcopy(nodes[-1]):
            assert structural_equal(made, nodes[-1]) and made.lhs[0].number == 4_998
    """)


@pytest.mark.usefixtures("leaks_expected")
def test_a_long_doubly_linked_list_is_copied_and_pickled_or_raises_recursion_error():
    check("""
        def linked(length):
            first = last = ir.Add(None, None)
            for _ in range(length):
                last.rhs = ir.Add(last, None)
                last = last.rhs
            return first

        assert structural_equal(copy.deepcopy(linked(5_000)), linked(5_000))
        assert structural_equal(pickled(linked(20)), linked(20))
        long = linked(5_000)
        assert raises(RecursionError, pickle.dumps, long) or structural_equal(pickled(long), long)
    """)


def test_deep_json_is_read_and_written():
    check("""
        text = "[" * 100_000 + "]" * 100_000
        parse, stringify = map(tvm_ffi.get_global_func, ["ffi.json.Parse", "ffi.json.Stringify"])
        assert stringify(parse(text), None) == text
        assert raises(ValueError, from_json_graph_str, '{"metadata":' + text[:-1])
    """)


def test_hooks_nested_too_deeply_raise_recursion_error():
    check("""
        value, twin = (nested(lambda v: ir.Lambda(v, None), 100_000) for _ in range(2))
        assert raises(RecursionError, structural_hash, value)
        assert raises(RecursionError, structural_equal, value, twin)
        assert raises(RecursionError, structural_walk, value, lambda v: None)
        # A sanitizer makes frames so large that the small stack holds only eight of these.
        assert structural_equal(*(nested(lambda v: ir.Lambda(v, None), 4) for _ in range(2)))
    """)


@pytest.mark.usefixtures("leaks_expected")
def test_a_value_that_contains_itself_gives_the_right_result_or_an_error():
    check("""
        def in_list(mark):
            value = List([mark])
            value.append(value)
            return value

        def in_dict(mark):
            value = Dict({"mark": mark})
            value["self"] = value
            return value

        def in_field(mark):
            value = ir.Add(None, mark)
            value.lhs = Map({"up": [value]})
            return value

        for make in in_list, in_dict, in_field:
            value = make(1)
            assert structural_equal(value, make(1)) and not structural_equal(value, make(2))
            assert get_first_structural_mismatch(value, make(1)) is None
            assert "..." in repr(value)
            assert raises(RecursionError, structural_hash, value)
            assert raises(RecursionError, structural_walk, value, lambda v: None)
            assert raises(ValueError, to_json_graph_str, value)
            for made in copy.deepcopy(value), pickled(value):
                assert made is not value and repr(made) == repr(value)
    """)


def test_stacked_diamonds_take_time_linear_in_their_nodes():
    check("""
        wraps = [
            lambda v: ir.Add(v, v), lambda v: Array([v, v]), lambda v: Dict({1: v, 2: v}),
            lambda v: ir.Call("f", [v, v]), lambda v: ir.Add(ir.Add(v, 0), List([v])),
        ]
        if threading.current_thread() is threading.main_thread():
            wraps.append(lambda v: ir.Lambda(v, v))  # Forty nested hooks need a larger stack.
        for wrap in wraps:
            value, twin, other = (nested(wrap, 40, leaf) for leaf in (1, 1, 2))
            assert structural_equal(value, twin) and not structural_equal(value, other)
            assert get_first_structural_mismatch(value, twin) is None
            assert structural_hash(value) == structural_hash(twin) != structural_hash(other)
            assert Array([value]) == Array([twin]) and hash(Array([value])) == hash(Array([twin]))
            assert len(repr(value)) < 1_000_000
            text = to_json_graph_str(value)
            assert len(text) < 10_000
            for made in copy.deepcopy(value), pickled(value), from_json_graph_str(text):
                assert to_json_graph_str(made) == text
    """)


def test_a_chain_of_a_million_is_freed():
    check("""
        import weakref
        class Leaf: ...

        for build in (
            lambda leaf: ir.library.stack(1_000_000, leaf, False),
            lambda leaf: ir.library.stack(1_000_000, leaf, True),
            lambda leaf: nested(lambda v: ir.Loop(None, 1, 1.0, "", [v]), 500_000, leaf),
        ):
            leaf = Leaf()
            chain, watch = build(leaf), weakref.ref(leaf)
            del leaf
            assert watch() is not None
            del chain
            assert watch() is None
    """)


@pytest.mark.parametrize("headers", ["tether", "reference"])
def test_a_chain_of_a_million_is_freed_whichever_headers_built_it(headers):
    build_library("libs/objects.cc", headers)  # This skips if there is no reference.
    check(f"""
        from support.samples import load_objects
        objects = load_objects({headers!r})
        chain = objects.library.make_chain(1_000_000)
        assert objects.live() == 1_000_000
        del chain
        assert objects.live() == 0
    """)


def test_a_rewrite_that_cannot_end_or_that_recurses_too_far_raises():
    check("""
        cycle = List([])
        cycle.append(ir.Add(cycle, 1))
        assert raises(RecursionError, structural_map, cycle)
        assert raises(RecursionError, structural_map, 1, (int, lambda n: [n]), (), "pre")
        deep = nested(lambda v: Array([v]), 100_000)
        assert raises(RecursionError, structural_mutate, deep, lambda v, m: m.default_mutate(v))
        assert raises(RecursionError, structural_visit, deep, lambda v, m: m.default_visit(v))
    """)


@pytest.mark.parametrize("driver", ["walk", "visit", "map", "mutate"])
def test_ctrl_c_ends_a_pass_over_more_paths_than_anyone_will_wait_for(driver):
    code = f"""
        import signal, pytest, tvm_ffi
        from support import graph_ir as ir
        root, driver = ir.library.stack(60, 0.5, True), tvm_ffi.structural.structural_{driver}
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            driver(root, (str, print))
    """
    run_python(code)
