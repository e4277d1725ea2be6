"""What a bare call owes to frameworks that track their arrays.

Autograd and tracers cannot see inside a native function. A declared kernel refuses to be lost by
them. Any other function warns, as programs may rely on its running.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..schema import Schema, parse

if TYPE_CHECKING:
    from .._signature.metadata import Declaration
    from ..core import Signature


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    """The values, with lists, tuples and dicts replaced by what is in them."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if not isinstance(value, (list, tuple, dict)):
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value


def refuse_tracers(signature: Signature, args: tuple[Any, ...]) -> None:
    jax = sys.modules.get("jax")
    if any(isinstance(each, getattr(getattr(jax, "core", None), "Tracer", ())) for each in args):
        raise TypeError(
            f"{signature.name}() was given a JAX tracer. "
            f"To trace it, call tvm_ffi.op({signature.name})"
        ) from None


def check_call(signature: Signature | None, args: tuple[Any, ...]) -> None:
    """Raise or warn if the call would go unnoticed, and count its writes."""
    name = f"{signature.name}()" if signature else "A native function"
    declarations = signature.declarations if signature else []
    positions = {i for each in declarations for i in each.written if i < len(args)}
    written = list(leaves(args[i] for i in positions))
    jax, torch = sys.modules.get("jax"), sys.modules.get("torch")
    if jax is not None and any(isinstance(each, jax.Array) for each in written):
        raise TypeError(
            f"{name} writes to an argument, but JAX's arrays are immutable. "
            "Pass a NumPy array, or use tvm_ffi.op, which returns a new one"
        )
    if torch is None:
        return
    tensors = [each for each in leaves(args) if isinstance(each, torch.Tensor)]
    if tensors:
        _check_torch(torch, name, declarations, tensors)
    for each in written:
        if isinstance(each, torch.Tensor) and not each.is_inference():
            torch.autograd.graph.increment_version(each)


def mentions_tensor(schema: Schema) -> bool:
    return schema.origin == "Tensor" or any(map(mentions_tensor, schema.args))


def _types(declared: Declaration) -> tuple[Schema, ...]:
    """The result's and then the parameters', if they are known."""
    return parse(declared.schema).args if declared.schema else ()


def _may_give_tensor(declared: Declaration) -> bool:
    types = _types(declared)
    unspecified = [
        each
        for index, each in enumerate(types[1:])
        if index >= len(declared.tensors) or declared.tensors[index] is None
    ]
    return (
        not types or bool(declared.written) or any(map(mentions_tensor, [types[0], *unspecified]))
    )


def _is_faking(torch: Any) -> bool:
    native = torch._C
    transforms = native._functorch.get_interpreter_stack() or ()
    keys = native._TorchDispatchModeKey
    return any(native._get_dispatch_mode(key) for key in (keys.FAKE, keys.FUNCTIONAL)) or any(
        each.key().name == "Functionalize" for each in transforms
    )


def _is_recording(torch: Any) -> bool:
    proxy = torch._C._TorchDispatchModeKey.PROXY
    return bool(
        torch.jit.is_tracing()
        or torch._C._get_dispatch_mode(proxy)
        or torch._ops._get_dispatch_mode_pre_dispatch(proxy)
    )


def _needs_gradient(torch: Any, tensors: list[Any]) -> bool:
    autograd = torch._C.DispatchKey.AutogradFunctionality
    return (
        torch.is_grad_enabled()
        and any(each.requires_grad for each in tensors)
        # Then this is the body of some op, and autograd has seen that.
        and not torch._C._dispatch_tls_is_dispatch_key_excluded(autograd)
    )


def _check_torch(
    torch: Any, name: str, declarations: list[Declaration], tensors: list[Any]
) -> None:
    is_kernel = any(each.kernel for each in declarations)
    is_faking = _is_faking(torch)
    if is_faking or _is_recording(torch):
        problem = "was called while torch is tracing, and the trace would miss it. Make"
        results = [types[0] for types in map(_types, declarations) if types]
        is_fatal = is_kernel or (is_faking and any(map(mentions_tensor, results)))
    elif _needs_gradient(torch, tensors) and (
        is_kernel or not declarations or any(map(_may_give_tensor, declarations))
    ):
        problem = (
            "was given a tensor that requires a gradient, and autograd would lose it. "
            "Call it under torch.no_grad(), or make"
        )
        is_fatal = is_kernel
    else:
        return
    message = f"{name} {problem} an op of it with tvm_ffi.{'op' if is_kernel else 'torch_op'}"
    if is_fatal:
        raise RuntimeError(message)
    warnings.warn(message, stacklevel=3)
