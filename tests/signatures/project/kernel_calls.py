"""A declared kernel returns its outputs, as arrays of its caller's kind."""

from typing import Any

import kernels
import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

from tvm_ffi import Tensor, from_dlpack

x = np.ones(4, np.float32)
assert type(assert_type(kernels.pairs(x), NDArray[Any])) is np.ndarray
assert kernels.pairs(x, pairs=np.empty((2, 2), np.float32)).sum() == 4
assert type(assert_type(kernels.pairs(from_dlpack(x)), Tensor)) is Tensor
assert type(assert_type(kernels.narrow(from_dlpack(x)), tuple[Tensor, Tensor])) is tuple
assert type(assert_type(kernels.iota(3), Tensor)) is Tensor
assert kernels.iota(3, y=np.empty(3, np.int32)).tolist() == [0, 1, 2]
assert assert_type(kernels.dot(x, x), float) == 4
