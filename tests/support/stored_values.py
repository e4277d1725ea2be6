"""The values behind tests/fixtures, which promise that stored data keeps opening.

`python -m support.stored_values FOLDER` stores them with whichever `tvm_ffi` is on the path. A
fixture is never written again: a new release or a new value gets a new file.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import tvm_ffi
from support import graph_ir as ir
from tvm_ffi.access_path import AccessPath
from tvm_ffi.serialization import to_json_graph_str


class Tagged(ir.Add):
    """A subclass that native code knows nothing of."""


def program():
    x, i = ir.Var("x", tvm_ffi.dtype("float32")), ir.Axis("i")
    shared = ir.Call("größe", [x, i, ir.const(-7)], {"layout": ir.Layout.columns})
    attributes = tvm_ffi.Dict({"bits": ir.Width.word, 2.5: tvm_ffi.List([None, True, b"\xff" * 9])})
    extras = [attributes, tvm_ffi.device("cuda", 1), tvm_ffi.Shape((2, 3)), ir.Span(3, 14)]
    return ir.Func([x], ir.Loop(i, 8, 0.1, "outer", [ir.Add(shared, shared), *extras]))


def common_values():
    """What the reference can pickle too."""
    return {
        "program": program(),
        "dtype": tvm_ffi.dtype("float16x4"),
        "device": tvm_ffi.device("cuda", 3),
        "shape": tvm_ffi.Shape((2, 3, 5)),
        "string": tvm_ffi.convert("a string that is long"),
        "bytes": tvm_ffi.convert(b"bytes that are long"),
        "array": tvm_ffi.Array([1, "two"]),
        "list": tvm_ffi.List([1.5]),
        "map": tvm_ffi.Map({"a": [1]}),
        "dict": tvm_ffi.Dict({1: None}),
        "member": ir.Layout.columns,
        "path": AccessPath.root().attr("body").array_item(2),
        "empty": ir.Add.__new__(ir.Add),
    }


def own_values():
    """What only Tether pickles."""
    cycle = Tagged(None, {1, 2})
    cycle.lhs, cycle.tag = [cycle], "seven"
    return {
        "cycle": cycle,
        "tensor": tvm_ffi.from_dlpack(np.arange(6, dtype=np.int16).reshape(2, 3)),
        "error": tvm_ffi.core.Error("KeyError", "gone", ""),
        "global": tvm_ffi.get_global_func("gir.twice"),
        "callback": tvm_ffi.convert(abs),
        "missing": tvm_ffi.core.MISSING,
    }


def store(folder):
    side = "reference" if ir.ON_REFERENCE else "tether"
    stem = f"{folder}/{side}-{tvm_ffi.__version__}"
    values = common_values() | ({} if ir.ON_REFERENCE else own_values())
    Path(f"{stem}.json").write_text(to_json_graph_str(program()) + "\n", encoding="utf-8")
    Path(f"{stem}.pickle").write_bytes(pickle.dumps(values, 4))


if __name__ == "__main__":
    import_module("support.stored_values").store(sys.argv[1])
