# Edits of a List or Dict from Python.

cdef int retire_list_storage(Wrapper* owner, TVMFFIObject* handle, int64_t room) except -1:
    """Give the List a copy of its buffer, and keep the old one as it is."""
    cdef CObject spare = _call_builtin("ffi.List")
    _call_builtin("ffi.ListReserve", spare, room)
    _call_builtin("ffi.ListReplaceSlice", spare, 0, 0, <object>owner)
    cdef TVMFFISeqCell* own = <TVMFFISeqCell*>(handle + 1)
    cdef TVMFFISeqCell* other = <TVMFFISeqCell*>(spare.tie.handle + 1)
    own[0], other[0] = other[0], own[0]
    Retire(spare.tie.handle, if_pinned(owner))
    return 0


cdef int retire_from_list(Wrapper* owner, TVMFFIObject* handle, str edit, tuple args) except -1:
    cdef TVMFFISeqCell* cell = <TVMFFISeqCell*>(handle + 1)
    if edit in ("SetItem", "Pop", "Erase") and 0 <= args[0] < cell.size:
        return retire(owner, <TVMFFIAny*>cell.data + <int64_t>args[0])
    cdef int64_t added = len(args[2]) if edit == "ReplaceSlice" else edit in ("Append", "Insert")
    if (cell.size + added > cell.capacity or edit == "Clear"
            or edit == "ReplaceSlice" and args[0] != args[1]):
        retire_list_storage(owner, handle, 2 * (cell.size + added))
    return 0


cdef int retire_from_dict(Wrapper* owner, str edit, tuple args) except -1:
    cdef TVMFFIAny packed[2]
    cdef TVMFFIAny old
    SetObject(&packed[0], owner.handle)
    for key in args[:1] or list(<object>owner):
        pack_value(<PyObject*>key, &packed[1])
        try:
            call_builtin(dict_lookup.tie.handle, packed, 2, &old)
        finally:
            ReleaseValue(&packed[1])
        retire(owner, &old)
        ReleaseValue(&old)
    return 0


cdef bint may_hold_object(value) except -1:
    return not (value is None or isinstance(value, (int, float, str, bytes)))


cdef object edit_container(CObject container, int32_t type_index, str edit, tuple args):
    cdef Wrapper* owner = <Wrapper*>container
    cdef TVMFFIObject* handle = pin_typed(container, type_index)
    cdef CFunction function = builtin_function(
        ("ffi.List" if type_index == kTVMFFIList else "ffi.Dict") + edit)
    cdef tuple arguments = (container,) + args
    try:
        if may_be_read_meanwhile(owner, handle):
            with cython.critical_section(edit_lock):
                if type_index == kTVMFFIList:
                    retire_from_list(owner, handle, edit, args)
                else:
                    retire_from_dict(owner, edit, args)
        result = call(<PyObject*>function, items_of(arguments), len(arguments), NULL)
        for value in args:
            if may_hold_object(value):
                note_store(owner, handle)
        return result
    finally:
        unpin(owner)


def _edit_list(CObject container not None, str edit not None, *args):
    """Call the built-in `ffi.List<edit>`."""
    return edit_container(container, kTVMFFIList, edit, args)


def _edit_dict(CObject container not None, str edit not None, *args):
    """Call the built-in `ffi.Dict<edit>`."""
    return edit_container(container, kTVMFFIDict, edit, args)
