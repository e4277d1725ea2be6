"""What a field of each annotation accepts, stores and refuses."""

import ctypes
import enum
import re
import types
import typing
from collections import deque
from collections.abc import Callable, Mapping, MutableSequence, Sequence
from fractions import Fraction
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Final, Literal, NewType, TypeVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvm_ffi
from support.dataclasses import copies
from tvm_ffi import Array, Device, Dict, List, Map, Object, Tensor, dtype
from tvm_ffi.dataclasses import IntEnum, StrEnum, asdict, py_class


@py_class("values.Leaf", eq=True)
class Leaf(Object):
    n: int

    @staticmethod
    def __ffi_convert__(value):
        return Leaf(value)


@py_class("values.Twig")
class Twig(Leaf):
    pass


class Unregistered(Leaf):
    pass


class Size(IntEnum, type_key="values.Size"):
    small = 1


class Mode(StrEnum, type_key="values.Mode"):
    fast = "f"


class Text(str, enum.Enum):
    a = "alpha"


class StandsFor:
    def __init__(self, value):
        self.value = value

    def __tvm_ffi_value__(self):
        return self.value


def box_of(annotation):
    body = {"__module__": __name__, "__annotations__": {"v": annotation}}
    return py_class(type("Box", (Object,), body))


@pytest.mark.parametrize(
    ("annotation", "value", "stored"),
    [
        (Any, "text", "text"),
        (Any, {1}, {1}),
        (None, None, None),
        (int, -(2**63), -(2**63)),
        (int, True, 1),
        (int, np.uint8(3), 3),
        (int, StandsFor(StandsFor(3)), 3),
        (float, 2**70, 2.0**70),
        (float, np.float32(0.5), 0.5),
        (float, Fraction(1, 4), 0.25),
        (bool, 2, True),
        (bool, np.True_, True),
        (str, "a\0" * 9, "a\0" * 9),
        (str, Path("a"), "a"),
        (str, Text.a, "alpha"),
        (bytes, bytearray(b"ab"), b"ab"),
        (dtype, "float32", dtype("float32")),
        (dtype, np.dtype("int8"), dtype("int8")),
        (dtype, np.float32, dtype("float32")),
        (Device, "cuda:1", Device("cuda", 1)),
        (list[float], (1, 2.5), List([1.0, 2.5])),
        (list[int], range(2), List([0, 1])),
        (typing.List["Leaf"], [1], List([Leaf(1)])),  # noqa: UP006
        (tuple[int, ...], List([True]), Array([1])),
        (tuple[int, str], [1, "a"], Array([1, "a"])),
        (tuple[()], [], Array([])),
        (tuple, [1, "a"], Array([1, "a"])),
        (dict[str, float], types.MappingProxyType({"a": 1}), Dict({"a": 1.0})),
        (Map[str, list[int]], {"a": [1]}, Map({"a": List([1])})),
        (int | None, None, None),
        (float | str, 1, 1.0),
        (bool | int, 5, 5),
        (int | float, np.float32(1.5), 1.5),
        (Leaf | int, 1, 1),
        (list[int] | list[str], ["a"], List(["a"])),
        (list[int] | Array[int], Array([1]), Array([1])),
        (Object, [1], Array([1])),
        (Leaf, 4, Leaf(4)),
        (Leaf, StandsFor(Leaf(4)), Leaf(4)),
        (Size, 1, Size.small),
        (Mode | None, "f", Mode.fast),
        (Sequence[float], deque([1]), Array([1.0])),
        (MutableSequence[int], np.arange(2), List([0, 1])),
        (Mapping[str, Sequence[int]], {"a": [1]}, Map({"a": Array([1])})),
        (Literal["a", 1, None], "a", "a"),
        (Literal["a", 1, None], None, None),
        (list[Literal[1, 2]], [2], List([2])),
        (Annotated[float, "metres"], 1, 1.0),
        (Text, Text.a, Text.a),
        (HTTPStatus | None, HTTPStatus.OK, HTTPStatus.OK),
        (Final[float], 1, 1.0),
        (NewType("Id", int), True, 1),
        (TypeVar("T", bound=float), 1, 1.0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_value_is_stored_as_what_it_means(annotation, value, stored):
    box = box_of(annotation)(value)
    assert type(box.v) is type(stored) and box.v == stored
    box.v = value
    assert type(box.v) is type(stored) and box.v == stored


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (None, 0, "Box.v must be None, got int"),
        (int, 1.0, "Box.v must be int, got float"),
        (int, None, "Box.v must be int, got None"),
        (float, "1", "Box.v must be float, got str"),
        (str, b"a", "Box.v must be str, got bytes"),
        (str, 2**70, "Box.v must be str, got int"),
        (dtype, "float33x", "Box.v must be dtype, got str"),
        (Device, "abacus", "Box.v must be Device, got str"),
        (Tensor, [1.0], "Box.v must be Tensor, got list"),
        (Callable, 1, "Box.v must be Callable, got int"),
        (list[str], "abc", "Box.v must be List[str], got str"),
        (list[list[int]], [[1], [2, "3"]], "Box.v[1][1] must be int, got str"),
        (list[int] | None, [1, None], "Box.v[1] must be int, got None"),
        (tuple[int, int], [1], "Box.v must be tuple[int, int], got list (of length 1)"),
        (dict[str, int], {"a": 1.5}, "Box.v['a'] must be int, got float"),
        (dict[str, int], {1: 1}, "A key of Box.v must be str, got int"),
        (int | str, 1.5, "Box.v must be int | str, got float"),
        (Object, None, "Box.v must be Object, got None"),
        (Object, "a string of some length", "Box.v must be Object, got str"),
        (Twig, Leaf(1), "Box.v must be values.Twig, got Leaf"),
        (Leaf, "x", "Box.v must be values.Leaf, got str (Leaf.n must be int, got str)"),
        (Literal["a", 1], "b", "Box.v must be Literal['a', 1], got 'b'"),
        (Literal[1], 1.0, "Box.v must be Literal[1], got float"),
        (Text, HTTPStatus.OK, "Box.v must be Text, got"),
        (Size, 2, "2 is not a member of Size"),
        (Size, "small", "Box.v must be values.Size, got str"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_wrong_value_is_refused_with_its_place(annotation, value, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        box_of(annotation)(value)


def test_a_refused_assignment_leaves_the_old_value():
    leaf = Leaf(1)
    for value, error in (("2", TypeError), (2**63, OverflowError)):
        with pytest.raises(error, match=r"\bn\b"):
            leaf.n = value
    assert leaf.n == 1


def test_native_code_is_checked_too():
    with pytest.raises(TypeError, match=r"Leaf\.n must be int"):
        tvm_ffi.get_global_func("ffi.MakeObjectFromPackedArgs")("values.Leaf", "n", "one")


def test_tensors_functions_and_pointers_are_stored_natively():
    array = np.arange(3.0)
    for annotation in (Tensor, np.ndarray):
        assert box_of(annotation)(array).v.data_ptr() == array.ctypes.data
    assert box_of(Callable[[int], Sequence])(lambda n: n + 1).v(1) == 2
    assert box_of(ctypes.c_void_p)(ctypes.c_void_p(16)).v.value == 16
    assert box_of(ctypes.c_void_p)(None).v.value is None


def test_what_fits_is_stored_itself():
    for annotation, value in [
        (list[int], List([1])),
        (list[list[str]], List([List(["a string of some length"])])),
        (Dict[str, Leaf], Dict({"a": Twig(1)})),
        (tuple[int, dtype], Array([1, dtype("int8")])),
        (Leaf, Unregistered(1)),
    ]:
        assert box_of(annotation)(value).v is value
    integers = List([1])
    assert box_of(list[float])(integers).v is not integers and type(integers[0]) is int


def test_keys_that_python_would_merge_stay_apart():
    mixed = Dict()
    mixed[1], mixed[True] = 1, 2
    assert list(box_of(dict[Any, float])(mixed).v.values()) == [1.0, 2.0]


Endless = list["Endless"]


@pytest.mark.parametrize(
    "annotation",
    [
        *(set[int], Sequence[set[int]], Literal[1.5j], Annotated[complex, 1], tvm_ffi.Shape),
        *(Unregistered, dict[int], 3, "list[", Endless),
    ],
    ids=str,
)
def test_an_unsupported_annotation_names_its_field(annotation):
    with pytest.raises(TypeError, match=r"Box\.v: "):
        box_of(annotation)


SCALARS = {
    bool: st.booleans(),
    int: st.integers(-(2**63), 2**63 - 1),
    float: st.floats(allow_nan=False),
    str: st.text(),
    bytes: st.binary(),
    dtype: st.sampled_from(["int8", "float32"]).map(dtype),
    Device: st.integers(0, 7).map(lambda index: Device("cuda", index)),
}
TYPED = st.recursive(
    st.sampled_from(list(SCALARS.items())),
    lambda inner: (
        inner.map(lambda t: (list[t[0]], st.lists(t[1], max_size=3)))
        | inner.map(lambda t: (tuple[t[0], ...], st.lists(t[1], max_size=3)))
        | inner.map(lambda t: (dict[str, t[0]], st.dictionaries(st.text(), t[1], max_size=3)))
        | inner.map(lambda t: (t[0] | None, st.none() | t[1]))
    ),
    max_leaves=3,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(TYPED, max_size=4), min_size=1, max_size=3), st.data())
def test_any_hierarchy_of_fields_keeps_its_values_through_every_copy(levels, data):
    cls, values = Object, {}
    for depth, typed in enumerate(levels):
        own = {f"f{depth}_{i}": each for i, each in enumerate(typed)}
        annotations = {name: annotation for name, (annotation, _) in own.items()}
        cls = py_class(type(f"Level{depth}", (cls,), {"__annotations__": annotations}))
        values |= {name: data.draw(strategy) for name, (_, strategy) in own.items()}
    made = cls(**values)
    for each in (made, *copies(made)):
        assert type(each) is cls and asdict(each) == values
