"""What test_cupy.py runs under each release of CuPy, in a process of its own."""

import ctypes
import gc
import os

import numpy as np
import pytest

import tvm_ffi
from support.device_arrays import DeviceArray
from support.fake_runtime import import_cupy
from support.kernels import declared
from support.native import build_library
from support.process import run_python

cupy, runtime = import_cupy()
PROBE = build_library("tensors/context_probe.cc")
probe = tvm_ffi.load_module(PROBE)
GPU, OTHER_GPU = tvm_ffi.device("cuda:0"), tvm_ffi.device("cuda:1")
pool = cupy.get_default_memory_pool()


@pytest.fixture
def side():
    runtime.log.clear()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        yield stream


def on_host(array):
    memory = (ctypes.c_char * array.nbytes).from_address(array.data.ptr)
    return np.ndarray(array.shape, array.dtype, memory)


def full(shape, value, dtype="f4"):
    array = cupy.empty(shape, dtype)
    on_host(array)[...] = value
    return array


def test_call_runs_on_the_current_stream_and_never_waits(side):
    x = full(4, 1)
    assert probe.stream(GPU, x, [x], x[::2]) == side.ptr != 0
    assert probe.stream(GPU, probe.nested(GPU, 3, x)) == side.ptr
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream.ptds):
        with stream, tvm_ffi.use_raw_stream(GPU, 7):
            assert probe.stream(GPU, x) == stream.ptr
    declared().copy(x)
    assert runtime.log == []


def test_array_on_another_device_brings_that_devices_stream_and_pool(side):
    with cupy.cuda.Device(1):
        x, there = full(4, 1), cupy.cuda.Stream().use()
    assert probe.stream(OTHER_GPU, x) == there.ptr != side.ptr
    made = probe.empty(OTHER_GPU, 3, x), declared().copy(x)
    assert [each.device.id for each in made] == [1, 1]
    assert (cupy.cuda.Device().id, runtime.log) == (0, [])


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_array_arrives_as_cupy_describes_it_lent_or_exported(dtype):
    x = cupy.empty((4, 6), dtype)
    for view in (x, x.T, x[1:, ::-2], x[1, 2], x[:1], cupy.broadcast_to(x[0], (3, 6)), x[:0]):
        probe.keep(view)
        for seen in (probe.kept(), tvm_ffi.from_dlpack(view)):
            assert (seen.shape, seen.dtype, seen.device) == (view.shape, view.dtype.name, GPU)
            assert seen.strides == tuple(step // view.itemsize for step in view.strides)
            assert seen.data_ptr() == view.data.ptr
    probe.keep(None)


def test_results_come_from_the_pool_and_go_back():
    x = full(4, 1)
    gc.collect()
    before = pool.used_bytes()
    made = probe.empty(GPU, 1024, x), probe.nested(GPU, 1024, x)["out"][0]
    assert [(type(each), each.shape) for each in made] == [(cupy.ndarray, (1024,))] * 2
    assert pool.used_bytes() == before + 2 * 4096
    del made
    assert pool.used_bytes() == before
    pool.set_limit(size=2**20)
    try:
        with pytest.raises(MemoryError, match="limit set to"):
            probe.empty(GPU, 2**20, x)
    finally:
        pool.set_limit(size=0)


def test_declared_kernel_and_its_op_give_ordinary_arrays():
    x, w, y = full((2, 3), 2), full(3, 3), full((2, 3), 0)
    for made in (declared().affine(x, w), tvm_ffi.op(declared().affine)(x, w)):
        assert type(made.data.mem) is type(x.data.mem)
        assert on_host(made).tolist() == [[6] * 3] * 2
    assert declared().affine(x, w, gain=2, y=y) is y
    assert on_host(y).tolist() == [[12] * 3] * 2


@pytest.mark.skipif(cupy.__version__ < "14", reason="this CuPy has no bfloat16")
def test_bfloat16_goes_in_and_out():
    _, brain = declared().narrow(full(2, 1.5))
    assert brain.dtype.name == "bfloat16"
    assert on_host(declared().widen(brain)).tolist() == [1.5, 1.5]


def test_managed_memory_is_filled_on_the_current_stream(side):
    streams = []
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        x = full(4, 1)
        assert x.__dlpack_device__() == (13, 0)
        made = declared().stream(x, streams.append), probe.empty(GPU, 4, x)
    assert [probe.stream(tvm_ffi.Device(13, 0), each) for each in made] == streams * 2
    assert (streams, runtime.log) == ([side.ptr], [])


def test_another_librarys_stream_waits_for_cupys(side):
    class Other(DeviceArray):
        def __tvm_ffi_env_stream__(self):
            return 55

    assert probe.stream(GPU, Other(np.ones(2)), full(4, 1)) == 55
    assert runtime.log == [(55, "waits for", side.ptr)]


def test_torch_tensor_on_the_cpu_does_not_take_the_results(side):
    torch = pytest.importorskip("torch")
    for args in [(full(4, 1), torch.ones(2)), (torch.ones(2), full(4, 1))]:
        assert type(probe.empty(GPU, 3, *args)) is cupy.ndarray
        assert probe.stream(GPU, *args) == side.ptr


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_streams_pass_as_their_address(side):
    assert [probe.address(each) for each in (side, cupy.cuda.ExternalStream(77))] == [side.ptr, 77]
    with tvm_ffi.use_raw_stream(GPU, side):
        assert probe.stream(GPU) == side.ptr


@pytest.mark.parametrize(
    "kept", ["x", "probe.empty(tvm_ffi.device('cuda'), 3, x)", "tvm_ffi.from_dlpack(x)"]
)
def test_static_tensor_may_outlive_the_interpreter(kept):
    code = f"""
        import sys, tvm_ffi
        from support.fake_runtime import import_cupy
        probe, x = tvm_ffi.load_module(sys.argv[1]), import_cupy()[0].empty(4, "f4")
        probe.keep({kept})
        print(probe.kept().device)
    """
    assert run_python(code, PROBE, env={"PYTHONPATH": os.environ["PYTHONPATH"]}) == "cuda:0\n"
