"""Pickle, copy and deepcopy keep sharing, cycles, classes, attributes and payloads."""

import copy
import ctypes
import gc
import pickle
import random
import threading
import weakref
from typing import Any

import numpy as np
import pytest

import tvm_ffi
from support import graph_ir as ir
from support import random_graphs
from support.samples import load_calls, load_objects
from tvm_ffi import Array, Dict, List, Map, Object, structural_equal
from tvm_ffi.dataclasses import field, py_class


def pickled(value, protocol=pickle.DEFAULT_PROTOCOL):
    return pickle.loads(pickle.dumps(value, protocol))


def pickled_in_python(value):
    return pickle._loads(pickle._dumps(value))


@pytest.fixture(params=[pickled, pickled_in_python, copy.deepcopy])
def clone(request):
    return request.param


class Tagged(ir.Add):
    def __init__(self, tag, lhs=None, rhs=None):
        super().__init__(lhs, rhs)
        self.tag = tag


class Slotted(ir.Add):
    __slots__ = ("__hidden", "filled", "unfilled")


class Forgetful(ir.Add):
    def __getstate__(self):
        return {"kept": self.kept}

    def __setstate__(self, state):
        self.kept, self.lock = state["kept"], "new"


class Reopened(ir.Handle):
    def __reduce__(self):
        return Reopened, (5,), {"reopened": True}


class Names(Array):
    pass


class Weights(tvm_ffi.Tensor):
    pass


class Doubled(load_objects().Cost):
    def of(self, n):
        return self.extra * n


class Holder:
    def __init__(self, held=None):
        self.held = held

    def __call__(self):
        return self.held


@py_class("pickle_tests.Record", frozen=True, eq=True)
class Record(Object):
    count: int = field(converter=lambda n: n + 1)
    names: list[str]
    payload: Any = None

    def __post_init__(self):
        Record.made += 1


Record.made = 0


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_protocol_keeps_a_graph(protocol):
    root = Tagged("t", [ir.const(1), np.arange(3)], None)
    root.rhs = List([root, {1, 2}])
    made = pickled(root, protocol)
    assert (made.tag, made.rhs[0], made.rhs[1]) == ("t", made, {1, 2})
    assert structural_equal(made.lhs, root.lhs)


def test_seeded_graphs_come_back_equal(clone):
    for seed in range(150):
        graph = random_graphs.Builder(seed).graph()
        assert structural_equal(clone(graph), graph, map_free_vars=True), f"seed {seed}"


def tangle(seed):
    """Nodes of all sorts that refer to one another at random, and some of them as roots."""
    choose = random.Random(seed).choice
    nodes = [ir.Add(None, 0)]
    makers = [
        lambda: ir.Add(choose(nodes), choose(nodes)),
        lambda: Tagged(choose(nodes), choose(nodes)),
        lambda: Array([choose(nodes), choose(nodes)]),
        lambda: Names([choose(nodes)]),
        lambda: Map({"k": choose(nodes)}),
        lambda: List([choose(nodes)]),
        lambda: Dict({"k": choose(nodes)}),
        lambda: Box(choose(nodes)),
    ]
    for _ in range(12):
        nodes.append(choose(makers)())
    for node in nodes:
        if isinstance(node, ir.Add):
            node.lhs = choose(nodes)
        elif isinstance(node, List):
            node.append(choose(nodes))
        elif isinstance(node, Box):
            node.held = choose(nodes)
    return [choose(nodes), choose(nodes)]


class Box:
    def __init__(self, held):
        self.held = held


def outline(roots):
    """Each node's class and the numbers of its children, and the nodes themselves."""
    nodes, numbers, rows = [roots], {}, []
    for node in nodes:
        children = [*vars(node).values()] if hasattr(node, "__dict__") else []
        if isinstance(node, ir.Add):
            children += [node.lhs, node.rhs]
        elif isinstance(node, (list, Array, List, Map, Dict)):
            children += node.values() if hasattr(node, "values") else node
        for child in children:
            if id(child) not in numbers:
                numbers[id(child)] = len(nodes)
                nodes.append(child)
        rows.append((type(node), [numbers[id(child)] for child in children]))
    return rows, [node for node in nodes if node is not None and type(node) is not int]


def test_tangled_graphs_keep_their_shape_and_share_nothing_with_the_original(clone):
    for seed in range(400):
        roots = tangle(seed)
        (rows, nodes), (expected, originals) = outline(clone(roots)), outline(roots)
        assert rows == expected, f"seed {seed}"
        assert not {*map(id, nodes)} & {*map(id, originals)}, f"seed {seed}"


def test_separate_roots_keep_what_they_share(clone):
    x = ir.Var("x", None)
    lhs, rhs = ir.Add(x, 1), Array([x])
    del x
    lhs, rhs = clone([lhs, rhs])
    assert lhs.lhs is rhs[0]


def test_a_subclass_keeps_its_class_and_attributes_though_only_cpp_holds_it(clone):
    made = clone(Array([Tagged([7], 1, 2)]))[0]
    assert (type(made), made.tag, made.lhs, made.rhs) == (Tagged, [7], 1, 2)


def test_slots_are_kept(clone):
    node = Slotted(1, 2)
    node.filled, node._Slotted__hidden = [3], 4
    made = clone(node)
    assert (made.filled, made._Slotted__hidden, hasattr(made, "unfilled")) == ([3], 4, False)


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy, copy.copy])
def test_a_class_may_store_its_own_attributes_or_all_of_itself(clone):
    node = Forgetful(1, 2)
    node.kept, node.lock = 3, threading.Lock()
    made = clone(node)
    assert (made.lhs, made.kept, made.lock) == (1, 3, "new")
    assert clone(Reopened(1)).reopened
    assert hasattr(clone(ir.Add(Reopened(1), 0)).lhs, "reopened") is (clone is not copy.copy)


@pytest.mark.parametrize("clone", [copy.deepcopy, copy.copy])
def test_cpp_still_reaches_the_overrides_of_a_copy(clone):
    cost = Doubled(1.0)
    cost.extra = 5.0
    assert clone(cost).twice(2) == 20.0


def test_an_object_that_would_come_back_blank_is_not_pickled():
    with pytest.raises(TypeError, match=r"ours\.Cost.*__reduce__"):
        pickle.dumps(Doubled(1.0))


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy, copy.copy])
def test_a_py_class_comes_back_without_being_constructed_again(clone):
    record = Record(1, ["a"], 2.5)
    before = Record.made
    made = clone(record)
    assert made == record and made is not record
    assert (made.count, Record.made) == (2, before)


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy, copy.copy])
def test_singletons_stay_themselves(clone):
    for value in ir.Layout.rows, ir.Width.word, tvm_ffi.core.MISSING:
        assert clone(value) is value
        assert clone(ir.Add([value], 0)).lhs[0] is value


@pytest.mark.parametrize("clone", [pickled, copy.deepcopy, copy.copy])
def test_small_values_and_empty_wrappers_keep_their_types(clone):
    for value in tvm_ffi.dtype("int8x4"), tvm_ffi.device("cuda:2"), tvm_ffi.Shape((1, 2)):
        assert (clone(value), type(clone(value))) == (value, type(value))
    for cls in Tagged, Array, tvm_ffi.Tensor, tvm_ffi.Function, tvm_ffi.Module:
        made = clone(cls.__new__(cls))
        assert (type(made), made.__chandle__()) == (cls, 0)


def test_a_shallow_copy_shares_its_children():
    node = Tagged([1], List([2]), {3})
    made = copy.copy(node)
    assert made is not node and type(made) is Tagged
    assert made.tag is node.tag and made.lhs is node.lhs and made.rhs is node.rhs
    items = List([node])
    copy.copy(items).append(0)
    assert list(items) == [node]


def test_python_payloads_are_copied_once_each(clone):
    payload = Box([1])
    made, beside = clone((ir.Add(payload, [payload]), payload))
    assert made.lhs is made.rhs[0] is beside is not payload
    assert beside.held == [1]


def test_a_callback_is_bound_to_the_copy_of_its_object(clone):
    node = ir.Add(None, 0)
    node.lhs = Holder(node).__call__
    made = clone(node)
    assert made.lhs() is made


def test_text_that_is_not_utf8_survives(clone):
    make = tvm_ffi.get_global_func("ffi.FromJSONGraphString")
    text = b'{"root_index":1,"nodes":[{"type":"ffi.String","data":"\xff"},%s]}'
    value = make(text % b'{"type":"ffi.Array","data":[0]}')
    assert structural_equal(clone(value), value)


@pytest.mark.parametrize("clone", [pickled, lambda t: pickled(t, 5), copy.deepcopy, copy.copy])
@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4),
        np.arange(12, dtype=np.int8).reshape(3, 4).T[::-2],
        np.array(True),
        np.zeros((0, 3), np.float16),
        np.broadcast_to(np.complex64(1j), (2, 2)),
    ],
    ids=["plain", "strided", "0-d", "empty", "read-only"],
)
def test_a_tensor_gets_its_own_writable_memory(clone, array):
    made = np.asarray(clone(tvm_ffi.from_dlpack(array)))
    np.testing.assert_array_equal(made, array, strict=True)
    assert made.flags.writeable and not np.shares_memory(made, array)


def test_a_tensor_keeps_its_class_and_its_sharing(clone):
    weights = Weights.__new__(Weights)
    weights.__move_handle_from__(tvm_ffi.from_dlpack(np.ones(2)))
    weights.layer = 3
    made = clone(ir.Add(weights, [weights]))
    assert made.lhs is made.rhs[0] is not weights
    assert (type(made.lhs), made.lhs.layer) == (Weights, 3)


def test_a_borrowed_view_is_copied_into_a_tensor(clone):
    made = load_calls().apply_to_view(clone, np.arange(3.0))
    assert np.asarray(made).tolist() == [0, 1, 2]


def test_a_tensor_can_travel_out_of_band():
    buffers = []
    tensor = tvm_ffi.from_dlpack(np.arange(100_000))
    data = pickle.dumps(Array([tensor]), 5, buffer_callback=buffers.append)
    assert len(data) < 1000
    assert structural_equal(pickle.loads(data, buffers=buffers)[0], tensor)


def test_a_result_that_holds_torch_tensors_is_copied(clone):
    torch = pytest.importorskip("torch")
    result = load_calls().echo([torch.arange(3, dtype=torch.bfloat16)])
    made = clone(result)
    assert structural_equal(made, result)
    assert made[0].data_ptr() != result[0].data_ptr()


def test_errors_keep_their_kind_message_and_backtrace(clone):
    error = tvm_ffi.core.Error("KeyError", "gone", 'File "k.cc", line 3, in f\n')
    made = clone(Array([error]))[0]
    assert (made.kind, made.message, made.backtrace) == ("KeyError", "gone", error.backtrace)
    with pytest.raises(ValueError) as caught:
        load_calls().fail_here()
    made = clone(caught.value)
    assert (type(made), made.args) == (ValueError, ("failed here",))


def test_a_copy_keeps_nothing_alive(clone):
    node = Tagged(0, [Tagged(1)], List([ir.Add(1, 2)]))
    made = clone(node)
    watches = [weakref.ref(each) for each in (node, node.lhs[0], made, made.lhs[0])]
    del node, made
    gc.collect()
    assert [watch() for watch in watches] == [None] * 4


@pytest.mark.parametrize(
    "make",
    [
        threading.Lock,
        lambda: lambda: 0,
        lambda: ir.Handle(3),
        lambda: ir.library.adder(1),
        lambda: ctypes.c_void_p(8),
    ],
    ids=["payload", "lambda", "opaque object", "native closure", "pointer"],
)
def test_what_cannot_be_pickled_says_which_field_is_in_the_way(make):
    with pytest.raises(Exception, match=r"item 1 of field `rhs` of `gir\.Add`"):
        pickle.dumps(List([ir.Add(0, [0, make()])]))
    held = Array([0, make()])
    with pytest.raises(Exception, match=r"field `rhs` of `gir\.Add`"):
        pickle.dumps(List([ir.Add(0, held)]))


def test_an_attribute_in_the_way_is_named():
    with pytest.raises(TypeError, match=r"attribute `tag` of `Tagged`"):
        pickle.dumps([Array([Tagged(threading.Lock())])])


def test_a_failure_leaves_later_pickles_whole():
    node = ir.Add(Tagged(threading.Lock()), 0)
    with pytest.raises(TypeError) as kept:
        pickle.dumps(node)
    node.lhs.tag = 1
    assert pickled(node).lhs.tag == 1 and kept.value


def test_what_cannot_be_copied_is_named():
    for clone in copy.copy, copy.deepcopy:
        with pytest.raises(TypeError, match=r"gir\.Handle"):
            clone(ir.Handle(1))
    with pytest.raises(TypeError, match=r"field `lhs` of `gir\.Add`"):
        copy.deepcopy(ir.Add(ir.Handle(1), 0))
    with pytest.raises(TypeError, match=r"lock.*item 0 of field `rhs` of `gir\.Add`"):
        copy.deepcopy(ir.Add(0, [threading.Lock()]))
