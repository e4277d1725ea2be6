# Allocates a kernel's results through the hooks of a framework that has no exchange table. An
# allocator has no context of its own, so each such framework needs a function that names it.

cdef struct Allocation:
    const char* framework
    DLTensor* like
    DLManagedTensorVersioned** out


cdef TVMFFIObject* allocate_without_framework(DLTensor* like) except NULL:
    cdef DLPackManagedTensorAllocator own = NULL
    cdef void* tensor = NULL
    TVMFFIEnvSetDLPackManagedTensorAllocator(NULL, False, &own)
    cdef int status = TVMFFIEnvTensorAlloc(like, &tensor)
    TVMFFIEnvSetDLPackManagedTensorAllocator(own, False, NULL)
    check(status)
    return <TVMFFIObject*>tensor


cdef int allocate_with_hooks(Allocation* request, const TVMFFIAny* args, int32_t count,
                             TVMFFIAny* result) except -1:
    cdef DLTensor* like = request.like
    cdef TVMFFIObject* tensor
    cdef Frame frame
    if like.device.device_type == kDLCPU:
        tensor = allocate_without_framework(like)
    else:
        array = framework_hooks(request.framework.decode()).empty(
            tuple_of(like.shape, like.ndim), dtype_of(like.dtype), device_of(like.device))
        open_frame(&frame)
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
