# Calls from native code into Python, on any thread.

# A *body* has the safe-call signature, needs the GIL, and raises.

cdef struct BoundBody:
    Body body
    void* self


cdef int run_bound(void* bound, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    cdef int status = (<BoundBody*>bound).body((<BoundBody*>bound).self, args, count, result)
    return 0 if status == 0 else catch_exception()


cdef inline int enter_body(Body body, void* self, const TVMFFIAny* args, int32_t count,
                           TVMFFIAny* result) noexcept nogil:
    cdef BoundBody bound = BoundBody(body, self)
    return CallWithGIL(run_bound, &bound, args, count, result)


cdef inline int call_python "call_python"(
        PyObject* target, bint by_name, PyObject* framework, const TVMFFIAny* args, int32_t count,
        TVMFFIAny* result) except -1:
    """Call `target` or, `by_name`, the method of the first argument that it names."""
    cdef PyObject* room[USUAL_COUNT + 1]
    cdef PyObject** values = room + 1
    cdef int32_t i = 0
    check_stack()
    if unlikely(count > USUAL_COUNT):
        values = <PyObject**>malloc((count + 1) * sizeof(PyObject*))
        if values == NULL:
            raise MemoryError
        values += 1
    try:
        while i < count:
            if args[i].type_index == kTVMFFIInt:
                values[i] = new_int(args[i].v_int64)
            else:
                value = None if args[i].type_index == kTVMFFINone else unpack_argument(
                    &args[i], framework)
                values[i] = Py_NewRef(<PyObject*>value)
                value = None
            i += 1
        if by_name:
            returned = PyObject_VectorcallMethod(target, values, count, NULL)
        else:
            returned = PyObject_Vectorcall(
                target, values, count | PY_VECTORCALL_ARGUMENTS_OFFSET, NULL)
        pack_value(<PyObject*>returned, result)
    finally:
        while i > 0:
            i -= 1
            # The pointer was only good for the call.
            if unlikely(args[i].type_index == kTVMFFIDLTensorPtr) and values[i] != Py_None:
                end_view(<Wrapper*>values[i])
            Py_DECREF(values[i])
        if unlikely(count > USUAL_COUNT):
            free(values - 1)
    return 0


cdef inline int callback_body "callback_body"(
        Callback* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) except -1:
    # The collector has freed the callable, and this can only be a destructor in the same cycle.
    if unlikely(self.payload == Py_None):
        return 0
    # The call may drop the last reference to the Function.
    target = <object>self.payload
    return call_python(<PyObject*>target, False, self.framework, args, count, result)


cdef inline int run_callback "run_callback"(
        void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    return 0 if likely((<Body>callback_body)(self, args, count, result) == 0) else catch_exception()


cdef int enter_callback(void* self, const TVMFFIAny* args, int32_t count,
                        TVMFFIAny* result) noexcept nogil:
    return CallWithGIL(run_callback, self, args, count, result)


cdef inline TVMFFIObject* new_callback(PyObject* target, PyObject* framework) except NULL:
    cdef Callback* callback = NewCallback()
    callback.cell.safe_call = enter_callback
    callback.cell.cpp_call = NULL
    callback.payload, callback.framework = Py_NewRef(target), framework
    return &callback.header


cdef inline bint is_callback(TVMFFIObject* function) noexcept:
    return TVMFFIFunctionGetCellPtr(function).safe_call == enter_callback


def convert_func(pyfunc, tensor_cls=None):
    """A Function that calls `pyfunc`.

    Its tensor arguments are instances of `tensor_cls`, such as `torch.Tensor`, if that is given.
    """
    cdef Framework framework = None
    if not callable(pyfunc):
        raise TypeError(f"expected a callable, got {name_of_class(type(pyfunc))}")
    if tensor_cls is not None and not (isinstance(tensor_cls, type)
                                       and issubclass(tensor_cls, CTensor)):
        framework = framework_of(tensor_cls, True) if isinstance(tensor_cls, type) else None
        if framework is None:
            raise TypeError(f"tensor_cls must have __dlpack_c_exchange_api__, got {tensor_cls!r}")
    return function_of(new_callback(
        <PyObject*>pyfunc, <PyObject*>NULL if framework is None else <PyObject*>framework))


def _python_callable(CFunction function not None):
    """What a Function calls, if that is Python code, else None."""
    cdef TVMFFIObject* handle = current_handle(<Wrapper*>function)
    return <object>(<Callback*>handle).payload if handle != NULL and is_callback(handle) else None


cdef int has_wrapper(void* self, const TVMFFIAny* args, int32_t count,
                     TVMFFIAny* result) noexcept:
    cdef Wrapper* wrapper = NULL
    cdef bint matters = False
    if count == 1 and args.type_index >= kTVMFFIObject:
        LockWrappers()
        wrapper = <Wrapper*>wrappers.Find(args.v_obj)
        matters = wrapper != NULL and (
            not IsParked(wrapper) or has_state(wrapper))
        UnlockWrappers()
    SetValue(result, kTVMFFIBool, matters)
    return 0


cdef int enter_has_wrapper(void* self, const TVMFFIAny* args, int32_t count,
                           TVMFFIAny* result) noexcept nogil:
    return CallWithGIL(has_wrapper, self, args, count, result)


def _wrapper_test():
    """A Function that tells whether Python can see its argument, without wrapping it."""
    return new_function(NULL, enter_has_wrapper, NULL)
