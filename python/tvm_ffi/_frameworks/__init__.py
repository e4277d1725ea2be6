"""What a call needs from the array libraries that publish no DLPack exchange table.

Each class gives the stream to launch on, takes a result and, if it can, allocates one on a GPU.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core import Device, Tensor


class Torch:
    """Releases before 2.10, or any when its table is not to be used."""

    @staticmethod
    def current_stream(device: Device) -> int:
        if device.type not in ("cuda", "rocm"):
            return 0
        return int(sys.modules["torch"].cuda.current_stream(device.index).cuda_stream)

    @staticmethod
    def from_dlpack(tensor: Tensor) -> Any:
        return sys.modules["torch"].from_dlpack(tensor.__dlpack__())


class CuPy:
    @staticmethod
    def current_stream(device: Device) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(device.index).ptr)

    @staticmethod
    def from_dlpack(tensor: Tensor) -> Any:
        # CuPy has no host arrays, and would copy this one to the device.
        return tensor if tensor.device.type == "cpu" else sys.modules["cupy"].from_dlpack(tensor)

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: str, device: Device) -> Any:
        if device.type not in ("cuda", "rocm"):
            raise RuntimeError(f"CuPy cannot allocate a tensor on {device}")
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(device.index):
            return cupy.empty(shape, str(dtype))


class Jax:
    """JAX has no current stream. It orders imports and exports on one that it keeps for that."""

    class Fence:
        """Waits for the kernel when the call lets go of it.

        JAX hands out an array's memory again as soon as the array is dropped, as it expects all
        work on it to be on its compute stream.
        """

        def __init__(self, array: Any) -> None:
            self._array = array

        def __del__(self) -> None:
            # An import is ready once all that has been launched on the stream is done.
            importlib.import_module("jax.dlpack").from_dlpack(self._array).block_until_ready()

    @staticmethod
    def _device(device: Device) -> Any:
        devices = sys.modules["jax"].local_devices(backend=device.type)
        return next(each for each in devices if each.local_hardware_id == device.index)

    @staticmethod
    def current_stream(device: Device) -> int:
        return int(Jax._device(device).get_stream_for_external_ready_events())

    @staticmethod
    def from_dlpack(tensor: Tensor) -> Any:
        jax = sys.modules["jax"]
        # Unless 64-bit types are enabled, JAX would narrow the values without a word.
        if jax.dtypes.canonicalize_dtype(str(tensor.dtype)) != str(tensor.dtype):
            return tensor
        return importlib.import_module("jax.dlpack").from_dlpack(tensor)

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: str, device: Device) -> Any:
        array = sys.modules["jax"].numpy.empty(shape, str(dtype), device=Jax._device(device))
        if array.dtype != str(dtype):
            raise TypeError(f"JAX cannot allocate {dtype}: set jax_enable_x64")
        return array


def numpy_dtype_names() -> dict[Any, str]:
    """The names of the dtypes of NumPy and ml_dtypes, where those are installed."""
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    names = {
        "numpy": ["bool", *integers, "float16", "float32", "float64"],
        "ml_dtypes": ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"],
    }
    known = {}
    for package in filter(importlib.util.find_spec, names):
        module = importlib.import_module(package)
        for name in names[package]:
            if package == "numpy" or hasattr(module, name):
                known[importlib.import_module("numpy").dtype(name)] = name
    return known
