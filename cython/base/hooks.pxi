# Every call from the binding into the package's Python modules, which are imported on first use.

# A `__del__` can run at exit, when nothing can be imported any more.
cdef dict modules_for_exit = {}


cdef object late(str name):
    return modules_for_exit.get(name) or _import_module("tvm_ffi." + name)


cdef int import_for_exit() except -1:
    """What errors, keywords and defaults need. The files may have been removed by now."""
    for name in ("_signature.metadata", "_signature.messages", "_signature.keywords"):
        try:
            modules_for_exit[name] = late(name)
        except ImportError:
            pass
    return 0


# Signatures and messages

cdef dict parse_metadata(str text):
    return late("_signature.metadata").parse(text)


cdef object read_declaration(str text):
    return late("_signature.metadata").Declaration.of(text)


cdef list arrange_keywords(signature, tuple args, dict kwargs, marker, absent):
    return late("_signature.keywords").arrange(signature, args, kwargs, marker, absent)


cdef str one_line_signature(signature):
    return late("_signature.help").describe(signature)


cdef object signature_doc(signature):
    return late("_signature.help").doc(signature)


cdef object inspect_signature(signature):
    return late("_signature.help").signature(signature)


cdef object plain_function(function):
    return late("_signature.help").plain_function(function)


cdef object constructor_signature(signature, info):
    return late("_signature.help").constructor_signature(signature, info)


cdef str argument_place(signature, position):
    return late("_signature.messages").argument(signature, position)


cdef object misfit_from_words(str message, signature, count):
    return late("_signature.messages").misfit_from_words(message, signature, count)


cdef bint is_typed(signature) except -1:
    return late("_signature.messages").is_typed(signature)


cdef object restate_misfit(misfit, signature, tuple args):
    return late("_signature.messages").restate(misfit, signature, args)


cdef str placed_message(exception, str place):
    return late("_signature.messages").placed(exception, place)


cdef object add_place(exception, str place):
    return late("_signature.messages").add_place(exception, place)


cdef list parse_backtrace(bytes text):
    return late("_signature.messages").parse_backtrace(text)


# Stand-ins for a declared type, after a refusal. Nothing can be imported at exit.

cdef list plain_arguments(signature, tuple args, index, str expected, str message):
    if signature is None or _sys.is_finalizing():
        return []
    place = f"{signature.name}()" if index is None else argument_place(signature, index)
    return late("_stand_ins").arguments(signature, args, index, expected, message, place)


cdef object plain_field_value(field, value, str message, str place):
    if _sys.is_finalizing():
        return value
    return late("_stand_ins").field_value(field, value, message, place)


# Copy and pickle

cdef object reduce_wrapper(wrapper, protocol):
    return late("_state.pickling").reduce(wrapper, protocol)


cdef object reduce_method(key, name):
    return late("_state.pickling").reduce_method(key, name)


cdef object set_wrapper_state(wrapper, state):
    return late("_state.pickling").setstate(wrapper, state)


cdef object copy_wrapper(wrapper):
    return late("_state.copying").copy(wrapper)


cdef object deepcopy_wrapper(wrapper, memo):
    return late("_state.copying").deepcopy(wrapper, memo)


cdef dict own_state_methods():
    return late("_state.provided").METHODS


# Declared classes, enums and exceptions

cdef bint descends_from(info, str key) except -1:
    return late("_reflection").descends_from(info, key)


cdef object declared_member(value):
    return late("classes")._member_of(value)


cdef object declared_exception(str kind):
    """The class for a kind of error that is the key of a declared exception, or None."""
    return late("classes")._exception_class(kind) if find_type_index(kind) >= 0 else None


# Frameworks

cdef object framework_hooks(str name):
    """The module with a framework's `current_stream`, `from_dlpack` and perhaps `empty`."""
    return late("_frameworks." + name)


cdef object check_tracked_call(signature, tuple args):
    return late("_frameworks.tracking").check_call(signature, args)


cdef object refuse_traced(signature, tuple args):
    """A tracer is no array, and deserves a better message than that."""
    if not _sys.is_finalizing():
        late("_frameworks.tracking").refuse_tracers(signature, args)


cdef dict numpy_dtype_names():
    return late("_frameworks.numpy").dtype_names()


# The package's own classes that are defined in modules which it imports late.
cdef dict modules_by_type_key = {
    "ffi.reflection.AccessPath": "access_path", "ffi.reflection.AccessStep": "access_path",
    "ffi.StructuralKey": "structural", "ffi.StructuralVisitor": "structural",
    "ffi.VisitInterrupt": "structural", "ffi.Instance": "classes",
    "ffi.Enum": "dataclasses", "ffi.IntEnum": "dataclasses", "ffi.StrEnum": "dataclasses",
}


cdef object import_own_class(str type_key):
    return late(modules_by_type_key[type_key]) if type_key in modules_by_type_key else None
