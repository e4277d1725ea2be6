"""Where the package's headers and libraries are, and how to find a client's own library."""

# The build puts everything in the package's folder, in a wheel and in a checkout alike.
# `import tvm_ffi` imports this module, so anything beyond `os` is imported where it is needed.
#
# It is a package so that Python prefers it to the reference's libinfo.py. Where pip has written the
# reference over Tether, the reference's `__init__` thereby runs our check for that.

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


def _recorded(package: str, filename: str) -> Iterator[Path]:
    from importlib import metadata
    from pathlib import Path

    for distribution in metadata.distributions(name=package):
        yield from (Path(f.locate()) for f in distribution.files or () if f.name == filename)


def _in_package_folders(package: str, filename: str) -> Iterator[Path]:
    """Search a package that has no list of its files: a copy, a bundle, or a system's package."""
    import sys
    from importlib import metadata, util
    from pathlib import Path

    names = [package.replace("-", "_"), package.replace("-", "_").lower()]
    # Tether has that distribution's files. The placeholder of that name lists none.
    if names[-1] == "apache_tvm_ffi":
        names.append("tvm_ffi")
    for distribution in metadata.distributions(name=package):
        names += (distribution.read_text("top_level.txt") or "").split()
    for name in dict.fromkeys(names):
        folders = getattr(sys.modules.get(name), "__path__", None)
        # For a dotted name, find_spec would import the parent.
        if folders is None and name.isidentifier() and name not in sys.modules:
            folders = getattr(util.find_spec(name), "submodule_search_locations", None)
        for folder in folders or ():
            yield from (Path(root, filename) for root, _, _ in os.walk(folder))


def _find_library_by_basename(
    package: str,
    target_name: str,
    extra_lib_paths: Iterable[Path] | None = None,
    *,
    use_fallback_build_path: bool = True,
    use_env_path: bool = True,
) -> Path:
    """Find `lib<target_name>.so` among the files of distribution `package`, then in folders.

    Those are `extra_lib_paths`; with `use_fallback_build_path`, Tether's own; with `use_env_path`,
    those of LD_LIBRARY_PATH and PATH; and last the folder that `package` is imported from.
    """
    from itertools import chain
    from pathlib import Path

    folders = list(extra_lib_paths or ())
    for folder in folders:
        if not isinstance(folder, Path):
            raise TypeError(f"extra_lib_paths must hold Path objects, got {folder!r}")
    if use_fallback_build_path:
        folders += [Path(top, sub) for top in (_PACKAGE, _CHECKOUT) for sub in ("build/lib", "lib")]
    places = [f"the distribution {package!r}", "its package's folder", *map(str, folders)]
    for variable in ("LD_LIBRARY_PATH", "PATH") if use_env_path else ():
        folders += [Path(entry) for entry in os.getenv(variable, "").split(os.pathsep) if entry]
        places.append(variable)
    filename = f"lib{target_name}.so"
    candidates = chain(
        _recorded(package, filename),
        (folder / filename for folder in folders),
        _in_package_folders(package, filename),
    )
    found = _resolve_and_validate(candidates, Path.is_file)
    if found is None:
        raise RuntimeError(f"Cannot find {filename} in {', '.join(places)}")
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
