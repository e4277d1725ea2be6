"""Builds the benchmark's functions with each binding, and loads them under the same names."""

import importlib
import importlib.util
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "bindings"
ROOT = SOURCES.parents[1]
PRODUCTS = ROOT / "build" / f"bench-{sysconfig.get_config_var('SOABI')}"
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# What nanobind's CMake rules give a release build that is tuned for speed.
FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden"]
FLAGS += ["-fno-strict-aliasing", "-fno-stack-protector"]
# The baseline is another build of Tether, in the folder that TETHER_BASELINE names.
WITH_FFI = ("tether", "baseline", "reference")


def package_folder(contender):
    """Where this contender's process finds `tvm_ffi`. Tether may also be an installed one."""
    if contender in ("reference", "baseline"):
        return os.environ[f"TETHER_{contender.upper()}"]
    return str(Path(importlib.util.find_spec("tvm_ffi").origin).parents[1])


def _inputs(contender, stem):
    if contender in WITH_FFI:
        include = Path(package_folder(contender), "tvm_ffi", "include")
        theirs = ["-DWITH_REFERENCE_HEADERS"] if contender == "reference" else []
        return [SOURCES / f"{stem}_ffi.cc", f"-I{include}", *theirs], list(include.rglob("*.h"))
    peer = importlib.import_module(contender)
    words = [SOURCES / f"{stem}_{contender}.cc", f"-I{sysconfig.get_path('include')}"]
    if contender == "pybind11":
        return [*words, f"-I{peer.get_include()}"], [Path(peer.__file__)]
    home = Path(peer.source_dir()).parent
    words += [home / "src/nb_combined.cpp", f"-I{home}/include", f"-I{home}/ext/robin_map/include"]
    words += ["-DNB_COMPACT_ASSERTIONS", *(["-DNB_FREE_THREADED"] if FREE_THREADED else [])]
    return words, [Path(peer.__file__)]


def build(contender, stem="with"):
    """Bring the contender's library up to date. `stem` begins the name of its source."""
    product = PRODUCTS / f"{stem}_{contender}.so"
    words, headers = _inputs(contender, stem)
    newest = max(path.stat().st_mtime for path in [words[0], *SOURCES.glob("*.h"), *headers])
    if not product.exists() or product.stat().st_mtime < newest:
        print(f"Compiling for {contender}", file=sys.stderr)
        PRODUCTS.mkdir(parents=True, exist_ok=True)
        subprocess.run([os.environ.get("CXX", "c++"), *FLAGS, *words, "-o", product], check=True)


def _load_with_ffi(contender):
    import tvm_ffi
    from tvm_ffi.dataclasses import py_class

    library = tvm_ffi.load_module(PRODUCTS / f"with_{contender}.so")
    names = {"Numbers": tvm_ffi.Array, "module": library}
    exports = "nothing add add_released launch length total total_values repeat fail same mixed"
    for name in [*exports.split(), "make_tensor", "add_named", "total_cost"]:
        if library.implements_function(name):
            names[name] = library[name]
            names[name].release_gil = name == "add_released"

    @tvm_ffi.register_object("bench.Pair")
    class Pair(tvm_ffi.Object):
        pass

    @py_class("bench.Point")
    class Point(tvm_ffi.Object):
        a: int
        b: int

    library.add.release_gil = False
    names.update(Pair=Pair, Point=Point, add_default=names["add_released"])
    if contender != "reference":
        names["Cost"] = tvm_ffi.register_object("bench.Cost")(type("Cost", (tvm_ffi.Object,), {}))
    return names


def load(contender):
    """The contender's functions and classes, by name. Those that it cannot offer are absent."""
    if contender in WITH_FFI:
        return _load_with_ffi(contender)
    sys.path.insert(0, str(PRODUCTS))
    module = importlib.import_module(f"with_{contender}")
    return {**vars(module), "module": module, "add_default": module.add}
