# An array library as a call sees it: it has a current stream, allocates results and takes them.
# Either its class publishes an exchange table, or _frameworks.py has hooks that do the same.

@cython.final
cdef class Framework:
    cdef const DLPackExchangeAPI* table  # NULL if it has hooks
    cdef object hooks
    cdef DLPackManagedTensorAllocator allocator  # nullable
    cdef bint is_torch
    cdef bint is_cupy


# Never emptied, so that a Framework can be held without a reference.
cdef dict frameworks = {}


cdef const DLPackExchangeAPI* exchange_table(object cls) except? NULL:
    cdef const DLPackExchangeAPIHeader* header
    published = getattr(cls, "__dlpack_c_exchange_api__", None)
    if published is None:
        published = getattr(cls, "__c_dlpack_exchange_api__", None)
    if published is None:
        return NULL
    if PyCapsule_IsValid(published, "dlpack_exchange_api"):
        header = <DLPackExchangeAPIHeader*>PyCapsule_GetPointer(published, "dlpack_exchange_api")
    elif type(published) is int and published > 0:
        header = <DLPackExchangeAPIHeader*>address_of(published)
    else:
        raise ValueError(f"{name_of_class(cls)}.__dlpack_c_exchange_api__ must be a capsule named "
                         f"'dlpack_exchange_api' or an address, got {published!r}")
    while header != NULL and header.version.major != DLPACK_MAJOR_VERSION:
        header = header.prev_api
    return <const DLPackExchangeAPI*>header


cdef bint derives_from(object cls, str module, str name) except -1:
    """Whether `cls` is that class or a subclass, without importing the module."""
    base = getattr(_sys.modules.get(module), name, None)
    return isinstance(base, type) and issubclass(cls, base)


cdef Framework framework_of(object cls, bint may_use_table):
    """None for a class that belongs to no framework."""
    cdef Framework made = Framework()
    made.table = exchange_table(cls) if may_use_table else NULL
    made.is_torch = derives_from(cls, "torch", "Tensor")
    if made.table != NULL:
        made.allocator = made.table.managed_tensor_allocator
        return frameworks.setdefault((<uintptr_t>made.table, made.is_torch), made)
    if not hasattr(cls, "__dlpack__"):
        return None
    if made.is_torch:
        name = "Torch"
    elif derives_from(cls, "cupy", "ndarray"):
        name, made.allocator = "CuPy", <DLPackManagedTensorAllocator>allocate_with_cupy
        made.is_cupy = True
    elif cls.__module__.partition(".")[0] in ("jax", "jaxlib") and "jax" in _sys.modules:
        name, made.allocator = "Jax", <DLPackManagedTensorAllocator>allocate_with_jax
    else:
        return None
    made.hooks = getattr(helper("_frameworks"), name)
    return frameworks.setdefault(name, made)


cdef void* current_stream(Framework framework, DLDevice device) except? NULL:
    cdef void* stream = NULL
    if framework.table == NULL:
        return address_of(framework.hooks.current_stream(device_of(device)))
    if framework.table.current_work_stream == NULL:
        return TVMFFIEnvGetStream(device.device_type, device.device_id)
    if framework.table.current_work_stream(device.device_type, device.device_id, &stream) != 0:
        refuse_exchange("the framework cannot name its current stream")
    return stream


cdef int refuse_exchange(str problem) except -1:
    """A function of an exchange table has failed, and should have set an exception."""
    if PyErr_Occurred() == NULL:
        raise BufferError(problem)
    if not PyErr_ExceptionMatches(Exception) or PyErr_ExceptionMatches(MemoryError):
        return -1
    cause = take_exception()
    reason = str(cause).partition("\n")[0]
    raise BufferError(f"{problem}: {reason}") from cause


cdef object framework_tensor(Framework framework, TVMFFIObject* handle):
    """The framework's tensor on the same memory, or else a Tensor."""
    cdef DLTensor* tensor = TVMFFITensorGetDLTensorPtr(handle)
    cdef DLManagedTensorVersioned* exported = NULL
    cdef PyObject* made = NULL
    cdef int32_t axis
    # torch would write to read-only memory, and aborts on a negative stride.
    if handle.padding == kTVMFFITensorReadOnlyMark:
        return wrap(handle)
    for axis in range(tensor.ndim if tensor.strides != NULL and framework.is_torch else 0):
        if tensor.strides[axis] < 0:
            return wrap(handle)
    if framework.table == NULL:
        plain = wrap(handle)
        try:
            return framework.hooks.from_dlpack(plain)
        except Exception:
            return plain
    if framework.table.managed_tensor_to_py_object_no_sync != NULL:
        check(TVMFFITensorToDLPackVersioned(handle, &exported))
        if GiveToFramework(framework.table, exported, framework.is_torch, &made):
            return steal(made)
        PyErr_Clear()
    return wrap(handle)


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
    cdef Framework framework = frameworks[request.framework.decode()]
    cdef DLTensor* like = request.like
    cdef TVMFFIObject* tensor
    cdef Frame frame
    if like.device.device_type == kDLCPU:
        tensor = allocate_without_framework(like)
    else:
        array = framework.hooks.empty(
            tuple_of(like.shape, like.ndim), dtype_of(like.dtype), device_of(like.device))
        open_frame(&frame)
        tensor = import_by_protocol(array, framework, &frame)
        # JAX may mark its arrays read-only, but nothing has seen this one yet.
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


# An allocator has no context of its own, so each framework needs a function.
cdef int allocate_with_cupy(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                            AllocatorFailure fail) noexcept nogil:
    return request_allocation(Allocation("CuPy", like, out), context, fail)


cdef int allocate_with_jax(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                           AllocatorFailure fail) noexcept nogil:
    return request_allocation(Allocation("Jax", like, out), context, fail)
