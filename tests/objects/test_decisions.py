"""How a field is stored, whether a call was refused, and what is an enum: each is decided once."""

import copy
import functools
import pickle

import pytest

import tvm_ffi
from support.native import build_library
from tvm_ffi.dataclasses import gen_abi_cpp, py_class, replace
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str


@functools.cache
def class_of(name, headers="tether"):
    tvm_ffi.load_module(build_library("objects/decisions.cc", headers))
    side = "ours" if headers == "tether" else "theirs"
    return tvm_ffi.core._class_of_key(f"decisions.{side}.{name}")


@pytest.mark.parametrize("headers", ["tether", "reference"])
def test_a_field_with_its_own_traits_has_one_value_everywhere(headers):
    bill = class_of("Bill", headers)(12.5)
    assert bill.total == 12.5 and "total=12.5" in repr(bill)
    stored = from_json_graph_str(to_json_graph_str(bill))
    for other in (stored, pickle.loads(pickle.dumps(bill)), copy.deepcopy(bill)):
        assert other.total == 12.5 and tvm_ffi.structural_equal(other, bill)
    seen = []
    tvm_ffi.structural_walk(bill, (float, seen.append))
    assert seen == [12.5]


def test_a_field_with_its_own_traits_is_not_mirrored_as_its_value():
    class_of("Bill")
    with pytest.raises(ValueError, match=r"Cannot mirror decisions\.ours\.Bill\.total"):
        gen_abi_cpp("decisions.ours.Bill")


def test_a_body_runs_once_although_its_callback_fits_no_overload():
    runner, runs = class_of("Runner")(), []

    def wrong_call():
        runs.append(1)
        runner.run(None, None)

    with pytest.raises(TypeError, match="No matching overload"):
        runner.run(f=wrong_call, n=1)
    assert runs == [1]
    assert runner.run(f=wrong_call, n="the last overload") == "the last overload"


def test_an_inner_calls_refusal_is_not_reworded_as_the_outer_calls():
    cls = class_of("Runner")
    with pytest.raises(TypeError, match="Expected 2 but got 3"):
        cls().forward(cls.__tvm_ffi_type_info__.methods[-1].func)


def test_a_field_named_like_an_enums_does_not_make_an_enum():
    @py_class("decisions.Indexed")
    class Indexed(tvm_ffi.Object):
        _str_index: str

    original = Indexed("a")
    for made in (copy.deepcopy(original), copy.copy(original), replace(original)):
        assert made is not original and made._str_index == "a"
