"""Helpers for packages that build on tvm_ffi."""

from .lockfile import FileLock

__all__ = ["FileLock"]
