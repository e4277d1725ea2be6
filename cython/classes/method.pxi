# Reflected methods and constructors. Both are method descriptors, so that calling one on an
# instance makes no bound method.

cdef str INIT = "__init__"
cdef str POST_INIT = "__post_init__"

cdef list arithmetic = (
    "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split())
IN_PLACE_OPERATORS = frozenset([f"__i{name}__" for name in arithmetic])
# Those that answer NotImplemented to an operand of another type.
BINARY_OPERATORS = IN_PLACE_OPERATORS.union(
    [f"__{side}{name}__" for name in [*arithmetic, "divmod"] for side in ("", "r")],
    [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")])


cdef class Member:
    cdef Vectorcall entry
    cdef CFunction function  # None for a constructor that is missing
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self):
        self.entry = enter_nothing

    def __call__(self, *args, **kwargs):
        if type(self) is not Method and type(self) is not Constructor:
            enter_nothing(NULL, NULL, 0, NULL)
        return PyVectorcall_Call(self, args, kwargs)

    def __get__(self, instance, owner):
        return self if instance is None else PyMethod_New(self, instance)

    @property
    def _signature(self):
        return None if self.function is None else signature_of(self.function)

    @property
    def release_gil(self):
        """Whether the GIL is released during the call."""
        return self.function is not None and self.function.release_gil

    @release_gil.setter
    def release_gil(self, release):
        if self.function is not None:
            self.function.release_gil = release


cdef object enter_nothing(PyObject* self, PyObject** args, size_t flagged, PyObject* keywords):
    raise TypeError("methods come from a type's reflection table")


@cython.final
@cython.binding(False)
@cython.embedsignature(True)
cdef class Method(Member):
    """A method of a native class."""

    cdef str name
    cdef bint is_overridable, is_operator, is_in_place
    cdef object owner_key

    def __repr__(self):
        signature = self._signature
        return f"<native method {signature and one_line_signature(signature)}>"

    def __reduce__(self):
        return reduce_method(self.owner_key, self.name)


cdef Method new_method(str owner_key, str name, CFunction function):
    cdef Method method = Method.__new__(Method)
    method.entry, method.function = <Vectorcall>enter_method, function
    method.owner_key, method.name = owner_key, _sys.intern(name)
    if name in BINARY_OPERATORS:
        method.entry = <Vectorcall>enter_method_slowly
        method.is_operator, method.is_in_place = True, name in IN_PLACE_OPERATORS
    return method


# By the address of a wrapper. One that shares a counter only gets its dict sooner.
cdef unsigned char method_calls[256]


cdef void count_method_call(Wrapper* wrapper) noexcept:
    """CPython 3.11 caches a method's lookup only if the instance has a dict, even an empty one."""
    cdef size_t slot = (<uintptr_t>wrapper >> 6) % 256
    method_calls[slot] += 1
    if method_calls[slot] % 16 == 0:
        Py_XDECREF(instance_dict(<PyObject*>wrapper, NULL))
        PyErr_Clear()


cdef inline bint lacks_dict(PyObject* instance) noexcept:
    return PY_VERSION_HEX >> 16 == 0x030B and is_wrapper(instance) and (
        <Wrapper*>instance).dict == NULL


cdef object enter_method_slowly(PyObject* self, PyObject** args, size_t flagged,
                                PyObject* keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    if count > 0 and lacks_dict(args[0]):
        count_method_call(<Wrapper*>args[0])
    if (<Method>self).is_overridable and count > 0 and is_wrapper(args[0]):
        return call_past_override(<Method>self, args, count, keywords)
    return call_method(<Method>self, args, count, keywords)


cdef inline object call_method(Method method, PyObject** args, Py_ssize_t count,
                               PyObject* keywords):
    if not method.is_operator or count != 2 or keywords != NULL:
        return call_any(<PyObject*>method.function, args, count, keywords, NULL)
    result = call_unusually(<PyObject*>method.function, args, 2, NULL, TRIES_OVERLOAD)
    if result is NO_OVERLOAD:
        return NotImplemented
    return <object>args[0] if method.is_in_place and result is None else result


cdef PyObject* enter_method(PyObject* self, PyObject** args, size_t flagged,
                            PyObject* keywords) noexcept:
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    if count > 0 and unlikely((<Method>self).is_overridable or lacks_dict(args[0])):
        return (<RawVectorcall>enter_method_slowly)(self, args, flagged, keywords)
    return dispatch(<PyObject*>(<Method>self).function, args, count, keywords, NULL)


@cython.final
@cython.binding(False)
@cython.embedsignature(True)
cdef class Constructor(Member):
    """Makes the native object of a wrapper."""

    cdef TypeInfo info
    cdef bint runs_post_init
    cdef uint32_t plain_version  # a tag under which calling the class does nothing else, or 0

    def __repr__(self):
        return f"<native constructor of {self.info and self.info.type_key}>"

    def _make_signature(self):
        if self.function is None:
            return None
        return constructor_signature(self._signature, self.info)


cdef Constructor new_constructor(TypeInfo info, bint runs_post_init):
    cdef Constructor constructor = Constructor.__new__(Constructor)
    constructor.entry, constructor.function = enter_constructor, info.native_constructor()
    constructor.info, constructor.runs_post_init = info, runs_post_init
    constructor.__name__ = INIT if runs_post_init else "__ffi_init__"
    constructor.__qualname__ = f"{info.type_key}.{constructor.__name__}"
    return constructor


cdef int construct_subclass(Constructor constructor, object obj, PyObject** args, Py_ssize_t count,
                            PyObject* keywords) except -1:
    cdef TypeInfo info = constructor.info
    cdef CFunction function = constructor.function
    own = getattr(type(obj), INFO_ATTRIBUTE, None)
    if not isinstance(obj, CObject) or not isinstance(own, TypeInfo):
        raise TypeError(f"{name_of_class(type(obj))} cannot hold a `{info.type_key}`")
    if own is not info and own.construct_base is None:
        raise TypeError(f"the constructor of `{info.type_key}` cannot make a `{own.type_key}`")
    # Only the trampoline looks for overrides, and an abstract class has nothing else.
    trampoline = None
    if own is info and info.is_overridable and (type(obj) is not info.type_cls or function is None):
        trampoline = _lookup_type_attr(info.type_index, "__ffi_subclass_init__")
    if function is None and trampoline is None and own is info:
        raise TypeError(f"`{info.type_key}` has no constructor")
    if own is info and trampoline is None:
        call_any(<PyObject*>function, args, count, keywords, <Wrapper*>obj)
        return 0
    if function is None or keywords == NULL and count >= function.least_count:
        if keywords != NULL:
            raise TypeError(f"the constructor of `{info.type_key}` takes no keyword arguments")
        candidates = [positional(args, count)]
    else:
        candidates = arrangements(function, args, count, keywords)
    if own is not info:
        own.construct_base(obj, candidates)
    else:
        describe(trampoline, new_signature(f"{info.type_key}.__ffi_init__", (), ""))
        call_each(trampoline, [values + (0,) for values in candidates], <Wrapper*>obj)
    return 0


cdef bint is_in_post_init(object obj) except -1:
    """A standard dataclass runs the hook itself, and constructs its native base from there."""
    cdef PyObject* caller = <PyObject*>PyEval_GetFrame()
    if caller == NULL or not hasattr(type(obj), "__dataclass_fields__"):
        return False
    frame = <object>caller
    while frame is not None:
        if frame.f_code.co_name == POST_INIT and any(
                [frame.f_locals.get(name) is obj for name in frame.f_code.co_varnames[:1]]):
            return True
        frame = frame.f_back
    return False


cdef inline int construct(Constructor constructor, PyObject* obj, PyObject** args, Py_ssize_t count,
                          PyObject* keywords) except -1:
    cdef PyObject* hook
    if likely(Py_TYPE(obj) == constructor.info.cls and constructor.function is not None):
        call_any(<PyObject*>constructor.function, args, count, keywords, <Wrapper*>obj)
    else:
        construct_subclass(constructor, <object>obj, args, count, keywords)
    hook = LookUpOnType(Py_TYPE(obj), POST_INIT) if constructor.runs_post_init else NULL
    if unlikely(hook != NULL):
        Py_DECREF(hook)
        # A class with fields of its own runs the hook once those are set.
        if getattr(type(<object>obj), INFO_ATTRIBUTE) is constructor.info and (
                not is_in_post_init(<object>obj)):
            (<object>obj).__post_init__()
    return 0


cdef object enter_constructor(PyObject* self, PyObject** args, size_t flagged, PyObject* keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    if count == 0:
        raise TypeError("a constructor needs the instance to initialise")
    construct(<Constructor>self, args[0], args + 1, count - 1, keywords)


cdef object call_class_by_protocol(object cls, PyObject** args, Py_ssize_t count,
                                   PyObject* keywords):
    check_stack()
    return PyType_Type.tp_call(cls, positional(args, count), by_keyword(args, count, keywords))


cdef int call_python_init(PyObject* init, PyObject* obj, PyObject** args, Py_ssize_t count,
                          PyObject* keywords) except -1:
    """The caller has allowed the use of `args[-1]`."""
    cdef PyObject* displaced = args[-1]
    args[-1] = obj
    try:
        returned = PyObject_Vectorcall(init, args - 1, count + 1, keywords)
    finally:
        args[-1] = displaced
    if returned is not None:
        raise TypeError(f"__init__() should return None, not '{type(returned).__name__}'")
    return 0


ctypedef Wrapper* (*Allocator)(PyTypeObject*) noexcept

# The constructors of classes whose call does nothing else, by version tag. None is ever freed.
cdef PyObject* plain_constructors[64]


cdef PyObject* call_class(PyObject* callee, PyObject** args, size_t flagged,
                          PyObject* keywords) noexcept:
    """`type.__call__` without the tuple and the dict."""
    cdef PyTypeObject* cls = <PyTypeObject*>callee
    cdef PyObject* known = plain_constructors[cls.tp_version_tag % 64]
    if unlikely(known == NULL or (<Constructor>known).plain_version != cls.tp_version_tag
                or (<Constructor>known).info.cls != cls):
        return (<RawVectorcall>call_other_class)(callee, args, flagged, keywords)
    cdef PyObject* function = <PyObject*>(<Constructor>known).function
    cdef Wrapper* wrapper = (<Allocator>allocate)(cls)
    cdef PyObject* none = NULL
    if likely(wrapper != NULL):
        none = dispatch(function, args, PyVectorcall_NARGS(flagged), keywords, wrapper)
    if unlikely(none == NULL):
        Py_XDECREF(<PyObject*>wrapper)
        return NULL
    Py_DECREF(none)
    return <PyObject*>wrapper


cdef void note_if_plain(PyTypeObject* cls, uint32_t version, Constructor constructor) noexcept:
    """`version` is the tag that the class had before the constructor was looked up."""
    cdef PyObject* hook = LookUpOnType(cls, POST_INIT)
    if hook == NULL and constructor.function is not None and version != 0:
        if constructor.plain_version == 0:
            Py_INCREF(<PyObject*>constructor)
        constructor.plain_version = version
        plain_constructors[version % 64] = <PyObject*>constructor
    Py_XDECREF(hook)


cdef object call_other_class "call_other_class"(
        PyObject* callee, PyObject** args, size_t flagged, PyObject* keywords):
    cdef PyTypeObject* cls = <PyTypeObject*>callee
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    cdef Wrapper* wrapper
    cdef uint32_t version = cls.tp_version_tag
    cdef PyObject* found = LookUpOnType(cls, INIT)
    init = None if found == NULL else steal(found)
    cdef bint is_native = Py_TYPE(<PyObject*>init) == <PyTypeObject*>Constructor and (
        <Constructor>init).info is not None
    if unlikely(cls.tp_new != new_wrapper or cls.tp_flags & Py_TPFLAGS_IS_ABSTRACT or not (
            is_native or PyFunction_Check(found) and flagged & PY_VECTORCALL_ARGUMENTS_OFFSET)):
        return call_class_by_protocol(<object>callee, args, count, keywords)
    # Before 3.11 a tag can be given out again.
    if PY_VERSION_HEX >= 0x030B0000 and is_native and (<Constructor>init).info.cls == cls:
        note_if_plain(cls, version, <Constructor>init)
    wrapper = allocate(cls)
    obj = steal(<PyObject*>wrapper)
    try:
        if is_native:
            construct(<Constructor>init, <PyObject*>obj, args, count, keywords)
        else:
            call_python_init(found, <PyObject*>obj, args, count, keywords)
    finally:
        if unlikely(not wrapper.flags & TIED):
            track(wrapper)
    return obj


cdef int enable_member_vectorcall(object cls) except -1:
    cdef Member sample = cls.__new__(cls)
    EnableVectorcall(<PyTypeObject*>cls, <void*>sample, &sample.entry)
    (<PyTypeObject*>cls).tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR
    return add_described_attributes(cls)


enable_member_vectorcall(Method)
enable_member_vectorcall(Constructor)
