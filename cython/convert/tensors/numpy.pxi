# NumPy's arrays, read from their C struct, and its scalars and dtypes.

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


cdef object dtype_from_numpy(object foreign):
    """From a dtype or a scalar class."""
    if isinstance(foreign, type):
        foreign = _sys.modules["numpy"].dtype(foreign)
    # NumPy's float128 is C's long double, and not the IEEE type.
    return dtype_from_framework(foreign, str(foreign).replace("float128", "longdouble"))


cdef TensorLoan* lend_unusual_numpy(object value, bint read_only) except NULL:
    cdef PyArrayObject_fields* array = <PyArrayObject_fields*>value
    cdef DLDataType element = DLDataType(0, 0, 0)
    numpy_dtype = <object><PyObject*>array.descr
    if array.descr.byteorder == NPY_OPPBYTE:
        raise BufferError(f"expected a tensor in this machine's byte order, got a "
                          f"{name_of_class(type(value))} of dtype {numpy_dtype}")
    try:
        element = parsed(dtype_from_numpy(numpy_dtype))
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


cdef inline bint is_numpy_array_class(object cls) except -1:
    return derives_from(cls, "numpy", "ndarray") and not is_masked_array_class(cls)


cdef inline bint is_masked_array_class(object cls) except -1:
    return derives_from(cls, "numpy.ma", "MaskedArray")


cdef TVMFFIObject* lend_masked(object value, Frame* frame) except NULL:
    if not is_instance(<PyObject*>value, _sys.modules["numpy"].ndarray) or _sys.modules[
            "numpy.ma"].is_masked(value):
        raise BufferError("a kernel would ignore this array's mask; pass array.filled(value) or "
                          "array.data")
    return &lend_numpy(<PyObject*>value, frame).header


# Entries of NumPy's table of C functions, which keep their places in every release.
cdef enum:
    NUMPY_ARRAY_TYPE = 2
    NUMPY_NEW_FROM_DESCR = 94
ctypedef object (*NewFromDescr)(void*, PyObject*, int, int64_t*, void*, void*, int, void*)
cdef void** numpy_api = NULL
# By the code and the bytes. Each is kept for good.
cdef PyObject* numpy_descriptors[32][32]


cdef object empty_numpy(DLTensor* like):
    global numpy_api
    cdef DLDataType element = like.dtype
    if element.code >= 32 or element.bits % 8 != 0 or element.lanes != 1:
        return wrap_owned(allocate_with(NULL, like))
    cdef PyObject** descriptor = &numpy_descriptors[element.code][element.bits // 8]
    if unlikely(descriptor[0] == NULL):
        hooks = framework_hooks("numpy")
        numpy_api = <void**>PyCapsule_GetPointer(hooks.c_functions(), NULL)
        made = hooks.dtype_named(dtype_of(element))
        descriptor[0] = Py_NewRef(<PyObject*>made)
    return (<NewFromDescr>numpy_api[<int>NUMPY_NEW_FROM_DESCR])(
        numpy_api[<int>NUMPY_ARRAY_TYPE], Py_NewRef(descriptor[0]), like.ndim, like.shape, NULL,
        NULL, 0, NULL)


cdef inline bint is_numpy_scalar_class(object cls) except -1:
    return derives_from(cls, "numpy", "generic")


cdef object numpy_value_route(object cls):
    """For what is neither an array nor a registered number."""
    if derives_from(cls, "numpy", "bool_"):
        return "bool"
    if derives_from(cls, "numpy", "dtype"):
        return "numpy dtype"
    if is_numpy_scalar_class(cls):
        # The scalars of ml_dtypes are real numbers, but do not say so.
        return "float" if cls.__module__ == "ml_dtypes" else AS_OPAQUE
    return None
