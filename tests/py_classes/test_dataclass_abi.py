"""gen_abi_cpp: C++ that is compiled against the generated header reads the right fields."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import pytest

import tvm_ffi
from support.dataclasses import load_types
from support.native import build_library
from tvm_ffi import Device, Map, Object, Tensor, dtype
from tvm_ffi.dataclasses import Enum, auto, gen_abi_cpp, py_class


@py_class("abi_test.Base")
class Base(Object):
    flag: bool


class Kind(Enum, type_key="abi_test.Kind"):
    rank: int = 0
    plain = auto()


@py_class("abi_test.All")
class All(Base):
    small: bool
    new: int
    real: float
    text: str
    data: bytes
    type: dtype
    device: Device
    others: list[Other]
    maybe: tuple[Other | None, ...]
    pair: tuple[int, str]
    table: Map[str, list[float]]
    either: int | str
    call: Callable[[int], int]
    kind: Kind


@py_class("abi_test.Other")
class Other(Object):
    owners: list[Base]


@py_class("elsewhere.Named")
class Named(Base):
    unseen: int


@py_class('abi_test.<odd "key">\n*/.class.Rest')
class Rest(Object):
    größe: Tensor
    address: ctypes.c_void_p
    anything: Any
    nothing: None
    some: Object
    named: Named
    again: Rest
    lists: dict[int, list[int] | None]
    empty: tuple[()]


@pytest.fixture(scope="module")
def children():
    load_types()
    made = {}
    for name, parent, own in (
        ("Taxed", "Cost", {"tax": float}),
        ("Parcel", "Item", {"urgent": bool}),
    ):
        base = tvm_ffi.register_object(f"dc.{parent}")(type(parent, (Object,), {}))
        made[name] = py_class(f"abi_test.{name}")(type(name, (base,), {"__annotations__": own}))
    return made["Taxed"](3, tax=0.5), made["Parcel"]("a", True, 2, from_=4)


def test_cpp_reads_and_writes_fields_through_the_header(children, tmp_path):
    (tmp_path / "mirror.h").write_text(gen_abi_cpp(["abi_test.*", "dc.Span", "ffi.EnumState"]))
    mirror = tvm_ffi.load_module(
        build_library("py_classes/dataclass_mirror.cc", flags=[f"-I{tmp_path}"])
    )
    plain = [True, False, 3, 0.5, "text", b"data", dtype("int8"), Device("cuda", 1)]
    nested = [[Other([Base(True)])], [None], (1, "b"), {"k": [2]}, "e", lambda n: n + 1, Kind.plain]
    everything = All(*plain, *nested)
    assert list(mirror.read_all(everything)) == [*plain, True, True, "b", 2.0, "e", 2, "plain"]
    assert list(mirror.read_children(*children)) == [3, 0.5, 2, "a", 4, True]
    mirror.rename(everything, "a text of some length")
    assert everything.text == "a text of some length"
    with pytest.raises(TypeError, match=r"abi_test\.All"):
        mirror.read_all(Base(True))


def test_the_header_has_ancestors_in_full_and_other_types_by_name():
    header = gen_abi_cpp("abi_test.*.Rest")
    assert "struct NamedObj : public ::abi_test::BaseObj" in header and "unseen" not in header
    assert "bool flag;" in gen_abi_cpp("elsewhere.Named")
    assert gen_abi_cpp(["abi_test.All", "abi_test.Other"]) == gen_abi_cpp("abi_test.[OA]*")


def test_what_cannot_be_mirrored_is_refused():
    load_types()
    for pattern, message in (
        ("absent.*", r"matches 'absent\.\*'"),
        ("int", "matches 'int'"),
        ("dc.Borrower", r"dc\.Borrower\.text"),
    ):
        with pytest.raises(ValueError, match=message):
            gen_abi_cpp(pattern)
