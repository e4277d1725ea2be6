"""Maps the kinds of native errors to exception classes."""

from __future__ import annotations

from collections.abc import Mapping

from . import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    _E = TypeVar("_E", bound=type[BaseException])

# By kind, those that `register_error` was given.
_classes: dict[str, type[BaseException]] = {}


def _native_attributes(exception: BaseException) -> dict[str, Any]:
    """What a declared C++ exception had in it."""
    context = getattr(vars(exception).get("__tvm_ffi_error__"), "extra_context", None)
    return dict(context.get("attributes", {})) if isinstance(context, Mapping) else {}


class _Attribute:
    """An attribute of a declared exception. One that Python raises has it only if assigned."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, exception: BaseException | None, owner: type | None = None) -> Any:
        if exception is None:
            return self
        if self.name not in (attributes := _native_attributes(exception)):
            raise AttributeError(f"this {type(exception).__name__} has no {self.name!r}")
        return attributes[self.name]


def _add_attributes(kind: str, cls: type) -> None:
    from ._declared import declared_error
    from ._reflection import find_type

    declared = (info := find_type(kind)) and declared_error(info)
    for name in declared.attributes if declared else ():
        if name not in vars(cls):
            setattr(cls, name, _Attribute(name))


if TYPE_CHECKING:

    @overload
    def register_error(name_or_cls: _E, cls: None = None) -> _E: ...
    @overload
    def register_error(name_or_cls: str | None, cls: _E) -> _E: ...
    @overload
    def register_error(name_or_cls: str | None = None, cls: None = None) -> Callable[[_E], _E]: ...


def register_error(name_or_cls: Any = None, cls: Any = None) -> Any:
    """Raise native errors of one kind as `cls`, which is returned. Also works as a decorator.

    The kind is the class's name unless one is given. The built-in exceptions need no call.
    """
    if isinstance(name_or_cls, type):
        return register_error(None, name_or_cls)

    def register(chosen: _E) -> _E:
        kind = chosen.__name__ if name_or_cls is None else name_or_cls
        core._register_error(kind, chosen)
        _classes[kind] = chosen
        _add_attributes(kind, chosen)
        return chosen

    return register if cls is None else register(cls)
