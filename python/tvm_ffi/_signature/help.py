"""Builds the `inspect.Signature` that `help` and an interactive shell show."""

from __future__ import annotations

import inspect
from collections.abc import Sequence

from .prototype import Parameter, Prototype
from .spelling import Speller

_BUILTINS: dict[str, object] = {
    "None": None,
    **{cls.__name__: cls for cls in (int, float, bool, str, bytes, object)},
}
_Kinds = inspect.Parameter


class _Text(str):
    """An annotation that prints without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str.__str__(self)


def _annotation(text: str) -> object:
    return _BUILTINS.get(text, _Text(text))


def _parameter(parameter: Parameter) -> inspect.Parameter:
    tensor = f"Tensor[{', '.join(parameter.constraints)}]" if parameter.constraints else None
    annotation = _annotation(Speller().accepted(parameter.schema, tensor=tensor))
    return inspect.Parameter(
        parameter.name, parameter.kind, default=parameter.default, annotation=annotation
    )


def inspect_signature(overloads: Sequence[Prototype]) -> inspect.Signature:
    """The signature of a single prototype, or one that admits any call if there are several."""
    first = overloads[0]
    receiver = [_Kinds(first.receiver(), _Kinds.POSITIONAL_ONLY)] if first.is_method else []
    if len(overloads) > 1:
        anything = [_Kinds("args", _Kinds.VAR_POSITIONAL), _Kinds("kwargs", _Kinds.VAR_KEYWORD)]
        return inspect.Signature(receiver + anything)
    result = _annotation(Speller().returned(first.result))
    parameters = [*receiver, *map(_parameter, first.parameters)]
    return inspect.Signature(parameters, return_annotation=result)
