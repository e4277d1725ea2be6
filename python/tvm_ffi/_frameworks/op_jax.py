"""An op in JAX: a call of the binding's XLA handler, inside a custom_vjp, inside a jit.

Parameters other than tensors are static. Each set of their values is compiled apart.
"""

from __future__ import annotations

import hashlib
import itertools
import numbers
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy
from jax.custom_derivatives import SymbolicZero
from jax.interpreters.ad import zeros_like_aval

from .. import core
from .backward import Backward
from .kernel import Kernel, Layout
from .tracking import leaves

_TARGET = "tvm_ffi_kernel"
_SIMPLE = {int, float, bool, str, type(None)}

for _platform, _device in (("cpu", "cpu"), ("CUDA", "cuda"), ("ROCM", "rocm")):
    jax.ffi.register_ffi_target(
        _TARGET, core._xla_handler(core.device(_device)), platform=_platform
    )


def _require(condition: Any, words: Callable[[], str]) -> None:
    if not condition:
        raise ValueError(words())


def _conjugate(gradient: Any) -> Any:
    """JAX's gradient of a complex value is the conjugate of torch's, which a backward follows."""
    return (
        gradient.conj() if gradient is not None and jax.numpy.iscomplexobj(gradient) else gradient
    )


def _whole(array_type: Any) -> Any:
    return array_type.sharding.update(spec=jax.sharding.PartitionSpec())


def _placed_alike(tensors: Sequence[Any]) -> list[Any]:
    """As a kernel sees them: whole, and in a shard_map, all differing between the same devices.

    JAX differentiates these steps, and so sums the gradient of a shared weight over the devices.
    """
    types = {i: jax.typeof(each) for i, each in enumerate(tensors) if each is not None}
    varying = frozenset().union(*[each.manual_axis_type.varying for each in types.values()])
    placed = list(tensors)
    for index, each in types.items():
        if any(each.sharding.spec):
            placed[index] = jax.sharding.reshard(placed[index], _whole(each))
        if lacking := varying - each.manual_axis_type.varying:
            placed[index] = jax.lax.pcast(placed[index], tuple(sorted(lacking)), to="varying")
    return placed


def _identity(value: Any) -> Hashable:
    """What tells a value from another that prints alike, as any two Functions do."""
    if isinstance(value, (numbers.Number, numpy.generic)):
        return None  # Its text says all, and a NaN is not equal to itself.
    try:
        hash(value)
    except TypeError:
        return id(value)
    return (value,)


class Served:
    def __init__(self, name: str, kernel: Kernel, backward: Backward, _: bool) -> None:
        self._name, self._kernel, self._backward = name, kernel, backward
        self._statics = [i for i in range(len(kernel.inputs)) if i not in kernel.tensors]
        # A call with no more arguments than this passes only tensors.
        self._leading = min([*self._statics, kernel.most])
        self._compiled: dict[Hashable, Any] = {}
        # By the text of some statics: numbers for the different ones that have it.
        self._namesakes: dict[str, Iterator[int]] = {}
        self._with_defaults = jax.jit(self._named(lambda *args: self._call(args, {})), inline=True)

    def _named(self, function: Callable[..., Any]) -> Callable[..., Any]:
        function.__name__ = function.__qualname__ = self._kernel.name
        return function

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not kwargs and len(args) <= self._leading:
            return self._with_defaults(*args)
        return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        values = self._kernel.bind(args, kwargs)
        statics = [self._static(index, values[index]) for index in self._statics]
        # Unlike the values, their text tells 0.0 from -0.0, and lists can be part of it.
        text, is_simple = repr(statics), _SIMPLE.issuperset(map(type, statics))
        key = text if is_simple else (text, *map(_identity, leaves(statics)))
        compiled = self._compiled.get(key)
        if compiled is None:
            # Unlike the key, the label is the same in another process that makes the same calls.
            number = 0 if is_simple else next(self._namesakes.setdefault(text, itertools.count()))
            compiled = self._compiled.setdefault(key, self._compile(statics, (text, number)))
        return compiled(*[values[index] for index in self._kernel.tensors])

    def _static(self, index: int, value: Any) -> Any:
        if type(value) in (int, float, str):
            return value
        if isinstance(value, (list, tuple)):
            # A compiled call keeps it, and the caller may change a list or a dict.
            return tuple(self._static(index, each) for each in value)
        if isinstance(value, dict):
            return {name: self._static(index, each) for name, each in value.items()}
        slot = self._kernel.inputs[index]
        if isinstance(value, jax.core.Tracer):
            raise TypeError(
                f"{self._kernel.name}(): argument {slot.name!r} is traced, but only tensors can "
                "be. Make it static, or declare it as a tensor"
            )
        if not isinstance(value, (jax.Array, numpy.ndarray)):
            return numpy.dtype(value) if isinstance(value, type) else value
        return value.tolist()

    def _compile(self, statics: list[Any], label: tuple[str, int]) -> Any:
        kernel, backward = self._kernel, self._backward
        is_single = len(kernel.results) == 1

        def values_of(tensors: Sequence[Any]) -> list[Any]:
            given = dict(zip(kernel.tensors + self._statics, [*tensors, *statics], strict=True))
            return [given[index] for index in range(len(given))]

        launch = jax.custom_vjp(lambda *tensors: self._launch(values_of(tensors), label))

        def forward(*primals: Any) -> Any:
            values = values_of([each and each.value for each in primals])
            results = launch(*[values[index] for index in kernel.tensors])
            # As in torch, the backward sees a written tensor as the kernel has left it.
            offered = [*values, *results[len(kernel.written) :]]
            for index, result in zip(kernel.written, results, strict=False):
                offered[index] = result
            saved = {i: offered[i] for i in backward.saved if i not in self._statics}
            # Only the keys of a dict stay static.
            needed = {
                i: None
                for i, each in zip(kernel.tensors, primals, strict=True)
                if each and each.perturbed
            }
            return results, (saved, needed)

        def differentiate(residuals: Any, gradients: Sequence[Any]) -> tuple[Any, ...]:
            saved, needed = residuals
            offered = [*values_of([None] * len(kernel.tensors)), *[None] * len(kernel.outputs)]
            for index, value in saved.items():
                offered[index] = value
            for index, gradient in enumerate(gradients):
                is_taken = len(offered) in backward.takes.values()
                if isinstance(gradient, SymbolicZero):
                    gradient = zeros_like_aval(gradient.aval) if is_taken else None
                elif not is_taken and gradient.dtype != jax.dtypes.float0:
                    backward.refuse_ignored(index)
                offered.append(_conjugate(gradient))
            made = backward.run(offered, [index in needed for index in range(len(kernel.inputs))])
            return tuple(_conjugate(made[index]) for index in kernel.tensors)

        def entry(*tensors: Any) -> Any:
            results = launch(*_placed_alike(tensors))
            return results[0] if is_single else results

        launch.defvjp(forward, differentiate, symbolic_zeros=True)
        return jax.jit(self._named(entry), inline=True)

    def _launch(self, values: list[Any], label: tuple[str, int]) -> tuple[Any, ...]:
        kernel = self._kernel
        for index in kernel.tensors:
            slot = kernel.inputs[index]
            if values[index] is None and not slot.spec.get("optional"):
                raise TypeError(
                    f"{kernel.name}(): argument {slot.name!r} must be a tensor, got None"
                )
        given = [index for index in kernel.tensors if values[index] is not None]
        layouts = {i: Layout(values[i].shape, values[i].dtype.name) for i in given}
        outputs = kernel.infer(values, layouts, _require)
        for slot, (_, dtype) in zip(kernel.outputs, outputs, strict=True):
            if jax.dtypes.canonicalize_dtype(dtype).name != dtype:
                raise TypeError(
                    f"{kernel.name}(): {slot.name!r} is {dtype}, which needs jax_enable_x64"
                )
        results = [layouts[index] for index in kernel.written] + outputs
        read = [
            (kernel.inputs[i], place, False, layouts[i])
            for place, i in enumerate(given)
            if i not in kernel.written
        ]
        made = [(slot, place, True, results[place]) for place, slot in enumerate(kernel.results)]
        tensors = [
            (slot.position, place, is_result, len(shape), dtype)
            for slot, place, is_result, (shape, dtype) in read + made
        ]
        native = [None] * (len(kernel.inputs) + len(kernel.outputs))
        for index in self._statics:
            native[kernel.inputs[index].position] = values[index]
        digest = hashlib.sha256(repr((self._name, label, tensors)).encode()).digest()
        key = int.from_bytes(digest[:8], "little", signed=True)
        core._add_xla_site(key, kernel.function, tuple(native), tensors)
        like = jax.typeof(values[given[0]])
        placement = {"sharding": _whole(like), "manual_axis_type": like.manual_axis_type}
        call = jax.ffi.ffi_call(
            _TARGET,
            [jax.ShapeDtypeStruct(*each, **placement) for each in results],
            vmap_method="broadcast_all" if kernel.written else "expand_dims",
            input_output_aliases={given.index(i): place for place, i in enumerate(kernel.written)},
        )
        return tuple(call(*[values[index] for index in given], site=numpy.int64(key)))
