"""Finds the attributes that methods assign to self, and their types where those are sure."""

from __future__ import annotations

import ast
import dis
import inspect
from collections.abc import Iterator
from types import FunctionType

from ._statements import Def, Statement, last_name


def annotated_names(cls: type) -> list[str]:
    try:
        return list(inspect.get_annotations(cls))
    except NameError:  # Python 3.14 evaluates them now, and they may be only for checkers.
        return []


def _stored_by(cls: type) -> Iterator[str]:
    """The attributes that the methods of a class assign, to anything."""
    for method in vars(cls).values():
        if type(method) is FunctionType:
            instructions = dis.get_instructions(method)
            yield from (each.argval for each in instructions if each.opname == "STORE_ATTR")


def _plain_parameters(method: Def) -> dict[str, ast.expr]:
    """The annotations of the parameters that the body neither assigns nor narrows."""
    tests = (getattr(node, "test", getattr(node, "subject", None)) for node in ast.walk(method))
    narrowed = {last_name(each) for test in tests if test for each in _names(test)}
    narrowed |= {each.id for each in _names(method) if isinstance(each.ctx, ast.Store)}
    parameters = (*method.args.posonlyargs, *method.args.args, *method.args.kwonlyargs)
    return {p.arg: p.annotation for p in parameters if p.annotation and p.arg not in narrowed}


def _names(node: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(node) if isinstance(each, ast.Name))


def instance_attributes(cls: type, statements: list[Statement]) -> dict[str, ast.expr | None]:
    """Each attribute's annotation, if it has one. An ancestor's attribute is there only if so."""
    found: dict[str, ast.expr | None] = {}
    annotated: dict[str, ast.expr] = {}
    for method in (each.node for each in statements if isinstance(each.node, Def)):
        receiver = next((each.arg for each in (*method.args.posonlyargs, *method.args.args)), None)
        if "staticmethod" in map(last_name, method.decorator_list):
            continue
        parameters = _plain_parameters(method) if method.name == "__init__" else {}
        # A parent comes before its children.
        for node in ast.walk(method):
            match node:
                case ast.AnnAssign(ast.Attribute(ast.Name(owner), name)) if owner == receiver:
                    is_final = last_name(node.annotation) == "Final"
                    inner = getattr(node.annotation, "slice", None) if is_final else node.annotation
                    annotated = {name: inner, **annotated} if inner else annotated
                case ast.Assign([ast.Attribute(ast.Name(owner), name), *_]) if owner == receiver:
                    found.setdefault(name, parameters.get(getattr(node.value, "id", "")))
                case ast.Attribute(ast.Name(owner), name, ast.Store()) if owner == receiver:
                    found.setdefault(name, None)
    inherited = {
        name
        for base in cls.__mro__[1:]
        for name in (*vars(base), *annotated_names(base), *_stored_by(base))
    }
    return {**{name: each for name, each in found.items() if name not in inherited}, **annotated}
