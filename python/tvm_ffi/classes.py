"""The Python side of C++ classes, enums and exceptions that were not written for Tether."""

from __future__ import annotations

import builtins
import contextlib
import enum
import importlib
import itertools
import sys
import threading
from types import ModuleType
from typing import Any

from . import core
from ._declared import DeclaredEnum, DeclaredError, declared_enum, declared_error
from ._reflection import find_type
from ._signature.names import python_name, python_names
from ._state.provided import METHODS
from .core import Object, TypeInfo
from .error import _classes, _native_attributes, register_error
from .registry import (
    get_global_func,
    get_global_func_metadata,
    get_registered_type_keys,
    list_global_func_names,
)

__all__ = ["Instance", "get_class", "get_namespace"]

_enums: dict[str, type[enum.Enum]] = {}
_making = threading.RLock()


class Instance(Object):
    """The base of every class that C++ binds with `reflection::Class`."""

    def __repr__(self) -> str:
        cls = type(self)
        return f"<{cls.__module__}.{cls.__name__} object at {id(self):#x}>"

    vars(__repr__)["__tvm_ffi_default__"] = True
    vars().update(METHODS)


core._bind_class(core._lookup_type_info("ffi.Instance"), Instance)


def _construct(key: str, module: str, *args: object) -> Any:
    """A member or an exception. Stored pickles name this function."""
    if find_type(key) is None:
        # It may load the library.
        with contextlib.suppress(ImportError, ValueError):
            importlib.import_module(module)
    return get_class(key)(*args)


def _make_enum(info: TypeInfo, declared: DeclaredEnum) -> type[enum.Enum]:
    key = info.type_key
    module, _, name = key.rpartition(".")
    members = list(zip(python_names(declared.members), declared.members.values(), strict=True))
    options: dict[str, Any] = {"module": module, "qualname": name}
    # A strict Flag that has a member such as `ALL = -1` refuses every combination.
    if sys.version_info >= (3, 11) and declared.base == "Flag" and any(n < 0 for _, n in members):
        options["boundary"] = enum.KEEP
    cls: Any = getattr(enum, declared.base)(name, members, **options)
    cls.__doc__ = info.doc or None
    cls.__reduce_ex__ = lambda self, _: (_construct, (key, cls.__module__, self._value_))
    natives = {value: core._enum_value(key, value) for value in declared.members.values()}
    if not issubclass(cls, int):
        cls.__tvm_ffi_object__ = lambda self: core._enum_value(key, self._value_)
        # A member answers without running Python code. Only a combination of flags needs the above.
        for value, native in natives.items():
            cls(value).__tvm_ffi_object__ = itertools.repeat(native).__next__
    for value, native in natives.items():
        core._tie_member(cls(value), native)
    return cls  # type: ignore[no-any-return]


def _member_of(value: Any) -> Any:
    """The member for an `ffi.EnumValue`."""
    key, number = value.key, value.value
    if (info := find_type(key)) is None or declared_enum(info) is None:
        raise TypeError(f"`{key}` is declared, but no EnumOf has registered it")
    return get_class(key)(number)


def _make_exception(info: TypeInfo, declared: DeclaredError) -> type[BaseException]:
    key = info.type_key
    base = _exception_class(declared.base) or getattr(builtins, declared.base, None)
    if not (isinstance(base, type) and issubclass(base, BaseException)):
        raise TypeError(f"the base of `{key}` must be an exception, but is {declared.base!r}")

    def reduce(self: BaseException) -> tuple[Any, ...]:
        # The native error does not take its attributes along.
        state = {**vars(self), **_native_attributes(self)}
        if type(self) is not cls:
            return type(self), self.args, state
        return _construct, (key, cls.__module__, *self.args), state

    module, _, name = key.rpartition(".")
    namespace = {"__module__": module, "__doc__": info.doc or None, "__reduce__": reduce}
    cls = type(name, (base,), namespace)
    return register_error(key, cls)


def _exception_class(key: str) -> type[BaseException] | None:
    info = find_type(key)
    return get_class(key) if info is not None and declared_error(info) is not None else None


def get_class(type_key: str, module: str | None = None) -> Any:
    """The Python class for a native type, a declared enum or a declared exception.

    With `module`, an enum or an exception counts as defined in the module of that name.
    """
    info = core._lookup_type_info(type_key)
    cls: type
    with _making:
        if members := declared_enum(info):
            cls = _enums.get(type_key) or _enums.setdefault(type_key, _make_enum(info, members))
        elif attributes := declared_error(info):
            cls = _classes.get(type_key) or _make_exception(info, attributes)
        else:
            return core._class_of(info.type_index)
    if module is not None and cls.__module__ == type_key.rpartition(".")[0]:
        cls.__module__ = module
    return cls


def _place(root: ModuleType, path: str, value: object) -> None:
    """Set `root.a.b` for the path "a.b". What lies on the way is a class or becomes a module."""
    *steps, name = map(python_name, path.split("."))
    parent: Any = root
    for step in steps:
        if not hasattr(parent, step):
            setattr(parent, step, ModuleType(f"{parent.__name__}.{step}"))
        parent = getattr(parent, step)
    if name not in vars(parent):
        setattr(parent, name, value)


def get_namespace(prefix: str) -> ModuleType:
    """A new module with the classes, global functions and constants whose names begin with
    `prefix` and a dot. A further dot makes a submodule, or an attribute of a class.
    """
    start = f"{prefix}."
    found = {key: get_class(key) for key in get_registered_type_keys() if key.startswith(start)}
    for name in list_global_func_names():
        if name.startswith(start):
            is_constant = get_global_func_metadata(name).get("property") == "constant"
            found.setdefault(
                name, get_global_func(name)() if is_constant else get_global_func(name)
            )
    if not found:
        raise ValueError(f"nothing is registered under {prefix!r}; load its library first")
    root = ModuleType(prefix)
    for name in sorted(found):
        _place(root, name.removeprefix(start), found[name])
    return root
