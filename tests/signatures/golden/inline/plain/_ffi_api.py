# tvm-ffi-stubgen(begin): import-section
# fmt: off
# isort: off
# mypy: disable-error-code="overload-cannot-match, overload-overlap"
# pyright: reportOverlappingOverload=false
from __future__ import annotations
from typing import TYPE_CHECKING
from tvm_ffi import (
    Object as _ffi_Object,
    init_ffi_api as _FFI_INIT_FUNC,
    register_object as _FFI_REG_OBJ,
)
from tvm_ffi.libinfo import load_lib_module as _FFI_LOAD_LIB
if TYPE_CHECKING:
    from collections.abc import Mapping, MutableSequence, Sequence
    from plain.inner import Box
    from typing import Any, overload
    from tvm_ffi.typing import DTypeLike, TensorLike
# isort: on
# fmt: on
# tvm-ffi-stubgen(end)
# tvm-ffi-stubgen(import-object): tvm_ffi.libinfo.load_lib_module;False;_FFI_LOAD_LIB
LIB = _FFI_LOAD_LIB("plain-dist", "plain")
# tvm-ffi-stubgen(begin): global/plain
# fmt: off
_FFI_INIT_FUNC("plain", __name__)
if TYPE_CHECKING:
    def count(*args: object) -> Any: ...
    def holds(_0: Box, /) -> bool: ...
    def id_of(_0: Node, /) -> int: ...
    def lengths(_0: Sequence[str], /) -> Mapping[str, int]: ...
    def ndim(_0: TensorLike, /) -> int: ...
    def push(_0: Sequence[int], _1: DTypeLike | None, /) -> MutableSequence[int]: ...
# fmt: on
# tvm-ffi-stubgen(end)


# tvm-ffi-stubgen(import-object): tvm_ffi.Object;False;_ffi_Object
# tvm-ffi-stubgen(import-object): tvm_ffi.register_object;False;_FFI_REG_OBJ
@_FFI_REG_OBJ("plain.Node")
class Node(_ffi_Object):
    """The native type `plain.Node`."""

    # tvm-ffi-stubgen(begin): object/plain.Node
    # fmt: off
    id: int
    tags: Sequence[str]
    if TYPE_CHECKING:
        def __init__(self, id: int, tags: Sequence[str] = ...) -> None: ...
        def __ffi_init__(self, id: int, tags: Sequence[str] = ...) -> None: ...
    # fmt: on
    # tvm-ffi-stubgen(end)


# tvm-ffi-stubgen(import-object): tvm_ffi.register_object;False;_FFI_REG_OBJ
@_FFI_REG_OBJ("plain.Leaf")
class Leaf(Node):
    """The native type `plain.Leaf`."""

    # tvm-ffi-stubgen(begin): object/plain.Leaf
    # fmt: off
    weight: float
    if TYPE_CHECKING:
        @overload
        def __init__(self, _0: float, /) -> None: ...
        @overload
        def __init__(self, _0: str, /) -> None: ...
        def __init__(self, *_: Any, **__: Any) -> None: ...
        @overload  # type: ignore[override, unused-ignore]
        def __ffi_init__(self, _0: float, /) -> None: ...  # type: ignore[override, unused-ignore]
        @overload
        def __ffi_init__(self, _0: str, /) -> None: ...
        def __ffi_init__(self, *_: Any, **__: Any) -> Any: ...
        def scaled(self, _1: float, /) -> float: ...
        @staticmethod
        def unit() -> float: ...
    # fmt: on
    # tvm-ffi-stubgen(end)


__all__ = [
    # tvm-ffi-stubgen(begin): __all__
    "LIB",
    "Leaf",
    "Node",
    "count",
    "holds",
    "id_of",
    "lengths",
    "ndim",
    "push",
    # tvm-ffi-stubgen(end)
]
