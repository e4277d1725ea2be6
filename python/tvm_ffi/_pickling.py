"""What stored pickles call, so the public functions keep their names and their meaning.

`_state/pickling.py` writes those pickles, and describes their parts.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from typing import Any

from . import core
from ._reflection import own_info
from ._state import attributes
from ._state.copying import as_class
from .core import CObject, Error, Function, _call_builtin, _new_object
from .module import Module, load_module
from .registry import get_global_func

Reduced = tuple[Any, ...]
# A type key, then the module and name of its class if it has them, then the type if it is sent too.
TypeName = tuple[Any, ...]


def resolve(module: object, qualified_name: str) -> Any:
    """What a module has under a dotted name, or None."""
    return functools.reduce(
        lambda at, name: getattr(at, name, None), qualified_name.split("."), module
    )


def _key_here(key: str, module: str = "", qualified_name: str = "", sent: Any = None) -> str:
    """Import a type's class. Its key can differ here, as it does in a spawned `__mp_main__`."""
    if sent is not None:
        return str(sent.type_key)
    with contextlib.suppress(ImportError):
        cls = resolve(importlib.import_module(module), qualified_name) if module else object
        if waiting := getattr(cls, "__tvm_ffi_definition__", None):
            waiting.finish_now()  # A py_class with a forward reference has no fields yet.
        info = own_info(cls)
        return key if info is None else str(info.type_key)
    return key


def construct(obj: CObject, name: str, *args: object) -> CObject:
    """Make `obj` refer to the result of a global function."""
    obj.__init_handle_by_constructor__(get_global_func(name), *args)
    return obj


def _call_as(cls: type | None, name: str, *args: object) -> Any:
    return _call_builtin(name, *args) if cls is None else construct(_new_object(cls), name, *args)


def _read(cls: type | None, stored: Reduced, root: CObject | None) -> Any:
    text, externals, type_names = stored
    renamed = {name[0]: _key_here(*name) for name in type_names}
    return _call_as(cls, "ffi.GraphPartRead", text, externals, renamed, root)


def first(value: object) -> object:
    """Return `value`."""
    return value


def set_attributes(obj: CObject, state: object) -> None:
    """Restore the Python side of a wrapper."""
    attributes.write(obj, state)


def make_empty(cls: type | None, type_name: TypeName) -> Any:
    """A root for `fill`."""
    return _call_as(cls, "ffi.GraphPartMakeEmpty", _key_here(*type_name))


def fill(obj: CObject, state: Reduced) -> None:
    """Read a part into its empty root."""
    _, stored, saved = state
    _read(None, stored, obj)
    core._note_cycle(obj)
    attributes.write(obj, saved)


def make_whole(cls: type | None, _order: object, stored: Reduced) -> Any:
    """Read a part whose root cannot be changed once it is made."""
    return _read(cls, stored, None)


def make_tensor(cls: type | None, shape: tuple[int, ...], dtype: str, data: Any) -> Any:
    """A writable CPU tensor with a copy of `data`."""
    tensor = _call_as(cls, "ffi.TensorAllocateOnCPU", shape, dtype)
    core._tensor_memory(tensor)[:] = memoryview(data)
    return tensor


def make_error(cls: type, kind: str, message: str, backtrace: str) -> Any:
    """An Error, without running the `__init__` of a subclass."""
    error = _new_object(cls)
    Error.__init__(error, kind, message, backtrace)
    return error


def get_sentinel(is_missing: bool) -> Any:
    """MISSING, or the marker of keyword arguments."""
    return _call_builtin("ffi.GetInvalidObject" if is_missing else "ffi.GetKwargsObject")


def find_global(name: str, module: str | None) -> Any:
    """A global function. `module` is the Python module that registers it, if any."""
    if module is not None and get_global_func(name, allow_missing=True) is None:
        importlib.import_module(module)
    return get_global_func(name)


def find_method(type_name: TypeName, name: str) -> Any:
    """A reflected method, whose class may have no name that can be imported."""
    return getattr(core._class_of_key(_key_here(*type_name)), name)


@functools.lru_cache(maxsize=64)
def _load_version(path: str, *_version: int) -> Module:
    return load_module(path)


def shared_library(path: str) -> Module:
    """The module at `path`. A worker that gets it with every task loads it only once."""
    status = os.stat(path)
    return _load_version(path, status.st_ino, status.st_size, status.st_mtime_ns)


def load_library(cls: type | None, path: str, imports: list[Module]) -> Any:
    """A module of its own for `path`, with the imports that the file does not bring itself."""
    module = load_module(path)
    for extra in imports[len(module.imports) :]:
        module.import_module(extra)
    return module if cls is None else as_class(cls, module)


def load_function(path: str, name: str) -> Function:
    """A function of the library at `path`."""
    return shared_library(path).get_function(name, query_imports=True)
