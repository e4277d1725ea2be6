"""With torch's own annotations: its tensors, dtypes and devices go in, and its tensors come out."""

import forms
import torch
from typing_extensions import assert_type

x = torch.ones(3)
forms.axpy(x, torch.zeros(3))
forms.element(torch.float32)
forms.place(x.device)
forms.shape(x.shape)
assert isinstance(assert_type(forms.tensor(x), torch.Tensor), torch.Tensor)
assert isinstance(assert_type(forms.tensors([x])[0], torch.Tensor), torch.Tensor)
