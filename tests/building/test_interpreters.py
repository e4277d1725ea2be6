"""Which builds of CPython the binding compiles for."""

import subprocess

import pytest

from support.native import ROOT


@pytest.mark.parametrize(
    ("version", "has_gil", "is_refused"),
    [("0x030D07F0", False, True), ("0x030D07F0", True, False), ("0x030E00F0", False, False)],
    ids=["3.13t", "3.13", "3.14t"],
)
def test_build_refuses_free_threaded_3_13_by_name(version, has_gil, is_refused, tmp_path):
    """Only the preprocessor runs, so CPython's two macros stand for its headers."""
    for name in ("Python.h", "frameobject.h", "structmember.h"):
        (tmp_path / name).touch()
    macros = [f"-DPY_VERSION_HEX={version}", *([] if has_gil else ["-DPy_GIL_DISABLED=1"])]
    command = ["c++", "-E", "-xc++", f"-I{tmp_path}", *macros, ROOT / "cython/cpp/interpreter.h"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == is_refused, done.stderr
    assert ("free-threaded CPython 3.13; use 3.14t" in done.stderr) == is_refused
