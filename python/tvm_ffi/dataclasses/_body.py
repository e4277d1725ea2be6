"""Reads the fields, methods and hooks from the body of a `py_class` and from its mixins."""

from __future__ import annotations

import dataclasses as standard
from collections.abc import Collection
from types import MemberDescriptorType
from typing import Any, ClassVar, NamedTuple

from ..container import Array
from ..core import MISSING
from ..schema import Schema
from . import _methods
from ._annotations import Translator
from ._field import Field, declared, graph_flags, init_property, is_declaration
from ._scope import Scope, Unresolved, annotations_of


class Resolved(NamedTuple):
    """A body whose annotations are all understood."""

    added: list[tuple[Field, Schema]]
    # Ancestors' fields with new options.
    changed: list[Field]
    # The name, the member and its metadata.
    methods: list[tuple[str, Any, str]]


class Body:
    """What a class adds to its registered parent. Names in `skipped` are not fields."""

    def __init__(
        self, scope: Scope, parent: type, frozen: bool, kw_only: bool, skipped: Collection[str]
    ) -> None:
        self.cls = cls = scope.cls
        mixins = [each for each in reversed(cls.__mro__[1:]) if each not in parent.__mro__]
        self.scopes = [*map(Scope, mixins), scope]
        self.members = {name: v for each in self.scopes for name, v in vars(each.cls).items()}
        self.hooks = _methods.hooks_of(cls, self.members)
        self.fields: dict[str, Field] = {}
        self._frozen, self._kw_only = frozen, kw_only
        self._scope_of: dict[str, Scope] = {}
        self._methods: dict[str, Scope] = {}
        for each in self.scopes:
            self._read(each, skipped)

    def _read(self, scope: Scope, skipped: Collection[str]) -> None:
        annotations = annotations_of(scope.cls)
        # A mixin that is a standard dataclass has moved its declarations there.
        values = {**vars(scope.cls), **vars(scope.cls).get("__dataclass_fields__", {})}
        kw_only = self._kw_only
        for name, annotation in annotations.items():
            marker = scope.marker(annotation)
            if marker is standard.KW_ONLY:
                kw_only = True
            elif marker is not ClassVar and name not in skipped:
                self._add(scope, name, annotation, values.get(name, MISSING), kw_only)
        for name, value in vars(scope.cls).items():
            if isinstance(value, init_property):
                annotation = annotations_of(value.func).get("return", annotations.get(name, Any))
                self._add(scope, name, annotation, value, kw_only)
            elif _methods.is_published(value):
                self._methods[name] = scope
            elif name in annotations:
                continue
            elif is_declaration(value):
                raise TypeError(f"{self.cls.__qualname__}.{name} is a field without an annotation")
            elif name in self.fields and not hasattr(value, "__get__"):
                self.fields[name] = _with_default(self.fields[name], value)

    def _add(self, scope: Scope, name: str, annotation: Any, value: Any, kw_only: bool) -> None:
        if hasattr(value, "__get__") and not callable(value):
            if not isinstance(value, MemberDescriptorType):
                return  # An annotated property is no field.
            value = MISSING
        field = self.fields[name] = declared(value)
        field.name, field.type = name, annotation
        field.frozen = field.frozen or self._frozen
        field.kw_only = kw_only if field.kw_only is None else field.kw_only
        self._scope_of[name] = scope

    def resolve(self, key: str, inherited: dict[str, Field]) -> Resolved:
        """Raises Unresolved or TypeError, which name the field."""
        resolved = Resolved([], [], [])
        keys = {self.cls: key}
        for name, field in self.fields.items():
            if name in inherited:
                continue
            scope = self._scope_of[name]
            try:
                schema = Translator(scope, keys).schema(field.type)
                Array((field.default,))  # Fails now, while nothing is registered.
            except (Unresolved, TypeError, OverflowError) as error:
                error.args = (f"{self.cls.__qualname__}.{name}: {error}",)
                raise
            resolved.added.append(
                (standard.replace(field, type=scope.evaluate(field.type)), schema)
            )
        resolved.changed.extend(
            self._redeclared(old) for name, old in inherited.items() if self._redeclares(name)
        )
        for name, scope in self._methods.items():
            member = vars(scope.cls)[name]
            metadata = _methods.describe(member, key, Translator(scope, keys))
            resolved.methods.append((name, member, metadata))
        return resolved

    def _redeclares(self, name: str) -> bool:
        if name not in self.members:
            return False
        return name in self.fields or not hasattr(self.members[name], "__get__")

    def _redeclared(self, old: Field) -> Field:
        """The ancestor keeps the storage, and with it the type and the native flags."""
        value = self.members[old.name]
        if not is_declaration(value):
            return _with_default(old, value)
        new = self.fields[old.name]
        if graph_flags(new) not in (0, graph_flags(old)):
            raise TypeError(
                f"{self.cls.__qualname__}.{old.name} is inherited, so its repr, compare, hash and "
                "structural_eq options cannot change"
            )
        kept = {name: getattr(old, name) for name in _KEPT}
        return standard.replace(new, **kept, frozen=old.frozen or new.frozen)


_KEPT = ("type", "repr", "compare", "hash", "structural_eq", "_slot")


def _with_default(field: Field, default: Any) -> Field:
    return standard.replace(field, default=default, default_factory=MISSING, _from_python=True)
