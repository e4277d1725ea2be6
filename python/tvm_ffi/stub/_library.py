"""`--library`: a module that loads a library and names its contents, and the stub of that module.

A library's globals and classes are those that appear in the registries when it is loaded.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .._signature.names import python_names
from ..module import load_module
from ..registry import get_global_func
from . import _reflect
from ._classes import class_definition
from ._files import Change, StubError, generated
from ._names import TAKEN_BY_CLASSES, flat_names, report_renamed
from ._reflect import Class
from ._render import docstring, indented, module_function, name_list, quoted
from ._scope import Scope, import_lines

_OPTION = "--library"
_RESERVED = {"LIB", "_ffi", "_Path", "__all__", "__dir__", "__file__", "__getattr__", "__name__"}


class _Contents:
    """What a library has, and what the module calls each thing."""

    def __init__(self, path: Path) -> None:
        known_globals, known_types = _reflect.global_names(), _reflect.type_keys()
        library = load_module(path.resolve())
        exports = sorted(get_global_func("ffi.ModuleListFunctions")(library))
        globals_ = sorted(_reflect.global_names() - known_globals)
        prototypes = [_reflect.prototype(library[name]) for name in exports]
        prototypes += map(_reflect.global_prototype, globals_)
        own_types = _reflect.type_keys() - known_types
        classes = _reflect.unbound_classes([*own_types, *_reflect.mentioned(prototypes)])
        if not prototypes and not classes:
            raise StubError(f"{path} exports no functions and registers nothing new")

        names = flat_names([*exports, *globals_, *classes], path.name, _RESERVED)
        sources = [f"LIB[{quoted(name)}]" for name in exports]
        sources += (f"_ffi.get_global_func({quoted(name)})" for name in globals_)
        self.functions = sorted(zip(names, sources, prototypes, strict=False))
        self.class_names = dict(zip(classes, names[len(sources) :], strict=True))
        self.classes = [(cls, _member_names(cls)) for cls in classes.values()]

    def exports(self) -> list[str]:
        """`help` and Sphinx show only the functions that `__all__` names."""
        functions = (name for name, _, _ in self.functions)
        return name_list(sorted(["LIB", *functions, *self.class_names.values()]))

    def scope(self) -> Scope:
        functions = (name for name, _, _ in self.functions)
        return Scope([*_RESERVED, *functions, *self.class_names.values()], self.class_names)


def _member_names(cls: Class) -> dict[str, str]:
    # An enum's member must not displace `name`, `get` and the like.
    reserved = _reflect.python_attributes(cls.key) if cls.members else TAKEN_BY_CLASSES
    names = dict(zip(cls.names(), python_names(cls.names(), reserved), strict=True))
    for name, usable in names.items():
        report_renamed(name, usable, cls.key)
    return names


def _bind_class(scope: Scope, cls: Class, names: dict[str, str]) -> Iterator[str]:
    own, key = scope.class_name(cls.key), quoted(cls.key)
    base = scope.class_name(_reflect.lineage(cls.key)[1])
    yield from ("", "")
    if cls.members is None:
        yield from (f"@_ffi.register_object({key})", f"class {own}({base}):")
    else:
        yield f"class {own}({base}, type_key={key}):"
    yield from indented(docstring(cls.doc) or ["pass"])
    members = set(cls.members or ())
    # An enum does not look up a name that begins with an underscore.
    renamed = [(n, new) for n, new in names.items() if n != new or (n in members and n[0] == "_")]
    yield from ("", "") if renamed else ()
    for name, usable in renamed:
        if name in members:
            yield f"{own}.{usable} = {own}.get({quoted(name)})"
        elif name not in TAKEN_BY_CLASSES:
            # The old name goes, since the module should have nothing that its stub cannot declare.
            yield f"{own}.{usable} = {own}.__dict__[{quoted(name)}]"
            yield f"{scope.name('builtins.delattr')}({own}, {quoted(name)})"


def _module(contents: _Contents, location: str) -> Iterable[str]:
    scope = contents.scope()
    classes = [line for cls, names in contents.classes for line in _bind_class(scope, cls, names)]
    functions = [f"{name} = {source}" for name, source, _ in contents.functions]
    return [
        "from pathlib import Path as _Path",
        "",
        "import tvm_ffi as _ffi",
        *import_lines(scope.imported),
        "",
        *contents.exports(),
        "",
        f"LIB = _ffi.load_module(_Path(__file__).resolve().parent / {quoted(location)})",
        *functions,
        *classes,
    ]


def _stub(contents: _Contents) -> Iterable[str]:
    scope = contents.scope()
    body = [*contents.exports(), "", f"LIB: {scope.name('tvm_ffi.Module')}"]
    for cls, names in contents.classes:
        body += ["", *class_definition(scope, contents.class_names[cls.key], cls, names)]
    for name, _, overloads in contents.functions:
        body += ["", *module_function(scope, name, overloads)]
    if aliases := scope.aliases():
        body += ["", *aliases]
    return [*scope.directives(), *import_lines(scope.imported), "", *body]


def plan(library: Path, name: str, folder: Path, location: str | None) -> list[Change]:
    """The files `name`.py and `name`.pyi. `location` leads from their folder to the library."""
    if not library.is_file():
        raise StubError(f"there is no library {library}")
    contents = _Contents(library)
    # The file's own name is kept, since libk.so may be a link to this version of it.
    place = library.parent.resolve() / library.name
    location = location or os.path.relpath(place, folder.resolve())
    return [
        generated(folder / f"{name}.py", _OPTION, _module(contents, location)),
        generated(folder / f"{name}.pyi", _OPTION, _stub(contents)),
    ]
