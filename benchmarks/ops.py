"""Times declared kernels and ops on 4 x 4 tensors, each beside its peer in the same run."""

import argparse
import importlib.util
import timeit
from pathlib import Path

import jax
import numpy as np
import torch

import tvm_ffi.cpp

# The addition of ops_kernels.cc, registered with torch's own C++ interface.
NATIVE = r"""
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

static at::Tensor Add(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.dim() == 2 && x.sizes() == y.sizes() && x.is_contiguous() && y.is_contiguous());
  at::Tensor z = at::empty(x.sizes(), x.options());
  const float *a = x.const_data_ptr<float>(), *b = y.const_data_ptr<float>();
  auto* sum = z.mutable_data_ptr<float>();
  for (int64_t i = 0, n = x.numel(); i < n; ++i) sum[i] = a[i] + b[i];
  return z;
}

TORCH_LIBRARY(native, library) { library.def("add(Tensor x, Tensor y) -> Tensor"); }
TORCH_LIBRARY_IMPL(native, CPU, library) { library.impl("add", Add); }
"""
CHAIN = 50  # calls in a compiled function, so that its own overhead does not hide theirs
lib = tvm_ffi.cpp.load("ops", sources=Path(__file__).with_name("ops_kernels.cc"))
add = tvm_ffi.op(lib.add, backward=lib.add_grad)


def chain(function, x, y):
    for _ in range(CHAIN):
        x = function(x, y)
    return x


def load_native():
    home = Path(torch.__file__).parent
    path = tvm_ffi.cpp.build_inline(
        "native",
        cpp_sources=NATIVE,
        extra_cflags=["-std=c++20", "-isystem", str(home / "include")],
        extra_ldflags=[f"-L{home / 'lib'}", "-ltorch_cpu", "-lc10"],
    )
    torch.ops.load_library(path)
    torch.library.register_fake("native::add", lambda x, y: torch.empty_like(x))
    return torch.ops.native.add


def custom_op():
    @torch.library.custom_op("peer::add", mutates_args=())
    def forward(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return lib.add(x, y)

    @torch.library.custom_op("peer::add_grad", mutates_args=())
    def backward(grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return lib.add_grad(grad.contiguous())

    forward.register_autograd(lambda ctx, grad: backward(grad))
    return forward


def bare_rows():
    kernel, into = lib.add, lib.add_into
    for name, module in (("NumPy", np), ("torch", torch)):
        x, empty_like = module.ones((4, 4), dtype=module.float32), module.empty_like
        yield (
            f"bare, allocating, {name}",
            "empty_like and a call",
            1.0,
            lambda x=x: kernel(x, x),
            lambda x=x, empty_like=empty_like: into(x, x, empty_like(x)),
        )


def torch_rows():
    native, peer = load_native(), custom_op()
    x, tracked = torch.ones(4, 4), torch.ones(4, 4, requires_grad=True)
    yield "op, eager", "TORCH_LIBRARY", 1.2, lambda: add(x, x), lambda: native(x, x)
    ours = torch.compile(lambda x: chain(add, x, x), fullgraph=True)
    theirs = torch.compile(lambda x: chain(native, x, x), fullgraph=True)
    yield f"{CHAIN} ops, Inductor", "TORCH_LIBRARY", 1.2, lambda: ours(x), lambda: theirs(x)

    def step(function):
        return lambda: torch.autograd.grad(chain(function, tracked, tracked), tracked, x)

    yield f"{CHAIN} ops, training step", "custom_op", 0.5, step(add), step(peer)
    quick, z = tvm_ffi.torch_op("ours::add_into", lib.add_into), torch.ones(4, 4)
    yield (
        "torch_op, eager",
        "torch.add(out=)",
        None,
        lambda: quick(x, x, z),
        lambda: torch.add(x, x, out=z),
    )


def jax_rows():
    x = jax.numpy.ones((4, 4))
    yield (
        "op, eager JAX",
        "x + x",
        2.0,
        lambda: add(x, x).block_until_ready(),
        lambda: (x + x).block_until_ready(),
    )
    if importlib.util.find_spec("jax_tvm_ffi") is None:
        print("jax-tvm-ffi is not installed, so its row is left out")
        return
    importlib.import_module("jax_tvm_ffi").register_ffi_target(
        "peer_add", lib.add_into, platform="cpu"
    )
    peer = jax.ffi.ffi_call("peer_add", jax.ShapeDtypeStruct(x.shape, x.dtype))
    ours, theirs = (jax.jit(lambda x, f=f: chain(f, x, x)) for f in (add, peer))
    yield (
        f"{CHAIN} ops, jax.jit",
        "jax-tvm-ffi",
        1.05,
        lambda: ours(x).block_until_ready(),
        lambda: theirs(x).block_until_ready(),
    )


def best_times(functions, rounds):
    """The least time for a call of each, in nanoseconds. They take turns."""
    for function in functions:
        function()
    calls = max(1, int(0.005 * 10 / timeit.timeit(functions[0], number=10)))
    taken = [[timeit.timeit(each, number=calls) for each in functions] for _ in range(rounds)]
    return [min(column) / calls * 1e9 for column in zip(*taken, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    rounds = parser.parse_args().rounds
    print(f"{'ns':28}{'Tether':>9}{'peer':>9}{'ratio':>7}{'target':>8}  peer")
    for rows in (bare_rows, jax_rows, torch_rows):
        for name, peer, target, *functions in rows():
            ours, theirs = best_times(functions, rounds)
            print(
                f"{name:28}{ours:9.0f}{theirs:9.0f}{ours / theirs:7.2f}{target or '':>8}  {peer}",
                flush=True,
            )
    x = np.ones((4, 4), "f4")
    loops = [
        lambda f=f: lib.repeat(f, 10_000, x, x, x.copy()) for f in (lib.add_checked, lib.add_into)
    ]
    checked, plain = best_times(loops, rounds)
    print(f"The declared checks cost {(checked - plain) / 30_000:.1f} ns a tensor; the target is 5")


if __name__ == "__main__":
    main()
