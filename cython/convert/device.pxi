# Devices, and the stream that this thread uses on each.

@cython.binding(False)
@cython.embedsignature(True)
cdef class Device:
    """A device, given as `Device("cuda:1")`, `Device("cuda", 1)` or `Device(2, 1)`."""

    cdef DLDevice value

    _DEVICE_TYPE_TO_NAME = {
        1: "cpu", 2: "cuda", 3: "cuda_host", 4: "opencl", 7: "vulkan", 8: "metal", 9: "vpi",
        10: "rocm", 11: "rocm_host", 12: "ext_dev", 13: "cuda_managed", 14: "oneapi",
        15: "webgpu", 16: "hexagon", 17: "maia", 18: "trn", 19: "tpu", 20: "tpu_host", 21: "ascend",
    }
    _DEVICE_NAME_TO_TYPE = {
        **dict(map(reversed, _DEVICE_TYPE_TO_NAME.items())), "mps": 8, "xpu": 14, "wgpu": 15,
        # TileLang's copy of TVM passes the names of targets, which parsed up to 0.1.12.
        "c": 1, "llvm": 1, "test": 1, "nvptx": 2, "cl": 4,
    }

    def __init__(self, device_type, index=None):
        if isinstance(device_type, str):
            name, colon, number = device_type.strip().partition(" ")[0].partition(":")
            if name not in self._DEVICE_NAME_TO_TYPE or colon and not number.isdecimal():
                raise ValueError(f"{device_type!r} is not a device: expected a name such as "
                                 "'cpu', or a name and an index such as 'cuda:0'")
            device_type = self._DEVICE_NAME_TO_TYPE[name]
            index = int(number) if colon else index
        if not hasattr(index, "__index__") and hasattr(index, "item"):
            index = index.item()
        self.value = native_device(device_type, 0 if index is None else index)

    @property
    def type(self):
        """The name of the kind of device, such as "cuda"."""
        return self.__device_type_name__()

    @property
    def index(self):
        """Which device of that kind."""
        return self.value.device_id

    def dlpack_device_type(self):
        """The number of the kind of device, as in DLDeviceType."""
        return <int>self.value.device_type

    def __device_type_name__(self):
        number = <int>self.value.device_type
        return self._DEVICE_TYPE_TO_NAME.get(number) or f"device_type_{number}"

    def __eq__(self, other):
        if not isinstance(other, Device):
            return NotImplemented
        return memcmp(&self.value, &(<Device>other).value, sizeof(DLDevice)) == 0

    def __hash__(self):
        return hash((<int>self.value.device_type, self.value.device_id))

    def __str__(self):
        return f"{self.type}:{self.index}"

    def __repr__(self):
        return f"device(type={self.type!r}, index={self.index})"

    def __reduce__(self):
        return (_create_device_from_tuple, (type(self), <int>self.value.device_type, self.index),
                getattr(self, "__dict__", None) or None)


drop_derived_comparisons(Device)
cdef list device_classes = [Device]


cdef DLDevice native_device(device_type, index) except *:
    cdef int32_t number = _operator.index(device_type)
    return DLDevice(<DLDeviceType>number, _operator.index(index))


cdef Device new_device(cls, DLDevice value):
    cdef Device made = (<object>Device).__new__(cls)
    made.value = value
    return made


cdef inline Device device_of(DLDevice value):
    return new_device(device_classes[0], value)


def _create_device_from_tuple(cls, device_type, device_id):
    """Stored pickles name this function."""
    return new_device(cls, native_device(device_type, device_id))


def _set_class_device(cls):
    """Choose the subclass of Device that later results have."""
    if not (isinstance(cls, type) and PyType_IsSubtype(<PyTypeObject*>cls, <PyTypeObject*>Device)):
        raise TypeError(f"expected a subclass of Device, got {cls!r}")
    device_classes[0] = cls


def device(device_type, index=None):
    """A device, given as `device("cuda:1")`, `device("cuda", 1)` or `device(2, 1)`."""
    return device_classes[0](device_type, index)


def _env_get_current_stream(int32_t device_type, int32_t device_id):
    """This thread's stream on a device, or 0."""
    return <uintptr_t>TVMFFIEnvGetStream(device_type, device_id)


def _env_set_current_stream(int32_t device_type, int32_t device_id, stream):
    """Set this thread's stream on a device, and return the previous one."""
    cdef void* previous = NULL
    check(TVMFFIEnvSetStream(device_type, device_id, address_of(stream), &previous))
    return <uintptr_t>previous
