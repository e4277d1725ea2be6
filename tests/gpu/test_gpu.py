"""Streams, allocators, graphs and cubins on a real GPU. `make test-gpu` runs these.

A first use compiles, loads or allocates, and so waits long enough to hide a kernel on the wrong
stream. So each test of order repeats, with a new value each time.
"""

import gc
import runpy
from pathlib import Path

import pytest
import torch

import tvm_ffi
from support.kernels import layer_ops
from support.native import ROOT
from tvm_ffi import cpp
from tvm_ffi.cpp.nvrtc import nvrtc_compile

CUDA = tvm_ffi.device("cuda:0")
# After the first, enough to go through all of XLA's four streams.
ROUNDS = range(1, 7)


@pytest.fixture(scope="module", autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.exit("These tests need an NVIDIA GPU and a CUDA build of torch", returncode=1)


@pytest.fixture(scope="module")
def probe():
    return cpp.load("probe", sources=Path(__file__).with_name("kernels.cu"))


@pytest.fixture(scope="module")
def kernels():
    return cpp.load("kernels", sources=ROOT / "examples/cuda/kernels.cu")


@pytest.fixture(scope="module")
def ops():
    return layer_ops(cpp.load("layers", sources=ROOT / "examples/ops/layers.cu"))


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA plugin")
    return jax


def test_kernel_on_the_wrong_stream_is_overtaken(probe):
    """Otherwise none of the tests of order could fail on this machine."""
    x, seen = torch.zeros(64, device="cuda"), []
    plain = tvm_ffi.from_dlpack(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in ROUNDS:
            torch.cuda.synchronize()
            probe.slow_fill(plain, value)
            seen.append((x + 0)[0].item())
    torch.cuda.synchronize()
    assert seen[1:] == list(ROUNDS[:-1])


def test_torch_side_stream_orders_the_kernel(probe):
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = torch.zeros(64, device="cuda")
        assert probe.stream([x], False) == side.cuda_stream
        for value in ROUNDS:
            probe.slow_fill(x, value)
            made = probe.slow_full(x, 2 * value)
            assert isinstance(made, torch.Tensor)
            assert (probe.slow_copy(x + made) + x).tolist() == [4 * value] * 64
        with pytest.raises(ValueError, match="asked to fail"):
            probe.stream([x], True)
    assert tvm_ffi.get_raw_stream(CUDA) == 0


def test_cupy_side_stream_orders_the_kernel(probe, cupy):
    with cupy.cuda.Stream(non_blocking=True) as side:
        x = cupy.zeros(64, "float32")
        assert probe.stream([x], False) == side.ptr
        for value in ROUNDS:
            probe.slow_fill(x, value)
            made = probe.slow_full(x, 2 * value)
            assert isinstance(made, cupy.ndarray)
            assert (probe.slow_copy(x + made) + x).tolist() == [4 * value] * 64
    assert tvm_ffi.get_raw_stream(CUDA) == 0


def test_array_from_another_framework_is_waited_for(probe, kernels, cupy):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, late = torch.ones(64, device="cuda"), cupy.zeros(64, "float32")
        out = torch.empty_like(x)
        for value in ROUNDS:
            probe.slow_fill(late, value)
            kernels.add_into(x, late, out)
            assert out.tolist() == [value + 1] * 64


def test_jax_waits_for_the_kernel(probe, kernels, jax):
    x = jax.numpy.ones(64, "float32")
    for value in ROUNDS:
        made = probe.slow_full(x, value)
        assert isinstance(made, jax.Array)
        assert kernels.add(made * 2, x).tolist() == [2 * value + 1] * 64


def test_jax_allocates_an_output_before_the_kernel_fills_it(probe, jax):
    slow_copy, x = tvm_ffi.op(probe.slow_copy), jax.numpy.ones(64, "float32")
    for value in ROUNDS:
        ready = (x * value).block_until_ready()
        # These keep JAX's compute stream busy, so that the output's zeros would come last.
        busy = slow_copy(slow_copy(x))
        assert probe.slow_copy(ready).tolist() == [value] * 64
        assert busy.tolist() == [1] * 64


def test_op_trains_on_a_side_stream_as_on_the_cpu(ops):
    x, w, angles = torch.randn(3, 5, 8), torch.randn(8), torch.randn(5, 4)

    def gradients(device, wrap=lambda f: f):
        def loss(x, w, angles):
            hidden = ops.rotary(ops.rms_norm(x, w)[0] * 2, angles.cos(), angles.sin())
            return ops.top_k(hidden, 3)[0].square().sum()

        leaves = [each.to(device).requires_grad_() for each in (x.clone(), w.clone())]
        made = torch.autograd.grad(wrap(loss)(*leaves, angles.to(device)), leaves)
        return [each.cpu() for each in made]

    with torch.cuda.stream(torch.cuda.Stream()):
        for wrap in (lambda f: f, lambda f: torch.compile(f, fullgraph=True)):
            torch.testing.assert_close(
                gradients("cuda", wrap), gradients("cpu"), rtol=1e-4, atol=1e-4
            )


@pytest.mark.parametrize("compiles", [False, True], ids=["eager", "compiled"])
def test_op_runs_in_order_on_torchs_stream(compiles, probe):
    slow_copy = tvm_ffi.op(probe.slow_copy)

    def step(x):
        return slow_copy(x * 2) + 1

    step = torch.compile(step, fullgraph=True) if compiles else step
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(64, device="cuda")
        for value in ROUNDS:
            probe.slow_fill(x, value)
            assert step(x).tolist() == [2 * value + 1] * 64


def test_results_can_be_the_outputs_of_a_compiled_graph(ops, kernels):
    add = tvm_ffi.torch_op("gpu_test::add", kernels.add, lambda x, y: torch.empty_like(x))
    step = torch.compile(lambda x: (add(x, x), ops.top_k(x, 1)[0]), mode="reduce-overhead")
    for value in range(4):
        doubled, best = step(torch.full((64,), float(value), device="cuda"))
        assert (doubled.tolist(), best.item()) == ([2 * value] * 64, value)


def test_op_runs_in_order_in_xlas_program(ops, probe, jax):
    slow_copy, x = tvm_ffi.op(probe.slow_copy), jax.numpy.arange(64, dtype="float32")
    best = jax.jit(lambda x: ops.top_k(slow_copy(x * 2) + 1, 1)[0])
    for value in ROUNDS:
        assert best(x * value).tolist() == [126 * value + 1]


def test_cupy_result_in_managed_memory_is_filled_on_its_stream(probe, cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed), cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(64, "float32")
        for value in ROUNDS:
            assert (probe.slow_full(x, value) + x).tolist() == [value] * 64


def test_use_torch_stream_serves_tensors_without_a_framework(probe):
    x, side = tvm_ffi.from_dlpack(torch.zeros(4, device="cuda")), torch.cuda.Stream()
    with tvm_ffi.use_torch_stream(torch.cuda.stream(side)):
        assert probe.stream([x], False) == side.cuda_stream
    assert probe.stream([x], False) == 0


def test_torch_graph_captures_launches_and_results(kernels):
    x = torch.ones(64, device="cuda")
    kernels.add(x, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = kernels.add(kernels.add(x, x), x)
    for value in (2, 5):
        x.fill_(value)
        graph.replay()
        assert out.tolist() == [3 * value] * 64


def test_cupy_graph_captures_launches(kernels, cupy):
    with cupy.cuda.Stream(non_blocking=True) as side:
        x, out = cupy.ones(64, "float32"), cupy.zeros(64, "float32")
        kernels.add_into(x, x, out)
        side.begin_capture()
        kernels.add_into(x, x, out)
        graph = side.end_capture()
        x.fill(4)
        graph.launch(side)
        assert out.tolist() == [8] * 64


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_kept_tensor_outlives_its_array(framework, probe, kernels):
    xp = pytest.importorskip(framework)
    where = {"device": "cuda"} if framework == "torch" else {}
    probe.swap_kept(xp.full((64,), 2, dtype=xp.float32, **where))
    gc.collect()
    # These would take the memory if it had been freed.
    others = [xp.zeros((64,), dtype=xp.float32, **where) for _ in range(8)]
    assert kernels.add(others[0], probe.swap_kept(None)).tolist() == [2] * 64


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_kernel_runs_on_its_tensors_device(kernels):
    x = torch.ones(4, device="cuda:1")
    assert kernels.add(x, x).tolist() == [2] * 4
    assert torch.cuda.current_device() == 0


@pytest.mark.parametrize("driver", [0, 1], ids=["runtime", "driver"])
def test_cubin_launches_on_a_side_stream(driver):
    example = ROOT / "examples/cuda_cubin"
    launcher = cpp.load_inline(
        "launcher",
        cpp_sources=(example / "launcher.cc").read_text(),
        embed_cubin={"kernels": nvrtc_compile(runpy.run_path(example / "run.py")["KERNEL"])},
        extra_cflags=[f"-DTVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API={driver}"],
        extra_ldflags=["-lcuda"] * driver,
    )
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(1000, device="cuda")
        launcher.scale(x, 3)
        assert x.tolist() == [3] * 1000


@pytest.mark.parametrize(
    ("example", "printed"),
    [("cuda", "torch.compile: [0.0, 3.0, 6.0, 9.0]"), ("cuda_cubin", "[0.0, 10.0, 20.0, 30.0]")],
)
def test_examples_run(example, printed, cupy, capsys):
    runpy.run_path(ROOT / "examples" / example / "run.py", run_name="__main__")
    assert printed in capsys.readouterr().out
