"""The real CuPy, with only its CUDA calls faked. `make clients-cupy` runs this."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.native import PACKAGE, TESTS
from support.packages import installed


@pytest.mark.parametrize("release", ["13.6.0", "14.2.0"])
def test_cupy_brings_its_streams_and_its_pool(release):
    needs = [installed("fastrlock", "0.8.4")] if release < "14" else []
    path = [PACKAGE.parent, TESTS, installed("cupy-cuda13x", release), *needs]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("cupy_cases.py")],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
