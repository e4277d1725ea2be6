"""What generated stubs use to tell a checker things that a plain `def` or `class` cannot.

Only checkers read these. When the program runs, each name is a placeholder.

`native` makes a `def` a `NativeFunction`, which is a Function with known parameters. `Framework`
matches the arrays of torch and JAX, and `FrameworkOrNumPy` those of NumPy too. `ClosedEnum`,
`ClosedIntEnum` and `ClosedStrEnum` are enums whose stub lists every `member`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

__all__ = [
    "ArrayT",
    "ClosedEnum",
    "ClosedIntEnum",
    "ClosedStrEnum",
    "Framework",
    "FrameworkOrNumPy",
    "NativeFunction",
    "member",
    "native",
]

if TYPE_CHECKING:
    import enum
    from collections.abc import Callable
    from typing import Generic, ParamSpec, Protocol, TypeAlias

    from typing_extensions import Self, TypeVar

    from .. import dataclasses
    from ..core import Function, Tensor
    from ..dataclasses._enum import EnumMeta

    _P = ParamSpec("_P")
    _R_co = TypeVar("_R_co", covariant=True)
    #: The class of the caller's arrays, which a function's results have too.
    ArrayT = TypeVar("ArrayT", default=Tensor)

    class NativeFunction(Function, Generic[_P, _R_co]):
        """A Function with known parameters."""

        def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...

    def native(function: Callable[_P, _R_co], /) -> NativeFunction[_P, _R_co]:
        """Says that a `def` is a Function, with `release_gil` and the rest."""

    # An argument may be a subclass, such as torch's Parameter, but a result is a plain array. So
    # each protocol has a member that its framework annotates with the plain class.
    class _TorchTensor(Protocol[_R_co]):
        def detach_(self) -> _R_co: ...

    class _JaxArray(Protocol[_R_co]):
        def block_until_ready(self) -> _R_co: ...

    class _NumPyArray(Protocol[_R_co]):
        @property
        def base(self) -> _R_co | None: ...
        def __array_finalize__(self, obj: None, /) -> None: ...

    Framework: TypeAlias = _TorchTensor[ArrayT] | _JaxArray[ArrayT]
    FrameworkOrNumPy: TypeAlias = _TorchTensor[ArrayT] | _JaxArray[ArrayT] | _NumPyArray[ArrayT]

    # A checker knows that a `match` is exhaustive only for the standard library's enums.
    class _ClosedMeta(EnumMeta, enum.EnumMeta): ...  # type: ignore[misc]

    class ClosedEnum(dataclasses.Enum, enum.Enum, metaclass=_ClosedMeta):  # type: ignore[misc]
        """An Enum whose stub lists all its members."""

        def __new__(cls, index: object, /) -> Self: ...

    class ClosedIntEnum(dataclasses.IntEnum, ClosedEnum): ...  # type: ignore[misc]

    class ClosedStrEnum(dataclasses.StrEnum, ClosedEnum): ...  # type: ignore[misc]

    def member() -> Any:
        """The value of a member of such an enum."""

else:
    globals().update(dict.fromkeys(__all__, Any))
