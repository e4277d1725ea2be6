"""What a library has, and what a generated module calls each thing.

A library's globals and classes are those that appear in the registries when it is loaded.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from .._signature.names import python_names
from .._signature.prototype import Prototype
from ..core import Function
from ..module import load_module
from ..registry import get_global_func
from . import _reflect
from ._files import StubError
from ._names import TAKEN_BY_CLASSES, class_name, flat_names, report_renamed
from ._reflect import Class
from ._render import name_list
from ._scope import Scope

_RESERVED = {"LIB", "_ffi", "_own", "_Path", "__all__", "__dir__", "__file__", "__getattr__"}
_RESERVED |= {"__name__", "__package__", "_import"}


class Entry(NamedTuple):
    """A function or a constant."""

    name: str
    registered: str
    is_global: bool
    is_constant: bool
    function: Function
    overloads: list[Prototype]


class Contents:
    def __init__(self, path: Path) -> None:
        known_globals, known_types = _reflect.global_names(), _reflect.type_keys()
        library = load_module(path.resolve())
        exports = sorted(get_global_func("ffi.ModuleListFunctions")(library))
        globals_ = sorted(_reflect.global_names() - known_globals)
        functions = [*(library[name] for name in exports), *map(get_global_func, globals_)]
        prototypes = list(map(_reflect.prototype, functions))
        self.own_types = _reflect.type_keys() - known_types
        classes = _reflect.unbound_classes([*self.own_types, *_reflect.mentioned(prototypes)])
        if not prototypes and not classes:
            raise StubError(f"{path} exports no functions and registers nothing new")

        names = flat_names([*exports, *globals_, *classes], path.name, _RESERVED)
        entries = []
        for index, registered in enumerate([*exports, *globals_]):
            is_global = index >= len(exports)
            is_constant = is_global and _reflect.is_constant(registered)
            parts = is_global, is_constant, functions[index], prototypes[index]
            entries.append(Entry(names[index], registered, *parts))
        entries.sort(key=lambda each: each.name)
        self.functions = [each for each in entries if not each.is_constant]
        self.constants = [each for each in entries if each.is_constant]
        self.class_names = dict(zip(classes, names[len(entries) :], strict=True))
        self.classes = [(cls, _member_names(cls)) for cls in classes.values()]
        self._names = names

    def nested(self, cls: Class) -> dict[str, str]:
        """By name, the keys of the types that are attributes of a class, as `a.B.C` is of `a.B`."""
        if cls.declared or cls.members is not None:
            return {}
        inner = {class_name(k): k for k in self.class_names if k.rpartition(".")[0] == cls.key}
        return {name: key for name, key in inner.items() if name not in cls.names()}

    def exports(self) -> list[str]:
        """`help` and Sphinx show only the functions that `__all__` names."""
        return name_list(sorted(["LIB", *self._names]))

    def scope(self) -> Scope:
        return Scope([*_RESERVED, *self._names], self.class_names)


def _member_names(cls: Class) -> dict[str, str]:
    # An enum's member must not displace `name`, `get` and the like.
    reserved = _reflect.python_attributes(cls.key) if cls.members else TAKEN_BY_CLASSES
    names = dict(zip(cls.names(), python_names(cls.names(), reserved), strict=True))
    for name, usable in names.items():
        report_renamed(name, usable, cls.key)
    return names
