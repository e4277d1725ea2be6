"""Arrays that claim to be on a GPU and lie in NumPy's memory, for tests without one."""

import ctypes

CUDA, ROCM = 2, 10
# Where the DLDevice lies in each kind of capsule.
_DEVICE_OFFSET = {b"dltensor": 8, b"dltensor_versioned": 40}
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def relabel(capsule, device):
    """Change the device that a DLPack capsule names."""
    name = _name(capsule)
    (ctypes.c_int32 * 2).from_address(_pointer(capsule, name) + _DEVICE_OFFSET[name])[:] = device
    return capsule


def strides_in(capsule):
    """The strides that a DLPack capsule has, to be changed."""
    name = _name(capsule)
    device = _pointer(capsule, name) + _DEVICE_OFFSET[name]
    rank = ctypes.c_int32.from_address(device + 8).value
    return (ctypes.c_int64 * rank).from_address(ctypes.c_int64.from_address(device + 24).value)


class DeviceArray:
    """Has the DLPack protocol and nothing else. `streams` lists what its consumers asked for."""

    def __init__(self, host, device=(CUDA, 0)):
        self.host, self.where, self.streams = host, device, []

    def __dlpack_device__(self):
        return self.where

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.streams.append(stream)
        return relabel(self.host.__dlpack__(max_version=max_version), self.where)
