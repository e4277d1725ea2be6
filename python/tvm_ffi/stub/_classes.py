"""Writes the declarations of native classes, as lines without their ends."""

from __future__ import annotations

import enum
from collections.abc import Container, Iterator, Mapping
from inspect import Parameter as Kinds
from typing import NamedTuple

from .._declared import DeclaredEnum
from .._signature.names import python_name, python_names
from .._signature.prototype import REQUIRED, Parameter, Prototype
from ..core import BINARY_OPERATORS, IN_PLACE_OPERATORS, _lookup_type_info
from ..schema import ANY, NONE, Schema, union
from . import _reflect
from ._names import report_renamed
from ._reflect import Class, Field
from ._render import HINTS, INDENT, docstring, function, indented, literal
from ._scope import SELF, Scope

_CLOSED_ENUMS = {f"ffi.{name}": f"{HINTS}Closed{name}" for name in ("Enum", "IntEnum", "StrEnum")}


def class_variable(scope: Scope, annotation: str) -> str:
    return scope.annotation(f"{scope.name('typing.ClassVar')}[{annotation}]")


def constant(scope: Scope, annotation: str) -> str:
    return scope.annotation(f"{scope.name('typing.Final')}[{annotation}]")


def static_field(scope: Scope, field: Field) -> str:
    """Its annotation."""
    return (class_variable if field.writable else constant)(scope, scope.returned(field.schema))


class Method(NamedTuple):
    name: str
    overloads: list[Prototype]
    decorator: str | None


def _as_python_calls(name: str, overloads: list[Prototype]) -> list[Prototype]:
    """An operator declines an operand of another type, and one in place gives self."""
    if name in ("__eq__", "__ne__"):
        other = Parameter("other", ANY, Kinds.POSITIONAL_ONLY, REQUIRED)
        result = union([*(each.result for each in overloads), Schema("bool")])
        return [overloads[0]._replace(parameters=(other,), result=result)]
    if name in IN_PLACE_OPERATORS:
        return [each._replace(result=SELF) if each.result == NONE else each for each in overloads]
    return overloads


def methods(cls: Class, names: Mapping[str, str], written: Container[str]) -> Iterator[Method]:
    """Those that `names` has, and the inherited ones that become or cease to be abstract here."""
    found = {name: each for name, each in cls.methods.items() if name in names}
    ancestors = [_reflect.describe_class(key) for key in _reflect.lineage(cls.key)[1:]]
    restated = cls.abstract.union(*(each.abstract for each in ancestors[:1]))
    for name in sorted(restated - cls.methods.keys()):
        inherited = next((each.methods[name] for each in ancestors if name in each.methods), None)
        if inherited and python_name(name) not in written:
            found[name] = inherited
    for name, overloads in found.items():
        decorator = "abc.abstractmethod" if name in cls.abstract else None
        decorator = decorator if overloads[0].is_method else "builtins.staticmethod"
        yield Method(
            names.get(name, python_name(name)), _as_python_calls(name, overloads), decorator
        )


def is_unhashable(cls: Class, names: Container[str], written: Container[str]) -> bool:
    lacks_hash = "__eq__" in names and "__hash__" not in cls.methods and "__hash__" not in written
    return lacks_hash and _lookup_type_info(cls.key).holds_instance


def closed_base(scope: Scope, cls: Class, names: Container[str]) -> str | None:
    """The base that lets a checker match an enum exhaustively, if `names` has all its members."""
    base = _CLOSED_ENUMS.get(_reflect.lineage(cls.key)[1])
    is_whole = cls.members and all(member in names for member in cls.members)
    return scope.name(base) if base and is_whole and not _reflect.has_subtypes(cls.key) else None


def class_members(
    scope: Scope,
    cls: Class,
    names: Mapping[str, str],
    *,
    constructor: bool = True,
    written: Container[str] = (),
) -> list[str]:
    """The members of `cls` that `names` has a Python name for, within the scope of the class.

    `written` has the names that the class's own code defines.
    """
    if (BINARY_OPERATORS | _reflect.inherited_names(cls.key)).intersection(cls.names()):
        scope.excuses.add("overrides")
    remaining = dict(names)
    lines: list[str] = []
    is_closed = closed_base(scope, cls, names) is not None
    for member in cls.members or ():
        if name := remaining.pop(member, None):
            closed = is_closed and f"{name} = {scope.name(HINTS + 'member')}()"
            lines.append(closed or f"{name}: {class_variable(scope, scope.class_name(cls.key))}")
    if constructor and cls.members is None:
        lines += _constructor(scope, cls)
    for field in cls.fields:
        if name := remaining.pop(field.name, None):
            lines += _field(scope, name, field)
    for name, overloads, decorator in methods(cls, remaining, written):
        # An override must accept all that its base does, and people write `int`.
        wide = not cls.overridable
        lines += function(
            scope, name, overloads, wide=wide, decorator=decorator, margin=len(INDENT)
        )
    if is_unhashable(cls, names, written):
        lines.append(f"__hash__: {class_variable(scope, 'None')}")
    return lines


def _constructor(scope: Scope, cls: Class) -> list[str]:
    if cls.constructors:
        return function(scope, "__init__", cls.constructors, margin=len(INDENT))
    if cls.overridable:  # A subclass makes the trampoline.
        return ["def __init__(self) -> None: ..."]
    never = scope.name("typing.NoReturn")
    return [f"def __init__(self, has_no_constructor: {never}, /) -> None: ..."]


def _field(scope: Scope, name: str, field: Field) -> Iterator[str]:
    doc = docstring(field.doc)
    if field.is_static:
        yield from (f"{name}: {static_field(scope, field)}", *doc)
        return
    result = scope.annotation(scope.returned(field.schema))
    yield f"@{scope.name('builtins.property')}"
    yield f"def {name}(self) -> {result}:" + ("" if doc else " ...")
    yield from indented(doc)
    if field.writable:
        yield f"@{name}.setter"
        accepted = scope.annotation(scope.accepted(field.schema, wide=True))
        yield f"def {name}(self, value: {accepted}) -> None: ..."


def dataclass_members(scope: Scope, cls: type, written: Container[str]) -> Iterator[str]:
    """What `py_class` or `c_class` has added to a class, unless its body has it."""
    added = {name: value for name, value in vars(cls).items() if name not in written}
    if added.get("__match_args__") is not None:
        names = tuple(map(python_name, added["__match_args__"]))
        yield f"__match_args__ = {literal(names)}"
    for name in ("__lt__", "__le__", "__gt__", "__ge__", "__replace__"):
        if name in added:
            same = scope.name("typing_extensions.Self")
            if name == "__replace__":
                yield f"def {name}(self, /, **changes: {scope.accepted(ANY)}) -> {same}: ..."
            else:
                yield f"def {name}(self, other: {same}) -> {scope.returned(Schema('bool'))}: ..."


def _enum_members(scope: Scope, cls: Class, declared: DeclaredEnum) -> Iterator[str]:
    """A second name for a value is no member of its own, and a `match` need not have it."""
    seen = set()
    usable = python_names(declared.members)
    for name, (native, value) in zip(usable, declared.members.items(), strict=True):
        report_renamed(native, name, cls.key)
        alias = value in seen and f"{name}: {class_variable(scope, scope.class_name(cls.key))}"
        yield alias or f"{name} = {value}"
        seen.add(value)
    if not issubclass(getattr(enum, declared.base), int):
        yield f"def __tvm_ffi_object__(self) -> {scope.returned(Schema('Object'))}: ..."


def _base(scope: Scope, cls: Class, names: Mapping[str, str]) -> str:
    if isinstance(cls.declared, DeclaredEnum):
        return scope.name(f"enum.{cls.declared.base}")
    if cls.declared and not _reflect.lineage(cls.declared.base):
        return scope.name(f"builtins.{cls.declared.base}")
    parent = cls.declared.base if cls.declared else _reflect.lineage(cls.key)[1]
    return closed_base(scope, cls, names) or scope.class_name(parent)


def class_definition(
    scope: Scope, name: str, cls: Class, names: Mapping[str, str], nested: Mapping[str, str] = {}
) -> list[str]:
    """`nested` has the keys of the types that are its attributes, by name."""
    base = _base(scope, cls, names)
    hidden = cls.declared.members if isinstance(cls.declared, DeclaredEnum) else ()
    with scope.within_class([*names.values(), *nested, *hidden]):
        if isinstance(cls.declared, DeclaredEnum):
            members = list(_enum_members(scope, cls, cls.declared))
        elif cls.declared:
            fields = (each for each in cls.fields if each.name in names)
            members = [line for each in fields for line in _field(scope, names[each.name], each)]
        else:
            members = class_members(scope, cls, names)
        for inner, key in nested.items():
            members.append(f"{inner}: {scope.name('typing.TypeAlias')} = {scope.class_name(key)}")
    doc = docstring(cls.doc)
    body = [*doc, *[""] * bool(doc and members), *members]
    return [f"class {name}({base}):" + ("" if body else " ..."), *indented(body)]
