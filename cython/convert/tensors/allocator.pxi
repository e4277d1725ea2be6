# Allocates a kernel's results through the hooks of a framework that has no exchange table. An
# allocator has no context of its own, so each such framework needs a function that names it.

cdef struct Allocation:
    const char* framework
    DLTensor* like
    DLManagedTensorVersioned** out


cdef TVMFFIObject* allocate_with(DLPackManagedTensorAllocator allocator,
                                 DLTensor* like) except NULL:
    """Without an allocator, the memory is the heap's."""
    cdef DLPackManagedTensorAllocator own = NULL
    cdef void* tensor = NULL
    TVMFFIEnvSetDLPackManagedTensorAllocator(allocator, False, &own)
    cdef int status = TVMFFIEnvTensorAlloc(like, &tensor)
    TVMFFIEnvSetDLPackManagedTensorAllocator(own, False, NULL)
    check(status)
    return <TVMFFIObject*>tensor


cdef object empty_from_hooks(object hooks, DLTensor* like):
    return hooks.empty(tuple_of(like.shape, like.ndim), dtype_of(like.dtype),
                       device_of(like.device))


cdef int allocate_with_hooks(Allocation* request, const TVMFFIAny* args, int32_t count,
                             TVMFFIAny* result) except -1:
    cdef DLTensor* like = request.like
    cdef TVMFFIObject* tensor
    cdef Frame frame
    if like.device.device_type == kDLCPU:
        tensor = allocate_with(NULL, like)
    else:
        array = empty_from_hooks(framework_hooks(request.framework.decode()), like)
        open_frame(&frame)
        # It was made on the call's own stream and device.
        frame.flags, frame.device = DIRECT_STREAM, like.device
        tensor = import_by_protocol(array, framework_of(type(array), False), &frame)
        # A framework may mark its arrays read-only, but nothing has seen this one yet.
        tensor.padding = 0
    cdef int status = TVMFFITensorToDLPackVersioned(tensor, request.out)
    TVMFFIObjectDecRef(tensor)
    return check(status)


cdef int request_allocation(Allocation request, void* context,
                            AllocatorFailure fail) noexcept nogil:
    cdef void* error = NULL
    if enter_body(<Body>allocate_with_hooks, &request, NULL, 0, NULL) == 0:
        return 0
    TVMFFIErrorMoveFromRaised(&error)
    fail(context, TVMFFIErrorGetCellPtr(error).kind.data, TVMFFIErrorGetCellPtr(error).message.data)
    TVMFFIObjectDecRef(error)
    return -1
