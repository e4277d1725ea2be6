"""Registers a native function as a torch custom op.

torch.compile cannot look inside a kernel, so it must be told the parameters and which of them the
kernel writes to. Both are in the function's signature metadata, and become the op's schema.
"""

from __future__ import annotations

import importlib
import keyword
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .._signature.prototype import REQUIRED, Prototype
from .._signature.type_names import SPELLINGS
from ..core import Function, Tensor
from ..schema import NONE, Schema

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


class _Parameter(NamedTuple):
    name: str
    type: str
    default: Any
    mutated: bool


def _torch_type(schema: Schema, what: str) -> str:
    if schema.origin in _LEAVES:
        return _LEAVES[schema.origin]
    if schema.origin in _SUFFIXES:
        return _torch_type(schema.args[0], what) + _SUFFIXES[schema.origin]
    native = SPELLINGS.get(schema.origin, (schema.origin,))[0]
    raise TypeError(f"{what} has the type {native}, which a torch op cannot carry")


def _result_type(schema: Schema, what: str) -> str:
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


def _declare(parameter: _Parameter, position: int) -> str:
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


def _parameters(torch: Any, op: str, prototype: Prototype) -> list[_Parameter]:
    parameters = []
    for each in prototype.parameters:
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
        parameters.append(_Parameter(name + suffix, kind, default, mutated))
    return parameters


def _override(op: str, parameters: list[_Parameter], names: Iterable[str]) -> list[_Parameter]:
    chosen = {names} if isinstance(names, str) else set(names)
    tensors = [p.name for p in parameters if p.type.startswith("Tensor")]
    if unknown := chosen.difference(tensors):
        raise ValueError(f"{op}: mutates_args has {sorted(unknown)}; the tensors are {tensors}")
    return [p._replace(mutated=p.name in chosen) for p in parameters]


def _to_torch(torch: Any, value: Any) -> Any:
    if isinstance(value, Tensor):
        return torch.from_dlpack(value)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_to_torch(torch, item) for item in value]
    return value


def _tensors(torch: Any, value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(torch, item)


def _refuse_aliases(torch: Any, op: str, value: Any, args: tuple[Any, ...]) -> None:
    """torch's own check misses memory that has been through DLPack."""
    for result in _tensors(torch, value):
        for storage in (argument.untyped_storage() for argument in _tensors(torch, args)):
            if result.numel() and 0 <= result.data_ptr() - storage.data_ptr() < storage.nbytes():
                raise RuntimeError(
                    f"{op} returned an alias of an argument, which torch.compile would take for "
                    "new memory. Return a new tensor, or nothing"
                )


def torch_op(
    name: str,
    function: Callable[..., Any],
    fake: Callable[..., Any] | None = None,
    *,
    mutates_args: Iterable[str] | None = None,
) -> Any:
    """Register `function` as the torch op `name`, such as "ns::axpy", and return the op.

    Every tensor but a `TensorOf<const T>` counts as mutated, unless `mutates_args` names those that
    are. To compile a function with a result, give `fake`: it takes the same arguments, and returns
    empty tensors of the right shapes and dtypes.
    """
    torch = importlib.import_module("torch")
    if not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f'The name of an op must look like "namespace::name", got {name!r}')
    if not isinstance(function, Function):
        raise TypeError(f"{name}: expected a tvm_ffi.Function, got {type(function).__name__}")
    prototype = Prototype.overloads(function._signature)[0] if function._signature else None
    if prototype is None or not prototype.is_typed:
        raise TypeError(
            f"{name}: the function has no signature. Export it with TVM_FFI_DLL_EXPORT_TYPED_FUNC; "
            "the headers of Apache TVM FFI also need -DTVM_FFI_DLL_EXPORT_INCLUDE_METADATA=1"
        )
    result = _result_type(prototype.result, f"{name}: the result")
    parameters = _parameters(torch, name, prototype)
    if mutates_args is not None:
        parameters = _override(name, parameters, mutates_args)
    defaults = [p.default for p in parameters]
    stand_ins = [i for i, d in enumerate(defaults) if d is not REQUIRED and not _literal(d)]

    def complete(args: tuple[Any, ...]) -> list[Any]:
        # The dispatcher drops trailing arguments that equal their defaults.
        values = [*args, *defaults[len(args) :]]
        for position in stand_ins:
            if values[position] is None:
                values[position] = defaults[position]
        return values

    def run(*args: Any) -> Any:
        value = _to_torch(torch, function(*complete(args)))
        _refuse_aliases(torch, name, value, args)
        return tuple(value) if value is not None and result.startswith("(") else value

    def run_fake(*args: Any) -> Any:
        if fake is not None:
            return fake(*complete(args))
        if result != "()":
            raise RuntimeError(
                f"{name} has a result, so compiling it needs torch_op(..., fake=...)"
            )
        return None

    op = torch.library.custom_op(
        name,
        run,
        mutates_args=[p.name for p in parameters if p.mutated],
        schema=f"({', '.join(_declare(p, i) for i, p in enumerate(parameters))}) -> {result}",
    )
    op.register_fake(run_fake)
    op.__doc__ = function.__doc__
    return op
