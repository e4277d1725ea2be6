"""Properties, operators, iterators, factories, overloads, copy and pickle, of both kinds."""

import copy
import inspect
import pickle
import weakref

import pytest

import tvm_ffi
from support.geometry import square_class
from tvm_ffi import _reflection


def test_properties_read_write_and_refuse(geo, obj):
    point, number = geo.Point(y=2), obj.Number(1)
    point.x, number.negated = 5, 7
    assert (point.x, point.y, number.value, number.negated) == (5, 2, -7, 7)
    assert isinstance(geo.Point.x, property) and geo.Point.x.__doc__ == "Across."
    assert not any("=" in name for name in dir(point))
    with pytest.raises(AttributeError):
        point.y = 1
    with pytest.raises(TypeError, match="float"):
        point.x = "far"


def test_a_static_field_is_cpps_own_variable(geo):
    geo.Circle.precision = 9
    assert (geo.Shape.precision, geo.Circle(1).precision) == (9, 9)
    geo.Circle(1).precision = 6
    assert geo.Shape.precision == 6


def test_constants_cannot_change(geo, obj):
    geo.Point.UNIT.x = 5
    assert (geo.Point.UNIT.x, obj.Number.BASE, geo.TAU) == (1, 10, 6.25)
    with pytest.raises(AttributeError, match="read-only"):
        obj.Number.BASE = 2


def test_cpp_operators_are_special_methods(geo):
    a = same = geo.Point(1, 2)
    a += geo.Point(1, 1)
    assert a is same and a == geo.Point(2, 3) and a != geo.Point()
    assert (a + a, 2 * a, -a) == (geo.Point(4, 6), geo.Point(4, 6), geo.Point(-2, -3))
    assert geo.Point() < a and a > geo.Point() and repr(a) == "Point 2"
    with pytest.raises(TypeError, match="unhashable"):
        hash(a)


def test_an_object_with_eq_and_no_hash_is_still_a_key(obj):
    cursor = obj.Cursor("text")
    assert cursor == obj.Cursor("text")
    assert {cursor: 1}[cursor] == 1


def test_the_special_methods_of_an_object_run(obj):
    one, two = obj.Number(1), obj.Number(2)
    assert one + one == two and one < two and len({one, obj.Number(1)}) == 1
    assert (str(one), repr(one), copy.copy(one).value) == ("2", "<number>", 102)


def test_an_operand_of_another_type_gets_its_turn(geo, obj):
    class Other:
        def __radd__(self, left):
            return "reflected"

    for value in (geo.Point(), obj.Number(1)):
        assert value + Other() == "reflected" and value.__add__(1) is NotImplemented
        assert value not in (None, 1, "text")
    with pytest.raises(TypeError, match="must be"):
        obj.Number(1) * (lambda: geo.Point("x"))


def test_iterators_end_and_stay_ended(geo, obj):
    scene = geo.Scene()
    for x in (1, 2):
        scene.mark(x)
    steps = iter(scene)
    del scene
    assert [point.x for point in steps] == [1, 2] and list(steps) == []
    assert list(obj.Number(2).down()) == [4, 3, 2, 1]


def test_a_factory_is_a_constructor_also_for_subclasses(geo, obj):
    class Heavy(obj.Number):
        def weight(self):
            return self.value * 10

    assert (obj.Number(half=4).value, Heavy(4).heft(), geo.Circle("1.5").radius) == (8, 80, 1.5)


def test_a_pure_method_is_listed_and_raises(geo):
    assert _reflection.abstract_methods(geo.Shape.__tvm_ffi_type_info__) == {"area"}
    with pytest.raises(NotImplementedError, match=r"geo\.Shape\.area"):
        geo.Shape().area()


def test_overloads_choose_an_exact_type_before_a_conversion(geo):
    values = [True, 5, geo.Circle(1), geo.Fill.SOLID, 1.5]
    assert list(map(geo.kind, values)) == ["bool", "int", "shape", "fill", "float"]
    assert (geo.kind(x=1), geo.kind(i=1)) == ("float", "int")
    assert "kind(flag: bool)" in geo.kind.__doc__
    with pytest.raises(TypeError, match="No matching overload"):
        geo.kind("text")


def test_a_method_keeps_its_captures_docstring_and_metadata(geo):
    assert geo.Circle(1).label("round") == "a circle that is round"
    (method,) = [each for each in geo.Circle.__tvm_ffi_type_info__.methods if each.name == "label"]
    assert (method.doc, method.metadata["since"]) == ("Words for it.", 3)


def test_a_refused_method_call_names_what_was_wrong(geo):
    circle = geo.Circle(1)
    assert (circle.grow(1), circle.grow(geo.Circle(3))) == (2, 5)
    with pytest.raises(TypeError, match=r"(?s)No matching overload.*float.*geo\.Circle"):
        circle.grow("much")
    with pytest.raises(TypeError, match=r"must be geo\.Circle, got geo\.Point"):
        geo.Circle.label(geo.Point(), "round")
    with pytest.raises(TypeError, match=r"geo\.Circle\.label"):
        circle.label()


def test_objects_and_members_as_defaults_and_keyword_only_parameters(geo):
    assert tuple(geo.paint()) == (geo.Fill.SOLID, 3, 1)
    assert tuple(geo.paint(at=geo.Point(1), coats=2)) == (geo.Fill.SOLID, 1, 2)
    parameters = inspect.signature(geo.paint).parameters
    assert parameters["fill"].default is geo.Fill.SOLID
    assert parameters["coats"].kind is inspect.Parameter.KEYWORD_ONLY
    for _ in range(2):
        with pytest.raises(TypeError, match="only by keyword"):
            geo.paint(geo.Fill.NONE, geo.Point(), 2)


def test_a_class_or_a_group_of_functions_says_once_that_it_holds_the_gil(geo, obj):
    held = [geo.Shape.area, obj.Number.forget, geo.live]
    released = [geo.Point.each, obj.Number.heft, geo.kind]
    assert [each.release_gil for each in held + released] == [False] * 3 + [True] * 3


@pytest.mark.parametrize("operation", [copy.copy, copy.deepcopy, pickle.dumps])
def test_copy_and_pickle_are_refused_unless_provided(geo, obj, operation):
    for value in (geo.Scene(), geo.Circle(1), obj.Cursor("automatic constructor")):
        with pytest.raises(TypeError, match="its binding has no"):
            operation(value)


@pytest.mark.parametrize("operation", [copy.deepcopy, pickle.dumps])
def test_a_refusal_holds_inside_a_graph(obj, operation):
    with pytest.raises(TypeError, match="its binding has no"):
        operation(tvm_ffi.List([obj.Cursor("text")]))


def test_provided_state_travels_with_attributes_and_sharing(geo, obj):
    point = geo.Point(1, 2)
    point.note = ["mine"]
    graph = tvm_ffi.List([point, point, obj.Number(3)])
    for again in (pickle.loads(pickle.dumps(graph)), copy.deepcopy(graph)):
        assert again[0] is again[1] and again[0] is not point and again[0] == point
        assert again[0].note == ["mine"] and again[0].note is not point.note
        assert again[2].value == 6


def test_a_copy_of_a_subclass_still_overrides(geo, obj):
    class Heavy(obj.Number):
        def weight(self):
            return -1

    scene, square = geo.Scene(), square_class()(3)
    square.fill = geo.Fill.SOLID
    scene.add(twin := copy.copy(square))
    assert scene.total() == 9 and twin is not square and twin.fill is geo.Fill.SOLID
    assert copy.deepcopy(Heavy(1)).heft() == -1


def test_weak_method_follows_its_object(geo):
    circle = geo.Circle(1)
    method = weakref.WeakMethod(circle.area)
    assert method()() == 3
    del circle
    assert method() is None


def test_a_type_says_whether_it_is_final_and_mutable(obj):
    def says(cls):
        index = cls.__tvm_ffi_type_info__.type_index
        names = ("__ffi_type_final__", "__ffi_type_mutable__")
        return [tvm_ffi.core._lookup_type_attr(index, name) for name in names]

    assert (says(obj.Number), says(obj.Cursor)) == ([False, True], [True, False])


def test_an_unknown_namespace_is_named():
    with pytest.raises(ValueError, match="nothing is registered under 'nowhere'"):
        tvm_ffi.get_namespace("nowhere")
