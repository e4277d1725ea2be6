# What any edit of a field or a container owes to the collector and to other threads' calls.

cdef inline void note_store(Wrapper* owner, const TVMFFIObject* handle) noexcept:
    """An object goes into `owner`. That can close a cycle only if native code holds `owner`."""
    if StrongCount(handle) > 1:
        owner.flags |= MAY_CLOSE_CYCLE


cdef inline void* if_pinned(Wrapper* owner) noexcept:
    """Its object, if a call has pinned it beside the edit itself."""
    return <void*>owner.handle if LoadPins(owner) > 1 else NULL


cdef inline bint may_be_read_meanwhile(Wrapper* owner, const TVMFFIObject* handle) noexcept:
    """If so, what the edit replaces must be retired."""
    return (LoadPins(owner) > 1 or StrongCount(handle) > 1) and AreOthersRunning(if_pinned(owner))


cdef int retire(Wrapper* owner, const TVMFFIAny* value) except -1:
    if value.type_index >= kTVMFFIObject and value.v_obj != NULL:
        Retire(value.v_obj, if_pinned(owner))
    return 0


def _note_cycle(CObject obj not None):
    """Tell the collector that native code may have closed a cycle through `obj`."""
    note_store(<Wrapper*>obj, pin(<Wrapper*>obj))
    unpin(<Wrapper*>obj)
