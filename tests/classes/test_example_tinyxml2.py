"""examples/tinyxml2: one script passes on Tether's binding and on nanobind's."""

import subprocess

import pytest

from support.native import ROOT
from support.process import run_python

EXAMPLE = ROOT / "examples" / "tinyxml2"
CHECKS = ["elements are views", "editing", "the enum", "errors", "a visitor in python"]


@pytest.fixture
def tinyxml2():
    probe = subprocess.run(["c++", "-E", EXAMPLE / "checked.h"], capture_output=True, check=False)
    if probe.returncode != 0:
        pytest.skip("tinyxml2's header is not installed; Debian has it in libtinyxml2-dev")


def run_example(tmp_path, *args):
    runner = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    environment = {"TVM_FFI_CACHE_DIR": str(tmp_path)}
    return run_python(runner, EXAMPLE / "run.py", *args, env=environment, timeout=600).splitlines()


def test_the_checks_pass_and_a_stale_view_raises(tinyxml2, tmp_path):
    *passed, stale = run_example(tmp_path)
    assert passed == [f"ok: {name}" for name in CHECKS]
    assert stale.startswith("ReferenceError: This `tinyxml.Element` is a view whose owner")


@pytest.mark.unsanitized
def test_the_same_checks_pass_on_nanobind(tinyxml2, tmp_path):
    pytest.importorskip("nanobind")
    assert run_example(tmp_path, "nanobind") == [f"ok: {name}" for name in CHECKS]


def test_the_binding_is_about_as_long_as_nanobinds():
    ours, theirs = (
        len((EXAMPLE / f"with_{name}.cc").read_text().splitlines())
        for name in ("tether", "nanobind")
    )
    assert ours <= 1.2 * theirs
