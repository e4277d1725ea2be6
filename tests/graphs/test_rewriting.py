"""Structural visits, maps and mutations, from Python."""

from typing import Any

import numpy as np
import pytest

import tvm_ffi
from support import graph_ir as ir
from tvm_ffi import Array, Dict, List, Map, Object
from tvm_ffi.dataclasses import py_class
from tvm_ffi.structural import (
    DefRegionKind,
    InplaceMode,
    StructuralKey,
    VisitInterrupt,
    structural_equal,
    structural_map,
    structural_mutate,
    structural_visit,
    structural_walk,
)


@py_class("rewriting_tests.Scope")
class Scope(Object):
    """Its hook defines `var`, and leaves `note` alone."""

    var: Any
    body: Any
    note: int = 0

    @staticmethod
    def __s_mutate__(mutator, value):
        var = mutator.with_def_region_kind(1, lambda: mutator.mutate(value.var))
        return Scope(var, mutator.mutate(value.body), value.note)

    @staticmethod
    def __ffi_enrich_visit_error__(error, root):
        if root.note < 0:
            raise RuntimeError("the hook fails")
        return LookupError(f"{error.kind} in scope {root.note}")


@py_class("rewriting_tests.Plain")
class Plain(Object):
    number: int


def test_a_walk_leaves_keys_out_when_asked():
    for map_keys, expected in (True, [1, 2, 3, 4]), (False, [2, 4]):
        seen = []
        root = [{1: 2}, ir.Lambda(Dict({3: 4}), None)]
        structural_walk(root, (int, seen.append), map_keys=map_keys)
        assert seen == expected


def test_a_visits_callback_owns_the_descent():
    seen = []
    callbacks = [
        (ir.Add, lambda add, visitor: visitor.visit(add.rhs)),
        (Map, lambda mapping, visitor: visitor.default_visit(mapping)),
        (int, lambda n, _: VisitInterrupt(n) if n == 5 else seen.append(n)),
    ]
    assert structural_visit([ir.Add(1, 2), {3: 4}, None, 5, 6], callbacks).value == 5
    assert seen == [2, 4]
    with pytest.raises(TypeError, match="None or a VisitInterrupt"):
        structural_visit([1], lambda value, visitor: 0)


def test_a_map_shares_what_did_not_change():
    kept = ir.Add("x", 2.5)
    root = ir.Func([], ir.Add(kept, 1), span=1)
    made = structural_map(root, (int, lambda n: n + 1))
    assert (made.body.rhs, made.span, root.body.rhs) == (2, 1, 1)
    assert made.body.lhs is kept
    assert made.params.same_as(root.params)


def test_values_without_fields_come_through_an_identity_map():
    tensor = tvm_ffi.from_dlpack(np.zeros(2))
    leaves = ["a long string", b"some long bytes", 2**64, float("nan"), object(), tensor]
    root = Array([*leaves, tvm_ffi.Shape((1, 2)), tvm_ffi.convert(print), List([1]), Dict({1: 2})])
    for order in ("pre", "post"):
        assert structural_map(root, lambda value: value, order=order) is root
    assert structural_map([ir.Layout.rows], (str, str.upper))[0] is ir.Layout.rows


def test_the_order_decides_what_a_callback_gets_and_whether_its_result_is_rewritten():
    callbacks = [(ir.Add, lambda add: [add.lhs, 10]), (int, lambda n: n + 1)]
    assert structural_map(ir.Add(1, 0), callbacks) == (2, 10)
    assert structural_map(ir.Add(1, 0), callbacks, order="pre") == (2, 11)


def test_none_is_offered_and_is_a_replacement():
    assert structural_map([None, 1], [(None, lambda _: 0), (int, lambda _: None)]) == (0, None)


def test_the_uses_of_a_variable_follow_its_definition_and_a_free_one_stays():
    bound, free = ir.Var("bound", 32), ir.Var("free", 32)
    made = structural_map(ir.Func([bound], ir.Add(bound, free)), (int, lambda n: 2 * n))
    assert made.params[0].type == 64
    assert made.body.lhs is made.params[0]
    assert made.body.rhs is free


def test_a_shared_dag_node_is_rewritten_once_and_a_tree_node_for_each_path():
    call, add = ir.Call("f", [1]), ir.Add(1, 1)
    made = structural_map([call, call, add, add], (int, lambda n: 2))
    assert made[0] is made[1] is not call
    assert made[2] is not made[3]


def test_nothing_below_a_pattern_changes_the_region():
    def typed_by_a_variable():
        return ir.Let(ir.Var("x", ir.Var("n", 1)), None)

    for driver in structural_walk, structural_map:
        regions = []

        def note(var, region, driver=driver, regions=regions):
            regions.append(region)
            return var if driver is structural_map else None

        root = [typed_by_a_variable(), ir.Func([typed_by_a_variable()], None)]
        driver(root, with_def_region_kind=(ir.Var, note), order="pre")
        assert regions == [DefRegionKind.DEF_SIMPLE, DefRegionKind.NONE, 1, 1]
    assert structural_equal(typed_by_a_variable(), typed_by_a_variable(), map_free_vars=True)


def test_a_hook_takes_the_place_of_the_fields():
    var = ir.Var("x", 1)
    made = structural_map(Scope(var, [var, 5], note=7), (int, lambda n: -n))
    assert (made.var.type, made.body[1], made.note) == (-1, -5, 7)
    assert made.body[0] is made.var


def test_the_in_place_hook_gets_only_what_nothing_else_holds():
    @py_class
    class Counter(Object):
        how: str = ""

        @staticmethod
        def __s_mutate__(mutator, value):
            return Counter("copied")

        @staticmethod
        def __s_maybe_inplace_mutate__(mutator, value):
            value.how = "edited"
            return value

    kept = Counter()
    assert (structural_map(kept).how, kept.how) == ("copied", "")
    moved = structural_map(kept._move())  # Within an assert, pytest would hold `kept` too.
    assert moved.how == "edited"


def test_a_mutations_callback_owns_the_descent_and_the_remap():
    x, y, z = ir.Var("x", None), ir.Var("y", None), ir.Var("z", None)

    def inline(let, mutator):
        assert mutator.var_remap_get(let.var) is None
        assert mutator.var_remap_get(z) is z
        assert mutator.def_region_kind() == DefRegionKind.NONE
        mutator.var_remap_set(let.var, y)
        with pytest.raises(TypeError):
            mutator.var_remap_set(1, y)
        return mutator.default_mutate(let.body)

    made = structural_mutate(ir.Func([z], ir.Let(x, ir.Add(x, 1))), (ir.Let, inline))
    assert made.body.lhs is y


def test_only_a_root_that_is_moved_in_may_be_edited():
    def mode_of(root):
        return structural_mutate(root, lambda value, mutator, mode: mode)

    root = Array([1])
    assert mode_of(root) == mode_of([1]) == InplaceMode.DISALLOW
    mode = mode_of(root._move())  # Within an assert, pytest would hold `root` too.
    assert mode == InplaceMode.ALLOW
    with pytest.raises(TypeError, match=r"must accept \(value, mutator\)"):
        structural_mutate([1], lambda value: value)


def test_a_native_callback_with_unknown_parameters_gets_no_mode():
    pack = tvm_ffi.get_global_func("ffi.Array")
    assert len(structural_mutate(1, pack)) == 2
    assert structural_mutate(1, lambda *args: len(args)) == 3
    assert structural_mutate(1, tvm_ffi.convert(lambda value, mutator, mode: mode)) == 0


def test_a_value_that_a_callback_keeps_is_not_edited():
    kept = []
    callbacks = [(List, lambda items: kept.append(items) or items), (int, lambda n: -n)]
    assert structural_map(Array([List([1])])._move(), callbacks, order="pre") == ([-1],)
    assert kept == [[1]]


@pytest.mark.parametrize("make", [lambda: List(range(9)), lambda: Dict({n: n for n in range(9)})])
def test_a_callback_may_empty_the_container_that_is_being_rewritten(make):
    root = make()
    assert len(structural_map(root, (int, lambda n: root.clear()))) == 9


def test_a_rewritten_structural_key_matches_its_new_value():
    assert structural_map(StructuralKey([1.5]), (float, lambda _: 2.5)) == StructuralKey([2.5])


def test_what_cannot_be_rewritten_is_named():
    with pytest.raises(TypeError, match=r"gir\.Handle"):
        structural_map([ir.Handle(1)])
    with pytest.raises(TypeError, match=r"field `op` of `gir\.Call`"):
        structural_map(ir.Call("f", []), (str, len))
    with pytest.raises(OverflowError, match=r"field `narrow` of `gir\.Const`"):
        structural_map(ir.Const(0, 0, 0.0, False, "int8"), (int, lambda _: 2**40))
    with pytest.raises(TypeError, match=r"Plain\.number") as caught:
        structural_map(Plain(0), (int, lambda _: 2**70))
    assert isinstance(caught.value, OverflowError)


@pytest.mark.parametrize("order", ["pre", "post"])
def test_an_error_leads_back_to_the_node_that_was_given(order):
    root = ir.Func([], ir.Call("f", [0, {"k": ir.Let(None, 1)}]))
    callbacks = [(int, lambda n: n + 1), (ir.Let, lambda let: 1 / 0)]
    paths = ir.library.paths_of_error(root, lambda: structural_map(root, callbacks, order=order))
    assert [repr(path) for path in paths] == ['<root>.body.args[1]["k"]']


@pytest.mark.parametrize(
    "driver", [structural_walk, structural_visit, structural_map, structural_mutate]
)
def test_the_roots_type_may_reword_an_error(driver):
    failing = (float, lambda *_: 1 / 0)
    with pytest.raises(LookupError, match="ZeroDivisionError in scope 1"):
        driver(Scope(None, Scope(None, 0.5, note=2), note=1), failing)
    with pytest.raises(ZeroDivisionError):
        driver(Scope(None, 0.5, note=-1), failing)


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), SystemExit(3)])
@pytest.mark.parametrize(
    "driver", [structural_walk, structural_visit, structural_map, structural_mutate]
)
def test_what_ends_the_program_is_not_reworded(driver, stop):
    def callback(*_):
        raise stop

    with pytest.raises(type(stop)) as caught:
        driver(Scope(None, 0.5), (float, callback))
    assert caught.value is stop
