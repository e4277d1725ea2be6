from __future__ import annotations

from pathlib import Path

import tvm_ffi
from tvm_ffi.dataclasses import IntEnum, field, py_class

LIB = tvm_ffi.load_module(Path(__file__).parents[1] / "libplain.so")
rank = LIB.rank
tvm_ffi.init_ffi_api("plain", __name__)


@tvm_ffi.register_object("plain.Node")
class Node(tvm_ffi.Object):
    """Part of a tree."""

    def label(self, prefix: str = "#") -> str:
        return f"{prefix}{self.id}"


@tvm_ffi.register_object("plain.Leaf")
class Leaf(Node):
    pass


@py_class("sample.Branch", order=True, eq=True)
class Branch(tvm_ffi.Object):
    children: list[Node]
    name: str = field(default="", frozen=True)


class Color(IntEnum, type_key="sample.Color"):
    RED = 1


@tvm_ffi.register_global_func("sample.double")
def double(n: int) -> int:
    return 2 * n
