"""The tests of Apache TVM FFI's Rust crate pass on Tether's library."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.native import PACKAGE
from support.packages import installed, source_tree

# The last release that needs only crates which Debian packages.
VERSION = "0.1.15"
CRATES = Path("/usr/share/cargo/registry")
# Without a framework's allocator, Tether takes a CPU tensor from the heap.
DIFFERENT = {"env_alloc::fails_without_an_allocator"}


@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
@pytest.mark.skipif(
    not any(CRATES.glob("proc-macro-error-*")), reason="Debian's crates are missing"
)
def test_the_crate_passes_its_own_tests(tmp_path, monkeypatch):
    # The crate's tests call a library of test functions, which must find Tether's core beside it.
    shutil.copytree(PACKAGE / "lib", tmp_path, dirs_exist_ok=True)
    wheel = installed("apache-tvm-ffi", VERSION)
    shutil.copy(wheel / "tvm_ffi/lib/libtvm_ffi_testing.so", tmp_path)
    config = tmp_path / "tvm-ffi-config"
    config.write_text(f"""#!/bin/sh
        [ "$1" = --libdir ] && exec echo {shlex.quote(str(tmp_path))}
        exec {shlex.quote(sys.executable)} -m tvm_ffi.config "$@"
    """)
    config.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "target"))
    command = ["cargo", "--config", 'source.crates-io.replace-with="debian"']
    command += ["--config", f'source.debian.directory="{CRATES}"']
    command += ["test", "--offline", "--no-fail-fast"]
    crate = source_tree("apache-tvm-ffi", VERSION) / "rust"
    done = subprocess.run(command, cwd=crate, capture_output=True, text=True)
    passed = re.findall(r"(?m)^test (.*) \.\.\. ok$", done.stdout)
    failed = re.findall(r"(?m)^test (.*) \.\.\. FAILED$", done.stdout)
    print(f"{len(passed)} passed, {len(failed)} failed")
    assert set(failed) == DIFFERENT, done.stdout + done.stderr
    # A test program that crashes reports no failure, but counts here.
    assert "error: 1 target failed" in done.stderr and len(passed) > 300, done.stderr
