"""Runs every TEST(name) of tests/cpp/test_*.cc. Select one file with `-k <its stem>`."""

import re
import subprocess

import pytest

from support.native import TESTS, build_program

CASES = [
    pytest.param(source, name, id=f"{source.stem}-{name}")
    for source in sorted((TESTS / "cpp").glob("test_*.cc"))
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]


@pytest.mark.parametrize(("source", "name"), CASES)
def test_cpp(source, name):
    program = build_program(source)
    done = subprocess.run([program, name], capture_output=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
