"""Registers a native function as a torch custom op.

torch.compile cannot look inside a kernel, so it must be told the parameters and which of them the
kernel writes to. Both are in the function's signature metadata, and become the op's schema.

A custom op runs several layers of Python. So a call that needs none of them goes to a twin in
another namespace, which has only the boxed kernel.
"""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .._signature.prototype import Prototype
from ..core import Function, Tensor, _begin_plain_torch_call, _BoxedKernel
from . import torch_schema
from .torch_schema import completed

# By the op's name: what takes away its boxed kernel.
_WITHDRAWALS: dict[str, Callable[[], None]] = {}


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


def _withdraw(name: str) -> None:
    _WITHDRAWALS.pop(name, lambda: None)()


@functools.cache
def _quick_class(base: Any) -> Any:
    torch = importlib.import_module("torch")
    is_compiling, is_profiling = (
        torch.compiler.is_dynamo_compiling,
        torch.autograd._profiler_enabled,
    )

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (
            is_compiling()
            or kwargs
            or is_profiling()
            or not (self._quick and _begin_plain_torch_call(args, self._written))
        ):
            return self._opoverload(*args, **kwargs)
        return self._quick(*args)

    def without_boxed_kernel(method: str) -> Callable[..., Any]:
        def customise(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            _withdraw(self._qualname)
            return getattr(base, method)(self, *args, **kwargs)

        return customise

    methods = {
        name: without_boxed_kernel(name) for name in ("register_kernel", "set_kernel_enabled")
    }
    return type(base.__name__, (base,), {"__call__": call, **methods})


def _add_boxed_kernel(torch: Any, op: Any, name: str, schema: str, kernel: _BoxedKernel) -> None:
    if not kernel.implement(name):
        return
    space, _, short = name.partition("::")
    space += "_tvm_ffi_boxed"
    library = torch.library.Library(space, "FRAGMENT")
    library.define(short + schema)
    kernel.implement(f"{space}::{short}")
    op.__class__ = _quick_class(op.__class__)
    op._quick = getattr(getattr(torch.ops, space), short).default._op

    def withdraw() -> None:
        op._quick = None
        kernel.withdraw()
        library._destroy()

    _WITHDRAWALS[name] = withdraw


def _warn_of_lost_gradients(torch: Any, op: Any, name: str) -> None:
    """Autograd takes a tensor that a custom op has written for what it was before."""
    usual = importlib.import_module("torch._library.autograd").make_autograd_impl(
        op._opoverload, op
    )

    def checked(keys: Any, *args: Any) -> Any:
        if torch.is_grad_enabled() and any(each.requires_grad for each in _tensors(torch, args)):
            warnings.warn(
                f"{name} writes to a tensor and was given one that requires a gradient, which "
                "autograd would get wrong. Call it under torch.no_grad(), or declare the kernel "
                "and give it a backward with tvm_ffi.op",
                stacklevel=3,
            )
        return usual(keys, *args)

    for device in ("CPU", "CUDA", "XPU", "MPS"):
        op._lib.impl(op._name, checked, f"Autograd{device}", with_keyset=True)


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
    torch_schema.check_name(name)
    if not isinstance(function, Function):
        raise TypeError(f"{name}: expected a tvm_ffi.Function, got {type(function).__name__}")
    prototype = Prototype.overloads(function._signature)[0] if function._signature else None
    if prototype is None or not prototype.is_typed:
        raise TypeError(
            f"{name}: the function has no signature. Export it with TVM_FFI_DLL_EXPORT_TYPED_FUNC; "
            "the headers of Apache TVM FFI also need -DTVM_FFI_DLL_EXPORT_INCLUDE_METADATA=1"
        )
    if prototype.outputs:
        raise TypeError(f"{name}: this kernel declares its outputs, so tvm_ffi.op makes its op")
    result = torch_schema.result_type(prototype.result, f"{name}: the result")
    parameters = torch_schema.arguments_of(torch, name, prototype.parameters)
    if mutates_args is not None:
        parameters = torch_schema.override_mutated(name, parameters, mutates_args)

    def run(*args: Any) -> Any:
        value = _to_torch(torch, function(*completed(parameters, args)))
        _refuse_aliases(torch, name, value, args)
        return tuple(value) if value is not None and result.startswith("(") else value

    def run_fake(*args: Any) -> Any:
        if fake is not None:
            return fake(*completed(parameters, args))
        if result != "()":
            raise RuntimeError(
                f"{name} has a result, so compiling it needs torch_op(..., fake=...)"
            )
        return None

    _withdraw(name)
    schema = torch_schema.schema_text(parameters, result)
    mutated = [each.name for each in parameters if each.mutated]
    op = torch.library.custom_op(name, run, mutates_args=mutated, schema=schema)
    op.register_fake(run_fake)
    if mutated:
        _warn_of_lost_gradients(torch, op, name)
    op.__doc__ = function.__doc__
    op._written = sum(each.mutated << i for i, each in enumerate(parameters[:64]))
    # A boxed kernel has room for 64 results.
    if re.fullmatch(r"Tensor|\((Tensor, ){1,63}Tensor\)|\(\)", result):
        placed = list(enumerate(prototype.parameters))
        if kernel := torch_schema.boxed_kernel(name, function, placed, parameters):
            _add_boxed_kernel(torch, op, name, schema, kernel)
    return op
