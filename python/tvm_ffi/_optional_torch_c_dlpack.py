"""Clients call this to make torch tensors fast to pass."""

from __future__ import annotations

import importlib
import importlib.util
from types import ModuleType


def load_torch_c_dlpack_extension() -> ModuleType | None:
    """Give a torch that has no exchange table the one in `torch_c_dlpack_ext`, if it is installed.

    Returns that package if it was needed. Without any table, tensors pass through `__dlpack__`.
    """
    if not all(map(importlib.util.find_spec, ("torch_c_dlpack_ext", "torch"))):
        return None
    if hasattr(importlib.import_module("torch").Tensor, "__dlpack_c_exchange_api__"):
        return None
    return importlib.import_module("torch_c_dlpack_ext")
