# The base of all wrappers, their metaclass, and the simplest of them.

@cython.binding(False)
@cython.embedsignature(True)
cdef class CObject:
    """A reference to a native object."""

    cdef Tie tie

    def same_as(self, other, /):
        """Whether `other` refers to the same native object."""
        return other is self or (
            isinstance(other, CObject)
            and current_handle(<Wrapper*>self) != NULL
            and current_handle(<Wrapper*>self) == current_handle(<Wrapper*>other))

    def is_(self, other, /):
        """Whether `other` refers to the same native object."""
        return CObject.same_as(self, other)

    def __eq__(self, other):
        return CObject.same_as(self, other) if isinstance(other, CObject) else NotImplemented

    def __hash__(self):
        return <uintptr_t>current_handle(<Wrapper*>self) >> 4

    def __repr__(self):
        if current_handle(<Wrapper*>self) == NULL:
            return f"{type(self).__name__}(chandle=None)"
        return _call_builtin("ffi.ReprPrint", self)

    def __chandle__(self):
        """The address of the native object, or 0 if this wrapper is empty."""
        return <uintptr_t>current_handle(<Wrapper*>self)

    def __ctypes_handle__(self):
        """The address of the native object."""
        return _ctypes.c_void_p(<uintptr_t>current_handle(<Wrapper*>self))

    @property
    def id_(self):
        """The address of the native object, or 0 if this wrapper is empty."""
        return <uintptr_t>current_handle(<Wrapper*>self)

    def __init_handle_by_constructor__(self, constructor, /, *args):
        """Call `constructor`, and refer to the object that it returns."""
        cdef CFunction function = as_function(constructor)
        call_any(<PyObject*>function, items_of(args), len(args), NULL, <Wrapper*>self)

    def __move_handle_from__(self, CObject other not None, /):
        """Refer to the object of `other`, which is emptied unless it is a function or in use."""
        cdef TVMFFIObject* handle = detach(<Wrapper*>other)
        adopt(<Wrapper*>self, handle if handle != NULL else share(<Wrapper*>other))

    def __reduce_ex__(self, protocol, /):
        return reduce_wrapper(self, protocol)

    def __setstate__(self, state, /):
        set_wrapper_state(self, state)

    def __copy__(self):
        return copy_wrapper(self)

    def __deepcopy__(self, memo=None):
        return deepcopy_wrapper(self, memo)


cdef PyObject* new_wrapper(PyTypeObject* cls, PyObject* args, PyObject* kwargs) except NULL:
    if cls.tp_flags & Py_TPFLAGS_IS_ABSTRACT:
        missing = ", ".join(sorted((<object>cls).__abstractmethods__))
        raise TypeError(f"cannot instantiate the abstract class {(<object>cls).__name__} "
                        f"without an implementation of {missing}")
    if cls.tp_init == PyBaseObject_Type.tp_init and cls.tp_new == new_wrapper and (
            args != NULL and <object>args or kwargs != NULL and <object>kwargs):
        raise TypeError(f"{(<object>cls).__name__}() takes no arguments")
    cdef Wrapper* wrapper = allocate(cls)
    track(wrapper)
    return <PyObject*>wrapper


cdef int traverse_wrapper(PyObject* self, visitproc visit, void* context) noexcept:
    cdef Wrapper* wrapper = <Wrapper*>self
    cdef int status = 0
    if wrapper.dict != NULL:
        status = visit(wrapper.dict, context)
    if status == 0 and wrapper.flags & IN_SCAN:
        status = traverse_for_scan(wrapper, visit, context)
    return status


cdef int clear_wrapper(PyObject* self) noexcept:
    Py_CLEAR((<Wrapper*>self).dict)
    return 0


cdef int take_over_life_cycle(object cls) except -1:
    BecomeWrapperType(<PyTypeObject*>cls, new_wrapper, destroy_wrapper, traverse_wrapper,
                      clear_wrapper)
    for subclass in cls.__subclasses__():
        take_over_life_cycle(subclass)
    return 0


cdef int drop_derived_comparisons(object cls) except -1:
    """Then `!=` follows a subclass's `__eq__`, and total_ordering sees what is missing."""
    for name in ("__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
        (<dict>(<PyTypeObject*>cls).tp_dict).pop(name, None)
    PyType_Modified(<PyTypeObject*>cls)
    return 0


take_over_life_cycle(CObject)
drop_derived_comparisons(CObject)


# Until some wrapper class has a virtual subclass, `isinstance` need not ask ABCMeta, which answers
# "no" only after asking every subclass, and has each of them remember it.
cdef bint has_virtual_subclasses = False
# Whether a definition has run again. A reloader then patches the old class with the new one's
# members, but cannot find its instances, since the collector does not list them.
cdef bint has_redefinitions = False


def _note_redefinition():
    global has_redefinitions
    has_redefinitions = True


cdef bint is_of_earlier_definition(instance, cls) except -1:
    """Whether another class has made it for the same type, one that Python defined."""
    info = cls.__dict__.get(INFO_ATTRIBUTE)
    return (info is not None and info.is_host and is_instance(<PyObject*>instance, CObject)
            and info in getattr(type(instance), INFO_ATTRIBUTE).lineage)


class ObjectMeta(_abc.ABCMeta):
    """The metaclass of the wrappers."""

    def __new__(mcls, name, bases, namespace, /, **kwargs):
        if "__slots__" in namespace:
            # Every wrapper has these two, and Python refuses to add them again.
            slots = namespace["__slots__"]
            slots = [slots] if isinstance(slots, str) else slots
            slots = tuple([slot for slot in slots if slot not in ("__dict__", "__weakref__")])
            namespace = {**namespace, "__slots__": slots}
        cls = _abc.ABCMeta.__new__(mcls, name, bases, namespace, **kwargs)
        if is_wrapper_class(cls):
            (<PyTypeObject*>cls).tp_dealloc = destroy_wrapper
            SetClassVectorcall(<PyTypeObject*>cls, <void*>call_class)
            InheritVectorcall(<PyTypeObject*>cls, <PyTypeObject*>CFunction)
        global has_virtual_subclasses
        hook = cls.__subclasshook__
        if getattr(hook, "__module__", None) not in (None, "collections.abc"):
            has_virtual_subclasses = True
        return cls

    def register(cls, subclass):
        """Make `subclass` a virtual subclass."""
        global has_virtual_subclasses
        has_virtual_subclasses = True
        return _abc.ABCMeta.register(cls, subclass)

    def __instancecheck__(cls, instance, /):
        if has_redefinitions and is_of_earlier_definition(instance, cls):
            return True
        if has_virtual_subclasses:
            return _abc.ABCMeta.__instancecheck__(cls, instance)
        return is_instance(<PyObject*>instance, cls) or type.__instancecheck__(cls, instance)

    def __subclasscheck__(cls, subclass, /):
        return (_abc.ABCMeta if has_virtual_subclasses else type).__subclasscheck__(cls, subclass)


cdef bint is_wrapper_class(object cls) noexcept:
    return (is_instance(<PyObject*>cls, type)
            and PyType_IsSubtype(<PyTypeObject*>cls, <PyTypeObject*>CObject))


InheritVectorcall(<PyTypeObject*>ObjectMeta, &PyType_Type)


class Object(CObject, metaclass=ObjectMeta):
    """The base class for wrappers of native objects."""

    def _move(self):
        """Offer the object to the next call. If the callee takes it, this wrapper is emptied."""
        return ObjectRValueRef(self)


@cython.final
@cython.no_gc_clear
cdef class ObjectRValueRef:
    """The result of `obj._move()`."""

    cdef readonly CObject obj

    def __cinit__(self, CObject obj not None):
        self.obj = obj


class ObjectConvertible:
    """A base for Python classes whose instances are passed as what `asobject` returns."""

    def asobject(self):
        """The wrapper to pass in place of this value."""
        raise NotImplementedError(f"{type(self).__name__} must define asobject()")


class OpaquePyObject(Object):
    """A Python object that native code holds without looking into it."""

    def pyobject(self):
        """The Python object."""
        cdef TVMFFIObject* handle = pin_typed(self, kTVMFFIOpaquePyObject)
        try:
            return payload_of(handle)
        finally:
            unpin(<Wrapper*>self)


@cython.final
@cython.no_gc
cdef class StrongRef:
    """A strong reference to a native object, without a wrapper."""

    cdef TVMFFIObject* handle

    def __dealloc__(self):
        TVMFFIObjectDecRef(self.handle)


cdef StrongRef hold(TVMFFIObject* handle):
    cdef StrongRef held = StrongRef.__new__(StrongRef)
    Retain(handle)
    held.handle = handle
    return held


cdef object payload_of(TVMFFIObject* opaque):
    cdef PyObject* payload = (<Opaque*>opaque).payload
    return None if payload == NULL else <object>payload


cdef str key_of(int32_t type_index):
    return text_of(TVMFFIGetTypeInfo(type_index).type_key)


cdef int refuse_type(Wrapper* wrapper, int32_t held, int32_t needed) except -1:
    unpin(wrapper)
    raise TypeError(f"expected `{key_of(needed)}`, but this {type(<object>wrapper).__name__} "
                    f"refers to `{key_of(held)}`")


cdef inline TVMFFIObject* pin_typed(CObject wrapper, int32_t type_index) except NULL:
    """A wrapper's class is no proof of its object's layout, so whatever reads a cell asks here."""
    cdef TVMFFIObject* handle = pin(as_wrapper(wrapper))
    if unlikely(handle.type_index != type_index):
        refuse_type(<Wrapper*>wrapper, handle.type_index, type_index)
    return handle


def _new_object(cls):
    """An empty instance of `cls`. Stored pickles name this function."""
    if not is_wrapper_class(cls):
        raise TypeError(f"expected a tvm_ffi class, got {cls!r}")
    return steal(new_wrapper(<PyTypeObject*>cls, NULL, NULL))


def _type_key(CObject obj not None):
    """The key of the native object's own type."""
    return key_of(type_index_of(obj))


def _registered_class(CObject obj not None):
    """The class that a new wrapper of the native object would have."""
    return _class_of(type_index_of(obj))


cdef int32_t type_index_of(CObject wrapper) except -1:
    cdef int32_t type_index = pin(<Wrapper*>wrapper).type_index
    unpin(<Wrapper*>wrapper)
    return type_index
