"""What declaring a tensor costs a call, and how the stub generator's time grows."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tvm_ffi.cpp

ROUNDS, CALLS = 30, 200_000
# The loop is in C++, since a call from Python varies by more than the checks cost.
TENSORS = """
#include <tvm/ffi/container/tensor.h>
using namespace tvm::ffi;

template <typename T>
Function Callee() {
  return Function::FromTyped([](T a, T b, T c) { return a.size(0) + b.size(0) + c.size(0); });
}

void repeat(bool declared, Tensor tensor, int64_t calls) {
  const Function callee =
      declared ? Callee<TensorOf<float, 2, Contiguous, OnCPU>>() : Callee<TensorView>();
  const AnyView args[] = {tensor, tensor, tensor};
  for (int64_t i = 0; i < calls; ++i) {
    Any result;
    callee.CallPacked(args, 3, &result);
  }
}
"""
EXPORTS = """
#include <tvm/ffi/c_api.h>
static const char text[] = %s;
int call(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) { return 0; }
int describe(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  const TVMFFIByteArray bytes = {text, sizeof(text) - 1};
  return TVMFFIStringFromByteArray(&bytes, result);
}
#define EXPORT(name) \\
  __typeof__(call) __tvm_ffi_##name __attribute__((alias("call"))); \\
  __typeof__(call) __tvm_ffi__metadata_##name __attribute__((alias("describe")));
"""


def best_of(rounds, *jobs):
    """The least time of each job, over interleaved rounds."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return map(min, times)


def tensor_row():
    module = tvm_ffi.cpp.load_inline("bench_tensor_of", cpp_sources=TENSORS, functions="repeat")
    array = np.ones((4, 4), np.float32)
    jobs = (lambda each=each: module.repeat(each, array, CALLS) for each in (True, False))
    declared, plain = (seconds / CALLS / 3 * 1e9 for seconds in best_of(ROUNDS, *jobs))
    cells = f"{declared:.1f} ns | {plain:.1f} ns (TensorView) | {declared - plain:+.1f} ns"
    return f"| a TensorOf argument with every constraint | {cells} | +5 ns |"


def stubgen_job(folder, count):
    types = [{"type": name} for name in ("None", "DLTensor*", "float")]
    schema = json.dumps({"type": "ffi.Function", "args": types})
    metadata = {"type_schema": schema, "arg_names": ["x", "a"], "arg_defaults": {"a": 2.0}}
    source = folder / f"exports{count}.c"
    exports = "".join(f"EXPORT(f{index})\n" for index in range(count))
    source.write_text(EXPORTS % json.dumps(json.dumps(metadata)) + exports)
    library = tvm_ffi.cpp.build(source.stem, sources=str(source), build_directory=str(folder))
    command = [sys.executable, "-m", "tvm_ffi.stub.cli", "--library", library, "-o", folder]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def stubgen_row():
    with tempfile.TemporaryDirectory() as folder:
        start, few, many = best_of(5, *(stubgen_job(Path(folder), n) for n in (1, 1000, 10_000)))
    few, many = few - start, many - start
    cells = f"{many * 1e3:.0f} ms | {few * 1e3:.0f} ms (1,000) | {many / few:.1f}x"
    return f"| stubs for 10,000 functions, less start-up | {cells} | about 10x |"


if __name__ == "__main__":
    print("| Operation | Tether | Baseline | Difference | Target |\n|---|---|---|---|---|")
    print(tensor_row())
    print(stubgen_row())
