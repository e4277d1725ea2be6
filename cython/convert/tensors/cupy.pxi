# CuPy's arrays, read from their attributes.

# From NumPy's dtypes, which CuPy uses, to ours.
cdef dict cupy_dtypes = {}
cdef enum:
    CUPY_MOST_AXES = 64


cdef TVMFFIObject* lend_cupy(object value, Framework cupy, Frame* frame) except? NULL:
    """NULL unless the call can run on CuPy's stream. Its `__dlpack__` would ask the driver."""
    cdef int64_t shape[CUPY_MOST_AXES]
    cdef int64_t strides[CUPY_MOST_AXES]
    cdef Py_ssize_t axis
    cdef tuple extents = value.shape, steps = value.strides
    memory = value.data
    cdef DLDevice device = DLDevice(kDLCUDA, memory.device_id)
    if len(extents) > CUPY_MOST_AXES:
        return NULL
    if takes_proposal(frame, device):
        cuda = _sys.modules["cupy"].cuda
        if cuda.runtime.is_hip:
            device.device_type = kDLROCM
        propose_stream(
            frame, device, <void*><uintptr_t>cuda.get_current_stream(device.device_id).ptr, cupy)
        frame.flags |= DIRECT_STREAM
        # One array stands for all, as it is their stream that another has to wait for.
        note_early_array(frame, value)
    elif (frame.flags & (DIRECT_STREAM | SETTLED_STREAM) != DIRECT_STREAM
          or frame.device.device_id != device.device_id):
        return NULL
    foreign = value.dtype
    if (element := cupy_dtypes.get(foreign)) is None:
        try:
            element = cupy_dtypes.setdefault(foreign, dtype_from_numpy(foreign))
        except ValueError:
            return NULL
    if parsed(element).bits % 8 != 0:
        return NULL
    for axis in range(len(extents)):
        shape[axis], strides[axis] = extents[axis], steps[axis]
    cdef TensorLoan* loan = lend_strided(
        value, <char*><uintptr_t>memory.ptr, len(extents), shape, strides, parsed(element), False)
    loan.tensor.device = frame.device
    return &loan.header


@cython.final
cdef class CuPyFramework(Framework):
    cdef TVMFFIObject* lend(self, value, Frame* frame) except? NULL:
        if frame.framework == NULL:
            frame.framework = <PyObject*>self
        return lend_cupy(value, self, frame)

    cdef void correct_export(self, DLTensor* tensor) noexcept:
        """CuPy divides a negative stride by the element's size as if it had no sign."""
        cdef int64_t size = tensor.dtype.bits // 8
        cdef int32_t axis
        for axis in range(tensor.ndim if size > 1 else 0):
            tensor.strides[axis] = <int64_t>(<uint64_t>tensor.strides[axis] * size) // size

    cdef object empty(self, DLTensor* like):
        return empty_from_hooks(self.hooks, like)


cdef Framework cupy_framework(object cls):
    if not derives_from(cls, "cupy", "ndarray"):
        return None
    cdef Framework made = CuPyFramework()
    made.hooks = framework_hooks("cupy")
    made.allocator = <DLPackManagedTensorAllocator>allocate_with_cupy
    return made


cdef int allocate_with_cupy(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                            AllocatorFailure fail) noexcept nogil:
    return request_allocation(Allocation("cupy", like, out), context, fail)


cdef inline bint is_cupy_stream_class(object cls) except -1:
    """Before CuPy 14 they have no `__cuda_stream__`."""
    return (derives_from(cls, "cupy.cuda", "Stream")
            or derives_from(cls, "cupy.cuda", "ExternalStream"))
