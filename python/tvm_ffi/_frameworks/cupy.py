"""Hooks for CuPy."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core import Device, Tensor


def current_stream(device: Device) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(device.index).ptr)


def from_dlpack(tensor: Tensor) -> Any:
    # CuPy has no CPU arrays, and would copy this one to the device.
    return tensor if tensor.device.type == "cpu" else sys.modules["cupy"].from_dlpack(tensor)


def empty(shape: tuple[int, ...], dtype: str, device: Device) -> Any:
    if device.type not in ("cuda", "rocm"):
        raise RuntimeError(f"CuPy cannot allocate a tensor on {device}")
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(device.index):
        return cupy.empty(shape, str(dtype))
