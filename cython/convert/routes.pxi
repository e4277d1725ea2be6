# Decides, once for each class, how its instances are passed. The first rule that fits wins.
#
# An *adapter* is a function that turns a value into a simpler one, which is then passed instead.

cdef enum RouteKind:
    AS_NUMPY
    AS_EXCHANGED  # `detail` is the Framework, here and in the next two
    AS_EXPORTED
    AS_DLPACK
    AS_BUFFER
    AS_WRAPPER
    AS_MOVED
    AS_INT
    AS_FLOAT
    AS_STR
    AS_BYTES
    AS_SEQUENCE
    AS_DICT
    AS_SHAPE
    AS_DTYPE
    AS_DEVICE
    AS_POINTER
    AS_CLASS
    AS_CALLBACK
    AS_ERROR
    AS_OPAQUE
    AS_ADAPTED  # `detail` is the adapter


cdef object pointer_to(number):
    return _ctypes.c_void_p(<uintptr_t>address_of(number))


cdef object wrapper_from_protocol(value):
    wrapper = value.__tvm_ffi_object__()
    if not isinstance(wrapper, CObject):
        raise TypeError(f"__tvm_ffi_object__() returned {name_of_class(type(wrapper))}")
    return wrapper


# From an exact class to a function that gives an instance's address. Add a class before passing it.
_OPAQUE_PTR_HANDLERS = {}

# Routes do not own their adapters, so all of them are here.
cdef dict adapters = {
    "__tvm_ffi_object__": lambda value: wrapper_from_protocol(value),
    "__cuda_stream__": lambda value: pointer_to(value.__cuda_stream__()[1]),
    "__tvm_ffi_opaque_ptr__": lambda value: pointer_to(value.__tvm_ffi_opaque_ptr__()),
    "__dlpack_data_type__": lambda value: dtype.from_dlpack_data_type(value.__dlpack_data_type__()),
    "__dlpack_device__": lambda value: Device(*value.__dlpack_device__()),
    "__tvm_ffi_int__": lambda value: _operator.index(value.__tvm_ffi_int__()),
    "__tvm_ffi_float__": lambda value: float(value.__tvm_ffi_float__()),
    "__tvm_ffi_value__": _operator.methodcaller("__tvm_ffi_value__"),
    "__index__": _operator.index,
    "__fspath__": _os.fspath,
    "asobject": _operator.methodcaller("asobject"),
    "cupy stream": lambda value: pointer_to(value.ptr),
    "driver stream": lambda value: pointer_to(int(value)),
    "pointer handler": lambda value: pointer_to(_OPAQUE_PTR_HANDLERS[type(value)](value)),
    "parsed dtype": lambda value: dtype_of((<DataType>value).value),
    "numpy dtype": lambda value: dtype_from_numpy(value),
    "bool": bool, "int": int, "float": float, "bytes": bytes, "tuple": tuple,
    **torch_adapters,
}


cdef object tensor_route(object cls):
    if is_numpy_array_class(cls):
        return AS_NUMPY, None
    if is_numpy_scalar_class(cls):
        return None  # In later releases of NumPy it has `__dlpack__`, but it is still a number.
    if is_fake_torch_tensor(cls):
        return "fake tensor"
    cdef Framework framework = framework_of(
        cls, _os.environ.get("TVM_FFI_SKIP_DLPACK_C_EXCHANGE_API") != "1")
    if framework is not None and framework.table != NULL:
        lends = framework.table.dltensor_from_py_object_no_sync != NULL
        return AS_EXCHANGED if lends else AS_EXPORTED, framework
    if hasattr(cls, "__cuda_stream__"):
        return "__cuda_stream__"
    if is_cupy_stream_class(cls):
        return "cupy stream"
    if hasattr(cls, "__dlpack__") or hasattr(cls, "__cuda_array_interface__"):
        return AS_DLPACK, framework
    return None


cdef object builtin_route(object cls):
    for base, route in (
        (ObjectRValueRef, AS_MOVED), (int, AS_INT), (float, AS_FLOAT), (dtype, AS_DTYPE),
        (Device, AS_DEVICE), (Shape, AS_SHAPE), (str, AS_STR), (bytes, AS_BYTES),
        (bytearray, "bytes"), (tuple, AS_SEQUENCE), (list, AS_SEQUENCE), (range, "tuple"),
        (dict, AS_DICT), (_ctypes.c_void_p, AS_POINTER), (type, AS_CLASS),
        (DataType, "parsed dtype"),
    ):
        if PyType_IsSubtype(<PyTypeObject*>cls, <PyTypeObject*>base):
            return route
    if derives_from(cls, "numpy", "timedelta64"):
        return AS_OPAQUE  # It says that it is an integer, but as one it would lose its unit.
    if issubclass(cls, _numbers.Integral):
        return "int"
    return "float" if issubclass(cls, _numbers.Real) else None


cdef object library_route(object cls):
    if derives_from(cls, "cuda.bindings.driver", "CUstream"):
        return "driver stream"
    return torch_value_route(cls) if (route := numpy_value_route(cls)) is None else route


cdef object protocol_route(object cls):
    if hasattr(cls, "__tvm_ffi_opaque_ptr__"):
        return "__tvm_ffi_opaque_ptr__"
    if cls in _OPAQUE_PTR_HANDLERS:
        return "pointer handler"
    if (<PyTypeObject*>cls).tp_call != NULL:
        return AS_CALLBACK
    for name in ("__dlpack_data_type__", "__dlpack_device__", "__tvm_ffi_int__",
                 "__tvm_ffi_float__", "__tvm_ffi_value__"):
        if hasattr(cls, name):
            return name
    if issubclass(cls, BaseException):
        return AS_ERROR
    if issubclass(cls, ObjectConvertible):
        return "asobject"
    for name in ("__index__", "__fspath__"):
        if hasattr(cls, name):
            return name
    is_record = issubclass(
        cls, (_ctypes._SimpleCData, _ctypes._Pointer, _ctypes.Structure, _ctypes.Union))
    if PyType_GetSlot(<PyTypeObject*>cls, Py_bf_getbuffer) != NULL and not is_record:
        return AS_BUFFER
    return AS_OPAQUE


cdef object choose_route(object cls):
    """A kind, a kind and its detail, or the name of an adapter."""
    if is_wrapper_class(cls):
        return AS_WRAPPER
    if hasattr(cls, "__tvm_ffi_object__"):
        return "__tvm_ffi_object__"
    if (route := tensor_route(cls)) is not None or (route := builtin_route(cls)) is not None:
        return route
    return protocol_route(cls) if (route := library_route(cls)) is None else route


cdef int learn_route(PyTypeObject* cls, Route* out) except -1:
    # Looking anything up gives the class a version tag.
    Py_XDECREF(LookUpOnType(cls, INFO_ATTRIBUTE))
    out.version = cls.tp_version_tag
    route = choose_route(<object>cls)
    if isinstance(route, str):
        route = AS_ADAPTED, adapters[route]
    out.kind, detail = route if isinstance(route, tuple) else (route, None)
    out.detail = <PyObject*>detail
    if out.version != 0:
        RouteSlot(out.version)[0] = out[0]
    return 0


# On CPython 3.10, sys._clear_type_cache() takes every version tag back, to give it out again.
cdef object tag_witness = type("TagWitness", (), {})
cdef uint32_t witnessed_tag = 0xFFFFFFFFU


cdef void forget_version_tags() noexcept:
    global witnessed_tag
    cdef uint32_t version
    for version in range(256):
        RouteSlot(version).version = 0
        OverrideSlot(version, NULL).version = 0
    Py_XDECREF(LookUpOnType(<PyTypeObject*>tag_witness, INFO_ATTRIBUTE))
    witnessed_tag = (<PyTypeObject*>tag_witness).tp_version_tag


cdef inline uint32_t version_of(PyTypeObject* cls) noexcept:
    """The class's key in the caches that go by version tag, or 0."""
    if PY_VERSION_HEX < 0x030B0000 and unlikely(
            (<PyTypeObject*>tag_witness).tp_version_tag != witnessed_tag):
        forget_version_tags()
    return cls.tp_version_tag


cdef inline int find_route(PyObject* value, Route* out) except -1:
    cdef uint32_t version = version_of(Py_TYPE(value))
    out[0] = RouteSlot(version)[0]
    return 0 if likely(out.version == version and version != 0) else learn_route(
        Py_TYPE(value), out)
