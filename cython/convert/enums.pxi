# A value of a declared enum arrives as the member of its Python class, and the other way round.

cdef int32_t enum_value_type = find_type_index("ffi.EnumValue")
cdef object enum_metaclass = _import_module("enum").EnumMeta
# From a member to its native value, and back. Neither is ever freed. Under the wrappers' lock.
cdef AddressTable enum_partners


def _tie_member(member, CObject value not None):
    cdef TVMFFIObject* handle = share(<Wrapper*>value)
    Py_INCREF(<PyObject*>member)
    LockWrappers()
    enum_partners.FindOrAdd(<void*>member, handle)
    enum_partners.FindOrAdd(handle, <void*>member)
    UnlockWrappers()


cdef inline void* enum_partner(void* key) noexcept:
    LockWrappers()
    cdef void* partner = enum_partners.Find(key)
    UnlockWrappers()
    return partner


cdef bint pack_member(PyObject* member, TVMFFIAny* out) noexcept:
    """False unless the member is tied. If true, `out` needs no release."""
    cdef TVMFFIObject* handle = <TVMFFIObject*>enum_partner(member)
    cdef int64_t number
    if handle == NULL:
        return False
    if not isinstance(<object>member, int):
        SetObject(out, handle)
    elif ReadSmallInt(member, &number):
        SetValue(out, kTVMFFIInt, number)
    else:
        return False
    return True


cdef object unpack_enum(TVMFFIObject* handle):
    cdef void* member = enum_partner(handle)
    return <object>member if member != NULL else declared_member(wrap(handle))
