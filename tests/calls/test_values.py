"""What each kind of Python value becomes on its way through a native function."""

import collections
import ctypes
import enum
import fractions
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvm_ffi
from support.samples import load_calls
from tvm_ffi import Device, dtype


def with_method(name, result):
    return type("Provider", (), {name: lambda self: result})()


class Colour(enum.IntEnum):
    RED = 3


PLAIN = [None, True, False, 0, -1, 2**30, -(2**63), 2**63 - 1, 0.5, math.inf]
TEXTS = ["", "1234567", "12345678", "a\0b" * 9, "é", "雪" * 40, b"", b"\xff\0", b"long bytes \xff"]


@pytest.mark.parametrize("value", PLAIN + TEXTS, ids=ascii)
def test_plain_values_come_back_equal_and_of_their_exact_type(calls, value):
    for back in (calls.echo(value), calls.echo([value])[0], calls.apply(lambda: value)):
        assert back == value
        assert type(back) is type(value)


@pytest.mark.parametrize(
    ("given", "meaning"),
    [
        (np.True_, True),
        (np.int8(-3), -3),
        (np.uint64(2**63 - 1), 2**63 - 1),
        (np.float32(0.5), 0.5),
        (np.float64(0.25), 0.25),
        (np.str_("text"), "text"),
        # All scalars have this method in NumPy 2.6.
        (type("Exporting", (np.float32,), {"__dlpack__": None})(1.5), 1.5),
        (Colour.RED, 3),
        (fractions.Fraction(1, 4), 0.25),
        (bytearray(b"mutable bytes"), b"mutable bytes"),
        (Path("a/b"), "a/b"),
        (np.float32, dtype("float32")),
        (np.dtype("bool"), dtype("bool")),
        (np.dtype("complex64"), dtype("complex64")),
        (with_method("__index__", 4), 4),
        (with_method("__tvm_ffi_int__", 5), 5),
        (with_method("__tvm_ffi_float__", 1.5), 1.5),
        (with_method("__tvm_ffi_value__", with_method("__tvm_ffi_value__", "deep")), "deep"),
        (with_method("__dlpack_data_type__", (2, 16, 4)), dtype("float16x4")),
        (with_method("__dlpack_device__", (2, 1)), Device("cuda:1")),
        (tvm_ffi.Shape([2, np.int64(3)]), tvm_ffi.Shape((2, 3))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ordinary_values_are_accepted_as_what_they_mean(calls, given, meaning):
    for back in (calls.echo(given), calls.echo((given,))[0]):
        assert back == meaning
        assert type(back) is type(meaning)


def test_torch_and_ml_dtypes_values_are_accepted(our_calls):
    torch = pytest.importorskip("torch")
    ml_dtypes = pytest.importorskip("ml_dtypes")
    assert our_calls.echo_device(torch.device("cpu")) == Device("cpu")
    assert our_calls.echo_device(torch.device("cuda", 2)) == Device("cuda:2")
    assert our_calls.sum(torch.Size([2, 3])) == 5
    for name in ("bool", "int8", "bfloat16", "float8_e4m3fn", "float64"):
        assert our_calls.echo_dtype(getattr(torch, name)) == name
    assert our_calls.echo_dtype(torch.float4_e2m1fn_x2) == tvm_ffi.float4_e2m1fnx2
    assert our_calls.echo_dtype(ml_dtypes.int4) == "int4"
    assert our_calls.echo(ml_dtypes.bfloat16(1.5)) == 1.5
    with pytest.raises(ValueError, match=r"torch\.qint8 has no DLPack equivalent"):
        our_calls.echo(torch.qint8)


def test_strings_stand_for_dtypes_and_devices(our_calls):
    assert our_calls.echo_dtype("f16") == tvm_ffi.float16
    assert our_calls.echo_device("cuda:1") == Device("cuda", 1)


@pytest.mark.parametrize(
    "given",
    [
        ctypes.c_void_p(64),
        with_method("__tvm_ffi_opaque_ptr__", 64),
        with_method("__cuda_stream__", (0, 64)),
    ],
)
def test_pointers_come_back_as_c_void_p(calls, given):
    assert calls.echo(given).value == 64
    assert calls.echo(ctypes.c_void_p()).value is None


def test_sequences_become_arrays_and_dicts_become_maps(calls):
    point = collections.namedtuple("Point", "x y")(1, 2)
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    assert [calls.sum(each) for each in ([1, 2], (1, 2), range(3), point)] == [3] * 4
    assert list(calls.echo(ordered)) == ["b", "a"]
    assert type(calls.echo([])) is tvm_ffi.Array
    assert type(calls.echo({})) is tvm_ffi.Map


def test_an_object_can_stand_for_a_wrapper(calls):
    array = tvm_ffi.Array([1])

    class Convertible(tvm_ffi.ObjectConvertible):
        def asobject(self):
            return array

    assert calls.echo(Convertible()) is array
    assert calls.echo(with_method("__tvm_ffi_object__", array)) is array
    with pytest.raises(NotImplementedError, match="asobject"):
        calls.echo(tvm_ffi.ObjectConvertible())


@pytest.mark.parametrize("value", [object(), {1}, 1j, ..., ctypes.c_int(1), np.datetime64("now")])
def test_other_values_travel_as_themselves(calls, value):
    assert calls.key_of(value) == "ffi.OpaquePyObject"
    assert calls.echo(value) is value
    assert tvm_ffi.convert([value])[0] is value


def test_a_class_that_gains_a_protocol_is_passed_by_it(our_calls):
    class Late:
        pass

    assert our_calls.key_of(Late()) == "ffi.OpaquePyObject"
    Late.__index__ = lambda self: 9
    assert our_calls.echo(Late()) == 9


def test_text_that_is_not_utf8_survives_both_ways(our_calls):
    name = os.fsdecode(b"caf\xe9 au lait")
    assert our_calls.length(name) == 12
    assert our_calls.echo(name) == name == our_calls.text_of(b"caf\xe9 au lait")
    with pytest.raises(UnicodeEncodeError):
        our_calls.echo("\ud800")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("take_i32", 2**32 + 5, r"take_i32\(\): argument #0 must fit in int32, got 4294967301"),
        ("take_u8", -1, r"take_u8\(\): argument #0 must fit in uint8, got -1"),
        ("take_i32", np.uint64(2**63), "argument #0: an int does not fit in 64 bits"),
        ("take_i32", 10**5000, "argument #0: an int does not fit in 64 bits"),
    ],
    ids=range(4),
)
def test_narrowing_raises_and_names_the_argument(our_calls, name, value, message):
    with pytest.raises(OverflowError, match=message):
        our_calls[name](value)


def test_a_wrong_value_is_told_in_pythons_terms(our_calls):
    with pytest.raises(TypeError, match=r"^add\(\): argument #0 must be int, got str$"):
        our_calls.add("1", 2)
    with pytest.raises(TypeError, match=r"#1 must be int, got numpy\.ndarray$"):
        our_calls.add(1, np.ones(2))
    with pytest.raises(TypeError, match=r"must be Array\[int\], got list\[index 1: str\]"):
        our_calls.sum([1, "a"])
    with pytest.raises(TypeError, match=r"^add\(\) takes 2 arguments, got 3$"):
        our_calls.add(1, 2, 3)


def test_a_library_without_metadata_gets_the_same_message():
    with pytest.raises(TypeError, match=r"^add\(\): argument #0 must be int, got str$"):
        load_calls("reference").add("1", 2)


def test_a_call_takes_any_number_of_arguments(calls):
    values = [*range(500), "a longer string", np.ones(1), [1]]
    assert calls.apply(lambda *args: len(args), *values) == len(values)


def test_kept_arguments_outlive_their_call(calls):
    text = "".join(["a longer ", "string"])
    for value in (text, text.encode(), list(range(100))):
        calls.keep(value)
        for other in ("another long string", b"other long bytes", [7] * 100):
            calls.ignore(other)
        assert calls.kept() == value


def test_values_that_never_end_raise_recursion_error(our_calls):
    loop = [0] * 1000
    loop.append({"again": loop})
    deep = []
    for _ in range(1_000_000):
        deep = [deep]
    mirror = type("Mirror", (), {"__tvm_ffi_value__": lambda self: self})()
    for value in (loop, deep, mirror):
        with pytest.raises(RecursionError):
            our_calls.echo(value)


def test_shared_lists_are_converted_once(our_calls):
    diamonds = [1]
    for _ in range(60):
        diamonds = [diamonds, diamonds]
    inner = our_calls.echo(diamonds)[0][0]
    assert inner[0] is inner[1]


def test_a_list_that_shrinks_while_it_is_converted_is_safe(our_calls):
    class Saboteur:
        def __index__(self):
            values.clear()
            return 1

    values = [Saboteur(), *(str(n) * 9 for n in range(50))]
    try:
        assert len(our_calls.echo(values)) == 51
    except RuntimeError as error:
        assert "changed size" in str(error)


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text() | st.binary()
trees = st.recursive(
    scalars | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


def plain(value):
    if isinstance(value, tvm_ffi.Array):
        return [plain(item) for item in value]
    if isinstance(value, tvm_ffi.Map):
        return {key: plain(item) for key, item in value.items()}
    return value


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(trees)
def test_any_tree_of_values_survives_a_round_trip(tree):
    assert repr(plain(load_calls().apply(lambda value: value, tree))) == repr(tree)


def test_convert_gives_the_native_form():
    convert, core = tvm_ffi.convert, tvm_ffi.core
    kinds = [([1], tvm_ffi.Array), ({}, tvm_ffi.Map), ("a", core.String), (b"a", core.Bytes)]
    kinds += [(len, tvm_ffi.Function), (np.ones(1), tvm_ffi.Tensor), (np.dtype("i1"), dtype)]
    kinds += [(KeyError("k"), core.Error), ({1}, core.OpaquePyObject), (Device("cpu"), Device)]
    for value, cls in kinds:
        assert type(convert(value)) is cls
        assert convert(converted := convert(value)) is converted
    assert convert({1}).pyobject() == {1}
    assert type(pickle.loads(pickle.dumps(convert("a")))) is str
    assert type(pickle.loads(pickle.dumps(convert(b"a")))) is bytes


def test_dtype_describes_its_elements():
    vector = dtype("float16x4")
    assert (vector.type_code, vector.bits, vector.lanes, vector.itemsize) == (2, 16, 4, 8)
    assert vector.with_lanes(1) == tvm_ffi.float16 == "float16"
    assert dtype("float") != dtype("float32")
    assert repr(pickle.loads(pickle.dumps(vector))) == "dtype('float16x4')"
    assert [tvm_ffi.bool.is_bool, tvm_ffi.uint8.is_integer, tvm_ffi.float8_e5m2.is_float] == [1] * 3
    assert [tvm_ffi.int8.is_float, tvm_ffi.bool.is_integer, tvm_ffi.int8.is_handle] == [0] * 3
    assert dtype._NUMPY_DTYPE_TO_STR[np.dtype("f4")] == "float32"
    assert dtype("int8xvscalex4").lanes == -4
    with pytest.raises(ValueError, match="no fixed size"):
        dtype("int8xvscalex4").itemsize  # noqa: B018
    with pytest.raises(ValueError, match="floaty"):
        dtype("floaty")


def test_device_is_a_value():
    spellings = [("cuda:1",), ("cuda", 1), (2, np.int32(1)), ("cuda:1 -arch=sm_90", 5)]
    devices = {tvm_ffi.device(*spelling) for spelling in spellings}
    assert devices == {pickle.loads(pickle.dumps(Device(tvm_ffi.DLDeviceType.kDLCUDA, 1)))}
    (only,) = devices
    assert (str(only), repr(only)) == ("cuda:1", "device(type='cuda', index=1)")
    assert only != Device("cuda")
    for text in ("gpu", "cuda:", "cuda:-1", "cuda:1:2"):
        with pytest.raises(ValueError, match="is not a device"):
            Device(text)
    with pytest.raises(TypeError):
        Device("cuda", 1.5)
