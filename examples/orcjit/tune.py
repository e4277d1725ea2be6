"""Tunes a kernel: compiles variants to object files, and runs each without linking it."""

import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np

import tvm_ffi


def compile_variant(unroll: int, folder: str) -> Path:
    product = Path(folder, f"dot{unroll}.o")
    source = Path(__file__).with_name("dot.c")
    flags = ["-O3", "-fPIC", f"-DUNROLL={unroll}", f"-I{tvm_ffi.libinfo.find_include_path()}"]
    subprocess.run(["cc", *flags, "-c", source, "-o", product], check=True)
    return product


def measure(product: Path) -> float:
    """Return microseconds per call. The code is unmapped when `dot` goes out of scope."""
    dot = tvm_ffi.load_module(product).dot
    x, y = np.random.default_rng(0).random((2, 10_000), dtype=np.float32)
    np.testing.assert_allclose(dot(x, y), x @ y, rtol=1e-4)
    return min(timeit.repeat(lambda: dot(x, y), number=100, repeat=5)) * 1e4


with tempfile.TemporaryDirectory() as scratch:
    times = {unroll: measure(compile_variant(unroll, scratch)) for unroll in (1, 4, 16, 64)}
for unroll, time in times.items():
    print(f"unroll {unroll:2}: {time:6.2f} us")
print("fastest: unroll", min(times, key=times.__getitem__))
