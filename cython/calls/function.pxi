# The Function class, and the table of global functions.

cdef bint releases_gil_by_default = int(_os.environ.get("TVM_FFI_RELEASE_GIL_BY_DEFAULT") or 1)


cdef class CFunction(CObject):
    cdef Vectorcall entry
    cdef PyObject* signature  # a Signature, or NULL
    cdef int64_t least_count  # a call with fewer arguments needs defaults
    cdef public bint release_gil
    cdef bint is_builtin

    def __call__(self, *args, **kwargs):
        cdef tuple values = args + tuple(kwargs.values())
        names = tuple(kwargs)
        cdef PyObject* keywords = <PyObject*>names if names else <PyObject*>NULL
        if self.entry == <Vectorcall>call_kernel:
            return call_kernel(<PyObject*>self, items_of(values), len(args), keywords)
        return call_any(<PyObject*>self, items_of(values), len(args), keywords, NULL)

    def __get__(self, instance, owner):
        # Tools such as pydoc take only a descriptor for a function. It binds nothing, but
        # before Python 3.13 `classmethod` leaves that to it, and passes the class twice.
        return PyMethod_New(self, owner) if instance is owner else self

    def __repr__(self):
        signature = signature_of(self)
        if signature is None:
            return CObject.__repr__(self)
        return f"<native function {one_line_signature(signature)}>"

    @property
    def _signature(self):
        return signature_of(self)


cdef PyObject* enter_function(PyObject* self, PyObject** args, size_t flagged,
                              PyObject* keywords) noexcept:
    if PY_VERSION_HEX < 0x030C0000 and unlikely(
            Py_TYPE(self).tp_call != (<PyTypeObject*>CFunction).tp_call):
        # `__call__` was assigned to the class, which older versions do not notice.
        Py_TYPE(self).tp_flags &= ~Py_TPFLAGS_HAVE_VECTORCALL
        return (<RawVectorcall>PyObject_Vectorcall)(self, args, flagged, keywords)
    return dispatch(self, args, PyVectorcall_NARGS(flagged), keywords, NULL)


cdef void start_function(CFunction function) noexcept:
    (<Wrapper*>function).flags = IS_FUNCTION
    function.entry = <Vectorcall>enter_function
    function.release_gil = releases_gil_by_default


cdef bint is_described(CFunction function) noexcept:
    return function.signature != NULL or function.release_gil != releases_gil_by_default


cdef int enable_function_vectorcall() except -1:
    cdef CFunction sample = _new_object(CFunction)
    EnableVectorcall(<PyTypeObject*>CFunction, <void*>sample, &sample.entry)
    return 0


enable_function_vectorcall()


class Function(CFunction, metaclass=ObjectMeta):
    """A native function, or a Python one that native code can call.

    The GIL is released during the call if `release_gil` is true.
    """

    @staticmethod
    def __from_extern_c__(c_symbol, *, keep_alive_object=None):
        """The function at an address. It has the safe-call signature.

        `keep_alive_object` lives as long as the function, and is its first parameter.
        """
        cdef TVMFFISafeCallType entry = <TVMFFISafeCallType>code_address(c_symbol)
        if keep_alive_object is None:
            return new_function(NULL, entry, ignore)
        return new_function(Py_NewRef(<PyObject*>keep_alive_object), entry, ReleasePython)

    @staticmethod
    def __from_mlir_packed_safe_call__(mlir_packed_symbol, *, keep_alive_object=None):
        """The function at an address. It is a safe call in MLIR's packed form, `void(void**)`."""
        cdef void* entry = code_address(mlir_packed_symbol)
        cdef PackedFunction* packed = <PackedFunction*>malloc(sizeof(PackedFunction))
        if packed == NULL:
            raise MemoryError
        packed.entry = <PackedEntry>entry
        packed.kept = Py_NewRef(<PyObject*>keep_alive_object)
        return new_function(packed, call_packed, release_packed)


add_described_attributes(Function)

ctypedef void (*PackedEntry)(void**) noexcept nogil
ctypedef void (*Release)(void*) noexcept nogil

cdef struct PackedFunction:
    PackedEntry entry
    PyObject* kept


cdef int call_packed(void* self, const TVMFFIAny* args, int32_t count,
                     TVMFFIAny* result) noexcept nogil:
    cdef void* no_handle = NULL
    cdef int status = 0
    cdef void* places[5]
    places[:] = [&no_handle, <void*>&args, &count, &result, &status]
    (<PackedFunction*>self).entry(places)
    return status


cdef void release_packed(void* self) noexcept nogil:
    ReleasePython((<PackedFunction*>self).kept)
    free(self)


cdef void ignore(void* self) noexcept nogil:
    pass


cdef void* code_address(object number) except NULL:
    cdef void* address = address_of(number)
    if address == NULL:
        raise ValueError("the address of a function cannot be 0")
    return address


cdef CFunction new_function(void* self, TVMFFISafeCallType entry, Release release):
    """Takes over `self`."""
    cdef void* handle = NULL
    cdef TVMFFIObject* error
    if TVMFFIFunctionCreate(self, entry, release, &handle) != 0:
        error = take_error()
        if release != NULL:
            release(self)
        raise_error(error, None)
    return wrap_owned(<TVMFFIObject*>handle)


cdef CFunction as_function(object value):
    return value if isinstance(value, CFunction) else convert_func(value)


cdef CFunction function_of(TVMFFIObject* handle):
    """Takes over a reference. A constructor can have tied a function to any class."""
    cdef CFunction function
    Retain(handle)
    try:
        wrapper = wrap_owned(handle)
        if isinstance(wrapper, CFunction):
            return wrapper
        function = _new_object(Function)
        Retain(handle)
        adopt(<Wrapper*>function, handle)
        return function
    finally:
        TVMFFIObjectDecRef(handle)


def _describe_function(CFunction function not None, str name not None, str metadata not None,
                       str doc not None):
    """Give a function its name, and what its metadata says."""
    describe(function, new_signature(name, (metadata,), doc))


cdef TVMFFIObject* metadata_getter = find_global("ffi.GetGlobalFuncMetadata")
cdef TVMFFIObject* doc_getter = find_global("ffi.GetGlobalFuncDoc")


cdef str text_about(TVMFFIObject* getter, name):
    cdef TVMFFIAny packed, result
    pack_str(<PyObject*>name, &packed)
    try:
        call_builtin(getter, &packed, 1, &result)
    except RuntimeError:
        return ""  # Another thread has just removed the function.
    finally:
        ReleaseValue(&packed)
    return unpack_owned(&result, NULL)


def _get_global_func(name):
    """The global function of that name, or None."""
    cdef TVMFFIObject* handle = find_global(name)
    if handle == NULL:
        return None
    cdef CFunction function = function_of(handle)
    if function.signature == NULL:
        describe(function, new_signature(
            str(name), (text_about(metadata_getter, name),), text_about(doc_getter, name)))
    return function


def _set_global_func(name, CFunction function not None, bint replace):
    cdef bytes encoded = utf8(name)
    cdef TVMFFIByteArray view = view_of(encoded)
    cdef TVMFFIObject* handle = share(<Wrapper*>function)
    cdef int status = TVMFFIFunctionSetGlobal(&view, handle, replace)
    TVMFFIObjectDecRef(handle)
    check(status)


cdef dict builtin_functions = {}


cdef CFunction builtin_function(str name):
    function = builtin_functions.get(name)
    if function is None:
        function = _get_global_func(name)
        if function is None:
            raise RuntimeError(f"the core has no function {name}")
        builtin_functions[name] = function
    return <CFunction>function


def _call_builtin(function, *args):
    """Call one of the core's functions, given by name or as itself, without releasing the GIL."""
    cdef CFunction callee
    if isinstance(function, str):
        callee = builtin_function(function)
    else:
        callee = as_function(function)
        callee.release_gil, callee.is_builtin = False, True
    return call(<PyObject*>callee, items_of(args), len(args), NULL)
