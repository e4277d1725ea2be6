# The Tensor class, and the ways out of it: DLPack and the buffer protocol.
#
# A *view* is a Tensor that stands for a DLTensor pointer, and has no handle.

# By a view's address: a Tensor with a copy of the description, and whatever is known to keep the
# memory alive.
cdef dict views = {}

cdef dict buffer_formats = {
    "bool": b"?", "int8": b"b", "int16": b"h", "int32": b"i", "int64": b"l", "uint8": b"B",
    "uint16": b"H", "uint32": b"I", "uint64": b"L", "float16": b"e", "float32": b"f",
    "float64": b"d", "complex64": b"Zf", "complex128": b"Zd",
}


cdef struct BufferExport:
    TVMFFIObject* tensor
    # The extents follow, and then the strides in bytes.


@cython.final
@cython.no_gc
cdef class Layout:
    """Holds a native tensor while its description is read."""

    cdef TVMFFIObject* handle
    cdef DLTensor* tensor

    def __dealloc__(self):
        TVMFFIObjectDecRef(self.handle)

    cdef tuple shape(self):
        return tuple_of(self.tensor.shape, self.tensor.ndim)

    cdef tuple strides(self):
        if self.tensor.strides != NULL:
            return tuple_of(self.tensor.strides, self.tensor.ndim)
        strides = [1]
        for extent in self.shape()[:0:-1]:
            strides.append(strides[-1] * extent)
        return tuple(strides[::-1][:self.tensor.ndim])

    cdef char* data(self) noexcept:
        return <char*>self.tensor.data + self.tensor.byte_offset


cdef object view_description(Wrapper* wrapper):
    """The Tensor that describes a view, or None."""
    if not wrapper.flags & IS_VIEW or current_handle(wrapper) != NULL:
        return None
    return views.get(<uintptr_t>wrapper, (None,))[0]


cdef Layout layout_of(CObject tensor, bint must_own=False):
    cdef Layout layout = Layout.__new__(Layout)
    description = view_description(as_wrapper(tensor))
    if description is not None:
        if must_own:
            raise BufferError("this Tensor borrows a DLTensor pointer, so it cannot be exported; "
                              "have the native code pass a Tensor")
        tensor = description
    layout.handle = pin_typed(tensor, kTVMFFITensor)
    Retain(layout.handle)
    unpin(<Wrapper*>tensor)
    layout.tensor = TVMFFITensorGetDLTensorPtr(layout.handle)
    return layout


cdef object view_tensor(const DLTensor* tensor, object keeper):
    cdef void* description = NULL
    check(TVMFFITensorCreateUnsafeView((<Wrapper*>missing).handle, tensor, &description))
    viewed = wrap_owned(<TVMFFIObject*>description), keeper
    made = _new_object(_class_of(kTVMFFITensor))
    views[<uintptr_t><void*>made] = viewed
    (<Wrapper*>made).flags |= IS_VIEW
    return made


cdef object seen_on(Layout layout, DLDevice device):
    """The same memory under another device's name."""
    cdef DLTensor renamed = layout.tensor[0]
    cdef void* made = NULL
    renamed.device = device
    check(TVMFFITensorCreateUnsafeView(layout.handle, &renamed, &made))
    return wrap_owned(<TVMFFIObject*>made)


cdef void end_view(Wrapper* view) noexcept:
    """It is empty from now on."""
    cdef PyObject* cls
    cdef PyObject* value
    cdef PyObject* traceback
    PyErr_Fetch(&cls, &value, &traceback)
    views.pop(<uintptr_t>view, None)
    PyErr_Restore(cls, value, traceback)


cdef void delete_unused_capsule(object capsule) noexcept:
    cdef DLManagedTensor* legacy
    cdef DLManagedTensorVersioned* versioned
    if PyCapsule_IsValid(capsule, "dltensor"):
        legacy = <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
        legacy.deleter(legacy)
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        versioned.deleter(versioned)


cdef int export_buffer(Layout layout, Py_buffer* buffer, int flags, bytes format, tuple shape,
                       tuple strides, Py_ssize_t itemsize) except -1:
    cdef Py_ssize_t axis, ndim = len(shape)
    if not is_host_memory(layout.tensor.device):
        raise BufferError(f"this Tensor is on {device_of(layout.tensor.device)}, not on the CPU")
    buffer.readonly = layout.handle.padding == kTVMFFITensorReadOnlyMark
    if buffer.readonly and flags & PyBUF_WRITABLE:
        raise BufferError("this Tensor is read-only")
    buffer.len = product(shape) * itemsize
    cdef BufferExport* export = <BufferExport*>malloc(
        sizeof(BufferExport) + 2 * ndim * sizeof(Py_ssize_t))
    if export == NULL:
        raise MemoryError
    buffer.buf, buffer.itemsize, buffer.ndim = layout.data(), itemsize, ndim
    buffer.format = <char*>format if flags & PyBUF_FORMAT else NULL
    buffer.shape = <Py_ssize_t*>(export + 1)
    buffer.strides = buffer.shape + ndim
    buffer.suboffsets = NULL
    for axis in range(ndim):
        buffer.shape[axis] = shape[axis]
        buffer.strides[axis] = <Py_ssize_t>strides[axis] * itemsize
    for needs, order in ((PyBUF_C_CONTIGUOUS, b"C"), (PyBUF_F_CONTIGUOUS, b"F"),
                         (PyBUF_ANY_CONTIGUOUS, b"A")):
        is_needed = flags & needs == needs or order == b"C" and flags & PyBUF_STRIDES <= PyBUF_ND
        if is_needed and not PyBuffer_IsContiguous(buffer, order[0]):
            free(export)
            raise BufferError("this Tensor is not contiguous")
    if flags & PyBUF_STRIDES != PyBUF_STRIDES:
        buffer.strides = NULL
    if not flags & PyBUF_ND:
        buffer.shape = NULL
        buffer.ndim = 1
    export.tensor = layout.handle
    layout.handle = NULL
    buffer.internal = export
    return 0


cdef void release_buffer(Py_buffer* buffer) noexcept:
    TVMFFIObjectDecRef((<BufferExport*>buffer.internal).tensor)
    free(buffer.internal)


cdef object product(tuple extents):
    size = 1
    for extent in extents:
        size *= extent
    return size


@cython.binding(False)
@cython.embedsignature(True)
cdef class CTensor(CObject):
    @property
    def shape(self):
        """The extents."""
        return layout_of(self).shape()

    @property
    def strides(self):
        """The steps between elements on each axis, in elements."""
        return layout_of(self).strides()

    @property
    def ndim(self):
        """The number of axes."""
        return layout_of(self).tensor.ndim

    @property
    def dtype(self):
        """The type of the elements."""
        return dtype_of(layout_of(self).tensor.dtype)

    @property
    def device(self):
        """Where the memory is."""
        return device_of(layout_of(self).tensor.device)

    def numel(self):
        """The number of elements."""
        return product(layout_of(self).shape())

    def size(self, idx):
        """The extent of one axis. A negative axis counts from the end."""
        shape = layout_of(self).shape()
        if not -len(shape) <= _operator.index(idx) < len(shape):
            raise IndexError(f"axis {idx} is out of range for a tensor of {len(shape)} dimensions")
        return shape[idx]

    def data_ptr(self):
        """The address of the first element."""
        return <uintptr_t>layout_of(self).data()

    def is_contiguous(self):
        """Whether the elements lie in row-major order without gaps."""
        layout = layout_of(self)
        shape, expected = layout.shape(), 1
        for extent, stride in zip(shape[::-1], layout.strides()[::-1]):
            if extent != 1 and stride != expected:
                return 0 in shape
            expected *= extent
        return True

    def __dlpack_device__(self):
        cdef DLDevice device = layout_of(self).tensor.device
        return <int>device.device_type, device.device_id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """Export the memory, or with `copy` a copy of it. This never synchronises a stream."""
        cdef DLManagedTensor* legacy = NULL
        cdef DLManagedTensorVersioned* versioned = NULL
        layout = layout_of(self, True)
        cdef DLDevice own = layout.tensor.device
        cdef DLDevice wanted = own if dl_device is None else native_device(
            dl_device[0], dl_device[1])
        if copy and dl_device is None and is_host_memory(own):
            wanted = DLDevice(kDLCPU, 0)
        is_moved = device_of(wanted) != device_of(own)
        if (is_moved or copy) and not (is_host_memory(own) and wanted.device_type == kDLCPU):
            raise BufferError(f"cannot copy a Tensor from {device_of(own)} to {device_of(wanted)}")
        if is_moved or copy:
            on_cpu = seen_on(layout, wanted)
            layout = layout_of(copy_wrapper(on_cpu) if copy else on_cpu)
        if max_version is None or max_version[0] < 1:
            check(TVMFFITensorToDLPack(layout.handle, &legacy))
            return PyCapsule_New(legacy, "dltensor", delete_unused_capsule)
        check(TVMFFITensorToDLPackVersioned(layout.handle, &versioned))
        if copy:
            versioned.flags |= DLPACK_FLAG_BITMASK_IS_COPIED
        return PyCapsule_New(versioned, "dltensor_versioned", delete_unused_capsule)

    def __array__(self, dtype=None, copy=None):
        """NumPy asks here when the buffer protocol has failed, as it does for bfloat16."""
        numpy = _import_module("numpy")
        element = self.dtype
        if element in buffer_formats:
            return numpy.array(memoryview(self), dtype=dtype, copy=bool(copy) or copy)
        ml_dtypes = _import_module("ml_dtypes")
        if not hasattr(ml_dtypes, element) or element.bits not in (8, 16):
            raise BufferError(f"NumPy has no dtype for {element}")
        bits = numpy.asarray(memoryview(RawBytes(self, element.bits // 8)))
        return numpy.array(bits.view(getattr(ml_dtypes, element)), dtype=dtype, copy=copy)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        layout = layout_of(self, True)
        element = dtype_of(layout.tensor.dtype)
        if element not in buffer_formats:
            raise BufferError(f"the buffer protocol has no format for {element}")
        export_buffer(layout, buffer, flags, buffer_formats[element], layout.shape(),
                      layout.strides(), element.itemsize)
        buffer.obj = self

    def __releasebuffer__(self, Py_buffer* buffer):
        release_buffer(buffer)

    def __repr__(self):
        description = view_description(<Wrapper*>self)
        return CObject.__repr__(self if description is None else description)


class Tensor(CTensor, metaclass=ObjectMeta):
    """An n-dimensional array in the memory of any device. `from_dlpack` makes one."""


@cython.final
cdef class RawBytes:
    """A tensor's memory as unsigned elements of `itemsize` bytes, or with 0 as one run of bytes."""

    cdef CTensor tensor
    cdef int itemsize

    def __cinit__(self, CTensor tensor not None, int itemsize):
        self.tensor, self.itemsize = tensor, itemsize

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        layout = layout_of(self.tensor, True)
        cdef DLDataType element = layout.tensor.dtype
        cdef int bits = element.bits * element.lanes
        if self.itemsize in (1, 2) and bits == 8 * self.itemsize:
            export_buffer(layout, buffer, flags, buffer_formats[f"uint{bits}"], layout.shape(),
                          layout.strides(), self.itemsize)
        elif self.itemsize == 0 and CTensor.is_contiguous(self.tensor):
            size = (product(layout.shape()) * bits + 7) // 8
            export_buffer(layout, buffer, flags, buffer_formats["uint8"], (size,), (1,), 1)
        else:
            raise BufferError("this Tensor's memory cannot be seen as plain bytes")
        buffer.obj = self

    def __releasebuffer__(self, Py_buffer* buffer):
        release_buffer(buffer)


def _tensor_memory(tensor):
    """The bytes of a contiguous tensor in the CPU's memory."""
    return memoryview(RawBytes(tensor, 0))


def from_dlpack(ext_tensor, *, int32_t require_alignment=0, bint require_contiguous=False):
    """A Tensor on the memory of an array, a buffer or a DLPack capsule.

    RuntimeError is raised if the data is not aligned to `require_alignment` bytes, or is not
    contiguous although that is required.
    """
    cdef TVMFFIAny value
    cdef Frame frame
    cdef DLManagedTensorVersioned* managed = NULL
    if PyCapsule_CheckExact(ext_tensor):
        return wrap_owned(import_capsule(ext_tensor, require_alignment, require_contiguous))
    if isinstance(ext_tensor, (bytes, bytearray)):
        ext_tensor = memoryview(ext_tensor)
    try:
        pack_value(<PyObject*>ext_tensor, &value)
    except BufferError:
        # What a table cannot export, `__dlpack__` may. In torch the two are one.
        cls = type(ext_tensor)
        if exchange_table(cls) == NULL or not hasattr(cls, "__dlpack__") or is_torch_tensor(cls):
            raise
        open_frame(&frame)
        SetObject(&value, import_by_protocol(ext_tensor, None, &frame))
    if value.type_index != kTVMFFITensor:
        ReleaseValue(&value)
        raise TypeError("from_dlpack() takes an array with __dlpack__, a buffer or a DLPack "
                        f"capsule, got {name_of_class(type(ext_tensor))}")
    if require_alignment == 0 and not require_contiguous:
        return wrap_owned(value.v_obj)
    cdef int status = TVMFFITensorToDLPackVersioned(value.v_obj, &managed)
    TVMFFIObjectDecRef(value.v_obj)
    check(status)
    return wrap_owned(import_managed(managed, require_alignment, require_contiguous))
