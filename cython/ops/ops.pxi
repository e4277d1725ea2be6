# Registers kernels with torch's dispatcher and with XLA, which then call them without Python.

cdef extern from "torch_op.h" namespace "tether::torch":
    ctypedef void* Entry
    ctypedef enum OpKind "tether::torch::OpParameter::Kind":
        pass
    ctypedef struct OpParameter:
        OpKind kind
        bint is_optional, is_written, needs_contiguous
        int32_t position
        TVMFFIAny absent
    cppclass OpName "std::string":
        void assign(const char*) except +
    cppclass BoxedOp "tether::torch::Op":
        OpName name
        TVMFFIObject* function
        TVMFFIObject* inference
        vector[OpParameter] parameters
    bint OpenOps(void (*)(TVMFFIObject*) noexcept)
    bint IsContiguous(const DLTensor&)
    Entry NewEntry(const BoxedOp*)
    void* Implement(const char*, const char*, const char*, Entry)
    void DeleteLibrary "tether::torch::op_api.delete_library"(void*)

cdef extern from "xla.h" namespace "tether::xla":
    ctypedef struct SiteTensor:
        int32_t position, index
        bint is_result
        int32_t rank
        DLDataType dtype
    cppclass XlaSite "tether::xla::Site":
        int64_t key
        TVMFFIObject* function
        vector[TVMFFIAny] values
        vector[SiteTensor] tensors
    const XlaSite* FindSite(int64_t)
    void AddSite(XlaSite*)
    void* XlaHandler "tether::xla::Handler"(DLDeviceType)

# In the order of OpParameter::Kind.
cdef tuple boxed_kinds = ("view", "object", "int", "float", "bool", "output")


cdef void raise_for_torch(TVMFFIObject* error) noexcept:
    (<int (*)(TVMFFIObject*, str) noexcept>raise_error)(error, None)


@cython.final
@cython.binding(False)
cdef class _BoxedKernel:
    """A native function as a kernel of torch's dispatcher.

    `parameters` has (kind, position, is_optional, is_written, needs_contiguous, stand-in for None)
    for each argument of the schema, and then for each output.
    """

    cdef Entry entry
    cdef vector[void*] libraries

    def __cinit__(self, str name not None, CFunction function not None, list parameters not None):
        cdef OpParameter made
        cdef vector[OpParameter] listed
        cdef TVMFFIObject* inference = NULL
        if sorted([each[1] for each in parameters]) != list(range(len(parameters))):
            raise ValueError("each position must occur once")
        if (len(parameters) > MOST_KERNEL_PARAMETERS or not _reads_torch_directly()
                or not OpenOps(raise_for_torch)):
            return
        for (kind, made.position, made.is_optional, made.is_written, made.needs_contiguous,
             absent) in parameters:
            made.kind = <OpKind><int>boxed_kinds.index(kind)
            if not pack_scalar(<PyObject*>absent, &made.absent):
                return
            if kind == "output":
                inference = inference_of(kernel_signature(function))
            listed.push_back(made)
        cdef BoxedOp* op = new BoxedOp()
        op.name.assign(utf8(name))
        op.parameters = listed
        op.function, op.inference = share(<Wrapper*>function), inference
        if inference != NULL:
            Retain(inference)
        self.entry = NewEntry(op)

    def implement(self, str qualified not None):
        """Serve the CPU and CUDA for "namespace::name.overload". False if that cannot be done."""
        space, _, name = utf8(qualified).partition(b"::")
        cdef void* library
        for key in (b"CPU", b"CUDA") if self.entry != NULL else ():
            library = Implement(space, name, key, self.entry)
            if library == NULL:
                raise RuntimeError(f"torch refused a kernel for {qualified}")
            self.libraries.push_back(library)
        return self.entry != NULL

    def withdraw(self):
        """Undo every `implement`."""
        while not self.libraries.empty():
            DeleteLibrary(self.libraries.back())
            self.libraries.pop_back()


cdef Signature kernel_signature(CFunction function):
    cdef Signature signature = signature_of(function)
    if signature is None or not signature.traits & kIsKernel:
        raise TypeError("expected a declared kernel")
    return signature


def _torch_can_box_integers():
    """Its boxing knows SymInt in the releases that have this function, from 2.12 on."""
    return _reads_torch_directly() and TorchConstant(b"torch_tag_core") >= 0


cdef enum Need:
    NEEDS_TORCH  # something traces or casts, or an argument is unusual
    NEEDS_KERNEL
    NEEDS_AUTOGRAD


cdef Need torch_call_needs(tuple args) noexcept:
    cdef PyObject* value
    cdef TVMFFIAny unused
    cdef Py_ssize_t i
    cdef bint is_tracked = False
    if not torch_api.is_ready or IsWatched() or IsAutocasting():
        return NEEDS_TORCH
    for i in range(len(args)):
        value = items_of(args)[i]
        if IsTorchTensor(value) and IsPlain(HandleOf(value)):
            is_tracked = is_tracked or RequiresGrad(HandleOf(value))
        elif not pack_scalar(value, &unused):
            return NEEDS_TORCH
    return NEEDS_AUTOGRAD if is_tracked and torch_api.grad_mode() else NEEDS_KERNEL


def _begin_plain_torch_call(tuple args not None, uint64_t written):
    """Whether an op's kernel is all that has to run: nothing traces, casts or needs a gradient.

    If so, this counts a write to each argument that has a bit in `written`.
    """
    return torch_call_needs(args) == NEEDS_KERNEL and count_writes(
        items_of(args), len(args), written)


def _torch_call_needs(tuple args not None, uint64_t contiguous):
    """1 if the bare kernel can serve the call, 2 if autograd must record that, and otherwise 0.

    `contiguous` has a bit for each argument that the kernel takes only in that form.
    """
    cdef DLTensor view
    cdef PyObject* value
    cdef Py_ssize_t i
    cdef Need need = torch_call_needs(args)
    for i in range(min(len(args), 64) if need != NEEDS_TORCH else 0):
        value = items_of(args)[i]
        if contiguous >> i & 1 and IsTorchTensor(value) and not (
                ReadTorch(HandleOf(value), &view) == kRead and IsContiguous(view)):
            return 0
    return <int>need


def _xla_handler(Device device not None):
    """The capsule that `jax.ffi.register_ffi_target` takes, for the CPU, CUDA or ROCm."""
    return PyCapsule_New(XlaHandler(device.value.device_type), NULL, NULL)


def _add_xla_site(int64_t key, CFunction function not None, tuple values not None,
                  list tensors not None):
    """`tensors` has (position, index, is_result, rank, dtype) for each, and ends with a result."""
    cdef SiteTensor made
    cdef vector[SiteTensor] listed
    cdef TVMFFIAny packed
    if FindSite(key) != NULL:
        return
    if len(values) > MOST_KERNEL_PARAMETERS or sum([each[3] for each in tensors]) > 256:
        raise ValueError("an op takes at most 64 parameters, with 256 axes in all")
    for made.position, made.index, made.is_result, made.rank, element in tensors:
        if not 0 <= made.position < len(values) or made.rank < 0:
            raise ValueError("a tensor's position or rank is out of range")
        made.dtype = parsed(dtype(element))
        if made.dtype.bits % 8 != 0:
            raise TypeError(f"an op cannot take JAX's {element}, whose elements share bytes")
        listed.push_back(made)
    # The Array owns whatever the values need.
    kept = convert(values)
    cdef TVMFFISeqCell* cell = <TVMFFISeqCell*>(share(<Wrapper*>kept) + 1)
    cdef XlaSite* site = new XlaSite()
    site.key, site.function, site.tensors = key, share(<Wrapper*>function), listed
    site.values.assign(<TVMFFIAny*>cell.data, <TVMFFIAny*>cell.data + cell.size)
    AddSite(site)
