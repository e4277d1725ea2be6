"""`--module`: a tree of stubs for an importable package."""

from __future__ import annotations

import fnmatch
import importlib.util
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .. import Function
from . import _reflect
from ._files import Change, StubError, Text, generated, is_generated, note
from ._names import flat_names, offered_members
from ._reflect import Class
from ._render import class_definition
from ._scope import Scope, import_lines
from ._source import module_stub

_OPTION = "--module"


def _import_tree(name: str, excluded: list[str]) -> Iterator[ModuleType]:
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise StubError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    yield module
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        full = f"{name}.{child.name}"
        is_wanted = not any(fnmatch.fnmatchcase(full, pattern) for pattern in excluded)
        # A shared library among the modules looks like one, but has no entry point.
        if is_wanted and child.name.isidentifier() and not _is_program_or_library(full):
            yield from _import_tree(full, excluded)


def _is_program_or_library(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    origin = Path(spec.origin) if spec and spec.origin else Path()
    is_library = origin.name.startswith("lib") and origin.suffixes == [".so"]
    return is_library or origin.name == "__main__.py"


def _mentioned_types(modules: list[ModuleType]) -> Iterator[str]:
    for module in modules:
        for value in list(vars(module).values()):
            if isinstance(value, Function):
                yield from _reflect.mentioned([_reflect.prototype(value)])
            elif (key := _reflect.type_key_of(value)) and value.__module__ == module.__name__:
                yield from _reflect.describe_class(key).mentioned()


def _unbound_stub(classes: dict[str, Class], names: dict[str, str]) -> list[str]:
    scope = Scope(names.values(), names)
    body = []
    for key, cls in classes.items():
        body += ["", *class_definition(scope, names[key], cls, offered_members(cls, cls.names()))]
    body += scope.aliases()
    about = (
        "# Native types that have no class to import. This module exists only for type checkers."
    )
    return [about, *scope.directives(), *import_lines(scope.imported), *body]


def _stub_of(module: ModuleType, target: Path, classes: dict[str, str]) -> Iterator[Change]:
    if not getattr(module, "__file__", None):
        return  # A namespace package needs none.
    source = Path(str(module.__file__))
    own = Text.read(source.with_name(source.name.partition(".")[0] + ".pyi"))
    if own.content is not None and not is_generated(own, _OPTION):
        if own.path.resolve() != target.resolve():
            yield generated(target, _OPTION, (line.rstrip("\r\n") for line in own.lines()))
    elif source.suffix == ".py":
        yield generated(target, _OPTION, module_stub(module, Text.read(source), classes))
    else:
        note(f"{module.__name__} is left out: it has neither Python source nor a stub")


def plan(name: str, folder: Path, excluded: list[str]) -> list[Change]:
    """A stub for each module, and the removal of those whose module has gone."""
    modules = list(_import_tree(name, excluded))
    is_package = hasattr(modules[0], "__path__")
    parent, dot, last = name.rpartition(".")
    home = f"{name}._native_classes" if is_package else f"{parent}{dot}_{last}_native_classes"

    def place(module: str, package: bool = False) -> Path:
        path = folder.joinpath(*module.split("."))
        return path / "__init__.pyi" if package else path.with_suffix(".pyi")

    unbound = _reflect.unbound_classes(_mentioned_types(modules))
    names = dict(zip(unbound, flat_names(list(unbound), name), strict=True))
    changes = [generated(place(home), _OPTION, _unbound_stub(unbound, names))] if unbound else []
    classes = {key: f"{home}.{each}" for key, each in names.items()}
    for module in modules:
        changes += _stub_of(module, place(module.__name__, hasattr(module, "__path__")), classes)

    current = {change.old.path for change in changes}
    earlier = place(name, True).parent.rglob("*.pyi") if is_package else [place(home)]
    leftovers = (Text.read(path) for path in sorted(earlier) if path not in current)
    return changes + [Change(text, None) for text in leftovers if is_generated(text, _OPTION)]
