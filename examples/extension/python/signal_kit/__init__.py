"""Signal kernels. The build generates `_native.py` and `_native.pyi` from the library."""

from ._native import Smoother, clip

__all__ = ["Smoother", "clip"]
