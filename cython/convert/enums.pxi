# A value of a declared enum arrives as the member of its Python class.

cdef int32_t find_enum_value_type() noexcept:
    cdef TVMFFIByteArray key = view_of(b"ffi.EnumValue")
    return TVMFFITypeGetOrAllocIndex(&key, -1, 0, 0, 0, -2)


cdef int32_t enum_value_type = find_enum_value_type()
# By the address of the native value, for those that are never freed. `tvm_ffi.classes` fills it.
_enum_members = {}
cdef dict enum_members = _enum_members


cdef object unpack_enum(TVMFFIObject* handle):
    member = enum_members.get(<uintptr_t>handle)
    return member if member is not None else declared_member(wrap(handle))
