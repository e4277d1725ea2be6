"""Compiles host functions with the CuTe DSL, and calls them through the ABI."""

import cutlass
import numpy
import pytest
from cutlass import cute
from cutlass.cute.runtime import from_dlpack

import tvm_ffi


@cute.jit
def shift(x: cute.Tensor, y: cute.Tensor, offset: cutlass.Float32):
    for i in cutlass.range(x.shape[0]):
        y[i] = x[i] + offset


x, y = numpy.arange(4, dtype="float32"), numpy.zeros(4, "float32")
examples = [from_dlpack(array, enable_tvm_ffi=True) for array in (x, y)]
compiled = cute.compile(shift, *examples, cutlass.Float32(0), options="--enable-tvm-ffi")
compiled(x, y, 1.5)
print(y)
compiled(x=tvm_ffi.from_dlpack(y), y=x, offset=2.0)
print(x)
with pytest.raises(ValueError, match="dtype"):
    compiled(x.astype("float64"), y, 1.0)
with pytest.raises(ValueError, match="shape"):
    compiled(x[:3], y, 1.0)
