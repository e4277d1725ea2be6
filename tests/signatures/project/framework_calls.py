"""With torch's and JAX's own annotations: their values go in, and their plain arrays come out."""

import forms
import jax
import jax.numpy as jnp
import kernels
import numpy as np
import torch
from typing_extensions import assert_type

x = torch.ones(4)
forms.axpy(x, torch.zeros(4))
forms.element(torch.float32)
forms.place(x.device)
forms.shape(x.shape)
assert type(assert_type(forms.tensor(x), torch.Tensor)) is torch.Tensor
assert type(assert_type(forms.tensors([x])[0], torch.Tensor)) is torch.Tensor
weight = torch.nn.Parameter(x, requires_grad=False)
assert type(assert_type(kernels.pairs(weight), torch.Tensor)) is torch.Tensor
half, brain = assert_type(kernels.narrow(x), tuple[torch.Tensor, torch.Tensor])
assert (half.dtype, brain.dtype) == (torch.float16, torch.bfloat16)

j = jnp.exp(np.zeros(4, np.float32))
assert isinstance(assert_type(kernels.pairs(j), jax.Array), jax.Array)
assert isinstance(assert_type(forms.tensors([j])[0], jax.Array), jax.Array)
