"""The types of what a native call accepts, for generated stubs and for your own annotations.

They describe NumPy's and torch's classes by their members, so neither has to be installed.
"""

from __future__ import annotations

import ctypes
import os
from collections import UserString
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, TypeAlias, TypeVar

from .container import Array
from .core import CObject, Device, Error, Tensor

__all__ = [
    "ArrayTuple",
    "BoolLike",
    "BytesLike",
    "DTypeLike",
    "DeviceLike",
    "ErrorLike",
    "FloatLike",
    "IntLike",
    "ObjectLike",
    "PointerLike",
    "ShapeLike",
    "StrLike",
    "TensorLike",
    "TensorT",
]

_T_co = TypeVar("_T_co", covariant=True)


class _DLPackArray(Protocol):
    # A method's parameters differ from one framework to the next.
    @property
    def __dlpack__(self) -> object: ...


class _NumPyArray(Protocol):
    """NumPy's own annotation of `__dlpack__` leaves out arrays of bool."""

    def __array_finalize__(self, obj: None, /) -> None: ...


class _FrameworkTensor(Protocol):
    @property
    def __dlpack_c_exchange_api__(self) -> object: ...


class _TypedBuffer(Protocol):
    """An `array.array` or a `memoryview`, but not `bytes`."""

    @property
    def itemsize(self) -> int: ...
    def __release_buffer__(self, buffer: memoryview, /) -> None: ...


class _Real(Protocol):
    def as_integer_ratio(self) -> tuple[int, int]: ...


class _Scalar(Protocol[_T_co]):
    """A NumPy scalar, or an array that may have no dimensions."""

    @property
    def shape(self) -> tuple[()]: ...
    def item(self) -> _T_co: ...


class _IntArray(Protocol):
    @property
    def shape(self) -> tuple[int]: ...
    def item(self) -> int: ...


class _NumPyDType(Protocol):
    @property
    def isnative(self) -> bool: ...


class _NumPyScalar(Protocol):
    @property
    def dtype(self) -> _NumPyDType: ...


class _TorchDType(Protocol):
    def to_real(self) -> object: ...


class _DLPackDType(Protocol):
    def __dlpack_data_type__(self) -> tuple[int, int, int]: ...


class _TorchDevice(Protocol):
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...


class _DLPackDevice(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


class _CudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class _OpaquePointer(Protocol):
    def __tvm_ffi_opaque_ptr__(self) -> int: ...


IntLike: TypeAlias = int | SupportsIndex | _Scalar[int]
FloatLike: TypeAlias = float | _Real | SupportsIndex | _Scalar[float]
BoolLike: TypeAlias = bool | SupportsIndex | _Scalar[int]
StrLike: TypeAlias = str | os.PathLike[str] | UserString
BytesLike: TypeAlias = bytes | bytearray | memoryview
TensorLike: TypeAlias = Tensor | _DLPackArray | _NumPyArray | _FrameworkTensor | _TypedBuffer
DTypeLike: TypeAlias = str | _NumPyDType | type[_NumPyScalar] | _TorchDType | _DLPackDType
DeviceLike: TypeAlias = Device | str | _TorchDevice | _DLPackDevice
PointerLike: TypeAlias = ctypes.c_void_p | _CudaStream | _OpaquePointer | None
ShapeLike: TypeAlias = Sequence[IntLike] | _IntArray
ErrorLike: TypeAlias = Error | BaseException
ObjectLike: TypeAlias = (
    CObject
    | BaseException
    | Sequence[object]
    | Mapping[Any, object]
    | Callable[..., object]
    | TensorLike
    | None
)

if TYPE_CHECKING:
    import typing_extensions as _extensions

    # A function that is given a torch tensor returns torch tensors.
    TensorT = _extensions.TypeVar("TensorT", bound=_FrameworkTensor | Tensor, default=Tensor)
    _Items = _extensions.TypeVarTuple("_Items")

    class ArrayTuple(tuple[_extensions.Unpack[_Items]], Array[Any]):  # type: ignore[misc]
        """What a C++ tuple comes back as: an Array, which a checker unpacks like a tuple."""

else:
    TensorT = TypeVar("TensorT")
    ArrayTuple = Array
