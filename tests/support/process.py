"""Runs Python code in a fresh interpreter, on Tether or on the reference."""

import os
import subprocess
import sys
import textwrap

from support.native import PACKAGE, TESTS, reference_folder


def run_python(code, *args, reference=False, env=None, cwd=None, timeout=120):
    """Run `code` with `args` in sys.argv[1:], require exit status 0, and return what it printed."""
    package = reference_folder() if reference else PACKAGE.parent
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(package), str(TESTS)]),
        "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1" if reference else "0",
        **(env or {}),
    }
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code), *map(str, args)]
    done = subprocess.run(
        command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout
