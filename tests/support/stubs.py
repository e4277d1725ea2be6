"""Runs the stub generator and the type checkers as a user would, and compares with golden files.

After a deliberate change to the output, run the tests with TETHER_UPDATE_GOLDEN=1.
"""

import json
import os
import re
import shutil
import subprocess
import sys

from support.kernels import path_of_declared
from support.native import PACKAGE, TESTS, build_library


def copy_forms_library(folder):
    return shutil.copy(build_library("signatures/stub_forms.cc"), folder / "libforms.so")


def copy_geometry_library(folder):
    return shutil.copy(build_library("classes/geometry.cc"), folder / "libgeom.so")


def copy_kernels_library(folder):
    return shutil.copy(path_of_declared(), folder / "libkernels.so")


def copy_plain_library(folder):
    """The library that is built with the reference's headers."""
    built = build_library(
        "signatures/stub_plain.cc", "reference", ["-DTVM_FFI_DLL_EXPORT_INCLUDE_METADATA=1"]
    )
    return shutil.copy(built, folder / "libplain.so")


def run_module(module, *args, cwd, status=0, env=None):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), **(env or {})}
    command = [sys.executable, "-m", module, *map(str, args)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def stubgen(*args, cwd, status=0, env=None):
    return run_module("tvm_ffi.stub.cli", *args, cwd=cwd, status=status, env=env)


def snapshot(folder):
    """The content of every file, to show that a run changed nothing."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_golden(path, name):
    golden = TESTS / "signatures/golden" / name
    if os.environ.get("TETHER_UPDATE_GOLDEN"):
        golden.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, golden)
    assert path.read_text("utf-8") == golden.read_text("utf-8")


def mypy_findings(folder, *targets):
    """(file, line, message) for each finding of `mypy --strict`."""
    done = run_module("mypy", "--strict", "--no-error-summary", *targets, cwd=folder, status=None)
    found = re.findall(r"(?m)^(.+?):(\d+): error: (.*)$", done.stdout)
    assert done.returncode == bool(found), done.stdout + done.stderr
    return [(file, int(line), message) for file, line, message in found]


def pyright_findings(folder, *targets):
    """The same for pyright in its strict mode."""
    settings = {"typeCheckingMode": "strict", "extraPaths": [str(PACKAGE.parent)]}
    (folder / "pyrightconfig.json").write_text(json.dumps(settings))
    arguments = ["--outputjson", "--pythonpath", sys.executable, *targets]
    report = json.loads(run_module("basedpyright", *arguments, cwd=folder, status=None).stdout)
    assert report["summary"]["filesAnalyzed"] >= len(targets)
    return [
        (os.path.relpath(each["file"], folder), each["range"]["start"]["line"] + 1, each["message"])
        for each in report["generalDiagnostics"]
    ]
