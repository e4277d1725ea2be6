"""Maps the kinds of native errors to exception classes."""

from __future__ import annotations

from . import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    _E = TypeVar("_E", bound=type[BaseException])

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
        core._register_error(chosen.__name__ if name_or_cls is None else name_or_cls, chosen)
        return chosen

    return register if cls is None else register(cls)
