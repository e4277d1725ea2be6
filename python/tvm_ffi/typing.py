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
    "NumberArray",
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


class NumberArray(Protocol[_T_co]):
    """An array whose numbers fill a sequence. To a checker it is no `Sequence` itself."""

    def __len__(self) -> int: ...
    def item(self) -> _T_co:
        """Tells a checker the type of the numbers."""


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


#: An integer, a NumPy integer, or a 0-d array of one.
IntLike: TypeAlias = int | SupportsIndex | _Scalar[int]
#: A real number, a NumPy number, or a 0-d array of one.
FloatLike: TypeAlias = float | _Real | SupportsIndex | _Scalar[float]
#: A bool or an integer, also as a NumPy scalar or a 0-d array.
BoolLike: TypeAlias = bool | SupportsIndex | _Scalar[int]
#: A string or a path.
StrLike: TypeAlias = str | os.PathLike[str] | UserString
#: A buffer of bytes.
BytesLike: TypeAlias = bytes | bytearray | memoryview
#: An array of any library that has DLPack, or a typed buffer.
TensorLike: TypeAlias = Tensor | _DLPackArray | _NumPyArray | _FrameworkTensor | _TypedBuffer
#: A dtype's name, or a dtype of Tether, NumPy or torch.
DTypeLike: TypeAlias = str | _NumPyDType | type[_NumPyScalar] | _TorchDType | _DLPackDType
#: A `Device`, a name such as "cuda:0", or a device of torch or DLPack.
DeviceLike: TypeAlias = Device | str | _TorchDevice | _DLPackDevice
#: A pointer, a CUDA stream, or None.
PointerLike: TypeAlias = ctypes.c_void_p | _CudaStream | _OpaquePointer | None
#: A sequence or a 1-d array of integers.
ShapeLike: TypeAlias = Sequence[IntLike] | _IntArray
#: A native error or a Python exception.
ErrorLike: TypeAlias = Error | BaseException
#: Whatever arrives in C++ as an object, or None.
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

    TensorT = _extensions.TypeVar("TensorT", bound=_FrameworkTensor | Tensor, default=Tensor)
    _Items = _extensions.TypeVarTuple("_Items")

    class ArrayTuple(tuple[_extensions.Unpack[_Items]], Array[Any]):  # type: ignore[misc]
        """What a C++ tuple comes back as: an Array, which a checker unpacks like a tuple."""

else:
    #: The class of a tensor argument: a function that is given torch's tensors returns them too.
    TensorT = TypeVar("TensorT")
    #: What a C++ tuple comes back as: an Array, which a checker unpacks like a tuple.
    ArrayTuple = Array
