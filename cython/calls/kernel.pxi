# The call of a declared kernel, which allocates the outputs that its caller leaves out.
#
# The inputs are converted first, and the core infers the outputs from them. Each output is made as
# an array of the caller's framework, and then converted like any other argument.

cdef extern from "kernel_api.h" namespace "tether":
    ctypedef struct InferredOutputs:
        DLTensor* tensors

cdef enum:
    MOST_KERNEL_PARAMETERS = 64


cdef TVMFFIObject* inference_of(Signature signature) except NULL:
    """Borrowed from the signature."""
    if unlikely(signature.inference is None):
        signature.prepare()
        declared = signature.declarations[0]
        if len(declared.names) > MOST_KERNEL_PARAMETERS:
            raise TypeError(f"{signature.name}() has more than 64 parameters")
        made = _call_builtin("ffi._OutputInference", signature.name, declared.plan())
        with cython.critical_section(signature):
            if signature.inference is None:
                signature.inference = made
    return (<Wrapper*>signature.inference).handle


cdef inline bint arrange_for_kernel(Signature signature, PyObject** args, Py_ssize_t count,
                                    PyObject* keywords, PyObject** out) noexcept:
    """Put the arguments in the kernel's own order. False if anything about the call is unusual."""
    cdef Py_ssize_t given = 0 if keywords == NULL else Py_SIZE(keywords)
    cdef Py_ssize_t i, k, taken = 0, used = 0
    for i in range(Py_SIZE(<PyObject*>signature.names)):
        if taken < count and i < signature.most_positional and not signature.outputs >> i & 1:
            out[i] = args[taken]
            taken += 1
            continue
        for k in range(given):
            if items_of(<tuple>keywords)[k] == items_of(signature.names)[i]:
                out[i] = args[count + k]
                used += 1
                break
        else:
            out[i] = items_of(signature.defaults)[i]
            if out[i] == <PyObject*>NO_DEFAULT:
                return False
    return taken == count and used == given


cdef object new_output(DLTensor* like, PyObject** args, Py_ssize_t count, Frame* frame):
    if frame.framework != NULL:
        return (<Framework>frame.framework).empty(like)
    cdef Route route
    cdef Py_ssize_t i
    for i in range(count if like.device.device_type == kDLCPU else 0):
        find_route(args[i], &route)
        if route.kind == AS_NUMPY:
            return empty_numpy(like)
    return wrap_owned(allocate_with(NULL, like))


cdef int add_outputs(CFunction function, PyObject** args, TVMFFIAny* values, uint64_t absent,
                     uint64_t* made, Frame* frame) except -1:
    """`made` gets a bit for each of `args` that becomes a new reference."""
    cdef InferredOutputs outputs
    cdef TVMFFIAny result
    cdef DLTensor* like = outputs.tensors
    cdef Signature signature = <Signature>function.signature
    cdef Py_ssize_t i, count = Py_SIZE(<PyObject*>signature.names)
    cdef TVMFFIObject* inference = (<Wrapper*>signature.inference).handle
    SetValue(&values[count], kTVMFFIOpaquePtr, <uintptr_t>&outputs)
    SetValue(&result, kTVMFFINone, 0)
    check(TVMFFIFunctionGetCellPtr(inference).safe_call(inference, values, count + 1, &result))
    while absent != 0:
        i = lowest_wide_bit(absent)
        absent &= absent - 1
        array = new_output(like, args, count, frame)
        args[i] = Py_NewRef(<PyObject*>array)
        made[0] |= <uint64_t>1 << i
        pack_argument(args[i], &values[i], frame)
        like += 1
    return 0


cdef int give_outputs_to(Framework framework, PyObject** args, uint64_t made) except -1:
    cdef PyObject** output
    while made != 0:
        output = &args[lowest_wide_bit(made)]
        made &= made - 1
        if is_wrapper(output[0]):
            array = framework_tensor(framework, (<Wrapper*>output[0]).handle)
            Py_DECREF(output[0])
            output[0] = Py_NewRef(<PyObject*>array)
    return 0


cdef object outputs_among(PyObject** args, uint64_t outputs):
    if outputs & (outputs - 1) == 0:
        return <object>args[lowest_wide_bit(outputs)]
    cdef PyObject* found[MOST_KERNEL_PARAMETERS]
    cdef Py_ssize_t count = 0
    while outputs != 0:
        found[count] = args[lowest_wide_bit(outputs)]
        outputs &= outputs - 1
        count += 1
    return positional(found, count)


cdef object call_for_outputs(CFunction function, PyObject** args, Py_ssize_t count, bint* has_run):
    """Overwrites the absent outputs in `args`, for as long as it runs."""
    cdef TVMFFIAny[MOST_KERNEL_PARAMETERS + 1] values
    cdef Cleanup[MOST_KERNEL_PARAMETERS] cleanups
    cdef Frame frame
    cdef TVMFFIAny result
    cdef TVMFFIObject* error = NULL
    cdef uint64_t outputs = (<Signature>function.signature).outputs, absent = 0, made = 0
    cdef Py_ssize_t i
    cdef int status
    if unlikely(current_handle(<Wrapper*>function) == NULL):
        refuse_empty(<Wrapper*>function)
    open_frame(&frame)
    frame.next_cleanup = cleanups
    frame.flags = WANTS_CONTEXT
    for i in range(count):
        if args[i] == Py_None:
            absent |= outputs & <uint64_t>1 << i
        if pack_scalar(args[i], &values[i]):
            continue
        if unlikely((<ArgumentPacker>pack_argument)(args[i], &values[i], &frame) != 0) or (
                unlikely(frame.flags & GOT_READ_ONLY)
                and (<ReadOnlyCheck>check_read_only)(function, i, &frame) != 0):
            return refuse_argument(function, i, cleanups, &frame, NULL, 0, NULL)
    try:
        try:
            if frame.flags & GOT_TRACKED:
                check_tracked(<PyObject*>function, args, count, &frame)
            if absent != 0:
                add_outputs(function, args, values, absent, &made, &frame)
            has_run[0] = True
            status = run_in_context(<PyObject*>function, values, count, &result, &frame,
                                    function.release_gil)
            if unlikely(status != 0):
                # Releasing can run code that uses the slot.
                error = take_error()
        finally:
            release_arguments(cleanups, &frame)
        if unlikely(status != 0):
            # If this returns, it has called again with the same outputs.
            fail_call(error, function, args, count, values, False, NULL)
        else:
            deliver(&result, NULL, NULL)
        if frame.framework != NULL and made != 0:
            give_outputs_to(<Framework>frame.framework, args, made)
        return outputs_among(args, outputs)
    finally:
        while made != 0:
            i = lowest_wide_bit(made)
            Py_DECREF(args[i])
            args[i] = Py_None
            made &= made - 1


cdef object call_kernel(PyObject* function, PyObject** args, size_t flagged, PyObject* keywords):
    cdef PyObject* ordered[MOST_KERNEL_PARAMETERS]
    cdef Signature signature = <Signature>(<CFunction>function).signature
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    cdef tuple arranged = None
    cdef bint has_run = False
    inference_of(signature)
    cdef Py_ssize_t total = Py_SIZE(<PyObject*>signature.names)
    if unlikely(not arrange_for_kernel(signature, args, count, keywords, ordered)):
        arranged = arrangements(<CFunction>function, args, count, keywords)[0]
        memcpy(ordered, items_of(arranged), total * sizeof(PyObject*))
    try:
        if signature.outputs == 0:
            return call(function, ordered, total, NULL)
        return call_for_outputs(<CFunction>function, ordered, total, &has_run)
    except (TypeError, BufferError):
        refuse_traced(signature, positional(args, count + (Py_SIZE(keywords) if keywords else 0)))
        if has_run or signature.outputs == 0 or not (
                calls := plain_arguments(signature, positional(ordered, total), None, "", "")):
            raise
    memcpy(ordered, items_of(<tuple>calls[0]), total * sizeof(PyObject*))
    return call_for_outputs(<CFunction>function, ordered, total, &has_run)
