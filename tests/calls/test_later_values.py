"""The values that the ABI gained after 0.1.13."""

import ctypes
import random
from typing import Any

import pytest

import tvm_ffi
from tvm_ffi import Array, Map, Object, core
from tvm_ffi.dataclasses import py_class


def echo(value):
    return Array([value])[0]


def test_an_int_of_any_size_comes_back_as_itself(our_calls):
    rng = random.Random(1)
    edges = [2**bits + step for bits in (63, 64, 127, 128) for step in (-1, 0, 1)]
    for size in edges + [rng.getrandbits(rng.randrange(60, 900)) for _ in range(50)]:
        for number in (size, -size):
            assert type(our_calls.echo(number)) is int and our_calls.echo(number) == number
            assert tvm_ffi.convert(lambda x: x + 1)(number) == number + 1
    assert Map({2**70: "a"})[2**70] == "a" and 2**70 in Array([2**70])


def test_a_field_of_ints_refuses_what_needs_more_than_64_bits():
    @py_class
    class Numbers(Object):
        one: int = 0
        maybe: int | None = None
        many: list[int] = ()
        table: dict[int, int] | None = None
        real: float = 0
        anything: Any = None

    big = 2**63
    wrong = {"one": big, "maybe": -big - 1, "many": [1, big], "table": {1: big}}
    for name, value in wrong.items():
        with pytest.raises(OverflowError, match=f"Numbers.{name}.*int64") as caught:
            Numbers(**{name: value})
        assert isinstance(caught.value, TypeError)
    made = Numbers(big - 1, -big, real=big, anything=big)
    assert (made.one, made.maybe, made.real, made.anything) == (big - 1, -big, float(big), big)
    with pytest.raises(OverflowError):
        echo(tvm_ffi.Shape([big]))


def test_a_registered_class_is_passed_as_a_pointer(monkeypatch):
    class Handle:
        pass

    class Derived(Handle):
        pass

    @py_class
    class Holder(Object):
        pointer: ctypes.c_void_p

    monkeypatch.setitem(core._OPAQUE_PTR_HANDLERS, Handle, lambda handle: 4096)
    assert echo(Handle()).value == Holder(Handle()).pointer.value == 4096
    assert type(echo(Derived())) is Derived


@pytest.mark.parametrize(
    ("given", "canonical"),
    [("float0", "float32"), ("float4_e2m1fn_x2", "float4_e2m1fnx2"), ("bcomplex", "bcomplex32")],
)
def test_other_spellings_of_dtypes(given, canonical):
    assert tvm_ffi.dtype(given) == given and echo(tvm_ffi.dtype(given)) == canonical


def test_a_parsed_dtype_is_a_value():
    parsed = core.DataType("int16x2")
    assert echo(parsed) == str(parsed) == "int16x2" and type(echo(parsed)) is tvm_ffi.dtype
    assert (parsed.type_code, parsed.bits, parsed.lanes, parsed.itemsize) == (0, 16, 2, 4)


def test_new_devices():
    names = {"tpu": 19, "tpu_host": 20, "ascend": 21, "xpu": 14, "oneapi": 14}
    for name, number in names.items():
        assert echo(tvm_ffi.device(name, 1)).dlpack_device_type() == tvm_ffi.DLDeviceType(number)


def test_the_names_of_targets_stand_for_their_devices():
    names = {"c": "cpu", "llvm": "cpu", "test": "cpu", "nvptx": "cuda", "cl": "opencl"}
    assert {name: tvm_ffi.device(name).type for name in names} == names


def test_reserving_changes_no_item():
    items, reserve = tvm_ffi.List([1, 2]), tvm_ffi.get_global_func("ffi.ListReserve")
    for capacity in (100, 1, -1):
        reserve(items, capacity)
        assert items == [1, 2]


def test_a_class_must_derive_from_object_to_be_registered():
    with pytest.raises(TypeError, match=r"must derive from tvm_ffi\.Object"):
        tvm_ffi.register_object("ffi.VisitInterrupt")(type("Plain", (), {}))


def test_moving_a_result_empties_the_one_variable_that_names_it():
    named = tvm_ffi.List([1])
    box = tvm_ffi.List([named])
    moved = tvm_ffi.structural_map(box[0]._move())
    assert named.__chandle__() == 0
    assert box[0] is moved and moved == [1]
