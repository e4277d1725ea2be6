"""Chooses the stream that kernels on this thread see, when no argument brings one."""

from __future__ import annotations

import ctypes
import operator

from . import core
from .core import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager, ExitStack
    from typing import Any


def _place(device: Device | str) -> tuple[int, int]:
    known = Device(device) if isinstance(device, str) else core.convert(device)
    if not isinstance(known, Device):
        raise TypeError(f"expected a device, got {type(device).__name__}")
    return known.dlpack_device_type(), known.index


def get_raw_stream(device: Device | str) -> int:
    """This thread's stream on `device`, or 0 if none is set."""
    return core._env_get_current_stream(*_place(device))


class StreamContext:
    """Sets this thread's stream on one device for a `with` block. It can be entered repeatedly."""

    def __init__(self, device: Device | str, stream: int | ctypes.c_void_p) -> None:
        self.device_type, self.device_id = _place(device)
        address: Any = stream if isinstance(stream, (int, str)) else core.convert(stream)
        if isinstance(address, ctypes.c_void_p):
            address = address.value or 0
        if not hasattr(address, "__index__") or operator.index(address) < 0:
            raise ValueError(f"a stream is an address, as an int or a c_void_p, got {address!r}")
        self.stream = operator.index(address)
        self._previous: dict[int, list[int]] = {}

    def __enter__(self) -> StreamContext:
        from threading import get_ident

        previous = core._env_set_current_stream(self.device_type, self.device_id, self.stream)
        self._previous.setdefault(get_ident(), []).append(previous)
        return self

    def __exit__(self, *exception: object) -> None:
        from threading import get_ident

        previous = self._previous[get_ident()].pop()
        core._env_set_current_stream(self.device_type, self.device_id, previous)


def use_raw_stream(device: Device | str, stream: int | ctypes.c_void_p) -> StreamContext:
    """A context in which kernels on `device` see the stream at this address."""
    return StreamContext(device, stream)


class TorchStreamContext:
    """Enters a context of torch's, and makes torch's current stream this thread's too."""

    def __init__(self, context: AbstractContextManager[Any] | None) -> None:
        import importlib

        self._torch = importlib.import_module("torch")
        self._context = context
        self._entered: list[ExitStack] = []

    def _current(self) -> StreamContext:
        torch = self._torch
        # torch.accelerator came with 2.6.
        accelerator = hasattr(torch, "accelerator") and torch.accelerator.current_accelerator()
        if not accelerator or accelerator.type == "cuda":
            stream = torch.cuda.current_stream()
            device = Device("rocm" if torch.version.hip else "cuda", stream.device.index)
            return StreamContext(device, stream.cuda_stream)
        stream = torch.get_device_module(accelerator).current_stream()
        for name in (f"{accelerator.type}_stream", "sycl_queue", "native_handle"):
            if hasattr(stream, name):
                # DLPack's number for a device need not be torch's.
                place = torch.empty(0, device=stream.device).__dlpack_device__()
                return StreamContext(Device(*place), getattr(stream, name))
        raise RuntimeError(f"torch does not give the address of a stream on {accelerator.type}")

    def __enter__(self) -> TorchStreamContext:
        from contextlib import ExitStack

        with ExitStack() as stack:
            if self._context is not None:
                stack.enter_context(self._context)
            stack.enter_context(self._current())
            self._entered.append(stack.pop_all())
        return self

    def __exit__(self, *exception: Any) -> bool | None:
        return self._entered.pop().__exit__(*exception)


def use_torch_stream(context: AbstractContextManager[Any] | None = None) -> TorchStreamContext:
    """A context in which kernels see the current stream of torch's accelerator.

    `context`, such as `torch.cuda.stream(s)` or `torch.cuda.graph(g)`, is entered first.
    """
    return TorchStreamContext(context)
