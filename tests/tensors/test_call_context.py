"""A kernel sees its caller's stream and allocator, and both are restored after it.

The tensors belong to a producer with DLPack's exchange table, or to stand-ins for CuPy and JAX.
"""

import ctypes
import gc
import sys
import sysconfig
import threading
import timeit
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import tvm_ffi
from support.device_arrays import CUDA, ROCM, DeviceArray, relabel
from support.frameworks import make_cupy, make_jax
from support.kernels import declared
from support.native import build_library
from support.process import run_python
from tvm_ffi._frameworks import cuda

GPU, OTHER_GPU = tvm_ffi.device("cuda:0"), tvm_ffi.device("cuda:1")
NESTINGS = {
    "bare": lambda x: x,
    "list": lambda x: [1, x],
    "tuple": lambda x: (x,),
    "dict": lambda x: {"a": x},
    "deep": lambda x: [[], {"a": (None, [x])}],
}
nestings = pytest.mark.parametrize("nest", NESTINGS.values(), ids=NESTINGS)


@pytest.fixture(scope="module")
def probe():
    return tvm_ffi.load_module(build_library("tensors/context_probe.cc"))


@pytest.fixture(params=[1, 0], ids=["with-view", "without-view"])
def producer(request):
    """A new tensor class. The table's one optional entry is there or not."""

    class Produced:
        def __init__(self, device=(CUDA, 0), size=4):
            self.host, self.device = np.arange(size, dtype=np.float32), device
            self.view = relabel(self.host.__dlpack__(max_version=(1, 3)), device)

        def export(self):
            return relabel(self.host.__dlpack__(max_version=(1, 3)), self.device)

        @classmethod
        def current_stream(cls, device):
            return cls.streams[device]

        @classmethod
        def allocate(cls, size, device):
            made = cls(device, size)
            cls.allocated.append(weakref.ref(made.host))
            return made.export()

        @classmethod
        def adopt(cls, capsule):
            tensor = tvm_ffi.from_dlpack(capsule)
            adopted = cls(tensor.__dlpack_device__())
            memory = (ctypes.c_float * tensor.numel()).from_address(tensor.data_ptr())
            memory.owner, adopted.host = tensor, np.ctypeslib.as_array(memory)
            return adopted

    path = build_library(
        "tensors/exchange_producer.c", flags=[f"-I{sysconfig.get_path('include')}"]
    )
    table = ctypes.PyDLL(path).exchange_table
    table.restype = ctypes.py_object
    Produced.__dlpack_c_exchange_api__ = table(ctypes.py_object(Produced), request.param)
    Produced.streams = {(CUDA, 0): 100, (CUDA, 1): 101, (ROCM, 0): 200}
    Produced.allocated = []
    return Produced


@pytest.fixture
def waits(monkeypatch):
    """The streams that the driver is asked to wait for."""
    log = []
    monkeypatch.setattr(cuda, "synchronize", lambda device, stream: log.append(stream))
    return log


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", make_cupy())
    monkeypatch.setitem(sys.modules, "cupy.cuda", sys.modules["cupy"].cuda)
    return sys.modules["cupy"]


@pytest.fixture
def jax(monkeypatch, waits):
    monkeypatch.setitem(sys.modules, "jax", make_jax())
    monkeypatch.setitem(sys.modules, "jax.dlpack", sys.modules["jax"].dlpack)
    sys.modules["jax"].log = waits
    return sys.modules["jax"]


@pytest.fixture(autouse=True)
def leaves_no_context(probe):
    yield
    assert (probe.stream(GPU), probe.stream(OTHER_GPU), probe.has_allocator()) == (0, 0, False)


@nestings
def test_kernel_sees_the_stream_that_is_current_at_each_call(nest, probe, producer):
    x = nest(producer())
    for stream in (100, 2**47 + 8, 0):
        producer.streams[CUDA, 0] = stream
        with tvm_ffi.use_raw_stream(GPU, 7):
            assert (probe.stream(GPU, x), probe.stream(GPU)) == (stream, 7)


def test_constructor_sees_its_tensors_stream_and_allocator(probe, producer):
    seen = []

    def construct(x):
        seen.append((probe.stream(GPU), probe.has_allocator()))
        return tvm_ffi.Array([x])

    made = tvm_ffi.Array.__new__(tvm_ffi.Array)
    made.__init_handle_by_constructor__(tvm_ffi.convert(construct), producer())
    assert (seen, len(made)) == ([(100, True)], 1)


def test_first_tensor_off_the_cpu_chooses_the_device(probe, producer):
    args = producer((1, 0)), np.ones(2), producer((CUDA, 1))
    assert (probe.stream(OTHER_GPU, *args), probe.stream(GPU, *args)) == (101, 0)
    assert probe.stream("rocm:0", producer((ROCM, 0))) == 200


@nestings
def test_results_come_from_the_callers_framework(nest, probe, producer):
    result = probe.empty(GPU, 3, nest(producer()))
    assert (type(result), result.device, result.host.tolist()) == (producer, (CUDA, 0), [0, 1, 2])
    (memory,) = producer.allocated
    assert memory().ctypes.data == result.host.ctypes.data
    del result
    gc.collect()
    assert memory() is None


def test_returned_container_keeps_the_framework_and_the_stream(probe, producer):
    result = probe.nested(GPU, 3, producer())
    ways = [result["out"][0], result.get("out")[-1], *result["out"], *next(iter(result.values()))]
    assert {type(tensor) for tensor in ways} == {producer}
    assert probe.stream(GPU, result) == probe.stream(GPU, result["out"]) == 100
    assert type(probe.empty(GPU, 1, result)) is producer


@nestings
def test_context_is_restored_after_every_kind_of_error(nest, probe, producer):
    x = nest(producer())

    def interrupt():
        raise KeyboardInterrupt

    with tvm_ffi.use_raw_stream(GPU, 7):
        for error, message, call in [
            (ValueError, "the kernel failed", lambda: probe.fail(x)),
            (KeyboardInterrupt, None, lambda: probe.within(interrupt, x)),
            (BufferError, None, lambda: probe.echo(x, np.array(["text"]))),
            (MemoryError, "pool is empty", lambda: probe.empty(GPU, 2**60, x)),
        ]:
            with pytest.raises(error, match=message):
                call()
            assert (probe.stream(GPU), probe.has_allocator()) == (7, False)


def test_producer_that_cannot_name_its_stream_fails_the_call(probe, producer):
    with pytest.raises(BufferError, match=r"argument #1.*current stream") as caught:
        probe.stream(GPU, producer((CUDA, 5)))
    assert isinstance(caught.value.__cause__, KeyError)


def test_result_that_the_producer_refuses_stays_a_tensor(probe, producer):
    producer.adopt = lambda capsule: tvm_ffi.from_dlpack(capsule).no_such_attribute
    result = probe.empty(GPU, 3, producer())
    assert isinstance(result, tvm_ffi.Tensor)
    assert result.data_ptr() == producer.allocated[0]().ctypes.data
    del result
    assert producer.allocated[0]() is None


def test_nested_calls_inherit_the_context_and_give_it_back(probe, producer):
    def callback():
        inherited = probe.stream(GPU), probe.has_allocator()
        producer.streams[CUDA, 0] = 300
        return [*inherited, probe.stream(GPU, producer()), probe.stream(GPU)]

    assert list(probe.within(callback, producer())) == [100, True, 300, 100]


def test_context_belongs_to_one_thread(probe, producer):
    seen = []

    def look_from_another_thread():
        thread = threading.Thread(
            target=lambda: seen.extend([probe.stream(GPU), probe.has_allocator()])
        )
        thread.start()
        thread.join()

    probe.within(look_from_another_thread, producer())
    assert seen == [0, False]


def test_kept_tensor_owns_its_memory(probe, producer):
    x = producer(size=5)
    memory = weakref.ref(x.host)
    probe.keep(x)
    del x
    probe.echo(producer(size=9))
    gc.collect()
    kept = probe.kept()
    assert (kept.shape, kept.device, kept.data_ptr()) == ((5,), GPU, memory().ctypes.data)
    del kept
    probe.keep(None)
    gc.collect()
    assert memory() is None


def test_device_result_without_a_framework_says_what_to_pass(probe):
    with pytest.raises(RuntimeError, match="Pass the function a tensor from the framework"):
        probe.empty(GPU, 3)


@nestings
def test_env_stream_hook_supplies_the_stream(nest, probe):
    class Hooked(DeviceArray):
        def __tvm_ffi_env_stream__(self):
            return 55

    x = Hooked(np.ones(2), (CUDA, 1))
    assert probe.stream(OTHER_GPU, nest(x)) == 55
    assert x.streams in ([55], [-1])


def test_plain_dlpack_array_is_told_which_stream_will_read_it(probe, producer):
    x = DeviceArray(np.ones(2))
    assert probe.stream(GPU, x) == 0
    with tvm_ffi.use_raw_stream(GPU, 7):
        assert probe.stream(GPU, x) == 7
    assert probe.stream(GPU, producer(), x) == probe.stream(GPU, x, producer()) == 100
    # DLPack spells the default stream None or 1, never 0.
    assert x.streams[0] in (None, 1)
    assert x.streams[1:3] == [7, 100]
    assert x.streams[-1] == 100


def test_stream_contexts_nest_per_device_and_unwind(probe):
    with tvm_ffi.use_raw_stream(GPU, 7) as context:
        assert isinstance(context, tvm_ffi.StreamContext)
        with tvm_ffi.StreamContext(OTHER_GPU, 8), tvm_ffi.use_raw_stream(GPU, ctypes.c_void_p(9)):
            assert (probe.stream(GPU), tvm_ffi.get_raw_stream(OTHER_GPU)) == (9, 8)
        with pytest.raises(ValueError, match="failed"), tvm_ffi.use_raw_stream(GPU, 10):
            probe.fail()
        with context:
            pass
        assert tvm_ffi.get_raw_stream(GPU) == 7
    with pytest.raises(ValueError, match=r"an address.*got '7'"):
        tvm_ffi.use_raw_stream(GPU, "7")


def test_stream_objects_pass_as_their_address(probe):
    class Stream:
        def __cuda_stream__(self):
            return 0, 77

    assert probe.address(Stream()) == 77
    with tvm_ffi.use_raw_stream(GPU, Stream()):
        assert probe.stream(GPU) == 77
    driver = pytest.importorskip("cuda.bindings.driver")
    assert probe.address(driver.CUstream(78)) == 78


def test_use_torch_stream_follows_the_context_that_it_enters(probe, monkeypatch):
    torch = pytest.importorskip("torch")
    stream = SimpleNamespace(device=torch.device("cuda:1"), cuda_stream=0)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: stream)

    class SideStream:
        def __enter__(self):
            stream.cuda_stream = 88

        def __exit__(self, *_):
            stream.cuda_stream = 0

    with pytest.raises(ValueError, match="failed"), tvm_ffi.use_torch_stream(SideStream()):
        assert (probe.stream(OTHER_GPU), probe.stream(GPU)) == (88, 0)
        probe.fail()
    assert stream.cuda_stream == 0


@nestings
def test_torch_allocates_the_results_of_its_callers(nest, probe):
    torch = pytest.importorskip("torch")
    result = probe.empty("cpu", 3, nest(torch.ones(2)))
    assert (type(result), result.shape) == (torch.Tensor, (3,))
    assert probe.has_allocator(nest(torch.ones(2)))


@nestings
def test_cupy_brings_its_stream_and_allocator_without_a_wait(nest, probe, cupy):
    x, y = cupy.ndarray(np.ones(2), 1), cupy.ndarray(np.ones(2), 1)
    for stream in (301, 0):
        cupy.streams[1] = stream
        with tvm_ffi.use_raw_stream(OTHER_GPU, 7):
            assert probe.stream(OTHER_GPU, nest(x), y) == stream
    result = probe.empty(OTHER_GPU, 3, nest(x))
    (allocated,) = cupy.allocated
    assert (type(result), result.shape, result.data) == (cupy.ndarray, (3,), allocated.data)
    assert (allocated.data.device_id, cupy.device) == (1, 0)
    # A wait for another stream would break the capture of a graph.
    assert (x.streams, y.streams, allocated.streams) == ([], [], [])
    assert type(probe.nested(OTHER_GPU, 3, nest(x))["out"][0]) is cupy.ndarray


@pytest.mark.parametrize("is_hip", [False, True], ids=["cuda", "hip"])
@pytest.mark.parametrize(
    "host",
    [np.ones((4, 6), "f2")[1:, ::-2], np.array(True), np.ones((0, 3), "u8"), np.ones(3, "c8")],
    ids=["strided", "0-d", "empty", "complex"],
)
def test_cupy_array_arrives_as_its_own_export_describes_it(host, is_hip, probe, cupy):
    cupy.cuda.runtime.is_hip = is_hip
    x = cupy.ndarray(host, 1)
    probe.keep(x)
    kept, exported = probe.kept(), tvm_ffi.from_dlpack(x)
    assert x.streams == [0 if is_hip else 1]
    # An empty array's strides mean nothing, and NumPy's releases export different ones.
    for part in ("shape", "dtype", "device", *(["strides"] if host.size else [])):
        assert getattr(kept, part) == getattr(exported, part)
    assert kept.data_ptr() == exported.data_ptr()
    alive = weakref.ref(x)
    del x, exported
    assert alive() is not None
    del kept
    probe.keep(None)
    assert alive() is None


def test_cupy_errors_are_reported_and_leave_no_context(probe, cupy):
    x = cupy.ndarray(np.ones(2))
    with pytest.raises(ValueError, match="the kernel failed"):
        probe.fail([x])
    with pytest.raises(MemoryError):
        probe.empty(GPU, 2**55, x)
    with pytest.raises(RuntimeError, match="CuPy cannot allocate a tensor on opencl"):
        probe.empty("opencl", 1, x)
    with pytest.raises(BufferError, match="only supports"):
        probe.echo(cupy.ndarray(np.array(["text"])))
    assert isinstance(probe.empty("cpu", 3, x), tvm_ffi.Tensor)


@pytest.mark.parametrize("order", [1, -1], ids=["table-last", "table-first"])
@nestings
def test_other_arrays_wait_for_the_stream_of_a_table(order, nest, probe, producer, cupy, jax):
    others = [DeviceArray(np.ones(2)), cupy.ndarray(np.ones(2)), jax.Array(np.ones(2))]
    args = [*others, nest(producer())][::order]
    assert probe.stream(GPU, *args) == 100
    assert [x.streams[-1] for x in others] == [100] * 3
    assert type(probe.empty(GPU, 1, *args)) is producer


def test_without_a_table_the_first_framework_on_a_device_leads(probe, cupy, jax):
    plain, from_jax = DeviceArray(np.ones(2)), jax.Array(np.ones(2))
    from_cupy, elsewhere = cupy.ndarray(np.ones(2)), cupy.ndarray(np.ones(2), 1)
    assert probe.stream(GPU, plain, from_cupy, from_jax, elsewhere) == 300
    assert [x.streams[-1] for x in (plain, from_jax, elsewhere)] == [300, 300, 1]
    assert type(probe.empty(GPU, 1, from_cupy, from_jax)) is cupy.ndarray
    assert probe.stream(GPU, from_jax, from_cupy) == from_cupy.streams[-1] == from_jax.streams[-1]
    assert type(probe.empty(GPU, 1, from_jax, from_cupy)) is jax.Array


@nestings
def test_jax_call_waits_for_the_very_stream_that_its_kernel_used(nest, probe, jax):
    x = jax.Array(np.ones(2), 1)
    used = [probe.stream(OTHER_GPU, nest(x)) for _ in range(3)]
    assert used == x.streams == jax.log == [410, 411, 412]
    jax.log.clear()
    result = probe.empty(OTHER_GPU, 3, nest(x), x)
    assert (type(result), result.host.shape, result.where) == (jax.Array, (3,), (CUDA, 1))
    probe.within(lambda: jax.log.append("kernel"), nest(x))
    with pytest.raises(ValueError, match="the kernel failed"):
        probe.fail(nest(x))
    assert jax.log == ["allocate", 413, "kernel", *x.streams[-2:]]
    container = probe.nested(OTHER_GPU, 3, x)
    jax.log.clear()
    assert [probe.stream(OTHER_GPU, container)] == jax.log


def test_zeros_of_jaxs_allocation_cannot_land_after_the_kernel(probe, jax):
    def check(stream):
        assert all(stream in each.streams for each in jax.pending)
        jax.log.append("kernel")

    x = jax.Array(np.ones(2, "f4"), 1)
    assert type(declared().stream(x, check)) is jax.Array
    assert jax.log == ["allocate", "kernel", 410]


def test_result_that_jax_would_narrow_stays_a_tensor(probe, jax):
    result = probe.echo(DeviceArray(np.ones(2, "int64")), jax.Array(np.ones(2, "f4")))
    assert (type(result), result.dtype) == (tvm_ffi.Tensor, "int64")


def test_jax_caller_gets_host_results_too(probe, jax):
    jax.dlpack.from_dlpack = np.from_dlpack
    x = jax.Array(np.ones(2))
    x.where = (1, 0)
    assert probe.empty("cpu", 3, x).shape == (3,)
    assert (jax.log, x.streams) == ([], [None])


def test_from_dlpack_keeps_the_read_only_flag_of_a_tables_export(producer):
    array = producer((1, 0))
    array.host.flags.writeable = False
    assert memoryview(tvm_ffi.from_dlpack(array)).readonly


def test_from_dlpack_tries_the_protocol_if_the_table_refuses(producer):
    class Unusual(producer):
        def __init__(self):
            self.host = np.ones(3)

        def export(self):
            raise BufferError("not through the table")

        view = property(export)

    with pytest.raises(BufferError, match="not through the table"):
        tvm_ffi.from_dlpack(Unusual())
    Unusual.__dlpack__ = lambda self, **options: self.host.__dlpack__(**options)
    assert tvm_ffi.from_dlpack(Unusual()).shape == (3,)


@pytest.mark.parametrize("order", [1, -1])
def test_tensor_on_the_cpu_does_not_take_the_results_from_cupy(order, probe, producer, cupy):
    args = [cupy.ndarray(np.ones(2)), producer((1, 0))][::order]
    assert type(probe.empty(GPU, 1, *args)) is cupy.ndarray


def test_managed_memory_has_its_devices_stream(probe, cupy):
    assert probe.stream(tvm_ffi.Device(13, 0), cupy.ndarray(np.ones(2))) == 300


def test_cupy_13s_streams_pass_as_their_address(probe, cupy):
    assert probe.address(cupy.cuda.Stream(77)) == 77
    with tvm_ffi.use_raw_stream(GPU, cupy.cuda.Stream(78)):
        assert probe.stream(GPU) == 78


@pytest.mark.parametrize("error", [TypeError, BufferError, RuntimeError])
def test_producer_that_refuses_a_stream_is_waited_for(error, probe, waits):
    class Refusing(DeviceArray):
        def __dlpack__(self, **options):
            if "stream" in options:
                raise error("no streams")
            return super().__dlpack__(**options)

    assert (probe.stream(GPU, Refusing(np.ones(2))), waits) == (0, [])
    with tvm_ffi.use_raw_stream(GPU, 7):
        assert (probe.stream(GPU, Refusing(np.ones(2))), waits) == (7, [0])


@pytest.mark.parametrize(
    "host", [np.ones((4, 6), "f2")[1:, ::2], np.ones((2, 3), "c8"), np.array(True)]
)
def test_array_with_only_the_cuda_array_interface_is_read_and_waited_for(
    host, probe, waits, monkeypatch
):
    monkeypatch.setattr(cuda, "_device_of", lambda address: 1)

    class Legacy:
        @property
        def __cuda_array_interface__(self):
            return {**host.__array_interface__, "stream": 9}

    seen = probe.echo(Legacy())
    assert (seen.shape, seen.dtype, seen.device) == (host.shape, host.dtype.name, OTHER_GPU)
    assert seen.strides == tuple(step // host.itemsize for step in host.strides)
    assert (seen.data_ptr(), waits) == (host.ctypes.data, [9])


def test_kept_import_is_not_released_after_the_interpreter_has_gone():
    code = """
        import ctypes, sys, numpy as np, tvm_ffi
        from support.device_arrays import _pointer

        # Like CuPy's, this deleter needs the interpreter.
        deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
        capsule = np.ones(2).__dlpack__(max_version=(1, 0))
        slot = ctypes.c_void_p.from_address(_pointer(capsule, b"dltensor_versioned") + 16)
        slot.value = ctypes.cast(deleter, ctypes.c_void_p).value
        tvm_ffi.load_module(sys.argv[1]).keep(tvm_ffi.from_dlpack(capsule))
    """
    assert run_python(code, build_library("tensors/context_probe.cc")) == ""


def test_returned_container_is_looked_through_once(probe, producer):
    items = probe.echo([[1.5]] * 100_000 + [producer()])

    def seconds(calls):
        return timeit.timeit(lambda: probe.stream(GPU, items), number=calls)

    first = seconds(1)
    assert probe.stream(GPU, items) == 100
    assert min(seconds(5) for _ in range(5)) < first


def test_use_torch_stream_follows_torchs_accelerator(probe, monkeypatch):
    torch = pytest.importorskip("torch", minversion="2.6")
    stream = SimpleNamespace(device=torch.device("xpu:0"), sycl_queue=99)
    placed = SimpleNamespace(__dlpack_device__=lambda: (14, 2))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("xpu"))
    monkeypatch.setattr(torch.xpu, "current_stream", lambda: stream)
    monkeypatch.setattr(torch, "empty", lambda *_, device: placed)
    with tvm_ffi.use_torch_stream():
        assert probe.stream(tvm_ffi.Device(14, 2)) == 99


def test_torchs_cuda_is_rocm_in_a_build_for_it(probe, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.version, "hip", "6.0")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    assert probe.echo(torch.device("cuda")) == tvm_ffi.device("rocm:1")
