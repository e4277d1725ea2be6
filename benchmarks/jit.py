"""How long `load_inline` takes, beside the reference."""

import sys
import time

from sides import alternate, serve

ROUNDS = 8
KERNEL = """
void axpy(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  TVM_FFI_ICHECK(x.numel() == y.numel()) << "the lengths differ";
  for (int64_t i = 0; i < x.numel(); ++i) {
    static_cast<float*>(y.data_ptr())[i] += %s * static_cast<float*>(x.data_ptr())[i];
  }
}
"""


def measure(number):
    import numpy as np

    from tvm_ffi.cpp import load_inline

    def timed(factor, flags=None):
        x, y = np.ones(4, np.float32), np.zeros(4, np.float32)
        start = time.perf_counter()
        module = load_inline("k", cpp_sources=KERNEL % factor, functions="axpy", extra_cflags=flags)
        module.axpy(x, y)
        seconds = time.perf_counter() - start
        assert y[0] == number
        return seconds

    edited, cached = timed(number), timed(number)
    return {"edited": edited, "cached": cached, "tuned": timed("SCALE", [f"-DSCALE={number}"])}


def main():
    sides = alternate(__file__, ROUNDS)
    print("| `load_inline` of | Tether | Apache TVM FFI | Ratio | Target |\n|---|---|---|---|---|")
    for label, key, rounds, target in [
        ("an edited kernel", "edited", slice(1, None), "0.5"),
        ("a kernel with another macro", "tuned", slice(1, None), ""),
        ("an unchanged kernel", "cached", slice(1, None), ""),
        ("the first kernel, with an empty cache", "edited", slice(1), "1.1"),
        ("the second, which precompiles the headers", "tuned", slice(1), ""),
    ]:
        ours, theirs = (min(answer[key] for answer in side[rounds]) * 1e3 for side in sides)
        print(f"| {label} | {ours:.1f} ms | {theirs:.1f} ms | {ours / theirs:.2f} | {target} |")


if __name__ == "__main__":
    serve(measure) if "--worker" in sys.argv else main()
