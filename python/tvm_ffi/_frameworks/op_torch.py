"""An op in torch. It is two overloads of one name.

`.kernel` is the boxed kernel, with a fake and no Python on the way to it. The default overload is a
composite that adds autocast and autograd. torch.compile and torch.export record that one, and
Inductor's code is left with `.kernel` alone. An eager call that nothing in torch is watching
needs neither overload, and goes straight to the bare kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI
from torch.autograd import _profiler_enabled, forward_ad
from torch.compiler import is_dynamo_compiling
from torch.overrides import has_torch_function

from ..core import _torch_call_needs
from . import torch_schema
from .backward import Backward
from .kernel import Kernel, Layout
from .torch import dtype_named, name_of_dtype, run_while_compiling

_Values = Sequence[Any]
# What `_torch_call_needs` answers.
_KERNEL, _AUTOGRAD = 1, 2


class Served:
    def __init__(self, name: str, kernel: Kernel, backward: Backward, is_cacheable: bool) -> None:
        self._kernel = kernel
        inputs = [slot.parameter for slot in kernel.inputs]
        self._contiguous = sum(("contiguous" in p.constraints) << i for i, p in enumerate(inputs))
        self._is_positional = kernel.most == len(inputs)
        self._arguments = torch_schema.arguments_of(torch, name, inputs)
        # With torch's own dtypes and devices.
        self._defaults = tuple(each.default for each in self._arguments)
        result = f"({', '.join(['Tensor'] * len(kernel.outputs))})"
        schema = torch_schema.schema_text(self._arguments, result)
        space, _, short = name.partition("::")
        library = self._library = torch.library.Library(space, "FRAGMENT")
        for overload in (short, f"{short}.kernel"):
            library.define(overload + schema, tags=[torch.Tag.pt2_compliant_tag])
        packet = getattr(getattr(torch.ops, space), short)
        self.op, self._launch = packet.default, packet.kernel._op

        placed = [(slot.position, slot.parameter) for slot in kernel.inputs + kernel.outputs]
        boxed = torch_schema.boxed_kernel(name, kernel.function, placed, self._arguments)
        if boxed is None or not boxed.implement(f"{name}.kernel"):
            library.impl(
                f"{short}.kernel", self._completing(self._call_bare), "CompositeExplicitAutograd"
            )
        torch.library.register_fake(f"{name}.kernel", self._completing(self._fake), lib=library)
        library.impl(short, self._completing(self._composite), "CompositeImplicitAutograd")
        if hasattr(torch.library, "register_vmap"):
            for op in (packet.default, packet.kernel):
                torch.library.register_vmap(op, self._batching_rule(op), lib=library)
        self._plain, self._transformable = _functions(self, kernel, backward)
        # Function.apply only adds what torch.func needs.
        self._record = vars(torch._C._FunctionBase)["apply"].__get__(None, self._plain)
        if kernel.written:
            self._record = lambda *values, apply=self._record: self._apply(apply, values)

        def opaque(*values: Any) -> Any:
            """What Dynamo records in place of the op, where the op will not do."""
            return self.call(
                values[: kernel.most], dict(zip(keywords, values[kernel.most :], strict=True))
            )

        def must_be_opaque() -> bool:
            # AOTAutograd's cache knows an op only by name, but refuses a graph with a function.
            # And torch.func cannot apply an autograd.Function from inside an op.
            torch.compiler.allow_in_graph(opaque)
            return not is_cacheable or torch._C._are_functorch_transforms_active()

        keywords = [each.name for each in inputs[kernel.most :]]
        opaque.__name__ = opaque.__qualname__ = short
        # Older Dynamo traces into any function that is an attribute.
        self._opaque, self._must_be_opaque = (opaque,), run_while_compiling(must_be_opaque)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        kernel = self._kernel
        if is_dynamo_compiling():
            values = self._bind(args, kwargs)
            if self._must_be_opaque():
                return self._opaque[0](*values)
            return kernel.with_written(values, self.op(*values))
        is_whole = not kwargs and kernel.least <= len(args) <= kernel.most
        values = args + self._defaults[len(args) :] if is_whole else self._bind(args, kwargs)
        if forward_ad._current_level < 0:
            needs = _torch_call_needs(values, self._contiguous)
            if needs == _KERNEL:
                return self._launch_plain(values)
            if needs == _AUTOGRAD:
                return self._record(*values)
        if (
            torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
            or torch._C._is_tracing()
        ):
            return kernel.with_written(values, self.op(*values))
        return self.run(values)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        values = list(self._kernel.bind(args, kwargs))
        for index in range(len(args), len(values)):
            if values[index] is self._kernel.defaults[index]:
                values[index] = self._defaults[index]
        return tuple(values)

    def _completing(self, function: Callable[[_Values], Any]) -> Callable[..., Any]:
        return lambda *args: function(torch_schema.completed(self._arguments, args))

    def run(self, values: _Values) -> Any:
        """Everything above the kernel. It gives the op's results."""
        if torch._C._is_any_autocast_enabled():
            values = self._cast(values)
        if torch._C._are_functorch_transforms_active():
            if torch._C._functorch.peek_interpreter_stack().key().name == "Functionalize":
                return self._run_below_functionalize(values)
            return self._apply(self._transformable.apply, values)
        if forward_ad._current_level >= 0 or (
            torch.is_grad_enabled()
            and any(getattr(each, "requires_grad", False) for each in values)
        ):
            return self._apply(self._plain.apply, values)
        return self._dispatch_untracked(values)

    def _apply(self, apply: Callable[..., Any], values: _Values) -> Any:
        """Apply an autograd.Function. Where it cannot record a write, it writes to a copy."""
        copied = [i for i in self._kernel.written if not self._can_record_write(values, i)]
        return self._through_copies(apply, values, copied) if copied else apply(*values)

    def _can_record_write(self, values: _Values, index: int) -> bool:
        tensors = self._tensors(values)
        if index not in tensors:
            return True  # The kernel refuses it.
        bases = [each if each._base is None else each._base for each in tensors.values()]
        base = bases[list(tensors).index(index)]
        # torch would refuse the leaf only after the write, and save the alias as it is then.
        if (base.is_leaf and base.requires_grad) or sum(each is base for each in bases) > 1:
            return False
        # torch takes a written view for the first tensor, whose gradient would go to that view.
        return base is tensors[index] or (index == min(tensors) and len(self._kernel.results) == 1)

    def _through_copies(self, call: Callable[..., Any], values: _Values, copied: list[int]) -> Any:
        given = [each.clone() if i in copied else each for i, each in enumerate(values)]
        results, written = call(*given), self._kernel.written
        results = results if isinstance(results, tuple) else (results,)
        for index in copied:
            values[index].copy_(results[written.index(index)])
        results = (*[values[i] for i in written], *results[len(written) :])
        return results[0] if len(results) == 1 else results

    def _run_below_functionalize(self, values: _Values) -> Any:
        """That transform takes neither an autograd.Function nor an op that writes."""
        level = FunctorchFunctionalizeAPI(retrieve_current_functorch_interpreter())

        def below(*given: Any) -> Any:
            inner, written = level.unwrap_tensors(given), self._kernel.written
            with level.redispatch_to_next():
                results = self.run([v.clone() if i in written else v for i, v in enumerate(inner)])
            return level.wrap_tensors(results)

        return self._through_copies(below, values, self._kernel.written)

    def launch(self, values: tuple[Any, ...]) -> Any:
        """The forward of an autograd.Function."""
        if _torch_call_needs(values, self._contiguous) == _KERNEL:
            return self._launch_plain(values)
        return self._kernel.with_written(values, self._launch(*values))

    def _launch_plain(self, values: tuple[Any, ...]) -> Any:
        if _profiler_enabled() or has_torch_function(values):
            return self._dispatch_untracked(values)
        kernel = self._kernel
        outputs = kernel.function(*values) if self._is_positional else kernel.call(values)
        return kernel.with_written(values, outputs) if kernel.written else outputs

    def _dispatch_untracked(self, values: _Values) -> Any:
        results = self._kernel.with_written(values, self._launch(*values))
        for index in self._kernel.written:
            if not values[index].is_inference():
                torch.autograd.graph.increment_version(values[index])
        return results

    def _composite(self, values: _Values) -> Any:
        results, count = self.run(values), len(self._kernel.outputs)
        if not self._kernel.written:
            return results
        return None if count == 0 else results[-1] if count == 1 else results[-count:]

    def _call_bare(self, values: _Values) -> Any:
        """The kernel, where it cannot be boxed."""
        given = list(values)
        for index in self._kernel.tensors:
            if values[index] is not None and self._contiguous >> index & 1:
                given[index] = values[index].contiguous()
        outputs = self._kernel.call(given)
        for index in self._kernel.written:
            if given[index] is not values[index]:
                values[index].copy_(given[index])
        return outputs

    def _tensors(self, values: _Values) -> dict[int, Any]:
        return {i: values[i] for i in self._kernel.tensors if isinstance(values[i], torch.Tensor)}

    def _fake(self, values: _Values) -> Any:
        tensors = self._tensors(values)
        layouts = {
            i: Layout(tuple(each.shape), name_of_dtype(each.dtype)) for i, each in tensors.items()
        }
        # One meta tensor is enough to lead here, and the others would get outputs without values.
        (lead, first), kernel = next(iter(tensors.items())), self._kernel
        for index, each in tensors.items():
            if each.device != first.device:
                raise ValueError(
                    f"{kernel.name}(): argument {kernel.inputs[index].name!r} is on {each.device}, "
                    f"but argument {kernel.inputs[lead].name!r} is on {first.device}"
                )
        outputs = [
            first.new_empty(shape, dtype=dtype_named(dtype))
            for shape, dtype in kernel.infer(values, layouts, torch._check_value)
        ]
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _cast(self, values: _Values) -> _Values:
        """For autocast: to the narrowest instantiation that loses nothing, or else the widest."""
        kernel = self._kernel
        choices = {
            index: [dtype_named(name) for name in kernel.inputs[index].spec["dtypes"]]
            for index, each in self._tensors(values).items()
            if each.is_floating_point() and kernel.inputs[index].spec["dtypes"]
        }
        if not choices or not torch.is_autocast_enabled(values[min(choices)].device.type):
            return values

        def cost(variant: int) -> tuple[int, int, int]:
            pairs = {i: (values[i].dtype, dtypes[variant]) for i, dtypes in choices.items()}
            unfit = sum(
                not wanted.is_floating_point or (i in kernel.written and wanted != given)
                for i, (given, wanted) in pairs.items()
            )
            lossy = sum(
                wanted != given and wanted.itemsize <= given.itemsize
                for given, wanted in pairs.values()
            )
            return (
                unfit,
                lossy,
                sum(wanted.itemsize for _, wanted in pairs.values()) * (-1 if lossy else 1),
            )

        variant = min(range(len(choices[min(choices)])), key=cost)
        if cost(variant)[0]:
            return values
        return [
            value.to(choices[i][variant]) if i in choices else value
            for i, value in enumerate(values)
        ]

    def _batching_rule(self, op: Any) -> Callable[..., Any]:
        def rule(info: Any, dims: _Values, *args: Any) -> Any:
            values = torch_schema.completed(self._arguments, args)
            outputs = self.batched(lambda each: op(*each), info.batch_size, dims, values, 0)
            return (
                (outputs[0], 0)
                if len(outputs) == 1
                else (outputs or None, (0,) * len(outputs) or None)
            )

        return rule

    def batched(
        self, call: Callable[[_Values], Any], size: int, dims: _Values, values: _Values, skip: int
    ) -> tuple[Any, ...]:
        """The outputs of a call for each element, stacked. They follow `skip` other results."""
        kernel = self._kernel
        axes = {i: dims[i] for i in kernel.tensors if i < len(dims) and dims[i] is not None}
        for index in kernel.written:
            if index not in axes:
                raise RuntimeError(
                    f"vmap: {kernel.name}() writes to {kernel.inputs[index].name!r}, "
                    "which is not batched"
                )

        def element(take: Callable[[Any, int], Any], function: Callable[[_Values], Any]) -> Any:
            made = function([take(v, axes[i]) if i in axes else v for i, v in enumerate(values)])
            return made if isinstance(made, tuple) else () if made is None else (made,)

        if size == 0:
            shaped = element(lambda v, axis: v.new_empty(v.movedim(axis, 0).shape[1:]), self._fake)
            return tuple(each.new_empty((0, *each.shape)) for each in shaped)
        rows = [element(functools.partial(torch.select, index=i), call)[skip:] for i in range(size)]
        return tuple(torch.stack(column) for column in zip(*rows, strict=True))


def _writable_copy(gradient: Any, others: _Values) -> Any:
    """Under vmap, what is written must be batched if any other argument is."""
    if torch._C._are_functorch_transforms_active():
        tensors = [each for each in others if isinstance(each, torch.Tensor)]
        gradient = gradient + sum(each.new_zeros((), dtype=gradient.dtype) for each in tensors)
    return gradient.clone(memory_format=torch.contiguous_format)


def _functions(served: Served, kernel: Kernel, backward: Backward) -> tuple[Any, Any]:
    """Two autograd.Functions. The form that torch.func needs costs three times as much to apply."""
    first_output, first_gradient = len(kernel.inputs), backward.first_gradient
    saved_tensors = [i for i in backward.saved if i in kernel.tensors or i >= first_output]
    saved_others = [i for i in backward.saved if i not in saved_tensors]
    taken = [first_gradient + i in backward.takes.values() for i in range(len(kernel.results))]
    unsaved: list[Any] = [None] * first_gradient
    written, is_single = kernel.written, len(kernel.results) == 1

    def setup_context(ctx: Any, values: _Values, results: Any) -> None:
        results = (results,) if is_single else results
        if written:
            ctx.mark_dirty(*[values[i] for i in written])
        offered = (*values, *results[len(written) :])
        if saved_tensors:
            ctx.save_for_backward(*[offered[i] for i in saved_tensors])
        if saved_others:
            ctx.others = [offered[i] for i in saved_others]
        if not is_single:
            ctx.set_materialize_grads(False)
            ctx.layouts = [(each.shape, each.dtype, each.device) for each in results]

    def forward(ctx: Any, *values: Any) -> Any:
        results = served.launch(values)
        setup_context(ctx, values, results)
        return results

    def differentiate(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        offered = [*unsaved, *gradients]
        for place, value in enumerate(ctx.saved_tensors):
            offered[saved_tensors[place]] = value
        for place, index in enumerate(saved_others):
            offered[index] = ctx.others[place]
        for index, gradient in enumerate(gradients):
            if gradient is None and taken[index]:
                shape, dtype, device = ctx.layouts[index]
                offered[first_gradient + index] = torch.zeros(shape, dtype=dtype, device=device)
            elif gradient is not None and not taken[index]:
                backward.refuse_ignored(index)
        for index in backward.overwritten:
            offered[index] = _writable_copy(offered[index], offered)
        return tuple(backward.run(offered, ctx.needs_input_grad))

    def vmap(info: Any, dims: _Values, *values: Any) -> Any:
        outputs = served.batched(served.run, info.batch_size, dims, values, len(written))
        results = (*[values[i] for i in written], *outputs)
        axes = (*[dims[i] for i in written], *[0] * len(outputs))
        return (results[0], axes[0]) if is_single else (results, axes)

    def function(**methods: Callable[..., Any]) -> Any:
        namespace = {name: staticmethod(each) for name, each in methods.items()}
        return type(kernel.name, (torch.autograd.Function,), namespace)

    return function(forward=forward, backward=differentiate), function(
        forward=lambda *values: served.launch(values),
        setup_context=setup_context,
        backward=differentiate,
        vmap=vmap,
    )
