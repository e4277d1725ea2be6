"""The stub of one imported Python module.

A stub hides its module from a checker, so it must declare the Python code too, and pass on the
names that the module imports. Its native functions are declared from reflection.
"""

from __future__ import annotations

import ast
import copy
import re
import sys
from collections.abc import Container, Iterator, Mapping
from types import ModuleType

from .._signature.names import python_name
from ..core import Function
from . import _reflect
from ._choice import Chooser, origin_name, statements_of
from ._classes import class_definition
from ._files import Text
from ._names import offered_members, offered_names
from ._python import Declarer
from ._render import docstring, indented, module_function, name_list
from ._scope import Scope, import_lines
from ._statements import Def, Import, bound_names, local_name

_IMPLICIT = {"__all__", "__file__", "__name__", "__path__", "__spec__"}
_TYPING = {"__future__", "collections.abc", "typing", "typing_extensions"}


class ModuleSource:
    """A module's source, and which statement binds each of its names."""

    def __init__(self, module: ModuleType, text: Text) -> None:
        self.module, self.text = module, text
        self.tree = ast.parse(text.content or "", text.path)
        self.statements = statements_of(self.tree.body)
        self.chosen = Chooser(module).choose(self.statements, module)

    def imports_or_defines(self, name: str) -> bool:
        return name in self.chosen and isinstance(self.chosen[name][0].node, Import | ast.ClassDef)

    def taken(self) -> Iterator[str]:
        """The full name of all that it imports with `from`, in functions too."""
        for node in (each for each in ast.walk(self.tree) if isinstance(each, ast.ImportFrom)):
            yield from (f"{origin_name(node, self.module)}.{alias.name}" for alias in node.names)

    def imports(self) -> Iterator[tuple[Import, ast.alias]]:
        """The imports that took effect, and those that only a checker sees."""
        for node, is_for_checkers, _ in self.statements:
            if not isinstance(node, Import) or getattr(node, "module", None) == "__future__":
                continue
            for alias in node.names:
                best = self.chosen[local_name(alias)][0].node
                # `import a.b` and `import a.c` both count, and so does each star.
                is_shared = alias.name == "*" or (
                    isinstance(best, ast.Import)
                    and isinstance(node, ast.Import)
                    and not alias.asname
                )
                is_loaded = (origin_name(node, self.module) or alias.name) in sys.modules
                if (is_loaded or is_for_checkers) and (is_shared or best is node):
                    yield node, alias


class _ModuleStub:
    def __init__(
        self, source: ModuleSource, classes: Mapping[str, str], taken: Container[str]
    ) -> None:
        self.source, self.module, self.taken = source, source.module, taken
        self.imports = list(source.imports())
        # What the source imports by name can be used for our annotations too.
        self.provided = {
            local_name(alias): f"{self._origin(node)}.{alias.name}"
            for node, alias in self.imports
            if isinstance(node, ast.ImportFrom)
        }
        homes = {key: dotted.rpartition(".") for key, dotted in classes.items()}
        own = self.module.__name__
        self.unbound = {key: home[2] for key, home in homes.items() if home[0] == own}
        defined = {*source.chosen, *vars(self.module), *self.unbound.values()}
        self.scope = Scope(defined.difference(self.provided), classes, own)
        self.scope.imported.update(self.provided)
        deleted = {
            name
            for name, ((node, is_for_checkers, _), *_) in source.chosen.items()
            if name not in vars(self.module)
            and not is_for_checkers
            and not isinstance(node, Import)
        }
        self.declarer = Declarer(self.module, source.text.lines(), self.scope, deleted)

    def _origin(self, node: Import) -> str:
        return origin_name(node, self.module)

    def lines(self) -> list[str]:
        parts = [*self._declarations()]
        parts += (self._unbound_class(key, name) for key, name in self.unbound.items())
        if "__all__" in vars(self.module):
            parts.insert(0, name_list(self.module.__all__))
        parts.append(self.scope.aliases())
        body = [line for part in parts if part for line in ("", *part)]
        used = set(re.findall(r"\w+", "\n".join(body)))
        imports = self._import_lines(used)
        added = {k: v for k, v in self.scope.imported.items() if k not in self.provided}
        doc = docstring(self.module.__doc__ or "")
        return [*self.scope.directives(), *doc, *imports, *import_lines(added), *body]

    def _import_lines(self, used: set[str]) -> list[str]:
        unseen = {each.node for each in self.source.statements if each.is_for_checkers}
        plain: list[str] = []
        guarded: list[str] = []
        for node, alias in self.imports:
            (guarded if node in unseen else plain).extend(self._import(node, alias, used))
        if guarded:
            # The guard tells mypy where to break a cycle of imports.
            guarded = ["if TYPE_CHECKING:", *indented(dict.fromkeys(guarded))]
            plain.append("from typing import TYPE_CHECKING")
        return [*dict.fromkeys([*plain, *self._submodules()]), *guarded]

    def _declarations(self) -> Iterator[list[str]]:
        chosen = self.source.chosen
        imported = {name for name, (best, *_) in chosen.items() if isinstance(best.node, Import)}
        origins = (self._origin(node) for node, alias in self.imports if alias.name == "*")
        starred = [vars(sys.modules[origin]) for origin in origins if origin in sys.modules]
        own = {
            name: value
            for name, value in vars(self.module).items()
            if name not in imported and not any(other.get(name, ...) is value for other in starred)
        }
        written = {
            name
            for node, is_for_checkers, _ in self.source.statements
            for name in (bound_names(node) if isinstance(node, Def) and not is_for_checkers else ())
        }
        natives = [name for name in own.keys() - written if isinstance(own[name], Function)]
        done = {*_IMPLICIT, *imported, *natives, *self.unbound.values()}
        yield from self.declarer.body(chosen, self.module, done)
        # Loops, `global` and `setattr` make these.
        for name, value in own.items():
            is_new = name not in chosen and name not in done and not isinstance(value, ModuleType)
            if is_new and self._is_public(name) and python_name(name) == name:
                yield [self.declarer.variable(name, value, self.module)]
        for name, usable in sorted(offered_names(natives, self.module.__name__).items()):
            yield module_function(self.scope, usable, _reflect.prototype(own[name]))

    def _is_named_elsewhere(self, name: str) -> bool:
        is_taken = f"{self.module.__name__}.{name}" in self.taken
        return is_taken or name in vars(self.module).get("__all__", ())

    def _is_public(self, name: str) -> bool:
        return not name.startswith("_") or name == "__version__" or self._is_named_elsewhere(name)

    def _is_passed_on(self, node: Import, alias: ast.alias) -> bool:
        """Whether users may well take from this module a name that it only imports."""
        local, origin = local_name(alias), self._origin(node) or alias.name
        if self._is_named_elsewhere(local) or alias.asname == alias.name:
            return True
        is_library = origin.partition(".")[0] in sys.stdlib_module_names or origin in _TYPING
        is_offered = isinstance(node, ast.ImportFrom) and (
            not is_library or (hasattr(self.module, "__path__") and origin not in _TYPING)
        )
        is_own = origin.partition(".")[0] == self.module.__name__.partition(".")[0]
        is_renamed_module = is_own and bool(alias.asname)
        is_there = local in vars(self.module) and self._is_public(local)
        return is_there and (is_offered or is_renamed_module)

    def _import(self, node: Import, alias: ast.alias, used: set[str]) -> list[str]:
        local, single = local_name(alias), copy.copy(node)
        single.names, after = [alias], []
        is_listed = local in vars(self.module).get("__all__", ())
        if local != "*" and self._is_passed_on(node, alias):
            # In a stub, only `import a as a` and `__all__` pass a name on.
            if local == alias.name:
                single.names = [ast.alias(local, local)]
            elif alias.asname and not is_listed:
                single.names, after = (
                    [ast.alias(alias.name, f"_{local}_")],
                    [f"{local} = _{local}_"],
                )
        elif local != "*" and local not in used:
            return []
        last = node.end_lineno or node.lineno
        return [*self.declarer.excused([ast.unparse(single)], node.lineno, last), *after]

    def _submodules(self) -> Iterator[str]:
        """Importing from a submodule makes that an attribute of its package."""
        prefix = f"{self.module.__name__}."
        for node, alias in self.imports:
            origin = self._origin(node) or alias.name
            name = origin.removeprefix(prefix).partition(".")[0]
            is_bound = vars(self.module).get(name, ...) is sys.modules.get(prefix + name)
            if origin.startswith(prefix) and is_bound and name not in self.source.chosen:
                yield f"from . import {name} as {name}"

    def _unbound_class(self, key: str, name: str) -> list[str]:
        cls = _reflect.describe_class(key)
        lines = class_definition(self.scope, name, cls, offered_members(cls, cls.names()))
        if name in vars(self.module):
            return lines
        return [f"@{self.scope.name('typing.type_check_only')}", *lines]


def module_stub(
    source: ModuleSource, classes: Mapping[str, str], taken: Container[str]
) -> list[str]:
    """`classes` says where the stubs declare the native types that have no class statement.

    `taken` has the full names of all that the package's modules import.
    """
    return _ModuleStub(source, classes, taken).lines()
