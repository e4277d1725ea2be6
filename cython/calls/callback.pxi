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


ctypedef PyObject* (*ArgumentUnpacker)(const TVMFFIAny*, PyObject*) noexcept
ctypedef PyObject* (*ObjectWrapper)(TVMFFIObject*) noexcept
ctypedef int (*ResultPacker)(PyObject*, TVMFFIAny*) noexcept
ctypedef int (*UnusualCall)(PyObject*, bint, PyObject*, const TVMFFIAny*, int32_t,
                            TVMFFIAny*) noexcept


cdef inline int call_python_in "call_python_in"(
        PyObject** values, PyObject* target, bint by_name, PyObject* framework,
        const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    """As in call.pxi, there is no `try`: -1 means that an exception is set."""
    cdef PyObject* returned = NULL
    cdef PyObject* value
    cdef int32_t i = 0
    cdef int status = -1
    while i < count:
        if args[i].type_index == kTVMFFIInt:
            value = NewInt(args[i].v_int64)
        elif args[i].type_index >= first_wrapped_index and likely(args[i].v_obj != NULL):
            value = (<ObjectWrapper>wrap)(args[i].v_obj)
        elif args[i].type_index == kTVMFFINone:
            value = Py_NewRef(Py_None)
        else:
            value = (<ArgumentUnpacker>unpack_argument)(&args[i], framework)
        if unlikely(value == NULL):
            break
        values[i] = value
        i += 1
    if likely(i >= count):
        returned = CallObject(target, values, count) if not by_name else CallMethod(
            target, values, count, not is_wrapper(values[0]) or has_attributes(<Wrapper*>values[0]))
    if likely(returned != NULL):
        status = 0 if pack_scalar(returned, result) else (<ResultPacker>pack_other_value)(
            returned, result)
        Py_DECREF(returned)
    while i > 0:
        i -= 1
        # The pointer was only good for the call.
        if unlikely(args[i].type_index == kTVMFFIDLTensorPtr) and values[i] != Py_None:
            end_view(<Wrapper*>values[i])
        Py_DECREF(values[i])
    return status


cdef int call_python_unusually "call_python_unusually"(
        PyObject* target, bint by_name, PyObject* framework, const TVMFFIAny* args, int32_t count,
        TVMFFIAny* result) except -1:
    check_stack()
    if by_name and count == 0:
        raise TypeError("an override needs the instance")
    cdef PyObject** room = <PyObject**>malloc((count + 1) * sizeof(PyObject*))
    if room == NULL:
        raise MemoryError
    cdef int status = call_python_in(room + 1, target, by_name, framework, args, count, result)
    free(room)
    return status


cdef inline int call_python "call_python"(
        PyObject* target, bint by_name, PyObject* framework, const TVMFFIAny* args, int32_t count,
        TVMFFIAny* result) noexcept:
    """Call `target` or, `by_name`, the method of the first argument that it names."""
    cdef PyObject* room[USUAL_COUNT + 1]
    if unlikely(count > USUAL_COUNT or by_name and count == 0 or StackNeedsCheck()):
        return (<UnusualCall>call_python_unusually)(target, by_name, framework, args, count, result)
    return call_python_in(room + 1, target, by_name, framework, args, count, result)


cdef inline int callback_body "callback_body"(
        Callback* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    cdef PyObject* target = self.payload
    # The collector has freed the callable, and this can only be a destructor in the same cycle.
    if unlikely(target == Py_None):
        return 0
    # The call may drop the last reference to the Function.
    Py_INCREF(target)
    cdef int status = call_python(target, False, self.framework, args, count, result)
    Py_DECREF(target)
    return status


cdef inline int run_callback "run_callback"(
        void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) noexcept:
    cdef int status = callback_body(<Callback*>self, args, count, result)
    return 0 if likely(status == 0) else catch_exception()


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
