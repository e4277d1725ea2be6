"""Stand-ins for CuPy and JAX, with the parts of their public interfaces that a call uses.

Their "device" memory is NumPy's. Each logs what would order work on a real GPU. The real CuPy runs
in `make clients-cupy`.
"""

import contextlib
import itertools
from types import SimpleNamespace as Namespace

import numpy as np

from support.device_arrays import CUDA, DeviceArray, relabel, strides_in


def _on_host(producer, stream):
    """A NumPy array on the memory of a tensor that claims to be on a GPU."""
    capsule = relabel(producer.__dlpack__(stream=stream, max_version=(1, 0)), (1, 0))
    exporter = Namespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
    return np.from_dlpack(exporter)


def make_cupy():
    """`streams` holds each device's current stream, and `allocated` what `empty` has made."""
    cupy = Namespace(streams={0: 300, 1: 301}, allocated=[], device=0)

    class ndarray(DeviceArray):
        def __init__(self, host, device_id=0):
            super().__init__(host, (10 if cupy.cuda.runtime.is_hip else CUDA, device_id))
            self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
            self.data = Namespace(ptr=host.ctypes.data, device_id=device_id)

        def __dlpack__(self, **options):
            """As in CuPy, the strides are divided as unsigned numbers."""
            capsule = super().__dlpack__(**options)
            strides = strides_in(capsule)
            strides[:] = [step % 2**64 // self.host.itemsize for step in self.strides]
            return capsule

    @contextlib.contextmanager
    def on_device(device_id):
        before, cupy.device = cupy.device, device_id
        try:
            yield
        finally:
            cupy.device = before

    def empty(shape, dtype):
        cupy.allocated.append(ndarray(np.empty(shape, dtype), cupy.device))
        return cupy.allocated[-1]

    def from_dlpack(producer):
        device_id = producer.__dlpack_device__()[1]
        return ndarray(_on_host(producer, cupy.streams[device_id] or 1), device_id)

    class Stream:
        """As in CuPy 13, which has no `__cuda_stream__`."""

        def __init__(self, ptr):
            self.ptr = ptr

    cupy.ndarray, cupy.empty, cupy.from_dlpack = ndarray, empty, from_dlpack
    cupy.cuda = Namespace(
        Device=on_device,
        Stream=Stream,
        get_current_stream=lambda device_id: Stream(cupy.streams[device_id]),
        runtime=Namespace(is_hip=False),
    )
    return cupy


def make_jax():
    """As in XLA, each device hands out four streams in turn: device n has 400 + 10 n and on.

    `log` lists the allocations. As in JAX, `empty` fills its array with zeros, later and on another
    stream. `pending` lists the arrays that nothing has waited for yet.
    """
    jax = Namespace(log=[], pending=[])
    streams = [itertools.cycle(range(400 + 10 * n, 404 + 10 * n)) for n in range(2)]

    class ArrayImpl(DeviceArray):
        __module__ = "jaxlib._jax"

        def __init__(self, host, device_id=0):
            super().__init__(host, (CUDA, device_id))
            self.dtype = host.dtype

        def __dlpack__(self, *, stream=None, **_):
            # It exports the form before 1.0, which cannot say that the array is immutable.
            return super().__dlpack__(stream=stream)

        def block_until_ready(self):
            jax.pending[:] = [each for each in jax.pending if each is not self]
            return self

    def device(number):
        return Namespace(
            local_hardware_id=number, get_stream_for_external_ready_events=streams[number].__next__
        )

    def narrow(dtype):
        return np.dtype(dtype.replace("64", "32"))

    def empty(shape, dtype, *, device):
        jax.log.append("allocate")
        jax.pending.append(ArrayImpl(np.zeros(shape, narrow(dtype)), device.local_hardware_id))
        return jax.pending[-1]

    def from_dlpack(producer):
        device_id = producer.__dlpack_device__()[1]
        return ArrayImpl(_on_host(producer, next(streams[device_id])), device_id)

    jax.Array, jax.local_devices = ArrayImpl, lambda backend: [device(0), device(1)]
    jax.numpy, jax.dtypes = Namespace(empty=empty), Namespace(canonicalize_dtype=narrow)
    jax.dlpack = Namespace(from_dlpack=from_dlpack)
    return jax
