"""Global functions by name, and Python classes for native types."""

from __future__ import annotations

import keyword
import sys

from . import core
from .core import Function, _call_builtin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, TypeVar, overload

    _C = TypeVar("_C", bound=type)

# If true, register_object leaves a class alone when its type is not loaded.
_SKIP_UNKNOWN_OBJECTS = False


if TYPE_CHECKING:

    @overload
    def register_object(type_key: _C, *, init: bool = True) -> _C: ...
    @overload
    def register_object(
        type_key: str | None = None, *, init: bool = True
    ) -> Callable[[_C], _C]: ...


def register_object(type_key: Any = None, *, init: bool = True) -> Any:
    """A class decorator: the class wraps the native type `type_key`, by default its own name.

    The class gains the type's fields and methods and, with `init`, its constructor, wherever its
    body has no member of that name. Registering a key again replaces the class.
    """
    if isinstance(type_key, type):
        return register_object(init=init)(type_key)
    if type_key is not None and not isinstance(type_key, str):
        raise TypeError(f"a type key is a str, got {type(type_key).__name__}")

    def register(cls: Any) -> Any:
        try:
            info = core._lookup_type_info(cls.__name__ if type_key is None else type_key)
        except ValueError:
            if _SKIP_UNKNOWN_OBJECTS:
                return cls
            raise
        core._bind_class(info, cls)
        core._install_members(info, cls, init)
        return cls

    return register


if TYPE_CHECKING:

    @overload
    def register_global_func(
        func_name: str, f: None = None, override: bool = False
    ) -> Callable[[Callable[..., Any]], Function]: ...
    @overload
    def register_global_func(
        func_name: str, f: Callable[..., Any], override: bool = False
    ) -> Function: ...
    @overload
    def register_global_func(
        func_name: Callable[..., Any], f: None = None, override: bool = False
    ) -> Function: ...


def register_global_func(func_name: Any, f: Any = None, override: bool = False) -> Any:
    """Make `f` a global function, and return it as a Function. Also works as a decorator.

    A name that is in use raises RuntimeError, unless `override` is true.
    """
    if callable(func_name):
        return register_global_func(func_name.__name__, func_name, override)
    if not isinstance(func_name, str):
        raise TypeError(f"a function's name is a str, got {type(func_name).__name__}")

    def register(target: Callable[..., Any]) -> Function:
        function = target if isinstance(target, Function) else core.convert_func(target)
        core._set_global_func(func_name, function, override)
        core._describe_function(function, func_name, "", getattr(target, "__doc__", None) or "")
        return function

    return register if f is None else register(f)


if TYPE_CHECKING:

    @overload
    def get_global_func(name: str, allow_missing: Literal[False] = False) -> Function: ...
    @overload
    def get_global_func(name: str, allow_missing: bool) -> Function | None: ...


def get_global_func(name: str, allow_missing: bool = False) -> Function | None:
    """The global function `name`. If there is none: None if that is allowed, else ValueError."""
    function = core._get_global_func(name)
    if function is None and not allow_missing:
        raise ValueError(f"there is no global function {name!r}")
    return function


def remove_global_func(name: str) -> None:
    """Remove the global function `name`, if there is one."""
    _call_builtin("ffi.FunctionRemoveGlobal", name)


def get_global_func_metadata(name: str) -> dict[str, Any]:
    """The metadata of a global function. Its `type_schema` is a JSON string."""
    from ._signature.metadata import parse

    return parse(_call_builtin("ffi.GetGlobalFuncMetadata", name))


def list_global_func_names() -> list[str]:
    """The names of all global functions, sorted."""
    name_at = _call_builtin("ffi.FunctionListGlobalNamesFunctor")
    return [_call_builtin(name_at, index) for index in range(_call_builtin(name_at, -1))]


def get_registered_type_keys() -> list[str]:
    """The keys of all native types, in the order of their indices."""
    return list(_call_builtin("ffi.GetRegisteredTypeKeys"))


def init_ffi_api(namespace: str, target_module_name: str | None = None) -> None:
    """Set each global function `<namespace>.<name>` as the attribute `name` of a module.

    The module is `target_module_name`, else `namespace`. A leading "tvm." is no part of the prefix.
    """
    prefix = namespace.removeprefix("tvm.") + "."
    target = sys.modules[target_module_name or namespace]
    for full_name in list_global_func_names():
        name = full_name[len(prefix) :]
        if not full_name.startswith(prefix) or "." in name:
            continue
        if (function := core._get_global_func(full_name)) is None:
            continue
        if function.__name__ != name:
            function.__name__ = name
        setattr(target, name, function)
        if keyword.iskeyword(name):
            vars(target).setdefault(f"{name}_", function)
