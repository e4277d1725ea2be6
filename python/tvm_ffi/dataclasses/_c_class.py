"""`c_class`: a C++ type as a dataclass."""

from __future__ import annotations

import abc
import contextlib
import dataclasses as standard
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from .._reflection import find_type
from .._signature.names import python_name
from ..core import TypeInfo
from ..registry import register_object
from . import _field, _init, _members
from ._field import Field, field, identity
from ._members import Options
from ._py_class import announce
from ._scope import Scope, Unresolved, annotations_of
from ._transform import dataclass_transform

_C = TypeVar("_C", bound=type)


def _take_declarations(cls: type, fields: dict[str, Field]) -> dict[str, Field]:
    """Remove from the body what would hide a field, and return it by the field's name."""
    native_name = {python_name(name): name for name in fields} | {name: name for name in fields}
    taken = {}
    for name, value in list(vars(cls).items()):
        if name in native_name and not hasattr(value, "__get__"):
            taken[native_name[name]] = _field.declared(value)
            _field.refuse_unknown_options(cls, name, taken[native_name[name]])
            delattr(cls, name)
        elif _field.is_declaration(value):
            raise TypeError(f"{cls.__qualname__}.{name} is not a field of the C++ type")
    return taken


def _adjusted(native: Field, declared: Field, frozen: bool) -> Field:
    """Defaults and flags are C++'s to decide. The body adds what only concerns Python."""
    return standard.replace(
        native,
        frozen=native.frozen or declared.frozen or frozen,
        converter=declared.converter,
        metadata=declared.metadata,
        _compute=declared._compute,
        init=native.init and declared._compute is None,
    )


def bind(scope: Scope, info: TypeInfo, options: Options) -> list[Field]:
    """Register the scope's class for a C++ type, and return its fields."""
    cls = scope.cls
    fields = _field.reflected_fields(info)
    declared = _take_declarations(cls, fields)
    written = set(vars(cls))
    register_object(info.type_key, init=options.init)(cls)
    annotations = annotations_of(cls)
    for name in dict.fromkeys([*(slot.name for slot in info.fields), *declared]):
        each = fields[name] = _adjusted(fields[name], declared.get(name, Field()), options.frozen)
        each.type = annotations.get(name, annotations.get(python_name(name), each.type))
        with contextlib.suppress(Unresolved, TypeError):
            each.type = scope.evaluate(each.type)
        _field.install(cls, each, kept=written)
    _members.add_operators(cls, options)
    _members.set_fields(cls, fields.values(), options)
    abc.update_abstractmethods(cls)
    announce(scope)
    return list(fields.values())


def _set_init(cls: type[Any], info: TypeInfo, fields: list[Field]) -> None:
    """The binding's own constructor is the faster one, and stays unless Python has work to do."""
    has_work = any(each.converter is not identity or each._compute for each in fields)
    if has_work and "__ffi_init__" in vars(cls):
        cls.__init__ = _init.InitPlan(fields, _init.explicit_constructor(info)).function(cls)


def _warn_of_missing_annotations(cls: type, info: TypeInfo) -> None:
    known = {name for base in cls.__mro__ for name in (*annotations_of(base), *vars(base))}
    missing = [f.name for f in info.fields if not {f.name, python_name(f.name)} & known]
    if missing:
        message = f"{cls.__qualname__} does not annotate these fields of {info.type_key}: "
        warnings.warn(message + ", ".join(missing), UserWarning, stacklevel=3)


@dataclass_transform(eq_default=False, field_specifiers=(field, Field))
def c_class(
    type_key: str,
    *,
    frozen: bool = False,
    init: bool = True,
    repr: bool = True,
    eq: bool = False,
    order: bool = False,
    unsafe_hash: bool = False,
    match_args: bool = True,
) -> Callable[[_C], _C]:
    """Make the decorated class the dataclass of a type that C++ has registered.

    The fields, with their defaults and flags, are the reflected ones. Of a `field(...)` in the body
    only `frozen`, `converter` and `metadata` count.
    """
    if not isinstance(type_key, str):
        raise TypeError('c_class takes the key of a C++ type, as in @c_class("demo.Pair")')
    options = Options(frozen, init, repr, eq, order, unsafe_hash, match_args)

    def decorate(cls: _C) -> _C:
        info = find_type(type_key)
        if info is None:
            return register_object(type_key)(cls)  # It raises, or has been told to skip.
        _warn_of_missing_annotations(cls, info)
        has_init = "__init__" in vars(cls)
        fields = bind(Scope(cls), info, options)
        if not has_init and init:
            _set_init(cls, info, fields)
        elif not has_init:
            cls.__init__ = _init.refusing(cls)  # type: ignore[misc]
        return cls

    return decorate
