"""XGrammar's own test suite passes on Tether wherever it passes on the reference."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.clients import Client
from support.native import PACKAGE, reference_folder, run_tool
from support.packages import PACKAGES, installed, source_tree

VERSION = "0.2.9"
OFFLINE = {"HF_HUB_OFFLINE": "1", "XGRAMMAR_TEST_OFFLINE": "1"}
# This one checks XGrammar's CI set-up, by trying to connect to a model hub.
NOT_ABOUT_THE_LIBRARY = "tests/python/test_tokenizer_utils.py::test_ci_network_guard"


def run_suite(ffi, xgrammar, report):
    """Run the sdist's tests on the packages in these two folders, and write a JUnit report."""
    environment = {**os.environ, **OFFLINE, "PYTHONPATH": f"{ffi}{os.pathsep}{xgrammar}"}
    code = f"""if True:
        import sys, pytest, tvm_ffi, xgrammar
        assert tvm_ffi.__file__.startswith({str(ffi)!r}), tvm_ffi
        assert xgrammar.__file__.startswith({str(xgrammar)!r}), xgrammar
        sys.exit(pytest.main())
    """
    options = ["-q", "-o", "addopts=", "--tb=short", "--continue-on-collection-errors"]
    options += ["-m", "not hf_token_required", "--deselect", NOT_ABOUT_THE_LIBRARY]
    report.unlink(missing_ok=True)
    command = [sys.executable, "-c", code, *options, f"--junitxml={report}", "tests/python"]
    done = subprocess.run(command, env=environment, cwd=source_tree("xgrammar", VERSION))
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


def passed(report):
    """How many cases of each test passed. Some cases take their names from the order of a set."""
    return Counter(
        (case.get("classname"), case.get("name").partition("[")[0])
        for case in ElementTree.parse(report).iter("testcase")
        if not {child.tag for child in case} & {"failure", "error", "skipped"}
    )


@pytest.fixture(scope="module")
def baseline():
    wheel = installed("xgrammar", VERSION)
    report = PACKAGES / f"{wheel.name}-on-the-reference.xml"
    if not report.exists():
        run_suite(reference_folder(), wheel, report.with_suffix(".new"))
        report.with_suffix(".new").rename(report)
    assert passed(report).total() > 1000, f"XGrammar hardly runs on the reference; see {report}"
    return passed(report)


def test_published_wheel(baseline, tmp_path):
    site = Client("xgrammar", VERSION).site
    run_suite(site, site, tmp_path / "report.xml")
    assert sorted(baseline - passed(tmp_path / "report.xml")) == []


def test_built_with_our_headers_cmake_package_and_stub_generator(baseline, tmp_path, monkeypatch):
    source = source_tree("xgrammar", VERSION)
    # Its Python modules are generated after linking. The rest of an earlier build is reused.
    shutil.rmtree(source / "python/xgrammar/tvm_ffi_binding", ignore_errors=True)
    for library in source.glob("build/**/libxgrammar_bindings.so"):
        library.unlink()
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    site = tmp_path / "site"
    quicker = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1 -fno-lto -DNDEBUG"
    install = ["install", "--no-deps", "--no-build-isolation", quicker, "--target", site, source]
    run_tool([sys.executable, "-m", "pip", *install])
    assert str(PACKAGE / "share/cmake") in (source / "build/CMakeCache.txt").read_text()
    run_suite(PACKAGE.parent, site, tmp_path / "report.xml")
    assert sorted(baseline - passed(tmp_path / "report.xml")) == []
