"""The host's time for a tiny three-tensor launch, above that of a bare loop of launches in C.

It downloads nothing. CuPy's row and the reference's column are left out unless they are installed.
"""

import importlib.util
import shutil
import statistics
import sys
import time
from pathlib import Path

from sides import alternate, has_reference, serve

# Few enough launches that the queue never fills, which would measure the GPU instead.
ROUNDS, LAUNCHES = 300, 200


def make_measure():
    import torch

    import tvm_ffi.cpp

    module = tvm_ffi.cpp.load("launch", sources=[str(Path(__file__).with_name("gpu_launch.cu"))])
    arrays = {"torch": [torch.ones(32, device="cuda") for _ in range(3)]}
    if importlib.util.find_spec("cupy"):
        import cupy

        arrays["CuPy"] = [cupy.ones(32, "float32") for _ in range(3)]

    def loop(add, x, y, out):
        for _ in range(LAUNCHES):
            add(x, y, out)

    def torch_loop(add, x, y, out):
        for _ in range(LAUNCHES):
            add(x, y, out=out)

    def allocating_loop(add, x, y, _):
        for _ in range(LAUNCHES):
            add(x, y)

    def timed(job, *args):
        torch.cuda.synchronize()
        start = time.perf_counter()
        job(*args)
        return (time.perf_counter() - start) / LAUNCHES * 1e9

    for x, y, out in arrays.values():
        module.add(x, y, out)
        assert out.tolist() == [2] * 32
    allocating = {"x + y": torch.add}
    if module.implements_function("sum"):
        allocating.update({"a declared kernel": module.sum, "its op": tvm_ffi.op(module.sum)})
    for add in allocating.values():
        assert add(*arrays["torch"][:2]).tolist() == [2] * 32
    return lambda _: {
        **{name: timed(allocating_loop, add, *arrays["torch"]) for name, add in allocating.items()},
        "bare": timed(module.add_repeatedly, *arrays["torch"], LAUNCHES),
        "torch.add": timed(torch_loop, torch.add, *arrays["torch"]),
        **{name: timed(loop, module.add, *three) for name, three in arrays.items()},
    }


def above_bare(answers, key):
    return statistics.median(answer[key] - answer["bare"] for answer in answers)


def gpu_name():
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def main():
    name = gpu_name()
    if name is None:
        print("Launches were not measured: they need an NVIDIA GPU and a CUDA build of torch.")
        sys.exit("--require-gpu" in sys.argv)
    ours, *others = alternate(__file__, ROUNDS, alone=not has_reference())
    bare = statistics.median(answer["bare"] for answer in ours)
    print(f"{name}: a bare launch takes {bare:.0f} ns, and torch.add", end=" ")
    print(f"{above_bare(ours, 'torch.add'):.0f} ns more.\n")
    print(
        "| Above a bare launch | Tether | Apache TVM FFI | Ratio | Target |\n|---|---|---|---|---|"
    )
    for key in [key for key in ("torch", "CuPy") if key in ours[0]]:
        a, compared = above_bare(ours, key), "not installed |"
        for theirs in others:
            compared = f"{above_bare(theirs, key):.0f} ns | {a / above_bare(theirs, key):.2f}"
        print(f"| three {key} arrays | {a:.0f} ns | {compared} | 0.65 |")
    print("\n| With its output allocated | Tether | torch's x + y | Ratio |\n|---|---|---|---|")
    for key in ("a declared kernel", "its op"):
        a, b = above_bare(ours, key), above_bare(ours, "x + y")
        print(f"| {key} | {a:.0f} ns | {b:.0f} ns | {a / b:.2f} |")


if __name__ == "__main__":
    serve(make_measure()) if "--worker" in sys.argv else main()
