"""Wires an op's `backward` to its forward by the names of its parameters.

A backward takes from one list: the forward's values, then its outputs, then the gradient of each of
its results. It gives `grad_<input>`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._signature.prototype import REQUIRED
from .kernel import Kernel, Slot


def _spellings(slots: Sequence[Slot], prefix: str = "", start: int = 0) -> dict[str, int]:
    return {
        prefix + name: index
        for index, slot in enumerate(slots, start)
        for name in (slot.parameter.name, slot.name)
    }


class Backward:
    """`kernel` describes `function` if that is an op. Both are None without a gradient."""

    def __init__(
        self, forward: Kernel, function: Callable[..., Any] | None, kernel: Kernel | None
    ) -> None:
        self._forward, self._function, self._kernel = forward, function, kernel
        self.first_gradient = len(forward.inputs) + len(forward.outputs)
        offered = {
            **_spellings(forward.results, "grad_", self.first_gradient),
            **_spellings(forward.inputs + forward.outputs),
        }
        gradients = _spellings(forward.inputs, "grad_")
        self._gradients = {name: i for name, i in gradients.items() if i in forward.tensors}
        # By the name of the backward's parameter: where in the list its argument is.
        self.takes: dict[str, int] = {}
        for name, is_required in self._parameters():
            if name in offered:
                self.takes[name] = offered[name]
            elif is_required:
                raise TypeError(
                    f"the backward of {forward.name}() takes {name!r}, which is none of "
                    f"{', '.join(offered)}"
                )
        self.saved = sorted({i for i in self.takes.values() if i < self.first_gradient})
        # The gradients that it overwrites.
        self.overwritten: list[int] = []
        if kernel is not None:
            # By the forward's input: which of the backward's results is its gradient.
            self._gives = {self._input_for(slot.name): i for i, slot in enumerate(kernel.results)}
            sources = [self.takes.get(slot.parameter.name) for slot in kernel.inputs]
            self._sources = list(zip(sources, kernel.defaults, strict=True))
            self.overwritten = [sources[i] or 0 for i in kernel.written]
            if any(index < self.first_gradient for index in self.overwritten):
                raise TypeError(f"the backward of {forward.name}() may write only to gradients")

    def _parameters(self) -> list[tuple[str, bool]]:
        if self._kernel is not None:
            return [
                (s.parameter.name, s.parameter.default is REQUIRED) for s in self._kernel.inputs
            ]
        found = inspect.signature(self._function).parameters.values() if self._function else ()
        if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in found):
            raise TypeError(f"the backward of {self._forward.name}() must name each parameter")
        return [(each.name, each.default is REQUIRED) for each in found]

    def _input_for(self, name: str) -> int:
        if name not in self._gradients:
            raise TypeError(
                f"the backward of {self._forward.name}() gives {name!r}, which is none of "
                f"{', '.join(self._gradients)}"
            )
        return self._gradients[name]

    def refuse_ignored(self, result: int) -> None:
        """A gradient has arrived for a result, and the backward does not take it."""
        name = self._forward.name
        if self._function is None:
            raise RuntimeError(f"{name}() has no gradient; give it one with tvm_ffi.op(backward=)")
        raise RuntimeError(
            f"the backward of {name}() does not take grad_{self._forward.results[result].name}, "
            "so that result cannot be differentiated. Detach it if a compiled function returns it"
        )

    def run(self, offered: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """A gradient or None for each of the forward's values. `needed` says which must exist."""
        if self._function is None:
            return [None] * len(needed)
        if self._kernel is not None:
            made = self._function(*[own if i is None else offered[i] for i, own in self._sources])
            places, made = self._gives, made if len(self._gives) > 1 else (made,)
        else:
            made = self._named(
                self._function(**{name: offered[i] for name, i in self.takes.items()})
            )
            places = {index: index for index in made}
        try:
            return [made[places[i]] if is_needed else None for i, is_needed in enumerate(needed)]
        except KeyError as lacking:
            raise RuntimeError(
                f"the backward of {self._forward.name}() gives no "
                f"grad_{self._forward.inputs[lacking.args[0]].name}, but that input needs one"
            ) from None

    def _named(self, made: Any) -> dict[int, Any]:
        if isinstance(made, Mapping):
            return {self._input_for(name): value for name, value in made.items()}
        forward = self._forward
        made = () if made is None else made if isinstance(made, (tuple, list)) else (made,)
        if len(made) != len(forward.tensors):
            raise TypeError(
                f"the backward of {forward.name}() must return a dict, or a gradient or None for "
                f"each of {', '.join(forward.inputs[i].name for i in forward.tensors)}, "
                f"but gave {len(made) or 'nothing'}"
            )
        return dict(zip(forward.tensors, made, strict=True))
