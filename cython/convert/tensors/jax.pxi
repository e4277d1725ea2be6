# JAX's arrays, which pass through `__dlpack__`.

cdef Framework jax_framework(object cls):
    if cls.__module__.partition(".")[0] not in ("jax", "jaxlib") or "jax" not in _sys.modules:
        return None
    cdef Framework made = Framework()
    made.hooks = framework_hooks("jax")
    made.is_tracked = True
    made.allocator = <DLPackManagedTensorAllocator>allocate_with_jax
    return made


cdef int allocate_with_jax(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                           AllocatorFailure fail) noexcept nogil:
    return request_allocation(Allocation("jax", like, out), context, fail)
