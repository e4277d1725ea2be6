"""The record of Tether's public interface, tests/api/*.txt, which may only grow.

Each line is a promise: a C function with its types, a C++ symbol, a built-in global function, or a
Python name with its parameters. Run as a script, this adds the lines for what is new. It removes a
line only when a compatible one takes its place. Struct layouts are pinned by tests/abi/layout.c.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from inspect import Parameter
from pathlib import Path
from types import WrapperDescriptorType
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "python/tvm_ffi"
# Private by name, but clients import them.
CLIENTS_USE = [
    "tvm_ffi.__version__",
    "tvm_ffi._dtype.DataTypeCode",
    "tvm_ffi._ffi_api.MakeObjectFromPackedArgs",
    "tvm_ffi._optional_torch_c_dlpack.load_torch_c_dlpack_extension",
    "tvm_ffi.Device._DEVICE_NAME_TO_TYPE",
    "tvm_ffi.Device._DEVICE_TYPE_TO_NAME",
    "tvm_ffi.Object._move",
    "tvm_ffi.core._set_class_device",
    "tvm_ffi.core._set_class_tensor",
    "tvm_ffi.dtype._NUMPY_DTYPE_TO_STR",
    "tvm_ffi.libinfo._find_library_by_basename",
    "tvm_ffi.libinfo._resolve_and_validate",
    "tvm_ffi.registry._SKIP_UNKNOWN_OBJECTS",
]
# The extension module is internal but for these.
CORE_NAMES = ["Bytes", "Device", "Error", "Function", "MISSING", "Object", "String", "Tensor"]
# Special methods that are no promise: Python and Cython add them as they see fit.
INCIDENTAL = re.compile(r"__(annotate.*|.*_cython|class_getitem|format|new.*|reduce.*|setstate)__")

Interface = dict[str, str]  # From a name to its signature, or to "" if it has none.


def c_functions() -> Interface:
    """The functions that the C headers declare, as GCC reads them."""
    with tempfile.NamedTemporaryFile("r") as listing:
        header = ROOT / "core/include/tvm/ffi/extra/c_env_api.h"
        flags = ["-xc", "-fsyntax-only", f"-I{ROOT / 'core/include'}", "-aux-info", listing.name]
        subprocess.run(["gcc", *flags, str(header)], check=True)
        rows = re.findall(r"extern (.*?) ?(TVMFFI\w+) (\(.*\));", Path(listing.name).read_text())
    return {name: f"{parameters} -> {result}" for result, name, parameters in rows}


def native_interface() -> Interface:
    library = PACKAGE / "lib/libtvm_ffi_compat.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    code = "from tvm_ffi import registry; print(*registry.list_global_func_names())"
    names = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    headers = "".join(file.read_text() for file in (ROOT / "core/include").rglob("*.h"))
    # A global with an underscore is the binding's own, unless compiled libraries call it.
    promised = [n for n in names.split() if not n.startswith("ffi._") or f'"{n}"' in headers]
    return c_functions() | dict.fromkeys([*symbols.split(), *promised], "")


def _parameters(value: Any) -> str:
    """The signature without annotations. A default that is not a plain literal shows as `...`."""
    if inspect.isclass(value) or not callable(value) or isinstance(value, WrapperDescriptorType):
        return ""
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except (TypeError, ValueError):
        return ""
    for i, p in enumerate(parameters):
        plain = p.default is p.empty or type(p.default) in (type(None), bool, int, float, str)
        kind = p.POSITIONAL_ONLY if (i, p.name) == (0, "self") else p.kind
        parameters[i] = Parameter(p.name, kind, default=p.default if plain else ...)
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "tvm_ffi"


def _members(cls: type, listed: set[type]) -> Iterator[str]:
    """The public members that `cls` has from us, but not from a class in `listed`."""
    covered = {base for parent in listed.intersection(cls.__mro__) for base in parent.__mro__}
    for name in {n for base in {*cls.__mro__} - covered if _is_ours(base) for n in vars(base)}:
        special = re.fullmatch(r"__\w+__", name) and inspect.isroutine(getattr(cls, name, None))
        if not name.startswith("_") or (special and not INCIDENTAL.fullmatch(name)):
            yield name


def _exports(path: str) -> list[str]:
    names = vars(importlib.import_module(path))
    if path == "tvm_ffi.core":
        return CORE_NAMES
    own = [n for n, v in names.items() if n[0] != "_" and getattr(v, "__module__", None) == path]
    return list(names.get("__all__", own))


def public_names() -> Iterator[str]:
    found = pkgutil.walk_packages([str(PACKAGE)], "tvm_ffi.")
    classes: dict[type, str] = {}
    for path in ["tvm_ffi", *(entry.name for entry in found if "._" not in entry.name)]:
        for name in _exports(path):
            yield f"{path}.{name}"
            if inspect.isclass(value := getattr(sys.modules[path], name)):
                classes.setdefault(value, f"{path}.{name}")
    for cls, name in classes.items():
        yield from (f"{name}.{member}" for member in _members(cls, set(classes) - {cls}))


def _resolve(name: str) -> Any:
    """An attribute comes before a submodule of the same name, as in `from ... import`."""
    parent, _, last = name.rpartition(".")
    if parent and hasattr(owner := _resolve(parent), last):
        return getattr(owner, last)
    return importlib.import_module(name)


def python_interface(*also: str) -> Interface:
    """The public names, and those of `also` that exist."""
    interface = {}
    for name in {*public_names(), *CLIENTS_USE, *also}:
        try:
            interface[name] = _parameters(_resolve(name))
        except (AttributeError, ImportError):
            continue
    return interface


def _slots(signature: str) -> tuple[list[str], int, dict[str, str | None]]:
    """The positional names, how many are only that, and every parameter's default."""
    (function,) = ast.parse(f"def f{signature}: pass").body
    assert isinstance(function, ast.FunctionDef)
    args = function.args
    positional = [arg.arg for arg in args.posonlyargs + args.args]
    names = positional + [arg.arg for arg in args.kwonlyargs]
    values = [*[None] * (len(positional) - len(args.defaults)), *args.defaults, *args.kw_defaults]
    defaults = {name: ast.unparse(v) if v else None for name, v in zip(names, values, strict=True)}
    defaults |= {stars: "" for stars, arg in (("*", args.vararg), ("**", args.kwarg)) if arg}
    return positional, len(args.posonlyargs), defaults


def accepts_every_call(old: str, new: str) -> bool:
    """Whether each call that fitted the Python signature `old` means the same under `new`."""
    if not old or not new:
        return not old
    old_order, old_unnamed, old_defaults = _slots(old)
    order, unnamed, defaults = _slots(new)
    if len(order) < len(old_order) or unnamed > old_unnamed:
        return False
    if order[old_unnamed : len(old_order)] != old_order[old_unnamed:]:
        return False
    renamed = dict(zip(old_order[:old_unnamed], order, strict=False))
    for name, default in old_defaults.items():
        now = defaults.pop(renamed.get(name, name), ...)
        if now is ... or default not in (None, now):
            return False
    return None not in defaults.values()


class Snapshot:
    """One file of promises, beside what the build has now."""

    def __init__(self, part: str) -> None:
        self.path = ROOT / "tests/api" / f"{part}.txt"
        self.recorded: Interface = dict(re.findall(r"(?m)^([^(\n]+)(.*)$", self.path.read_text()))
        self.fits: Callable[[str, str], bool] = str.__eq__
        if part == "native":
            self.current = native_interface()
        else:
            self.current, self.fits = python_interface(*self.recorded), accepts_every_call

    def broken(self) -> list[str]:
        return [
            f"{name}{old} is now {self.current.get(name, 'gone') or 'without a signature'}"
            for name, old in self.recorded.items()
            if name not in self.current or not self.fits(old, self.current[name])
        ]


if __name__ == "__main__":
    snapshots = [Snapshot("native"), Snapshot("python")]
    if broken := [line for snapshot in snapshots for line in snapshot.broken()]:
        sys.exit("\n".join(["The interface may only grow, but:", *broken]))
    for snapshot in snapshots:
        snapshot.path.write_text("".join(f"{k}{v}\n" for k, v in sorted(snapshot.current.items())))
