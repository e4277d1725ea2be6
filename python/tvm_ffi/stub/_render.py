"""Writes the declarations of functions, as lines without their ends."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Iterable, Sequence

from .._signature.prototype import REQUIRED, Parameter, Prototype
from ..schema import Schema, union
from ._names import report_renamed
from ._scope import NUMBER_ARRAY, REAL_TUPLE, WIDTH, Scope

INDENT = "    "
HINTS = "tvm_ffi.stub.hints."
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


def name_list(names: Iterable[str]) -> list[str]:
    """The assignment of `__all__`, as a tuple if `names` is one."""
    items = list(map(quoted, names))
    left, right = "()" if isinstance(names, tuple) else "[]"
    line = f"__all__ = {left}{', '.join(items)}{right}"
    wrapped = [f"__all__ = {left}", *indented(f"{item}," for item in items), right]
    return [line] if len(line) <= WIDTH and right == "]" else wrapped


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
    decorator: str | None = None,
    margin: int = 0,
    title: str | None = None,
) -> list[str]:
    """A `def`, or one for each overload. `margin` is how far the caller will indent them."""
    for parameter in (each for overload in overloads for each in overload.parameters):
        report_renamed(parameter.native_name, parameter.name, f"{title or name}()")
    if wide and len(overloads) == 1:
        # Among overloads, a checker would give an array to the first that can convert it.
        widened = (p._replace(schema=_with_arrays(p.schema)) for p in overloads[0].parameters)
        overloads = [overloads[0]._replace(parameters=tuple(widened))]
    # C++ types that differ may be one type in Python.
    variants = dict.fromkeys(
        tuple(_definition(scope, name, overload, carrier, wide, margin))
        for overload in overloads
        for carrier in (*_carrier(overload), None)
    )
    decorators = [f"@{scope.name(decorator)}"] if decorator else []
    if len(variants) > 1:
        scope.excuses.add("overloads")
        decorators.insert(0, f"@{scope.name('typing.overload')}")
    return [line for variant in variants for line in (*decorators, *variant)]


def module_function(scope: Scope, name: str, overloads: Sequence[Prototype]) -> list[str]:
    """A function of a module, declared so that it also has the attributes of a Function."""
    lines = function(scope, name, overloads)
    if lines[0].startswith("def "):
        return [f"@{scope.name(HINTS + 'native')}", *lines]
    # No decorator keeps overloads, so these need a class.
    methods = [each._replace(is_method=True) for each in overloads]
    own = scope.fresh(f"_{name}")
    return [
        f"@{scope.name('typing.type_check_only')}",
        f"class {own}({scope.name('tvm_ffi.Function')}):",
        *indented(function(scope, "__call__", methods, margin=len(INDENT), title=name)),
        "",
        f"{name}: {own}",
    ]


def _with_arrays(schema: Schema) -> Schema:
    """A sequence of numbers, however nested, also takes an array of them."""
    arrays = []
    for choice in schema.alternatives():
        item = choice
        while item.origin in ("Array", "List", "Set"):
            item = item.args[0]
        if item is not choice and item.origin in ("int", "float", "bool"):
            arrays.append(Schema(NUMBER_ARRAY, (item,)))
    return union([schema, *arrays]) if arrays else schema


def _holds_tensor(schema: Schema) -> bool:
    within = schema.origin != "Callable" and any(map(_holds_tensor, schema.args))
    return schema.origin == "Tensor" or within


def _carrier(prototype: Prototype) -> list[Parameter]:
    """The parameter, if any, whose framework the tensors in the result will belong to."""
    holders = [each for each in prototype.parameters if _holds_tensor(each.schema)]
    holders.sort(key=lambda each: (each.is_output, each.schema.origin != "Tensor"))
    return holders[:1] if _holds_tensor(prototype.result) else []


def _framework_array(scope: Scope, prototype: Prototype) -> str:
    """Only a declared kernel gives NumPy's arrays back."""
    kinds = "FrameworkOrNumPy" if prototype.outputs else "Framework"
    return f"{scope.name(HINTS + kinds)}[{scope.name(HINTS + 'ArrayT')}]"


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
        tensor = _framework_array(scope, prototype) if each is carrier else None
        # An output decides the framework only if it is given.
        is_given = each is carrier and each.is_output
        shown = each._replace(schema=Schema("Tensor"), default=REQUIRED) if is_given else each
        parameters.append(_parameter(scope, shown, wide, tensor))
        previous = each.kind
    if previous == _Kinds.POSITIONAL_ONLY:
        parameters.append("/")
    array = scope.name(HINTS + "ArrayT") if carrier else None
    returned = prototype.result
    returned = returned._replace(origin=REAL_TUPLE) if len(prototype.outputs) > 1 else returned
    result = scope.annotation(scope.returned(returned, tensor=array))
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
    return f"{star}{parameter.name}: {scope.annotation(annotation)}{default}"
