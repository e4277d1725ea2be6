"""The JSON graph format: stored data keeps opening, and damaged data is refused with its place."""

import ctypes
import json
import pickle
import re

import numpy as np
import pytest

import tvm_ffi
from support import graph_ir as ir
from support import stored_values
from support.native import TESTS
from support.samples import load_objects
from tvm_ffi import Array, List, structural_equal
from tvm_ffi.access_path import AccessPath
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str

FIXTURES = TESTS / "fixtures"
SIDES = ["reference-0.1.13.post3", "tether-0.1.14"]
TEXT = to_json_graph_str(stored_values.program())
PLACE = r"node -?\d+|line \d+ column \d+"


def graph(*nodes, root=None):
    listed = [{"type": key, "data": data} for key, data in nodes]
    return json.dumps({"root_index": len(nodes) - 1 if root is None else root, "nodes": listed})


@pytest.mark.parametrize("side", SIDES)
def test_a_stored_graph_keeps_opening(side):
    loaded = from_json_graph_str((FIXTURES / f"{side}.json").read_bytes())
    assert structural_equal(loaded, stored_values.program())
    assert loaded.body.body[0].lhs is loaded.body.body[0].rhs


@pytest.mark.parametrize("side", SIDES)
def test_a_stored_pickle_keeps_opening(side):
    loaded = pickle.loads((FIXTURES / f"{side}.pickle").read_bytes())
    expected = stored_values.common_values()
    assert (type(loaded["empty"]), loaded["empty"].__chandle__()) == (
        type(expected.pop("empty")),
        0,
    )
    assert (type(loaded["string"]), type(loaded["bytes"])) == (str, bytes)
    for name, value in expected.items():
        assert structural_equal(loaded[name], value), name
        assert type(loaded[name]) is type(value) or name in ("string", "bytes")
    assert loaded["dtype"].lanes == 4
    assert {ir.Layout.columns: "found"}[loaded["member"]] == "found"


def test_what_only_tether_pickles_keeps_opening():
    loaded = pickle.loads((FIXTURES / "tether-0.1.14.pickle").read_bytes())
    cycle = loaded["cycle"]
    assert (type(cycle), cycle.tag, cycle.rhs) == (stored_values.Tagged, "seven", {1, 2})
    assert cycle.lhs[0] is cycle and loaded["member"] is ir.Layout.columns
    assert np.asarray(loaded["tensor"]).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (loaded["error"].kind, loaded["error"].message) == ("KeyError", "gone")
    assert (loaded["global"](4), loaded["callback"](-3)) == (8, 3)
    assert loaded["missing"] is tvm_ffi.core.MISSING


def test_the_text_is_that_of_the_format():
    assert to_json_graph_str({"k": [1, 1, 2.0, b"hi", None], "p": AccessPath.root()}) == (
        '{"root_index":8,"nodes":[{"type":"ffi.String","data":"k"},{"type":"int","data":1},'
        '{"type":"float","data":2.0},{"type":"ffi.Bytes","data":"aGk="},{"type":"None"},'
        '{"type":"ffi.Array","data":[1,1,2,3,4]},{"type":"ffi.String","data":"p"},'
        '{"type":"ffi.reflection.AccessPath","data":{"parent":4,"step":4,"depth":0}},'
        '{"type":"ffi.Map","data":[0,5,6,7]}]}'
    )


def test_metadata_is_stored_and_passed_over():
    text = to_json_graph_str([1], {"tool": "ours", "version": [1, 2]})
    assert json.loads(text)["metadata"] == {"tool": "ours", "version": [1, 2]}
    assert from_json_graph_str(text) == [1]


INDENTED = json.dumps(json.loads(TEXT), indent=2, sort_keys=True) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        TEXT.encode("utf-8-sig"),
        bytearray(TEXT.encode()),
        INDENTED,
        INDENTED.replace("\n", "\r\n"),
    ],
    ids=["mark", "bytes with a mark", "bytearray", "indented and sorted", "CRLF"],
)
def test_a_text_as_editors_save_it_loads(text):
    assert to_json_graph_str(from_json_graph_str(text)) == TEXT


def test_nodes_may_come_in_any_order():
    text = graph(("ffi.Array", [2, 1, 2]), ("int", 5), ("ffi.List", [1]), root=0)
    loaded = from_json_graph_str(text)
    assert structural_equal(loaded, [List([5]), 5, List([5])])
    assert loaded[0] is loaded[2]


def test_absent_fields_take_defaults_and_unknown_ones_are_ignored():
    fields = {"params": 0, "body": 0, "added_later": [1]}
    assert from_json_graph_str(graph(("ffi.Array", []), ("gir.Func", fields))).span is None


def test_a_text_cut_anywhere_is_refused_with_a_position():
    for length in range(len(TEXT)):
        with pytest.raises(ValueError, match=PLACE):
            from_json_graph_str(TEXT[:length])


def test_a_text_with_any_one_character_changed_loads_or_is_refused_with_a_place():
    refused = 0
    for at in range(len(TEXT)):
        for wrong in '9"x-':
            try:
                from_json_graph_str(TEXT[:at] + wrong + TEXT[at + 1 :])
            except ValueError as error:
                assert re.search(PLACE, str(error))
                refused += 1
    assert refused > 3 * len(TEXT)


CONST = {"value": 0, "narrow": 0, "weight": 0.0, "flag": False, "dtype": "int8"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (graph(("ffi.Array", [5])), "node 0.*node 5.*1 nodes"),
        (graph(("ffi.Array", [-1])), "node 0.*node -1"),
        (graph(("int", 1), root=3), "root_index.*node 3"),
        (graph(("int", 1), ("ffi.Array", [1])), "node 1.*itself"),
        (graph(("ffi.List", [1]), ("gir.Plain", {"value": 0})), "node 1.*itself"),
        (graph(("int", 1), ("ffi.Bytes", "aGk")), "node 1.*[bB]ase64"),
        (graph(("ffi.Bytes", "a*k=")), "node 0.*[bB]ase64"),
        (graph(("int", 1), ("ffi.Map", [0])), "node 1.*no value"),
        (graph(("int", 1.5)), "node 0.*integer"),
        (graph(("DataType", "flot32")), "node 0.*flot32"),
        (graph(("Device", [1])), "node 0.*device"),
        (graph(("gir.Nowhere", {})), "node 0.*gir.Nowhere.*not registered"),
        (graph(("gir.Layout", "diagonal")), "node 0.*diagonal"),
        (graph(("gir.Span", "3")), "node 0.*column"),
        (graph(("gir.Handle", {})), "node 0.*gir.Handle"),
        (graph(("gir.Add", {})), "node 0.*`lhs`.*missing"),
        (graph(("int", 1), ("gir.Op", {"name": 0})), "node 1.*name"),
        (graph(("gir.Const", {**CONST, "narrow": 2**40})), "node 0.*narrow"),
        ('{"nodes": []}', "root_index.*line 1"),
        (TEXT + "]", "Extra data: line 1"),
    ],
    ids=lambda value: value[-40:],
)
def test_damage_is_a_value_error_that_says_where(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        from_json_graph_str(text)


def test_a_failed_load_leaves_no_object_behind():
    objects = load_objects()
    stored = json.loads(to_json_graph_str([objects.Pair(1, 2), objects.Pair(3, 4)]))
    stored["nodes"][-1]["data"].append(99)
    before = objects.live()
    with pytest.raises(ValueError, match="node 99"):
        from_json_graph_str(json.dumps(stored))
    assert objects.live() == before


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (abs, TypeError),
        ({1}, TypeError),
        (np.zeros(1), TypeError),
        (ir.Handle(3), TypeError),
        (ctypes.c_void_p(8), RuntimeError),
    ],
    ids=["function", "set", "tensor", "no creator", "pointer"],
)
def test_what_cannot_be_stored_is_named_by_its_field(value, error):
    with pytest.raises(error, match=r"item 1 of field `rhs` of `gir\.Add`"):
        to_json_graph_str(Array([ir.Add(0, [1, value])]))


def test_only_text_is_loaded():
    with pytest.raises(TypeError, match="string or bytes"):
        from_json_graph_str(None)


@pytest.mark.parametrize(
    ("encoding", "named"),
    [("cp1252", "Windows-1252"), ("utf-16", "UTF-16"), ("utf-16-be", "UTF-16-BE")],
)
def test_a_graph_that_was_saved_in_another_encoding_is_refused_by_its_name(encoding, named):
    text = to_json_graph_str(["größe"])
    with pytest.raises(ValueError, match=named):
        from_json_graph_str(text.encode(encoding))
    assert from_json_graph_str(text.encode("utf-8-sig")) == ("größe",)


def test_a_big_integer_is_stored_as_its_digits():
    def load(data):
        return from_json_graph_str(
            f'{{"root_index":0,"nodes":[{{"type":"ffi.BigInt","data":"{data}"}}]}}'
        )

    assert to_json_graph_str([-(2**64), -(2**64)]).count('"data":"-18446744073709551616"') == 1
    assert [load(data) for data in ("+007", "-0", 10**50)] == [7, 0, 10**50]
    for data in "", "-", "1e30", " 1", "0x1", "9" * 1_000_001:
        with pytest.raises(ValueError, match="digits"):
            load(data)
    with pytest.raises(ValueError, match="million digits"):
        to_json_graph_str(1 << 4_000_000)
