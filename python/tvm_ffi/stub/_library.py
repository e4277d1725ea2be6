"""`--library`: a module that loads a library and names its contents, and the stub of that."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import _portable, _reflect, _submodules
from ._classes import class_definition, constant
from ._contents import Contents, Entry
from ._files import Change, StubError, generated, leftovers
from ._names import TAKEN_BY_CLASSES
from ._reflect import Class
from ._render import docstring, indented, module_function, quoted
from ._scope import Scope, import_lines

_OPTION = "--library"
_OWN = """
def _own(function: _ffi.Function) -> _ffi.Function:
    # Documentation tools and pickle look for a function in its module.
    {}
    return function
"""


class Options(NamedTuple):
    # The way from the output folder to the library, once both are installed.
    location: str | None = None
    has_submodules: bool = False
    is_portable: bool = False


def _bind_class(scope: Scope, cls: Class, names: dict[str, str]) -> Iterator[str]:
    own, key = scope.class_name(cls.key), quoted(cls.key)
    yield from ("", "")
    if cls.declared:
        yield f"{own} = _ffi.get_class({key}, __name__)"
        return
    base = scope.class_name(_reflect.lineage(cls.key)[1])
    if cls.members is None:
        yield from (f"@_ffi.register_object({key})", f"class {own}({base}):")
    else:
        yield f"class {own}({base}, type_key={key}):"
    yield from indented(docstring(cls.doc) or ["pass"])
    members = set(cls.members or ())
    # Documentation tools list only the members of an enum that its class holds.
    renamed = [(name, new) for name, new in names.items() if name != new or name in members]
    yield from ("", "") if renamed else ()
    for name, usable in renamed:
        if name in members:
            yield f"{own}.{usable} = {own}.get({quoted(name)})"
        elif name not in TAKEN_BY_CLASSES:
            # The old name goes, since the module should have nothing that its stub cannot declare.
            yield f"{own}.{usable} = {own}.__dict__[{quoted(name)}]"
            yield f"{scope.name('builtins.delattr')}({own}, {quoted(name)})"


def _source(entry: Entry) -> str:
    name = quoted(entry.registered)
    return f"_ffi.get_global_func({name})" if entry.is_global else f"LIB[{name}]"


def _module(contents: Contents, location: str, adapter: str | None) -> Iterable[str]:
    """`adapter` names the module beside it that Apache TVM FFI needs, if it is to run on that."""
    scope = contents.scope()
    classes = [line for cls, names in contents.classes for line in _bind_class(scope, cls, names)]
    last = [
        f"{scope.name('builtins.setattr')}"
        f"({scope.class_name(cls.key)}, {quoted(name)}, {scope.class_name(key)})"
        for cls, _ in contents.classes
        for name, key in contents.nested(cls).items()
    ]
    # A constant may be an object of one of the classes.
    last += (f"{each.name} = {_source(each)}()" for each in contents.constants)
    naming = "function.__module__ = __name__"
    if adapter:
        is_tether = f'{scope.name("builtins.hasattr")}(_ffi, "get_namespace")'
        naming = f"if {is_tether}:\n        {naming}"
        found = f'_import(f"{{__package__}}.{adapter}".lstrip("."))'
        last += [
            f"if not {is_tether}:",
            "    # Apache TVM FFI knows no keywords, defaults or outputs.",
            f"    {found}.adapt({scope.name('builtins.globals')}())",
        ]
    return [
        *["from importlib import import_module as _import"] * bool(adapter),
        "from pathlib import Path as _Path",
        "",
        "import tvm_ffi as _ffi",
        *import_lines(scope.imported),
        "",
        *contents.exports(),
        "",
        *_OWN.format(naming).split("\n"),
        "",
        f"LIB = _ffi.load_module(_Path(__file__).resolve().parent / {quoted(location)})",
        *(f"{each.name} = _own({_source(each)})" for each in contents.functions),
        *classes,
        *["", ""] * bool(last),
        *last,
    ]


def _stub(contents: Contents) -> Iterable[str]:
    scope = contents.scope()
    body = [*contents.exports(), "", f"LIB: {scope.name('tvm_ffi.Module')}"]
    for each in contents.constants:
        body.append(f"{each.name}: {constant(scope, scope.returned(each.overloads[0].result))}")
        body += docstring(each.overloads[0].doc)
    for cls, names in contents.classes:
        own = contents.class_names[cls.key]
        body += ["", *class_definition(scope, own, cls, names, contents.nested(cls))]
    for each in contents.functions:
        body += ["", *module_function(scope, each.name, each.overloads)]
    if aliases := scope.aliases():
        body += ["", *aliases]
    return [*scope.directives(), *import_lines(scope.imported), "", *body]


def plan(library: Path, name: str, folder: Path, options: Options) -> list[Change]:
    """The module or package `name` in `folder`, and the removal of what it no longer has."""
    if not library.is_file():
        raise StubError(f"there is no library {library}")
    contents = Contents(library)
    # The file's own name is kept, since libk.so may be a link to this version of it.
    place = library.parent.resolve() / library.name
    location = options.location or os.path.relpath(place, folder.resolve())
    files: dict[Path, Iterable[str]] = {}
    stem = Path(name)
    if options.has_submodules:
        stem = stem / _submodules.FLAT
        location = os.path.join(os.pardir, location).removeprefix(f"../{name}/")
        files |= {name / path: lines for path, lines in _submodules.files(contents).items()}
    adapter = _portable.adapter_name(stem.name) if options.is_portable else None
    files[stem.with_suffix(".py")] = _module(contents, location, adapter)
    files[stem.with_suffix(".pyi")] = _stub(contents)
    if adapter:
        files[stem.with_name(f"{adapter}.py")] = _portable.adapter(contents)
    changes = [generated(folder / path, _OPTION, lines) for path, lines in files.items()]
    earlier = [folder / f"{name}.py", folder / f"{name}.pyi"]
    earlier.append(folder / f"{_portable.adapter_name(name)}.py")
    # Without its flat module, a folder of this name is not a package of ours.
    if (folder / name / f"{_submodules.FLAT}.py").exists():
        earlier += (folder / name).rglob("__init__.py")
        earlier += (folder / name).glob(f"{_submodules.FLAT}*.py*")
    return changes + leftovers(earlier, _OPTION, changes)
