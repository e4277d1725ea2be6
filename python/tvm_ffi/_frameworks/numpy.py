"""NumPy's dtypes, and the way to its C interface."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any


def dtype_names() -> dict[Any, str]:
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


def dtype_named(name: str) -> Any:
    """NumPy's dtype for one of ours."""
    if name.startswith(("bfloat", "float8")):
        return importlib.import_module("numpy").dtype(
            getattr(importlib.import_module("ml_dtypes"), name)
        )
    return importlib.import_module("numpy").dtype(str(name))


def c_functions() -> object:
    """The capsule with NumPy's C interface."""
    is_old = importlib.import_module("numpy").__version__.startswith("1.")
    return importlib.import_module(f"numpy.{'core' if is_old else '_core'}.multiarray")._ARRAY_API
