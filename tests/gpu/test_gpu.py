"""Streams, allocators, graphs and cubins on a real GPU. `make test-gpu` runs these."""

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


def test_torch_side_stream_orders_the_kernel(probe):
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        x = torch.zeros(64, device="cuda")
        assert probe.stream([x], False) == side.cuda_stream
        probe.slow_fill(x, 3)
        made = probe.slow_full(x, 4)
        assert isinstance(made, torch.Tensor)
        assert (x + made).tolist() == [7] * 64
        with pytest.raises(ValueError, match="asked to fail"):
            probe.stream([x], True)
    assert tvm_ffi.get_raw_stream(CUDA) == 0


def test_cupy_side_stream_orders_the_kernel(probe, cupy):
    with cupy.cuda.Stream(non_blocking=True) as side:
        x = cupy.zeros(64, "float32")
        assert probe.stream([x], False) == side.ptr
        probe.slow_fill(x, 3)
        before = cupy.get_default_memory_pool().used_bytes()
        made = probe.slow_full(x, 4)
        assert isinstance(made, cupy.ndarray)
        assert cupy.get_default_memory_pool().used_bytes() > before
        assert (x + made).tolist() == [7] * 64
    assert tvm_ffi.get_raw_stream(CUDA) == 0


def test_array_from_another_framework_is_waited_for(probe, kernels, cupy):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, late = torch.ones(64, device="cuda"), cupy.zeros(64, "float32")
        out = torch.empty_like(x)
        probe.slow_fill(late, 2)
        kernels.add_into(x, late, out)
        assert out.tolist() == [3] * 64


def test_jax_waits_for_the_kernel(probe, kernels, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    x = jax.numpy.ones(64, "float32")
    # The first round compiles, which takes longer than the kernel and would hide a missing wait.
    # The rest go through all of XLA's four streams.
    for value in range(6):
        made = probe.slow_full(x, value)
        assert isinstance(made, jax.Array)
        assert kernels.add(made * 2, x).tolist() == [2 * value + 1] * 64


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


def test_op_waits_for_earlier_work_on_its_stream(ops, probe):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(64, device="cuda")
        for value in (1, 2):
            probe.slow_fill(x, value)
            assert ops.top_k(x, 1)[0].item() == value


def test_results_can_be_the_outputs_of_a_compiled_graph(ops, kernels):
    add = tvm_ffi.torch_op("gpu_test::add", kernels.add, lambda x, y: torch.empty_like(x))
    step = torch.compile(lambda x: (add(x, x), ops.top_k(x, 1)[0]), mode="reduce-overhead")
    for value in range(4):
        doubled, best = step(torch.full((64,), float(value), device="cuda"))
        assert (doubled.tolist(), best.item()) == ([2 * value] * 64, value)


def test_op_runs_in_xlas_program(ops, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    x = jax.random.normal(jax.random.key(0), (512, 512))
    assert x.device.platform == "gpu"
    best = jax.jit(lambda x: ops.top_k(x @ x, 3)[0] - jax.lax.top_k(x @ x, 3)[0])
    for scale in (1, 2):
        assert float(abs(best(x * scale)).max()) < 1e-3


def test_cupy_result_in_managed_memory_is_filled_on_its_stream(probe, cupy):
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed), cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(64, "float32")
        for value in (1, 2):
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
