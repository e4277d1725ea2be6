"""Hooks for JAX. It has no current stream, and orders imports and exports on a few, in turn."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

from . import cuda

if TYPE_CHECKING:
    from ..core import Device, Tensor


class Fence:
    """Waits for the kernel's stream when the call lets go of it.

    JAX hands out an array's memory again as soon as the array is dropped, as it expects all work
    on it to be on its compute stream. And it would import a result on another stream than this.
    """

    def __init__(self, device: Device, stream: int) -> None:
        self._place = device, stream

    def __del__(self) -> None:
        cuda.synchronize(*self._place)


def _device(device: Device) -> Any:
    devices = sys.modules["jax"].local_devices(backend=device.type)
    return next(each for each in devices if each.local_hardware_id == device.index)


def current_stream(device: Device) -> int:
    return int(_device(device).get_stream_for_external_ready_events())


def from_dlpack(tensor: Tensor) -> Any:
    jax = sys.modules["jax"]
    # Unless 64-bit types are enabled, JAX would narrow the values without a word.
    if jax.dtypes.canonicalize_dtype(str(tensor.dtype)) != str(tensor.dtype):
        return tensor
    return importlib.import_module("jax.dlpack").from_dlpack(tensor)


def empty(shape: tuple[int, ...], dtype: str, device: Device) -> Any:
    array = sys.modules["jax"].numpy.empty(shape, str(dtype), device=_device(device))
    if array.dtype != str(dtype):
        raise TypeError(f"JAX cannot allocate {dtype}: set jax_enable_x64")
    # JAX fills it with zeros on its compute stream, and those must not land after the kernel.
    return array.block_until_ready()
