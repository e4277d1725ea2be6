# Errors in both directions. `raise_error` is the one place that raises a native error in Python,
# and `catch_exception` the one that hands an exception to native code.
#
# An exception travels inside its native Error, and so comes back as itself.

cdef dict classes_by_kind = {
    name: cls for name, cls in vars(_builtins).items()
    if isinstance(cls, type) and issubclass(cls, BaseException)
}
cdef dict kinds_by_class = {cls: cls.__name__ for cls in classes_by_kind.values()}
cdef dict sites = {}
cdef list latest_site = [(b"", b"", "", ())]
cdef str ERROR_ATTRIBUTE = "__tvm_ffi_error__"


def _register_error(str kind not None, cls):
    if not (isinstance(cls, type) and issubclass(cls, BaseException)):
        raise TypeError(f"the class of an error must derive from BaseException, got {cls!r}")
    classes_by_kind[kind] = cls
    kinds_by_class[cls] = kind


class Error(CObject, metaclass=ObjectMeta):
    """A native error. The exception that it raised has it as `__tvm_ffi_error__`."""

    def __init__(self, kind, message, backtrace):
        adopt(as_wrapper(self), new_error(kind, message, backtrace, NULL))

    @property
    def kind(self):
        """The name that decides the exception's class, such as "ValueError"."""
        return error_parts(self)[0]

    @property
    def message(self):
        """The text of the error."""
        return error_parts(self)[1]

    @property
    def backtrace(self):
        """A line for each frame, innermost first."""
        return error_parts(self)[2]

    @property
    def extra_context(self):
        """An object that native code attached, or None."""
        return error_parts(self)[3]


cdef inline void* extra_context_of(TVMFFIObject* error) noexcept:
    cdef TVMFFIErrorCell* cell = TVMFFIErrorGetCellPtr(error)
    # Libraries built before 0.1.8 keep the kind's text where the last two members would be.
    return NULL if cell.cause_chain == <void*>cell.kind.data else cell.extra_context


cdef tuple error_parts(CObject wrapper):
    cdef TVMFFIObject* error = pin_typed(wrapper, kTVMFFIError)
    cdef TVMFFIErrorCell* cell = TVMFFIErrorGetCellPtr(error)
    cdef TVMFFIAny context
    SetValue(&context, kTVMFFINone, 0)
    if extra_context_of(error) != NULL:
        SetObject(&context, <TVMFFIObject*>extra_context_of(error))
    try:
        return (text_of(cell.kind), text_of(cell.message), text_of(cell.backtrace),
                unpack(&context, NULL))
    finally:
        unpin(<Wrapper*>wrapper)


cdef TVMFFIObject* new_error(kind, message, backtrace, void* extra_context) except NULL:
    cdef TVMFFIByteArray[3] views
    cdef void* error = NULL
    texts = [str.encode(text, "utf-8", "replace") for text in (kind, message, backtrace)]
    for i in range(3):
        views[i] = view_of(texts[i])
    if TVMFFIErrorCreateWithCauseAndExtraContext(
            &views[0], &views[1], &views[2], NULL, extra_context, &error) != 0:
        raise MemoryError
    return <TVMFFIObject*>error


cdef inline bint spells(const char* data, size_t size, PyObject* text) noexcept:
    return <size_t>Py_SIZE(text) == size and memcmp(data, PyBytes_AS_STRING(text), size) == 0


cdef tuple site_of(TVMFFIErrorCell* cell, size_t known):
    """(kind's bytes, backtrace's bytes, kind, frames), without the first `known` of the backtrace.

    Frames are costly and never run, so those of one throw site serve all its exceptions.
    """
    cdef const char* backtrace = cell.backtrace.data + known
    cdef size_t size = cell.backtrace.size - known
    cdef tuple site = latest_site[0]
    if spells(cell.kind.data, cell.kind.size, items_of(site)[0]) and spells(
            backtrace, size, items_of(site)[1]):
        return site
    key = cell.kind.data[:cell.kind.size], backtrace[:size]
    site = sites.get(key)
    if site is None:
        frames = [frame_at(path, line, function)
                  for path, line, function in parse_backtrace(key[1])]
        if len(sites) >= 1024:
            sites.clear()
        site = sites[key] = (*key, text_of(cell.kind), tuple(frames))
    latest_site[0] = site
    return site


cdef object new_exception(str kind, str message):
    cls = classes_by_kind.get(kind) or declared_exception(kind) or RuntimeError
    try:
        return cls(message)
    except TypeError:
        # UnicodeDecodeError, for one, needs more than a message.
        return (ValueError if issubclass(cls, ValueError) else RuntimeError)(f"{kind}: {message}")


cdef int raise_error(TVMFFIObject* error, str reworded) except -1:
    """Take over `error`, which may be NULL. `reworded`, unless None, replaces its message."""
    if PyErr_Occurred() != NULL:
        # A signal handler has raised, and the callee has only been unwinding.
        TVMFFIObjectDecRef(error)
        return -1
    if error == NULL:
        raise RuntimeError("a native function failed without saying why")
    cdef TVMFFIErrorCell* cell = TVMFFIErrorGetCellPtr(error)
    cdef CarriedError* carried = AsCarriedError(error)
    cdef TVMFFIObject* handed
    cdef tuple site
    try:
        site = site_of(cell, 0 if carried == NULL else carried.python_backtrace_size)
        if carried == NULL:
            exception = new_exception(site[2], reworded or text_of(cell.message))
            handed, error = error, <TVMFFIObject*>NULL
            attach_error(exception, wrap_owned(handed))
        else:
            exception = <object>carried.exception
            if cell.extra_context != NULL:
                attach_error(exception, wrap_owned(new_error(
                    text_of(cell.kind), text_of(cell.message), text_of(cell.backtrace),
                    cell.extra_context)))
    finally:
        TVMFFIObjectDecRef(error)
    if carried == NULL:
        PyErr_SetObject(<PyObject*>Py_TYPE(<PyObject*>exception), <PyObject*>exception)
    else:
        restore_exception(<PyObject*>exception)
    for frame in <tuple>site[3]:
        PyTraceBack_Here(<PyFrameObject*>frame)
    return -1


cdef int attach_error(exception, error) except -1:
    if not is_instance(<PyObject*>exception, BaseException):
        raise TypeError(f"the class of an error made a {name_of_class(type(exception))}")
    # Past any `__setattr__`, which a frozen dataclass has.
    cdef PyObject* attributes = instance_dict(<PyObject*>exception, NULL)
    if attributes == NULL:
        return -1
    (<dict>steal(attributes))[ERROR_ATTRIBUTE] = error
    return 0


cdef TVMFFIObject* error_for(exception) except NULL:
    """An ordinary Error that describes `exception`."""
    native = getattr(exception, "__dict__", {}).get(ERROR_ATTRIBUTE)
    cdef TVMFFIObject* context = NULL
    if is_instance(<PyObject*>native, Error):
        kind, message, _, _ = error_parts(native)
        context = <TVMFFIObject*>extra_context_of(current_handle(<Wrapper*>native))
    else:
        for cls in type(exception).__mro__:
            if (kind := kinds_by_class.get(cls)) is not None:
                break
        try:
            message = str(exception)
        except Exception:
            message = f"an unprintable {type(exception).__name__}"
    entries = []
    traceback = exception.__traceback__
    while traceback is not None:
        entries.append(traceback)
        traceback = traceback.tb_next
    # Python gets the whole traceback anyway, and a deep recursion must not take quadratic time.
    lines = [f'  File "{entry.tb_frame.f_code.co_filename}", line {entry.tb_lineno}, '
             f"in {entry.tb_frame.f_code.co_name}\n" for entry in entries[:-33:-1]]
    return new_error(kind, message, "".join(lines), context)


cdef object take_exception():
    cdef PyObject* cls
    cdef PyObject* value
    cdef PyObject* traceback
    PyErr_Fetch(&cls, &value, &traceback)
    PyErr_NormalizeException(&cls, &value, &traceback)
    if traceback != NULL:
        PyException_SetTraceback(value, traceback)
    Py_XDECREF(cls)
    Py_XDECREF(traceback)
    return steal(value)


cdef void restore_exception(PyObject* exception) noexcept:
    PyErr_Restore(Py_NewRef(<PyObject*>Py_TYPE(exception)), Py_NewRef(exception),
                  PyException_GetTraceback(exception))


cdef int catch_exception() noexcept:
    """Move the exception that is set into the raised-error slot, and return -1."""
    cdef TVMFFIObject* plain = NULL
    cdef CarriedError* carried = NULL
    exception = take_exception()
    try:
        try:
            plain = error_for(exception)
        except BaseException as interruption:
            # Ctrl-C takes the place of the exception, as it would in Python code.
            if not isinstance(interruption, Exception):
                interruption.__context__, exception = exception, interruption
            plain = new_error("RuntimeError", "a Python exception", "", NULL)
        carried = CarryException(exception, plain)
        TVMFFIErrorSetRaised(carried)
    except BaseException:
        TVMFFIErrorSetRaisedFromCStr("MemoryError", "out of memory while passing on an exception")
    TVMFFIObjectDecRef(carried)
    TVMFFIObjectDecRef(plain)
    return -1


cdef int raise_with_place(exception, str place) except -1:
    """Raise `exception` again. Unless users' code raised it, it now begins with `place`."""
    traceback = exception.__traceback__
    is_ours = traceback is None or traceback.tb_frame is own_frame or (
        ERROR_ATTRIBUTE in vars(exception))
    if is_ours and type(exception) in (TypeError, ValueError, OverflowError, BufferError):
        exception.args = (placed_message(exception, place),)
    restore_exception(<PyObject*>exception)
    return -1


@cython.final
@cython.no_gc
cdef class _error_label:
    """If it is dropped while an exception is set, that exception is told where it happened."""

    cdef str place

    def __cinit__(self, str place not None):
        self.place = place


cdef void (*destroy_label_itself)(PyObject*) noexcept
destroy_label_itself = (<PyTypeObject*>_error_label).tp_dealloc


cdef void destroy_label(PyObject* self) noexcept:
    if PyErr_Occurred() != NULL:
        exception = take_exception()
        try:
            add_place(exception, (<_error_label>self).place)
        except Exception:
            pass
        restore_exception(<PyObject*>exception)
    destroy_label_itself(self)


(<PyTypeObject*>_error_label).tp_dealloc = destroy_label
