# Arrays that have no exchange table: which stream a call takes from them, and how they wait for it.
#
# The first tensor off the CPU that has a table *settles* the stream. Until then, the first other
# array that knows a stream proposes its own. Arrays that were exported before the stream changed
# are exported again, as only that makes the new stream wait for their data.

cdef inline bint takes_proposal(Frame* frame, DLDevice device) noexcept:
    return needs_stream(frame, device) and not frame.flags & HAS_STREAM


cdef int note_early_array(Frame* frame, object value) except -1:
    if frame.flags & (WANTS_CONTEXT | SETTLED_STREAM) == WANTS_CONTEXT:
        (<list>frame_notes(frame).setdefault("early", [])).append(value)
    return 0


cdef int export_early_arrays(Frame* frame) except -1:
    for value in frame_notes(frame).get("early", ()):
        if options := stream_options(frame, dlpack_device(value)):
            export_capsule(value, options)
    return 0


cdef int propose_stream(Frame* frame, DLDevice device, void* stream, Framework source) except -1:
    frame.device, frame.stream = device, stream
    frame.flags |= HAS_STREAM
    # Results must come from the framework whose stream fills them.
    if source is not None:
        frame.framework = <PyObject*>source
    return 0 if frame.converted == NULL else export_early_arrays(frame)


cdef int note_fence(Frame* frame, Framework framework) except -1:
    """Some frameworks need the call to wait for its stream."""
    if hasattr(framework.hooks, "Fence"):
        fence = framework.hooks.Fence(device_of(frame.device), <uintptr_t>frame.stream)
        frame_notes(frame).setdefault("fences", []).append(fence)
    return 0


cdef DLDevice dlpack_device(object value) except *:
    if not hasattr(value, "__dlpack_device__"):
        return DLDevice(kDLCPU, 0)
    device_type, device_id = value.__dlpack_device__()
    return native_device(device_type, device_id)


cdef inline DLDeviceType stream_family(DLDeviceType device_type) noexcept:
    return kDLCUDA if device_type == kDLCUDAManaged else device_type


cdef dict stream_options(Frame* frame, DLDevice device):
    """Name the stream that the kernel will use, so that the producer makes it wait for the data."""
    cdef DLDeviceType family = stream_family(device.device_type)
    if family != kDLCUDA and family != kDLROCM:
        return {}
    cdef void* stream = TVMFFIEnvGetStream(family, device.device_id)
    if (frame.flags & HAS_STREAM and frame.device.device_id == device.device_id
            and stream_family(frame.device.device_type) == family):
        stream = frame.stream
    # For CUDA, DLPack spells the default stream as 1.
    return {"stream": <uintptr_t>stream or (0 if family == kDLROCM else 1)}


cdef object export_any_version(object value, dict options):
    try:
        return value.__dlpack__(max_version=(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION), **options)
    except TypeError:
        # DLPack's way to tell that the producer is older than 1.0.
        return value.__dlpack__(**options)


cdef object export_capsule(object value, dict options):
    try:
        return export_any_version(value, options)
    except Exception:
        if not options:
            raise
    # A producer that takes no stream has its data ready on the default one.
    capsule = export_any_version(value, {})
    if options["stream"] > 1:
        framework_hooks("cuda").synchronize(device_of(dlpack_device(value)), 0)
    return capsule


cdef TVMFFIObject* import_by_protocol(object value, Framework framework, Frame* frame) except NULL:
    cdef TVMFFIObject* lent
    if framework is not None:
        if (lent := framework.lend(value, frame)) != NULL:
            return lent
        if framework.is_tracked:
            frame.flags |= GOT_TRACKED | GOT_UNUSUAL
        value = framework.exportable(value)
    elif is_masked_array_class(type(value)):
        return lend_masked(value, frame)
    elif not hasattr(value, "__dlpack__"):
        return import_cuda_array(value, frame)
    cdef DLDevice device = dlpack_device(value)
    if framework is not None and framework.takes_precedence:
        note_framework(frame, <PyObject*>framework, device)
    elif framework is not None and frame.framework == NULL:
        frame.framework = <PyObject*>framework
    if takes_proposal(frame, device):
        if hasattr(value, "__tvm_ffi_env_stream__"):
            propose_stream(frame, device, address_of(value.__tvm_ffi_env_stream__()), framework)
        elif framework is not None:
            propose_stream(frame, device, current_stream(framework, device), framework)
            note_fence(frame, framework)
    options = stream_options(frame, device)
    if options:
        note_early_array(frame, value)
    cdef TVMFFIObject* tensor = import_capsule(export_capsule(value, options), 0, False)
    if framework is not None:
        framework.correct_export(TVMFFITensorGetDLTensorPtr(tensor))
    return note_if_read_only(tensor, frame)
