"""Calls that run, and that a type checker must accept with these very result types."""

import array
import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import forms
import numpy as np
import plain
from typing_extensions import assert_type

import tvm_ffi
from tvm_ffi import Array, Device, Dict, Function, List, Map, Shape, Tensor
from tvm_ffi.core import Error

x = np.ones(3, np.float32)
forms.axpy(x, np.zeros(3, np.float32))
forms.axpy(tvm_ffi.from_dlpack(x), y=array.array("f", [0, 0, 0]), a=np.float32(3))
assert_type(forms.rank(memoryview(array.array("i", [1]))), int)
assert_type(forms.masked(np.ones(2, np.bool_)) or forms.masked(None) or forms.masked(), bool)
assert_type(forms.tensor(x), Tensor)
assert_type(forms.tensors([x, x]), Array[Tensor])
assert_type(forms.tensors([]), Array[Tensor])

assert_type(forms.add(np.int64(1), b=True), int)
assert_type(forms.flag(np.True_), bool)
assert_type(forms.text(Path("a")), str)
assert_type(forms.data(bytearray(b"a")), bytes)
assert_type(forms.anything(object()), Any)
assert_type(forms.pointer(None), ctypes.c_void_p)
assert_type(forms.element("float32"), tvm_ffi.dtype)
forms.element(np.float32)
forms.element(x.dtype)
forms.element(tvm_ffi.int8)
assert_type(forms.place("cpu:0"), Device)
forms.place(tvm_ffi.device("cpu"))
assert_type(forms.shape(x.shape), Shape)
assert_type(forms.module(forms.LIB), tvm_ffi.Module | None)
forms.boxed([1])
forms.boxed(forms.Pixel())
forms.raw("a", b"b", x)
forms.defaults(dtype=np.int8, axes=range(2))

numbers = [1.0, 2.0]
assert_type(forms.list(numbers), List[float])
forms.list(forms.list((1, 2)))
table = {"a": [1]}
assert_type(forms.forms_table(table), Map[str, Array[int]])
forms.forms_table(forms.forms_table(table))
assert_type(forms.cache({1: None}), Dict[int, Any])
number, word = forms.pair((1, "a"))
assert_type(number, int)
assert_type(word, str)
forms.pair(forms.pair([1, "a"]))
assert_type(forms.either("a"), int | str)
assert_type(forms.vector([1, None]), Array[int | None])
assert_type(forms.array((1, 2, 3)), Array[float])
assert_type(forms.array(x), Array[float])
assert_type(forms.tuple((True, "a"))[1], float | str)
assert_type(forms.hashed({1: True}), Map[int, bool])
assert_type(forms.consume([1]), Array[int])
assert_type(forms.attempt(False), int | Error)

assert_type(forms.apply(lambda n: n / 2), float)
forms.notify(lambda text: text.upper())
forms.notify(None)
assert_type(forms.function(print), Function)
size: Callable[[str, list[float]], int] = forms.callback(lambda text, items: len(text) + len(items))
assert size("ab", [1.0]) == 3
assert forms.count(1, "a") == forms.bare(1, "a") == 2
assert forms.lambda_(from_=2, in_=5) == 3
assert forms.two_words() == 2

point = forms.Point(1, y=2)
forms.Point(name="origin")
point.x = np.float32(2)
assert_type(point.x, float)
assert_type(point.dot(forms.Pixel(color=1)), float)
assert_type(point.scale(2), int)
assert_type(point.scale(factor=0.5), float)
assert_type(forms.Point.on_axis(), forms.Point)
assert_type(forms.Pixel().norm("max"), str)
assert_type(forms.Pixel().Point(), forms.Point)
assert forms.Pixel().import_() == forms.Pixel().__dict___ == 255
assert_type(forms.open(), forms.Handle)

edge = forms.Edge(from_=4, end=point, dtype="int8")
edge.from_ += 1
edge.dtype = "float16"
edge.labels.append("a")
assert_type(edge.dtype, tvm_ffi.dtype)
assert (edge.from_, edge.weight, edge.dtype) == (5, 1, "float16")

assert_type(forms.Level.get("low"), forms.Level)
assert (forms.Level.None_.name, forms.Level.name_.name) == ("None", "name")
assert assert_type(forms.Status(200), forms.Status) is forms.Status.ok
forms.add.release_gil = forms.tensor.release_gil = False
exported: Function = forms.add


def reason(status: forms.Status) -> str:
    match status:
        case forms.Status.ok:
            return "fine"
        case forms.Status.missing:
            return "gone"


assert reason(forms.Status.missing) == "gone"
assert forms.code(forms.Status.ok) == forms.Status.ok.value == 200


class Double(forms.Cost):
    def of(self, n: int) -> float:
        return 2 * super().of(n)


assert Double().of(2) == 4

assert_type(plain.rank(x), int)
assert_type(plain.lengths(["ab"]), Map[str, int])
assert_type(plain.Leaf("abc").scaled(2), float)
assert_type(plain.id_of(plain.Node(id=1)), int)
