# Tells a call that its function refused from one whose body failed. See details/misfit.h.

# The result of a call with TRIES_OVERLOAD whose arguments have the wrong types.
cdef object NO_OVERLOAD = object()


cdef inline bint begins_with(const TVMFFIByteArray& text, const char* start) noexcept:
    return text.size >= strlen(start) and memcmp(text.data, start, strlen(start)) == 0


cdef object misfit_of(TVMFFIObject* error, CFunction function, TVMFFIAny* values, Py_ssize_t count):
    """The record of why this very call was refused, or None."""
    if error == NULL or AsCarriedError(error) != NULL or PyErr_Occurred() != NULL:
        return None
    # One that is kept, as by a future, is of an earlier call with its arguments in the same place.
    if StrongCount(error) != 1:
        return None
    cdef TVMFFIObject* context = <TVMFFIObject*>extra_context_of(error)
    cdef TVMFFIErrorCell* cell = TVMFFIErrorGetCellPtr(error)
    if context != NULL:
        record = wrap(context) if context.type_index == kTVMFFIMap else {}
        if record.get("arguments") != <uintptr_t>values:
            return None
        signature = signature_of(function)
        is_named = signature is None or record["callee"] == signature.name
        return record if is_named or is_typed(signature) else None
    # Older headers, and Apache TVM FFI's, attach no record.
    if (begins_with(cell.message, "Mismatched ") or begins_with(cell.message, "Value out of range")
            or begins_with(cell.message, "No matching overload")):
        return misfit_from_words(text_of(cell.message), signature_of(function), count)
    return None


cdef list second_tries(TVMFFIObject* error, misfit, CFunction function, tuple args):
    """The same call with plain values in place of the stand-ins that were refused."""
    cdef Signature signature = signature_of(function)
    if misfit is None:
        # An automatic constructor has no body, so only a field can have refused.
        if (signature is None or not signature.traits & kMatchesKeywords or error == NULL
                or AsCarriedError(error) != NULL or PyErr_Occurred() != NULL):
            return None
    elif misfit["misfit"] == "count":
        return None
    index = None if misfit is None or misfit["misfit"] == "overloads" else misfit["index"]
    return plain_arguments(signature, args, index, "" if misfit is None else misfit.get("expected"),
                           text_of(TVMFFIErrorGetCellPtr(error).message))


cdef object fail_call(TVMFFIObject* error, CFunction function, PyObject** args, Py_ssize_t count,
                      TVMFFIAny* values, bint tries_overload, Wrapper* adopter):
    """Take over `error`, which may be NULL. Raise it, return NO_OVERLOAD, or call again."""
    cdef TVMFFIObject* unraised = error
    reworded = None
    try:
        if (misfit := misfit_of(error, function, values, count)) is not None:
            if tries_overload and misfit["misfit"] in ("overloads", "type"):
                return NO_OVERLOAD
        if calls := second_tries(error, misfit, function, positional(args, count)):
            return call_each(function, calls, adopter)
        if misfit is not None:
            reworded = restate_misfit(misfit, signature_of(function), positional(args, count))
        unraised = NULL
    finally:
        TVMFFIObjectDecRef(unraised)
    raise_error(error, reworded)
