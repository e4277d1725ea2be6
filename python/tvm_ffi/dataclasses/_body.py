"""Reads the fields, methods and type attributes from the body of a `py_class` and its mixins."""

from __future__ import annotations

import dataclasses as standard
from collections.abc import Collection
from types import MemberDescriptorType
from typing import Any, ClassVar, NamedTuple

from ..container import Array
from ..core import MISSING, TypeInfo
from ..schema import Schema
from . import _field, _hooks, _methods
from ._annotations import Translator
from ._coercion import as_int64
from ._field import Field, declared, graph_flags, init_property, is_declaration
from ._scope import Scope, Unresolved, annotations_of


class Resolved(NamedTuple):
    """A body whose annotations are all understood."""

    added: list[tuple[Field, Schema]]
    # Ancestors' fields with new options.
    changed: list[Field]
    # The name, the member and its metadata.
    methods: list[tuple[str, Any, str]]
    attributes: dict[str, object]

    def fields(self) -> list[Field]:
        """All that the body declares."""
        return [*self.changed, *(field for field, _ in self.added)]


class Body:
    """What a class adds to its registered parent. Names in `skipped` are not fields."""

    def __init__(
        self,
        scope: Scope,
        parent: type[Any],
        frozen: bool,
        kw_only: bool,
        skipped: Collection[str],
    ) -> None:
        self.cls = cls = scope.cls
        mixins = [each for each in reversed(cls.__mro__[1:]) if each not in parent.__mro__]
        self.scopes = [*map(Scope, mixins), scope]
        self.members = self._members_now()
        self.field_hooks = _hooks.field_hooks(cls)
        self._parent_class = parent
        self._marker_types = _hooks.listed(cls, "__ffi_field_markers__", type)
        # The marker, the class that has it, its name, and the fields of this body before it.
        self._markers: list[tuple[object, type, str, set[str]]] = []
        self.fields: dict[str, Field] = {}
        self._frozen, self._kw_only = frozen, kw_only
        self._scope_of: dict[str, Scope] = {}
        self._methods: dict[str, Scope] = {}
        for each in self.scopes:
            self._read(each, skipped)
        self.type_attributes()  # Fails now, while nothing is registered.

    @property
    def _parent(self) -> TypeInfo:
        """It can change for as long as the parent waits."""
        info: TypeInfo = self._parent_class.__tvm_ffi_type_info__
        return info

    def _members_now(self) -> dict[str, Any]:
        return {name: v for each in self.scopes for name, v in vars(each.cls).items()}

    def type_attributes(self) -> dict[str, object]:
        """As the class is now: a field hook may have added some."""
        return _hooks.type_attributes(self.cls, self._members_now(), self._parent)

    def markers(self) -> tuple[tuple[object, type, str, int], ...]:
        """Each with the count of all fields before it, inherited markers first."""
        inherited = getattr(self._parent, "_decorator_args", {}).get("field_markers", ())
        names = _field.fields_by_name(self._parent).keys()
        return (*inherited, *((*each[:3], len(names | each[3])) for each in self._markers))

    def _read(self, scope: Scope, skipped: Collection[str]) -> None:
        annotations = annotations_of(scope.cls)
        # A mixin that is a standard dataclass has moved its declarations there.
        values = {**vars(scope.cls), **vars(scope.cls).get("__dataclass_fields__", {})}
        for name, annotation in annotations.items():
            marker = scope.marker(annotation, self._marker_types)
            if marker is standard.KW_ONLY:
                # A standard dataclass has applied it to its own fields, and means no others.
                self._kw_only = self._kw_only or "__dataclass_fields__" not in vars(scope.cls)
            elif marker in self._marker_types:
                self._markers.append((marker, scope.cls, name, set(self.fields)))
            elif marker is not ClassVar and name not in skipped:
                self._add(scope, name, annotation, values.get(name, MISSING))
        for name, value in vars(scope.cls).items():
            if isinstance(value, init_property):
                annotation = annotations_of(value.func).get("return", annotations.get(name, Any))
                self._add(scope, name, annotation, value)
            elif _methods.is_published(value):
                self._methods[name] = scope
            elif name in annotations:
                continue
            elif is_declaration(value):
                raise TypeError(f"{self.cls.__qualname__}.{name} is a field without an annotation")
            elif name in self.fields and not hasattr(value, "__get__"):
                self.fields[name] = _with_default(self.fields[name], value)

    def _add(self, scope: Scope, name: str, annotation: Any, value: Any) -> None:
        if hasattr(value, "__get__") and not callable(value):
            if not isinstance(value, MemberDescriptorType):
                return  # An annotated property is no field.
            value = MISSING
        field = self.fields[name] = declared(value)
        field.name, field.type = name, annotation
        field.frozen = field.frozen or self._frozen
        field.kw_only = self._kw_only if field.kw_only is None else field.kw_only
        self._scope_of[name] = scope

    def resolve(self, key: str) -> Resolved:
        """Raises Unresolved or TypeError, which name the field."""
        inherited = _field.fields_by_name(self._parent)
        resolved = Resolved([], [], [], self.type_attributes())
        keys = {self.cls: key}
        resolved.added.extend(
            self._typed(field, keys) for name, field in self.fields.items() if name not in inherited
        )
        resolved.changed.extend(
            self._redeclared(old) for name, old in inherited.items() if self._redeclares(name)
        )
        for name, scope in self._methods.items():
            member = vars(scope.cls)[name]
            metadata = _methods.describe(member, key, Translator(scope, keys))
            resolved.methods.append((name, member, metadata))
        return resolved if self.field_hooks else self._checked(resolved)

    def run_field_hooks(self, info: TypeInfo, resolved: Resolved) -> Resolved:
        """The body as the hooks leave it."""
        own = resolved.fields()
        for hook in self.field_hooks:
            hook(info, own)
        changed = [field for field in own if field in resolved.changed]
        added = [self._typed(f, {self.cls: info.type_key}) for f in own if f not in changed]
        return self._checked(Resolved(added, changed, resolved.methods, self.type_attributes()))

    def _checked(self, resolved: Resolved) -> Resolved:
        for field in resolved.fields():
            _field.refuse_unknown_options(self.cls, field.name, field)
        Array(resolved.attributes.values())  # Fails now, while nothing is registered.
        return resolved

    def _typed(self, field: Field, keys: dict[type, str]) -> tuple[Field, Schema]:
        scope = self._scope_of.get(field.name, self.scopes[-1])
        try:
            schema = Translator(scope, keys).schema(field.type)
            # These fail now, while nothing is registered.
            Array((field.default,))
            if schema.origin == "int" and isinstance(field.default, int):
                as_int64(field.default)
        except (Unresolved, TypeError, OverflowError) as error:
            error.args = (f"{self.cls.__qualname__}.{field.name}: {error}",)
            raise
        return standard.replace(field, type=scope.evaluate(field.type)), schema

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
