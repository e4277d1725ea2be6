"""`tvm-ffi-config`: prints the paths and flags that a build system needs, one line per option."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Callable, Sequence

from . import libinfo


def _libdir() -> str:
    return os.path.dirname(libinfo.find_libtvm_ffi())


def _cflags() -> str:
    return shlex.join(f"-I{path}" for path in libinfo.include_paths())


# Scripts read the lines by position, so they come in this order whatever the command line's.
_OPTIONS: dict[str, tuple[str, Callable[[], str]]] = {
    "includedir": ("the directory of the tvm/ffi headers", libinfo.find_include_path),
    "dlpack-includedir": ("the directory of the DLPack header", libinfo.find_dlpack_include_path),
    "cmakedir": ("the directory of the CMake package", libinfo.find_cmake_path),
    "libdir": ("the directory of the core library", _libdir),
    "libfiles": ("the core library", libinfo.find_libtvm_ffi),
    "sourcedir": ("the directory of the core's sources", libinfo.find_source_path),
    "cython-lib-path": ("the extension module", libinfo.find_cython_lib),
    "cxxflags": ("flags to compile C++", lambda: f"{_cflags()} -std=c++17"),
    "cflags": ("flags to compile C", _cflags),
    "libs": ("the libraries to link", lambda: "-ltvm_ffi"),
    "ldflags": ("flags to find those libraries", lambda: shlex.quote(f"-L{_libdir()}")),
}


def main(argv: Sequence[str] | None = None) -> None:
    """Print what the options ask for, or the help if there are none."""
    parser = argparse.ArgumentParser(
        prog="tvm-ffi-config", description="Print paths and flags for building against tvm_ffi."
    )
    for option, (meaning, _) in _OPTIONS.items():
        parser.add_argument(f"--{option}", dest=option, action="store_true", help=meaning)
    chosen = vars(parser.parse_args(argv))
    try:
        lines = [find() for option, (_, find) in _OPTIONS.items() if chosen[option]]
    except RuntimeError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    print("\n".join(lines) or parser.format_help())


if __name__ == "__main__":
    main()
