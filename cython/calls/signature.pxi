# What a function's metadata says about it. Parsing waits until a call or a user needs the result.

cdef object NO_DEFAULT = object()
cdef bint has_clients = False  # whether Python has seen a function that is not the core's


@cython.final
cdef class Signature:
    """The name, documentation and metadata of a native function."""

    cdef readonly str name, doc
    cdef readonly bint is_method
    cdef int traits  # CallTrait values of any overload
    cdef tuple texts  # the metadata of each overload
    cdef list declared
    # Set by `prepare`. The first two are empty for overloads.
    cdef tuple names, defaults, tensors
    cdef Py_ssize_t most_parameters  # a call with fewer arguments has to be arranged
    cdef Py_ssize_t most_positional
    # A bit for each position: the tensors that it says it writes, and a kernel's outputs.
    cdef uint64_t written, outputs
    cdef object inference  # see kernel.pxi

    @property
    def takes_keywords(self):
        """Whether it is an automatic constructor, which matches keywords to fields by itself."""
        return self.traits & kMatchesKeywords != 0

    @property
    def declarations(self):
        """What the metadata says, for each overload. There is at least one."""
        if self.declared is None:
            declared = [read_declaration(text) for text in self.texts or ("",)]
            declared = declared[0].overloads or declared
            with cython.critical_section(self):
                if self.declared is None:
                    self.declared = declared
        return self.declared[:]

    cdef int prepare(self) except -1:
        declared = self.declarations
        names = declared[0].names if len(declared) == 1 else ()
        values = tuple([declared[0].defaults.get(name, NO_DEFAULT) for name in names])
        tensors = tuple([each.tensors for each in declared])
        most = max([len(each.names) for each in declared])
        if any([each.positional_count < len(each.names) for each in declared]):
            most = INT32_MAX
        self.most_positional = declared[0].positional_count
        self.written = sum({1 << i for each in declared for i in each.written if i < 64})
        self.outputs = sum([1 << i for i in declared[0].outputs if i < 64])
        names = tuple([_sys.intern(name) for name in names])
        with cython.critical_section(self):
            if self.names is None:
                self.defaults, self.tensors, self.most_parameters = values, tensors, most
                self.names = names
        return 0


cdef TVMFFIObject* traits_reader = find_global("ffi._CallTraits")


cdef int call_traits(str metadata) except -1:
    cdef TVMFFIAny text, traits
    pack_str(<PyObject*>metadata, &text)
    try:
        call_builtin(traits_reader, &text, 1, &traits)
    finally:
        ReleaseValue(&text)
    return traits.v_int64


cdef Signature new_signature(str name, tuple texts, str doc):
    cdef Signature made = Signature.__new__(Signature)
    made.name, made.texts, made.doc = name, texts, doc
    for text in texts:
        made.traits |= call_traits(text)
    return made


cdef inline Signature signature_of(CFunction function):
    return None if function.signature == NULL else <Signature>function.signature


cdef int describe(CFunction function, Signature signature) except -1:
    """A function keeps the first description that it is given."""
    global has_clients
    has_clients |= not signature.traits & kIsBuiltin
    with cython.critical_section(function):
        if function.signature == NULL:
            function.signature = Py_NewRef(<PyObject*>signature)
            function.least_count = INT64_MAX if signature.traits & kHasDefaults else 0
            function.release_gil &= not signature.traits & kHoldsGil
            function.is_builtin = signature.traits & kIsBuiltin != 0
            if signature.traits & kIsKernel:
                function.entry = <Vectorcall>call_kernel
    return 0


cdef bint accepts_read_only(CFunction function, Py_ssize_t position) except -1:
    """Whether the parameter has said if it writes, or is known not to."""
    cdef Signature signature = signature_of(function)
    if function.is_builtin or is_callback(function.tie.handle):
        return True
    if signature is None:
        return False
    if signature.names is None:
        signature.prepare()
    for tensors in signature.tensors:
        if position < len(tensors) and tensors[position] is not None:
            return True
    return False


cdef inline Py_ssize_t arrange(Signature signature, PyObject** args, Py_ssize_t count,
                               PyObject* keywords, PyObject** out) noexcept:
    """Put the arguments in order, or return -1 if anything about the call is unusual."""
    cdef Py_ssize_t total = Py_SIZE(<PyObject*>signature.names)
    cdef Py_ssize_t given = 0 if keywords == NULL else Py_SIZE(keywords)
    cdef Py_ssize_t i, k, used = 0
    if total > USUAL_COUNT or count + given > total or count > signature.most_positional:
        return -1
    for i in range(count):
        out[i] = args[i]
    for i in range(count, total):
        for k in range(given):
            if items_of(<tuple>keywords)[k] == items_of(signature.names)[i]:
                out[i] = args[count + k]
                used += 1
                break
        else:
            out[i] = items_of(signature.defaults)[i]
            if out[i] == <PyObject*>NO_DEFAULT:
                return -1
    return total if used == given and total != 0 else -1


cdef list arrangements(CFunction function, PyObject** args, Py_ssize_t count, PyObject* keywords):
    """A tuple of positional arguments for each overload that the call could mean."""
    return arrange_keywords(signature_of(function), positional(args, count),
                            by_keyword(args, count, keywords), keywords_marker, missing)


@cython.final
cdef class Described:
    """An attribute that instances work out from their signature, unless they are given one."""

    cdef str name
    cdef object on_class

    def __cinit__(self, str name not None, on_class):
        self.name, self.on_class = name, on_class

    def __get__(self, instance, owner):
        if self.name == "__signature__" and hasattr(type(instance), "_make_signature"):
            return instance._make_signature()
        signature = None if instance is None else instance._signature
        if self.name == "__wrapped__":
            if signature is None or (plain := plain_function(instance)) is None:
                raise AttributeError("this function has no __wrapped__")
            return plain
        if signature is not None:
            return described(signature, self.name)
        if isinstance(instance, CFunction) and (target := _python_callable(instance)) is not None:
            if self.name == "__signature__":
                return _import_module("inspect").signature(target)
            return getattr(target, self.name)
        if self.on_class is None and self.name != "__signature__":
            raise AttributeError(f"this function has no {self.name}")
        return self.on_class


cdef object described(Signature signature, str attribute):
    if attribute == "__name__":
        return signature.name.rpartition(".")[2]
    if attribute == "__qualname__":
        return signature.name
    if attribute == "__doc__":
        return signature_doc(signature)
    return inspect_signature(signature)


cdef int add_described_attributes(object cls) except -1:
    namespace = <dict>(<PyTypeObject*>cls).tp_dict
    namespace["__doc__"] = Described("__doc__", cls.__doc__)
    for name in ("__name__", "__qualname__", "__signature__", "__wrapped__"):
        namespace[name] = Described(name, None)
    PyType_Modified(<PyTypeObject*>cls)
    return 0
