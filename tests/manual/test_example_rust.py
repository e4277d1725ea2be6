"""The Rust example calls the C example's kernel."""

import shutil
import subprocess

import pytest

from support.native import PACKAGE, ROOT, build_library, run_tool


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
def test_rust_program_calls_a_kernel_without_python(tmp_path, monkeypatch):
    project = shutil.copytree(ROOT / "examples/rust", tmp_path / "a folder")
    monkeypatch.setenv("TVM_FFI_LIBDIR", str(PACKAGE / "lib"))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path))
    run_tool(["cargo", "build", "--offline", "--manifest-path", project / "Cargo.toml"])

    def run(library):
        command = [tmp_path / "debug/call-kernel", library]
        done = subprocess.run(command, env={}, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run(build_library(ROOT / "examples/c/scale.c")) == (0, "[2.5, 5.0, 7.5]\n")
    status, message = run(tmp_path / "absent.so")
    assert status == 1 and "Error: " in message and "absent.so" in message
    status, message = run(build_library("libs/library.c", flags=["-DVALUE=1"]))
    assert status == 1 and 'has no function "scale"' in message
