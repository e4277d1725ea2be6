# tvm-ffi-stubgen(begin): import-section
# fmt: off
# isort: off
from __future__ import annotations
from typing import TYPE_CHECKING
from tvm_ffi import (
    Object as _ffi_Object,
    init_ffi_api as _FFI_INIT_FUNC,
    register_object as _FFI_REG_OBJ,
)
if TYPE_CHECKING:
    from collections.abc import Callable
    from plain import Node
# isort: on
# fmt: on
# tvm-ffi-stubgen(end)
# tvm-ffi-stubgen(begin): global/plain.inner
# fmt: off
_FFI_INIT_FUNC("plain.inner", __name__)
if TYPE_CHECKING:
    def apply(_0: Callable[[str], int], /) -> int: ...
# fmt: on
# tvm-ffi-stubgen(end)


# tvm-ffi-stubgen(import-object): tvm_ffi.Object;False;_ffi_Object
# tvm-ffi-stubgen(import-object): tvm_ffi.register_object;False;_FFI_REG_OBJ
@_FFI_REG_OBJ("plain.inner.Box")
class Box(_ffi_Object):
    """The native type `plain.inner.Box`."""

    # tvm-ffi-stubgen(begin): object/plain.inner.Box
    # fmt: off
    if TYPE_CHECKING:
        def holds(self, _1: Node, /) -> bool: ...
    # fmt: on
    # tvm-ffi-stubgen(end)


__all__ = [
    # tvm-ffi-stubgen(begin): __all__
    "Box",
    "apply",
    # tvm-ffi-stubgen(end)
]
