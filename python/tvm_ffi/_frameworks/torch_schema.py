"""From a native function's signature to a torch op's schema, and to a boxed kernel for it."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .. import core
from .._signature.prototype import REQUIRED, Parameter
from ..schema import NONE, Schema

_BOXED = {"Tensor": "object", "SymInt": "int", "float": "float", "bool": "bool"}
_LEAVES = {
    "Tensor": "Tensor",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "dtype": "ScalarType",
    "Device": "Device",
    "ffi.Shape": "SymInt[]",
    "str": "str",
}
_SUFFIXES = {"Optional": "?", "Array": "[]", "List": "[]"}
# torch.compile passes a mutating op's arguments by keyword, to functions that have these already.
_TAKEN_BY_TORCH = ("mode", "dispatch_key")


class Argument(NamedTuple):
    name: str
    type: str
    default: Any
    mutated: bool

    @property
    def has_stand_in(self) -> bool:
        """Whether None stands for its default, which a schema cannot spell."""
        return self.default is not REQUIRED and not _literal(self.default)


def _torch_type(schema: Schema, what: str) -> str:
    if schema.origin in _LEAVES:
        return _LEAVES[schema.origin]
    if schema.origin in _SUFFIXES:
        return _torch_type(schema.args[0], what) + _SUFFIXES[schema.origin]
    raise TypeError(f"{what} has the type {schema}, which a torch op cannot carry")


def result_type(schema: Schema, what: str) -> str:
    if schema.origin == "tuple":
        return f"({', '.join(_torch_type(member, what) for member in schema.args)})"
    return "()" if schema == NONE else _torch_type(schema, what)


def _literal(value: object) -> str | None:
    """Return the value as torch's schema language writes it, if that can."""
    if isinstance(value, tuple):
        return repr(list(value)) if all(type(item) is int for item in value) else None
    if isinstance(value, str):
        return f'"{value}"' if re.fullmatch(r"[\w .,:+-]*", value, re.ASCII) else None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return repr(value) if isinstance(value, (int, float, type(None))) else None


def _declare(parameter: Argument, position: int) -> str:
    name, kind, default, mutated = parameter
    if mutated:
        kind = kind.replace("Tensor", f"Tensor(a{position}!)")
    if default is REQUIRED:
        return f"{kind} {name}"
    if literal := _literal(default):
        return f"{kind} {name}={literal}"
    if kind.endswith("?"):
        raise TypeError(f"torch cannot express the default {default!r} of the optional {name!r}")
    # None stands for the default.
    return f"{kind}? {name}=None"


def arguments_of(torch: Any, op: str, native: Iterable[Parameter]) -> list[Argument]:
    parameters = []
    for each in native:
        name, schema, default = each.native_name, each.schema, each.default
        if not name.isidentifier():
            raise ValueError(f"{op}: {name!r} cannot be the name of a parameter")
        kind = _torch_type(schema, f"{op}: the parameter {name!r}")
        if isinstance(default, str) and kind.startswith(("ScalarType", "Device")):
            default = torch.device(default) if "Device" in kind else getattr(torch, default)
        # A tensor that does not say it is const may be written, and a write that the compiler does
        # not know of gives wrong results.
        mutated = kind.startswith("Tensor") and (
            not each.constraints or "writable" in each.constraints
        )
        suffix = "_" * (keyword.iskeyword(name) or name in _TAKEN_BY_TORCH)
        parameters.append(Argument(name + suffix, kind, default, mutated))
    return parameters


def override_mutated(op: str, parameters: list[Argument], names: Iterable[str]) -> list[Argument]:
    chosen = {names} if isinstance(names, str) else set(names)
    tensors = [p.name for p in parameters if p.type.startswith("Tensor")]
    if unknown := chosen.difference(tensors):
        raise ValueError(f"{op}: mutates_args has {sorted(unknown)}; the tensors are {tensors}")
    return [p._replace(mutated=p.name in chosen) for p in parameters]


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f'The name of an op must look like "namespace::name", got {name!r}')
    return name


def schema_text(arguments: Sequence[Argument], result: str) -> str:
    return f"({', '.join(_declare(each, i) for i, each in enumerate(arguments))}) -> {result}"


def completed(arguments: Sequence[Argument], args: Sequence[Any]) -> list[Any]:
    """With all defaults. The dispatcher drops trailing arguments that equal theirs."""
    given = [*args, *(each.default for each in arguments[len(args) :])]
    return [
        each.default if value is None and each.has_stand_in else value
        for each, value in zip(arguments, given, strict=True)
    ]


def boxed_kernel(
    name: str,
    function: core.Function,
    parameters: Sequence[tuple[int, Parameter]],
    arguments: Sequence[Argument],
) -> core._BoxedKernel | None:
    """None if a type needs Python. `parameters` has positions, and outputs after the arguments."""
    listed = []
    for (position, parameter), argument in zip(parameters, arguments, strict=False):
        kind = _BOXED.get(argument.type.removesuffix("?"))
        if kind is None or (kind == "int" and not core._torch_can_box_integers()):
            return None
        listed.append(
            (
                "view" if parameter.constraints else kind,
                position,
                argument.type.endswith("?") or argument.has_stand_in,
                argument.mutated,
                "contiguous" in parameter.constraints,
                argument.default if argument.has_stand_in else None,
            )
        )
    outputs = parameters[len(arguments) :]
    listed += [("output", position, False, True, False, None) for position, _ in outputs]
    return core._BoxedKernel(name, function, listed)
