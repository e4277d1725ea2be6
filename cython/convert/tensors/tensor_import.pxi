# From an array of any library to a native tensor on the same memory. Each function returns a new
# reference.

# By NumPy's type number. No bits means that DLPack has no such type, or that it is not built in.
cdef DLDataType numpy_dtypes[24]
cdef int numpy_shifts[24]  # log2 of the bytes
# NumPy still calls a broadcast array writable, and warns if anything writes to it.
cdef unsigned int NUMPY_WARNS_ON_WRITE = 0x80000000U


cdef int list_numpy_dtypes() except -1:
    sizes = [(kDLBool, 0)]
    sizes += [(code, shift) for shift in (0, 1, 2, 3, 3) for code in (kDLInt, kDLUInt)]
    known = dict(enumerate(sizes + [(kDLFloat, 2), (kDLFloat, 3)]))
    known.update({14: (kDLComplex, 3), 15: (kDLComplex, 4), 23: (kDLFloat, 1)})
    for number, (code, shift) in known.items():
        numpy_dtypes[number] = DLDataType(code, 8 << shift, 1)
        numpy_shifts[number] = shift
    return 0


list_numpy_dtypes()


cdef TensorLoan* lend_strided(object owner, char* data, int ndim, const int64_t* shape,
                              const int64_t* byte_strides, DLDataType element,
                              bint read_only) except NULL:
    cdef int64_t size = element.bits // 8
    cdef int axis
    for axis in range(ndim):
        if shape[axis] > 1 and byte_strides[axis] % size != 0 and 0 not in tuple_of(shape, ndim):
            raise BufferError("the array's strides are not whole elements; pass a copy")
    cdef TensorLoan* loan = LendTensor(<PyObject*>owner, ndim, read_only)
    loan.tensor.data, loan.tensor.device, loan.tensor.dtype = data, DLDevice(kDLCPU, 0), element
    for axis in range(ndim):
        loan.tensor.shape[axis] = shape[axis]
        loan.tensor.strides[axis] = byte_strides[axis] // size
    return loan


cdef TensorLoan* lend_unusual_numpy(object value, bint read_only) except NULL:
    cdef PyArrayObject_fields* array = <PyArrayObject_fields*>value
    cdef DLDataType element = DLDataType(0, 0, 0)
    numpy_dtype = <object><PyObject*>array.descr
    if array.descr.byteorder == NPY_OPPBYTE:
        raise BufferError(f"expected a tensor in this machine's byte order, got a "
                          f"{name_of_class(type(value))} of dtype {numpy_dtype}")
    try:
        element = parsed(dtype_from_framework(numpy_dtype))
    except ValueError:
        pass
    if element.bits == 0 or element.bits != 8 * numpy_dtype.itemsize:
        raise BufferError(f"expected a tensor of numbers that DLPack can describe, got a "
                          f"{name_of_class(type(value))} of dtype {numpy_dtype}")
    return lend_strided(value, array.data, array.nd, array.dimensions, array.strides, element,
                        read_only)


cdef inline TensorLoan* lend_numpy "lend_numpy"(PyObject* value, Frame* frame) except NULL:
    cdef PyArrayObject_fields* array = <PyArrayObject_fields*>value
    cdef unsigned int number = array.descr.type_num
    cdef int axis, ndim = array.nd
    cdef bint read_only = (
        array.flags & (NPY_ARRAY_WRITEABLE | NUMPY_WARNS_ON_WRITE) != NPY_ARRAY_WRITEABLE)
    if unlikely(read_only) and frame.depth == 0:
        frame.flags |= GOT_READ_ONLY
    # An aligned array's strides are whole elements, unless those are complex.
    if unlikely(number >= 24 or numpy_dtypes[number].bits == 0
                or numpy_dtypes[number].code == kDLComplex or array.descr.byteorder == NPY_OPPBYTE
                or not array.flags & NPY_ARRAY_ALIGNED):
        return lend_unusual_numpy(<object>value, read_only)
    cdef int shift = numpy_shifts[number]
    cdef TensorLoan* loan = LendTensor(value, ndim, read_only)
    cdef int64_t* shape = loan.tensor.shape
    loan.tensor.data = array.data
    loan.tensor.device = DLDevice(kDLCPU, 0)
    loan.tensor.dtype = numpy_dtypes[number]
    for axis in range(ndim):
        shape[axis] = array.dimensions[axis]
        shape[ndim + axis] = array.strides[axis] >> shift
    return loan


cdef TVMFFIObject* import_buffer(object value, Frame* frame) except NULL:
    view = memoryview(value)
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    letters = view.format.lstrip("@=<")
    for code, known in ((kDLInt, "b h i l q n"), (kDLUInt, "B H I L Q N c"), (kDLFloat, "e f d"),
                        (kDLComplex, "Zf Zd"), (kDLBool, "?")):
        if letters in known.split() and buffer.suboffsets == NULL:
            break
    else:
        raise BufferError(f"expected a tensor of numbers in this machine's byte order, got a "
                          f"{name_of_class(type(value))} of format {view.format!r}")
    if buffer.readonly and frame.depth == 0:
        frame.flags |= GOT_READ_ONLY
    return &lend_strided(
        view, <char*>buffer.buf, buffer.ndim, <int64_t*>buffer.shape, <int64_t*>buffer.strides,
        DLDataType(code, 8 * buffer.itemsize, 1), buffer.readonly).header


cdef int refuse_lazy_torch(object value) except -1:
    """torch leaves these signs for later, and exports the memory as if it had not."""
    for test, cure in (("is_conj", "resolve_conj"), ("is_neg", "resolve_neg")):
        if getattr(value, test)():
            raise BufferError(f"the memory of this torch.Tensor holds other values than it "
                              f"shows; pass tensor.{cure}()")
    return 0


cdef int refuse_export(object value, Framework framework) except -1:
    cause = None if PyErr_Occurred() == NULL else take_exception()
    problem = f"cannot pass this {name_of_class(type(value))}"
    if framework.is_torch:
        problem += f" ({value.dtype}, {value.layout}, on {value.device})"
    if cause is not None:
        restore_exception(<PyObject*>cause)
    return refuse_exchange(problem)


cdef bint may_have_lazy_sign(DLTensor* view) noexcept:
    """Only a complex tensor can, or a part of one, which steps over the other part."""
    cdef int32_t axis
    if view.dtype.code != kDLFloat:
        return view.dtype.code == kDLComplex
    for axis in range(view.ndim if view.strides != NULL else 0):
        if view.shape[axis] > 1 and view.strides[axis] & 1:
            return False
    return True


cdef int check_exchanged(object value, Framework framework, DLTensor* view) except -1:
    if view.ndim < 0 or view.ndim > 0 and view.shape == NULL:
        raise BufferError(f"this {name_of_class(type(value))} exported an invalid shape")
    if view.data == NULL and 0 not in tuple_of(view.shape, view.ndim):
        raise BufferError(f"this {name_of_class(type(value))} has no memory")
    if framework.is_torch and may_have_lazy_sign(view):
        refuse_lazy_torch(value)
    return 0


cdef inline bint has_plain_addresses(DLDevice device) noexcept:
    return device.device_type in (
        kDLCPU, kDLCUDA, kDLCUDAHost, kDLROCM, kDLROCMHost, kDLCUDAManaged)


cdef TensorLoan* lend_exchanged(PyObject* value, Framework framework, Frame* frame) except NULL:
    """The frame holds the only reference."""
    cdef DLTensor view
    cdef int32_t axis
    cdef int64_t row_major = 1
    if unlikely(framework.table.dltensor_from_py_object_no_sync(value, &view) != 0):
        refuse_export(<object>value, framework)
    # A real tensor with adjacent elements has no lazy sign.
    if unlikely(view.data == NULL or view.ndim <= 0 or view.shape == NULL or view.strides == NULL
                or view.strides[view.ndim - 1] != 1 or view.shape[view.ndim - 1] == 1
                or view.dtype.code == kDLComplex):
        check_exchanged(<object>value, framework, &view)
        # That ran Python code, and the view borrows from the tensor.
        if framework.is_torch and framework.table.dltensor_from_py_object_no_sync(value, &view):
            refuse_export(<object>value, framework)
    cdef TensorLoan* loan = LendTensor(value, view.ndim, False)
    loan.framework = <PyObject*>framework
    loan.next, frame.exchanged = frame.exchanged, loan
    loan.tensor.data, loan.tensor.device, loan.tensor.dtype = view.data, view.device, view.dtype
    if unlikely(view.byte_offset != 0):
        if has_plain_addresses(view.device):
            loan.tensor.data = <char*>view.data + view.byte_offset
        else:
            loan.tensor.byte_offset = view.byte_offset
    for axis in range(view.ndim - 1, -1, -1):
        loan.tensor.shape[axis] = view.shape[axis]
        loan.tensor.strides[axis] = view.strides[axis] if view.strides != NULL else row_major
        row_major *= view.shape[axis]
    note_framework(frame, <PyObject*>framework)
    if needs_stream(frame, view.device):
        note_stream(frame, view.device, current_stream(framework, view.device))
    return loan


cdef TVMFFIObject* import_managed(DLManagedTensorVersioned* managed, int32_t alignment,
                                  bint contiguous) except NULL:
    cdef void* tensor = NULL
    cdef TVMFFIObject* error
    if TVMFFITensorFromDLPackVersioned(managed, alignment, contiguous, &tensor) != 0:
        error = take_error()
        if managed.deleter != NULL:
            managed.deleter(managed)
        raise_error(error, None, NULL, 0)
    return <TVMFFIObject*>tensor


cdef inline TVMFFIObject* note_if_read_only(TVMFFIObject* tensor, Frame* frame) noexcept:
    if tensor.padding == kTVMFFITensorReadOnlyMark and frame.depth == 0:
        frame.flags |= GOT_READ_ONLY
    return tensor


cdef TVMFFIObject* import_exchanged(object value, Framework framework, Frame* frame) except NULL:
    """For a table that only has the owning export."""
    cdef DLManagedTensorVersioned* managed = NULL
    if framework.table.managed_tensor_from_py_object_no_sync(<void*>value, &managed) != 0:
        refuse_export(value, framework)
    cdef DLDevice device = managed.dl_tensor.device
    cdef TVMFFIObject* tensor = import_managed(managed, 0, False)
    note_framework(frame, <PyObject*>framework)
    if needs_stream(frame, device):
        try:
            note_stream(frame, device, current_stream(framework, device))
        except BaseException:
            TVMFFIObjectDecRef(tensor)
            raise
    return note_if_read_only(tensor, frame)


cdef TVMFFIObject* import_capsule(object capsule, int32_t alignment, bint contiguous) except NULL:
    cdef void* tensor = NULL
    with cython.critical_section(capsule):
        if PyCapsule_IsValid(capsule, "dltensor_versioned"):
            check(TVMFFITensorFromDLPackVersioned(
                <DLManagedTensorVersioned*>PyCapsule_GetPointer(capsule, "dltensor_versioned"),
                alignment, contiguous, &tensor))
            PyCapsule_SetName(capsule, "used_dltensor_versioned")
        elif PyCapsule_IsValid(capsule, "dltensor"):
            check(TVMFFITensorFromDLPack(
                <DLManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor"),
                alignment, contiguous, &tensor))
            PyCapsule_SetName(capsule, "used_dltensor")
        else:
            raise TypeError(f"expected a DLPack capsule that has not been used, got {capsule!r}")
    return <TVMFFIObject*>tensor
