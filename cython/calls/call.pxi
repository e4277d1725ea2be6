# The call: convert the arguments, run the function in their context, and convert the result.
#
# A call whose arguments are numbers, wrappers and at most one long string or Python function needs
# no Frame, and has a short path of its own. Neither path has a `try`, whose bookkeeping would show:
# what can raise is called through a pointer type that says otherwise. `function` is a CFunction
# throughout; as a plain pointer it costs no reference counting.

ctypedef int (*ArgumentPacker)(PyObject*, TVMFFIAny*, Frame*) noexcept
ctypedef int (*ReadOnlyCheck)(CFunction, Py_ssize_t, Frame*) noexcept
ctypedef int (*TrackedCheck)(PyObject*, PyObject**, Py_ssize_t, Frame*) noexcept


cdef inline bint may_own_objects(int32_t type_index) noexcept:
    return type_index >= kTVMFFIDynObjectBegin or is_container(type_index)


cdef inline int run_released "run_released"(
        TVMFFIObject* handle, TVMFFIAny* values, int32_t count, TVMFFIAny* result) noexcept:
    cdef PyThreadState* thread = PyEval_SaveThread()
    cdef int status = TVMFFIFunctionGetCellPtr(handle).safe_call(handle, values, count, result)
    PyEval_RestoreThread(thread)
    return status


cdef int run_beside_python(TVMFFIObject* handle, TVMFFIAny* values, int32_t count,
                           TVMFFIAny* result) noexcept:
    """Without the GIL. A function that is given objects may read what other threads replace."""
    cdef uint64_t objects = 0
    cdef int32_t i
    for i in range(count):
        if unlikely(may_own_objects(values[i].type_index)):
            objects |= BitOf(values[i].v_obj)
    if objects == 0:
        return run_released(handle, values, count, result)
    cdef Caller* caller = ThisCaller()
    caller.Enter(objects)
    cdef PyThreadState* thread = PyEval_SaveThread()
    cdef int status = TVMFFIFunctionGetCellPtr(handle).safe_call(handle, values, count, result)
    caller.Leave()
    PyEval_RestoreThread(thread)
    if likely(status == 0):  # Releasing can run code that uses the error slot.
        caller.ReleaseRetired()
    return status


cdef int run_under_object_lock(TVMFFIObject* handle, TVMFFIAny* values, int32_t count,
                               TVMFFIAny* result) noexcept:
    cdef int status
    with cython.critical_section(lock_of(values[0].v_obj)):
        status = TVMFFIFunctionGetCellPtr(handle).safe_call(handle, values, count, result)
    return status


cdef inline bint is_method(PyObject* function) noexcept:
    cdef PyObject* signature = (<CFunction>function).signature
    return signature != NULL and (<Signature>signature).is_method


cdef inline int run "run"(
        PyObject* function, TVMFFIAny* values, int32_t count, TVMFFIAny* result,
        bint release_gil) noexcept:
    cdef TVMFFIObject* handle = (<Wrapper*>function).handle
    SetValue(result, kTVMFFINone, 0)
    if release_gil:
        return run_beside_python(handle, values, count, result)
    if FREE_THREADED and (<CFunction>function).is_builtin:
        return run_under_edit_lock(handle, values, count, result)
    if FREE_THREADED and count != 0 and is_method(function):
        return run_under_object_lock(handle, values, count, result)
    return TVMFFIFunctionGetCellPtr(handle).safe_call(handle, values, count, result)


cdef int run_in_context(PyObject* function, TVMFFIAny* values, int32_t count, TVMFFIAny* result,
                        Frame* frame, bint release_gil) noexcept:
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
    cdef int status = run(function, values, count, result, release_gil)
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


cdef inline void release_arguments "release_arguments"(Cleanup* first, Frame* frame) noexcept:
    while frame.next_cleanup != first:
        frame.next_cleanup -= 1
        run_cleanup(frame.next_cleanup)
    if unlikely(frame.exchanged != NULL or frame.converted != NULL):
        close_frame(frame)


cdef object refuse_argument(CFunction function, Py_ssize_t position, Cleanup* first, Frame* frame,
                            PyObject** args, Py_ssize_t count, Wrapper* adopter):
    """Raise, or call again with what `args` stand in for. Without `args`, it only raises."""
    exception = take_exception()
    release_arguments(first, frame)
    # An array that is no good as a tensor may not have been meant as one.
    if args != NULL and isinstance(exception, BufferError) and (calls := plain_arguments(
            signature_of(function), positional(args, count), position, "", "")):
        return call_each(function, calls, adopter)
    raise_with_place(exception, argument_place(signature_of(function), position))


cdef object refuse_call(Cleanup* first, Frame* frame):
    exception = take_exception()
    release_arguments(first, frame)
    raise exception


cdef object finish_unusual_call(PyObject* function, PyObject** args, Py_ssize_t count, int status,
                                TVMFFIAny* values, TVMFFIAny* result, Cleanup* first, Frame* frame,
                                Wrapper* adopter):
    cdef TVMFFIObject* error
    if status != 0:
        # Releasing can run code that uses the slot.
        error = take_error()
        release_arguments(first, frame)
        RunAnyChores()
        return fail_call(error, <CFunction>function, args, count, values,
                         frame.flags & TRIES_OVERLOAD, adopter)
    try:
        # The pointer may well lead into an argument.
        keeper = positional(args, count)
        return None if result.v_ptr == NULL else view_tensor(<DLTensor*>result.v_ptr, keeper)
    finally:
        release_arguments(first, frame)


cdef int refuse_result(int32_t type_index) except -1:
    raise TypeError(f"a constructor must return an object, got `{key_of(type_index)}`")


cdef inline int adopt_result "adopt_result"(Wrapper* adopter, TVMFFIAny* result) except -1:
    if unlikely(result.type_index < kTVMFFIObject or result.v_obj == NULL):
        return refuse_result(result.type_index)
    return adopt(adopter, result.v_obj)


cdef inline object deliver "deliver"(TVMFFIAny* result, Wrapper* adopter, PyObject* framework):
    RunAnyChores()
    if adopter != NULL:
        adopt_result(adopter, result)
        return None
    if result.type_index == kTVMFFINone:
        return None
    if result.type_index == kTVMFFIInt:
        return PyLong_FromLongLong(result.v_int64)
    return unpack_and_release(result, framework)


cdef inline object call_in "call_in"(
        TVMFFIAny* values, Cleanup* cleanups, PyObject* function, PyObject** args, Py_ssize_t count,
        Wrapper* adopter, int32_t flags):
    cdef Frame frame
    cdef TVMFFIAny result
    cdef Py_ssize_t i
    cdef int status
    open_frame(&frame)
    frame.next_cleanup = cleanups
    frame.flags = flags
    if not (<CFunction>function).is_builtin:
        frame.flags |= WANTS_CONTEXT
    for i in range(count):
        if pack_scalar(args[i], &values[i]):
            continue
        if unlikely((<ArgumentPacker>pack_argument)(args[i], &values[i], &frame) != 0) or (
                unlikely(frame.flags & GOT_READ_ONLY)
                and (<ReadOnlyCheck>check_read_only)(<CFunction>function, i, &frame) != 0):
            return refuse_argument(<CFunction>function, i, cleanups, &frame, args, count, adopter)
    if frame.flags & GOT_TRACKED and unlikely(
            (<TrackedCheck>check_tracked)(function, args, count, &frame) != 0):
        return refuse_call(cleanups, &frame)
    if frame.flags & WANTS_CONTEXT and (frame.framework != NULL or frame.flags & HAS_STREAM):
        status = run_in_context(function, values, count, &result, &frame,
                                (<CFunction>function).release_gil and adopter == NULL)
    else:
        status = run(function, values, count, &result,
                     (<CFunction>function).release_gil and adopter == NULL)
    if unlikely(status != 0 or result.type_index == kTVMFFIDLTensorPtr and adopter == NULL):
        return finish_unusual_call(function, args, count, status, values, &result, cleanups, &frame,
                                   adopter)
    release_arguments(cleanups, &frame)
    return deliver(&result, adopter, frame.framework)


cdef object call_unusually(PyObject* function, PyObject** args, Py_ssize_t count, Wrapper* adopter,
                           int32_t flags):
    if current_handle(<Wrapper*>function) == NULL:
        refuse_empty(<Wrapper*>function)
    if count > INT32_MAX:
        raise OverflowError(f"a call takes at most {INT32_MAX} arguments")
    # A wrapper counts its pins in 16 bits.
    cdef Py_ssize_t i
    _held = [hold(current_handle(<Wrapper*>args[i])) for i in range(count if count > 1024 else 0)
             if is_wrapper(args[i]) and current_handle(<Wrapper*>args[i]) != NULL]
    cdef TVMFFIAny* values = <TVMFFIAny*>malloc((count + 1) * (sizeof(TVMFFIAny) + sizeof(Cleanup)))
    if values == NULL:
        raise MemoryError
    try:
        return call_in(values, <Cleanup*>(values + count), function, args, count, adopter, flags)
    finally:
        free(values)


cdef object call_with_frame(PyObject* function, PyObject** args, Py_ssize_t count,
                            Wrapper* adopter):
    cdef TVMFFIAny[USUAL_COUNT] values
    cdef Cleanup[USUAL_COUNT] cleanups
    if unlikely(count > USUAL_COUNT or LoadHandle(<Wrapper*>function) == NULL):
        return call_unusually(function, args, count, adopter, 0)
    return call_in(values, cleanups, function, args, count, adopter, 0)


cdef inline void end_short_call "end_short_call"(
        PyObject** args, unsigned int pinned, TVMFFIObject* loan) noexcept:
    while pinned != 0:
        unpin(<Wrapper*>args[lowest_bit(pinned)])
        pinned &= pinned - 1
    if loan != NULL and loan.type_index == kTVMFFIStr:
        EndTextLoan(<TextLoan*>loan)
    elif loan != NULL:
        EndCallbackLoan(<Callback*>loan)


cdef object finish_unusual_short_call(PyObject* function, PyObject** args, Py_ssize_t count,
                                      int status, TVMFFIAny* values, TVMFFIAny* result,
                                      unsigned int pinned, TVMFFIObject* loan, Wrapper* adopter):
    cdef Frame frame
    open_frame(&frame)
    frame.next_cleanup = NULL
    # The caller still holds what was lent, so this runs no code that could use the error slot.
    end_short_call(args, pinned, loan)
    return finish_unusual_call(function, args, count, status, values, result, NULL, &frame, adopter)


cdef inline object call_inline "call_inline"(
        PyObject* function, PyObject** args, Py_ssize_t count, Wrapper* adopter):
    """With an `adopter`, this is a constructor: the GIL is kept, and the result goes there."""
    cdef TVMFFIAny[USUAL_COUNT] values
    cdef TVMFFIAny result
    cdef unsigned int pinned = 0  # a bit for each argument
    cdef TVMFFIObject* loan = NULL
    cdef Py_ssize_t i
    if unlikely(count > USUAL_COUNT or LoadHandle(<Wrapper*>function) == NULL):
        return call_with_frame(function, args, count, adopter)
    for i in range(count):
        if pack_scalar(args[i], &values[i]):
            continue
        if is_wrapper(args[i]) and pack_plain_wrapper(<Wrapper*>args[i], &values[i]):
            pinned |= 1U << i
        elif not pack_with_one_loan(args[i], &values[i], &loan):
            end_short_call(args, pinned, loan)
            return call_with_frame(function, args, count, adopter)
    cdef bint release_gil = (<CFunction>function).release_gil and adopter == NULL
    cdef int status
    if release_gil and pinned == 0:
        SetValue(&result, kTVMFFINone, 0)
        status = run_released((<Wrapper*>function).handle, values, count, &result)
    else:
        status = run(function, values, count, &result, release_gil)
    if unlikely(status != 0 or result.type_index == kTVMFFIDLTensorPtr and adopter == NULL):
        return finish_unusual_short_call(function, args, count, status, values, &result, pinned,
                                         loan, adopter)
    end_short_call(args, pinned, loan)
    return deliver(&result, adopter, NULL)


cdef object call_without_arguments "call_without_arguments"(PyObject* function):
    return call_inline(function, NULL, 0, NULL)


cdef object call_with_one_argument "call_with_one_argument"(PyObject* function, PyObject** args):
    return call_inline(function, args, 1, NULL)


cdef object call_for_result "call_for_result"(
        PyObject* function, PyObject** args, Py_ssize_t count):
    return call_inline(function, args, count, NULL)


cdef object call "call"(PyObject* function, PyObject** args, Py_ssize_t count, Wrapper* adopter):
    return call_inline(function, args, count, adopter)


cdef object call_each(CFunction function, list candidates, Wrapper* adopter):
    """Call with the first tuple of arguments that some overload accepts."""
    cdef tuple args
    for args in candidates[:-1]:
        result = call_unusually(
            <PyObject*>function, items_of(args), len(args), adopter, TRIES_OVERLOAD)
        if result is not NO_OVERLOAD:
            return result
    args = candidates[-1]
    return call(<PyObject*>function, items_of(args), len(args), adopter)


cdef int prepare_for_names(CFunction function) except -1:
    cdef Signature signature = signature_of(function)
    signature.prepare()
    if function.least_count != 0:
        function.least_count = signature.most_parameters
    return 0


cdef object call_by_name(PyObject* function, PyObject** args, Py_ssize_t count, PyObject* keywords,
                         Wrapper* adopter):
    cdef PyObject* ordered[USUAL_COUNT]
    cdef Py_ssize_t total = -1
    cdef PyObject* signature = (<CFunction>function).signature
    if likely(signature != NULL):
        if unlikely((<Signature>signature).names is None
                    or (<CFunction>function).least_count == INT64_MAX):
            prepare_for_names(<CFunction>function)
        total = arrange(<Signature>signature, args, count, keywords, ordered)
    if likely(total >= 0):
        return call(function, ordered, total, adopter)
    return call_each(<CFunction>function, arrangements(<CFunction>function, args, count, keywords),
                     adopter)


cdef inline object call_any(PyObject* function, PyObject** args, Py_ssize_t count,
                            PyObject* keywords, Wrapper* adopter):
    """`keywords` is NULL or a tuple of names, whose values follow the `count` positional ones."""
    return steal(dispatch(function, args, count, keywords, adopter))


ctypedef PyObject* (*Call1)(PyObject*) noexcept
ctypedef PyObject* (*Call2)(PyObject*, PyObject**) noexcept
ctypedef PyObject* (*Call3)(PyObject*, PyObject**, Py_ssize_t) noexcept
ctypedef PyObject* (*Call4)(PyObject*, PyObject**, Py_ssize_t, Wrapper*) noexcept
ctypedef PyObject* (*Call5)(PyObject*, PyObject**, Py_ssize_t, PyObject*, Wrapper*) noexcept


cdef inline PyObject* dispatch(PyObject* function, PyObject** args, Py_ssize_t count,
                               PyObject* keywords, Wrapper* adopter) noexcept:
    """`call_any`, with NULL for an error. Since it checks nothing, each of its calls is a jump."""
    if unlikely(keywords != NULL or count < (<CFunction>function).least_count):
        return (<Call5>call_by_name)(function, args, count, keywords, adopter)
    if adopter != NULL:
        return (<Call4>call)(function, args, count, adopter)
    if count == 0:
        return (<Call1>call_without_arguments)(function)
    if count == 1:
        return (<Call2>call_with_one_argument)(function, args)
    return (<Call3>call_for_result)(function, args, count)
