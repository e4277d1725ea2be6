# What converting a call's arguments leaves behind: things to give back when the call is over, and
# the stream and framework that the arguments brought.

cdef enum CleanupKind:
    PINNED_WRAPPER
    LENT_TENSOR
    LENT_TEXT
    LENT_PLAIN_ARRAY
    LENT_CALLBACK
    OWNED_OBJECT
    MOVED_WRAPPER

cdef struct Cleanup "Cleanup":
    CleanupKind kind
    void* what
    TVMFFIObject* moved  # the slot that an rvalue reference points to

cdef enum:
    WANTS_CONTEXT = 1
    HAS_STREAM = 2
    GOT_READ_ONLY = 4  # the argument just converted is a read-only array
    SETTLED_STREAM = 8  # see streams.pxi
    DIRECT_STREAM = 16  # the stream is that of the arrays which `Framework.lend` has taken
    TRIES_OVERLOAD = 32
    GOT_TRACKED = 64  # see calls/tracked.pxi, also for the next two
    GOT_GRADIENT = 128  # a torch tensor requires one
    GOT_UNUSUAL = 256  # a tracked array that is no plain torch tensor

cdef struct Frame "Frame":
    Cleanup* next_cleanup  # only a call's own frame has cleanups
    int32_t flags
    int32_t depth  # of the containers being converted
    PyObject* framework
    TensorLoan* exchanged  # a list of loans that must become owners if they are kept
    PyObject* converted  # the dict of frame_notes, or NULL
    DLDevice device
    void* stream


cdef inline void open_frame(Frame* frame) noexcept:
    frame.flags = frame.depth = 0
    frame.framework = frame.converted = NULL
    frame.exchanged = NULL


cdef dict frame_notes(Frame* frame):
    """What the call holds until it is over. The addresses among the keys are containers'."""
    if frame.converted == NULL:
        notes = {}
        frame.converted = Py_NewRef(<PyObject*>notes)
    return <dict>frame.converted


cdef inline void add_cleanup(Frame* frame, CleanupKind kind, void* what) noexcept:
    frame.next_cleanup.kind = kind
    frame.next_cleanup.what = what
    frame.next_cleanup += 1


cdef void run_other_cleanup(Cleanup* cleanup) noexcept:
    if cleanup.kind == LENT_TEXT:
        EndTextLoan(<TextLoan*>cleanup.what)
    elif cleanup.kind == LENT_PLAIN_ARRAY:
        EndPlainArrayLoan(<ArrayLoan*>cleanup.what)
    elif cleanup.kind == LENT_CALLBACK:
        EndCallbackLoan(<Callback*>cleanup.what)
    elif cleanup.kind == OWNED_OBJECT:
        TVMFFIObjectDecRef(cleanup.what)
    elif cleanup.moved != NULL and (
            cleanup.what == NULL or not attach(<Wrapper*>cleanup.what, cleanup.moved)):
        TVMFFIObjectDecRef(cleanup.moved)


cdef inline void run_cleanup(Cleanup* cleanup) noexcept:
    if cleanup.kind == PINNED_WRAPPER:
        unpin(<Wrapper*>cleanup.what)
    elif cleanup.kind == LENT_TENSOR:
        EndTensorLoan(<TensorLoan*>cleanup.what)
    else:
        run_other_cleanup(cleanup)


cdef int take_ownership(TensorLoan* loan) except -1:
    return (<Framework>loan.framework).keep_memory(loan)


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
        elif loan.storage != NULL:
            ReleaseStorage(HandleOf(loan.owner), loan.storage)
        EndTensorLoan(loan)


cdef inline bint has_table(PyObject* framework) noexcept:
    return framework != NULL and (<Framework>framework).table != NULL


cdef inline bint is_host_memory(DLDevice device) noexcept:
    return device.device_type in (kDLCPU, kDLCUDAHost, kDLROCMHost)


cdef inline void note_framework(Frame* frame, PyObject* framework, DLDevice device) noexcept:
    # Results must come from the framework whose stream fills them.
    if frame.flags & HAS_STREAM and frame.framework != NULL and is_host_memory(device):
        return
    if frame.depth == 0 or not has_table(frame.framework):
        frame.framework = framework


cdef inline bint needs_stream(Frame* frame, DLDevice device) noexcept:
    return (not is_host_memory(device)
            and frame.flags & (WANTS_CONTEXT | SETTLED_STREAM) == WANTS_CONTEXT)


cdef inline int note_stream(Frame* frame, DLDevice device, void* stream) except -1:
    frame.device, frame.stream = device, stream
    frame.flags |= HAS_STREAM | SETTLED_STREAM
    return 0 if likely(frame.converted == NULL) else export_early_arrays(frame)


cdef DLDevice device_in(Wrapper* container, Framework framework) except *:
    """The first that is not the CPU. The container's tag remembers it, which saves the walk."""
    cdef TVMFFIAny view, found
    cdef uint8_t tag
    if (known := numbered_devices[container.framework]) is not None:
        return (<Device>known).value
    SetObject(&view, container.handle)
    call_builtin(device_finder, &view, 1, &found)
    # A short one that can change is looked through each time.
    if view.type_index not in (kTVMFFIList, kTVMFFIDict) or len(<object><PyObject*>container) > 64:
        tag = tag_for(framework, device_of(found.v_device))
        LockWrappers()
        container.framework = tag
        UnlockWrappers()
    return found.v_device


cdef int note_container(Frame* frame, Wrapper* container) except -1:
    """A container that came from a framework's call stands for that framework's tensors."""
    cdef DLDevice device
    cdef Framework framework = <Framework>framework_tag(container)
    if frame.framework == NULL:
        frame.framework = <PyObject*>framework
    if frame.flags & (WANTS_CONTEXT | SETTLED_STREAM) == WANTS_CONTEXT:
        device = device_in(container, framework)
        if needs_stream(frame, device):
            note_stream(frame, device, current_stream(framework, device))
            note_fence(frame, framework)
    return 0


cdef TVMFFIObject* device_finder = find_global("ffi.ContainerFindFirstNonCPUDevice")
