"""Libraries built with earlier and later headers each get what they expect, in one process."""

import functools
import itertools
import os
import pickle
import random
import subprocess
import sys
import types

import pytest

import tvm_ffi
from support import graph_ir as ir
from support.native import ROOT, build_library, run_tool
from support.packages import installed
from support.process import run_python
from tvm_ffi import Array, Dict, List, Map, Object, structural_map, structural_walk
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

BUILDS = {
    "early": ("graphs/early_library.cc", os.environ.get("TETHER_EARLY_HEADERS", "tether")),
    "ours": ("graphs/later_library.cc", "tether"),
    "theirs": ("graphs/later_library.cc", "reference", ["-std=c++20"]),
}
PAIRS = list(itertools.product(BUILDS, repeat=2))
LATER = ["ours", "theirs"]


@functools.cache
def load(family):
    tvm_ffi.load_module(build_library(*BUILDS[family]))
    library = types.SimpleNamespace()
    for name in ["Id", "MixedId", "Box"][: 3 if family in LATER else 2]:
        cls = type(Object)(f"{family}_{name}", (Object,), {"__module__": __name__})
        globals()[cls.__name__] = tvm_ffi.register_object(f"{family}.{name}")(cls)
        setattr(library, name, cls)
    for name in tvm_ffi.registry.list_global_func_names():
        if name.startswith(f"{family}."):
            setattr(library, name.partition(".")[2], tvm_ffi.get_global_func(name))
    return library


@pytest.fixture(params=BUILDS)
def any_library(request):
    return load(request.param)


@pytest.fixture(params=LATER)
def later(request):
    return load(request.param)


def address(node):
    return node.__chandle__()


@pytest.mark.parametrize("kind", ["Id", "MixedId"])
@pytest.mark.parametrize(("owner", "user"), PAIRS)
def test_every_library_finds_the_keys_of_every_other(owner, user, kind):
    key, look_up = getattr(load(owner), kind), load(user).look_up
    for size in (2, 100):
        mapping = Map({key(n): n for n in range(1, size + 1)})
        assert len(mapping) == size
        assert [look_up(mapping, key(n)) for n in (1, 2, size)] == [1, 2, size]
        assert key(0) not in mapping
    assert len({load(user).hash(key(n)) for n in range(100)}) == 100
    with pytest.raises(KeyError, match="no hash"):
        load(user).hash(key(-1))


def test_keys_that_differ_are_stored_apart(any_library):
    ids = Array([any_library.Id(1), any_library.Id(2)])
    for loaded in from_json_graph_str(to_json_graph_str(ids)), pickle.loads(pickle.dumps(ids)):
        assert [each.number for each in loaded] == [1, 2]


@pytest.mark.parametrize("family", BUILDS)
def test_a_visitor_meets_keys_only_if_its_headers_say_so(family):
    met = load(family).walk([{1: 2}, Dict({3: [4]})], lambda n: n)
    assert list(met) == ([2, 4] if family in LATER else [1, 2, 3, 4])


@pytest.mark.parametrize(("outer", "inner"), PAIRS)
def test_an_error_collects_its_nodes_through_walks_of_every_kind(outer, inner):
    def deep(leaf):
        return functools.reduce(lambda value, _: Array([value]), range(9), leaf)

    def walk_in_python(_):
        structural_walk(middle, (int, lambda _: load(inner).walk(deep(1), lambda n: n / 0)))

    middle = deep(2)
    with pytest.raises(ZeroDivisionError) as caught:
        load(outer).walk(deep(3), walk_in_python)
    nodes = caught.value.__tvm_ffi_error__.extra_context.reverse_visit_pattern
    if "TETHER_EARLY_HEADERS" in os.environ:
        # Those headers' own walks record each node twice in a row.
        nodes = [next(run) for _, run in itertools.groupby(nodes, address)]
    assert len(nodes) == 27
    assert nodes[17].same_as(middle)


@pytest.mark.slow
@pytest.mark.parametrize("headers", ["0.1.13.post3", "tether"])
def test_libraries_built_with_earlier_headers_do_the_same(headers, tmp_path):
    if headers == "tether":
        archive = run_tool(["git", "-C", ROOT, "archive", "640a583:core", "include"])
        subprocess.run(["tar", "-xC", tmp_path], input=archive, check=True)
    folder = tmp_path if headers == "tether" else installed("apache-tvm-ffi", headers) / "tvm_ffi"
    command = [sys.executable, "-m", "pytest", __file__, "-k", "early", "-m", "not slow"]
    subprocess.run(command, env={**os.environ, "TETHER_EARLY_HEADERS": str(folder)}, check=True)


def test_a_librarys_visit_leaves_the_descent_to_its_callbacks(later):
    assert later.sum([1, later.Box(10), {100: ir.Add(2, 3)}]) == 6


@pytest.mark.parametrize("driver", ["map", "mutate", "python"])
def test_every_driver_rewrites_through_containers_fields_and_raw_hooks(later, driver):
    def in_python(root, on_int):
        return structural_map(root, (int, on_int))

    rewrite = getattr(later, driver, in_python)
    kept = Array(["a long string", b"some long bytes", 2**70, tvm_ffi.Shape(()), None])
    root = Array([later.Box(List([1])), Map({2: 3}), Dict({4: ir.Add(5, kept)})])
    made = rewrite(root, lambda n: -n)
    assert (made[0].get(), made[1], made[2][4].lhs) == ([-1], {2: -3}, -5)
    assert (type(made[0].get()), type(made[1]), type(made[2])) == (List, Map, Dict)
    assert made[2][4].rhs.same_as(kept)
    assert (root[0].get(), root[1], root[2][4].lhs) == ([1], {2: 3}, 5)
    assert rewrite(root, lambda n: n).same_as(root)
    with pytest.raises(ZeroDivisionError):
        rewrite(root, lambda n: n / 0)

    shared = List([7])
    root = Array([later.Box(List([1])), Dict({2: Map({3: 4})}), shared])
    places = address(root), address(root[0]), address(root[0].get()), address(root[1][2])
    made = rewrite(root._move(), lambda n: -n)
    assert (address(made), address(made[0]), address(made[0].get()), address(made[1][2])) == places
    assert (made[0].get(), made[1][2], made[2], shared) == ([-1], {3: -4}, [-7], [7])


def test_a_librarys_recursive_drivers_raise_when_the_stack_runs_low(later):
    code = """
        import functools, sys, pytest, tvm_ffi
        tvm_ffi.load_module(sys.argv[1])
        deep = functools.reduce(lambda value, _: tvm_ffi.Array([value]), range(200_000), 1)
        for name in ("walk", "mutate"):
            with pytest.raises(RecursionError):
                tvm_ffi.get_global_func(f"{sys.argv[2]}.{name}")(deep, abs)
    """
    family = later.Id.__name__.partition("_")[0]
    run_python(code, build_library(*BUILDS[family]), family)


def integers(seed):
    """Of words that make carries run far and quotients hard to guess."""
    rng = random.Random(seed)
    edges = [0, 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64 - 2]
    while True:
        words = [rng.choice([*edges, rng.getrandbits(64)]) for _ in range(rng.randint(1, 5))]
        yield rng.choice([1, -1]) * sum(word << 64 * at for at, word in enumerate(words))


def test_big_integers_calculate_as_pythons_do(later):
    for a, b, shift in zip(integers(1), integers(2), [*range(200)] * 15, strict=False):
        expected = [a + b, a - b, a * b, a & b, a | b, a ^ b, -a, ~a, a << shift, a >> shift]
        expected += [a < b, a == b, str(a), a]
        if b:
            truncated = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
            expected.append((truncated, a - truncated * b, a // b, a % b))
        assert list(later.calculate(a, b, shift)) == expected
        assert (later.to_float(a), later.from_float(a / 3)) == (float(a), int(a / 3))


def test_big_integers_round_to_even_and_refuse_what_has_no_result(later):
    for number in (2**64 + 2**11, 2**64 + 3 * 2**11, 2**200 + 2**147 + 1, 2**1024 - 2**970 - 1):
        assert later.to_float(number) == float(number)
    for error, call in [
        (OverflowError, lambda: later.to_float(2**1024 - 2**970)),
        (OverflowError, lambda: later.from_float(float("inf"))),
        (ValueError, lambda: later.from_float(float("nan"))),
        (ValueError, lambda: later.calculate(1, 1, -1)),
    ]:
        with pytest.raises(error):
            call()


def test_big_integers_are_keys_by_value(any_library):
    hashes = [any_library.hash(n) for n in (2**64, 2**63, -(2**63) - 1)]
    assert hashes == [2654440707, 2654442748, 2654441648]
    assert any_library.look_up({2**64 + n: n for n in range(20)}, 2**64 + 7) == 7
