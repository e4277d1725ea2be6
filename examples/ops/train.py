"""Train one layer with the same op, in torch and then in JAX."""

from pathlib import Path

import jax
import torch

import tvm_ffi.cpp

# layers.cu is the same library with code for CUDA too.
layers = tvm_ffi.cpp.load("layers", sources=Path(__file__).with_name("layers.cc"))
rms_norm = tvm_ffi.op(layers.rms_norm, backward=layers.rms_norm_grad)


def loss(w, x):
    y, _ = rms_norm(x, w)
    return ((y - x) ** 2).mean()


def train(name, value_and_grad, w, x):
    losses = []
    for _ in range(8):
        value, gradient = value_and_grad(w, x)
        w = w - gradient
        losses.append(f"{float(value):.3f}")
    print(name, *losses)


def torch_step(w, x):
    value = loss(w.requires_grad_(), x)
    return value.detach(), torch.autograd.grad(value, w)[0]


data = torch.randn(32, 8, generator=torch.Generator().manual_seed(0))
train("torch", torch_step, torch.zeros(8), data)
train("jax", jax.jit(jax.value_and_grad(loss)), jax.numpy.zeros(8), jax.numpy.asarray(data.numpy()))
