# Lets a C++ virtual call reach a Python subclass's method.
#
# A trampoline asks `ffi.host.FindOverride` unless `inherited.h` has noted that the object inherits
# the method. When Python code calls the reflected method itself, as `super().of()` does, that one
# question is answered with None.

# An interned name, a Function that calls the method of that name, and a number. None is dropped.
cdef dict override_callers = {}


cdef object call_past_override(Method method, PyObject** args, Py_ssize_t count,
                               PyObject* keywords):
    global super_call
    cdef SuperCall earlier = super_call
    super_call = SuperCall(current_handle(<Wrapper*>args[0]), <PyObject*>method.name)
    try:
        return call_method(method, args, count, keywords)
    finally:
        super_call = earlier


cdef inline int run_override "run_override"(
        void* name, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    cdef int status = call_python(<PyObject*>name, True, NULL, args, count, result)
    return 0 if likely(status == 0) else catch_exception()


cdef int enter_override(void* name, const TVMFFIAny* args, int32_t count,
                        TVMFFIAny* result) noexcept nogil:
    return CallWithGIL(run_override, name, args, count, result)


cdef bint class_overrides(PyTypeObject* cls, int32_t type_index, str name) except -1:
    cdef TypeInfo info = _lookup_type_info(type_index).native_base
    cdef PyObject* own = LookUpOnType(cls, name)
    cdef PyObject* native = <PyObject*>NULL if info.cls == NULL else LookUpOnType(info.cls, name)
    cdef bint differs = own != NULL and own != native and Py_TYPE(own) != <PyTypeObject*>Method
    Py_XDECREF(own)
    Py_XDECREF(native)
    return differs


cdef tuple override_entry(const char* text):
    name = _sys.intern(text.decode())
    if name not in override_callers:
        caller = new_function(Py_NewRef(<PyObject*>name), enter_override, ReleasePython)
        with cython.critical_section(edit_lock):
            override_callers.setdefault(name, (name, caller, len(override_callers)))
    return override_callers[name]


cdef int learn_override(PyTypeObject* cls, int32_t type_index, const char* text,
                        KnownOverride* out) except -1:
    name, caller, out.number = override_entry(text)
    out.exists = class_overrides(cls, type_index, name)
    out.version, out.name, out.caller = cls.tp_version_tag, <PyObject*>name, share(<Wrapper*>caller)
    out.text = PyUnicode_AsUTF8(name)
    TVMFFIObjectDecRef(out.caller)
    OverrideSlot(out.version, text)[0] = out[0]
    return 0


cdef bint has_own_attribute(Wrapper* wrapper, const KnownOverride* known) except -1:
    """If it has none of that name, this notes that it inherits the method."""
    attributes = None if wrapper.dict == NULL else vars(<object>wrapper)
    cdef PyObject* seen = <PyObject*>NULL if attributes is None else <PyObject*>attributes
    cdef const uint64_t* version
    guard = <object>wrapper if attributes is None else attributes
    with cython.critical_section(guard):
        if attributes is not None and <object>known.name in attributes:
            return True
        version = VersionOfDict(seen)
        LockWrappers()
        if wrapper.dict == seen:
            inherited_notes.Add(wrapper, known.version, version, known.number)
        UnlockWrappers()
    return False


cdef int find_override(void* self, const TVMFFIAny* args, int32_t count,
                       TVMFFIAny* result) except -1:
    if (count != 2 or args[0].type_index < kTVMFFIObject or args[1].type_index != kTVMFFIOpaquePtr
            or args[1].v_ptr == NULL):
        raise TypeError("ffi.host.FindOverride takes an object and the address of a name")
    instance = wrap(args[0].v_obj)
    cdef PyTypeObject* cls = Py_TYPE(<PyObject*>instance)
    cdef KnownOverride known = OverrideSlot(version_of(cls), args[1].v_c_str)[0]
    if unlikely(known.version != cls.tp_version_tag or known.version == 0
                or strcmp(known.text, args[1].v_c_str) != 0):
        learn_override(cls, args[0].type_index, args[1].v_c_str, &known)
    if super_call.object == args[0].v_obj and super_call.name == known.name:
        super_call.object = NULL
    elif known.exists or has_own_attribute(<Wrapper*>instance, &known):
        Retain(known.caller)
        SetObject(result, known.caller)
    return 0


cdef inline int run_finder "run_finder"(
        void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    return 0 if likely((<Body>find_override)(self, args, count, result) == 0) else catch_exception()


cdef int enter_finder(void* self, const TVMFFIAny* args, int32_t count,
                      TVMFFIAny* result) noexcept nogil:
    return CallWithGIL(run_finder, self, args, count, result)


cdef int fill_site(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) except -1:
    if (count != 2 or args[0].type_index != kTVMFFIOpaquePtr or args[0].v_ptr == NULL
            or args[1].type_index != kTVMFFIOpaquePtr or args[1].v_ptr == NULL):
        raise TypeError("ffi.host.FillOverrideSite takes the addresses of a site and of a name")
    cdef uint32_t number = override_entry(args[1].v_c_str)[2]
    LockWrappers()
    inherited_notes.FillSite(<OverrideSite*>args[0].v_ptr, number)
    UnlockWrappers()
    return 0


cdef int enter_filler(void* self, const TVMFFIAny* args, int32_t count,
                      TVMFFIAny* result) noexcept nogil:
    return enter_body(<Body>fill_site, self, args, count, result)
