"""Loading an object file and calling it once, beside linking it and doing the same."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import tvm_ffi

ROUNDS = 20
C_SOURCE = Path(__file__).resolve().parents[1] / "examples/orcjit/dot.c"
CPP_TEXT = """
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
using Vector = tvm::ffi::TensorOf<const float, 1>;
double Dot(Vector x, Vector y) {
  TVM_FFI_CHECK_EQ(x.size(0), y.size(0), ValueError) << "the lengths differ";
  double sum = 0;
  for (int64_t i = 0; i < x.size(0); ++i) sum += x(i) * y(i);
  return sum;
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(dot, Dot);
"""


def row(label, compiler, source, folder):
    product, x = folder / f"{source.name}.o", np.ones(8, np.float32)
    flags = ["-O2", "-fPIC", "-DUNROLL=4", f"-I{tvm_ffi.libinfo.find_include_path()}"]
    subprocess.run([*compiler, *flags, "-c", source, "-o", product], check=True)

    def link(number):
        library = product.with_suffix(f".{number}.so")
        subprocess.run([compiler[0], "-shared", product, "-o", library], check=True)
        return library

    def timed(make, number):
        start = time.perf_counter()
        module = tvm_ffi.load_module(make(number))
        assert module.dot(x, x) == 8
        return (time.perf_counter() - start) * 1e3

    times = [(timed(lambda _: product, n), timed(link, n)) for n in range(ROUNDS)]
    direct, linked = map(min, zip(*times, strict=True))
    return f"| {label} | {direct:.1f} ms | {linked:.1f} ms | {direct / linked:.2f} | 0.25 |"


if __name__ == "__main__":
    print("| Load and first call | Object file | Linked first | Ratio | Target |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "dot.cc").write_text(CPP_TEXT)
        print(row("a C kernel", ["cc"], C_SOURCE, Path(scratch)))
        print(row("a C++ kernel", ["c++", "-std=c++17"], Path(scratch, "dot.cc"), Path(scratch)))
