"""Gives a positional-only callable keywords and defaults, by generating a real function for it.

The interpreter then binds the arguments, which is several times faster than `Signature.bind`. Only
checked identifiers go into the generated text; defaults are attached as objects.
"""

from __future__ import annotations

import keyword
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any

from .unpack_dataclass import unpack_dataclass_to_tuple


def _names(names: Iterable[str] | None, what: str) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable | None):
        raise TypeError(f"{what} must be a list of names, got {type(names).__name__}")
    listed = list(names or ())
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"{what} must hold strings, got {name!r}")
        # The compiler normalises identifiers, so any other form would become a different name.
        spelled = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
        if not spelled or keyword.iskeyword(name) or name == "__debug__":
            raise ValueError(f"{what} has {name!r}, which cannot be a parameter's name")
    return listed


def _require_among(names: Iterable[str], known: Sequence[str], what: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{what} names {unknown}, which are not among {list(known)}")


def _generate(
    target: Callable[..., Any], positional: list[str], kwonly: list[str], unpacked: list[str]
) -> Any:
    names = positional + kwonly
    # Longer than any parameter's name, so that none can shadow the two helpers.
    own = "_" * max(map(len, names), default=0)
    parameters = ", ".join([*positional, *(["*", *kwonly] if kwonly else [])])
    values = ", ".join(f"{own}unpack({name})" if name in unpacked else name for name in names)
    scope = {f"{own}target": target, f"{own}unpack": unpack_dataclass_to_tuple}
    exec(f"def wrapper({parameters}): return {own}target({values})", scope)
    return scope["wrapper"]


def make_kwargs_wrapper(
    target_func: Callable[..., Any],
    arg_names: Sequence[str],
    arg_defaults: tuple[Any, ...] = (),
    kwonly_names: Sequence[str] | None = None,
    kwonly_defaults: Mapping[str, Any] | None = None,
    prototype: Callable[..., Any] | None = None,
    map_dataclass_to_tuple: Sequence[str] | None = None,
) -> Callable[..., Any]:
    """Return a function with these parameters that passes all of them to `target_func` in order.

    `arg_defaults` belong to the last of `arg_names`. `prototype` gives its name, docstring and
    annotations. The arguments named in `map_dataclass_to_tuple` go through
    `unpack_dataclass_to_tuple`.
    """
    if not callable(target_func):
        raise TypeError(f"target_func must be callable, got {type(target_func).__name__}")
    if not isinstance(arg_defaults, tuple):
        raise TypeError(f"arg_defaults must be a tuple, got {type(arg_defaults).__name__}")
    if not isinstance(kwonly_defaults, Mapping | None):
        raise TypeError(f"kwonly_defaults must be a dict, got {type(kwonly_defaults).__name__}")
    positional, kwonly = _names(arg_names, "arg_names"), _names(kwonly_names, "kwonly_names")
    unpacked = _names(map_dataclass_to_tuple, "map_dataclass_to_tuple")
    names = positional + kwonly
    if len(set(names)) != len(names):
        raise ValueError(f"Duplicate parameter names in {names}")
    if len(arg_defaults) > len(positional):
        raise ValueError(f"There are {len(arg_defaults)} arg_defaults for {positional}")
    _require_among(kwonly_defaults or (), kwonly, "kwonly_defaults")
    _require_among(unpacked, names, "map_dataclass_to_tuple")

    wrapper = _generate(target_func, positional, kwonly, unpacked)
    wrapper.__defaults__ = arg_defaults or None
    wrapper.__kwdefaults__ = dict(kwonly_defaults or {}) or None
    # Not functools.wraps: its __wrapped__ would make inspect show the prototype's signature.
    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        if prototype is not None and hasattr(prototype, attribute):
            setattr(wrapper, attribute, getattr(prototype, attribute))
    annotations = getattr(prototype, "__annotations__", {})
    wrapper.__annotations__ = {n: annotations[n] for n in [*names, "return"] if n in annotations}
    result: Callable[..., Any] = wrapper
    return result


def make_kwargs_wrapper_from_signature(
    target_func: Callable[..., Any],
    signature: Signature,
    prototype: Callable[..., Any] | None = None,
    exclude_arg_names: Iterable[str] | None = None,
    map_dataclass_to_tuple: Sequence[str] | None = None,
) -> Callable[..., Any]:
    """As `make_kwargs_wrapper`, with the parameters of `signature` that are not excluded."""
    excluded = _names(exclude_arg_names, "exclude_arg_names")
    kept = [p for p in signature.parameters.values() if p.name not in excluded]
    for parameter in kept:
        if parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            raise ValueError(f"The variadic parameter {parameter} is not supported")
    positional = [p for p in kept if p.kind is not Parameter.KEYWORD_ONLY]
    kwonly = [p for p in kept if p.kind is Parameter.KEYWORD_ONLY]
    return make_kwargs_wrapper(
        target_func,
        [p.name for p in positional],
        tuple(p.default for p in positional if p.default is not Parameter.empty),
        [p.name for p in kwonly],
        {p.name: p.default for p in kwonly if p.default is not Parameter.empty},
        prototype,
        map_dataclass_to_tuple,
    )
