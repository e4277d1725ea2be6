# An array library as a call sees it: it has a current stream, allocates results and takes them.
# Either its class publishes an exchange table, or _frameworks/ has hooks that do the same. A
# library that needs more has a file of its own, with a subclass.

cdef class Framework:
    cdef const DLPackExchangeAPI* table  # NULL if it has hooks
    cdef object hooks
    cdef DLPackManagedTensorAllocator allocator  # nullable
    cdef uint8_t number
    cdef bint takes_precedence  # even without a table, it takes the results of a mixed call
    cdef bint leaks_refused_imports
    cdef bint is_tracked  # see calls/tracked.pxi
    cdef bint is_read_directly  # only torch can be; see torch_direct.pxi

    cdef str details(self, value):
        """What an error adds to the class's name."""
        return ""

    cdef bint can_import(self, const DLTensor* tensor) noexcept:
        return True

    cdef int keep_memory(self, TensorLoan* loan) except -1:
        """Make a loan that came through the table outlast the call."""
        if self.table.managed_tensor_from_py_object_no_sync(loan.owner, &loan.exported) != 0:
            loan.exported = NULL
            return -1
        if loan.exported.flags & DLPACK_FLAG_BITMASK_READ_ONLY:
            loan.header.padding = kTVMFFITensorReadOnlyMark
        return 0

    cdef TVMFFIObject* lend(self, value, Frame* frame) except? NULL:
        """A quicker way than `__dlpack__`, or NULL."""
        return NULL

    cdef object lendable(self, value):
        """For a tracked array: what to hand to the table."""
        return value

    cdef object exportable(self, value):
        """What to call `__dlpack__` on."""
        return value

    cdef void correct_export(self, DLTensor* tensor) noexcept:
        """Put right what `__dlpack__` is known to get wrong."""

    cdef object empty(self, DLTensor* like):
        """An output for a declared kernel: one of its arrays, or a Tensor to make one from."""
        return wrap_owned(allocate_with(self.allocator, like))


# Never emptied, so that a Framework can be held without a reference. No number is 0.
cdef dict frameworks = {}
cdef list numbered_frameworks = [None]
# A Framework has a further number for each device that a container of its tensors was found on.
cdef list numbered_devices = [None]
cdef dict tags = {}


cdef uint8_t tag_for(Framework framework, Device device) except 0:
    with cython.critical_section(edit_lock):
        if (framework, device) not in tags:
            if len(numbered_frameworks) > 127:
                raise OverflowError("a process can use 127 pairs of an array library and a device")
            tags[framework, device] = len(numbered_frameworks)
            numbered_frameworks.append(framework)
            numbered_devices.append(device)
    return tags[framework, device]


cdef inline PyObject* framework_tag(Wrapper* container) noexcept:
    """The Framework whose tensors a container yields, or NULL."""
    if likely(container.framework == 0):
        return NULL
    return numbered_framework(container.framework)


cdef PyObject* numbered_framework(uint8_t number) noexcept:
    framework = numbered_frameworks[number]
    return <PyObject*>framework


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
    cdef const DLPackExchangeAPI* table = exchange_table(cls) if may_use_table else NULL
    if table == NULL and not hasattr(cls, "__dlpack__"):
        return None
    cdef Framework made = torch_framework(cls)
    if table != NULL:
        # A subclass of torch.Tensor with a table of its own is another framework.
        if made is None or table != exchange_table(_sys.modules["torch"].Tensor):
            made = Framework()
        made.table, made.allocator = table, table.managed_tensor_allocator
    elif made is None:
        made = cupy_framework(cls) or jax_framework(cls)
    if made is None:
        return None
    if may_use_table and isinstance(made, TorchFramework) and connect_torch():
        torch_api.other_allocator, made.allocator = made.allocator, AllocateWithTorch
        made.is_read_directly = True
    key = <uintptr_t>table, type(made), made.hooks, made.is_read_directly
    with cython.critical_section(edit_lock):
        if key not in frameworks:
            made.number = tag_for(made, None)
            frameworks[key] = made
    return frameworks[key]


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
    cdef Held* held = HeldBy(handle) if framework.is_read_directly else NULL
    if held != NULL:
        held.is_known_to_python = True
        return ToPython(ShareTorch(held.tensor))
    # The frameworks would write to read-only memory.
    if handle.padding == kTVMFFITensorReadOnlyMark or not framework.can_import(tensor):
        return wrap(handle)
    if framework.table == NULL:
        plain = wrap(handle)
        try:
            return framework.hooks.from_dlpack(plain)
        except Exception:
            return plain
    if framework.table.managed_tensor_to_py_object_no_sync != NULL:
        check(TVMFFITensorToDLPackVersioned(handle, &exported))
        if GiveToFramework(framework.table, exported, framework.leaks_refused_imports, &made):
            return steal(made)
        PyErr_Clear()
    return wrap(handle)
