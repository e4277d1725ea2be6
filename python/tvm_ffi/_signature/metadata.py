"""The one reader of a function's JSON metadata.

A keyword call comes here, so it imports next to nothing.
"""

from __future__ import annotations

import json

from ..core import _call_builtin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def parse(text: str) -> dict[str, Any]:
    """The metadata of a function or a field, which may be empty."""
    parsed: dict[str, Any] = json.loads(text) if text else {}
    return parsed


def _value(literal: Any) -> Any:
    if isinstance(literal, list):
        return tuple(map(_value, literal))
    if not isinstance(literal, dict):
        return literal
    if "object" in literal:
        return _call_builtin("ffi._KeptDefault", literal["object"])
    return bytes.fromhex(literal["bytes"])


def _listed(metadata: Mapping[str, Any], key: str) -> tuple[Any, ...]:
    """A user's own entry of that name is never a list."""
    entries = metadata.get(key)
    return tuple(entries) if isinstance(entries, list) else ()


class Declaration:
    """What the metadata of a function, or of one overload, says."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        # As `schema.parse` takes it, or None.
        self.schema: str | Mapping[str, Any] | None = metadata.get("type_schema") or None
        self.has_names = "arg_names" in metadata
        self.names: tuple[str, ...] = tuple(metadata.get("arg_names") or ())
        # The parameters after these are keyword-only.
        self.positional_count: int = metadata.get("kw_only_from", len(self.names))
        # A global function that is overloaded has one for each, and says nothing itself.
        self.overloads = [Declaration(each) for each in _listed(metadata, "overloads")]
        # One overload says for all that a call can name those it is for; see overload_set.h.
        self.is_selectable = bool(metadata.get("__ffi_selectable__"))
        # By name. Calls share them.
        self.defaults = {
            name: _value(literal) for name, literal in metadata.get("arg_defaults", {}).items()
        }
        # By position: what a TensorOf demands, or None for any other parameter. It may be empty.
        self.tensors: tuple[Mapping[str, Any] | None, ...] = tuple(
            metadata.get("arg_tensors") or ()
        )
        # By position, for a declared kernel: each TensorOf's dtypes, shape and role, else None.
        self.kernel: tuple[Mapping[str, Any] | None, ...] = _listed(metadata, "kernel")
        # Positions. An output is keyword-only, and None has it allocated.
        self.outputs = [i for i, spec in enumerate(self.kernel) if spec and spec.get("output")]
        self.written = [i for i, spec in enumerate(self.tensors) if spec and spec["writable"]]
        self.defaults.update({self.names[i]: None for i in self.outputs})
        # The headers of 0.1.10 register the automatic constructor as a method.
        self.is_automatic_init = bool(metadata.get("auto_init"))

    @classmethod
    def of(cls, text: str) -> Declaration:
        return cls(parse(text))

    def plan(self) -> list[tuple[str, str, str | None, list[str]]]:
        """A declared kernel's parameters, as `ffi._OutputInference` takes them."""
        return [
            (name, _role(spec), spec.get("shape"), spec["dtypes"]) if spec else (name, "", None, [])
            for name, spec in zip(self.names, self.kernel, strict=True)
        ]


def _role(spec: Mapping[str, Any]) -> str:
    return next((role for role in ("output", "optional") if spec.get(role)), "input")
