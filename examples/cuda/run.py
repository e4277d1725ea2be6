"""Calls one CUDA library from torch and from CuPy, each on a stream of its own. Needs a GPU."""

from pathlib import Path

import cupy
import torch

import tvm_ffi
import tvm_ffi.cpp

kernels = tvm_ffi.cpp.load("kernels", sources=Path(__file__).with_name("kernels.cu"))

with torch.cuda.stream(torch.cuda.Stream()):
    x = torch.arange(4.0, device="cuda")
    print("torch:", kernels.add(x, x).tolist())

with cupy.cuda.Stream(non_blocking=True):
    y = cupy.arange(4, dtype="float32")
    print("CuPy:", kernels.add(y, y).tolist())

add = tvm_ffi.torch_op("example::add", kernels.add, fake=lambda x, y: torch.empty_like(x))
triple = torch.compile(lambda x: add(add(x, x), x), fullgraph=True)
print("torch.compile:", triple(torch.arange(4.0, device="cuda")).tolist())
