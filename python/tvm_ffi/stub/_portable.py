"""`--portable`: what a generated module needs in order to run on Apache TVM FFI too.

That is a file beside it, with the code of `_adapter.py` and the parameters of the library.
"""

from __future__ import annotations

import pprint
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import core
from .._reflection import find_type
from .._signature.metadata import Declaration
from .._signature.names import python_names
from . import _reflect
from ._contents import Contents
from ._files import StubError
from ._reflect import Class


def adapter_name(module: str) -> str:
    return f"_{module.lstrip('_')}_portable"


def _refuse(what: str, reason: str) -> StubError:
    return StubError(f"--portable cannot be used: {what} {reason}, so it needs Tether")


def _is_literal(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, str, bytes)


def _overload(declared: Declaration, title: str) -> dict[str, Any]:
    if not all(map(_is_literal, declared.defaults.values())):
        raise _refuse(title, "has an object as a default")
    names = python_names(declared.names)
    usable = dict(zip(declared.names, names, strict=True))
    positional = enumerate(names[: declared.positional_count])
    return {
        "names": names if declared.has_names else None,
        "positional": [name for index, name in positional if index not in declared.outputs],
        "defaults": {usable[name]: value for name, value in declared.defaults.items()},
        "renamed": {name: new for name, new in usable.items() if name != new},
        "kernel": dict(zip(declared.names, declared.kernel, strict=False)),
    }


def _member(
    title: str, function: core.Function, declarations: list[Declaration], doc: str
) -> dict[str, Any]:
    overloads = [_overload(each, title) for each in declarations]
    first, is_alone = overloads[0], len(overloads) == 1
    is_direct = is_alone and not first["kernel"] and first["positional"] == first["names"]
    # Among overloads, the library might give a read-only array to one that writes.
    tensors = declarations[0].tensors if is_alone else ()
    return {
        "title": title,
        "doc": doc,
        "release_gil": function.release_gil,
        # So many positional arguments need no arranging.
        "complete": len(first["names"]) if is_direct else None,
        "read_only": [i for i, spec in enumerate(tensors) if spec and not spec["writable"]],
        "overloads": overloads,
        "is_selectable": 1 < len(declarations) < 64 and declarations[1].is_selectable,
    }


def _check_types(user: str, origins: Iterable[str]) -> None:
    for key in sorted(origins):
        if key == "ffi.Iterator":
            raise _refuse(user, "gives an iterator")
        if _reflect.declared(key) or ((info := find_type(key)) and info.holds_instance):
            raise _refuse(key, "is bound with Class, EnumOf or Exception")


def _methods(cls: Class, names: dict[str, str]) -> dict[str, Any]:
    info = core._lookup_type_info(cls.key)
    _check_types(cls.key, {cls.key, *cls.mentioned()})
    if cls.overridable:
        raise _refuse(cls.key, "has a trampoline")
    if computed := cls.fields[len(info.fields) :]:
        raise _refuse(f"{cls.key}.{computed[0].name}", "is a property, static field or constant")
    if odd := [each.name for each in cls.fields if names[each.name] != each.name]:
        raise _refuse(cls.key, f"has a field named {odd[0]!r}")
    found = {}
    for name, usable in {**names, _reflect.INIT: "__init__"}.items():
        entries = [each for each in info.methods if each.name == name]
        declarations = [each.declaration for each in entries]
        # Apache TVM FFI matches an automatic constructor's keywords itself.
        if entries and (name != _reflect.INIT or any(each.has_names for each in declarations)):
            doc = "\n\n".join(each.doc for each in entries if each.doc)
            found[usable] = _member(f"{cls.key}.{name}", entries[0].func, declarations, doc) | {
                "name": name,
                "is_operator": name in core.BINARY_OPERATORS,
                "is_in_place": name in core.IN_PLACE_OPERATORS,
            }
    return found


def adapter(contents: Contents) -> list[str]:
    for each in (*contents.functions, *contents.constants):
        _check_types(each.registered, _reflect.mentioned([each.overloads]))
    functions = {}
    for each in contents.functions:
        signature = each.function._signature
        declarations = signature.declarations if signature else [Declaration({})]
        doc = signature.doc if signature else ""
        functions[each.name] = _member(each.registered, each.function, declarations, doc)
    methods = {
        contents.class_names[cls.key]: _methods(cls, names) for cls, names in contents.classes
    }
    source = Path(__file__).with_name("_adapter.py").read_text("utf-8")
    tables = {"FUNCTIONS": functions, "METHODS": methods}
    # These two are how `repr` writes a float that is not finite.
    lines = [*source.splitlines(), "", "", 'inf, nan = float("inf"), float("nan")']
    for name, table in tables.items():
        lines += f"{name}.update({pprint.pformat(table, width=100, sort_dicts=False)})".split("\n")
    return lines
