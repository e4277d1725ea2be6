"""The tests that use torch, under other releases of it. `make clients-torch` runs this.

Each comes from conda-forge, as PyPI's builds bring gigabytes of CUDA libraries.
"""

import os
import shutil
import subprocess
import sys

import pytest

from support.native import PACKAGE, ROOT, run_tool
from support.packages import PACKAGES

SUITES = [
    "tests/ops/test_torch_gradients.py",
    "tests/ops/test_torch_ops.py",
    "tests/tensors/test_tensors.py",
    "tests/tensors/test_torch_op.py",
    "tests/tensors/test_torch_reading.py",
    "tests/tensors/test_torch_tracking.py",
]


def interpreter_with_torch(release):
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    folder = PACKAGES / f"torch-{release}-python-{python}"
    if not (folder / "bin/pytest").exists():
        if not shutil.which("micromamba"):
            pytest.fail("Install micromamba, which fetches torch from conda-forge")
        wanted = [f"python={python}", f"pytorch={release}.*=cpu*", "pytest", "ml_dtypes", "numpy"]
        run_tool(["micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", *wanted])
    return folder / "bin/python"


# The oldest that works, and the first that has an exchange table and boxed kernels.
@pytest.mark.parametrize("release", ["2.4", "2.10"])
def test_torchs_suites_pass(release):
    done = subprocess.run(
        [interpreter_with_torch(release), "-m", "pytest", "-q", "--tb=short", *SUITES],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": str(PACKAGE.parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
