"""Hooks for torch before 2.10, or for any release when its exchange table is not to be used."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core import Device, Tensor


def current_stream(device: Device) -> int:
    if device.type not in ("cuda", "rocm"):
        return 0
    return int(sys.modules["torch"].cuda.current_stream(device.index).cuda_stream)


def from_dlpack(tensor: Tensor) -> Any:
    return sys.modules["torch"].from_dlpack(tensor.__dlpack__())
