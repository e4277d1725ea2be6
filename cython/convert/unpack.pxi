# From native values to Python ones. `framework`, unless NULL, is the Framework that takes tensors.

cdef inline object decode(const char* data, size_t size):
    # Bytes that are not UTF-8 survive the way back, as they do in file names.
    return PyUnicode_DecodeUTF8(data, size, "surrogateescape")


cdef object unpack_text(TVMFFIObject* handle):
    cdef PyObject* owner = TextOwner(handle)
    cdef TVMFFIByteArray* text = TVMFFIBytesGetByteArrayPtr(handle)
    if owner != NULL:
        return <object>owner
    if handle.type_index == kTVMFFIStr:
        return decode(text.data, text.size)
    return PyBytes_FromStringAndSize(text.data, text.size)


cdef object unpack_big_int(TVMFFIObject* handle):
    cdef TVMFFIAny value
    SetObject(&value, handle)
    cdef TVMFFIByteArray words = TVMFFIBigIntGetContentByteArray(&value)
    return int.from_bytes(PyBytes_FromStringAndSize(words.data, words.size), "little", signed=True)


cdef object tag_container(TVMFFIObject* handle, PyObject* framework):
    container = wrap(handle)
    cdef Wrapper* wrapper = <Wrapper*>container
    # A container that the caller already has must go on behaving as it did.
    if Py_REFCNT(<PyObject*>container) == 1 and wrapper.framework == 0:
        LockWrappers()
        wrapper.framework = (<Framework>framework).number
        UnlockWrappers()
    return container


cdef inline bint is_container(int32_t type_index) noexcept:
    return type_index in (kTVMFFIArray, kTVMFFIMap, kTVMFFIList, kTVMFFIDict)


cdef object unpack_builtin_object(TVMFFIObject* handle, PyObject* framework):
    cdef int32_t type_index = handle.type_index
    cdef TVMFFIShapeCell* shape
    if type_index == kTVMFFIStr or type_index == kTVMFFIBytes:
        return unpack_text(handle)
    if type_index == kTVMFFIOpaquePyObject:
        return payload_of(handle)
    if type_index == kTVMFFIShape:
        shape = TVMFFIShapeGetCellPtr(handle)
        return (<object>tuple).__new__(Shape, tuple_of(shape.data, shape.size))
    if type_index == kTVMFFIBigInt:
        return unpack_big_int(handle)
    if framework != NULL and type_index == kTVMFFITensor:
        return framework_tensor(<Framework>framework, handle)
    if framework != NULL and is_container(type_index):
        return tag_container(handle, framework)
    return unbox_or_wrap(handle)


cdef object unpack_other(const TVMFFIAny* value, PyObject* framework):
    cdef int32_t type_index = value.type_index
    if type_index >= kTVMFFIObject and unlikely(value.v_obj == NULL):
        return None
    if type_index >= first_wrapped_index:
        return wrap(value.v_obj)
    if type_index >= kTVMFFIObject:
        return unpack_builtin_object(value.v_obj, framework)
    if type_index == kTVMFFIFloat:
        return value.v_float64
    if type_index == kTVMFFIBool:
        return value.v_int64 != 0
    if type_index == kTVMFFISmallStr:
        return decode(value.v_bytes, value.small_str_len & 7)
    if type_index == kTVMFFISmallBytes:
        return PyBytes_FromStringAndSize(value.v_bytes, value.small_str_len & 7)
    if type_index == kTVMFFIDataType:
        return dtype_of(value.v_dtype)
    if type_index == kTVMFFIDevice:
        return device_of(value.v_device)
    if type_index == kTVMFFIOpaquePtr:
        return _ctypes.c_void_p(<uintptr_t>value.v_ptr)
    if type_index == kTVMFFIDLTensorPtr and value.v_ptr != NULL:
        return view_tensor(<DLTensor*>value.v_ptr, None)
    raise ValueError(f"a native value with the type index {type_index} cannot be returned: "
                     "it owns nothing, or is not known")


cdef inline object unpack(const TVMFFIAny* value, PyObject* framework):
    """Borrows `value`, which must stay valid whatever Python code runs."""
    if value.type_index == kTVMFFIInt:
        return PyLong_FromLongLong(value.v_int64)
    if value.type_index == kTVMFFINone:
        return None
    return unpack_other(value, framework)


cdef object unpack_and_release(const TVMFFIAny* value, PyObject* framework):
    cdef void* member
    if value.type_index >= first_wrapped_index and likely(value.v_obj != NULL):
        return wrap_owned(value.v_obj)
    if value.type_index == kTVMFFIFloat:
        return value.v_float64
    if value.type_index == enum_value_type and value.v_obj != NULL and (
            member := enum_partner(value.v_obj)) != NULL:
        ReleaseValue(value)
        return <object>member
    try:
        return unpack_other(value, framework)
    finally:
        ReleaseValue(value)


cdef inline object unpack_owned(const TVMFFIAny* value, PyObject* framework):
    if value.type_index == kTVMFFINone:
        return None
    if value.type_index == kTVMFFIInt:
        return PyLong_FromLongLong(value.v_int64)
    return unpack_and_release(value, framework)


cdef inline object unpack_stored(const TVMFFIAny* stored, PyObject* framework):
    """For a value in a container or a field, which Python code could overwrite."""
    cdef TVMFFIAny value = stored[0]
    # Without a GIL, waiting for a dying wrapper lets other threads have the edit lock.
    if not FREE_THREADED and value.type_index >= first_wrapped_index:
        return wrap(value.v_obj)
    if value.type_index >= kTVMFFIObject:
        Retain(value.v_obj)
    return unpack_owned(&value, framework)


cdef object unpack_argument(const TVMFFIAny* value, PyObject* framework):
    """An argument can also borrow its text, or offer its object."""
    cdef TVMFFIAny taken
    cdef TVMFFIObject** slot = <TVMFFIObject**>value.v_ptr
    cdef TVMFFIByteArray* data = <TVMFFIByteArray*>value.v_ptr
    if value.type_index == kTVMFFIRawStr:
        return decode(value.v_c_str, strlen(value.v_c_str))
    if value.type_index == kTVMFFIByteArrayPtr:
        return PyBytes_FromStringAndSize(data.data, data.size)
    if value.type_index != kTVMFFIObjectRValueRef:
        return unpack_other(value, framework)
    if slot[0] == NULL:
        raise ValueError("an object that was moved into this call has already been taken")
    SetObject(&taken, slot[0])
    slot[0] = NULL
    return unpack_and_release(&taken, framework)
