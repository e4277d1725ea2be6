"""Gives a generated module its keywords, defaults and outputs when it runs on Apache TVM FFI.

`tvm-ffi-stubgen --portable` copies this file beside the module, and fills its tables. It uses only
what both runtimes have. Tether never imports it.
"""

from __future__ import annotations

import contextlib
import importlib
import numbers
import operator
import os
from collections.abc import Callable
from typing import Any

import tvm_ffi

Overload = dict[str, Any]
# By name: a function's docstring and overloads; and for a class, the overloads of each method.
FUNCTIONS: dict[str, tuple[str, list[Overload]]] = {}
METHODS: dict[str, dict[str, list[Overload]]] = {}

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_SCALARS: dict[str, Any] = {
    **dict.fromkeys(("int", "bool"), numbers.Integral),
    "float": numbers.Real,
    "str": (str, os.PathLike),
}


def _outputs(overload: Overload) -> list[str]:
    return [name for name, spec in overload["kernel"].items() if spec.get("output")]


def _bind(overload: Overload, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The value of each parameter, in the native order."""
    names, outputs = overload["names"], _outputs(overload)
    if names is None:
        if kwargs:
            raise TypeError("takes no keyword arguments: its parameters have no names")
        return {f"arg{index}": value for index, value in enumerate(args)}
    positional = [name for name in names[: overload["positional"]] if name not in outputs]
    if len(args) > len(positional):
        raise TypeError(f"takes at most {len(positional)} positional arguments, got {len(args)}")
    given = dict(zip(positional, args, strict=False))
    for spelling, value in kwargs.items():
        name = overload["renamed"].get(spelling, spelling)
        if name not in names:
            raise TypeError(f"got an unexpected keyword argument {spelling!r}")
        if name in given:
            raise TypeError(f"got multiple values for argument {name!r}")
        given[name] = value
    given = {**overload["defaults"], **given}
    if absent := [repr(name) for name in names if name not in given]:
        raise TypeError(f"is missing the argument{'s' * (len(absent) > 1)} {', '.join(absent)}")
    return {name: given[name] for name in names}


def _misfits(overload: Overload, values: dict[str, Any]) -> int:
    """Enough to choose among defaults. The library itself chooses among types."""
    origins = overload["origins"]
    wrong = sum(not isinstance(v, _SCALARS.get(origins.get(k), object)) for k, v in values.items())
    return wrong + abs(len(origins) - len(values))


def _extent(dim: Any, known: dict[str, Any]) -> int:
    if not isinstance(dim, list):
        return operator.index(known[dim]) if isinstance(dim, str) else int(dim)
    apply = _ARITHMETIC.get(dim[0], operator.floordiv)
    return int(apply(_extent(dim[1], known), _extent(dim[2], known)))


def _shape(spec: dict[str, Any], known: dict[str, Any]) -> tuple[int, ...]:
    """If the inputs are wrong any shape will do, for the kernel checks them and names the fault."""
    extents = [0] * len(spec["dims"])
    with contextlib.suppress(KeyError, TypeError, ZeroDivisionError):
        extents = [max(_extent(dim, known), 0) for dim in spec["dims"]]
    return (*(known.get("...", ()) if spec["shape"].startswith("...") else ()), *extents)


def _empty(arrays: list[Any], shape: tuple[int, ...], dtype: str) -> Any:
    """An array of the framework of the first of `arrays` whose allocator is known."""
    for array in arrays:
        packages = {cls.__module__.partition(".")[0] for cls in type(array).__mro__}
        if "torch" in packages:
            return array.new_empty(shape, dtype=getattr(importlib.import_module("torch"), dtype))
        if "cupy" in packages:
            with array.device:
                return importlib.import_module("cupy").empty(shape, dtype)
    if any(tvm_ffi.from_dlpack(array).device.type != "cpu" for array in arrays):
        raise TypeError("on Apache TVM FFI, only torch's and CuPy's GPU outputs can be left out")
    return importlib.import_module("numpy").empty(shape, dtype)


def _as_callers(made: Any, arrays: list[Any]) -> Any:
    """JAX's arrays are immutable, so its outputs are NumPy's until the kernel has filled them."""
    if type(made).__module__ != "numpy":
        return made
    spaces = [each.__array_namespace__() for each in arrays if hasattr(each, "__array_namespace__")]
    if others := [space for space in spaces if space.__name__ != "numpy"]:
        return others[0].asarray(made)
    return (
        made if any(isinstance(each, type(made)) for each in arrays) else tvm_ffi.from_dlpack(made)
    )


def _run_kernel(native: Any, title: str, overload: Overload, values: dict[str, Any]) -> Any:
    specs, outputs = overload["kernel"], _outputs(overload)
    given = {name: values[name] for name in specs if values[name] is not None}
    torch_arrays = [each for each in given.values() if getattr(each, "requires_grad", False)]
    if torch_arrays and importlib.import_module("torch").is_grad_enabled():
        raise RuntimeError(f"{title}() cannot give the gradient that an argument requires")
    given = {k: v.detach() if getattr(v, "requires_grad", False) else v for k, v in given.items()}
    tensors = {name: tvm_ffi.from_dlpack(array) for name, array in given.items()}
    known = {name: value for name, value in values.items() if name not in specs}
    variants = set(range(max(len(spec["dtypes"]) for spec in specs.values())))
    for name, tensor in tensors.items():
        dims, dtypes = specs[name].get("dims"), specs[name]["dtypes"]
        variants = {i for i in variants if not dtypes or dtypes[i] == str(tensor.dtype)}
        if dims is not None and (leading := len(tensor.shape) - len(dims)) >= 0:
            named = zip(dims, tensor.shape[leading:], strict=True)
            known = {dim: extent for dim, extent in named if isinstance(dim, str)} | known
            if specs[name]["shape"].startswith("..."):
                known.setdefault("...", tensor.shape[:leading])
    first = next((str(t.dtype) for k, t in tensors.items() if not specs[k].get("optional")), "")
    arrays, made = list(given.values()), {}
    for name in (name for name in outputs if name not in given):
        dtype = specs[name]["dtypes"][min(variants, default=0)] if specs[name]["dtypes"] else first
        made[name] = _empty(arrays, _shape(specs[name], known), dtype)
    result = native(*{**values, **given, **made}.values())
    results = [_as_callers(made[k], arrays) if k in made else values[k] for k in outputs]
    return tuple(results) if len(results) > 1 else results[0] if results else result


def _adapted(native: Any, title: str, overloads: list[Overload], skipped: int = 0) -> Any:
    """The first `skipped` arguments are no parameters: a constructor's are without self."""

    def call(*args: Any, **kwargs: Any) -> Any:
        fitting, problems = [], []
        for overload in overloads:
            try:
                fitting.append((overload, _bind(overload, args[skipped:], kwargs)))
            except TypeError as problem:
                problems.append(f"{title}() {problem}")
        if not fitting:
            raise TypeError("; or ".join(dict.fromkeys(problems)))
        if len(fitting) > 1:
            fitting.sort(key=lambda each: (_misfits(*each), len(each[1])))
        overload, values = fitting[0]
        if overload["kernel"]:
            return _run_kernel(native, title, overload, values)
        return native(*args[:skipped], *values.values())

    call.__name__, call.__qualname__ = title.rpartition(".")[2], title
    return call


def adapt(module: dict[str, Any]) -> None:
    """Replace the functions and methods in the namespace of the generated module."""
    for name, (doc, overloads) in FUNCTIONS.items():
        function: Callable[..., Any] = _adapted(module[name], name, overloads)
        function.__module__, function.__doc__ = module["__name__"], doc
        module[name] = function
    for owner, methods in METHODS.items():
        cls = module[owner]
        for name, overloads in methods.items():
            method = _adapted(getattr(cls, name), f"{owner}.{name}", overloads, name == "__init__")
            method.__module__ = module["__name__"]
            is_static = isinstance(vars(cls).get(name), staticmethod)
            setattr(cls, name, staticmethod(method) if is_static else method)
