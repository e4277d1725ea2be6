"""The stub of one imported Python module.

A stub hides its module from a checker, so it must declare the Python code too. That part is taken
from the source, where the annotations are as their author wrote them, with the bodies left out.
Whatever turns out to be native in the running module is declared from reflection instead.
"""

from __future__ import annotations

import ast
import copy
import dataclasses
import enum
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from ..core import Function
from . import _reflect
from ._files import Text
from ._names import offered_members, offered_names
from ._render import (
    class_definition,
    class_members,
    dataclass_members,
    docstring,
    function,
    indented,
    quoted,
)
from ._scope import WIDTH, Scope, import_lines

_Def = ast.FunctionDef | ast.AsyncFunctionDef
_Import = ast.Import | ast.ImportFrom
_TYPE_MAKERS = {"TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "NamedTuple", "namedtuple"}
_TYPE_MAKERS |= {"TypedDict"}
_GENERIC: dict[type, str] = {
    list: "{}",
    set: "{}",
    frozenset: "{}",
    tuple: "{}, ...",
    dict: "{0}, {0}",
}
_PLATFORM_TEST = re.compile(r"sys\.(platform [=!]= '\w+'|version_info [<>]=? \(\d+, \d+\))\Z")
_IMPLICIT = {"__doc__", "__file__", "__name__", "__path__", "__slots__", "__spec__"}
_ABSENT: Any = object()


def _last_name(node: ast.expr) -> str:
    """`c` for `a.b.c`, or for a call of that."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _flatten(body: Iterable[ast.stmt], unseen: bool = False) -> Iterator[tuple[ast.stmt, bool]]:
    """The statements of every branch, each with whether only a checker sees it."""
    for node in body:
        if isinstance(node, ast.If) and _PLATFORM_TEST.match(test := ast.unparse(node.test)):
            yield from _flatten(node.body if eval(test, {"sys": sys}) else node.orelse, unseen)
        elif isinstance(node, ast.If):
            yield from _flatten(node.body, unseen or _last_name(node.test) == "TYPE_CHECKING")
            yield from _flatten(node.orelse, unseen)
        elif isinstance(node, ast.Try):
            handled = (each for handler in node.handlers for each in handler.body)
            yield from _flatten([*node.body, *node.orelse, *handled, *node.finalbody], unseen)
        elif isinstance(node, ast.With):
            yield from _flatten(node.body, unseen)
        else:
            yield node, unseen


def _bound_names(node: ast.stmt) -> list[str]:
    if isinstance(node, _Def | ast.ClassDef):
        return [node.name]
    if isinstance(node, _Import):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    targets = getattr(node, "targets", None) if not isinstance(node, ast.Delete) else []
    if targets is None:  # An annotated assignment, or a `type` statement.
        targets = [getattr(node, field) for field in ("target", "name") if field in node._fields]
    names = (each for target in targets for each in ast.walk(target))
    return [n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _shown(value: ast.expr) -> ast.expr:
    """A default as a stub may show it."""
    inner = value.operand if isinstance(value, ast.UnaryOp) else value
    return value if isinstance(inner, ast.Constant) else ast.Constant(...)


def _heading(node: _Def | ast.ClassDef) -> list[str]:
    """The decorators and the line that opens a definition."""
    bare = copy.copy(node)
    bare.body = [ast.Pass()]
    return ast.unparse(bare).strip().split("\n")[:-1]


def _definition(node: _Def | ast.ClassDef, members: Iterable[str] = ()) -> list[str]:
    *decorators, opening = _heading(node)
    body = [*docstring(ast.get_docstring(node) or ""), *members]
    return [*decorators, opening + ("" if body else " ..."), *indented(body)]


def _python_function(node: _Def, value: object) -> list[str]:
    node.args.defaults = [_shown(each) for each in node.args.defaults]
    node.args.kw_defaults = [each and _shown(each) for each in node.args.kw_defaults]
    if isinstance(value, Function):
        node.decorator_list = []  # It was registered as a global, and is called as before.
    lines = _definition(node)
    if any(isinstance(each, ast.Yield) for each in ast.walk(node)):
        # Without its body, an `async def` would be a coroutine rather than a generator.
        return [line.removeprefix("async ") for line in lines]
    return lines


def _part(node: ast.stmt) -> object:
    """Which of the several `def`s of a property or an overloaded function this is, if any."""
    decorators = set(map(_last_name, node.decorator_list)) if isinstance(node, _Def) else set()
    return node if "overload" in decorators else min(decorators & {"setter", "deleter"}, default="")


class _ModuleStub:
    def __init__(self, module: ModuleType, tree: ast.Module, classes: Mapping[str, str]) -> None:
        self.module = module
        self.statements = list(_flatten(tree.body))
        self.imports = [
            (node, alias)
            for node, unseen in self.statements
            if isinstance(node, _Import) and getattr(node, "module", None) != "__future__"
            for alias, name in zip(node.names, _bound_names(node), strict=True)
            if unseen or name == "*" or name in vars(module)
        ]
        names = {name for node, _ in self.statements for name in _bound_names(node)}
        # What the source imports under a plain name can be used for our annotations too.
        self.provided = {
            alias.asname or alias.name: f"{node.module}.{alias.name}"
            for node, alias in self.imports
            if isinstance(node, ast.ImportFrom) and node.level == 0
        }
        homes = {key: dotted.rpartition(".") for key, dotted in classes.items()}
        self.unbound = {key: home[2] for key, home in homes.items() if home[0] == module.__name__}
        defined = names.union(vars(module), self.unbound.values()).difference(self.provided)
        self.scope = Scope(defined, classes, module.__name__)
        self.scope.imported.update(self.provided)

    def lines(self) -> list[str]:
        namespace = vars(self.module)
        imported = {(alias.asname or alias.name).partition(".")[0] for _, alias in self.imports}
        written = {n.name for n, unseen in self.statements if isinstance(n, _Def) and not unseen}
        starred = [vars(self._origin(node)) for node, alias in self.imports if alias.name == "*"]
        natives = [
            name
            for name, value in namespace.items()
            if isinstance(value, Function) and name not in imported and name not in written
            if not any(other.get(name) is value for other in starred)
        ]
        parts = list(self._body(self.statements, self.module, {"__all__", *imported, *natives}))
        for name, usable in sorted(offered_names(natives, self.module.__name__).items()):
            parts.append(function(self.scope, usable, _reflect.prototype(namespace[name])))
        parts += (self._unbound_class(key, name) for key, name in self.unbound.items())
        if "__all__" in namespace:
            names = [quoted(name) for name in namespace["__all__"]]
            line = f"__all__ = [{', '.join(names)}]"
            wrapped = ["__all__ = [", *indented(f"{name}," for name in names), "]"]
            parts.insert(0, [line] if len(line) <= WIDTH else wrapped)
        parts.append(self.scope.aliases())
        body = [line for part in parts if part for line in ("", *part)]
        added = {k: v for k, v in self.scope.imported.items() if k not in self.provided}
        used = set(re.findall(r"\w+", "\n".join(body)))
        imports = dict.fromkeys(line for each in self.imports for line in self._import(*each, used))
        doc = docstring(self.module.__doc__ or "")
        return [*self.scope.directives(), *doc, *imports, *import_lines(added), *body]

    def _unbound_class(self, key: str, name: str) -> list[str]:
        cls = _reflect.describe_class(key)
        lines = class_definition(self.scope, name, cls, offered_members(cls, cls.names()))
        return [f"@{self.scope.name('typing.type_check_only')}", *lines]

    def _origin(self, node: _Import) -> ModuleType:
        return sys.modules.get(self._origin_name(node), self.module)

    def _origin_name(self, node: _Import) -> str:
        relative = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
        return relative and importlib.util.resolve_name(relative, self.module.__package__)

    def _import(self, node: _Import, alias: ast.alias, used: set[str]) -> Iterator[str]:
        local = alias.asname or alias.name.partition(".")[0]
        single = copy.copy(node)
        single.names = [alias]
        package = self.module.__name__.partition(".")[0]
        is_own = self._origin_name(node).partition(".")[0] == package
        is_public = local in vars(self.module) and not local.startswith("_")
        if is_own and is_public and local not in getattr(self.module, "__all__", ()):
            # In a stub, only `import a as a` passes a name on.
            single.names = [ast.alias(alias.name, local if local == alias.name else f"_{local}_")]
            yield ast.unparse(single)
            yield from [f"{local} = _{local}_"] if local != alias.name else ()
        elif local == "*" or local in used:
            yield ast.unparse(single)

    def _body(
        self, statements: Iterable[tuple[ast.stmt, bool]], owner: object, done: set[str]
    ) -> Iterator[list[str]]:
        """The declarations of a module or class. Of several for one name, the first counts."""
        settled = done | _IMPLICIT
        parts = set()
        for node, unseen in statements:
            for name in _bound_names(node) if not isinstance(node, _Import) else ():
                value = vars(owner).get(name, _ABSENT)
                exists = value is not _ABSENT or unseen or isinstance(owner, type)
                part = _part(node)
                is_new = name not in done or (part and (name, part) not in parts)
                is_due = is_new and name not in settled
                if is_due and (exists or (isinstance(node, ast.AnnAssign) and node.value is None)):
                    done.add(name)
                    parts.add((name, part))
                    yield self._declaration(node, name, value, owner)

    def _declaration(self, node: ast.stmt, name: str, value: object, owner: object) -> list[str]:
        if isinstance(node, _Def):
            return _python_function(node, value)
        if isinstance(node, ast.ClassDef):
            return self._class(node, value if isinstance(value, type) else type(name, (), {}))
        if isinstance(node, ast.AnnAssign):
            if node.value and _last_name(node.annotation) in ("TypeAlias", "Final"):
                return [ast.unparse(node)]
            has_default = node.value is not None and isinstance(owner, type)
            return [f"{name}: {ast.unparse(node.annotation)}" + " = ..." * has_default]
        if "name" in node._fields:
            return [ast.unparse(node)]
        is_whole = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        source = node.value if is_whole and isinstance(node, ast.Assign) else ast.Constant(...)
        return [self._variable(name, source, value, owner)]

    def _variable(self, name: str, source: ast.expr, value: object, owner: Any) -> str:
        if isinstance(value, enum.Enum) and type(value) is owner:
            return f"{name} = {ast.unparse(_shown(source))}"
        is_type = isinstance(value, type) or type(value).__module__ in ("typing", "types")
        is_type = is_type or hasattr(type(value), "__origin__") or value is _ABSENT
        is_alias = isinstance(source, ast.Name | ast.Attribute | ast.Subscript | ast.BinOp)
        is_made = isinstance(source, ast.Call) and _last_name(source) in _TYPE_MAKERS
        if is_made or (is_alias and (is_type or inspect.isroutine(value))):
            return f"{name} = {ast.unparse(source)}"
        annotation = self._type_of(value)
        if dataclasses.is_dataclass(owner) or type(value) is owner:
            annotation = f"{self.scope.name('typing.ClassVar')}[{annotation}]"
        return f"{name}: {annotation}"

    def _type_of(self, value: Any) -> str:
        cls = type(value)
        if key := _reflect.type_key_of(cls):
            is_plain = not hasattr(cls, "__class_getitem__")
            return self.scope.class_name(key) if is_plain else self.scope.name("typing.Any")
        if cls in _GENERIC:
            items = _GENERIC[cls].format(self.scope.name("typing.Any"))
            return f"{self.scope.name(f'builtins.{cls.__name__}')}[{items}]"
        is_importable = getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls
        if not is_importable or cls in (object, type) or hasattr(cls, "__class_getitem__"):
            return self.scope.name("typing.Any")
        return self.scope.name(f"{cls.__module__}.{cls.__name__}")

    def _class(self, node: ast.ClassDef, cls: type) -> list[str]:
        statements = list(_flatten(node.body))
        own = {name for each, _ in statements for name in _bound_names(each)}
        members: list[str] = []
        done: set[str] = set()
        with self.scope.within_class(own.union(vars(cls))):
            if key := _reflect.type_key_of(cls):
                node.decorator_list = []
                node.keywords = [each for each in node.keywords if each.arg == "metaclass"]
                members, done = self._reflected(key, cls, statements)
            members += (line for part in self._body(statements, cls, done) for line in part)
            members += self._attributes(node, done.union(dir(cls)))
        return _definition(node, members)

    def _reflected(
        self, key: str, cls: type, statements: list[tuple[ast.stmt, bool]]
    ) -> tuple[list[str], set[str]]:
        described = _reflect.describe_class(key)
        native = (name for name in described.names() if _reflect.is_native_member(cls, name))
        names = offered_members(described, native)
        written = {name for node, unseen in statements if not unseen for name in _bound_names(node)}
        constructor = "__init__" in vars(cls) and "__init__" not in written
        lines = class_members(self.scope, described, names, constructor=constructor)
        lines += dataclass_members(self.scope, cls, written)
        return lines, {*names.values(), _reflect.INIT, *["__init__"] * constructor}

    def _attributes(self, cls: ast.ClassDef, done: set[str]) -> Iterator[str]:
        """The attributes that the methods of a class assign to self."""
        for method in (node for node in cls.body if isinstance(node, _Def)):
            parameters = [*method.args.posonlyargs, *method.args.args, *method.args.kwonlyargs]
            annotations = {p.arg: p.annotation for p in parameters if method.name == "__init__"}
            for node in ast.walk(method):
                annotation: ast.expr | None
                match node:
                    case ast.AnnAssign(ast.Attribute(ast.Name("self"), name)):
                        is_bare = _last_name(node.annotation) == "Final"
                        annotation = None if is_bare else node.annotation
                    case ast.Assign([ast.Attribute(ast.Name("self"), name), *_]):
                        annotation = annotations.get(getattr(node.value, "id", ""))
                    case _:
                        continue
                if name not in done:
                    done.add(name)
                    text = ast.unparse(annotation) if annotation else self.scope.name("typing.Any")
                    yield f"{name}: {text}"


def module_stub(module: ModuleType, source: Text, classes: Mapping[str, str]) -> list[str]:
    """`classes` says where the stubs declare the native types that have no Python class."""
    return _ModuleStub(module, ast.parse(source.content or "", source.path), classes).lines()
