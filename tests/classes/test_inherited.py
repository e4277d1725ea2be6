"""A virtual method that is not overridden needs no GIL, yet a later override is seen at once."""

import gc
import weakref
from unittest import mock

import pytest

import tvm_ffi
from support.process import run_python


class Mixin:
    pass


@pytest.fixture(params=["Class", "ObjectDef"])
def case(request, geo, obj):
    """A subclass that overrides nothing, the name, a C++ caller, and the two results."""
    if request.param == "Class":
        base, name, ask, results = geo.Shape, "name", geo.Shape.title, ("shape", "mine")
        return type("Plain", (Mixin, base), {}), name, ask, *results

    class Plain(Mixin, obj.Number):
        def __init__(self):
            super().__init__(1)

    return Plain, "weight", obj.Number.heft, 2, -1


def test_an_inherited_method_runs_while_another_thread_has_the_gil():
    code = """
        from support.geometry import load_geometry

        shape = type("Plain", (load_geometry("geo").Shape,), {})()
        number = type("Plain", (load_geometry("obj").Number,), {})(1)
        shape.note = number.note = "an attribute"
        print(shape.title(), shape.title_from_a_thread())
        print(number.heft(), number.heft_from_a_thread())
    """
    assert run_python(code).split() == ["shape", "shape", "2", "2"]


@pytest.mark.parametrize("place", ["class", "mixin", "instance"])
def test_a_patch_is_seen_and_so_is_its_end(case, place):
    cls, name, ask, inherited, mine = case
    value = cls()
    target = {"class": cls, "mixin": Mixin, "instance": value}[place]
    for _ in range(2):
        assert [ask(value), ask(value)] == [inherited] * 2
        with mock.patch.object(target, name, lambda *_: mine, create=True):
            assert [ask(value), ask(value)] == [mine] * 2


@pytest.mark.parametrize("way", ["swap a key", "new dict", "new class"])
def test_an_override_is_seen_however_it_arrives(case, way):
    cls, name, ask, inherited, mine = case
    value, other = cls(), cls()
    value.old = 1
    attributes = vars(value)
    assert [ask(value), ask(value), ask(other)] == [inherited] * 3
    if way == "swap a key":
        del attributes["old"]
        attributes[name] = lambda: mine
    elif way == "new dict":
        value.__dict__ = {name: lambda: mine}
    else:
        value.__class__ = type("Other", (cls,), {name: lambda self: mine})
    assert (ask(value), ask(other)) == (mine, inherited)


def test_a_new_object_does_not_get_the_answers_of_a_dead_one(case):
    cls, name, ask, inherited, mine = case
    overriding = type("Other", (cls,), {name: lambda self: mine})
    for _ in range(3):
        assert [ask(cls()) for _ in range(4)] == [inherited] * 4
        assert [ask(overriding()) for _ in range(4)] == [mine] * 4


def test_the_answer_outlasts_parking_and_keeps_no_class_alive(geo):
    cls = type("Plain", (geo.Shape,), {})
    shapes, alive = tvm_ffi.List([cls()]), weakref.ref(cls)
    assert [shapes[0].title() for _ in range(2)] == ["shape"] * 2
    cls.name = lambda self: "later"
    assert shapes[0].title() == "later"
    del cls, shapes
    gc.collect()
    assert alive() is None
