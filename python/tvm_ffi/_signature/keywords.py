"""Turns keywords into positions for the calls that the binding's own short loop declines.

Those are calls with a mistake, with overloads, or of an automatic constructor.
"""

from __future__ import annotations

import keyword

from .metadata import Declaration
from .names import python_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core import Signature

_Arguments = tuple[object, ...]


def arrange(
    signature: Signature | None,
    args: _Arguments,
    kwargs: dict[str, object],
    marker: object,
    missing: object,
) -> list[_Arguments]:
    """The positional arguments for each overload that the call fits. There is at least one."""
    if signature is not None and signature.takes_keywords:
        pairs = [
            part
            for name, value in kwargs.items()
            if value is not missing
            for part in (
                name[:-1] if name[-1:] == "_" and keyword.iskeyword(name[:-1]) else name,
                value,
            )
        ]
        return [(*args, marker, *pairs) if pairs else args]
    name = "this function" if signature is None else f"{signature.name}()"
    declarations = [Declaration({})] if signature is None else signature.declarations
    fitting, problems = [], []
    for declared in declarations:
        try:
            fitting.append(_bind(declared, args, kwargs))
        except TypeError as problem:
            problems.append(f"{name} {problem}")
    if not fitting:
        raise TypeError("; or ".join(dict.fromkeys(problems)))
    # An overload that needs no default comes first.
    return sorted(fitting, key=lambda values: len(values) != len(args) + len(kwargs))


def _bind(declared: Declaration, args: _Arguments, kwargs: dict[str, object]) -> _Arguments:
    if not declared.has_names:
        if kwargs:
            raise TypeError("takes no keyword arguments: its parameters have no names")
        return args
    names = declared.names
    positional = [
        name
        for index, name in enumerate(names[: declared.positional_count])
        if index not in declared.outputs
    ]
    if len(args) > len(positional) and declared.outputs:
        outputs = ", ".join(f"{names[index]}=" for index in declared.outputs)
        raise TypeError(
            f"takes at most {len(positional)} positional arguments, got {len(args)}; "
            f"pass outputs by keyword, as {outputs}"
        )
    if len(args) > len(positional) < len(names):
        first = names[declared.positional_count]
        raise TypeError(f"takes {first!r} and the arguments after it only by keyword")
    if len(args) > len(names):
        raise TypeError(f"takes at most {len(names)} arguments, got {len(args)}")
    spellings = dict(zip(python_names(names), names, strict=True))
    given = dict(zip(positional, args, strict=False))
    for spelling, value in kwargs.items():
        name = spelling if spelling in names else spellings.get(spelling)
        if name is None:
            raise TypeError(f"got an unexpected keyword argument {spelling!r}")
        if name in given:
            raise TypeError(f"got multiple values for argument {name!r}")
        given[name] = value
    given = {**declared.defaults, **given}
    if absent := [repr(name) for name in names if name not in given]:
        raise TypeError(f"is missing the argument{'s' * (len(absent) > 1)} {', '.join(absent)}")
    return tuple(given[name] for name in names)
