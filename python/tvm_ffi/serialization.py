"""Stores an object graph as JSON text: a list of nodes that refer to one another by number."""

from __future__ import annotations

import json
import sys
from typing import Any

from .core import _call_builtin

__all__ = ["from_json_graph_str", "to_json_graph_str"]


def to_json_graph_str(obj: Any, metadata: dict[str, Any] | None = None) -> str:
    """The text of `obj` and all that it reaches. What is shared is stored once.

    Raises TypeError for a value that could not be made again, and ValueError for a cycle. Pickle
    takes more: cycles, tensors, functions and Python objects.
    """
    text: str = _call_builtin("ffi.ToJSONGraphString", obj, metadata)
    return text


def _check_utf8(data: bytes) -> None:
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        raise ValueError(f"a stored graph must be UTF-8, but this one is {encoding.upper()}")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise ValueError(
            f"a stored graph must be UTF-8, but byte {error.start} of this one is not. If it was "
            "saved in another encoding, such as Windows-1252, decode it first; if its strings hold "
            "arbitrary bytes, decode it with errors='surrogateescape'"
        ) from None


def from_json_graph_str(json_str: str | bytes) -> Any:
    """The value that a text stores. A damaged one raises ValueError with the node or position."""
    if isinstance(json_str, (bytes, bytearray)):
        _check_utf8(json_str)
    if py_classes := sys.modules.get("tvm_ffi.dataclasses._py_class"):
        py_classes.complete_all()
    return _call_builtin("ffi.FromJSONGraphString", json_str)
