"""Questions about the statements of a module or a class body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

Def = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


class Statement(NamedTuple):
    node: ast.stmt
    # Whether it is under `if TYPE_CHECKING`.
    is_for_checkers: bool
    # The line where its branch starts, or 0 if it is in none.
    branch: int


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c`, or for a call or a subscript of that."""
    node = node.func if isinstance(node, ast.Call) else node
    node = node.value if isinstance(node, ast.Subscript) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _branches(node: ast.AST) -> Iterator[tuple[list[ast.stmt], bool]]:
    """The bodies that are in the scope of `node` itself, each with whether only checkers see it."""
    match node:
        case ast.If(ast.UnaryOp(ast.Not(), test)) if last_name(test) == "TYPE_CHECKING":
            yield from ((node.body, False), (node.orelse, True))
        case ast.If(test):
            yield from ((node.body, last_name(test) == "TYPE_CHECKING"), (node.orelse, False))
        case ast.Match():
            yield from ((case.body, False) for case in node.cases)
        case _ if not isinstance(node, Def | ast.ClassDef):
            parts = [getattr(node, name, []) for name in ("body", "orelse")]
            parts += (handler.body for handler in getattr(node, "handlers", ()))
            yield from ((part, False) for part in (*parts, getattr(node, "finalbody", [])))


def flatten(
    body: Iterable[ast.stmt], decide: Callable[[ast.expr], bool | None] = lambda _: None
) -> Iterator[Statement]:
    """Every statement of one scope, in every branch of any test that `decide` leaves open."""
    for node in body:
        yield Statement(node, False, 0)
        if isinstance(node, ast.If) and (holds := decide(node.test)) is not None:
            yield from flatten(node.body if holds else node.orelse, decide)
            continue
        for branch, is_for_checkers in _branches(node):
            for each in flatten(branch, decide):
                is_unseen = each.is_for_checkers or is_for_checkers
                yield Statement(each.node, is_unseen, each.branch or branch[0].lineno)


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def local_name(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def bound_names(node: ast.stmt) -> list[str]:
    """The names that a definition, an import or an assignment binds."""
    if isinstance(node, Def | ast.ClassDef):
        return [node.name]
    if isinstance(node, Import):
        return list(map(local_name, node.names))
    targets: Sequence[ast.AST]
    if isinstance(node, ast.Assign):
        targets = node.targets
    else:  # An annotated assignment, or a `type` statement.
        target = node.target if isinstance(node, ast.AnnAssign) else getattr(node, "name", None)
        targets = [target] if isinstance(target, ast.Name) else []
    names = (each for target in targets for each in ast.walk(target))
    return [n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def names_of(statements: Iterable[Statement]) -> set[str]:
    return {name for each in statements for name in bound_names(each.node)}
