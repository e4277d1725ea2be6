"""Declared enums and exceptions."""

import copy
import enum
import pickle

import pytest

import tvm_ffi
from support.process import run_python
from tvm_ffi.dataclasses import IntEnum


def test_a_declared_enum_is_a_real_one(geo):
    assert issubclass(geo.Fill, enum.Enum) and not issubclass(geo.Fill, int)
    assert [(each.name, each.value) for each in geo.Fill] == [
        ("NONE", 0),
        ("SOLID", 1),
        ("HATCHED", 7),
    ]
    assert geo.Fill.FULL is geo.Fill.SOLID and geo.Fill.__doc__ == "How to paint."


def test_members_come_back_as_themselves_from_anywhere(geo, obj):
    circle, number = geo.Circle(1), obj.Number(1)
    circle.fill = number.fill = geo.Fill.HATCHED
    found = [
        geo.fill_of(7),
        circle.fill,
        number.fill,
        geo.fills([geo.Fill.HATCHED])[0],
        geo.fills([7])[0],
    ]
    assert all(each is geo.Fill.HATCHED for each in found)
    assert tvm_ffi.Map({geo.Fill.SOLID: 1})[geo.Fill.SOLID] == 1


def test_a_value_that_the_enum_lacks_is_refused_both_ways(geo):
    with pytest.raises(ValueError, match=r"3 is not a value of `geo.Fill`"):
        geo.fill_of(3)
    with pytest.raises(TypeError, match=r"none of its values \(8\)"):
        geo.sides(8)
    for wrong in (geo.Fill.SOLID, True, "LEFT"):
        with pytest.raises(TypeError, match=r"must be geo\.Shape\.Side"):
            geo.sides(wrong)


def test_flags_combine(geo):
    side = geo.Shape.Side
    both = side.LEFT | side.TOP
    assert issubclass(side, enum.Flag) and geo.sides(both) == both and geo.sides(0) == side(0)
    assert tvm_ffi.Map({both: 1})[both] == 1


def test_an_arithmetic_member_is_also_an_int(geo):
    assert geo.level(geo.Level.LOW) is geo.Level.LOW and geo.Level.LOW < geo.Level.HIGH
    assert geo.fill_of(geo.Level.HIGH) is geo.Fill.SOLID


def test_an_int_enum_of_pythons_behaves_as_the_standard_one(geo):
    class Paint(IntEnum, type_key="classes.Paint"):
        none = 0
        solid = 1

    assert geo.fill_of(Paint.solid) is geo.Fill.SOLID
    assert not Paint.none and Paint.solid and Paint.none < Paint.solid < 2


def test_members_survive_copy_pickle_and_json(geo, obj):
    style = obj.Style(geo.Fill.HATCHED)
    text = tvm_ffi.serialization.to_json_graph_str(style)
    styles = [copy.deepcopy(style), pickle.loads(pickle.dumps(style))]
    styles.append(tvm_ffi.serialization.from_json_graph_str(text))
    assert all(each.fill is geo.Fill.HATCHED for each in styles)
    assert pickle.loads(pickle.dumps(geo.Level.LOW)) is geo.Level.LOW


def test_an_exception_has_its_class_bases_and_attributes(geo):
    with pytest.raises(geo.ParseError, match=r"^bad$") as caught:
        geo.fail(0)
    assert isinstance(caught.value, ValueError) and caught.value.line == 3
    with pytest.raises(geo.EndOfInput, match=r"^short$") as caught:
        geo.fail(1)
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, geo.ParseError) and (type(again), again.line) == (geo.EndOfInput, 9)
    assert not hasattr(geo.ParseError("from Python"), "line")


def test_an_exception_need_not_be_a_standard_one(geo):
    with pytest.raises(geo.Legacy, match=r"^code 5$") as caught:
        geo.fail(5)
    assert caught.value.code == 5


def test_classes_are_made_on_first_sight_or_given_by_the_user():
    code = """
        import tvm_ffi
        from support.native import build_library

        tvm_ffi.load_module(build_library("classes/geometry.cc"))
        fail = tvm_ffi.get_global_func("geo.fail")
        print(repr(tvm_ffi.get_global_func("geo.fill_of")(1)))

        @tvm_ffi.register_error("geo.Legacy")
        class Mine(OSError):
            pass

        for which in (1, 5):
            try:
                fail(which)
            except ValueError as error:
                print(type(error).__name__, error.line)
            except Mine as error:
                print(error.code)
    """
    assert run_python(code).splitlines() == ["<Fill.SOLID: 1>", "EndOfInput 9", "5"]
