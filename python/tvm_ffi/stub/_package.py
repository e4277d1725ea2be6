"""`--module`: a tree of stubs for an importable package."""

from __future__ import annotations

import fnmatch
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from ..core import Function
from . import _reflect
from ._files import Change, StubError, Text, generated, is_generated, leftovers, note
from ._names import flat_names
from ._source import ModuleSource, module_stub

_OPTION = "--module"


def _import_tree(name: str, excluded: list[str]) -> Iterator[ModuleType]:
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        advice = "; --exclude leaves a submodule out" * ("." in name)
        raise StubError(f"cannot import {name}: {type(error).__name__}: {error}{advice}") from error
    yield module
    for child in pkgutil.iter_modules(getattr(module, "__path__", ())):
        full = f"{name}.{child.name}"
        is_wanted = not _is_excluded(full, excluded)
        # A shared library among the modules looks like one, but has no entry point.
        if is_wanted and child.name.isidentifier() and not _is_program_or_library(full):
            yield from _import_tree(full, excluded)


def _with_namespaces(modules: list[ModuleType], excluded: list[str]) -> Iterator[ModuleType]:
    """A folder without `__init__.py` may hold scripts, so it counts only if it is in use."""
    yield from modules
    for module in modules:
        folders = map(Path, getattr(module, "__path__", ()))
        for name in sorted({file.parent.name for each in folders for file in each.glob("*/*.py")}):
            full = f"{module.__name__}.{name}"
            if not name.isidentifier() or _is_excluded(full, excluded):
                continue
            if full not in sys.modules:
                note(f"{full} is left out: it has no __init__.py, and --imports does not name it")
            elif not getattr(sys.modules[full], "__file__", None):
                yield from _with_namespaces(list(_import_tree(full, excluded)), excluded)


def _is_excluded(name: str, excluded: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in excluded)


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
            elif (key := _reflect.class_key(value)) and value.__module__ == module.__name__:
                yield from _reflect.describe_class(key).mentioned()


def _source_of(module: ModuleType) -> Text | None:
    """The stub that the package has for a module, else its Python source, else None."""
    if not getattr(module, "__file__", None):
        return None  # A namespace package needs no stub.
    source = Path(str(module.__file__))
    own = Text.read(source.with_name(source.name.partition(".")[0] + ".pyi"))
    if own.content is not None and not is_generated(own, _OPTION):
        return own
    if source.suffix == ".py":
        return Text.read(source)
    note(f"{module.__name__} is left out: it has neither Python source nor a stub")
    return None


def _place(folder: Path, module: ModuleType) -> Path:
    path = folder.joinpath(*module.__name__.split("."))
    return path / "__init__.pyi" if hasattr(module, "__path__") else path.with_suffix(".pyi")


def _assigned_homes(sources: list[ModuleSource]) -> dict[str, str]:
    """Full names for the native classes that no class statement makes, as `get_class` gives."""
    found = [
        (name not in source.chosen, key, source, name)
        for source in sources
        for name, value in vars(source.module).items()
        if (key := _reflect.class_key(value)) and not source.imports_or_defines(name)
    ]
    homes: dict[str, str] = {}
    # A name that no statement binds may have come with a star import.
    for _, key, source, name in sorted(found, key=lambda each: each[0]):
        if _reflect.python_class(key) in (None, (source.module.__name__, name)):
            homes.setdefault(key, f"{source.module.__name__}.{name}")
    return homes


def _homes(sources: list[ModuleSource]) -> dict[str, str]:
    """Where the stubs declare the native types that have no class statement.

    Those that no module names are in the first.
    """
    homes, modules = _assigned_homes(sources), [source.module for source in sources]
    unbound = _reflect.unbound_classes([*homes, *_mentioned_types(modules)])
    keys = [key for key in unbound if key not in homes]
    names = flat_names(keys, modules[0].__name__, vars(modules[0])) if keys else []
    return homes | {k: f"{modules[0].__name__}.{name}" for k, name in zip(keys, names, strict=True)}


def plan(name: str, folder: Path, excluded: list[str]) -> list[Change]:
    """A stub for each module, and the removal of those whose module has gone."""
    modules = list(_with_namespaces(list(_import_tree(name, excluded)), excluded))
    sources = {module: source for module in modules if (source := _source_of(module))}
    written = {
        module: ModuleSource(module, text)
        for module, text in sources.items()
        if text.path.suffix == ".py"
    }
    classes = _homes(list(written.values()))
    taken = {name for source in written.values() for name in source.taken()}
    changes = []
    for module, source in sources.items():
        target = _place(folder, module)
        if module in written:
            changes.append(generated(target, _OPTION, module_stub(written[module], classes, taken)))
        elif source.path.resolve() != target.resolve():
            lines = (line.rstrip("\r\n") for line in source.lines())
            changes.append(generated(target, _OPTION, lines))
    earlier = folder.joinpath(*name.split(".")).rglob("*.pyi")
    return changes + leftovers(earlier, _OPTION, changes)
