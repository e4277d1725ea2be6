"""Builds libtvm_ffi.so and the Cython binding with ninja, and lays out the package.

setuptools compiles an extension's files one after another and all of them every time, so
setup.py hands the work to this module. Run as a script, it builds into the checkout.

CXX, MAX_JOBS and DLPACK_ROOT are honoured. TETHER_CXXFLAGS follows the default flags, for a debug
or sanitizer build. Every compiler and set of flags has its own build folder, in which all
interpreters share the core and Cython's output.
"""

import argparse
import fcntl
import filecmp
import hashlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from ninja.ninja_syntax import Writer

ROOT = Path(__file__).resolve().parent.parent
# Static initialisers run in link order, and each folder uses what the earlier ones register.
CORE_FOLDERS = ["runtime", "container", "reflection", "module", "json", "structural"]
CXX = os.environ.get("CXX", "c++")
EXTRA_FLAGS = os.environ.get("TETHER_CXXFLAGS", "")
FLAGS = "-std=c++17 -O2 -DNDEBUG -fPIC -fvisibility=hidden -fno-plt -pthread"
# Keeps the binding's cold paths out of its hot ones. See also cython/cpp/inlining.h.
INLINING = "-fno-inline-functions-called-once --param=max-inline-insns-single=400"
# Runs ninja and Cython. A build under an emulator names a native interpreter.
PYTHON = os.environ.get("TETHER_PYTHON", sys.executable)
CORE, COMPAT = "libtvm_ffi.so", "libtvm_ffi_compat.so"
BINDING = "core" + sysconfig.get_config_var("EXT_SUFFIX")


def dlpack_header() -> Path:
    """The official header where DLPack 1.3 or later is installed, else our declarations."""
    for prefix in filter(None, (os.environ.get("DLPACK_ROOT"), sys.prefix)):
        header = Path(prefix, "include", "dlpack", "dlpack.h")
        if header.is_file() and b"DLPackExchangeAPIHeader" in header.read_bytes():
            return header
    return ROOT / "core/include/dlpack/dlpack.h"


def publish(source: Path, target: Path) -> None:
    """Copy by rename, so that a running process keeps its file, and only when it changed."""
    if target.exists() and filecmp.cmp(source, target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(target.name + ".new")
    shutil.copy2(source, staged)
    staged.replace(target)


def publish_tree(source: Path, target: Path) -> None:
    for file in source.rglob("*"):
        if file.is_file():
            publish(file, target / file.relative_to(source))


def backtrace_library() -> str:
    """GCC's libbacktrace, or nothing under a toolchain that lacks it."""
    query = [*shlex.split(CXX), "-print-file-name=libbacktrace.a"]
    path = subprocess.check_output(query, text=True).strip()
    return shlex.quote(path) if os.path.isabs(path) else ""


def write_unit(sources: Path, folder: Path) -> Path:
    """Write into `folder` one file that includes all of the .cc files in `sources`.

    They instantiate much the same templates, so together they compile three times as fast. The
    price is that file-local names must be unique within a source folder.
    """
    names = sorted(os.path.relpath(source, ROOT / "core/src") for source in sources.glob("*.cc"))
    text = "".join(f'#include "{name}"  // NOLINT(bugprone-suspicious-include)\n' for name in names)
    unit = folder / f"{sources.name}.cc"
    if not unit.exists() or unit.read_text() != text:
        unit.write_text(text)
    return unit


def add_library(out: Writer, name: str, units: list[Path], exports: str, libs: str) -> None:
    objects = [f"{unit.stem}.o" for unit in units]
    for unit, product in zip(units, objects, strict=True):
        out.build(product, "compile", unit.name, variables={"own": "-Wall -Wextra"})
    link = f"-Wl,-soname,{name} -Wl,--version-script=../../{exports} -Wl,-z,defs,-z,nodelete {libs}"
    needs = [f"../../{exports}", *([CORE] if name != CORE else [])]
    out.build(name, "link", objects, implicit=needs, variables={"own": link})


def add_binding(out: Writer) -> None:
    parts = sorted(f"../../{p.relative_to(ROOT)}" for p in (ROOT / "cython").rglob("*.px[di]"))
    out.build("core.cc", "cython", "../../cython/core.pyx", implicit=parts)
    headers = [sysconfig.get_path("include"), numpy.get_include()]
    includes = " ".join(f"-isystem {shlex.quote(path)}" for path in headers)
    own = f"{includes} -I../../cython/cpp -fno-strict-aliasing -fwrapv {INLINING}"
    product = Path(BINDING).with_suffix(".o").name
    out.build(product, "compile", "core.cc", variables={"own": own})
    link = "-L. -ltvm_ffi -ldl '-Wl,-rpath,$$ORIGIN/lib'"
    out.build(BINDING, "link", product, implicit=CORE, variables={"own": link})


def write_build_file(folder: Path) -> None:
    with (folder / "build.ninja").open("w") as file:
        out = Writer(file)
        compiler = f"{CXX} {FLAGS} {EXTRA_FLAGS}"
        includes = "-Iinclude -I../../core/include -I../../core/src"
        compile_ = f"{compiler} {includes} $own -MMD -MF $out.d -c $in -o $out"
        out.rule("compile", compile_, "CXX $in", depfile="$out.d", deps="gcc")
        out.rule("link", f"{compiler} -shared $in -o $out $own", "LINK $out")
        # Ninja runs a command again if its text changes, which is for Cython's version to decide.
        cython = '"$$TETHER_PYTHON" -m cython --cplus --module-name tvm_ffi.core'
        version = importlib.metadata.version("Cython")
        out.rule("cython", f"{cython} -I../../cython/decl $in -o $out # {version}", "CYTHON $in")
        core = [write_unit(ROOT / "core/src" / name, folder) for name in CORE_FOLDERS]
        add_library(out, CORE, core, "core/src/exports.map", f"{backtrace_library()} -ldl")
        compat = [write_unit(ROOT / "core/compat", folder)]
        libs = "-L. -ltvm_ffi '-Wl,-rpath,$$ORIGIN'"
        add_library(out, COMPAT, compat, "core/compat/exports.map", libs)
        add_binding(out)


def build(package: Path, *, binding: bool = True) -> None:
    """Bring the native parts and the data files of the `tvm_ffi` folder `package` up to date."""
    flavour = hashlib.sha256(f"{CXX} {EXTRA_FLAGS}".encode()).hexdigest()[:8]
    folder = ROOT / "build" / f"native-{flavour}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build_in(folder, package, binding)


def build_in(folder: Path, package: Path, binding: bool) -> None:
    for place in (folder, package):
        publish(dlpack_header(), place / "include/dlpack/dlpack.h")
    write_build_file(folder)
    targets = [BINDING, CORE, COMPAT] if binding else [CORE, COMPAT]
    jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
    ninja = [PYTHON, "-m", "ninja", "-j", jobs, *targets]
    subprocess.run(ninja, cwd=folder, env=os.environ | {"TETHER_PYTHON": PYTHON}, check=True)
    for library in (CORE, COMPAT):
        publish(folder / library, package / "lib" / library)
    if binding:
        publish(folder / BINDING, package / BINDING)
    publish_tree(ROOT / "core/include/tvm", package / "include/tvm")
    publish_tree(ROOT / "core/cmake", package / "share/cmake/tvm_ffi")
    publish_tree(ROOT / "stubs/tvm_ffi", package)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build Tether into the checkout.")
    parser.add_argument("--core-only", action="store_true", help="leave out the Python binding")
    try:
        build(ROOT / "python/tvm_ffi", binding=not parser.parse_args().core_only)
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
