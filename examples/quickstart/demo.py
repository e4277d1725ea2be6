"""Compile a kernel, write its stub, call it on NumPy arrays, and time the call."""

import importlib
import shutil
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np

import tvm_ffi.cpp

HERE = Path(__file__).resolve().parent
OUT = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parents[1] / "build" / "demo"

OUT.mkdir(parents=True, exist_ok=True)
built = tvm_ffi.cpp.build("kernels", sources=HERE / "kernels.cc")
library = shutil.copy(built, OUT / "libkernels.so")
stubgen = [sys.executable, "-m", "tvm_ffi.stub.cli"]
subprocess.run([*stubgen, "--library", library, "--name", "kernels", "-o", OUT], check=True)
sys.path.insert(0, str(OUT))
kernels = importlib.import_module("kernels")
print(f"{OUT / 'kernels.pyi'}:\n\n{(OUT / 'kernels.pyi').read_text()}")

x, w = np.full((1, 4), 3.0), np.arange(4.0)
y = kernels.rms_norm(x, w, eps=0)
np.testing.assert_allclose(y, [w])
print(f"kernels.rms_norm(x, w, eps=0) is {y!r}")

try:
    kernels.rms_norm(x, w[:3])
except ValueError as error:
    print(f"A wrong array gives ValueError: {error}")

CALLS = 200_000
best = min(timeit.repeat("kernels.rms_norm(x, w)", globals=globals(), number=CALLS))
print(f"One call that allocates its output and releases the GIL: {best / CALLS * 1e9:.0f} ns")
