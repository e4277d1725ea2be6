# The call: convert the arguments, run the function in their context, and convert the result.
#
# `call` has no `try`, whose bookkeeping would show. It calls what can raise through pointer types
# that say otherwise, and looks at the status itself.

ctypedef int (*ArgumentPacker)(PyObject*, TVMFFIAny*, Frame*) noexcept
ctypedef int (*ReadOnlyCheck)(CFunction, Py_ssize_t, Frame*) noexcept


cdef inline int run(CFunction function, TVMFFIAny* values, int32_t count, TVMFFIAny* result,
                    bint release_gil) noexcept:
    cdef TVMFFIObject* handle = function.tie.handle
    cdef TVMFFISafeCallType entry = TVMFFIFunctionGetCellPtr(handle).safe_call
    cdef PyThreadState* thread
    cdef int status
    if release_gil:
        thread = PyEval_SaveThread()
        status = entry(handle, values, count, result)
        PyEval_RestoreThread(thread)
        return status
    if FREE_THREADED and function.is_builtin:
        with cython.critical_section(edit_lock):
            return entry(handle, values, count, result)
    return entry(handle, values, count, result)


cdef int run_in_context(CFunction function, TVMFFIAny* values, int32_t count, TVMFFIAny* result,
                        Frame* frame) noexcept:
    cdef DLPackManagedTensorAllocator allocator = NULL
    cdef DLPackManagedTensorAllocator earlier_allocator = NULL
    cdef void* earlier_stream = NULL
    cdef DLDevice device = frame.device
    if frame.flags & HAS_STREAM and TVMFFIEnvSetStream(
            device.device_type, device.device_id, frame.stream, &earlier_stream) != 0:
        return -1
    if frame.framework != NULL:
        allocator = (<Framework>frame.framework).allocator
    if allocator != NULL:
        TVMFFIEnvSetDLPackManagedTensorAllocator(allocator, False, &earlier_allocator)
    cdef int status = run(function, values, count, result, function.release_gil)
    if allocator != NULL:
        TVMFFIEnvSetDLPackManagedTensorAllocator(earlier_allocator, False, NULL)
    if frame.flags & HAS_STREAM:
        TVMFFIEnvSetStream(device.device_type, device.device_id, earlier_stream, NULL)
    return status


cdef int check_read_only(CFunction function, Py_ssize_t position, Frame* frame) except -1:
    frame.flags &= ~GOT_READ_ONLY
    if not accepts_read_only(function, position):
        raise BufferError(
            "the array is read-only, and the function does not declare that it only reads it. "
            "Pass a copy or, if the function does not write, tvm_ffi.from_dlpack(array)")
    return 0


cdef inline void release_arguments(Lease* first, Frame* frame) noexcept:
    while frame.next_lease != first:
        frame.next_lease -= 1
        end_lease(frame.next_lease)
    if unlikely(frame.exchanged != NULL or frame.converted != NULL):
        close_frame(frame)


cdef object refuse_argument(CFunction function, Py_ssize_t position, Lease* first, Frame* frame):
    exception = take_exception()
    release_arguments(first, frame)
    raise_with_place(exception, helper("_messages").argument(signature_of(function), position))


cdef object finish_unusual_call(CFunction function, PyObject** args, Py_ssize_t count, int status,
                                TVMFFIAny* result, Lease* first, Frame* frame):
    cdef TVMFFIObject* error
    cdef Py_ssize_t i
    if status != 0:
        # Releasing can run code that uses the slot.
        error = take_error()
        release_arguments(first, frame)
        RunAnyChores()
        raise_error(error, function, args, count)
    try:
        # The pointer may well lead into an argument.
        keeper = tuple([<object>args[i] for i in range(count)])
        return None if result.v_ptr == NULL else borrowed_tensor(<DLTensor*>result.v_ptr, keeper)
    finally:
        release_arguments(first, frame)


cdef int adopt_result(Wrapper* adopter, TVMFFIAny* result) except -1:
    if unlikely(result.type_index < kTVMFFIObject or result.v_obj == NULL):
        raise TypeError(f"a constructor must return an object, got `{key_of(result.type_index)}`")
    return adopt(adopter, result.v_obj)


cdef inline object call_in(TVMFFIAny* values, Lease* leases, CFunction function, PyObject** args,
                           Py_ssize_t count, Wrapper* adopter):
    cdef Frame frame
    cdef TVMFFIAny result
    cdef Wrapper* wrapper
    cdef Py_ssize_t i
    cdef int status
    open_frame(&frame)
    frame.next_lease = leases
    if adopter == NULL and not function.is_builtin:
        frame.flags = WANTS_CONTEXT
    for i in range(count):
        if pack_scalar(args[i], &values[i]):
            continue
        wrapper = <Wrapper*>args[i]
        if (not FREE_THREADED and is_wrapper(args[i]) and likely(wrapper.handle != NULL)
                and likely(not wrapper.flags & HAS_FRAMEWORK)):
            AddBorrowers(wrapper, 1)
            SetObject(&values[i], wrapper.handle)
            lease(&frame, BORROWED_WRAPPER, wrapper)
        elif unlikely((<ArgumentPacker>pack_argument)(args[i], &values[i], &frame) != 0) or (
                unlikely(frame.flags & GOT_READ_ONLY)
                and (<ReadOnlyCheck>check_read_only)(function, i, &frame) != 0):
            return refuse_argument(function, i, leases, &frame)

    TouchGraph()
    SetValue(&result, kTVMFFINone, 0)
    if frame.flags & WANTS_CONTEXT and (frame.framework != NULL or frame.flags & HAS_STREAM):
        status = run_in_context(function, values, count, &result, &frame)
    else:
        status = run(function, values, count, &result, function.release_gil and adopter == NULL)
    if unlikely(status != 0 or result.type_index == kTVMFFIDLTensorPtr and adopter == NULL):
        return finish_unusual_call(function, args, count, status, &result, leases, &frame)
    release_arguments(leases, &frame)
    RunAnyChores()
    if adopter != NULL:
        adopt_result(adopter, &result)
        return None
    return unpack_owned(&result, frame.framework)


cdef object call_unusually(CFunction function, PyObject** args, Py_ssize_t count, Wrapper* adopter):
    if current_handle(<Wrapper*>function) == NULL:
        refuse_empty(<Wrapper*>function)
    if count > INT32_MAX:
        raise OverflowError(f"a call takes at most {INT32_MAX} arguments")
    cdef TVMFFIAny* values = <TVMFFIAny*>malloc((count + 1) * (sizeof(TVMFFIAny) + sizeof(Lease)))
    if values == NULL:
        raise MemoryError
    try:
        return call_in(values, <Lease*>(values + count), function, args, count, adopter)
    finally:
        free(values)


cdef object call(CFunction function, PyObject** args, Py_ssize_t count, Wrapper* adopter):
    """With an `adopter`, this is a constructor: the GIL is kept, and the result goes there."""
    cdef TVMFFIAny[USUAL_COUNT] values
    cdef Lease[USUAL_COUNT] leases
    if unlikely(count > USUAL_COUNT or function.tie.handle == NULL):
        return call_unusually(function, args, count, adopter)
    return call_in(values, leases, function, args, count, adopter)


cdef object call_each(CFunction function, list candidates, Wrapper* adopter):
    """Call with the first tuple of arguments that some overload accepts."""
    cdef tuple args
    for args in candidates[:-1]:
        try:
            return call(function, items_of(args), len(args), adopter)
        except TypeError as error:
            if not str(error).startswith("No matching overload"):
                raise
    args = candidates[-1]
    return call(function, items_of(args), len(args), adopter)


cdef object call_by_name(CFunction function, PyObject** args, Py_ssize_t count, PyObject* keywords,
                         Wrapper* adopter):
    cdef PyObject* ordered[USUAL_COUNT]
    cdef Py_ssize_t total = -1
    cdef PyObject* signature = function.tie.extra
    if likely(signature != NULL):
        if unlikely((<Signature>signature).names is None):
            (<Signature>signature).prepare()
            if function.least_count != 0:
                function.least_count = (<Signature>signature).most_parameters
        total = arrange(<Signature>signature, args, count, keywords, ordered)
    if likely(total >= 0):
        return call(function, ordered, total, adopter)
    return call_each(function, arrangements(function, args, count, keywords), adopter)


cdef inline object call_any(CFunction function, PyObject** args, Py_ssize_t count,
                            PyObject* keywords, Wrapper* adopter):
    """`keywords` is NULL or a tuple of names, whose values follow the `count` positional ones."""
    if likely(keywords == NULL and count >= function.least_count):
        return call(function, args, count, adopter)
    return call_by_name(function, args, count, keywords, adopter)
