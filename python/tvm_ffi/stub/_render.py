"""Writes the declarations of functions and classes, as lines without their ends."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from .._signature.names import python_name
from .._signature.prototype import REQUIRED, Parameter, Prototype
from ..schema import ANY, Schema
from . import _reflect
from ._names import report_renamed
from ._reflect import Class, Field
from ._scope import WIDTH, Scope

INDENT = "    "
_TENSOR_T = "tvm_ffi.typing.TensorT"
_Kinds = inspect.Parameter


def indented(lines: Iterable[str], indent: str = INDENT) -> list[str]:
    return [indent + line if line else line for line in lines]


def quoted(text: str) -> str:
    """A string literal, in double quotes."""
    return json.dumps(text) if text.isascii() else repr(text)


def docstring(doc: str) -> list[str]:
    """A docstring that holds `doc`, whatever characters that has."""
    text = inspect.cleandoc(doc.replace("\r\n", "\n")).strip()
    if not text:
        return []
    text = "".join(c if c == "\n" else repr(c)[1:-1] for c in text)
    text = text.replace('"""', '\\"\\"\\"')
    lines = f'"""{text}'.split("\n")
    if len(lines) > 1 or text.endswith('"'):
        return [*lines, '"""']
    return [f'{lines[0]}"""']


def literal(value: object) -> str:
    """A default value as a stub can show it, or else `...`."""
    if type(value) is tuple:
        items = [literal(item) for item in value]
        return "..." if "..." in items else f"({', '.join(items)}{',' * (len(items) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return "..."
    if isinstance(value, str):
        return quoted(str.__str__(value))
    return repr(value) if value is None or type(value) in (bool, int, float, bytes) else "..."


def function(
    scope: Scope,
    name: str,
    overloads: Sequence[Prototype],
    *,
    wide: bool = True,
    static: bool = False,
    margin: int = 0,
) -> list[str]:
    """A `def`, or one for each overload. `margin` is how far the caller will indent them."""
    for parameter in (each for overload in overloads for each in overload.parameters):
        report_renamed(parameter.renamed_from or parameter.name, parameter.name, f"{name}()")
    # C++ types that differ may be one type in Python.
    variants = dict.fromkeys(
        tuple(_definition(scope, name, overload, carrier, wide, margin))
        for overload in overloads
        for carrier in (*_carrier(overload), None)
    )
    decorators = [f"@{scope.name('builtins.staticmethod')}"] if static else []
    if len(variants) > 1:
        scope.excuses.add("overloads")
        decorators.insert(0, f"@{scope.name('typing.overload')}")
    return [line for variant in variants for line in (*decorators, *variant)]


def _holds_tensor(schema: Schema) -> bool:
    within = schema.origin != "Callable" and any(map(_holds_tensor, schema.args))
    return schema.origin == "Tensor" or within


def _carrier(prototype: Prototype) -> list[Parameter]:
    """The parameter, if any, whose framework the tensors in the result will belong to."""
    holders = [each for each in prototype.parameters if _holds_tensor(each.schema)]
    holders.sort(key=lambda each: each.schema.origin != "Tensor")
    return holders[:1] if _holds_tensor(prototype.result) else []


def _definition(
    scope: Scope,
    name: str,
    prototype: Prototype,
    carrier: Parameter | None,
    wide: bool,
    margin: int,
) -> list[str]:
    parameters = [prototype.receiver()] if prototype.is_method else []
    previous = None
    for each in prototype.parameters:
        if each.kind == _Kinds.KEYWORD_ONLY and previous != each.kind:
            parameters.append("*")
        parameters.append(_parameter(scope, each, wide, _TENSOR_T if each is carrier else None))
        previous = each.kind
    if previous == _Kinds.POSITIONAL_ONLY:
        parameters.append("/")
    result = scope.returned(prototype.result, tensor=_TENSOR_T if carrier else None)
    doc = docstring(prototype.doc)
    end = f") -> {result}:" + ("" if doc else " ...")
    line = f"def {name}({', '.join(parameters)}{end}"
    if margin + len(line) <= WIDTH or not parameters:
        return [line, *indented(doc)]
    return [f"def {name}(", *(f"{INDENT}{each}," for each in parameters), end, *indented(doc)]


def _parameter(scope: Scope, parameter: Parameter, wide: bool, tensor: str | None) -> str:
    annotation = scope.accepted(parameter.schema, wide=wide, tensor=tensor)
    if parameter.constraints:
        constraints = quoted(", ".join(parameter.constraints))
        annotation = f"{scope.name('typing.Annotated')}[{annotation}, {constraints}]"
    star = "*" if parameter.kind == _Kinds.VAR_POSITIONAL else ""
    default = "" if parameter.default is REQUIRED else f" = {literal(parameter.default)}"
    return f"{star}{parameter.name}: {annotation}{default}"


def class_members(
    scope: Scope, cls: Class, names: Mapping[str, str], *, constructor: bool = True
) -> list[str]:
    """The members of `cls` that `names` has a Python name for, within the scope of the class."""
    if not _reflect.inherited_names(cls.key).isdisjoint(cls.names()):
        scope.excuses.add("overrides")
    remaining = dict(names)
    lines: list[str] = []
    for member in cls.members or ():
        if name := remaining.pop(member, None):
            lines.append(f"{name}: {scope.name('typing.ClassVar')}[{scope.class_name(cls.key)}]")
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
    base = scope.class_name(_reflect.lineage(cls.key)[1])
    with scope.within_class(names.values()):
        members = class_members(scope, cls, names)
    doc = docstring(cls.doc)
    body = [*doc, *[""] * bool(doc and members), *members]
    return [f"class {name}({base}):" + ("" if body else " ..."), *indented(body)]
