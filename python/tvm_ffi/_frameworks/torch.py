"""Hooks for torch: for what its C functions do not cover, and for releases without a table."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core import Device, Tensor


def current_stream(device: Device) -> int:
    if device.type not in ("cuda", "rocm"):
        return 0
    return int(sys.modules["torch"].cuda.current_stream(device.index).cuda_stream)


def from_dlpack(tensor: Tensor) -> Any:
    return sys.modules["torch"].from_dlpack(tensor.__dlpack__())


def empty(shape: tuple[int, ...], dtype: str, device: Device) -> Any:
    torch = sys.modules["torch"]
    kind = {"rocm": "cuda", "oneapi": "xpu", "metal": "mps"}.get(device.type, device.type)
    where = torch.device(kind, None if kind == "cpu" else device.index)
    return torch.empty(shape, dtype=dtype_named(dtype), device=where)


def run_while_compiling(function: Callable[..., bool]) -> Callable[..., bool]:
    """As torch.compiler.assume_constant_result, without importing Dynamo: it is run, not traced."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def dtype_named(name: str) -> Any:
    """torch's dtype for one of ours."""
    return getattr(sys.modules["torch"], name.replace("fnx2", "fn_x2"))


def name_of_dtype(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.").replace("fn_x2", "fnx2")


def alias(tensor: Any) -> Any:
    """A tensor on the same memory that nobody else can change, if its memory is all there."""
    torch = sys.modules["torch"]
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(
        tensor
    ):
        raise BufferError(
            "this torch.Tensor is a transform's, and has no memory of its own. To transform a "
            "kernel, make it an op with tvm_ffi.op or tvm_ffi.torch_op"
        )
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor.is_quantized:
        nested = "nested, " * tensor.is_nested
        raise BufferError(
            f"cannot pass this torch.Tensor ({nested}{tensor.dtype}, {tensor.layout}, on "
            f"{tensor.device}): it is no dense array in memory"
        )
    if tensor._is_zerotensor():
        raise BufferError("this torch.Tensor stands for zeros, and has no memory; pass a clone()")
    if tensor.numel():
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        last = tensor.storage_offset() + sum((extent - 1) * step for extent, step in steps)
        if (last + 1) * tensor.element_size() > tensor.untyped_storage().nbytes():
            raise BufferError(
                "this torch.Tensor has no memory: its storage is smaller than its shape needs"
            )
    with torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
        return tensor.detach()
