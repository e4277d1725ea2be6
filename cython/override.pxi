# Lets a C++ virtual call reach a Python subclass's method.
#
# A trampoline asks `ffi.host.FindOverride` on every call. When Python code calls the reflected
# method itself, as `super().of()` does, that one question is answered with None.

# By the address of the name in the trampoline: (that text, the name, a Function that calls it).
cdef dict override_callers = {}


cdef object call_past_override(Method method, PyObject** args, Py_ssize_t count,
                               PyObject* keywords):
    global super_call
    cdef SuperCall earlier = super_call
    super_call = SuperCall(current_handle(<Wrapper*>args[0]), <PyObject*>method.name)
    try:
        return call_any(method.function, args, count, keywords, NULL)
    finally:
        super_call = earlier


cdef int override_body(void* name, const TVMFFIAny* args, int32_t count,
                       TVMFFIAny* result) except -1:
    if count == 0:
        raise TypeError("an override needs the instance")
    return call_python(<PyObject*>name, True, NULL, args, count, result)


cdef int enter_override(void* name, const TVMFFIAny* args, int32_t count,
                        TVMFFIAny* result) noexcept nogil:
    return enter_body(<Body>override_body, name, args, count, result)


cdef tuple override_caller(const char* text):
    cdef tuple known = override_callers.get(<uintptr_t>text)
    # Code can be unloaded, and another name come to lie at the same address.
    if known is None or strcmp(<bytes>known[0], text) != 0:
        name = _sys.intern(text.decode())
        caller = new_function(Py_NewRef(<PyObject*>name), enter_override, ReleasePython)
        known = override_callers[<uintptr_t>text] = (<bytes>text, name, caller)
    return known


cdef bint is_overridden(Wrapper* wrapper, int32_t type_index, str name) except -1:
    cdef TypeInfo info = _lookup_type_info(type_index) if type_infos.Get(
        type_index) == NULL else <TypeInfo>type_infos.Get(type_index)
    if wrapper.dict != NULL and name in <dict>wrapper.dict:
        return True
    while info.is_host:
        info = info.parent_type_info
    cdef PyObject* own = LookUpOnType(Py_TYPE(<PyObject*>wrapper), name)
    cdef PyObject* native = <PyObject*>NULL if info.cls == NULL else LookUpOnType(info.cls, name)
    cdef bint differs = own != NULL and own != native and Py_TYPE(own) != <PyTypeObject*>Method
    Py_XDECREF(own)
    Py_XDECREF(native)
    return differs


cdef int find_override(void* self, const TVMFFIAny* args, int32_t count,
                       TVMFFIAny* result) except -1:
    if count != 2 or args[0].type_index < kTVMFFIObject or args[1].type_index != kTVMFFIOpaquePtr \
            or args[1].v_ptr == NULL:
        raise TypeError("ffi.host.FindOverride takes an object and the address of a name")
    cdef tuple caller = override_caller(args[1].v_c_str)
    if super_call.object == args[0].v_obj and super_call.name == items_of(caller)[1]:
        super_call.object = NULL
        return 0
    wrapper = wrap(args[0].v_obj)
    if is_overridden(<Wrapper*>wrapper, args[0].type_index, caller[1]):
        SetObject(result, share(<Wrapper*>items_of(caller)[2]))
    return 0


cdef int enter_finder(void* self, const TVMFFIAny* args, int32_t count,
                      TVMFFIAny* result) noexcept nogil:
    return enter_body(<Body>find_override, self, args, count, result)
