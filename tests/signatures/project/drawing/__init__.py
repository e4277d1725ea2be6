"""A package of classes that do not derive from Object, as input for `--module`."""

import tvm_ffi
from tvm_ffi.classes import Instance

from .kinds import *  # noqa: F403

tvm_ffi.init_ffi_api("geo", __name__)


@tvm_ffi.register_object("geo.Shape")
class Shape(Instance):
    def doubled(self) -> float:
        return 2 * self.area()


@tvm_ffi.register_object("geo.Circle")
class Circle(Shape):
    pass
