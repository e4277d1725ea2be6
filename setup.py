"""Hooks the native build into setuptools. The metadata is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent / "tools"))
import native_build


class BuildNative(build_ext):  # type: ignore[misc]
    """Builds the core and the binding, and lays them out in the package with the headers."""

    def run(self) -> None:
        binding = Path(self.get_ext_fullpath("tvm_ffi.core"))
        native_build.build(binding.parent.resolve())


setup(ext_modules=[Extension("tvm_ffi.core", [])], cmdclass={"build_ext": BuildNative})
