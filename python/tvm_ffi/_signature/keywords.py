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
    fitting, problems = {}, []
    for index, declared in enumerate(declarations):
        try:
            fitting[index] = _bind(declared, args, kwargs)
        except TypeError as problem:
            problems.append(f"{name} {problem}")
    if not fitting:
        raise TypeError("; or ".join(dict.fromkeys(problems)))
    # An overload that needs no default comes first.
    given = len(args) + len(kwargs)
    fitting = dict(sorted(fitting.items(), key=lambda each: len(each[1]) != given))
    if not 1 < len(declarations) < 64 or not declarations[1].is_selectable:
        return list(fitting.values())
    return _selected(fitting, [len(each.names) for each in declarations], marker)


def _selected(
    fitting: dict[int, _Arguments], arities: list[int], marker: object
) -> list[_Arguments]:
    """Adds a selector to arguments that another overload could take; see overload_set.h.

    `fitting` goes by the index of the overload. An arity is 0 if the parameters have no names.
    """
    calls: dict[int, _Arguments] = {}
    retries = []
    for values in fitting.values():
        alike = {i for i, other in fitting.items() if len(other) == len(values)}
        same = {i for i in alike if all(map(_is_same, values, fitting[i]))}
        allowed, rivals = sum(1 << i for i in same), sum(1 << i for i in alike - same)
        is_clear = all(i in same for i, arity in enumerate(arities) if arity in (0, len(values)))
        calls[allowed] = values if is_clear else (*values, marker, allowed, rivals)
        # Each of two may fit the other's arguments better than its own.
        retries += [(*values, marker, allowed, 0)] * bool(rivals)
    return [*calls.values(), *retries]


def _is_same(one: object, other: object) -> bool:
    """Each overload has its own copy of a default."""
    return one is other or (type(one) is type(other) in (int, float, str) and one == other)


def without_selector(args: _Arguments, marker: object) -> tuple[_Arguments, int]:
    """The arguments themselves, and the mask of the overloads that they are for."""
    match args:
        case (*values, first, int(allowed), int()) if first is marker:
            return tuple(values), allowed
    return args, -1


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
