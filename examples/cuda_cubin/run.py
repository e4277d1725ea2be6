"""Compiles a kernel with NVRTC, embeds the cubin, and launches it from C++. Needs a GPU."""

from pathlib import Path

import tvm_ffi
import tvm_ffi.cpp
from tvm_ffi.cpp.nvrtc import nvrtc_compile

KERNEL = """
extern "C" __global__ void scale(float* x, float factor, long long n) {
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= factor;
}
"""


def load_launcher(arch: str | None = None) -> tvm_ffi.Module:
    return tvm_ffi.cpp.load_inline(
        "launcher",
        cpp_sources=Path(__file__).with_name("launcher.cc").read_text(),
        # Any cubin will do. Triton's is `compiled_kernel.asm["cubin"]`.
        embed_cubin={"kernels": nvrtc_compile(KERNEL, arch=arch)},
    )


if __name__ == "__main__":
    import torch

    x = torch.arange(4.0, device="cuda")
    load_launcher().scale(x, factor=10)
    print(x.tolist())
