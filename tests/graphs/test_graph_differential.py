"""Tether and the reference agree on seeded graphs, and each reads what the other stored."""

import json
import pickle

import pytest

import tvm_ffi
from support import random_graphs
from support.process import run_python
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

SEEDS = range(400)


@pytest.fixture(scope="module")
def ours():
    return [random_graphs.observe(seed) for seed in SEEDS]


@pytest.fixture(scope="module")
def theirs(ours, tmp_path_factory):
    texts = tmp_path_factory.mktemp("graphs") / "texts.json"
    texts.write_text(json.dumps([each["text"] for each in ours]))
    code = """
        import json, pickle, sys
        from support.random_graphs import observe, storable
        from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

        print(json.dumps([
            {
                **observe(seed),
                "saved_again": to_json_graph_str(from_json_graph_str(text)),
                "pickle": pickle.dumps(storable(seed), seed % 6).hex(),
            }
            for seed, text in enumerate(json.load(open(sys.argv[1])))
        ]))
    """
    return json.loads(run_python(code, texts, reference=True, timeout=600))


@pytest.mark.parametrize("what", ["equal", "paths", "hash", "walk", "visit", "rewrite", "text"])
def test_both_sides_agree(ours, theirs, what):
    for seed in SEEDS:
        assert ours[seed][what] == theirs[seed][what], f"seed {seed}"


def test_the_seeds_reach_both_verdicts_and_every_kind_of_step(ours):
    assert 0.25 < sum(each["equal"][0] for each in ours) / len(SEEDS) < 0.75
    assert sum(None not in each["hash"] for each in ours) > 0.95 * len(SEEDS)
    pairs = [pair for each in ours for pair in each["paths"] if pair]
    assert {kind for pair in pairs for path in pair for kind, _ in path} == {0, 1, 2, 4, 5}


def test_each_side_loads_the_graphs_of_the_other(theirs):
    for seed in SEEDS:
        expected = to_json_graph_str(random_graphs.storable(seed))
        assert to_json_graph_str(from_json_graph_str(theirs[seed]["text"])) == expected
        assert theirs[seed]["saved_again"] == expected


def test_pickles_of_the_reference_load(theirs):
    for seed in SEEDS:
        loaded = pickle.loads(bytes.fromhex(theirs[seed]["pickle"]))
        assert to_json_graph_str(loaded) == to_json_graph_str(random_graphs.storable(seed))


def test_equal_graphs_hash_alike():
    for seed in SEEDS:
        graph, twin = (random_graphs.Builder(seed, twist).graph() for twist in (None, seed % 90))
        expected = random_graphs.stable_hash(seed, map_free_vars=True)
        if expected is not None and tvm_ffi.structural_equal(graph, twin, map_free_vars=True):
            assert tvm_ffi.structural_hash(twin, map_free_vars=True) == expected, f"seed {seed}"
