# Reflected fields as descriptors. Where the core has found that a field's bytes are its value, it
# is read in place. Plain numbers, and fields that Python defined, are written in place too. The
# rest go through the type's own getter and setter.

@cython.final
@cython.binding(False)
@cython.embedsignature(True)
cdef class TypeField:
    """A reflected field, and the descriptor that makes it an attribute."""

    cdef const TVMFFITypeInfo* owner
    cdef TVMFFIFieldInfo info
    cdef readonly FieldStorage storage
    cdef public bint frozen
    cdef public object convert  # sees only what Python code stores
    cdef object coerce  # for a field that Python defined
    cdef tuple exact
    cdef readonly str name, doc

    @property
    def metadata(self):
        """The parsed metadata."""
        return parse_metadata(text_of(self.info.metadata))

    @property
    def flags(self):
        """A combination of kTVMFFIFieldFlagBitMask values."""
        return self.info.flags

    @property
    def owner_index(self):
        """That of the type which declares it."""
        return -1 if self.owner == NULL else self.owner.type_index

    @property
    def size(self):
        """The bytes that it takes in the object."""
        return self.info.size

    @property
    def alignment(self):
        """In bytes."""
        return self.info.alignment

    @property
    def offset(self):
        """From the object's header."""
        return self.info.offset

    @property
    def static_type_index(self):
        """The index of the declared type."""
        return self.info.field_static_type_index

    @property
    def has_default(self):
        """Whether a constructor can do without it."""
        return self.info.flags & kTVMFFIFieldFlagBitMaskHasDefault != 0

    @property
    def default(self):
        """The default or the Function that makes it, else MISSING."""
        return unpack(&self.info.default_value_or_factory, NULL) if self.has_default else missing

    def get(self, obj):
        """The field's value in `obj`."""
        return load_field(self, wrapper_for(self, <PyObject*>obj))

    def set(self, obj, value):
        """Store `value` in `obj`, even if the field is read-only."""
        store_field(self, wrapper_for(self, <PyObject*>obj), value)

    def copy(self):
        """Another descriptor for the same field."""
        cdef TypeField made = new_field(self.owner, &self.info, self.storage)
        made.frozen, made.convert = self.frozen, self.convert
        made.coerce, made.exact = self.coerce, self.exact
        return made

    def __get__(self, obj, owner):
        if obj is None:
            return self
        if unlikely(has_redefinitions):
            self = namesake(self, wrapper_for(self, <PyObject*>obj))
        return load_field(self, wrapper_for(self, <PyObject*>obj))

    def __set__(self, obj, value):
        if unlikely(self.frozen):
            raise AttributeError(f"cannot assign to the read-only field {place_of(self)}")
        if unlikely(has_redefinitions):
            self = namesake(self, wrapper_for(self, <PyObject*>obj))
        store_field(self, wrapper_for(self, <PyObject*>obj), value)

    def __delete__(self, obj):
        raise AttributeError(f"cannot delete the field {place_of(self)}")

    def __repr__(self):
        return f"<native field {place_of(self)}>"

    def __init__(self):
        raise TypeError("fields come from a type's reflection table")


@cython.final
cdef class FieldDoc:
    def __get__(self, field, owner):
        return "A reflected field." if field is None else field.doc or None


(<dict>(<PyTypeObject*>TypeField).tp_dict)["__doc__"] = FieldDoc()
PyType_Modified(<PyTypeObject*>TypeField)


cdef TypeField new_field(const TVMFFITypeInfo* owner, const TVMFFIFieldInfo* info,
                         FieldStorage storage):
    cdef TypeField field = TypeField.__new__(TypeField)
    field.owner, field.info, field.storage = owner, info[0], storage
    field.name, field.doc = _sys.intern(text_of(info.name)), text_of(info.doc)
    field.frozen = not info.flags & kTVMFFIFieldFlagBitMaskWritable
    return field


cdef FieldStorage storage_of(int32_t type_index, int32_t position) except *:
    return <FieldStorage><int>_call_builtin("ffi._FieldStorage", type_index, position)


cdef str place_of(TypeField field):
    return "" if field.owner == NULL else f"`{text_of(field.owner.type_key)}.{field.name}`"


cdef inline Wrapper* wrapper_for(TypeField field, PyObject* obj) except NULL:
    if unlikely(field.owner == NULL or not is_wrapper(obj) and not is_instance(obj, CObject)):
        raise TypeError(f"{name_of_class(type(<object>obj))} has no field {place_of(field)}")
    return <Wrapper*>obj


cdef TypeField namesake(TypeField field, Wrapper* wrapper):
    """The field itself, unless the object has another definition of the type that declares it."""
    cdef int32_t index = pin(wrapper).type_index
    unpin(wrapper)
    if Derives(index, field.owner):
        return field
    for info in _lookup_type_info(index).lineage:
        if info.type_key == text_of(field.owner.type_key):
            for other in info.fields:
                if other.name == field.name:
                    other = other.copy()
                    other.convert = field.convert
                    return other
            raise AttributeError(f"this object was made without the field {place_of(field)}")
    return field


cdef inline char* pin_field(TypeField field, Wrapper* wrapper) except NULL:
    cdef TVMFFIObject* handle = pin(wrapper)
    if unlikely(not Derives(handle.type_index, field.owner)):
        refuse_type(wrapper, handle.type_index, field.owner.type_index)
    return <char*>handle + field.info.offset


cdef object load_other_field(TypeField field, Wrapper* wrapper, char* address):
    cdef TVMFFIAny value
    SetValue(&value, kTVMFFINone, 0)
    try:
        with cython.critical_section(edit_lock, lock_of(wrapper.handle)):
            if field.storage == kInAny:
                return unpack_stored(<TVMFFIAny*>address, NULL)
            if field.storage == kInHandle:
                if (<TVMFFIObject**>address)[0] != NULL:
                    SetObject(&value, (<TVMFFIObject**>address)[0])
                return unpack_stored(&value, NULL)
            if field.info.getter == NULL:
                raise AttributeError(f"the field {place_of(field)} has no getter")
            check(field.info.getter(address, &value))
            return unpack_owned(&value, NULL)
    finally:
        unpin(wrapper)


cdef inline object load_field(TypeField field, Wrapper* wrapper):
    cdef char* address = pin_field(field, wrapper)
    cdef int64_t number
    cdef double real
    if field.storage == kInInt64 or field.storage == kInInt32:
        number = (<int64_t*>address)[0] if field.storage == kInInt64 else (<int32_t*>address)[0]
        unpin(wrapper)
        return PyLong_FromLongLong(number)
    if field.storage == kInDouble:
        real = (<double*>address)[0]
        unpin(wrapper)
        return real
    return load_other_field(field, wrapper, address)


cdef inline bint store_plain(FieldStorage storage, char* address, const TVMFFIAny* value) noexcept:
    if value.type_index == kTVMFFIInt and storage == kInInt64:
        (<int64_t*>address)[0] = value.v_int64
    elif (value.type_index == kTVMFFIInt and storage == kInInt32
          and value.v_int64 == <int32_t>value.v_int64):
        (<int32_t*>address)[0] = value.v_int64
    elif value.type_index == kTVMFFIFloat and storage == kInDouble:
        (<double*>address)[0] = value.v_float64
    elif value.type_index == kTVMFFIBool and storage == kInBool:
        address[0] = value.v_int64 != 0
    else:
        return False
    return True


cdef int swap_into_host_field(TypeField field, char* address, TVMFFIAny* value) except -1:
    """Leaves the old value in `value`."""
    cdef TVMFFIObject* old
    if field.storage == kInAny:
        (<TVMFFIAny*>address)[0], value[0] = value[0], (<TVMFFIAny*>address)[0]
    elif field.storage == kInHandle and (
            value.type_index == kTVMFFINone or value.type_index >= kTVMFFIObject):
        old, (<TVMFFIObject**>address)[0] = (<TVMFFIObject**>address)[0], value.v_obj
        SetValue(value, kTVMFFIObject, <uintptr_t>old)
    elif field.storage <= kInPayload and value.type_index == field.info.field_static_type_index:
        memcpy(address, value.v_bytes, field.info.size)
    else:
        raise TypeError(f"a field stored as `{key_of(field.info.field_static_type_index)}` "
                        f"cannot hold `{key_of(value.type_index)}`")
    return 0


cdef int run_setter(TypeField field, char* address, TVMFFIAny* value) except -1:
    cdef TVMFFIAny[2] args
    cdef TVMFFIAny result
    if field.info.setter == NULL:
        raise AttributeError(f"the field {place_of(field)} has no setter")
    if not field.info.flags & kTVMFFIFieldFlagBitSetterIsFunctionObj:
        return check((<TVMFFIFieldSetter>field.info.setter)(address, value))
    SetValue(&args[0], kTVMFFIOpaquePtr, <uintptr_t>address)
    args[1] = value[0]
    call_builtin(<TVMFFIObject*>field.info.setter, args, 2, &result)
    ReleaseValue(&result)
    return 0


# The C++ fields in which Python has stored an object, by type index and offset.
cdef set stored_fields = set()


cdef void keep_old_value(TypeField field, char* address, bint even_if_shared,
                         TVMFFIAny* old) noexcept:
    """A setter would release it inline, with the GIL, which its destructor may be waiting for."""
    cdef TVMFFIObject* stored = NULL
    if field.storage == kInHandle:
        stored = (<TVMFFIObject**>address)[0]
    elif field.storage == kInAny:
        if (<TVMFFIAny*>address).type_index >= kTVMFFIObject:
            stored = (<TVMFFIAny*>address).v_obj
    elif MayHoldObject(field.storage) and field.info.getter(address, old) != 0:
        TVMFFIObjectDecRef(take_error())
    if stored != NULL and (
            even_if_shared or may_own_objects(stored.type_index) and StrongCount(stored) == 1):
        Retain(stored)
        SetObject(old, stored)


cdef int prepare_store(TypeField field, Wrapper* wrapper, char* address, const TVMFFIAny* value,
                       TVMFFIAny* old) except -1:
    """The caller releases `old` after the store."""
    if may_own_objects(value.type_index):
        note_store(wrapper, wrapper.handle)
        if field.coerce is None and wrapper.flags & MAY_CLOSE_CYCLE:
            stored_fields.add((field.owner.type_index, field.info.offset))
    if field.storage > kInPayload and may_be_read_meanwhile(wrapper, wrapper.handle):
        keep_old_value(field, address, True, old)
        retire(wrapper, old)
    elif field.coerce is None:
        keep_old_value(field, address, False, old)
    return 0


cdef int empty_field(TypeField field, TVMFFIObject* handle) except -1:
    """For a garbage object. A C++ field only gets a value that Python could have stored in it."""
    cdef TVMFFIAny empty, old
    cdef char* address = <char*>handle + field.info.offset
    if not MayHoldObject(field.storage):
        return 0
    if field.coerce is not None:
        SetValue(&empty, kTVMFFINone, 0)
        swap_into_host_field(field, address, &empty)
        ReleaseValue(&empty)
    elif (field.owner.type_index, field.info.offset) in stored_fields:
        for value in (None, (), {}):
            pack_value(<PyObject*>value, &empty)
            SetValue(&old, kTVMFFINone, 0)
            keep_old_value(field, address, True, &old)
            try:
                return run_setter(field, address, &empty)
            except Exception:
                pass
            finally:
                ReleaseValue(&empty)
                ReleaseValue(&old)
    return 0


cdef int store_packed(TypeField field, Wrapper* wrapper, PyObject* value) except -1:
    cdef TVMFFIAny packed, old
    cdef char* address = NULL
    SetValue(&old, kTVMFFINone, 0)
    pack_value(value, &packed)
    try:
        address = pin_field(field, wrapper)
        with cython.critical_section(edit_lock, lock_of(wrapper.handle)):
            if store_plain(field.storage, address, &packed):
                return 0
            prepare_store(field, wrapper, address, &packed, &old)
            if field.coerce is not None:
                return swap_into_host_field(field, address, &packed)
            return run_setter(field, address, &packed)
    finally:
        if address != NULL:
            unpin(wrapper)
        ReleaseValue(&packed)
        ReleaseValue(&old)


ctypedef int (*FieldStorer)(TypeField, Wrapper*, PyObject*) noexcept


cdef inline bint is_exact(TypeField field, PyObject* value) noexcept:
    cdef Py_ssize_t i
    for i in range(Py_SIZE(<PyObject*>field.exact)):
        if items_of(field.exact)[i] == <PyObject*>Py_TYPE(value):
            return not is_big_int(value)
    return is_wrapper(value) and is_instance_of_any(value, field.exact)


cdef bint is_instance_of_any(PyObject* wrapper, tuple classes) noexcept:
    cdef Py_ssize_t i
    for i in range(len(classes)):
        if is_wrapper_class(<object>items_of(classes)[i]) and is_instance(
                wrapper, <object>items_of(classes)[i]):
            return True
    return False


cdef inline int store_field(TypeField field, Wrapper* wrapper, object value) except -1:
    cdef TVMFFIAny packed
    cdef bint is_stored
    if unlikely(field.convert is not None):
        value = field.convert(value)
    if field.coerce is not None and not is_exact(field, <PyObject*>value):
        value = field.coerce(value)
    if field.storage <= kInBool and pack_scalar(<PyObject*>value, &packed):
        is_stored = store_plain(field.storage, pin_field(field, wrapper), &packed)
        unpin(wrapper)
        if likely(is_stored):
            return 0
    if unlikely((<FieldStorer>store_packed)(field, wrapper, <PyObject*>value) != 0):
        return store_again(field, wrapper, value)
    return 0


cdef int store_again(TypeField field, Wrapper* wrapper, object value) except -1:
    """After a failure: store the plain value if `value` stands in for one, else raise."""
    exception, place = take_exception(), f"cannot set {place_of(field)}"
    if (field.coerce is not None or not isinstance(exception, (TypeError, BufferError))
            or (plain := plain_field_value(field, value, str(exception), place)) is value):
        if is_big_int(<PyObject*>value) and field.info.field_static_type_index == kTVMFFIInt:
            raise _IntOverflow(f"{place}: the int does not fit in 64 bits")
        return raise_with_place(exception, place)
    if (<FieldStorer>store_packed)(field, wrapper, <PyObject*>plain) != 0:
        raise_with_place(take_exception(), place)
    return 0
