"""Streams, allocators, graphs and cubins on a real GPU. `make test-gpu` runs these."""

import gc
import runpy
from pathlib import Path

import pytest
import torch

import tvm_ffi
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
    made = probe.slow_full(x, 4)
    assert isinstance(made, jax.Array)
    assert kernels.add(made * 2, x).tolist() == [9] * 64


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
