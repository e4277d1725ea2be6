# What runs once every class is defined, and what runs when the interpreter exits.

cdef int assume_gil() noexcept nogil:
    return 0


def _before_exit():
    RunAnyChores()
    BeginExit()
    RunAnyChores()
    track_unshared_wrappers()
    if has_clients:
        import_for_exit()


def _after_fork():
    ForgetNativeThreads()


cdef int register_hooks() except -1:
    # CheckSignals takes the GIL itself, where that is safe.
    check(TVMFFIEnvRegisterCAPI("PyErr_CheckSignals", <void*>CheckSignals))
    check(TVMFFIEnvRegisterCAPI("PyGILState_Ensure", <void*>assume_gil))
    check(TVMFFIEnvRegisterCAPI("PyGILState_Release", <void*>assume_gil))
    _set_global_func("ffi.host.FindOverride", new_function(NULL, enter_finder, NULL), True)
    _set_global_func("ffi.host.FillOverrideSite", new_function(NULL, enter_filler, NULL), True)
    _gc.callbacks.append(_around_collection)
    _atexit.register(_before_exit)
    _os.register_at_fork(after_in_child=_after_fork)
    Py_AtExit(EndExit)
    return 0


_bind_class(_lookup_type_info(kTVMFFIObject), Object)
_bind_class(_lookup_type_info(kTVMFFIFunction), Function)
_bind_class(_lookup_type_info(kTVMFFIError), Error)
_bind_class(_lookup_type_info(kTVMFFITensor), Tensor)
_bind_class(_lookup_type_info(kTVMFFIOpaquePyObject), OpaquePyObject)

missing = _call_builtin("ffi.GetInvalidObject")
keywords_marker = _call_builtin("ffi.GetKwargsObject")
MISSING = missing
KWARGS = keywords_marker

map_lookup = builtin_function("ffi.MapGetItemOrMissing")
dict_lookup = builtin_function("ffi.DictGetItemOrMissing")
new_snapshot = <SnapshotMaker>address_of(_call_builtin("ffi._SnapshotMaker"))
_call_builtin("ffi._SetSlowDeleter", pointer_to(<uintptr_t><void*>DeleteWithoutGIL))
register_hooks()
