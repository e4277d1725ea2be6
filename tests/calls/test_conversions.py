"""Stand-ins for declared types, and the standard C++ types and exceptions."""

import array
import copy
import ctypes
import enum
import pickle
from collections import ChainMap, UserList, UserString, deque
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import tvm_ffi
from support.kernels import declared, layers
from support.standard_types import call, class_of
from tvm_ffi import List, Shape
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str


class Colour(enum.Enum):
    BLUE = 2
    NAMED = "teal"


def read_only(values):
    made = np.array(values)
    made.flags.writeable = False
    return made


CONVERTED = [
    ("int", np.array(5), 5),
    ("int", read_only(5), 5),
    ("int", tvm_ffi.from_dlpack(np.array(5)), 5),
    ("float", np.array(2.5, "float32"), 2.5),
    ("int", ctypes.c_int(3), 3),
    ("float", Decimal("2.5"), 2.5),
    ("float", 2**70, float(2**70)),
    ("bool", np.array(True), True),
    ("uint", 2**63, 2**63),
    ("uint", np.uint64(2**64 - 1), 2**64 - 1),
    ("uints", [1, 2**64 - 1], [1, 2**64 - 1]),
    ("colour", Colour.BLUE, 2),
    ("str", Colour.NAMED, "teal"),
    ("str", UserString("text"), "text"),
    ("bytes", memoryview(b"abc"), b"abc"),
    ("bytes", ctypes.create_string_buffer(b"ab"), b"ab\0"),
    ("bytes", (ctypes.c_ubyte * 2)(1, 2), b"\1\2"),
    ("vector", deque([1, 2.5]), [1.0, 2.5]),
    ("vector", UserList([Decimal(1)]), [1.0]),
    ("vector", np.arange(4)[::-2], [3.0, 1.0]),
    ("vector", array.array("f", [1.5]), [1.5]),
    ("vector", (ctypes.c_double * 2)(1, 2), [1.0, 2.0]),
    ("vector", [np.array(1.0)], [1.0]),
    ("vector", Shape([2, 3]), [2.0, 3.0]),
    ("matrix", read_only([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
    ("matrix", [np.arange(2), deque()], [[0, 1], []]),
    ("array", List([1, 2]), [1, 2]),
    ("list", np.array(["a", "b"]), ["a", "b"]),
    ("deque", range(2), [0, 1]),
    ("set", {3, 1}, [1, 3]),
    ("set", [1, 1], [1]),
    ("unordered_set", {"a": 0}.keys(), ["a"]),
    ("pair", (1, "a"), [1, "a"]),
    ("map", MappingProxyType({"a": deque([1])}), {"a": [1]}),
    ("map", ChainMap({"a": [1]}, {"b": []}), {"a": [1], "b": []}),
    ("shape", np.array([2, 3]), (2, 3)),
    ("view", "a\0b", "\0b"),
    ("view", "a text that is not short", " text that is not short"),
    ("path", Path("/a"), "/a/x"),
    ("path", b"/a", "/a/x"),
    ("complex", 1 + 2j, -3 + 4j),
    ("complex", np.complex64(2j), -4 + 0j),
    ("complex", 3, 9 + 0j),
    ("millis", timedelta(days=-3, microseconds=5000), timedelta(days=-3, microseconds=5000)),
    ("millis", 0.3, timedelta(milliseconds=300)),
    ("millis", np.timedelta64(5_000_000, "ns"), timedelta(milliseconds=5)),
    ("millis", np.timedelta64(-1500, "ms"), timedelta(seconds=-1.5)),
    ("millis", np.array(np.timedelta64(400 * 365, "D")), timedelta(days=400 * 365)),
    ("hours", timedelta(minutes=90), 1.5),
    ("later", datetime(2020, 1, 2, 3, 4, 5, 6), datetime(2020, 1, 2, 3, 4, 6, 6)),
    ("later", datetime(1970, 1, 1, tzinfo=timezone.utc), datetime.fromtimestamp(1)),
    ("tuple", 1, [1, "text"]),
    ("bool_or_float", 5, 5.0),
]


@pytest.mark.parametrize(("name", "given", "expected"), CONVERTED, ids=[c[0] for c in CONVERTED])
def test_a_parameter_converts(name, given, expected):
    result = call(name, given)
    assert result == expected
    assert isinstance(expected, (list, dict, tuple)) or type(result) is type(expected)


REFUSED = [
    ("int", np.array(1.5), TypeError),
    ("int", np.array([1]), TypeError),
    ("int", Decimal("1.5"), TypeError),
    ("int", np.ma.masked_array(1, mask=True), (TypeError, BufferError)),
    ("int", np.timedelta64(5, "ns"), TypeError),
    ("int", ctypes.c_void_p(8), TypeError),
    ("millis", np.timedelta64("NaT"), TypeError),
    ("vector", tvm_ffi.from_dlpack(np.ones(2, "c8")), TypeError),
    ("int", 2**63, OverflowError),
    ("uint", 2**64, OverflowError),
    ("uints", [-(2**63) - 1], OverflowError),
    ("float", 1j, TypeError),
    ("float", UserString("1.5"), TypeError),
    ("bytes", np.uint8(3), TypeError),
    ("bytes", np.array(3, "u1"), TypeError),
    ("vector", memoryview(np.ones(2, ">f8")), BufferError),
    ("float", 10**400, OverflowError),
    ("colour", Colour.NAMED, TypeError),
    ("vector", {1.0}, TypeError),
    ("vector", iter([1.0]), TypeError),
    ("vector", deque(["a"]), TypeError),
    ("vector", np.zeros((2, 2)), TypeError),
    ("list", "ab", TypeError),
    ("nanos", timedelta(days=10**6), OverflowError),
    ("millis", float("nan"), OverflowError),
]


@pytest.mark.parametrize(("name", "given", "error"), REFUSED, ids=[c[0] for c in REFUSED])
def test_a_conversion_that_would_lose_something_is_refused(name, given, error):
    with pytest.raises(error):
        call(name, given)


def test_a_refused_stand_in_is_called_by_its_own_class():
    with pytest.raises(TypeError, match=r"got collections\.deque\[index 1: str\]"):
        call("vector", deque([1, "a"]))


def test_a_torch_scalar_converts_unless_it_needs_a_gradient():
    torch = pytest.importorskip("torch")
    assert call("float", torch.tensor(1.5)) == 1.5
    with pytest.raises((TypeError, BufferError, RuntimeError)):
        call("float", torch.tensor(1.5, requires_grad=True))


def test_stand_ins_work_with_either_headers_and_any_stays_as_it_is(calls):
    assert calls.add(np.array(2), Colour.BLUE) == 4
    queue = deque([1])
    assert calls.echo(queue) is queue and calls.echo(Colour.BLUE) is Colour.BLUE
    with pytest.raises(OverflowError, match=r"add\(\): argument #1: an int does not fit"):
        calls.add(1, 2**64)


def test_an_exact_type_beats_a_conversion():
    values = [True, 0.5, 2**53 + 1, tvm_ffi.int8, "int8", None]
    assert [call("which", value) for value in values] == list(range(6))
    assert call("which", np.array(3)) == 2
    assert [call("which_list", items) for items in ([1.0], [1], [1, 2.0])] == [0, 1, 0]
    assert call("both", np.array(1), np.array(2)) == "ffi.Tensor"
    pick = class_of("Picker").pick
    assert pick(np.array(1), np.array(2)) == "tensor"
    assert (pick(Colour.BLUE, np.array(2)), pick(deque([1]), 2)) == ("ints", "array")


def test_a_body_runs_once_when_a_call_within_it_is_refused():
    runs = []

    def inner(n):
        runs.append(n)
        call("apply", "wrong", inner)

    with pytest.raises(TypeError, match="must be int, got str"):
        call("apply", np.array(1), inner)
    assert runs == [1]


def test_a_body_runs_once_when_it_throws_an_earlier_refusal():
    with pytest.raises(TypeError) as earlier:
        call("which_of_two", 1, "wrong")
    runs = List()
    with pytest.raises(TypeError, match="which_of_two"):
        call("rethrow", earlier.value.__tvm_ffi_error__, np.float32(1), runs)
    assert runs == [1]


def test_a_stand_in_does_not_change_the_values_beside_it():
    for number in (1, np.array(1)):
        assert [call("which_of_two", v, number) for v in (2**63 + 1, tvm_ffi.int8)] == [1, 3]
    assert call("which_items", [tvm_ffi.int8]) == call("which_items", deque([tvm_ffi.int8])) == 1


def test_a_call_that_has_taken_a_moved_object_names_the_stand_in():
    with pytest.raises(TypeError, match=r"argument #1 must be int, got numpy\.ndarray"):
        call("take", List([1])._move(), np.array(1))


def test_a_declared_kernel_takes_stand_ins_and_still_allocates():
    x = np.array([[3, 9, 5]], "f4")
    for k in (np.array(2), read_only(2), Colour.BLUE):
        assert layers().top_k(x, k)[0].tolist() == [[9, 5]]
    w = np.ones(3, "f4")
    assert declared().affine(x, w, gain=Decimal(2)).tolist() == [[6, 18, 10]]
    with pytest.raises(TypeError, match="'k' must be int"):
        layers().top_k(x, np.array(1.5))


def test_fields_and_constructors_take_stand_ins():
    assert class_of("Picker")(np.array(3)).size == 3
    status = class_of("Status")
    record = class_of("Record")(200, 2**63, weights=np.ones(2))
    assert record.status is status.ok and (record.mask, record.weights) == (2**63, [1.0, 1.0])
    record.status, record.weights, record.phase = 0, deque([2]), 1j
    assert record.status is status.none and (record.weights, record.phase) == ([2.0], 1j)
    with pytest.raises(TypeError, match=r"Record\.status"):
        record.status = 404
    with pytest.raises(OverflowError, match=r"Record\.mask"):
        record.mask = 2**64
    assert call("int", status.ok) == 200


def test_boxed_values_survive_every_copy():
    held = call("boxes")
    assert held == [1 + 2j, timedelta(seconds=-1.5)]
    for made in (
        copy.deepcopy(held),
        pickle.loads(pickle.dumps(held)),
        from_json_graph_str(to_json_graph_str(held)),
    ):
        assert list(made) == [1 + 2j, timedelta(seconds=-1.5)] and made == held
    assert 1 + 2j in held


@pytest.mark.parametrize(
    ("what", "error"),
    [("overflow", OverflowError), *((what, ValueError) for what in ("domain", "length", "range"))],
)
def test_a_standard_exception_is_also_a_runtime_error(what, error):
    with pytest.raises(error, match=r"^too much$") as caught:
        call("throw", what)
    again = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(again, RuntimeError) and again.__tvm_ffi_error__.message == "too much"


def test_a_nested_exception_keeps_its_cause():
    with pytest.raises(ValueError, match="cannot save\nCaused by: the disk is full"):
        call("throw", "nested")


def test_an_overload_says_why_an_item_did_not_convert():
    assert call("count_dtypes", ["int8", "float32"]) == 2
    with pytest.raises(TypeError, match=r"(?s)No matching overload.*#0: unknown dtype `bogus`"):
        call("count_dtypes", ["bogus"])


def test_a_field_that_only_views_its_text_cannot_be_set():
    label = class_of("Label")()
    with pytest.raises(TypeError, match="nothing would own its text"):
        label.text = "other"
    assert label.text == copy.deepcopy(label).text == "fixed"
