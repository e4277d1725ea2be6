# Reads torch's tensors through its own C functions. cpp/torch_api.h has the mechanism.

cdef extern from "torch_probe.h" namespace "tether::torch":
    ctypedef struct TorchApi "tether::torch::Api":
        bint is_ready
        uint64_t plain_keys, cpu_keys, versioned_keys, mode_keys, autocast_keys
        const void* impl_class
        PyTypeObject* tensor_class
        DLDeviceType gpu
        DLDataType dtypes[64]
        DLPackManagedTensorAllocator other_allocator
        bint grad_mode()
    ctypedef struct Held:
        void* tensor
        bint is_known_to_python
    TorchApi torch_api "tether::torch::api"
    enum:
        kRead, kOutsideStorage

    bint OpenTorch "tether::torch::Open"(const char*)
    int32_t TorchConstant "tether::torch::Constant"(const char*)
    object NewProbe()
    bint Learn(PyObject*, uintptr_t, uintptr_t, uint64_t)
    bint LearnFields(PyObject*)
    bint ReadFields(void*, DLTensor*)
    bint IsTorchTensor "tether::torch::IsTensor"(PyObject*)
    void* HandleOf(PyObject*)
    void* StorageOf(void*)
    int ReadTorch "tether::torch::Read"(void*, DLTensor*)
    bint IsPlain(void*)
    bint RequiresGrad(void*)
    void BumpVersion(void*)
    bint IsWatched()
    bint IsAutocasting()
    void* HoldStorage(void*)
    void ReleaseStorage(void*, void*)
    DLManagedTensorVersioned* KeepStorage(void*)
    bint CanAllocate(const DLTensor&)
    void* EmptyTorch "tether::torch::Empty"(const DLTensor&)
    void* ShareTorch "tether::torch::Share"(void*)
    object ToPython(void*)
    Held* HeldBy(TVMFFIObject*)
    int AllocateWithTorch "tether::torch::Allocate"(
        DLTensor*, DLManagedTensorVersioned**, void*, AllocatorFailure) nogil


cdef bint has_tried_torch = False


cdef uint64_t bits_of(object key_set) except? 0:
    if hasattr(key_set, "raw_repr"):
        return key_set.raw_repr()
    # pybind11 keeps a pointer to the value first. `Learn` fails unless this is right.
    return (<uint64_t**>(<PyObject*>key_set + 1))[0][0]


cdef uint64_t key_bits(object native, str names) except? 0:
    cdef uint64_t bits = 0
    for name in names.split():
        bits |= bits_of(native.DispatchKeySet(native._dispatch_key_parse(name)))
    return bits


cdef int list_torch_dtypes() except -1:
    cdef int32_t code
    for name in """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 bfloat16 float16 float32
            float64 complex32 complex64 complex128 float8_e5m2 float8_e4m3fn float8_e5m2fnuz
            float8_e4m3fnuz float8_e8m0fnu float4_e2m1fn_x2""".split():
        code = TorchConstant(f"aoti_torch_dtype_{name}".encode())
        if 0 <= code < 64:
            torch_api.dtypes[code] = parsed(dtype_from_torch(name))
    return 0


cdef bint learn_torch(object torch) except -1:
    cdef DLTensor view
    native = torch._C
    if not OpenTorch(_os.fsencode(native.__file__)):
        return False
    list_torch_dtypes()
    torch_api.gpu = kDLROCM if torch.version.hip else kDLCUDA
    torch_api.versioned_keys = key_bits(native, "ADInplaceOrView")
    torch_api.autocast_keys = key_bits(native, "AutocastCPU AutocastCUDA")
    torch_api.cpu_keys = key_bits(native, "CPU AutogradCPU AutocastCPU ADInplaceOrView")
    torch_api.plain_keys = torch_api.cpu_keys | key_bits(native, "CUDA AutogradCUDA AutocastCUDA")
    torch_api.mode_keys = key_bits(
        native, "Python PreDispatch Tracer Functionalize FuncTorchDynamicLayerFrontMode")
    probe = NewProbe()
    with native.DisableTorchFunction():
        if type(probe) is not torch.Tensor or not Learn(
                <PyObject*>probe, probe._cdata, probe.untyped_storage()._cdata,
                bits_of(native._dispatch_keys(probe))):
            return False
        if ReadTorch(HandleOf(<PyObject*>probe), &view) != kRead or (
                <uintptr_t>view.data, tuple_of(view.shape, view.ndim),
                tuple_of(view.strides, view.ndim)) != (probe.data_ptr(), (2, 3), (3, 1)):
            return False
    if hasattr(native, "_set_throw_on_mutable_data_ptr") and LearnFields(<PyObject*>probe):
        # Copy-on-write guards a storage with the same flag.
        native._set_throw_on_mutable_data_ptr(probe)
        if ReadFields(HandleOf(<PyObject*>probe), &view):
            torch_api.impl_class = NULL
    return True


cdef bint connect_torch() except -1:
    """Whether tensors can be read directly. torch must have been imported."""
    global has_tried_torch
    if not has_tried_torch and _os.environ.get("TVM_FFI_TORCH_THROUGH_DLPACK") != "1":
        has_tried_torch = True
        torch = _sys.modules["torch"]
        try:
            torch_api.is_ready = learn_torch(torch)
        except (AttributeError, TypeError, RuntimeError):
            pass  # This torch lacks something that the probe uses.
        if torch_api.is_ready:
            torch_api.tensor_class = <PyTypeObject*>torch.Tensor
    return torch_api.is_ready


def _reads_torch_directly():
    """Whether torch's tensors pass through its own C functions, and not through DLPack."""
    return "torch" in _sys.modules and connect_torch()


def _reads_torch_fields(tensor):
    """Whether this tensor is read from torch's memory, which is the quickest way."""
    cdef DLTensor view
    return (_reads_torch_directly() and IsTorchTensor(<PyObject*>tensor)
            and ReadFields(HandleOf(<PyObject*>tensor), &view))


cdef inline TensorLoan* lend_torch(PyObject* value, Framework torch, Frame* frame) except? NULL:
    """The frame holds the only reference. NULL unless the tensor is a plain one."""
    cdef DLTensor view
    cdef int32_t axis
    cdef void* tensor = HandleOf(value)
    cdef int reading = ReadTorch(tensor, &view)
    if unlikely(reading != kRead):
        if reading == kOutsideStorage:
            refuse_freed_storage(<object>value)
        return NULL
    cdef TensorLoan* loan = LendTensor(value, view.ndim, False)
    loan.framework = <PyObject*>torch
    loan.storage = HoldStorage(tensor)
    loan.next, frame.exchanged = frame.exchanged, loan
    loan.tensor.data, loan.tensor.device, loan.tensor.dtype = view.data, view.device, view.dtype
    for axis in range(view.ndim):
        loan.tensor.shape[axis] = view.shape[axis]
        loan.tensor.strides[axis] = view.strides[axis]
    frame.flags |= GOT_TRACKED | GOT_GRADIENT if RequiresGrad(tensor) else GOT_TRACKED
    note_framework(frame, <PyObject*>torch, view.device)
    if needs_stream(frame, view.device):
        note_stream(frame, view.device, current_stream(torch, view.device))
    return loan


cdef int refuse_freed_storage(object value) except -1:
    raise BufferError(f"this {name_of_class(type(value))} has no memory: its storage is smaller "
                      "than its shape needs")
