# What a call owes to a framework that tracks its arrays: autograd, tracers, immutable arrays.
#
# For plain torch tensors that need no gradient, while nothing traces, that is only to count the
# declared writes. _frameworks/tracking.py decides everything else.

cdef inline bint count_writes(PyObject** args, Py_ssize_t count, uint64_t written) noexcept:
    """`written` has a bit for each position. False if one is a container, which is not read."""
    cdef uint64_t left = written if count >= 64 else written & ((<uint64_t>1 << count) - 1)
    cdef PyObject* value
    while left != 0:
        value = args[lowest_wide_bit(left)]
        left &= left - 1
        if IsTorchTensor(value):
            BumpVersion(HandleOf(value))
        elif isinstance(<object>value, (list, tuple)):
            return False
    return True


cdef int check_tracked(PyObject* function, PyObject** args, Py_ssize_t count,
                       Frame* frame) except -1:
    cdef PyObject* signature = (<CFunction>function).signature
    cdef uint64_t written = 0
    if (<CFunction>function).is_builtin or is_callback((<Wrapper*>function).handle):
        return 0
    if signature != NULL:
        if unlikely((<Signature>signature).names is None):
            (<Signature>signature).prepare()
        written = (<Signature>signature).written
    if unlikely(frame.flags & GOT_UNUSUAL or IsWatched()
                or frame.flags & GOT_GRADIENT and torch_api.grad_mode()
                or not count_writes(args, count, written)):
        check_tracked_call(signature_of(<CFunction>function), positional(args, count))
    return 0
