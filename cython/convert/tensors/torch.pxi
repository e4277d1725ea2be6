# What torch needs beyond its exchange table, and its dtypes, devices and streams.

@cython.final
cdef class TorchFramework(Framework):
    cdef str details(self, value):
        return f" ({value.dtype}, {value.layout}, on {value.device})"

    cdef bint can_import(self, const DLTensor* tensor) noexcept:
        """torch aborts on a negative stride."""
        cdef int32_t axis
        for axis in range(tensor.ndim if tensor.strides != NULL else 0):
            if tensor.strides[axis] < 0:
                return False
        return True

    cdef int keep_memory(self, TensorLoan* loan) except -1:
        cdef PyObject* lender = loan.owner
        if loan.storage == NULL:
            return 0  # It is an alias already.
        loan.exported = KeepStorage(loan.storage)
        # The tensor itself could keep a whole autograd graph.
        loan.owner = Py_NewRef(Py_None)
        Py_DECREF(lender)
        return 0

    cdef TVMFFIObject* lend(self, value, Frame* frame) except? NULL:
        cdef TensorLoan* loan = NULL
        if self.is_read_directly and (loan := lend_torch(<PyObject*>value, self, frame)) != NULL:
            Retain(&loan.header)
        return <TVMFFIObject*>loan

    cdef object lendable(self, value):
        refuse_lazy_torch(value)
        return self.hooks.alias(value)

    cdef object exportable(self, value):
        return self.lendable(value)

    cdef object empty(self, DLTensor* like):
        if self.is_read_directly and CanAllocate(like[0]):
            return ToPython(EmptyTorch(like[0]))
        return empty_from_hooks(self.hooks, like)


cdef Framework torch_framework(object cls):
    if not is_torch_tensor(cls):
        return None
    cdef Framework made = TorchFramework()
    made.hooks = framework_hooks("torch")
    made.is_tracked = made.takes_precedence = made.leaks_refused_imports = True
    return made


cdef inline bint is_torch_tensor(object cls) except -1:
    return derives_from(cls, "torch", "Tensor")


cdef bint is_fake_torch_tensor(object cls) except -1:
    return (derives_from(cls, "torch._subclasses.fake_tensor", "FakeTensor")
            or derives_from(cls, "torch._subclasses.functional_tensor", "FunctionalTensor"))


cdef int refuse_lazy_torch(object value) except -1:
    """torch leaves these signs for later, and exports the memory as if it had not."""
    for test, cure in (("is_conj", "resolve_conj"), ("is_neg", "resolve_neg")):
        if getattr(value, test)():
            raise BufferError(f"the memory of this torch.Tensor holds other values than it "
                              f"shows; pass tensor.{cure}()")
    return 0


cdef object refuse_fake_tensor(value):
    raise BufferError(f"this {name_of_class(type(value))} has no memory of its own. To trace a "
                      "kernel, make it an op with tvm_ffi.op or tvm_ffi.torch_op")


cdef object dtype_from_torch(value):
    """From a dtype or its name."""
    return dtype_from_framework(value, str(value).removeprefix("torch.").replace("_x2", "x2"))


cdef object device_from_torch(value):
    if value.type != "cuda":
        return Device(value.type, value.index)
    torch = _sys.modules["torch"]
    return Device("rocm" if torch.version.hip else "cuda",
                  torch.cuda.current_device() if value.index is None else value.index)


cdef dict torch_adapters = {
    "torch stream": lambda value: pointer_to(value.cuda_stream),
    "torch dtype": lambda value: dtype_from_torch(value),
    "torch device": lambda value: device_from_torch(value),
    "fake tensor": lambda value: refuse_fake_tensor(value),
}


cdef object torch_value_route(object cls):
    for module, name, route in (("torch", "dtype", "torch dtype"),
                                ("torch", "device", "torch device"),
                                ("torch.cuda", "Stream", "torch stream")):
        if derives_from(cls, module, name):
            return route
    return None
