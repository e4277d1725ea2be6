"""Marks and describes the methods of a `py_class` that native code can call."""

from __future__ import annotations

import inspect
import json
from typing import Any, TypeVar

from ..schema import ANY, Schema
from ._annotations import Translator
from ._scope import Unresolved, annotations_of

_F = TypeVar("_F")

_MARK = "__tvm_ffi_method__"


def _function_of(member: Any) -> Any:
    return member.__func__ if isinstance(member, (staticmethod, classmethod)) else member


def method(fn: _F) -> _F:
    """Put an instance or static method of a `py_class` into its type's reflection table."""
    if isinstance(fn, classmethod) or not callable(_function_of(fn)):
        raise TypeError(f"@method takes an instance or static method, got a {type(fn).__name__}")
    setattr(_function_of(fn), _MARK, True)
    return fn


def is_published(member: object) -> bool:
    """Whether a member of a class body has been through `method`."""
    is_marked = inspect.getattr_static(_function_of(member), _MARK, False) is True
    if is_marked and isinstance(member, classmethod):
        raise TypeError("@method takes an instance or static method, got a classmethod")
    return is_marked


def describe(member: Any, key: str, translator: Translator) -> str:
    """A method's metadata. Raises Unresolved only to wait for a class that is on its way."""

    def schema_of(name: str) -> Schema:
        try:
            return translator.loosely(hints.get(name, Any))
        except Unresolved as unresolved:
            if unresolved.binder is not None:
                raise
            return ANY

    function = _function_of(member)
    hints = annotations_of(function)
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return json.dumps({"type_schema": Schema("Callable").to_json()})
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    types = [schema_of(name) for name in names]
    if not isinstance(member, staticmethod):
        types[:1] = [Schema(key)]
    prototype = Schema("Callable", (schema_of("return"), *types))
    return json.dumps({"type_schema": prototype.to_json(), "arg_names": names})
