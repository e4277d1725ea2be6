"""The names of one generated file: what it calls each type, and what it must import for that.

A library may well have a function named `list` or a field named `dtype`. Whatever such a name
would hide is imported under another.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from .._signature.spelling import Speller
from ..schema import Schema
from . import _reflect
from ._files import note

WIDTH = 100
# Results that no schema has.
SELF, REAL_TUPLE = Schema("Self"), "builtins.tuple"
# A parameter that no schema has.
NUMBER_ARRAY = "tvm_ffi.typing.NumberArray"
# What C++ allows and a checker would hold against the stub: mypy's codes and pyright's rules.
_EXCUSES: dict[str, tuple[list[str], list[str]]] = {
    "overloads": (["overload-cannot-match", "overload-overlap"], ["reportOverlappingOverload"]),
    # A source's `type: ignore` is kept, but may have been about a body.
    "ignores": (["unused-ignore"], []),
    "overrides": (
        ["assignment", "misc", "override"],
        ["reportIncompatibleMethodOverride", "reportIncompatibleVariableOverride"],
    ),
}


class Scope(Speller):
    ACCEPTED: ClassVar[dict[str, str]] = {**Speller.ACCEPTED, NUMBER_ARRAY: NUMBER_ARRAY}
    RETURNED: ClassVar[dict[str, str]] = {
        **Speller.RETURNED,
        SELF.origin: "typing_extensions.Self",
        REAL_TUPLE: "builtins.tuple",
    }

    def __init__(
        self, defined: Iterable[str], classes: Mapping[str, str], module: str = ""
    ) -> None:
        """`defined` has the file's own names, and `classes` those of its classes by type key."""
        self.defined = set(defined)
        self.classes = classes
        self._module = module
        # By the name in this file. The file's own classes are in the module "".
        self.imported: dict[str, str] = {}
        # The names that the file's own code imports, each with the package that it comes from.
        self.reserved: dict[str, str] = {}
        self.excuses: set[str] = set()
        self._members: set[str] = set()

    def annotation(self, text: str) -> str:
        """A whole annotation, as this file must write it."""
        return text

    def fresh(self, name: str) -> str:
        """A name like `name` for one more definition."""
        while name in self.defined or name in self.imported:
            name += "_"
        self.defined.add(name)
        return name

    def name(self, dotted: str) -> str:
        module, _, name = dotted.rpartition(".")
        if module in ("", self._module):
            if name not in self._members:
                return name
            dotted = name
        local, package = name, dotted.partition(".")[0]
        while (
            local in self.defined
            or local in self._members
            or self.reserved.get(local, package) != package
            or self.imported.setdefault(local, dotted) != dotted
        ):
            local = f"_{name}" if local == name and not name.startswith("_") else f"{local}_"
        return local

    def class_name(self, type_key: str) -> str:
        """A type that has no class goes by its nearest ancestor that has."""
        for key in _reflect.lineage(type_key):
            if key in self.classes:
                return self.name(self.classes[key])
            if found := _reflect.python_class(key):
                outer, dot, inner = found[1].partition(".")
                return self.name(f"{found[0]}.{outer}") + dot + inner
        if _reflect.lineage(type_key):
            return self.name("tvm_ffi.Object")
        note(f"the type {type_key} is unknown, and is written as Any; is its library loaded?")
        return self.name("typing.Any")

    def convertible(self, type_key: str) -> Schema | None:
        return _reflect.convertible(type_key)

    @contextlib.contextmanager
    def within_class(self, members: Iterable[str]) -> Iterator[None]:
        outer, self._members = self._members, set(members)
        yield
        self._members = outer

    def directives(self) -> list[str]:
        """The comments that excuse this file from checks that C++ does not make."""
        chosen = [_EXCUSES[excuse] for excuse in sorted(self.excuses)]
        codes = ", ".join(code for codes, _ in chosen for code in codes)
        rules = [f"# pyright: {rule}=false" for _, rules in chosen for rule in rules]
        return [f'# mypy: disable-error-code="{codes}"', *rules] if chosen else []

    def aliases(self) -> list[str]:
        """Second names for the file's own classes, where a member hides the first."""
        own = sorted(item for item in self.imported.items() if "." not in item[1])
        return [f"{local}: {self.name('typing.TypeAlias')} = {name}" for local, name in own]


def import_lines(imported: Mapping[str, str], indent: str = "") -> list[str]:
    """The statements that bind each local name to the object with that full name."""
    by_module: dict[str, list[str]] = {}
    for local, dotted in imported.items():
        module, _, name = dotted.rpartition(".")
        if module and (module, name) != ("builtins", local):
            by_module.setdefault(module, []).append(name if name == local else f"{name} as {local}")
    lines = []
    for module, names in sorted(by_module.items(), key=lambda m: ("tvm_ffi" in m[0], m[0])):
        line = f"{indent}from {module} import {', '.join(sorted(names))}"
        wrapped = [f"from {module} import (", *(f"    {name}," for name in sorted(names)), ")"]
        lines += [line] if len(line) <= WIDTH else [indent + each for each in wrapped]
    return lines
