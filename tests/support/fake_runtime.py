"""Runs the real CuPy without a GPU, by replacing only its calls of the CUDA runtime.

CuPy makes them all through one Cython module, and its other modules take their pointers from that
one's `__pyx_capi__` when they are imported. "Device" memory is the heap's, so CPU code can use it.
"""

import ctypes
import importlib
import itertools
import sys
from ctypes import c_int, c_size_t, c_ssize_t, c_uint, c_void_p, py_object

_DEVICE_MEMORY, _MANAGED_MEMORY = 2, 3
_C_TYPES = {
    "int": c_int,
    "unsigned int": c_uint,
    "intptr_t": c_ssize_t,
    "size_t": c_size_t,
    "PyObject *": py_object,
}
_name_of = ctypes.PYFUNCTYPE(c_void_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_void_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class Runtime:
    """Two devices. `log` lists each call that would order work between streams, or wait."""

    def __init__(self, module):
        self.log, self._module, self._device, self._blocks = [], module, 0, {}
        self._handles, self._events = itertools.count(0x1000, 8), {}

    def getDeviceCount(self):
        return 2

    def getDevice(self):
        return self._device

    def setDevice(self, device):
        self._device = device

    def malloc(self, size, kind=_DEVICE_MEMORY):
        block = ctypes.create_string_buffer(size)
        self._blocks[ctypes.addressof(block)] = block, self._device, kind
        return ctypes.addressof(block)

    def mallocManaged(self, size):
        return self.malloc(size, _MANAGED_MEMORY)

    def free(self, address):
        del self._blocks[address]

    def _owner(self, address):
        for start, (block, device, kind) in self._blocks.items():
            if 0 <= address - start < len(block):
                return device, kind
        return -2, 0  # what CUDA says of memory that it does not know

    def pointerGetMemoryType(self, address):
        return self._owner(address)[1]

    def pointerGetAttributes(self, address):
        device, kind = self._owner(address)
        return self._module.PointerAttributes(device, address, 0, kind)

    def streamCreate(self, *_):
        return next(self._handles)

    def streamDestroy(self, *_):
        pass

    streamCreateWithFlags = streamCreateWithPriority = eventCreateWithFlags = streamCreate
    eventDestroy = _ensure_context = streamDestroy

    def streamIsCapturing(self, stream):
        return False

    def eventRecord(self, event, stream):
        self._events[event] = stream

    def streamWaitEvent(self, stream, event):
        self.log.append((stream, "waits for", self._events[event]))

    def streamSynchronize(self, stream):
        self.log.append(("the host", "waits for", stream))


def _replacement(capsule, function):
    """A capsule of the same C signature, which calls `function` with the required arguments."""
    result, _, listed = ctypes.string_at(_name_of(capsule)).decode().rstrip(")").partition("(")
    words = [word for word in listed.split(", ") if word != "void"]
    required = [_C_TYPES[word] for word in words if word in _C_TYPES]
    entry = ctypes.PYFUNCTYPE(_C_TYPES.get(result.strip(), py_object), *required)(function)
    # CuPy frees its memory while the interpreter exits.
    ctypes.pythonapi.Py_IncRef(py_object((entry, capsule)))
    return _capsule(ctypes.cast(entry, c_void_p), _name_of(capsule), None)


def import_cupy():
    """CuPy, and the Runtime under it."""
    assert "cupy" not in sys.modules
    module = importlib.import_module("cupy_backends.cuda.api.runtime")
    runtime = Runtime(module)
    for name, capsule in module.__pyx_capi__.items():
        if function := getattr(runtime, name, None):
            module.__pyx_capi__[name] = _replacement(capsule, function)
            setattr(module, name, function)
    return importlib.import_module("cupy"), runtime
