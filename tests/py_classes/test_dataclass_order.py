"""Two-phase registration: classes refer to one another in any order, and can be defined again."""

from __future__ import annotations

import gc
import itertools
import sys
import textwrap
import threading
import types
import weakref
from typing import ClassVar

import pytest

from support.dataclasses import copies, load_types
from support.process import run_python
from tvm_ffi import Array, Object
from tvm_ffi.dataclasses import asdict, c_class, fields, is_dataclass, py_class

PRELUDE = """
from __future__ import annotations
from tvm_ffi.dataclasses import IntEnum, Object, py_class
"""
serial = itertools.count()


@pytest.fixture
def new_module(monkeypatch):
    def make():
        module = types.ModuleType(f"order{next(serial)}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        return module

    return make


def run(module, *cells):
    for cell in cells:
        exec(PRELUDE + textwrap.dedent(cell), vars(module))
    return module


def native_fields(cls):
    return [each.name for each in cls.__tvm_ffi_type_info__.fields]


CLASSES = {
    "Tree": "@py_class\nclass Tree(Object):\n  root: Branch\n  kind: Kind = 1\n",
    "Branch": "@py_class\nclass Branch(Object):\n  below: list[Branch]\n  of: Tree | None = None\n",
    "Oak": "@py_class\nclass Oak(Tree):\n  age: int = 0\n",
    "Kind": "class Kind(IntEnum, type_key=__name__ + '.Kind'):\n  tall = 1\n",
}
ORDERS = [o for o in itertools.permutations(CLASSES) if o.index("Tree") < o.index("Oak")]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
@pytest.mark.parametrize("place", ["module", "cells", "function"])
def test_any_order_works_and_works_again(new_module, order, place):
    cells = [CLASSES[name] for name in order]
    if place == "function":
        body = textwrap.indent("".join(cells), "  ")
        cells = [f"def make():\n{body}  return locals()\nglobals().update(make())"]
    module = new_module()
    for _ in range(2):
        run(module, *(cells if place == "cells" else ["".join(cells)]))
        assert native_fields(module.Tree) == ["root", "kind"]
        assert native_fields(module.Oak) == ["age"]
        oak = module.Oak(module.Branch([module.Branch([])]))
        oak.root.of = oak
        assert oak.kind is module.Kind.tall and type(oak.root.below[0]) is module.Branch
        with pytest.raises(TypeError, match=r"Tree\.root must be"):
            module.Tree(oak)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_lazy_annotations_need_no_quotes(new_module):
    module = new_module()
    source = PRELUDE.replace("from __future__ import annotations", "") + "".join(CLASSES.values())
    for _ in range(2):
        exec(compile(source, "<lazy>", "exec", dont_inherit=True), vars(module))
        assert module.Oak(module.Branch([])).kind is module.Kind.tall


def test_the_second_definition_holds_and_old_instances_stay_valid(new_module):
    module = run(new_module(), "@py_class\nclass P(Object):\n  x: int")
    run(module, "@py_class\nclass Holder(Object):\n  p: P")
    first, held = module.P, Array([module.P(1)])
    run(module, "@py_class\nclass P(Object):\n  name: str\n  x: float")
    for each in copies(module.P("a name of some length", 2)):
        assert type(each) is module.P and asdict(each) == {"name": "a name of some length", "x": 2}
    assert type(held[0]) is first and asdict(held[0]) == {"x": 1} and first(3).x == 3
    assert [module.Holder(p).p.x for p in (held[0], module.P("", 2))] == [1, 2]


def test_a_faulty_redefinition_leaves_the_first_in_force(new_module):
    module = run(new_module(), "@py_class\nclass P(Object):\n  x: int")
    for fault, error in (("set", TypeError), ("int = 2**70", OverflowError)):
        with pytest.raises(error, match=r"P\.x"):
            run(module, f"@py_class\nclass P(Object):\n  x: {fault}")
    assert [type(each) for each in copies(module.P(1))] == [module.P] * 4


def test_another_class_cannot_take_a_key(new_module):
    load_types()
    module = run(new_module(), "@py_class('order.Taken')\nclass P(Object): pass")
    with pytest.raises(ValueError, match=rf"belongs to {module.__name__}\.P"):
        run(module, "@py_class('order.Taken')\nclass Q(Object): pass")
    with pytest.raises(ValueError, match="belongs to"):
        run(new_module(), "@py_class('order.Taken')\nclass P(Object): pass")
    with pytest.raises(ValueError, match="c_class"):
        run(module, "@py_class('dc.Item')\nclass Item(Object): pass")


def test_each_call_of_a_function_has_its_own_classes():
    def make(tag):
        Numbers = list[int]

        @py_class(f"order.A{tag}")
        class A(Object):
            b: B
            numbers: Numbers = ()

        @py_class(f"order.B{tag}")
        class B(Object):
            a: A | None = None

        return A, B

    (A1, B1), (A2, B2) = make(1), make(2)
    assert type(A1(B1()).b) is B1 and type(A2(B2()).b) is B2
    assert [each.type for each in fields(A2)] == [B2, list[int]]
    with pytest.raises(TypeError, match=r"order\.B2"):
        A2(B1())


def test_names_come_from_the_body_and_from_outer_functions():
    Label = str

    def inner():
        @py_class
        class Outer(Object):
            @py_class
            class Inner(Object):
                label: Label

            part: Inner
            float: float = 1
            registry: ClassVar[dict[str, Unknown]] = {}  # noqa: F821

        return Outer

    Outer = inner()
    assert asdict(Outer(Outer.Inner("a"))) == {"part": {"label": "a"}, "float": 1.0}


def test_a_missing_name_is_reported_at_first_use_and_can_still_come(new_module):
    module = run(new_module(), "@py_class\nclass P(Object):\n  x: Later")
    assert is_dataclass(module.P)
    for use in (lambda: module.P(1), lambda: fields(module.P)):
        with pytest.raises(TypeError, match=r"P\.x: name 'Later' is not defined"):
            use()
    run(module, "Later = int | str")
    assert module.P(1).x == 1


def test_the_key_of_a_class_that_failed_is_free(new_module):
    module = run(new_module(), "@py_class('order.Free')\nclass P(Object):\n  x: Never")
    with pytest.raises(TypeError):
        module.P(1)
    assert run(module, "@py_class('order.Free')\nclass Q(Object):\n  x: int").Q(1).x == 1


def test_a_fault_is_raised_by_its_own_class(new_module):
    module = run(new_module(), "@py_class\nclass P(Object):\n  x: set[Unseen]")
    run(module, "@py_class\nclass Unseen(Object): pass")
    with pytest.raises(TypeError, match=r"P\.x: .*set"):
        module.P(1)


def test_another_modules_class_is_found_by_name_unless_this_one_has_its_own(new_module):
    user = "@py_class\nclass User(Object):\n  part: Remote\n"
    remote = "@py_class\nclass Remote(Object): pass\n"
    early, first = run(new_module(), user), run(new_module(), remote)
    assert native_fields(early.User) == ["part"] and fields(early.User)[0].type is first.Remote
    second = run(new_module(), user + remote)
    assert fields(second.User)[0].type is second.Remote
    with pytest.raises(TypeError, match=f"{first.__name__} or of {second.__name__}"):
        run(new_module(), user).User(first.Remote())


def test_a_c_class_can_be_named_before_it_is_bound():
    load_types()

    @py_class
    class Owner(Object):
        part: Unnamed

    @c_class("dc.Unnamed")
    class Unnamed(Object):
        size: int

    assert native_fields(Owner) == ["part"] and Owner(Unnamed(2)).part.size == 2


def test_a_finished_class_keeps_no_local_alive():
    def make():
        local = set()

        @py_class
        class A(Object):
            b: B

        @py_class
        class B(Object):
            pass

        return weakref.ref(local)

    watch = make()
    gc.collect()
    assert watch() is None


def test_threads_can_race_to_the_first_use(new_module):
    def construct(cls, barrier, results):
        barrier.wait()
        results.append(cls(1).x)

    for _ in range(20):
        module = run(new_module(), "@py_class\nclass P(Object):\n  x: Later\nLater = int")
        args = (module.P, threading.Barrier(4), [])
        threads = [threading.Thread(target=construct, args=args) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert args[2] == [1] * 4


def test_a_fresh_process_loads_a_class_that_it_has_not_used(tmp_path):
    source = "@py_class\nclass Late(Object):\n  x: Alias\nAlias = int | str\n"
    (tmp_path / "late.py").write_text(PRELUDE + source)
    start = "import late, pickle, sys; from tvm_ffi.serialization import *; "
    save = "print(pickle.dumps(late.Late(5)).hex(), to_json_graph_str(late.Late(6)), sep='\\n')"
    pickled, text = run_python(start + save, cwd=tmp_path).splitlines()
    load = "print(pickle.loads(bytes.fromhex(sys.argv[1])).x)"
    assert run_python(start + load, pickled, cwd=tmp_path) == "5\n"
    load = "print(from_json_graph_str(sys.argv[1]).x)"
    assert run_python(start + load, text, cwd=tmp_path) == "6\n"
