# From an array of any library to a native tensor on the same memory. Each function returns a new
# reference.

cdef extern from "producers.h" namespace "tether":
    void ReleaseProducerWithGIL(void*)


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


cdef int refuse_export(object value, Framework framework) except -1:
    cause = None if PyErr_Occurred() == NULL else take_exception()
    problem = f"cannot pass this {name_of_class(type(value))}{framework.details(value)}"
    if cause is not None:
        restore_exception(<PyObject*>cause)
    return refuse_exchange(problem)


cdef int check_exchanged(object value, DLTensor* view) except -1:
    if view.ndim < 0 or view.ndim > 0 and view.shape == NULL:
        raise BufferError(f"this {name_of_class(type(value))} exported an invalid shape")
    if view.data == NULL and 0 not in tuple_of(view.shape, view.ndim):
        raise BufferError(f"this {name_of_class(type(value))} has no memory")
    return 0


cdef inline bint has_plain_addresses(DLDevice device) noexcept:
    return device.device_type in (
        kDLCPU, kDLCUDA, kDLCUDAHost, kDLROCM, kDLROCMHost, kDLCUDAManaged)


cdef TensorLoan* lend_exchanged(PyObject* value, Framework framework, Frame* frame) except NULL:
    """The frame holds the only reference."""
    cdef TensorLoan* loan
    if framework.is_read_directly and likely((loan := lend_torch(value, framework, frame)) != NULL):
        return loan
    if framework.is_tracked:
        frame.flags |= GOT_TRACKED | GOT_UNUSUAL
        # An alias keeps the memory, whatever is assigned to `value.data` meanwhile.
        alias = framework.lendable(<object>value)
        return lend_through_table(<PyObject*>alias, framework, frame)
    return lend_through_table(value, framework, frame)


cdef TensorLoan* lend_through_table(PyObject* value, Framework framework, Frame* frame) except NULL:
    cdef DLTensor view
    cdef int32_t axis
    cdef int64_t row_major = 1
    if unlikely(framework.table.dltensor_from_py_object_no_sync(value, &view) != 0):
        refuse_export(<object>value, framework)
    if unlikely(view.data == NULL or view.ndim <= 0 or view.shape == NULL):
        check_exchanged(<object>value, &view)
    cdef TensorLoan* loan = LendTensor(value, view.ndim, False)
    loan.framework, loan.storage = <PyObject*>framework, NULL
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
    note_framework(frame, <PyObject*>framework, view.device)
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
        raise_error(error, None)
    ReleaseProducerWithGIL(tensor)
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
    note_framework(frame, <PyObject*>framework, device)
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
    ReleaseProducerWithGIL(tensor)
    return <TVMFFIObject*>tensor


cdef TVMFFIObject* import_cuda_array(object value, Frame* frame) except NULL:
    """For an array that has only `__cuda_array_interface__`."""
    cdef vector[int64_t] shape, strides
    address, read_only, shape, strides, name, device_id = framework_hooks("cuda").describe(value)
    if read_only and frame.depth == 0:
        frame.flags |= GOT_READ_ONLY
    cdef TensorLoan* loan = lend_strided(
        value, <char*>address_of(address), shape.size(), shape.data(), strides.data(),
        parsed(dtype(name)), read_only)
    loan.tensor.device = DLDevice(kDLCUDA, device_id)
    return &loan.header
