"""The compiled binding. `mypy.stubtest` holds this file against it in the tests."""

import ctypes
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator
from inspect import Signature as _InspectSignature
from types import MethodType
from typing import Any, ClassVar, NoReturn, SupportsIndex, final, overload

from typing_extensions import CapsuleType, Self, TypeVar, disjoint_base

from ._signature.metadata import Declaration
from .typing import TensorLike

_C = TypeVar("_C", bound=CObject, default=Any)
_M = TypeVar("_M")

# The ABI's numbers

class TypeIndex:
    ANY: ClassVar[int]
    NONE: ClassVar[int]
    INT: ClassVar[int]
    BOOL: ClassVar[int]
    FLOAT: ClassVar[int]
    POINTER: ClassVar[int]
    DTYPE: ClassVar[int]
    DEVICE: ClassVar[int]
    OBJECT: ClassVar[int]
    FIRST_DYNAMIC: ClassVar[int]

class FieldFlag:
    WRITABLE: ClassVar[int]
    HAS_DEFAULT: ClassVar[int]
    FROM_FACTORY: ClassVar[int]
    REPR_OFF: ClassVar[int]
    COMPARE_OFF: ClassVar[int]
    HASH_OFF: ClassVar[int]
    INIT_OFF: ClassVar[int]
    KW_ONLY: ClassVar[int]
    STRUCTURAL_IGNORE: ClassVar[int]
    DEF_RECURSIVE: ClassVar[int]
    DEF_NON_RECURSIVE: ClassVar[int]

class StructuralKind:
    UNSUPPORTED: ClassVar[int]
    TREE: ClassVar[int]
    VAR: ClassVar[int]
    DAG: ClassVar[int]
    CONST_TREE: ClassVar[int]
    SINGLETON: ClassVar[int]

class Storage:
    IN_ANY: ClassVar[int]
    CONVERTED: ClassVar[int]

# Objects

@disjoint_base
class CObject:
    """A reference to a native object."""

    __tvm_ffi_type_info__: ClassVar[TypeInfo]
    # Only some classes have these: those with a constructor, dataclasses, and enums.
    __ffi_init__: Callable[..., None]
    __tvm_ffi_fields__: ClassVar[tuple[Any, ...]]
    __tvm_ffi_members__: ClassVar[dict[str, Any]]

    def same_as(self, other: object, /) -> bool:
        """Whether `other` refers to the same native object."""
    def is_(self, other: object, /) -> bool:
        """Whether `other` refers to the same native object."""
    @property
    def id_(self) -> int:
        """The address of the native object, or 0 if this wrapper is empty."""
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __chandle__(self) -> int: ...
    def __ctypes_handle__(self) -> ctypes.c_void_p: ...
    def __init_handle_by_constructor__(
        self, constructor: Callable[..., Any], /, *args: object
    ) -> None:
        """Call `constructor`, and refer to the object that it returns."""
    def __move_handle_from__(self, other: CObject, /) -> None: ...
    def __reduce_ex__(self, protocol: SupportsIndex, /) -> tuple[Any, ...]: ...
    def __setstate__(self, state: Any, /) -> None: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self: ...

class ObjectMeta(ABCMeta):
    """The metaclass of the wrappers."""

    def __new__(
        mcls: type[_M],
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        /,
        **kwargs: Any,
    ) -> _M: ...

class Object(CObject, metaclass=ObjectMeta):
    """The base class for wrappers of native objects."""

    def _move(self) -> Any:
        """Offer the object to the next call. If the callee takes it, this wrapper is emptied."""

@final
class ObjectRValueRef:
    """The result of `obj._move()`."""

    def __new__(cls, obj: CObject) -> Self: ...
    @property
    def obj(self) -> CObject: ...

class ObjectConvertible:
    """A base for Python classes whose instances are passed as what `asobject` returns."""

    def asobject(self) -> CObject: ...

class OpaquePyObject(Object):
    """A Python object that native code holds without looking into it."""

    def pyobject(self) -> Any: ...

class Error(CObject, metaclass=ObjectMeta):
    """A native error. The exception that it raised has it as `__tvm_ffi_error__`."""

    def __init__(self, kind: str, message: str, backtrace: str) -> None: ...
    @property
    def kind(self) -> str:
        """The name that decides the exception's class, such as "ValueError"."""
    @property
    def message(self) -> str: ...
    @property
    def backtrace(self) -> str:
        """A line for each frame, innermost first."""
    @property
    def extra_context(self) -> Any:
        """An object that native code attached, or None."""

MISSING: Object
KWARGS: Object

def convert(value: object) -> Any:
    """What `value` becomes when it is passed to native code, as a Python object."""

@overload
def _new_object(cls: type[_C]) -> _C: ...
@overload
def _new_object(cls: type) -> Any: ...
def _type_key(obj: CObject) -> str: ...
def _registered_class(obj: CObject) -> type[CObject]: ...
def _note_cycle(obj: CObject) -> None: ...
def _edit_list(container: CObject, edit: str, *args: object) -> Any: ...
def _edit_dict(container: CObject, edit: str, *args: object) -> Any: ...
def _wrapper_test() -> Function: ...
def _register_error(kind: str, cls: type[BaseException]) -> None: ...

@final
class _error_label:
    def __new__(cls, place: str) -> Self: ...

# Functions

@final
class Signature:
    """The name, documentation and metadata of a native function."""

    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def is_method(self) -> bool: ...
    @property
    def takes_keywords(self) -> bool: ...
    @property
    def declarations(self) -> list[Declaration]: ...

@disjoint_base
class CFunction(CObject):
    release_gil: bool
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Self: ...
    @property
    def _signature(self) -> Signature | None: ...

class Function(CFunction, metaclass=ObjectMeta):
    """A native function, or a Python one that native code can call.

    The GIL is released during the call if `release_gil` is true.
    """

    __name__: str
    __qualname__: str
    __signature__: _InspectSignature | None
    __wrapped__: Callable[..., Any]
    @staticmethod
    def __from_extern_c__(c_symbol: int, *, keep_alive_object: object = None) -> Function:
        """The function at an address. It has the safe-call signature."""
    @staticmethod
    def __from_mlir_packed_safe_call__(
        mlir_packed_symbol: int, *, keep_alive_object: object = None
    ) -> Function:
        """The function at an address. It is a safe call in MLIR's packed form, `void(void**)`."""

def convert_func(pyfunc: Callable[..., Any], tensor_cls: type | None = None) -> Function:
    """A Function that calls `pyfunc`. With `tensor_cls`, tensors arrive as that class."""

def _describe_function(function: CFunction, name: str, metadata: str, doc: str) -> None: ...
def _get_global_func(name: str) -> Function | None: ...
def _set_global_func(name: str, function: CFunction, replace: bool) -> None: ...
def _call_builtin(function: str | Callable[..., Any], *args: object) -> Any: ...
def _python_callable(function: CFunction) -> Callable[..., Any] | None: ...

# Element types, devices and tensors

@final
class DataType:
    def __new__(cls, text: str = "") -> Self: ...
    def __getattr__(self, name: str) -> int: ...

class _IntOverflow(OverflowError, TypeError): ...
class StdValueError(ValueError, RuntimeError): ...
class StdOverflowError(OverflowError, RuntimeError): ...

def _note_redefinition() -> None: ...
def _opaque(value: object) -> OpaquePyObject: ...

_OPAQUE_PTR_HANDLERS: dict[type, Callable[[Any], int]]

class dtype(str):
    """An element type, such as `dtype("float32")`. It compares and hashes as its text."""

    __slots__ = ("_tvm_ffi_dtype",)
    _NUMPY_DTYPE_TO_STR: ClassVar[dict[Any, str]]
    def __new__(cls, content: object) -> Self: ...
    @property
    def type_code(self) -> int:
        """The DLPack code, as in DataTypeCode."""
    @property
    def bits(self) -> int:
        """The bits of one lane."""
    @property
    def lanes(self) -> int:
        """The values in one element. Negative for a scalable vector."""
    @property
    def itemsize(self) -> int:
        """The bytes of one element, rounded up."""
    @property
    def is_bool(self) -> bool: ...
    @property
    def is_integer(self) -> bool: ...
    @property
    def is_float(self) -> bool: ...
    @property
    def is_handle(self) -> bool: ...
    def with_lanes(self, lanes: int) -> dtype: ...
    @staticmethod
    def from_dlpack_data_type(dltype_data_type: tuple[int, int, int]) -> dtype:
        """The dtype for a `(code, bits, lanes)` tuple."""
    @staticmethod
    def is_dtype(arg: object) -> bool: ...

class String(str):
    """A str that `convert` has seen. Native strings come back as plain `str`."""

class Bytes(bytes):
    """A bytes that `convert` has seen. Native bytes come back as plain `bytes`."""

# Before Python 3.12 the subclass has a layout of its own.
if sys.version_info >= (3, 12):
    class Shape(tuple[int, ...]):
        """A tuple of ints that is passed as a native Shape."""

        def __new__(cls, content: Iterable[SupportsIndex]) -> Self: ...

else:
    @disjoint_base
    class Shape(tuple[int, ...]):
        """A tuple of ints that is passed as a native Shape."""

        def __new__(cls, content: Iterable[SupportsIndex]) -> Self: ...

@disjoint_base
class Device:
    """A device, given as `Device("cuda:1")`, `Device("cuda", 1)` or `Device(2, 1)`."""

    _DEVICE_TYPE_TO_NAME: ClassVar[dict[int, str]]
    _DEVICE_NAME_TO_TYPE: ClassVar[dict[str, int]]
    def __init__(self, device_type: str | int, index: SupportsIndex | None = None) -> None: ...
    @property
    def type(self) -> str:
        """The name of the kind of device, such as "cuda"."""
    @property
    def index(self) -> int: ...
    def dlpack_device_type(self) -> int:
        """The number of the kind of device, as in DLDeviceType."""
    def __device_type_name__(self) -> str: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def device(device_type: str | int, index: SupportsIndex | None = None) -> Device:
    """A device, given as `device("cuda:1")`, `device("cuda", 1)` or `device(2, 1)`."""

_dtype = dtype

class CTensor(CObject):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]:
        """The steps between elements on each axis, in elements."""
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> _dtype: ...
    @property
    def device(self) -> Device: ...
    def numel(self) -> int: ...
    def size(self, idx: SupportsIndex) -> int:
        """The extent of one axis. A negative axis counts from the end."""
    def data_ptr(self) -> int:
        """The address of the first element."""
    def is_contiguous(self) -> bool:
        """Whether the elements lie in row-major order without gaps."""
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType:
        """Export the memory. This never synchronises a stream."""
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    # Before Python 3.12 the protocol has no methods to see, so these are declared as attributes.
    __buffer__: Callable[[int], memoryview]
    __release_buffer__: Callable[[memoryview], None]

class Tensor(CTensor, metaclass=ObjectMeta):
    """An n-dimensional array in the memory of any device. `from_dlpack` makes one."""

def from_dlpack(
    ext_tensor: TensorLike | CapsuleType | bytes | bytearray,
    *,
    require_alignment: int = 0,
    require_contiguous: bool = False,
) -> Tensor:
    """A Tensor on the memory of an array, a buffer or a DLPack capsule."""

def _set_class_device(cls: type[Device]) -> None: ...
def _set_class_tensor(cls: type[Tensor]) -> None: ...
def _tensor_memory(tensor: Tensor) -> memoryview: ...
def _reads_torch_directly() -> bool: ...
def _reads_torch_fields(tensor: object) -> bool: ...
def _torch_call_needs(args: tuple[object, ...], contiguous: int) -> int: ...
def _torch_can_box_integers() -> bool: ...
def _begin_plain_torch_call(args: tuple[object, ...], written: int) -> bool: ...
def _xla_handler(device: Device) -> object: ...
def _add_xla_site(
    key: int,
    function: CFunction,
    values: tuple[object, ...],
    tensors: list[tuple[int, int, bool, int, str]],
) -> None: ...

@final
class _BoxedKernel:
    def __new__(
        cls,
        name: str,
        function: CFunction,
        parameters: list[tuple[str, int, bool, bool, bool, Any]],
    ) -> _BoxedKernel: ...
    def implement(self, qualified: str) -> bool: ...
    def withdraw(self) -> None: ...

def _env_get_current_stream(device_type: int, device_id: int) -> int: ...
def _env_set_current_stream(
    device_type: int, device_id: int, stream: int | ctypes.c_void_p
) -> int: ...

# The compiled bases of modules and containers

@disjoint_base
class CModule(CObject): ...

def _attribute_function(module: CModule, name: str) -> Function | None: ...

class CSequence(CObject):
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...

class CMapping(CObject):
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def get(self, key: Any, default: Any = None) -> Any: ...
    def __contains__(self, key: object, /) -> bool: ...
    def __iter__(self) -> Iterator[Any]: ...

@final
class MappingIterator:
    def __new__(cls, mapping: CMapping, keys: bool, values: bool) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

def _initialize_container(container: CObject, name: str, items: Iterable[object]) -> None: ...

# Reflection

# A class declares a field by the type of its value, and the base lets stubtest accept that.
@final
class TypeField(Any):  # type: ignore[misc]
    """A reflected field, and the descriptor that makes it an attribute."""

    frozen: bool
    convert: Callable[[Any], Any] | None
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def metadata(self) -> dict[str, Any]: ...
    @property
    def flags(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def alignment(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def owner_index(self) -> int: ...
    @property
    def static_type_index(self) -> int: ...
    @property
    def storage(self) -> int: ...
    @property
    def has_default(self) -> bool: ...
    @property
    def default(self) -> Any:
        """The default or the Function that makes it, else MISSING."""
    def get(self, obj: CObject) -> Any: ...
    def set(self, obj: CObject, value: object) -> None:
        """Store `value` in `obj`, even if the field is read-only."""
    def copy(self) -> TypeField: ...

@final
class TypeMethod:
    """An entry of a type's method table. Overloads have one each, with the same `func`."""

    @property
    def name(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def func(self) -> Function: ...
    @property
    def is_static(self) -> bool: ...
    @property
    def declaration(self) -> Declaration: ...
    @property
    def metadata(self) -> dict[str, Any]: ...

@final
class TypeInfo:
    """What is known about a native type."""

    construct_base: Callable[..., Any] | None
    @property
    def type_key(self) -> str: ...
    @property
    def type_index(self) -> int: ...
    @property
    def parent_type_info(self) -> TypeInfo | None: ...
    @property
    def lineage(self) -> tuple[TypeInfo, ...]:
        """The type and its ancestors, nearest first."""
    @property
    def holds_instance(self) -> bool: ...
    @property
    def native_base(self) -> TypeInfo:
        """The type itself or its nearest ancestor that Python did not define."""
    @property
    def is_host(self) -> bool:
        """Whether Python defined it."""
    @property
    def type_cls(self) -> type[Any] | None: ...
    @property
    def doc(self) -> str: ...
    @property
    def total_size(self) -> int: ...
    @property
    def has_creator(self) -> bool: ...
    @property
    def fields(self) -> list[TypeField]:
        """The type's own fields."""
    @property
    def methods(self) -> list[TypeMethod]:
        """The type's own methods."""

@disjoint_base
class Member:
    __name__: str
    __qualname__: str
    __signature__: _InspectSignature | None
    __wrapped__: Callable[..., Any]
    release_gil: bool
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> MethodType: ...
    @property
    def _signature(self) -> Signature | None: ...

@final
class Method(Member):
    """A method of a native class."""

@final
class Constructor(Member):
    """Makes the native object of a wrapper."""

@final
class StaticProperty:
    """A static field or a constant of a native class."""

    def __new__(cls, getter: Function, setter: Function | None) -> Self: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def __set__(self, instance: object, value: Any, /) -> None: ...

BINARY_OPERATORS: frozenset[str]
IN_PLACE_OPERATORS: frozenset[str]

def _tie_member(member: object, value: CObject) -> None: ...
def _enum_value(key: str, value: int) -> Object: ...
def _lookup_type_info(key_or_index: str | int) -> TypeInfo: ...
def _lookup_type_attr(type_index: int, name: str) -> Any: ...
def _class_of(type_index: int) -> type[Any]: ...
def _class_of_key(key: str) -> type[Any]: ...
def _bind_class(info: TypeInfo, cls: type) -> None: ...
def _install_members(info: TypeInfo, cls: type, init: bool = True) -> None: ...
def _allocate_type(key: str, parent_info: TypeInfo) -> TypeInfo: ...
def _register_field(
    info: TypeInfo,
    name: str,
    *,
    static_type_index: int,
    offset: int,
    flags: int,
    metadata: str,
    coerce: Callable[[Any], Any],
    doc: str | None = "",
    default: object = ...,
    exact: tuple[type, ...] = (),
) -> TypeField: ...
def _register_metadata(
    info: TypeInfo, total_size: int, structural_kind: int, doc: str | None
) -> None: ...
def _register_method(
    info: TypeInfo,
    name: str,
    function: Callable[..., Any],
    is_static: bool,
    doc: str | None,
    metadata: str | None,
) -> None: ...
def _register_attr(type_index: int, name: str, value: object) -> None: ...
def _initialize(obj: CObject, fields: tuple[TypeField, ...], /, *values: object) -> None: ...
