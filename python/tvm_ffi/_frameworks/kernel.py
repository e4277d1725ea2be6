"""A declared kernel as an op sees it, whatever the framework: parameters, results and shapes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._signature.keywords import arrange
from .._signature.prototype import REQUIRED, Parameter, Prototype
from ..core import Function
from ..schema import NONE
from .tracking import mentions_tensor

# Takes a condition, which may be symbolic, and a function that words its failure.
Require = Callable[[Any, Callable[[], str]], None]
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Slot(NamedTuple):
    """A parameter, with its position in the native function and its entry in "kernel"."""

    parameter: Parameter
    position: int
    spec: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.parameter.native_name


class Layout(NamedTuple):
    shape: tuple[Any, ...]
    dtype: str


class Kernel:
    """`values` are the op's arguments: one for each of `inputs`, in that order."""

    def __init__(self, function: object) -> None:
        signature = function._signature if isinstance(function, Function) else None
        if (
            not isinstance(function, Function)
            or not signature
            or not signature.declarations[0].kernel
        ):
            raise TypeError(
                f"expected a declared kernel, got {function!r}. Give its export a shape() or an "
                "out() from <tvm/ffi/kernel.h>, or use tvm_ffi.torch_op"
            )
        self.function, self.signature = function, signature
        self.name = signature.name.rpartition(".")[2]
        declared = self.declared = signature.declarations[0]
        self.prototype = Prototype.of(declared)
        positions = [declared.names.index(each.native_name) for each in self.prototype.parameters]
        slots = [
            Slot(each, position, declared.kernel[position] or {})
            for each, position in zip(self.prototype.parameters, positions, strict=True)
        ]
        self.inputs = [slot for slot in slots if not slot.parameter.is_output]
        self.outputs = [slot for slot in slots if slot.parameter.is_output]
        # These two index `inputs`.
        self.tensors = [i for i, slot in enumerate(self.inputs) if slot.spec]
        self.written = [i for i in self.tensors if self.inputs[i].position in declared.written]
        self.results = [self.inputs[i] for i in self.written] + self.outputs
        self.defaults = tuple(slot.parameter.default for slot in self.inputs)
        self.least = sum(default is REQUIRED for default in self.defaults)
        self.most = sum(slot.position < declared.positional_count for slot in self.inputs)
        if any(default is REQUIRED for default in self.defaults[self.least :]):
            self.least = len(self.inputs) + 1
        self._places = {slot.parameter.name: i for i, slot in enumerate(self.inputs)}
        self._check()

    def _check(self) -> None:
        required = [slot for slot in self.inputs if slot.spec and not slot.spec.get("optional")]
        if not required or not self.results or (not self.outputs and self.prototype.result != NONE):
            raise TypeError(
                f"{self.name}() cannot be an op: it must take a tensor, have an out() or write "
                "to a tensor, and return void"
            )
        for slot in self.inputs:
            if not slot.spec and mentions_tensor(slot.parameter.schema):
                raise TypeError(f"{self.name}() cannot be an op: {slot.name!r} is no TensorOf")
            if slot in self.results and slot.spec.get("optional"):
                raise TypeError(
                    f"{self.name}() cannot be an op: it writes the optional {slot.name!r}"
                )

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The values of a call."""
        if not kwargs and self.least <= len(args) <= self.most:
            return args + self.defaults[len(args) :]
        values = [*args, *self.defaults[len(args) :]]
        is_usual = len(args) <= self.most
        for name, value in kwargs.items():
            place = self._places.get(name, -1)
            is_usual = is_usual and place >= len(args)
            values[place] = value
        if is_usual and not any(value is REQUIRED for value in values):
            return tuple(values)
        if len(args) > self.most and self.outputs:
            raise TypeError(
                f"{self.name}() takes at most {self.most} positional "
                f"argument{'s' * (self.most != 1)}, got {len(args)}; an op allocates its outputs"
            )
        native = arrange(self.signature, args, kwargs, None, None)[0]
        for slot in self.outputs:
            if native[slot.position] is not None:
                raise TypeError(f"an op allocates {slot.name!r}; only the bare kernel takes it")
        return tuple(native[slot.position] for slot in self.inputs)

    def call(self, values: Sequence[Any]) -> Any:
        """The bare call."""
        names = [slot.parameter.name for slot in self.inputs[self.most :]]
        keywords = dict(zip(names, values[self.most :], strict=True))
        return self.function(*values[: self.most], **keywords)

    def with_written(self, values: Sequence[Any], outputs: Any) -> Any:
        """What the op returns, from what the bare call does."""
        if not self.written:
            return outputs
        made = (outputs,) if len(self.outputs) == 1 else outputs or ()
        results = (*[values[i] for i in self.written], *made)
        return results[0] if len(results) == 1 else results

    def variant(self, dtypes: Mapping[int, str]) -> int:
        """The instantiation for inputs of these dtypes, by index."""
        fitting = set(
            range(max(len(slot.spec.get("dtypes", ())) for slot in self.inputs + self.outputs) or 1)
        )
        reason = ""
        for index, dtype in dtypes.items():
            slot = self.inputs[index]
            if not slot.spec["dtypes"]:
                continue
            allowed = dict.fromkeys(slot.spec["dtypes"][i] for i in sorted(fitting))
            if dtype not in allowed:
                raise TypeError(
                    f"{self._place(slot)} must be {' or '.join(allowed)}{reason}, but is {dtype}"
                )
            if len(allowed) > 1:
                reason = f", as argument {slot.name!r} is {dtype}"
            fitting = {i for i in fitting if slot.spec["dtypes"][i] == dtype}
        return min(fitting)

    def infer(
        self, values: Sequence[Any], layouts: Mapping[int, Layout], require: Require
    ) -> list[Layout]:
        """Check the tensors, whose `layouts` are by index, and describe the outputs.

        This is the export's own check again, for a tracer's extents, which may be symbols.
        """
        variant = self.variant({index: layout.dtype for index, layout in layouts.items()})
        extents = _Extents(self, values, require)
        tensors = [(self.inputs[i], layout.shape) for i, layout in layouts.items()]
        tensors = [(slot, shape) for slot, shape in tensors if "dims" in slot.spec]
        for slot, shape in tensors:
            extents.learn(slot, shape)
        for slot, shape in tensors:
            extents.check(slot, shape)
        first = next(layouts[i].dtype for i in layouts if not self.inputs[i].spec.get("optional"))
        return [
            Layout(
                extents.shape(slot), slot.spec["dtypes"][variant] if slot.spec["dtypes"] else first
            )
            for slot in self.outputs
        ]

    def _place(self, slot: Slot) -> str:
        return f"{self.name}(): argument {slot.name!r}"


class _Extents:
    """The value of each name in one call, and the argument that it comes from."""

    def __init__(self, kernel: Kernel, values: Sequence[Any], require: Require) -> None:
        self._place, self._require = kernel._place, require
        self._known: dict[str, tuple[Any, str]] = {
            slot.name: (value, slot.name)
            for slot, value in zip(kernel.inputs, values, strict=True)
            if not slot.spec
        }

    def learn(self, slot: Slot, shape: tuple[Any, ...]) -> None:
        leading = len(shape) - len(slot.spec["dims"])
        if leading < 0 or (leading and not _has_rest(slot)):
            raise TypeError(
                f"{self._place(slot)} must have the shape {_text(slot)}, "
                f"got a {len(shape)}-d tensor"
            )
        if _has_rest(slot):
            self._known.setdefault("...", (shape[:leading], slot.name))
        for dim, extent in zip(slot.spec["dims"], shape[leading:], strict=True):
            if isinstance(dim, str):
                self._known.setdefault(dim, (extent, slot.name))

    def check(self, slot: Slot, shape: tuple[Any, ...]) -> None:
        expected = self.shape(slot)

        def words() -> str:
            return (
                f"{self._place(slot)} has the shape {list(shape)}, but {_text(slot)} is "
                f"{list(expected)}{self._sources(slot)}"
            )

        self._require(len(shape) == len(expected), words)
        for extent, wanted in zip(shape, expected, strict=True):
            self._require(extent == wanted, words)

    def shape(self, slot: Slot) -> tuple[Any, ...]:
        def words() -> str:
            return f"{self._place(slot)} cannot have the shape {_text(slot)}{self._sources(slot)}"

        extents = [self._value(dim, words) for dim in slot.spec["dims"]]
        for extent in extents:
            self._require(extent >= 0, words)
        return (*(self._known["..."][0] if _has_rest(slot) else ()), *extents)

    def _value(self, dim: Any, words: Callable[[], str]) -> Any:
        if not isinstance(dim, list):
            return self._known[dim][0] if isinstance(dim, str) else dim
        sign, left, right = dim[0], self._value(dim[1], words), self._value(dim[2], words)
        if sign in _ARITHMETIC:
            return _ARITHMETIC[sign](left, right)
        self._require(right != 0, words)
        if sign == "/":
            self._require(left % right == 0, words)
        return left // right

    def _sources(self, slot: Slot) -> str:
        names = dict.fromkeys(["..."] * _has_rest(slot) + _names(slot.spec["dims"]))
        return ":" * bool(names) + " and".join(
            f" {name} is {self._known[name][0]} in argument {self._known[name][1]!r}"
            for name in names
        )


def _has_rest(slot: Slot) -> bool:
    return bool(slot.spec["shape"].startswith("..."))


def _text(slot: Slot) -> str:
    return f"[{', '.join(slot.spec['shape'].split())}]"


def _names(dims: list[Any]) -> list[str]:
    nested = (_names(dim[1:]) if isinstance(dim, list) else [dim] for dim in dims)
    return [name for names in nested for name in names if isinstance(name, str)]
