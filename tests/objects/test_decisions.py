"""How a field is stored, whether a call was refused, and what is an enum: each is decided once."""

import copy
import functools
import pickle

import numpy as np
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


SHOWN_OTHERWISE = {"Bill": 12.5, "Portion": 0.5, "Range": [3, 7], "Pile": [1, 2, 3]}


@pytest.mark.parametrize("headers", ["tether", "reference"])
@pytest.mark.parametrize(("name", "value"), SHOWN_OTHERWISE.items())
def test_a_field_with_its_own_traits_has_one_value_everywhere(name, value, headers):
    held = class_of(name, headers)(value)
    assert held.total == value and f"total={held.total!r}" in repr(held)
    stored = from_json_graph_str(to_json_graph_str(held))
    for other in (stored, pickle.loads(pickle.dumps(held)), copy.deepcopy(held)):
        assert other.total == value and tvm_ffi.structural_equal(other, held)
    seen = []
    tvm_ffi.structural_walk(held, ((int, float), seen.append))
    assert seen == (value if isinstance(value, list) else [value])


@pytest.mark.parametrize("name", SHOWN_OTHERWISE)
def test_a_field_with_its_own_traits_is_not_mirrored_as_its_value(name):
    class_of(name)
    with pytest.raises(ValueError, match=rf"Cannot mirror decisions\.ours\.{name}\.total"):
        gen_abi_cpp(f"decisions.ours.{name}")


def test_a_users_metadata_decides_nothing():
    class_of("Count")
    assert "int64_t total;" in gen_abi_cpp("decisions.ours.Count")
    assert tvm_ffi.get_global_func("decisions.tagged")(n=3) == 3


def test_a_forwarding_function_is_not_blamed_and_runs_once():
    class_of("Runner")
    outer, count = map(tvm_ffi.get_global_func, ("decisions.outer", "decisions.forwarded"))
    before = count()
    with pytest.raises(TypeError, match="when calling: `inner") as caught:
        outer(np.array(1))
    assert count() == before + 1
    assert caught.value.__tvm_ffi_error__.extra_context["callee"] == "inner"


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
