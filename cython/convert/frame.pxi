# What converting a call's arguments leaves behind: things to give back when the call is over, and
# the stream and framework that the arguments brought.

cdef enum LeaseKind:
    BORROWED_WRAPPER
    LENT_TENSOR
    LENT_TEXT
    LENT_PLAIN_ARRAY
    LENT_CALLBACK
    OWNED_OBJECT
    MOVED_WRAPPER

cdef struct Lease "Lease":
    LeaseKind kind
    void* what
    TVMFFIObject* moved  # the slot that an rvalue reference points to

cdef enum:
    WANTS_CONTEXT = 1
    HAS_STREAM = 2
    GOT_READ_ONLY = 4  # the argument just converted is a read-only array
    SETTLED_STREAM = 8  # see streams.pxi
    CUPY_STREAM = 16

cdef struct Frame "Frame":
    Lease* next_lease  # only a call's own frame has leases
    int32_t flags
    int32_t depth  # of the containers being converted
    PyObject* framework
    TensorLoan* exchanged  # a list of loans that must become owners if they are kept
    PyObject* converted  # a dict for shared containers, by address, and for frame_notes
    DLDevice device
    void* stream


cdef inline void open_frame(Frame* frame) noexcept:
    frame.flags = frame.depth = 0
    frame.framework = frame.converted = NULL
    frame.exchanged = NULL


cdef inline void lease(Frame* frame, LeaseKind kind, void* what) noexcept:
    frame.next_lease.kind = kind
    frame.next_lease.what = what
    frame.next_lease += 1


cdef void end_other_lease(Lease* lease) noexcept:
    if lease.kind == LENT_TEXT:
        EndTextLoan(<TextLoan*>lease.what)
    elif lease.kind == LENT_PLAIN_ARRAY:
        EndPlainArrayLoan(<ArrayLoan*>lease.what)
    elif lease.kind == LENT_CALLBACK:
        EndCallbackLoan(<Callback*>lease.what)
    elif lease.kind == OWNED_OBJECT:
        TVMFFIObjectDecRef(lease.what)
    elif lease.moved != NULL and (
            lease.what == NULL or not attach(<Wrapper*>lease.what, lease.moved)):
        TVMFFIObjectDecRef(lease.moved)


cdef inline void end_lease(Lease* lease) noexcept:
    if lease.kind == BORROWED_WRAPPER:
        give_back(<Wrapper*>lease.what)
    elif lease.kind == LENT_TENSOR:
        EndTensorLoan(<TensorLoan*>lease.what)
    else:
        end_other_lease(lease)


cdef int take_ownership(TensorLoan* loan) except -1:
    cdef Framework framework = <Framework>loan.framework
    cdef PyObject* lender = loan.owner
    if framework.is_torch:
        # `t.data = other` would free the memory, but not from under an alias.
        alias = (<object>lender).detach()
        loan.owner = Py_NewRef(<PyObject*>alias)
        Py_DECREF(lender)
    elif framework.table.managed_tensor_from_py_object_no_sync(lender, &loan.exported) != 0:
        loan.exported = NULL
        return -1
    elif loan.exported.flags & DLPACK_FLAG_BITMASK_READ_ONLY:
        loan.header.padding = kTVMFFITensorReadOnlyMark
    return 0


ctypedef int (*OwnershipTaker)(TensorLoan*) noexcept


cdef void hand_over(TensorLoan* loan) noexcept:
    """If this fails the loan still holds the Python object, which is nearly as good."""
    cdef PyObject* cls
    cdef PyObject* value
    cdef PyObject* traceback
    PyErr_Fetch(&cls, &value, &traceback)
    (<OwnershipTaker>take_ownership)(loan)
    PyErr_Restore(cls, value, traceback)


cdef void close_frame(Frame* frame) noexcept:
    cdef TensorLoan* loan
    Py_CLEAR(frame.converted)
    while frame.exchanged != NULL:
        loan, frame.exchanged = frame.exchanged, frame.exchanged.next
        # The callee kept the tensor, so it can no longer borrow from this call.
        if unlikely(StrongCount(&loan.header) > 1):
            hand_over(loan)
        EndTensorLoan(loan)


cdef inline bint has_table(PyObject* framework) noexcept:
    return framework != NULL and (<Framework>framework).table != NULL


cdef inline void note_framework(Frame* frame, PyObject* framework) noexcept:
    if frame.depth == 0 or not has_table(frame.framework):
        frame.framework = framework


cdef inline bint needs_stream(Frame* frame, DLDevice device) noexcept:
    return (device.device_type != kDLCPU and device.device_type != kDLCUDAHost
            and device.device_type != kDLROCMHost
            and frame.flags & (WANTS_CONTEXT | SETTLED_STREAM) == WANTS_CONTEXT)


cdef inline int note_stream(Frame* frame, DLDevice device, void* stream) except -1:
    frame.device, frame.stream = device, stream
    frame.flags |= HAS_STREAM | SETTLED_STREAM
    return 0 if likely(frame.converted == NULL) else export_early_arrays(frame)


cdef int note_container(Frame* frame, Wrapper* container) except -1:
    """A container that came from a framework's call stands for that framework's tensors."""
    cdef TVMFFIAny view, device
    cdef Framework framework = <Framework>container.extra
    if frame.framework == NULL:
        frame.framework = <PyObject*>framework
    if frame.flags & (WANTS_CONTEXT | SETTLED_STREAM) == WANTS_CONTEXT:
        SetObject(&view, container.handle)
        call_builtin(device_finder, &view, 1, &device)
        if needs_stream(frame, device.v_device):
            note_stream(frame, device.v_device, current_stream(framework, device.v_device))
    return 0


cdef TVMFFIObject* device_finder = find_global("ffi.ContainerFindFirstNonCPUDevice")


cdef int call_builtin(TVMFFIObject* function, TVMFFIAny* args, int32_t count,
                      TVMFFIAny* result) except -1:
    SetValue(result, kTVMFFINone, 0)
    return check(run_under_edit_lock(function, args, count, result))
