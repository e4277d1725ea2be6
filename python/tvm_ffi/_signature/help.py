"""Builds the signatures and docstrings that `help` and an interactive shell show."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._reflection import find_type
from ..core import Signature, TypeInfo
from ..schema import Schema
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


def signature(function: Signature) -> inspect.Signature:
    """What `inspect.signature` gives. An overloaded function takes `*args, **kwargs`."""
    return inspect_signature(Prototype.overloads(function))


def constructor_signature(function: Signature, info: TypeInfo) -> inspect.Signature:
    """The signature of a native constructor as an `__init__`."""
    if function.takes_keywords:
        return inspect_signature([Prototype.of_fields(info)])
    return inspect_signature([each.as_init() for each in Prototype.overloads(function)])


def plain_function(native: Any) -> Callable[..., Any] | None:
    """The `__wrapped__` of a method: a Python function that calls it. None for a free function.

    Without one, Sphinx takes a descriptor of a class that it does not know for an attribute.
    """
    if find_type(native._signature.name.rpartition(".")[0]) is None:
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        return native(*args, **kwargs)

    for name in ("__name__", "__qualname__", "__doc__", "__signature__"):
        setattr(call, name, getattr(native, name))
    call.__annotations__ = {}
    return call


def describe(function: Signature) -> str:
    """One line, such as `add(a: int, b: int = 1) -> int`."""
    return f"{function.name}{signature(function)}"


def doc(function: Signature) -> str:
    """The docstring, after a line for each overload if there are several."""
    if len(function.declarations) == 1:
        return function.doc
    owner, _, name = function.name.rpartition(".")
    overloads = Prototype.overloads(function)
    if name == "__ffi_init__":
        name = owner.rpartition(".")[2]
        overloads = [each._replace(result=Schema(owner)) for each in overloads]
    lines = [f"{name}{inspect_signature([each])}" for each in overloads]
    return "\n".join([*lines, "", function.doc or ""]).rstrip()
