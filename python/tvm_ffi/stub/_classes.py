"""Writes the declarations of native classes, as lines without their ends."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping

from .._signature.names import python_name
from ..schema import ANY, Schema
from . import _reflect
from ._reflect import Class, Field
from ._render import HINTS, INDENT, docstring, function, indented, literal
from ._scope import Scope

_CLOSED_ENUMS = {f"ffi.{name}": f"{HINTS}Closed{name}" for name in ("Enum", "IntEnum", "StrEnum")}


def class_variable(scope: Scope, annotation: str) -> str:
    return scope.annotation(f"{scope.name('typing.ClassVar')}[{annotation}]")


def closed_base(scope: Scope, cls: Class, names: Container[str]) -> str | None:
    """The base that lets a checker match an enum exhaustively, if `names` has all its members."""
    base = _CLOSED_ENUMS.get(_reflect.lineage(cls.key)[1])
    is_whole = cls.members and all(member in names for member in cls.members)
    return scope.name(base) if base and is_whole and not _reflect.has_subtypes(cls.key) else None


def class_members(
    scope: Scope, cls: Class, names: Mapping[str, str], *, constructor: bool = True
) -> list[str]:
    """The members of `cls` that `names` has a Python name for, within the scope of the class."""
    if not _reflect.inherited_names(cls.key).isdisjoint(cls.names()):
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
    for method, overloads in cls.methods.items():
        if name := remaining.pop(method, None):
            # An override must accept all that its base does, and people write `int`.
            wide, static = not cls.overridable, not overloads[0].is_method
            lines += function(scope, name, overloads, wide=wide, static=static, margin=len(INDENT))
    return lines


def _constructor(scope: Scope, cls: Class) -> list[str]:
    if cls.constructors:
        return function(scope, "__init__", cls.constructors, margin=len(INDENT))
    never = scope.name("typing.NoReturn")
    return [f"def __init__(self, has_no_constructor: {never}, /) -> None: ..."]


def _field(scope: Scope, name: str, field: Field) -> Iterator[str]:
    doc = docstring(field.doc)
    yield f"@{scope.name('builtins.property')}"
    yield f"def {name}(self) -> {scope.returned(field.schema)}:" + ("" if doc else " ...")
    yield from indented(doc)
    if field.writable:
        yield f"@{name}.setter"
        yield f"def {name}(self, value: {scope.accepted(field.schema, wide=True)}) -> None: ..."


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


def class_definition(scope: Scope, name: str, cls: Class, names: Mapping[str, str]) -> list[str]:
    base = closed_base(scope, cls, names) or scope.class_name(_reflect.lineage(cls.key)[1])
    with scope.within_class(names.values()):
        members = class_members(scope, cls, names)
    doc = docstring(cls.doc)
    body = [*doc, *[""] * bool(doc and members), *members]
    return [f"class {name}({base}):" + ("" if body else " ..."), *indented(body)]
