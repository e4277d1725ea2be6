"""Lays out empty blocks for what no file declares yet.

Init mode makes a package for each namespace, and a `prefix` directive fills its own file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .._signature.names import python_name
from . import _markers, _reflect
from ._files import Change, StubError, Text, note
from ._layout import Layout
from ._markers import END, PREFIX, MarkedFile, begin
from ._names import class_name, report_renamed
from ._render import docstring, indented, quoted
from ._statements import first_line


class Options(NamedTuple):
    distribution: str
    library: str
    prefix: str


def _block(kind: str) -> list[str]:
    return [begin(kind), END]


def _needs(dotted: str, alias: str) -> str:
    return f"{PREFIX}import-object): {dotted};False;{alias}"


def _base(key: str, planned: set[str]) -> tuple[list[str], str]:
    """The lines that bring in the base class of a type, and its name after them."""
    for parent in _reflect.lineage(key)[1:]:
        namespace, alias = parent.rpartition(".")[0], "_" + python_name(parent)
        if found := _reflect.python_class(parent):
            return [_needs(".".join(found), alias)], alias
        if parent in planned and namespace == key.rpartition(".")[0]:
            return [], class_name(parent)
        if parent in planned:
            # Not in the import section, which runs before the library is loaded.
            line = f"from {namespace} import {class_name(parent)} as {alias}  # noqa: E402"
            return [line], alias
    raise StubError(f"the type {key} does not derive from ffi.Object")


def _class(key: str, planned: set[str]) -> Iterator[str]:
    cls, name = _reflect.describe_class(key), class_name(key)
    report_renamed(key.rpartition(".")[2], name, key)
    if cls.declared:
        yield from ("", "", *_block(f"object/{key}"))
        return
    preamble, base = _base(key, planned)
    yield from ("", "", *preamble)
    if cls.members is None:
        yield _needs("tvm_ffi.register_object", "_FFI_REG_OBJ")
        yield from (f"@_FFI_REG_OBJ({quoted(key)})", f"class {name}({base}):")
    else:
        yield f"class {name}({base}, type_key={quoted(key)}):"
    doc = docstring(cls.doc) or docstring(f"The native type `{key}`.")
    yield from indented([*doc, "", *_block(f"object/{key}")])


def _extended(file: MarkedFile, lines: list[str], *, with_imports: bool = False) -> Change:
    text = file.text
    old = text.lines()
    if old and lines and not old[-1].endswith(("\n", "\r")):
        old[-1:] = text.ended(old[-1:])
    if with_imports:
        start = Layout(file).start
        old[start:start] = text.ended(_block("import-section"))
    return Change(text, "".join(old + text.ended(lines)))


def _api_module(
    file: MarkedFile, namespace: str, classes: list[str], options: Options, has_globals: bool
) -> Change:
    content = file.text.content or ""
    lines = []
    if namespace == options.prefix.rstrip(".") and not re.search(r"(?m)^LIB\s*[:=]", content):
        lines.append(_needs("tvm_ffi.libinfo.load_lib_module", "_FFI_LOAD_LIB"))
        arguments = f"{quoted(options.distribution)}, {quoted(options.library)}"
        lines.append(f"LIB = _FFI_LOAD_LIB({arguments})")
    if not has_globals:
        lines += _block(f"global/{namespace}")
    lines += classes
    if not re.search(r"(?m)^__all__\b", content):
        lines += ["", "", "__all__ = [", *indented(_block("__all__")), "]"]
    return _extended(file, lines, with_imports=not file.subjects("import-section"))


def _is_wanted(namespace: str, prefix: str) -> bool:
    if not f"{namespace}.".startswith(prefix.rstrip(".") + "."):
        return False
    if all(python_name(part) == part for part in namespace.split(".")):
        return True
    note(f"the namespace {namespace!r} is left out: it cannot be the name of a package")
    return False


def _undeclared(files: list[MarkedFile]) -> tuple[set[str], dict[str, list[str]]]:
    """The types that have a block, and by namespace those that need one, parents first."""
    declared = {key for file in files for key in file.subjects("object")}
    left_out = {key for file in files for key in file.left_out}
    types: dict[str, list[str]] = {}
    for key in _reflect.parents_first(_reflect.type_keys() - declared - left_out):
        types.setdefault(_reflect.namespace(key), []).append(key)
    return declared, types


def _without_stale_classes(file: MarkedFile) -> MarkedFile:
    """A class that holds anything of the user's stays, and its block then fails the run."""
    layout, lines = Layout(file), file.text.lines()
    for block in reversed(file.blocks):
        is_ours = block in layout.classes and block.subject.rpartition(".")[0] == file.prefix
        if is_ours and not _reflect.lineage(block.subject) and not layout.neighbours(block):
            node = layout.classes[block][1]
            start = first_line(node) - 1
            while start and lines[start - 1].startswith(("\n", "\r", f"{PREFIX}import-object)")):
                start -= 1
            del lines[start : max(block.end + 1, node.end_lineno or 0)]
    return _markers.parse(file.text._replace(content="".join(lines)))


def plan_prefixes(files: list[MarkedFile]) -> Iterator[Change]:
    """Each file that has a `prefix`, with a class for just the types directly under that."""
    declared, types = _undeclared(files)
    namespaces = {key.rpartition(".")[0] for key in _reflect.type_keys()}
    owners: dict[str, MarkedFile] = {}
    for file in files:
        if file.prefix is None:
            continue
        if (other := owners.setdefault(file.prefix, file)) is not file:
            raise StubError(
                f"{other.text.path} and {file.text.path} have one prefix, {file.prefix}"
            )
        if file.prefix not in namespaces:
            note(f"{file.text.path} gets no classes: no library in --dlls has {file.prefix}")
            continue
        keys = types.get(file.prefix, [])
        planned = declared.union(keys)
        classes = [line for key in keys for line in _class(key, planned)]
        kept = _without_stale_classes(file)
        yield _extended(kept, classes, with_imports=not file.subjects("import-section"))


def plan(
    root: Path, options: Options, files: list[MarkedFile], functions: Mapping[str, Iterable[str]]
) -> Iterator[Change]:
    """The `_ffi_api.py` and `__init__.py` of each namespace that has something undeclared."""
    if root.is_file():
        raise StubError(f"with --init-prefix the first path must be a folder, but {root} is a file")
    has_globals = {each.partition("@")[0] for file in files for each in file.subjects("global")}
    declared, types = _undeclared(files)
    types = {**{name: [] for name in functions.keys() - has_globals}, **types}
    wanted = [namespace for namespace in sorted(types) if _is_wanted(namespace, options.prefix)]
    planned = declared.union(*(types[namespace] for namespace in wanted))
    for namespace in wanted:
        folder = root.joinpath(*namespace.split("."))
        api = _markers.parse(Text.read(folder / "_ffi_api.py"))
        package = _markers.parse(Text.read(folder / "__init__.py"))
        if api.skipped:
            continue
        classes = [line for key in types[namespace] for line in _class(key, planned)]
        yield _api_module(api, namespace, classes, options, namespace in has_globals)
        if not package.skipped and "_ffi_api" not in package.subjects("export"):
            yield _extended(package, _block("export/_ffi_api"))
