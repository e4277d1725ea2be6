# Calling the core's built-in functions with native values.

# The core's two markers, once there is a class to wrap them in.
cdef object missing, keywords_marker


cdef inline TVMFFIObject* take_error() noexcept:
    cdef void* error = NULL
    TVMFFIErrorMoveFromRaised(&error)
    return <TVMFFIObject*>error


cdef inline int check(int status) except -1:
    return 0 if likely(status == 0) else raise_error(take_error(), None)


cdef TVMFFIObject* find_global(object name) except? NULL:
    """A new reference, or NULL if there is no such function."""
    cdef bytes encoded = utf8(name)
    cdef TVMFFIByteArray view = view_of(encoded)
    cdef void* function = NULL
    check(TVMFFIFunctionGetGlobal(&view, &function))
    return <TVMFFIObject*>function


cdef int32_t find_type_index(object key) except? -1:
    """Negative if no type has that key."""
    cdef bytes encoded = utf8(key)
    cdef TVMFFIByteArray view = view_of(encoded)
    return TVMFFITypeGetOrAllocIndex(&view, -1, 0, 0, 0, -2)


cdef int run_under_edit_lock(TVMFFIObject* handle, TVMFFIAny* values, int32_t count,
                             TVMFFIAny* result) noexcept:
    cdef int status
    with cython.critical_section(edit_lock):
        status = TVMFFIFunctionGetCellPtr(handle).safe_call(handle, values, count, result)
    return status


cdef int call_builtin(TVMFFIObject* function, TVMFFIAny* args, int32_t count,
                      TVMFFIAny* result) except -1:
    SetValue(result, kTVMFFINone, 0)
    return check(run_under_edit_lock(function, args, count, result))


cdef TVMFFIObject* stack_checker = find_global("ffi.CheckStack")


cdef int check_stack_now() except -1:
    cdef TVMFFIAny result
    SetValue(&result, kTVMFFINone, 0)
    if TVMFFIFunctionCall(stack_checker, NULL, 0, &result) != 0:
        TVMFFIObjectDecRef(take_error())
        raise RecursionError("calls or values are nested too deeply for this thread's stack")
    NoteStackChecked()
    return 0


cdef inline int check_stack() except -1:
    return check_stack_now() if StackNeedsCheck() else 0
