"""What arrays without a DLPack stream need of the GPU's driver, and the CUDA array interface."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

from ..core import Device

_POINTER_DEVICE_ORDINAL = 9
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}


@functools.cache
def _driver(is_rocm: bool) -> Any:
    """None on a machine without one, where no work can be pending."""
    try:
        return ctypes.CDLL("libamdhip64.so" if is_rocm else "libcuda.so.1")
    except OSError:
        return None


def _check(status: int, doing: str) -> None:
    if status != 0:
        raise RuntimeError(f"the GPU's driver gave the error {status} while {doing}")


def synchronize(device: Device, stream: int) -> None:
    """Wait for all that has been launched on the stream."""
    driver, handle = _driver(device.type == "rocm"), ctypes.c_void_p(stream)
    if driver is None:
        return
    if device.type == "rocm":
        return _check(driver.hipStreamSynchronize(handle), "waiting for a stream")
    # The default streams are those of the current context.
    context, number = ctypes.c_void_p(), ctypes.c_int()
    _check(driver.cuDeviceGet(ctypes.byref(number), device.index), f"looking for {device}")
    _check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), number), f"opening {device}")
    driver.cuCtxPushCurrent_v2(context)
    status = driver.cuStreamSynchronize(handle)
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease_v2(number)
    return _check(status, "waiting for a stream")


def _device_of(address: int) -> int:
    number = ctypes.c_int(0)
    if address and (driver := _driver(False)) is not None:
        status = driver.cuPointerGetAttribute(
            ctypes.byref(number), _POINTER_DEVICE_ORDINAL, ctypes.c_void_p(address)
        )
        _check(status, "looking for an array's device")
    return number.value


def describe(array: Any) -> tuple[int, bool, list[int], list[int], str, int]:
    """The address, read-only flag, shape, byte strides, dtype and device. The data is ready."""
    interface = array.__cuda_array_interface__
    typestr, shape = interface["typestr"], list(interface["shape"])
    order, kind, size = typestr[0], typestr[1], typestr[2:]
    if kind not in _KINDS or order == {"little": ">", "big": "<"}[sys.byteorder]:
        raise BufferError(
            f"expected a tensor of numbers in this machine's byte order, got {typestr!r}"
        )
    if interface.get("mask") is not None:
        raise BufferError("a kernel would ignore this array's mask")
    strides = interface.get("strides")
    if strides is None:
        strides = [int(size)]
        for extent in shape[:0:-1]:
            strides.insert(0, strides[0] * extent)
        strides = strides[: len(shape)]
    if len(strides) != len(shape) or any(extent < 0 for extent in shape):
        raise BufferError(f"this array has the shape {shape} and the strides {strides}")
    address, read_only = interface["data"]
    device = _device_of(address)
    if interface.get("stream") is not None:
        synchronize(Device("cuda", device), interface["stream"])
    dtype = "bool" if kind == "b" else f"{_KINDS[kind]}{8 * int(size)}"
    return address or 0, bool(read_only), shape, list(strides), dtype, device
