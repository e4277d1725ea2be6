"""Where the package's headers and libraries are, and how to find a client's own library.

The build puts everything beside this file, in a wheel and in a checkout alike. `import tvm_ffi`
imports this module, so anything beyond `os` is imported by the function that needs it.

It is a package so that Python prefers it to the reference's libinfo.py. Where pip has written the
reference over Tether, the reference's `__init__` thereby runs our check for that.
"""

from __future__ import annotations

import os

from .. import _conflict

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from collections.abc import Callable, Iterable, Iterator
    from pathlib import Path

    from ..module import Module

_conflict.check()

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_CHECKOUT = os.path.dirname(os.path.dirname(_PACKAGE))


def _packaged(path: str, witness: str = "") -> str:
    """Return `path` under the package, having checked that it holds `witness`."""
    found = os.path.join(_PACKAGE, path)
    needed = os.path.join(found, witness) if witness else found
    if not os.path.exists(needed):
        raise RuntimeError(
            f"{needed} is missing; reinstall tether-ffi, or run `make build` in a checkout"
        )
    return found


def find_include_path() -> str:
    """Return the directory that holds `tvm/ffi/*.h`."""
    return _packaged("include", "tvm/ffi/c_api.h")


def find_dlpack_include_path() -> str:
    """Return the directory that holds `dlpack/dlpack.h`."""
    return _packaged("include", "dlpack/dlpack.h")


def find_python_helper_include_path() -> str:
    """Return the include directory for Python extensions; they need only the C header."""
    return find_include_path()


def include_paths() -> list[str]:
    """Return the directories to pass as `-I`, sorted and without repeats."""
    return sorted({find_include_path(), find_dlpack_include_path()})


def find_libtvm_ffi() -> str:
    """Return the path of the core library."""
    return _packaged("lib/libtvm_ffi.so")


def find_windows_implib() -> str:
    """Raise RuntimeError, as import libraries exist only on Windows."""
    raise RuntimeError("There is no import library on Linux; link to find_libtvm_ffi() instead")


def find_cmake_path() -> str:
    """Return the directory to give CMake as `tvm_ffi_ROOT`."""
    return _packaged("share/cmake/tvm_ffi", "tvm_ffi-config.cmake")


def find_source_path() -> str:
    """Return the parent of the core's `src` directory."""
    for parent in (_PACKAGE, os.path.join(_CHECKOUT, "core")):
        if os.path.isdir(os.path.join(parent, "src", "runtime")):
            return parent
    raise RuntimeError("The core's sources come with the source distribution, not with a wheel")


def find_cython_lib() -> str:
    """Return the path of the extension module `tvm_ffi.core`."""
    from importlib.machinery import EXTENSION_SUFFIXES

    return _packaged("core" + EXTENSION_SUFFIXES[0])


def _resolve_and_validate(paths: Iterable[Path], cond: Callable[[Path], bool | Path]) -> str | None:
    """Return the first resolved path that `cond` accepts, or the path it gives in its place."""
    for path in paths:
        try:
            resolved = path.resolve()
            verdict = cond(resolved)
        except (OSError, RuntimeError):  # An unreadable folder or a loop of links is not a match.
            continue
        if verdict:
            return str(resolved if verdict is True else verdict)
    return None


def _library_candidates(package: str, filename: str, extra: list[Path]) -> Iterator[Path]:
    from importlib import metadata
    from pathlib import Path

    for distribution in metadata.distributions(name=package):
        yield from (Path(f.locate()) for f in distribution.files or () if f.name == filename)
    folders = [*extra]
    folders += [Path(root, sub) for root in (_PACKAGE, _CHECKOUT) for sub in ("build/lib", "lib")]
    for variable in ("LD_LIBRARY_PATH", "PATH"):
        folders += [Path(entry) for entry in os.getenv(variable, "").split(os.pathsep) if entry]
    yield from (folder / filename for folder in folders)


def _find_library_by_basename(
    package: str, target_name: str, extra_lib_paths: Iterable[Path] | None = None
) -> Path:
    """Find `lib<target_name>.so` among the files of distribution `package`, then in folders."""
    from pathlib import Path

    extra = list(extra_lib_paths or ())
    for folder in extra:
        if not isinstance(folder, Path):
            raise TypeError(f"extra_lib_paths must hold Path objects, got {folder!r}")
    filename = f"lib{target_name}.so"
    found = _resolve_and_validate(_library_candidates(package, filename, extra), Path.is_file)
    if found is None:
        places = ", ".join([*map(str, extra), _PACKAGE, "LD_LIBRARY_PATH or PATH"])
        raise RuntimeError(f"Cannot find {filename} in the distribution {package!r}, {places}")
    return Path(found)


def load_lib_module(
    package: str,
    target_name: str,
    keep_module_alive: bool = True,
    extra_lib_paths: Iterable[Path] | None = None,
) -> Module:
    """Load `lib<target_name>.so`, which the distribution `package` ships, as a Module."""
    from ..module import load_module

    path = _find_library_by_basename(package, target_name, extra_lib_paths)
    return load_module(path, keep_module_alive=keep_module_alive)


def load_lib_ctypes(
    package: str, target_name: str, mode: str, extra_lib_paths: Iterable[Path] | None = None
) -> ctypes.CDLL:
    """Load `lib<target_name>.so` with ctypes; `mode` is "RTLD_GLOBAL" or "RTLD_LOCAL"."""
    import ctypes

    path = _find_library_by_basename(package, target_name, extra_lib_paths)
    return ctypes.CDLL(str(path), getattr(ctypes, mode))
