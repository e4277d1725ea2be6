"""The declared kernels that the tests of kernels and ops share."""

import functools
from types import SimpleNamespace

import tvm_ffi
from support.native import ROOT, build_library


def path_of_declared():
    return build_library("ops/declared.cc", flags=["-DTVM_FFI_CHECK_BOUNDS=1"])


@functools.cache
def declared():
    return tvm_ffi.load_module(path_of_declared())


@functools.cache
def layers():
    return tvm_ffi.load_module(build_library(ROOT / "examples/ops/layers.cc"))


def layer_ops(library=None):
    library = library or layers()
    names = ("rms_norm", "rotary", "top_k")
    return SimpleNamespace(
        **{
            n: tvm_ffi.op(getattr(library, n), backward=getattr(library, f"{n}_grad"))
            for n in names
        }
    )
