"""Runs a TileLang kernel on the CPU, and prints a GEMM's CUDA source. See test_tilelang.py."""

import tilelang
import torch
from tilelang import tvm


def run_on_the_cpu():
    import tilelang.cpu.language as T

    @T.prim_func
    def affine(x: T.Tensor((64,), T.float32), y: T.Tensor((64,), T.float32)):
        with T.Kernel(4) as block:
            for i in T.serial(16):
                y[block * 16 + i] = x[block * 16 + i] * 2 + 1

    x = torch.arange(64.0)
    with tvm.target.Target("c"):
        kernel = tilelang.compile(affine, [1], "cython", target="c", target_host="c")
    assert torch.equal(kernel(x), x * 2 + 1)


def gemm_source(arch):
    import tilelang.language as T

    @T.prim_func
    def gemm(
        a: T.Tensor((512, 256), T.float16),
        b: T.Tensor((256, 512), T.float16),
        c: T.Tensor((512, 512), T.float16),
    ):
        with T.Kernel(4, 4, threads=128) as (column, row):
            left = T.alloc_shared((128, 32), T.float16)
            right = T.alloc_shared((32, 128), T.float16)
            total = T.alloc_fragment((128, 128), T.float32)
            T.clear(total)
            for step in T.Pipelined(8, num_stages=3):
                T.copy(a[row * 128, step * 32], left)
                T.copy(b[step * 32, column * 128], right)
                T.gemm(left, right, total)
            T.copy(total, c[row * 128, column * 128])

    with tvm.target.Target({"kind": "cuda", "arch": arch}) as target:
        return tilelang.lower(gemm, target=target).kernel_source


if __name__ == "__main__":
    tilelang.disable_cache()
    run_on_the_cpu()
    print("CUDA source:", gemm_source("sm_80"), gemm_source("sm_90a"), sep="\n")
