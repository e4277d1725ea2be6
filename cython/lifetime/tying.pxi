# Ties the life of a wrapper to that of its native object.
#
# A table leads from each handle to its one *tied* wrapper, which holds a strong reference. When
# Python drops a wrapper that has state, and native code still holds the object, the two swap roles:
# the wrapper is *parked*. It lives on, owned by the object, whose deleter is replaced by one that
# swaps the roles back. So a wrapper always dies while its object is whole, and only one way. A
# parked wrapper has no reference of any kind.

cdef enum:
    SPARE_WRAPPERS = 32

cdef PyObject* spare_wrappers[SPARE_WRAPPERS]
cdef int spare_count = 0
cdef str INFO_ATTRIBUTE = "__tvm_ffi_type_info__"


cdef inline bint is_wrapper(PyObject* value) noexcept:
    """True of every wrapper but one whose `__class__` was set to a class that has no instances."""
    return Py_TYPE(value).tp_dealloc == destroy_wrapper


cdef inline Wrapper* as_wrapper(CObject wrapper) except NULL:
    if wrapper is None:
        raise TypeError("expected a tvm_ffi object, got None")
    return <Wrapper*>wrapper


cdef Wrapper* allocate_afresh(PyTypeObject* cls) except NULL:
    note_fresh_wrapper()
    cdef Wrapper* wrapper = <Wrapper*>_PyObject_GC_New(cls)
    memset(<char*>wrapper + sizeof(PyObject), 0, cls.tp_basicsize - sizeof(PyObject))
    AllowTryIncRef(<PyObject*>wrapper)
    cls.tp_dealloc = destroy_wrapper
    if <size_t>cls.tp_basicsize != sizeof(Wrapper) and is_instance(<PyObject*>wrapper, CFunction):
        start_function(<CFunction>wrapper)
    elif <size_t>cls.tp_basicsize != sizeof(Wrapper) and is_instance(<PyObject*>wrapper, CModule):
        wrapper.flags = IS_MODULE
    return wrapper


cdef inline Wrapper* allocate "allocate"(PyTypeObject* cls) except NULL:
    """An empty wrapper. The caller must tie or track it."""
    global spare_count
    if (FREE_THREADED or spare_count == 0 or <size_t>cls.tp_basicsize != sizeof(Wrapper)
            or cls.tp_dealloc != destroy_wrapper):
        return allocate_afresh(cls)
    spare_count -= 1
    MarkUsable(spare_wrappers[spare_count], sizeof(Wrapper), True)
    PyObject_Init(spare_wrappers[spare_count], cls)
    return <Wrapper*>spare_wrappers[spare_count]


cdef void track(Wrapper* wrapper) noexcept:
    wrapper.flags |= MAY_BE_TRACKED
    if not PyObject_GC_IsTracked(<PyObject*>wrapper):
        PyObject_GC_Track(wrapper)


cdef inline void untrack(Wrapper* wrapper) noexcept:
    if unlikely(wrapper.flags & MAY_BE_TRACKED):
        PyObject_GC_UnTrack(wrapper)


cdef inline void note_tied "note_tied"(Wrapper* wrapper) noexcept:
    """Needs the lock."""
    wrapper.flags |= TIED
    roster.Add(&wrapper.place, kWrapper)
    untrack(wrapper)


cdef inline void untie(Wrapper* wrapper, TVMFFIObject* handle) noexcept:
    """Needs the lock."""
    if wrapper.flags & TIED:
        wrappers.Remove(handle, wrapper)
        roster.Remove(&wrapper.place)
        inherited_notes.Remove(handle)
        if unlikely(wrapper.flags & IS_HOOKED):
            UnhookDeleter(handle)
        wrapper.flags &= ~(TIED | IS_HOOKED | MAY_CLOSE_CYCLE | IN_SCAN)


cdef inline size_t size_without_slots(Wrapper* wrapper) noexcept:
    if wrapper.flags & IS_FUNCTION:
        return (<PyTypeObject*>CFunction).tp_basicsize
    return (<PyTypeObject*>CModule).tp_basicsize if wrapper.flags & IS_MODULE else sizeof(Wrapper)


cdef inline bint has_attributes(Wrapper* wrapper) noexcept:
    return wrapper.dict != NULL and PyDict_GET_SIZE(wrapper.dict) != 0


cdef bint refers_to_python(Wrapper* wrapper) noexcept:
    """Whether it has attributes, slots, a finalizer or a class that no type is registered with."""
    cdef PyTypeObject* cls = Py_TYPE(<PyObject*>wrapper)
    cdef void* info = type_infos.Get(ObjectOf(wrapper).type_index)
    if has_attributes(wrapper):
        return True
    if cls.tp_finalize != NULL or <size_t>cls.tp_basicsize > size_without_slots(wrapper):
        return True
    if info != NULL and (<TypeInfo>info).cls == cls:
        return False
    return PyDict_GetItemWithError(cls.tp_dict, <PyObject*>INFO_ATTRIBUTE) == NULL


cdef inline bint has_state(Wrapper* wrapper) noexcept:
    """Whether a new wrapper of the object would differ from this one."""
    return wrapper.weak_references != NULL or refers_to_python(wrapper)


cdef void release_through_wrapper(void* handle) noexcept:
    cdef Wrapper* wrapper = find_wrapper(<TVMFFIObject*>handle)
    # Tether 0.1.14's headers zero the count of a sole owner without an atomic operation. If that
    # undid an unparking, the reference that the deleter added stands in for the wrapper's.
    if wrapper == NULL or StrongCount(<TVMFFIObject*>handle) > 1:
        TVMFFIObjectDecRef(handle)
    Py_XDECREF(<PyObject*>wrapper)


deleter_hook = release_through_wrapper


cdef bint park_if_worthwhile(Wrapper* wrapper) noexcept:
    cdef TVMFFIObject* handle = wrapper.handle
    cdef PyObject* functions = NULL
    if not (has_state(wrapper) or wrapper.flags & MAY_CLOSE_CYCLE
            or wrapper.flags & IS_FUNCTION and is_described(<CFunction>wrapper)):
        return False
    LockWrappers()
    if not wrapper.flags & TIED or not (wrapper.flags & IS_HOOKED or HookDeleter(handle)):
        UnlockWrappers()
        return False
    Py_SET_REFCNT(<PyObject*>wrapper, 1)
    if wrapper.flags & IS_MODULE:
        # Its cached functions hold the module, which would then never be released.
        functions = take_functions(<CModule>wrapper)
    wrapper.framework = wrapper.came_back = 0
    wrapper.flags |= IS_HOOKED
    untrack(wrapper)
    SetParked(wrapper, True)
    UnlockWrappers()
    TVMFFIObjectDecRef(handle)
    Py_XDECREF(functions)
    return True


cdef inline bint park(Wrapper* wrapper) noexcept:
    """If true, the wrapper has been revived, and may already have died again."""
    return (wrapper.flags & TIED and StrongCount(wrapper.handle) > 1
            and park_if_worthwhile(wrapper))


cdef bint try_unpark(Wrapper* wrapper) noexcept:
    """Needs the lock. If true, the caller takes over the object's reference to the wrapper."""
    if not TryRetain(ObjectOf(wrapper)):
        return False
    SetParked(wrapper, False)
    return True


cdef void unpark(Wrapper* wrapper) noexcept:
    # A count of zero means that another thread is about to enter the deleter.
    while not try_unpark(wrapper):
        Pause()


cdef Wrapper* outwait_dying_wrapper(TVMFFIObject* handle) noexcept:
    """Another thread is about to park or free it, or CPython has put off its destruction."""
    cdef Wrapper* wrapper
    cdef int patience = 100000 if FREE_THREADED else 0
    while True:
        LockWrappers()
        wrapper = <Wrapper*>wrappers.Find(handle)
        if wrapper != NULL and IsParked(wrapper):
            unpark(wrapper)
        elif wrapper != NULL and not TryIncRef(<PyObject*>wrapper):
            if patience > 0:
                UnlockWrappers()
                patience -= 1
                with nogil:
                    Pause()
                continue
            untie(wrapper, handle)
            wrapper = NULL
        UnlockWrappers()
        return wrapper


cdef inline Wrapper* find_wrapper "find_wrapper"(TVMFFIObject* handle) noexcept:
    """A new reference to the object's tied wrapper, or NULL."""
    cdef Wrapper* wrapper
    LockWrappers()
    wrapper = <Wrapper*>wrappers.Find(handle)
    if wrapper != NULL:
        if unlikely(IsParked(wrapper)):
            unpark(wrapper)
            wrapper.came_back = Py_REFCNT(<PyObject*>wrapper) > 1  # through a weak reference
        elif likely(TryIncRef(<PyObject*>wrapper)):
            wrapper.came_back = True
        else:
            UnlockWrappers()
            return outwait_dying_wrapper(handle)
    UnlockWrappers()
    return wrapper


cdef TVMFFIObject* current_handle(Wrapper* wrapper) noexcept:
    """NULL if it is empty. A weak reference can lead to a parked wrapper, which this unparks."""
    cdef TVMFFIObject* handle = LoadHandle(wrapper)
    if handle != NULL:
        return handle
    LockWrappers()
    cdef bint was_parked = IsParked(wrapper)
    if was_parked:
        unpark(wrapper)
    handle = wrapper.handle
    UnlockWrappers()
    if was_parked:
        Py_DECREF(<PyObject*>wrapper)
    return handle


cdef int refuse_empty(Wrapper* wrapper) except -1:
    name = type(<object>wrapper).__name__
    raise ValueError(f"this {name} is empty: it was moved from, or its constructor has not run")


cdef TVMFFIObject* pin_slowly(Wrapper* wrapper) except NULL:
    cdef TVMFFIObject* handle = current_handle(wrapper)
    if handle == NULL:
        unpin(wrapper)
        refuse_empty(wrapper)
    return handle


cdef inline TVMFFIObject* pin(Wrapper* wrapper) except NULL:
    """The handle, which stays valid until unpin, whatever Python code runs meanwhile."""
    AddPins(wrapper, 1)
    cdef TVMFFIObject* handle = LoadHandle(wrapper)
    return handle if likely(handle != NULL) else pin_slowly(wrapper)


cdef inline void unpin(Wrapper* wrapper) noexcept:
    AddPins(wrapper, -1)


cdef TVMFFIObject* share(Wrapper* wrapper) except NULL:
    """A new reference to the object."""
    cdef TVMFFIObject* handle = pin(wrapper)
    Retain(handle)
    unpin(wrapper)
    return handle


cdef TVMFFIObject* detach(Wrapper* wrapper) noexcept:
    """Empty the wrapper and return its reference. NULL if it has none that it can give up."""
    current_handle(wrapper)
    LockWrappers()
    cdef TVMFFIObject* handle = wrapper.handle
    if (handle == NULL or IsParked(wrapper) or wrapper.flags & IS_FUNCTION
            or not TakeHandle(wrapper)):
        handle = NULL
    else:
        untie(wrapper, handle)
        track(wrapper)
    UnlockWrappers()
    return handle


cdef inline bint attach "attach"(Wrapper* wrapper, TVMFFIObject* handle) noexcept:
    """Take over a reference, and tie if the object has no wrapper. False unless it was empty."""
    LockWrappers()
    cdef bint was_empty = wrapper.handle == NULL
    if likely(was_empty):
        wrapper.handle = handle
        if likely(wrappers.FindOrAdd(handle, wrapper) == wrapper):
            note_tied(wrapper)
        else:
            track(wrapper)
    UnlockWrappers()
    return was_empty


cdef void displace_plain_wrapper(Wrapper* wrapper, TVMFFIObject* handle) noexcept:
    """A constructor has returned an object that has a wrapper already. Tie the better one."""
    cdef Wrapper* other = find_wrapper(handle)
    cdef bint gives_way = other == NULL or not has_state(other) and (
        Py_REFCNT(<PyObject*>other) == 1 or has_state(wrapper))
    LockWrappers()
    if gives_way and wrapper.handle == handle:
        if other != NULL and other.handle == handle:
            untie(other, handle)
            track(other)
        if wrappers.FindOrAdd(handle, wrapper) == wrapper:
            note_tied(wrapper)
    UnlockWrappers()
    Py_XDECREF(<PyObject*>other)


cdef int replace_handle(Wrapper* wrapper, TVMFFIObject* handle) except -1:
    cdef TVMFFIObject* old = NULL
    if wrapper.flags & IS_FUNCTION and handle.type_index != kTVMFFIFunction:
        key = key_of(handle.type_index)
        TVMFFIObjectDecRef(handle)
        raise TypeError(f"a Function cannot wrap `{key}`")
    old = detach(wrapper)
    if not attach(wrapper, handle):
        TVMFFIObjectDecRef(old)
        TVMFFIObjectDecRef(handle)
        raise RuntimeError(f"cannot initialise this {type(<object>wrapper).__name__} again: "
                           "it is a function, or a running call is using it")
    if not wrapper.flags & TIED:
        displace_plain_wrapper(wrapper, handle)
    return TVMFFIObjectDecRef(old)


cdef inline int adopt "adopt"(Wrapper* wrapper, TVMFFIObject* handle) except -1:
    """Take over a reference, in place of any that the wrapper has."""
    if unlikely(wrapper.flags & IS_FUNCTION or not attach(wrapper, handle)):
        return replace_handle(wrapper, handle)
    if unlikely(not wrapper.flags & TIED):
        displace_plain_wrapper(wrapper, handle)
    return 0


cdef Wrapper* settle_rivalry(Wrapper* wrapper) noexcept:
    """Trade a new wrapper that could not be tied for the tied one, or tie it once that has died."""
    cdef Wrapper* rival
    cdef void* tied
    while (rival := find_wrapper(wrapper.handle)) == NULL:
        LockWrappers()
        tied = wrappers.FindOrAdd(wrapper.handle, wrapper)
        if tied == wrapper:
            note_tied(wrapper)
        UnlockWrappers()
        if tied == wrapper or tied == NULL:
            return wrapper
    TVMFFIObjectDecRef(detach(wrapper))
    Py_DECREF(<PyObject*>wrapper)
    return rival


cdef object wrap_afresh(TVMFFIObject* handle):
    """Take over a reference to an object that had no wrapper a moment ago."""
    cdef void* info = type_infos.Get(handle.type_index)
    cdef Wrapper* wrapper = NULL
    try:
        if unlikely(info == NULL or (<TypeInfo>info).cls == NULL):
            _class_of(handle.type_index)
            info = type_infos.Get(handle.type_index)
        wrapper = allocate((<TypeInfo>info).cls)
    finally:
        if wrapper == NULL:
            TVMFFIObjectDecRef(handle)
    attach(wrapper, handle)
    if unlikely(handle.type_index == kTVMFFITensor):
        NoteWrappedTensor(handle)
    # Allocating can run any code, and other threads run anyway.
    return steal(<PyObject*>(wrapper if likely(wrapper.flags & TIED) else settle_rivalry(wrapper)))


cdef inline object wrap(TVMFFIObject* handle):
    cdef Wrapper* wrapper = find_wrapper(handle)
    if wrapper != NULL:
        return steal(<PyObject*>wrapper)
    Retain(handle)
    return wrap_afresh(handle)


cdef inline object wrap_owned "wrap_owned"(TVMFFIObject* handle):
    """Like wrap, but takes over a reference."""
    cdef Wrapper* wrapper = find_wrapper(handle)
    if wrapper == NULL:
        return wrap_afresh(handle)
    DropSpare(wrapper, handle)
    return steal(<PyObject*>wrapper)


cdef void finish_foreign_destruction(PyObject* self) noexcept:
    """CPython's subtype_dealloc has begun, and drops the class only if our base is static."""
    cdef PyTypeObject* base = Py_TYPE(self)
    while base.tp_dealloc != destroy_wrapper:
        base = base.tp_base
    if not base.tp_flags & Py_TPFLAGS_HEAPTYPE:
        Py_INCREF(<PyObject*>Py_TYPE(self))
    (<Wrapper*>self).flags |= MAY_BE_TRACKED


cdef void release_members(Wrapper* wrapper) noexcept:
    if wrapper.flags & IS_FUNCTION:
        Py_CLEAR((<CFunction>wrapper).signature)
    elif wrapper.flags & IS_MODULE:
        Py_XDECREF(take_functions(<CModule>wrapper))
    else:
        end_view(wrapper)


cdef void destroy_wrapper(PyObject* self) noexcept:
    global spare_count
    cdef Wrapper* wrapper = <Wrapper*>self
    if unlikely(not is_wrapper(self)):
        finish_foreign_destruction(self)
    elif park(wrapper):
        return
    elif unlikely(Py_TYPE(self).tp_finalize != NULL):
        if PyObject_CallFinalizerFromDealloc(self) < 0 or park(wrapper):
            return

    cdef PyTypeObject* cls = Py_TYPE(self)
    cdef TVMFFIObject* handle = wrapper.handle
    cdef PyObject* attributes
    cdef bint is_plain = <size_t>cls.tp_basicsize == sizeof(Wrapper)
    untrack(wrapper)
    LockWrappers()
    untie(wrapper, handle)
    UnlockWrappers()
    if unlikely(wrapper.weak_references != NULL):
        PyObject_ClearWeakRefs(self)
    if unlikely(not is_plain):
        EmptySlots(self, ReleaseSlot)
    if wrapper.dict != NULL:
        attributes = wrapper.dict
        wrapper.dict = NULL
        ReleaseSlot(attributes)
    if unlikely(wrapper.flags & (IS_FUNCTION | IS_MODULE | IS_VIEW)):
        release_members(wrapper)
    # The collector's header remembers whether a finalizer has run.
    if not FREE_THREADED and is_plain and spare_count < SPARE_WRAPPERS and cls.tp_finalize == NULL:
        wrapper.handle = NULL
        wrapper.flags = wrapper.framework = wrapper.came_back = 0
        spare_wrappers[spare_count] = self
        spare_count += 1
        MarkUsable(self, sizeof(Wrapper), False)
    else:
        PyObject_GC_Del(self)
    if cls.tp_flags & Py_TPFLAGS_HEAPTYPE:
        Py_DECREF(<PyObject*>cls)
    TVMFFIObjectDecRef(handle)
