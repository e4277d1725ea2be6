"""Of the statements that bind one name, finds the one that made the running module's value."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ._statements import (
    Def,
    Import,
    Statement,
    bound_names,
    first_line,
    flatten,
    last_name,
    local_name,
)

ABSENT: Any = object()
_PLATFORM_WORDS = {"sys", "platform", "version_info", "startswith", "os", "name"}
# Where a wrapper keeps the function that it was made from.
_INNER = ("__wrapped__", "__func__", "fget", "func")


def _platform_test(test: ast.expr) -> bool | None:
    """The value of a test that asks only for the system or Python's version."""
    names = (each for each in ast.walk(test) if isinstance(each, ast.Name | ast.Attribute))
    if set(map(last_name, names)) <= _PLATFORM_WORDS:
        with contextlib.suppress(Exception):
            return bool(eval(ast.unparse(test), {"sys": sys, "os": os}))
    return None


def statements_of(body: list[ast.stmt]) -> list[Statement]:
    """The statements of a module or a class, without those for other platforms."""
    return list(flatten(body, _platform_test))


def origin_name(node: Import, module: ModuleType) -> str:
    """The full name of the module after `from`, or nothing."""
    relative = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
    try:
        return relative and importlib.util.resolve_name(relative, module.__package__)
    except ImportError:
        return ""


def _attribute(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name)
    except Exception:  # A proxy may raise anything.
        return ABSENT


def _code_within(value: object, depth: int = 4) -> Iterator[CodeType]:
    inner = [_attribute(value, name) for name in _INNER]
    if type(value) is FunctionType:
        yield value.__code__
        inner += (_attribute(cell, "cell_contents") for cell in value.__closure__ or ())
    for each in inner if depth else ():
        yield from _code_within(each, depth - 1) if each is not ABSENT else ()


def _decorators(node: ast.stmt) -> set[str]:
    return set(map(last_name, node.decorator_list)) if isinstance(node, Def) else set()


class Chooser:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def _has_code_of(self, node: ast.stmt, values: list[object]) -> bool:
        lines = range(first_line(node), (node.end_lineno or 0) + 1)
        return any(code.co_firstlineno in lines for each in values for code in _code_within(each))

    def _imported(self, node: Import, name: str) -> object:
        alias = next(each for each in node.names if local_name(each) == name)
        if isinstance(node, ast.ImportFrom):
            return _attribute(sys.modules.get(origin_name(node, self._module)), alias.name)
        is_loaded = alias.name in sys.modules
        return sys.modules.get(alias.name if alias.asname else name) if is_loaded else ABSENT

    def _evaluated(self, source: ast.expr) -> object:
        if isinstance(source, ast.Constant):
            return source.value
        first, *rest = ast.unparse(source).split(".")
        return functools.reduce(_attribute, rest, vars(self._module).get(first, ABSENT))

    def _evidence(self, node: ast.stmt, name: str, value: object) -> int:
        """Above 0 if the statement made `value`, and below 0 if it cannot have."""
        if isinstance(node, Import):
            imported = self._imported(node, name)
            return 3 if imported is value and value is not ABSENT else -2 - (imported is ABSENT)
        if isinstance(node, Def):
            return 2 if self._has_code_of(node, [value]) else -1
        if isinstance(node, ast.ClassDef):
            if not isinstance(value, type) or value.__name__ != name:
                return -1
            members = {member for each in node.body for member in bound_names(each)}
            has_members = all(_attribute(value, member) is not ABSENT for member in members)
            return 2 if self._has_code_of(node, list(vars(value).values())) else has_members
        if isinstance(node, ast.AnnAssign):
            return 4  # It declares the name, whatever gave the value.
        return isinstance(node, ast.Assign) and self._evaluated(node.value) is value

    def _best(self, name: str, value: object, candidates: list[Statement]) -> list[Statement]:
        # What the author wrote for checkers is what a checker would have read.
        pool = [each for each in candidates if each.is_for_checkers] or candidates
        accessors = [each for each in pool if _decorators(each.node) & {"setter", "deleter"}]
        wholes = [each for each in pool if each not in accessors] or accessors[:1]
        best = wholes[0]
        if len(wholes) > 1:
            best = max(reversed(wholes), key=lambda each: self._evidence(each.node, name, value))
        if not isinstance(best.node, Def):
            return [best]
        overloads = [each for each in pool if "overload" in _decorators(each.node)]
        beside = [each for each in overloads if each.branch == best.branch]
        beside = beside or [each for each in overloads if not each.branch]
        later = (each for each in accessors if each.node.lineno > best.node.lineno)
        return beside or [best, *(each for each in later if each.branch == best.branch)]

    def choose(self, statements: list[Statement], owner: object) -> dict[str, list[Statement]]:
        """The statements to declare each name by, in the order of the source.

        An overloaded function and a property have several.
        """
        candidates: dict[str, list[Statement]] = {}
        for statement in statements:
            for name in bound_names(statement.node):
                candidates.setdefault(name, []).append(statement)
        chosen = {
            name: self._best(name, vars(owner).get(name, ABSENT), each)
            for name, each in candidates.items()
        }
        return dict(sorted(chosen.items(), key=lambda item: item[1][0].node.lineno))
