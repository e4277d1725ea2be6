"""`--portable`: what a generated module needs in order to run on Apache TVM FFI too.

That is a file beside it, with the code of `_adapter.py` and the parameters of the library.
"""

from __future__ import annotations

import pprint
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .. import core
from .._signature.metadata import Declaration
from .._signature.names import python_names
from .._signature.prototype import Prototype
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
    names = declared.names
    usable = dict(zip(names, python_names(names), strict=True))
    parameters = Prototype.of(declared).parameters
    return {
        "names": list(usable.values()) if declared.has_names else None,
        "positional": declared.positional_count,
        "defaults": {usable[name]: value for name, value in declared.defaults.items()},
        "origins": {each.name: each.schema.origin for each in parameters},
        "kernel": {
            usable[n]: spec for n, spec in zip(names, declared.kernel, strict=False) if spec
        },
        "renamed": {name: new for name, new in usable.items() if name != new},
    }


def _overloads(declarations: Iterable[Declaration], title: str) -> list[dict[str, Any]]:
    """Nothing for a function that is called by position alone."""
    found = [_overload(each, title) for each in declarations]
    return found if any(each["names"] for each in found) else []


def _methods(cls: Class, names: dict[str, str]) -> dict[str, Any]:
    info = core._lookup_type_info(cls.key)
    if cls.declared or info.holds_instance:
        raise _refuse(cls.key, "is bound with Class, EnumOf or Exception")
    if len(cls.fields) > len(info.fields):
        raise _refuse(cls.key, "has properties or static fields")
    if odd := [each.name for each in cls.fields if names[each.name] != each.name]:
        raise _refuse(cls.key, f"has a field named {odd[0]!r}")
    found = {}
    for name, usable in {**names, _reflect.INIT: "__init__"}.items():
        entries = [each for each in info.methods if each.name == name]
        if overloads := _overloads((each.declaration for each in entries), f"{cls.key}.{name}"):
            found[usable] = overloads
    return found


def adapter(contents: Contents) -> list[str]:
    functions = {}
    for each in contents.functions:
        signature = each.function._signature
        if signature and (overloads := _overloads(signature.declarations, each.registered)):
            functions[each.name] = signature.doc, overloads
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
