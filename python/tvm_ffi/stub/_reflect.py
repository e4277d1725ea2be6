"""Reads what is registered into plain records."""

from __future__ import annotations

import enum
import functools
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import classes, core, registry
from .._declared import DeclaredEnum, DeclaredError, declared_enum, declared_error
from .._reflection import (
    abstract_methods,
    find_type,
    is_enum,
    own_info,
)
from .._signature.metadata import Declaration
from .._signature.prototype import Prototype
from ..schema import ANY, Schema, from_metadata, parse, unknown_keys
from ._files import note

INIT = "__ffi_init__"
# Python has classes of its own for these.
_WITHOUT_CLASS = {"ffi.DeclaredEnum", "ffi.DeclaredError", "ffi.Iterator"}


class Field(NamedTuple):
    """Whatever Python sees as an attribute: a field, a property or a constant."""

    name: str
    schema: Schema
    writable: bool
    doc: str
    is_static: bool = False


class Class(NamedTuple):
    """A registered type's own members. A static method is one whose prototypes take no self."""

    key: str
    doc: str
    fields: list[Field]
    methods: dict[str, list[Prototype]]
    constructors: list[Prototype]
    # None unless it is an enum.
    members: list[str] | None
    # Whether C++ expects Python to override its methods.
    overridable: bool
    # The methods that are pure virtual, its ancestors' among them.
    abstract: frozenset[str]
    # Not None if Python sees it as a standard enum, or as an exception.
    declared: DeclaredEnum | DeclaredError | None

    def names(self) -> list[str]:
        names = [*(field.name for field in self.fields), *self.methods, *(self.members or ())]
        return list(dict.fromkeys(names))

    def mentioned(self) -> Iterator[str]:
        """The origins in the schemas of its members, type keys among them."""
        yield from mentioned([self.constructors, *self.methods.values()])
        yield from (part.origin for field in self.fields for part in field.schema.walk())
        if isinstance(self.declared, DeclaredError):
            yield self.declared.base


def mentioned(functions: Iterable[list[Prototype]]) -> set[str]:
    """The origins in the schemas of some functions, type keys among them."""
    schemas = {
        schema
        for overloads in functions
        for each in overloads
        for schema in (each.result, *(parameter.schema for parameter in each.parameters))
    }
    return {part.origin for schema in schemas for part in schema.walk()}


def import_builtin_classes() -> None:
    """Give the core's own types their Python classes, which are registered only on demand."""
    for name in ("access_path", "dataclasses", "structural"):
        importlib.import_module(f"tvm_ffi.{name}")


def global_names() -> set[str]:
    return set(registry.list_global_func_names())


def type_keys() -> set[str]:
    """The keys of the object types, without those of plain values."""
    return {key for key in registry.get_registered_type_keys() if len(lineage(key)) > 1}


def _is_understood(name: str, schemas: Iterable[str | Mapping[str, Any] | None]) -> bool:
    keys = sorted({key for schema in schemas if schema for key in unknown_keys(schema)})
    if keys:
        note(f"the schema of {name} has the unknown keys {keys}; a later Tether may read them")
    return not keys


def understands_function(function: core.Function) -> bool:
    """Whether its schemas are in a form that we know. If not, the user is told."""
    signature = function._signature
    schemas = (each.schema for each in signature.declarations) if signature else ()
    return _is_understood(signature.name if signature else "", schemas)


def understands_type(key: str) -> bool:
    """The same for the fields and methods of a type."""
    info = core._lookup_type_info(key)
    fields = [field.metadata.get("type_schema") for field in info.fields]
    return _is_understood(key, [*fields, *(each.declaration.schema for each in info.methods)])


def prototype(function: core.Function) -> list[Prototype]:
    """One for each overload."""
    signature = function._signature
    if signature is None:
        return [Prototype.of(Declaration({}))]
    understands_function(function)
    return [Prototype.of(each, signature.doc) for each in signature.declarations]


def global_prototype(name: str) -> list[Prototype]:
    return prototype(registry.get_global_func(name))


def has_schema(global_name: str) -> bool:
    return from_metadata(registry.get_global_func_metadata(global_name)) is not None


def is_constant(global_name: str) -> bool:
    return registry.get_global_func_metadata(global_name).get("property") == "constant"


def is_namespace(prefix: str) -> bool:
    """Whether any function or type is registered under it."""
    return any(name.startswith(f"{prefix}.") for name in global_names() | type_keys())


def _ancestry(key: str) -> tuple[core.TypeInfo, ...]:
    return info.lineage if (info := find_type(key)) else ()


def lineage(key: str) -> list[str]:
    """A key and then its ancestors', or nothing if no such type is registered."""
    return [info.type_key for info in _ancestry(key)]


def has_subtypes(key: str) -> bool:
    return any(key in lineage(other)[1:] for other in registry.get_registered_type_keys())


def declared(key: str) -> DeclaredEnum | DeclaredError | None:
    info = find_type(key)
    return info and (declared_enum(info) or declared_error(info))


def namespace(key: str) -> str:
    """Where a type belongs. An enum or an exception that is declared in a class is beside that."""
    outer = key.rpartition(".")[0]
    while declared(key) and find_type(outer):
        outer = outer.rpartition(".")[0]
    return outer


def _descent(key: str) -> list[str]:
    """From the root to `key`. The base of an exception is not its parent in the registry."""
    found = declared(key)
    if isinstance(found, DeclaredError) and declared(found.base):
        return [*_descent(found.base), key]
    return lineage(key)[::-1]


def parents_first(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=_descent)


def python_class(key: str) -> tuple[str, str] | None:
    """The module and the qualified name by which the class of a type can be imported."""
    bound = next((info.type_cls for info in _ancestry(key)), None)
    cls: type | None = classes.get_class(key) if declared(key) else bound
    if cls is None:
        return None
    path = cls.__qualname__.split(".")
    # The shortest way: `tvm_ffi.Object` rather than `tvm_ffi.core.Object`.
    parts = cls.__module__.split(".")
    for depth in range(1 if parts[0] == "tvm_ffi" else len(parts), len(parts) + 1):
        module = ".".join(parts[:depth])
        found: object = functools.reduce(_attribute, path, sys.modules.get(module))
        if found is cls:
            return module, cls.__qualname__
    return None


def _lacks_class(key: str) -> bool:
    """Whether this is a registered object type, for which Python has no class to import."""
    is_dynamic = core._lookup_type_info(key).type_index >= core.TypeIndex.FIRST_DYNAMIC
    return is_dynamic and key not in _WITHOUT_CLASS and python_class(key) is None


def unbound_classes(keys: Iterable[str]) -> dict[str, Class]:
    """The types with no Python class among `keys`, their ancestors and all that those mention."""
    found: dict[str, Class] = {}
    wanted = list(keys)
    while wanted:
        for key in lineage(wanted.pop()):
            if key not in found and _lacks_class(key):
                found[key] = describe_class(key)
                wanted += found[key].mentioned()
    return {key: found[key] for key in parents_first(found)}


def _attribute(owner: Any, name: str) -> Any:
    return getattr(owner, name, None)


def python_attributes(key: str) -> set[str]:
    """What the class of a type inherits from the nearest class that is written in Python."""
    written = (info for info in _ancestry(key)[1:] if python_class(info.type_key))
    cls = next(written).type_cls
    return {*dir(cls), *dir(type(cls))}


def inherited_names(key: str) -> set[str]:
    """The names that a member of this type would hide."""
    ancestors = [describe_class(each) for each in lineage(key)[1:]]
    names = python_attributes(key).union(*(each.names() for each in ancestors)) - {INIT}
    return names | {INIT} if any(each.constructors for each in ancestors) else names


def convertible(key: str) -> Schema | None:
    """What the converter of a type says that it accepts."""
    for info in _ancestry(key):
        text = core._lookup_type_attr(info.type_index, "__ffi_convert_type_schema__")
        return parse(text) if text else None
    return None


def _properties(info: core.TypeInfo) -> Iterator[Field]:
    roles = {each.name: each.metadata.get("property") for each in info.methods}
    for each in info.methods:
        if roles[each.name] in ("get", "constant"):
            schema = Prototype.of(each.declaration).result
            yield Field(each.name, schema, f"{each.name}=" in roles, each.doc, each.is_static)


def describe_class(key: str) -> Class:
    info, foreign = core._lookup_type_info(key), declared(key)
    understands_type(key)
    fields = [
        Field(field.name, from_metadata(field.metadata) or ANY, not field.frozen, field.doc or "")
        for field in info.fields
    ]
    if isinstance(foreign, DeclaredError):
        fields = [Field(name, parse(text), True, "") for name, text in foreign.attributes.items()]
    has_properties = core._lookup_type_attr(info.type_index, "__ffi_has_properties__")
    fields += _properties(info) if has_properties else ()
    methods: dict[str, list[Prototype]] = {}
    for method in info.methods:
        is_hook = method.name.startswith("__ffi_") and method.name != INIT
        is_accessor = has_properties and "property" in method.metadata
        if not is_hook and not is_accessor and not method.declaration.is_automatic_init:
            each = Prototype.of(method.declaration, method.doc, is_method=not method.is_static)
            methods.setdefault(method.name, []).append(each)
    constructors = [each.as_init() for each in methods.pop(INIT, ())]
    # The automatic one is a type attribute, or a method under the headers of 0.1.10.
    is_automatic = any(method.declaration.is_automatic_init for method in info.methods)
    if not constructors and (is_automatic or core._lookup_type_attr(info.type_index, INIT)):
        constructors = [Prototype.of_fields(info)]
    overridable = bool(core._lookup_type_attr(info.type_index, "__ffi_overridable__"))
    members, abstract = _members(info), abstract_methods(info)
    return Class(
        key, info.doc or "", fields, methods, constructors, members, overridable, abstract, foreign
    )


def _members(info: core.TypeInfo) -> list[str] | None:
    if not is_enum(info):
        return None
    state = core._lookup_type_attr(info.type_index, "__ffi_enum__")
    return [member._str_index for member in state.entries] if state is not None else []


def type_key_of(value: object) -> str | None:
    """The key of the type that `value` is the class of, if it is one."""
    info = own_info(value)
    return info.type_key if info else None


def class_key(value: object) -> str | None:
    """The same, and also for the class of a declared enum or exception."""
    if not isinstance(value, type) or not issubclass(value, enum.Enum | BaseException):
        return type_key_of(value)
    keys = (key for key in registry.get_registered_type_keys() if key.endswith(value.__name__))
    return next((key for key in keys if declared(key) and classes.get_class(key) is value), None)


def is_native_member(cls: type, name: str) -> bool:
    """Whether a class has `name` from reflection, and not from its body."""
    value = vars(cls).get(name, vars(cls).get(f"{name}_"))
    if value is None:
        return isinstance(getattr(cls, name, None), cls)  # An enum looks its members up.
    value = value.__func__ if isinstance(value, staticmethod) else value
    value = value.fget if isinstance(value, property) else value
    return isinstance(value, (core.TypeField, core.StaticProperty, core.Method, core.Function, cls))
