"""Structural equality, hashes, mismatch paths and walks, from Python."""

import copy
import pickle
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import tvm_ffi
from support import graph_ir as ir
from tvm_ffi import (
    Array,
    DefRegionKind,
    Dict,
    List,
    Map,
    Object,
    StructuralKey,
    VisitInterrupt,
    WalkOrder,
    WalkResult,
    get_first_structural_mismatch,
    structural_equal,
    structural_hash,
    structural_walk,
)
from tvm_ffi.access_path import AccessKind, AccessPath
from tvm_ffi.dataclasses import py_class

ROOT = AccessPath.root()


@py_class("structural_tests.Scripted")
class Scripted(Object):
    """Its hooks run whatever a test puts in `script`."""

    child: Any = None

    def __s_equal__(self, other, equal):
        return self.script(self, other, equal)

    def __s_hash__(self, seed, fold):
        return self.script(self, seed, fold)


def scripted(script, child=None):
    node = Scripted(child)
    node.script = script
    return node


def var(name="x", kind=None):
    return ir.Var(name, kind)


def identity(name):
    x = var(name)
    return ir.Func([x], x)


def mismatch(lhs, rhs):
    return [repr(path) for path in get_first_structural_mismatch(lhs, rhs)]


def visited(root, kind=object, **options):
    seen = []
    assert structural_walk(root, (kind, seen.append), **options) is None
    return seen


def test_defined_variables_may_be_renamed():
    assert structural_equal(identity("x"), identity("y"))
    assert structural_hash(identity("x")) == structural_hash(identity("y"))
    x, y = var("x"), var("y")
    assert not structural_equal(ir.Func([x, y], x), ir.Func([x, y], y))


def test_free_variables_pair_off_only_when_asked():
    x, y = var("x"), var("y")
    assert not structural_equal(x, y)
    assert structural_equal([x, y], [y, x], map_free_vars=True)
    assert not structural_equal([x, x], [x, y], map_free_vars=True)


def test_only_a_recursive_definition_binds_variables_in_a_variables_type():
    lhs, rhs = var("a", var("n")), var("b", var("m"))
    assert structural_equal(ir.Func([lhs], 0), ir.Func([rhs], 0))
    assert not structural_equal(ir.Let(lhs, 0), ir.Let(rhs, 0))


def test_sharing_counts_for_dag_nodes_and_not_for_trees():
    call, add = ir.Call("f", []), ir.Add(1, 2)
    assert not structural_equal([call, call], [ir.Call("f", []), ir.Call("f", [])])
    assert structural_equal([add, add], [ir.Add(1, 2), ir.Add(1, 2)])


def test_a_unique_instance_equals_only_itself():
    op = ir.Op("add")
    assert structural_equal(op, op)
    assert not structural_equal(op, ir.Op("add"))


@pytest.mark.parametrize("operation", [structural_hash, lambda v: structural_equal(v, v)])
def test_a_type_without_a_kind_is_named(operation):
    with pytest.raises(TypeError, match=r"gir\.Plain"):
        operation([ir.Plain(1)])
    assert operation(ir.Func([], 0, span=ir.Plain(1)))


def test_tensors_compare_by_content_in_any_layout():
    grid = np.arange(12.0).reshape(3, 4)
    assert structural_equal(grid.T, grid.T.copy())
    assert structural_hash(grid[::-1]) == structural_hash(grid[::-1].copy())
    assert not structural_equal(grid, grid + 1)
    assert structural_equal(grid, grid + 1, skip_tensor_content=True)
    assert not structural_equal(grid, grid.T, skip_tensor_content=True)


def test_a_mismatch_is_a_path_on_each_side():
    lhs, rhs = (ir.Call("f", [0, ir.Add(1, n)]) for n in (2, 3))
    assert mismatch(lhs, rhs) == ["<root>.args[1].rhs"] * 2
    assert mismatch([1], [1, 2]) == ["<root>[<missing:1>]", "<root>[1]"]
    assert mismatch({"k": 1}, {}) == ['<root>["k"]', '<root>[<missing:"k">]']
    assert mismatch(ir.Lambda([1], None), ir.Lambda([2], None)) == ["<root>.body[0]"] * 2
    assert get_first_structural_mismatch(lhs, lhs) is None


def test_paths_are_values():
    path = ROOT.attr("a").array_item(1).map_item("k")
    assert path == ROOT.attr("a").array_item(1).map_item("k") != path.parent
    assert len({path, copy.deepcopy(path), pickle.loads(pickle.dumps(path)), ROOT}) == 2
    assert path.parent.is_prefix_of(path) and not path.is_prefix_of(path.parent)
    assert (path.depth, ROOT.parent, ROOT.step) == (3, None, None)
    longer = path.attr_missing("b").array_item_missing(2).map_item_missing(3)
    keys = ["a", 1, "k", "b", 2, 3]
    assert [(s.kind, s.key) for s in longer.to_steps()] == list(zip(AccessKind, keys, strict=True))


def test_a_path_is_only_made_from_the_root_by_proper_steps():
    with pytest.raises(ValueError, match="root"):
        AccessPath()
    with pytest.raises(TypeError):
        ROOT.attr(5)
    with pytest.raises(TypeError):
        ROOT.array_item("a")


@pytest.mark.parametrize("mapping", [dict, Map, Dict])
def test_a_structural_key_finds_an_equal_graph(mapping):
    cache = mapping({StructuralKey(identity("x")): "compiled"})
    for each in cache, copy.deepcopy(cache), pickle.loads(pickle.dumps(cache)):
        assert each[StructuralKey(identity("y"))] == "compiled"
        assert StructuralKey(ir.Func([], 0)) not in each


def test_an_exception_in_a_hook_arrives_as_itself():
    error = LookupError("mine")

    def fail(*args):
        raise error

    for operation in structural_hash, lambda v: structural_equal(v, [Scripted()]):
        with pytest.raises(LookupError) as caught:
            operation([scripted(fail)])
        assert caught.value is error


def test_a_hook_may_try_again_after_a_failed_comparison():
    def twice(lhs, rhs, equal):
        return any(equal(lhs.child, rhs.child, 0, "child") for _ in range(2))

    assert not structural_equal(scripted(twice, [1]), Scripted([2]))
    assert not structural_equal(scripted(twice, np.ones(2)), Scripted(np.zeros(2)))


def test_a_hooks_callback_is_refused_later_and_on_other_threads():
    kept, errors = [], []

    def fold_here():
        try:
            kept[0](1, 0, 0)
        except RuntimeError as error:
            errors.append(error)

    def keep(node, seed, fold):
        kept.append(fold)
        thread = threading.Thread(target=fold_here)
        thread.start()
        thread.join()
        return seed

    structural_hash(scripted(keep))
    fold_here()
    assert len(errors) == 2


def test_a_hook_may_drop_the_nodes_that_are_being_compared():
    def drop(*args):
        for root in roots:
            root.clear()
        ir.library.stack(100, 0, False)  # This takes over any memory that was freed.
        return True

    roots = [List([ir.Add([ir.Add(scripted(drop), "left over")], n)]) for n in (1, 2)]
    assert mismatch(*roots) == ["<root>[0].rhs"] * 2


def test_a_walk_goes_in_either_order_and_passes_over_none():
    root = ir.Add([1, None, "s"], {"k": 2.5})
    inner = [root.lhs, 1, "s", root.rhs, "k", 2.5]
    assert visited(root) == [root, *inner]
    after = [1, "s", root.lhs, "k", 2.5, root.rhs, root]
    assert visited(root, order="post") == visited(root, order=WalkOrder.POSTORDER) == after


def test_a_walk_meets_a_shared_node_on_every_path_and_no_ignored_field():
    x = var()
    assert visited(ir.Func([x], ir.Add(x, x), span=var()), ir.Var) == [x, x, x]


def test_a_walk_selects_by_type():
    tensor, function = tvm_ffi.from_dlpack(np.ones(1)), tvm_ffi.convert(abs)
    samples = [
        (int, 3),
        (bool, True),
        (float, 2.5),
        (str, "short"),
        (bytes, b"longer than seven"),
        (tvm_ffi.dtype, tvm_ffi.int8),
        (tvm_ffi.Device, tvm_ffi.device("cpu")),
        (tvm_ffi.Shape, tvm_ffi.Shape((1,))),
        (np.ndarray, tensor),
        (Callable[[int], int], function),
        (list[int], List()),
        (dict, Dict()),
        (Map[str, int], Map({})),
        (ir.Axis, ir.Axis("i")),
    ]
    root = Array([value for _, value in samples])
    for kind, value in samples:
        assert visited(root, kind) == [value], kind
    assert visited(root, (float, int)) == [3, 2.5]
    assert visited(root, tvm_ffi.Tensor) == [tensor]
    assert visited(root, tvm_ffi.Function) == [function]
    assert visited([ir.Layout.rows, 1], tvm_ffi.dataclasses.Enum) == [ir.Layout.rows]


def test_only_the_first_matching_callback_runs():
    first, rest, last = [], [], []
    callbacks = [(int, first.append), ((int, float), rest.append)]
    structural_walk([1, 2.0, "s"], callbacks, (str, lambda value, region: last.append(value)))
    assert (first, rest, last) == ([1], [2.0], ["s"])


def test_a_callback_skips_children_or_ends_the_walk():
    seen = []
    callbacks = [
        (ir.Add, lambda add: WalkResult.SKIP),
        (int, lambda n: VisitInterrupt({"at": n}) if n == 3 else seen.append(n)),
    ]
    assert structural_walk([1, ir.Add(3, 9), 2, 3, 4], callbacks).value == {"at": 3}
    assert seen == [1, 2]


def test_a_callback_learns_the_region_also_through_a_hook():
    regions = {}
    root = [ir.Func([var("a", var("b"))], var("c")), ir.Let(var("d", var("e")), 0)]
    root.append(ir.Lambda(var("f"), var("g")))
    structural_walk(root, with_def_region_kind=(ir.Var, lambda v, r: regions.update({v.name: r})))
    none, recursive, plain = DefRegionKind
    assert list(regions) == list("abcdegf")
    assert list(regions.values()) == [recursive, recursive, none, plain, none, recursive, none]
    assert regions["d"] is plain


def test_an_interrupt_passes_through_a_hook():
    assert structural_walk([ir.Lambda(1, 2), 3], (int, VisitInterrupt)).value == 2


def test_an_exception_in_a_callback_arrives_as_itself_and_leads_back_to_its_node():
    bad = ir.const(-1)
    root = ir.Func([], ir.Call("f", [0, ir.Lambda(ir.Add(1, bad), None)]))

    def walk():
        structural_walk(root, (ir.Const, lambda node: 1 / 0))

    with pytest.raises(ZeroDivisionError):
        walk()
    paths = ir.library.paths_of_error(root, walk)
    assert [repr(path) for path in paths] == ["<root>.body.args[1].body.rhs"]


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ({"callbacks": print, "order": "in"}, ValueError, "order"),
        ({"callbacks": 5}, TypeError, "callable"),
        ({"callbacks": [(int, 5)]}, TypeError, "callable"),
        ({"callbacks": (int, str, print)}, TypeError, "callable"),
        ({"callbacks": (set, print)}, TypeError, "set"),
        ({"callbacks": lambda value: "yes"}, TypeError, "WalkResult"),
        ({"callbacks": lambda value: 7}, ValueError, "WalkResult"),
    ],
)
def test_a_walk_refuses_what_it_cannot_use(arguments, error, complaint):
    with pytest.raises(error, match=complaint):
        structural_walk([1], **arguments)


def test_a_walk_selects_by_a_union():
    assert visited([1, "s", 2.5, ir.Op("o")], int | float | None) == [1, 2.5]


def test_broadcast_tensors_compare_by_what_they_repeat():
    def repeated(value):
        return tvm_ffi.from_dlpack(np.broadcast_to(np.int8(value), (2**61,)))

    assert structural_equal(repeated(1), repeated(1))
    assert not structural_equal(repeated(1), repeated(2))
    assert Array([repeated(1)]) != Array([repeated(2)])
    with pytest.raises(MemoryError, match="too many elements"):
        structural_hash(repeated(1))


def test_a_path_that_is_its_own_parent_is_refused():
    path, twin = ROOT.attr("a"), ROOT.attr("a")
    for each in path, twin:
        AccessPath.parent.set(each, each)
    for use in repr, hash, twin.__eq__, ROOT.is_prefix_of:
        with pytest.raises(ValueError, match="cannot have a parent of depth 1"):
            use(path)
    for each in path, twin:
        AccessPath.parent.set(each, ROOT)


def test_addresses_are_shown_whenever_the_variable_is_set(monkeypatch):
    assert repr(Array([])) == "()"
    monkeypatch.setenv("TVM_FFI_REPR_WITH_ADDR", "1")
    assert repr(Array([])).startswith("()@0x")


def test_big_integers_go_by_value():
    big = 2**64
    assert structural_equal([big], [big]) and not structural_equal([big], [big + 1])
    assert structural_hash(big) == 2654440707
    rising, less = [-big, -1, big, big + 1], tvm_ffi.get_global_func("ffi.RecursiveLt")
    assert all(less(a, b) == (a < b) for a in rising for b in rising)
    assert Array([big]) in {Array([big])}
    assert repr(Array([-big])) == "(-18446744073709551616,)"
    assert visited([1, big], int) == [1]
