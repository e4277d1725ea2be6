"""What the tests of dataclasses and enums share."""

import copy
import functools
import pickle

import tvm_ffi
from support.native import build_library
from tvm_ffi.serialization import from_json_graph_str, to_json_graph_str


@functools.cache
def load_types():
    """Register the types and globals whose names start with `dc.`."""
    return tvm_ffi.load_module(build_library("py_classes/dataclass_types.cc"))


def native(name, *args):
    """Call the global `dc.<name>`."""
    load_types()
    return tvm_ffi.get_global_func(f"dc.{name}")(*args)


def copies(obj):
    """`obj` after each way of copying it."""
    return [
        copy.copy(obj),
        copy.deepcopy(obj),
        pickle.loads(pickle.dumps(obj)),
        from_json_graph_str(to_json_graph_str(obj)),
    ]
