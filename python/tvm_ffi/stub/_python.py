"""Declares the functions, classes and variables that a module's Python code defines.

They are taken from the source, where the annotations are as their author wrote them, with the
bodies left out. Whatever turns out to be native in a class is declared from reflection instead.
"""

from __future__ import annotations

import ast
import copy
import enum
import inspect
import re
import sys
from collections.abc import Container, Iterable, Iterator
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from ..core import Function
from . import _reflect
from ._attributes import annotated_names, instance_attributes
from ._choice import ABSENT, Chooser, statements_of
from ._classes import class_members, class_variable, closed_base, dataclass_members
from ._names import offered_members
from ._render import docstring, indented
from ._scope import Scope
from ._statements import Def, Statement, first_line, last_name, names_of

_TYPE_MAKERS = {
    *("TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypeAliasType"),
    *("NamedTuple", "namedtuple", "TypedDict", "Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"),
}
# Those of dataclasses, attrs and pydantic, whose arguments decide what `__init__` takes.
_FIELD_MAKERS = {"field", "Field", "ib", "attrib", "PrivateAttr"}
_FIELD_TABLES = ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_fields__")
_GENERIC: dict[type, str] = {
    **dict.fromkeys((list, set, frozenset), "{}"),
    tuple: "{}, ...",
    dict: "{0}, {0}",
}
_IMPLICIT = {"__doc__", "__module__", "__slots__"}
_ADMITS_NONE = re.compile(r"^(\w+\.)?(Optional\[|Union\[.*None|Any$|object$)|\bNone$|^None\b")
_IGNORE = re.compile(r"# *type: *ignore(?:\[[\w, -]*\])?")


def _shown(value: ast.expr) -> ast.expr:
    """A default as a stub may show it."""
    inner = value.operand if isinstance(value, ast.UnaryOp) else value
    return value if isinstance(inner, ast.Constant) else ast.Constant(...)


def _admit_none(args: ast.arguments) -> None:
    """Make `x: int = None`, which is common and which checkers refuse, say what it means."""
    positional = reversed([*args.posonlyargs, *args.args])
    pairs = zip(positional, reversed(args.defaults), strict=False)
    for arg, default in (*pairs, *zip(args.kwonlyargs, args.kw_defaults, strict=True)):
        if arg.annotation and isinstance(default, ast.Constant) and default.value is None:
            written = arg.annotation
            text = str(written.value) if isinstance(written, ast.Constant) else ast.unparse(written)
            if not _ADMITS_NONE.search(text):
                arg.annotation = ast.Name(f"{text} | None")


def _is_generator(node: ast.AST) -> bool:
    within = (each for each in ast.iter_child_nodes(node) if not isinstance(each, Def | ast.Lambda))
    return isinstance(node, ast.Yield) or any(map(_is_generator, within))


def _has_fields(cls: object) -> bool:
    """Whether an annotation in this class would be a parameter of its constructor."""
    return isinstance(cls, type) and any(hasattr(cls, table) for table in _FIELD_TABLES)


def _may_conflict(cls: type, names: Iterable[str]) -> bool:
    """Whether a checker could hold it against its bases. That is for its author, not its users."""
    inherited = {
        name for base in cls.__mro__[1:-1] for name in (*vars(base), *annotated_names(base))
    }
    own = {*names, *vars(cls).get("__abstractmethods__", ())} - {"__init__", *_IMPLICIT}
    return len(cls.__bases__) > 1 or issubclass(cls, type) or not inherited.isdisjoint(own)


def _is_type(value: object) -> bool:
    cls = type(value)
    is_form = cls.__module__ in ("typing", "typing_extensions", "types", "collections.abc")
    return issubclass(cls, type) or is_form or value is ABSENT


class Declarer:
    def __init__(
        self, module: ModuleType, source: list[str], scope: Scope, deleted: set[str]
    ) -> None:
        """`deleted` has the names that the source defines and the stub will not."""
        self._deleted = deleted
        self._module, self._source, self._scope = module, source, scope
        self._chooser = Chooser(module)

    def excused(self, lines: list[str], first: int, last: int) -> list[str]:
        """`lines`, each with the `type: ignore` that those lines of the source have."""
        found = _IGNORE.findall("".join(self._source[first - 1 : last]))
        if not found:
            return lines
        self._scope.excuses.add("ignores")
        comment = found[0] if len(set(found)) == 1 else "# type: ignore"
        return [f"{line}  {comment}" for line in lines]

    def body(
        self, chosen: dict[str, list[Statement]], owner: object, done: Container[str]
    ) -> Iterator[list[str]]:
        """A declaration for each name of a module or class that is not `done`, and that exists."""
        for name, statements in chosen.items():
            node, is_for_checkers, branch = statements[0]
            value = vars(owner).get(name, ABSENT)
            # A class may keep its members elsewhere, as a dataclass and an enum do.
            is_promised = isinstance(owner, type) or getattr(node, "value", node) is None
            exists = value is not ABSENT or is_for_checkers or (is_promised and not branch)
            if exists and name not in done and name not in _IMPLICIT:
                parts = (self._declaration(each.node, name, value, owner) for each in statements)
                is_unreal = value is ABSENT and is_for_checkers and isinstance(node, ast.ClassDef)
                marker = [f"@{self._scope.name('typing.type_check_only')}"] if is_unreal else []
                yield [*marker, *(line for part in parts for line in part)]

    def _declaration(self, node: ast.stmt, name: str, value: object, owner: object) -> list[str]:
        if isinstance(node, Def):
            return self._function(node, value)
        if isinstance(node, ast.ClassDef):
            return self._class(node, value if isinstance(value, type) else type(name, (), {}))
        if isinstance(node, ast.AnnAssign):
            line = self._annotated(node, name, owner)
        elif "name" in node._fields:  # A `type` statement.
            line = ast.unparse(node)
        elif isinstance(node, ast.Assign) and name in map(last_name, node.targets):
            line = self._assigned(name, node.value, value, owner)
        else:
            line = self.variable(name, value, owner)
        return self.excused([line], node.lineno, node.end_lineno or node.lineno)

    def _definition(self, node: Def | ast.ClassDef, members: Iterable[str] = ()) -> list[str]:
        bare = copy.copy(node)
        bare.body = [ast.Pass()]
        heading = ast.unparse(bare).strip().split("\n")[:-1]
        body = [*docstring(ast.get_docstring(node) or ""), *members]
        heading[-1] += "" if body else " ..."
        last = max(node.lineno, first_line(node.body[0]) - 1)
        return [*self.excused(heading, first_line(node), last), *indented(body)]

    def _function(self, node: Def, value: object) -> list[str]:
        for each in node.decorator_list:
            # No checker follows `@Base.name.setter`.
            if last_name(each) == "setter" and ast.unparse(each).count(".") > 1:
                given = (*node.args.posonlyargs, *node.args.args)[-1].annotation
                text = ast.unparse(given) if given else self._scope.name("typing.Any")
                return self._property(node.name, text)
        node = copy.copy(node)
        _admit_none(node.args)
        node.args.defaults = [_shown(each) for each in node.args.defaults]
        node.args.kw_defaults = [each and _shown(each) for each in node.args.kw_defaults]
        if isinstance(value, Function):
            node.decorator_list = []  # It was registered as a global, and is called as before.
        lines = self._definition(node)
        # Without its body, an `async def` would be a coroutine rather than a generator.
        return [line.removeprefix("async ") for line in lines] if _is_generator(node) else lines

    def _annotated(self, node: ast.AnnAssign, name: str, owner: object) -> str:
        is_in_class = isinstance(owner, type)
        is_special = isinstance(node.annotation, ast.Name | ast.Attribute | ast.Constant)
        if is_special and re.search(r"\b(TypeAlias|Final)\b", ast.unparse(node.annotation)):
            return ast.unparse(node)
        maker = last_name(node.value) if isinstance(node.value, ast.Call) else ""
        if maker in _FIELD_MAKERS and _has_fields(owner):
            return ast.unparse(node)
        is_final = last_name(node.annotation) == "Final"
        has_default = node.value is not None and (is_in_class or is_final)
        return f"{name}: {ast.unparse(node.annotation)}" + " = ..." * has_default

    def _assigned(self, name: str, source: ast.expr, value: object, owner: Any) -> str:
        if isinstance(owner, enum.EnumMeta) and name in owner.__members__:
            is_alias = isinstance(source, ast.Name) and source.id in owner.__members__
            return f"{name} = {ast.unparse(source if is_alias else _shown(source))}"
        is_made = isinstance(source, ast.Call) and last_name(source) in _TYPE_MAKERS
        is_alias = isinstance(source, ast.Name | ast.Attribute | ast.Subscript | ast.BinOp)
        is_kept = is_made or (is_alias and (_is_type(value) or inspect.isroutine(value)))
        used = {each.id for each in ast.walk(source) if isinstance(each, ast.Name)}
        if is_kept and name not in used and used.isdisjoint(self._deleted):
            return f"{name} = {ast.unparse(source)}"
        bases = owner.__mro__[1:] if isinstance(owner, type) else ()
        is_declared = any(name in annotated_names(base) for base in bases)
        if is_declared and _shown(source) is source:
            return f"{name} = {ast.unparse(source)}"  # The ancestor's annotation holds.
        return self.variable(name, value, owner)

    def variable(self, name: str, value: object, owner: object) -> str:
        """A declaration that goes by the value alone."""
        if key := _reflect.class_key(value):
            return f"{name} = {self._scope.class_name(key)}"
        annotation = self._type_of(value)
        if _has_fields(owner) or type(value) is owner or name == "__hash__":
            annotation = class_variable(self._scope, annotation)
        return f"{name}: {annotation}"

    def _type_of(self, value: Any) -> str:
        cls, anything = type(value), "typing.Any"
        if cls in _GENERIC:
            items = _GENERIC[cls].format(self._scope.name(anything))
            return f"{self._scope.name(f'builtins.{cls.__name__}')}[{items}]"
        if hasattr(cls, "__class_getitem__") or cls is object or isinstance(value, type):
            return self._scope.name(anything)
        if key := _reflect.class_key(cls):
            return self._scope.class_name(key)
        return self._scope.name(self._importable(cls) or anything)

    def _importable(self, cls: type) -> str | None:
        """The full name of a class. Checkers may not know another package's private ones."""
        dotted = f"{cls.__module__}.{cls.__name__}"
        is_own = dotted.partition(".")[0] == self._module.__name__.partition(".")[0]
        is_there = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
        return dotted if is_there and (is_own or "._" not in f".{dotted}") else None

    def _class(self, node: ast.ClassDef, cls: type) -> list[str]:
        node = copy.copy(node)
        statements = statements_of(node.body)
        chosen = self._chooser.choose(statements, cls)
        members: list[str] = []
        done: set[str] = set()
        if key := _reflect.type_key_of(cls):
            members, done = self._reflected(key, cls, node, statements)
        elif inspect.isabstract(cls) and all(each.arg != "metaclass" for each in node.keywords):
            # In a stub, a class that stays abstract must say so.
            meta = self._scope.name(self._importable(type(cls)) or "abc.ABCMeta")
            node.keywords = [*node.keywords, ast.keyword("metaclass", ast.Name(meta))]
        if not key and _may_conflict(cls, chosen):
            self._scope.excuses.add("overrides")
        with self._scope.within_class({*chosen, *vars(cls)}):
            slots = vars(cls).get("__slots__") if "__slots__" in chosen and not key else None
            if slots:
                items = sorted(slots) if isinstance(slots, set | dict) else slots
                members.append(f"__slots__ = {items!r}")
            members += (line for part in self.body(chosen, cls, done) for line in part)
            members += self._undeclared(cls, statements, done.union(chosen))
        return self._definition(node, members)

    def _reflected(
        self, key: str, cls: type, node: ast.ClassDef, statements: list[Statement]
    ) -> tuple[list[str], set[str]]:
        """The native members and their names. `node` loses what only registers the class."""
        described = _reflect.describe_class(key)
        native = (name for name in described.names() if _reflect.is_native_member(cls, name))
        names = offered_members(described, native)
        node.decorator_list = []
        node.keywords = [each for each in node.keywords if each.arg == "metaclass"]
        if closed := closed_base(self._scope, described, names):
            node.bases = [
                ast.Name(closed) if base.__module__.startswith("tvm_ffi.") else written
                for base, written in zip(cls.__bases__, node.bases, strict=False)
            ]
        written = names_of(each for each in statements if not each.is_for_checkers)
        constructor = "__init__" in vars(cls) and "__init__" not in written
        with self._scope.within_class({*names_of(statements), *vars(cls)}):
            lines = class_members(
                self._scope, described, names, constructor=constructor, written=written
            )
            lines += dataclass_members(self._scope, cls, written) if not closed else ()
        return lines, {*names.values(), _reflect.INIT, *["__init__"] * constructor}

    def _is_unbound(self, annotation: ast.expr, cls: type) -> bool:
        """Whether it has a type variable that is a method's, and not the class's."""
        values = map(vars(self._module).get, re.findall(r"\w+", ast.unparse(annotation)))
        bound = getattr(cls, "__parameters__", ())
        return any(isinstance(each, TypeVar | ParamSpec) and each not in bound for each in values)

    def _undeclared(self, cls: type, statements: list[Statement], done: set[str]) -> Iterator[str]:
        """What methods assign to self, and what has been put on the class from outside its body."""
        if getattr(cls, "_is_protocol", False):
            return
        attributes = instance_attributes(cls, statements)
        is_plain = not (
            _reflect.type_key_of(cls) or _has_fields(cls) or isinstance(cls, enum.EnumMeta)
        )
        for name in vars(cls) if is_plain and not hasattr(cls, "_fields") else ():
            is_inherited = any(name in (*vars(b), *annotated_names(b)) for b in cls.__mro__[1:])
            if name.isidentifier() and not name.startswith("_") and not is_inherited:
                attributes.setdefault(name, None)
        for name, annotation in attributes.items():
            if name in done or (_reflect.type_key_of(cls) and name in dir(cls)):
                continue
            annotation = None if annotation and self._is_unbound(annotation, cls) else annotation
            text = ast.unparse(annotation) if annotation else self._scope.name("typing.Any")
            if not _has_fields(cls):
                first, last = (annotation.lineno,) * 2 if annotation else (1, 0)
                yield from self.excused([f"{name}: {text}"], first, last)
            elif "__dataclass_fields__" in vars(cls):
                yield f"{name}: {text} = {self._scope.name('dataclasses.field')}(init=False)"
            else:
                yield from self._property(name, text)

    def _property(self, name: str, annotation: str) -> list[str]:
        return [
            f"@{self._scope.name('builtins.property')}",
            f"def {name}(self) -> {annotation}: ...",
            f"@{name}.setter",
            f"def {name}(self, value: {annotation}) -> None: ...",
        ]
