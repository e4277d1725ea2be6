# From Python values to native ones.
#
# `pack_owned` can convert anything, and gives a value that the caller must release. An argument of
# a call needs less, so `pack_argument` lends or pins where it can.

cdef inline bint pack_scalar "pack_scalar"(PyObject* value, TVMFFIAny* out) noexcept:
    cdef PyTypeObject* cls = Py_TYPE(value)
    cdef int64_t number
    if likely(cls == &PyLong_Type):
        if not ReadSmallInt(value, &number):
            return False
        SetValue(out, kTVMFFIInt, number)
    elif cls == &PyFloat_Type:
        SetValue(out, kTVMFFIFloat, 0)
        out.v_float64 = PyFloat_AS_DOUBLE(value)
    elif value == Py_None:
        SetValue(out, kTVMFFINone, 0)
    elif cls == &PyBool_Type:
        SetValue(out, kTVMFFIBool, value == Py_True)
    else:
        return False
    return True


class _IntOverflow(OverflowError, TypeError):
    """An int beyond 64 bits where none fits. Natively, it is a value of another type."""


cdef inline bint is_big_int(PyObject* value) noexcept:
    cdef int overflow = 0
    cdef int64_t number
    if Py_TYPE(value) == &PyLong_Type and unlikely(not ReadSmallInt(value, &number)):
        PyLong_AsLongLongAndOverflow(value, &overflow)
    return overflow != 0


cdef int pack_int(PyObject* value, TVMFFIAny* out) except -1:
    cdef int overflow
    SetValue(out, kTVMFFIInt, PyLong_AsLongLongAndOverflow(value, &overflow))
    if likely(overflow == 0):
        return 0
    size = (int.bit_length(<object>value) // 64 + 1) * 8
    words = int.to_bytes(<object>value, size, "little", signed=True)
    cdef TVMFFIByteArray view = view_of(words)
    return check(TVMFFIBigIntFromByteArray(&view, out))


cdef inline void pack_small_text(TVMFFIByteArray text, int32_t type_index, TVMFFIAny* out) noexcept:
    cdef uint64_t word = 0
    cdef size_t i
    for i in range(text.size):
        word |= <uint64_t><unsigned char>text.data[i] << 8 * i
    SetValue(out, type_index, word)
    out.small_str_len = text.size


cdef int pack_str(PyObject* value, TVMFFIAny* out) except -1:
    cdef Py_ssize_t size
    cdef TVMFFIByteArray text
    text.data = ReadText(value, &size)
    text.size = size
    if text.data == NULL:
        # A file name may hold bytes that are not UTF-8, as surrogates.
        PyErr_Clear()
        encoded = utf8(<object>value)
        text = view_of(encoded)
    if text.size < 8:
        pack_small_text(text, kTVMFFISmallStr, out)
        return 0
    return check(TVMFFIStringFromByteArray(&text, out))


cdef int pack_shape(object extents, TVMFFIAny* out) except -1:
    cdef Frame frame
    for extent in extents:
        if is_big_int(<PyObject*>extent):
            raise OverflowError("an extent of this Shape does not fit in int64")
    open_frame(&frame)
    try:
        return pack_through_builtin(shape_maker, <PyObject*>extents, out, &frame)
    finally:
        close_frame(&frame)


cdef TVMFFIObject* shape_maker = find_global("ffi.Shape")


cdef TVMFFIObject* new_opaque(PyObject* value) except NULL:
    cdef Opaque* opaque = NewOpaque()
    opaque.payload = Py_NewRef(value)
    return &opaque.header


def _opaque(value):
    """A holder that native code passes along, and that gives back `value` whatever its class."""
    return wrap_owned(new_opaque(<PyObject*>value))


cdef int pack_wrapper(Wrapper* wrapper, TVMFFIAny* out, Frame* frame) except -1:
    if unlikely(wrapper.flags & IS_VIEW) and view_description(wrapper) is not None:
        raise TypeError("a Tensor that borrows a DLTensor pointer cannot be stored")
    cdef TVMFFIObject* handle = pin(wrapper)
    try:
        if unlikely(wrapper.framework != 0):
            note_container(frame, wrapper)
        Retain(handle)
    finally:
        unpin(wrapper)
    SetObject(out, handle)
    return 0


cdef Wrapper* offered_wrapper(PyObject* offer) noexcept:
    return <Wrapper*>(<ObjectRValueRef>offer).obj


cdef TVMFFIObject* take_offered(Wrapper* wrapper) noexcept:
    """The reference of a wrapper that `_move()` offers. NULL if it must stay whole."""
    # After `copy = Copy(self)`, code that is written for a new wrapper at each crossing moves
    # `copy` and goes on using `self`. The offer and the moved variable make two references.
    if wrapper.came_back and Py_REFCNT(<PyObject*>wrapper) > 2:
        return NULL
    return detach(wrapper)


cdef TVMFFIObject* take_or_share(Wrapper* wrapper) except NULL:
    cdef TVMFFIObject* handle = take_offered(wrapper)
    return handle if handle != NULL else share(wrapper)


cdef int pack_adapted(object adapter, object value, TVMFFIAny* out, Frame* frame) except -1:
    cdef Route route
    for _ in range(64):
        value = adapter(value)
        if pack_scalar(<PyObject*>value, out):
            return 0
        find_route(<PyObject*>value, &route)
        if route.kind != AS_ADAPTED:
            return pack_by_route(<PyObject*>value, &route, out, frame)
        adapter = <object>route.detail
    raise RecursionError(f"a {name_of_class(type(value))} keeps standing for other values")


cdef TVMFFIObject* pack_object(PyObject* value, Route* route, Frame* frame) except NULL:
    cdef TVMFFIObject* lent
    if route.kind == AS_NUMPY:
        return &lend_numpy(value, frame).header
    if route.kind == AS_EXCHANGED:
        lent = &lend_exchanged(value, <Framework>route.detail, frame).header
        Retain(lent)
        return lent
    if route.kind == AS_EXPORTED:
        return import_exchanged(<object>value, <Framework>route.detail, frame)
    if route.kind == AS_DLPACK:
        return import_by_protocol(<object>value, <Framework>route.detail, frame)
    if route.kind == AS_BUFFER:
        return import_buffer(<object>value, frame)
    if route.kind == AS_MOVED:
        return take_or_share(offered_wrapper(value))
    if route.kind == AS_CALLBACK or route.kind == AS_CLASS:
        return new_callback(value, NULL)
    if route.kind == AS_ERROR:
        return error_for(<object>value)
    return new_opaque(value)


cdef int pack_by_route(PyObject* value, Route* route, TVMFFIAny* out, Frame* frame) except -1:
    """On failure `out` holds nothing that needs releasing."""
    cdef TVMFFIByteArray data
    cdef DLDataType element
    if route.kind == AS_WRAPPER:
        return pack_wrapper(<Wrapper*>value, out, frame)
    elif route.kind == AS_STR:
        return pack_str(value, out)
    elif route.kind == AS_SEQUENCE or route.kind == AS_DICT:
        return pack_container(value, route.kind == AS_DICT, out, frame)
    elif route.kind == AS_INT:
        return pack_int(value, out)
    elif route.kind == AS_FLOAT:
        SetValue(out, kTVMFFIFloat, 0)
        out.v_float64 = PyFloat_AS_DOUBLE(value)
    elif route.kind == AS_BYTES:
        data = TVMFFIByteArray(PyBytes_AS_STRING(value), Py_SIZE(value))
        return check(TVMFFIBytesFromByteArray(&data, out))
    elif route.kind == AS_SHAPE:
        return pack_shape(<object>value, out)
    elif route.kind == AS_DTYPE:
        element = parsed(<object>value)
        SetValue(out, kTVMFFIDataType, 0)
        out.v_dtype = element
    elif route.kind == AS_DEVICE:
        SetValue(out, kTVMFFIDevice, 0)
        out.v_device = (<Device>value).value
    elif route.kind == AS_POINTER:
        SetValue(out, kTVMFFIOpaquePtr, <uintptr_t>address_of(<object>value))
    elif route.kind == AS_ADAPTED:
        return pack_adapted(<object>route.detail, <object>value, out, frame)
    elif route.kind == AS_CLASS and is_numpy_scalar_class(<object>value):
        return pack_adapted(adapters["numpy dtype"], <object>value, out, frame)
    else:
        SetObject(out, pack_object(value, route, frame))
    return 0


cdef int pack_owned(PyObject* value, TVMFFIAny* out, Frame* frame) except -1:
    cdef Route route
    if pack_scalar(value, out):
        return 0
    find_route(value, &route)
    return pack_by_route(value, &route, out, frame)


cdef int pack_other_value(PyObject* value, TVMFFIAny* out) except -1:
    cdef Frame frame
    open_frame(&frame)
    try:
        return pack_owned(value, out, &frame)
    finally:
        close_frame(&frame)


cdef inline int pack_value(PyObject* value, TVMFFIAny* out) except -1:
    """`pack_owned` outside a call."""
    return 0 if pack_scalar(value, out) else pack_other_value(value, out)


cdef inline int lend_text(PyObject* owner, TVMFFIByteArray text, int32_t small_index,
                          int32_t type_index, TVMFFIAny* out, Frame* frame) except -1:
    if text.size < 8:
        pack_small_text(text, small_index, out)
    else:
        SetValue(out, type_index, <uintptr_t>LendText(owner, type_index, text))
        add_cleanup(frame, LENT_TEXT, out.v_ptr)
    return 0


cdef inline bint pack_plain_wrapper(Wrapper* wrapper, TVMFFIAny* out) noexcept:
    """If true, the wrapper is pinned."""
    AddPins(wrapper, 1)
    cdef TVMFFIObject* handle = LoadHandle(wrapper)
    if unlikely(handle == NULL or wrapper.framework != 0):
        unpin(wrapper)
        return False
    SetObject(out, handle)
    return True


cdef inline bint pack_with_one_loan "pack_with_one_loan"(
        PyObject* value, TVMFFIAny* out, TVMFFIObject** loan) noexcept:
    """For an ASCII string, a function or an enum. A long string or a function needs `loan[0]`."""
    cdef Py_ssize_t size
    cdef const char* data
    if Py_TYPE(value) == &PyUnicode_Type and PyUnicode_IS_COMPACT_ASCII(value):
        data = ReadText(value, &size)
        if size < 8:
            pack_small_text(TVMFFIByteArray(data, size), kTVMFFISmallStr, out)
            return True
        if loan[0] != NULL:
            return False
        loan[0] = <TVMFFIObject*>LendSpareText(value, kTVMFFIStr, TVMFFIByteArray(data, size))
        SetValue(out, kTVMFFIStr, <uintptr_t>loan[0])
    elif PyFunction_Check(value) and loan[0] == NULL:
        loan[0] = <TVMFFIObject*>LendSpareCallback(value)
        SetValue(out, kTVMFFIFunction, <uintptr_t>loan[0])
    else:
        return <PyObject*>Py_TYPE(<PyObject*>Py_TYPE(value)) == <PyObject*>enum_metaclass and (
            pack_member(value, out))
    return loan[0] != NULL


cdef int lend_wrapper(Wrapper* wrapper, TVMFFIAny* out, Frame* frame) except -1:
    cdef Layout layout
    if wrapper.flags & IS_VIEW and view_description(wrapper) is not None:
        layout = layout_of(<CObject>wrapper)
        SetValue(out, kTVMFFIDLTensorPtr, <uintptr_t>layout.tensor)
        add_cleanup(frame, OWNED_OBJECT, layout.handle)
        layout.handle = NULL
        return 0
    SetObject(out, pin(wrapper))
    add_cleanup(frame, PINNED_WRAPPER, wrapper)
    return note_container(frame, wrapper) if wrapper.framework != 0 else 0


cdef int lend_moved(Wrapper* wrapper, TVMFFIAny* out, Frame* frame) except -1:
    """The wrapper is empty during the call, and gets its object back unless the callee takes it."""
    cdef TVMFFIObject* handle = take_offered(wrapper)
    frame.next_cleanup.moved = handle if handle != NULL else share(wrapper)
    SetValue(out, kTVMFFIObjectRValueRef, <uintptr_t>&frame.next_cleanup.moved)
    add_cleanup(frame, MOVED_WRAPPER, wrapper if handle != NULL else NULL)
    return 0


cdef inline int pack_argument "pack_argument"(
        PyObject* value, TVMFFIAny* out, Frame* frame) except -1:
    """Takes at most one cleanup."""
    cdef Route route
    cdef Py_ssize_t size
    cdef const char* text
    if Py_TYPE(value) == &PyUnicode_Type:
        text = ReadText(value, &size)
        if likely(text != NULL):
            return lend_text(value, TVMFFIByteArray(text, size), kTVMFFISmallStr, kTVMFFIStr, out,
                             frame)
        PyErr_Clear()
    elif is_wrapper(value) and pack_plain_wrapper(<Wrapper*>value, out):
        add_cleanup(frame, PINNED_WRAPPER, value)
        return 0
    find_route(value, &route)
    if route.kind == AS_NUMPY:
        SetValue(out, kTVMFFITensor, <uintptr_t>lend_numpy(value, frame))
        add_cleanup(frame, LENT_TENSOR, out.v_ptr)
        return 0
    if route.kind == AS_EXCHANGED:
        SetValue(out, kTVMFFITensor,
                 <uintptr_t>lend_exchanged(value, <Framework>route.detail, frame))
        return 0
    return pack_rarer_argument(value, &route, out, frame)


cdef int pack_rarer_argument(PyObject* value, Route* route, TVMFFIAny* out, Frame* frame) except -1:
    if route.kind == AS_SEQUENCE:
        return lend_sequence(value, out, frame)
    if route.kind == AS_CALLBACK:
        SetObject(out, new_callback(value, NULL))
        add_cleanup(frame, LENT_CALLBACK, out.v_ptr)
        return 0
    if route.kind == AS_WRAPPER:
        return lend_wrapper(<Wrapper*>value, out, frame)
    if route.kind == AS_MOVED:
        return lend_moved(offered_wrapper(value), out, frame)
    if Py_TYPE(value) == &PyBytes_Type:
        return lend_text(value, TVMFFIByteArray(PyBytes_AS_STRING(value), Py_SIZE(value)),
                         kTVMFFISmallBytes, kTVMFFIBytes, out, frame)
    pack_by_route(value, route, out, frame)
    if out.type_index >= kTVMFFIObject:
        add_cleanup(frame, OWNED_OBJECT, out.v_ptr)
    return 0


def convert(value):
    """What `value` becomes when it is passed to native code, as a Python object."""
    cdef TVMFFIAny packed
    if value is None or isinstance(value, (
            CObject, _numbers.Number, dtype, String, Bytes, Shape, Device, _ctypes.c_void_p)):
        return value
    pack_value(<PyObject*>value, &packed)
    if packed.type_index == kTVMFFIOpaquePyObject:
        return wrap_owned(packed.v_obj)
    converted = unpack_owned(&packed, NULL)
    if type(converted) is str:
        return String(converted)
    return Bytes(converted) if type(converted) is bytes else converted
