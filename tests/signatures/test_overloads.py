"""The keywords and defaults of one overload never reach another."""

import numpy as np
import pytest

import tvm_ffi
from support.native import build_library
from tvm_ffi.dataclasses import py_class


@pytest.fixture(scope="module")
def lib():
    tvm_ffi.load_module(build_library("signatures/dispatch.cc"))
    return lambda name: tvm_ffi.get_global_func(f"dispatch.{name}")


@pytest.fixture(scope="module")
def tally(lib):
    @tvm_ffi.register_object("dispatch.Tally")
    class Tally(tvm_ffi.Object):
        pass

    return Tally


def test_a_keyword_tells_overloads_of_the_same_types_apart(lib, tally):
    width = lib("width")
    assert (width(radius=3.0), width(diameter=3.0), width(3.0)) == (6, 3, 6)
    assert (tally(1).plus(ones=2), tally(1).plus(tens=2)) == (3, 21)


def test_an_overload_gets_its_own_default(lib, tally):
    assert (lib("size")(len), lib("size")(tally(1)), lib("size")(of=tally(1), n=5)) == (1, 2, 5)
    assert (tally(2).count, tally("ab").count) == (2, 20)


def test_the_exact_type_still_wins_when_the_defaults_differ(lib):
    assert (lib("digits")(5), lib("digits")(5.0)) == (0, 6)


def test_overloads_whose_defaults_suit_each_other_better_can_be_called(lib):
    assert repr(lib("crossed")()) == "1.0"


def test_a_stand_in_goes_to_the_overload_of_its_keyword(lib):
    assert lib("width")(diameter=np.array(3.0)) == 3


def test_a_keyword_with_another_overloads_type_is_refused(tally):
    with pytest.raises(TypeError, match=r"(?s)Overload #0: .*int.*Overload #1: It has other"):
        tally(count="ab")


def test_a_type_defined_in_python_constructs_its_base_with_the_right_overload(tally):
    @py_class("dispatch.Named")
    class Named(tally):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

    assert (Named(2).count, Named("ab").count, Named(text="a", times=3).count) == (2, 20, 3)
