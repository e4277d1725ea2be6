"""Compiles test libraries and programs against our headers or the reference's.

Products are kept under build/tests by the hash of their preprocessed source, so a file is compiled
again only when something that it includes has changed.
"""

import functools
import hashlib
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests"
PACKAGE = ROOT / "python" / "tvm_ffi"
FLAGS = ["-O0", "-fPIC", "-pthread", "-Wall", "-Wextra"]


def reference_folder():
    """The folder that holds the reference's `tvm_ffi`. Skips the test if there is none."""
    folder = os.environ.get("TETHER_REFERENCE")
    if not folder or not Path(folder, "tvm_ffi").is_dir():
        pytest.skip("the reference is not installed; `make test` installs it")
    return Path(folder)


def include_flags(headers):
    """`headers` is "tether", "reference", or the folder of some other `tvm_ffi` package."""
    if headers == "tether":
        return [f"-I{PACKAGE / 'include'}", "-Werror"]
    package = reference_folder() / "tvm_ffi" if headers == "reference" else Path(headers)
    return ["-isystem", str(package / "include"), "-DWITH_REFERENCE_HEADERS"]


def run_tool(command):
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


@functools.cache
def _build(source, headers, flags, suffix, link):
    is_c = source.suffix == ".c"
    compiler = os.environ.get("CC", "cc") if is_c else os.environ.get("CXX", "c++")
    extra = shlex.split(os.environ.get("TETHER_TEST_FLAGS", ""))
    command = [*shlex.split(compiler), "-std=c11" if is_c else "-std=c++17", *FLAGS, *extra]
    command += [*include_flags(headers), f"-I{TESTS}", *flags, str(source)]
    digest = hashlib.sha256(run_tool([*command, "-E"]) + repr([command, link]).encode())
    product = ROOT / "build" / "tests" / digest.hexdigest()[:16] / (source.stem + suffix)
    product.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(product.with_name("lock")):
        if not product.exists():
            staged = product.with_name("staged")
            run_tool([*command, "-o", staged, *link])
            staged.rename(product)
    return product


def build_library(source, headers="tether", flags=()):
    """Compile `source` (relative to tests/) into a shared library, and return its path."""
    return _build(TESTS / source, headers, tuple(flags), ".so", ("-shared",))


def build_program(source, headers="tether", flags=()):
    """Compile `source` (relative to tests/) into a program on our core, and return its path."""
    lib = PACKAGE / "lib"
    link = (f"-L{lib}", "-Wl,--no-as-needed", "-ltvm_ffi", f"-Wl,-rpath,{lib}", "-ldl")
    return _build(TESTS / source, headers, tuple(flags), "", link)
