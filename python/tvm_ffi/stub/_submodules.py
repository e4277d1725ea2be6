"""`--submodules`: a package for each namespace, which takes its names from the one flat module."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from .._signature.names import python_name, python_names
from ._contents import Contents
from ._names import report_renamed
from ._render import name_list
from ._scope import import_lines

FLAT = "_native"
_Place = tuple[str, ...]


def _registered(contents: Contents) -> Iterator[tuple[list[str], str]]:
    """The parts of each name that the library registers, and the flat module's name for it."""
    entries = (each for each in (*contents.functions, *contents.constants) if each.is_global)
    found = {(each.registered, each.name) for each in entries}
    found |= {item for item in contents.class_names.items() if item[0] in contents.own_types}
    for registered, flat in sorted(found):
        *parts, last = registered.split(".")
        # What lies under a class goes beside that class.
        while ".".join(parts) in contents.class_names:
            parts.pop()
        yield [*parts, last], flat


def files(contents: Contents) -> dict[Path, list[str]]:
    """Each `__init__.py`. The top one is for the exports and the namespace that all names share."""
    registered = list(_registered(contents))
    levels = zip(*(parts[:-1] for parts, _ in registered), strict=False)
    depth = len(list(itertools.takewhile(lambda level: len(set(level)) == 1, levels)))
    exports = [each.name for each in contents.functions if not each.is_global]
    others = [name for key, name in contents.class_names.items() if key not in contents.own_types]
    modules: dict[_Place, list[tuple[str, str]]] = {
        (): [(name, name) for name in ("LIB", *exports, *others)]
    }
    for parts, flat in registered:
        place = tuple(python_name(part).replace(FLAT, f"{FLAT}_") for part in parts[depth:-1])
        for length in range(len(place) + 1):
            modules.setdefault(place[:length], [])
        modules[place].append((parts[-1], flat))
    return {Path(*place, "__init__.py"): _package(place, modules) for place in modules}


def _package(place: _Place, modules: dict[_Place, list[tuple[str, str]]]) -> list[str]:
    children = sorted(each[-1] for each in modules if each and each[:-1] == place)
    usable = python_names((name for name, _ in modules[place]), {FLAT, *children})
    imported = {}
    for local, (name, flat) in zip(usable, modules[place], strict=True):
        report_renamed(name, local, ".".join(place) or "the package")
        imported[local] = f"{'.' * (len(place) + 1)}{FLAT}.{flat}"
    below = [f"from . import {', '.join(children)}"] * bool(children)
    return [*below, *import_lines(imported), "", *name_list(sorted([*usable, *children]))]
