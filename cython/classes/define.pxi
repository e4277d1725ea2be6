# Defines native types from Python. tvm_ffi.dataclasses decides what goes into them.

def _allocate_type(key, TypeInfo parent_info not None):
    """The first phase: a new type, so far without members."""
    if find_type_index(key) >= 0:
        raise ValueError(f"the type key {key!r} is in use")
    encoded = utf8(key)
    cdef TVMFFIByteArray view = view_of(encoded)
    cdef int32_t index = TVMFFITypeGetOrAllocIndex(
        &view, -1, parent_info.native.type_depth + 1, 0, True, parent_info.type_index)
    check(-1 if index < 0 else 0)
    cdef TypeInfo info = _lookup_type_info(index)
    info.is_host = True
    return info


cdef int coerce_body(void* field, const TVMFFIAny* value, int32_t count,
                     TVMFFIAny* result) except -1:
    given = None if value.type_index == kTVMFFINone else (
        unpack(value, NULL) if value.type_index == kTVMFFIInt else unpack_argument(value, NULL))
    if not is_exact(<TypeField>field, <PyObject*>given):
        given = (<TypeField>field).coerce(given)
    return pack_value(<PyObject*>given, result)


cdef int enter_coercion(void* field, const TVMFFIAny* value, TVMFFIAny* result) noexcept nogil:
    return enter_body(<Body>coerce_body, field, value, 1, result)


def _register_field(TypeInfo info not None, name, *, int32_t static_type_index, int64_t offset,
                    int64_t flags, metadata, coerce, doc="", default=NO_DEFAULT,
                    tuple exact not None=()):
    """Add a field. What is stored passes through `coerce`, unless its class is in `exact`."""
    cdef TVMFFIFieldInfo native
    cdef TypeField context = TypeField.__new__(TypeField)
    if not info.is_host or not callable(coerce):
        raise TypeError("a field needs a type that Python defined, and a function that coerces")
    context.coerce, context.exact = coerce, exact
    setter = _call_builtin("ffi.MakeFieldSetter", static_type_index, <uintptr_t><void*>context,
                           <uintptr_t><void*>enter_coercion)
    texts = [utf8(name), utf8(doc or ""), utf8(metadata)]
    native.name, native.doc = view_of(texts[0]), view_of(texts[1])
    native.metadata = view_of(texts[2])
    native.flags = flags | kTVMFFIFieldFlagBitSetterIsFunctionObj
    native.size, native.alignment = _call_builtin("ffi._HostFieldLayout", static_type_index)
    native.offset, native.field_static_type_index = offset, static_type_index
    native.getter = <TVMFFIFieldGetter>address_of(
        _call_builtin("ffi.MakeFieldGetter", static_type_index))
    native.setter = (<Wrapper*>setter).handle
    SetValue(&native.default_value_or_factory, kTVMFFINone, 0)
    if default is not NO_DEFAULT and default is not missing:
        native.flags |= kTVMFFIFieldFlagBitMaskHasDefault
        pack_value(<PyObject*>default, &native.default_value_or_factory)
    cdef int status = TVMFFITypeRegisterField(info.type_index, &native)
    ReleaseValue(&native.default_value_or_factory)
    check(status)
    # The setter lives as long as the process does.
    Py_INCREF(<PyObject*>context)
    cdef TypeField field = info.fields[-1]
    field.coerce, field.exact = coerce, exact
    return field


def _register_metadata(TypeInfo info not None, int32_t total_size, int structural_kind, doc):
    """Record the size of the type's objects, and how they are compared."""
    cdef TVMFFITypeMetadata metadata
    encoded = utf8(doc or "")
    metadata.doc, metadata.total_size = view_of(encoded), total_size
    metadata.creator = NULL
    metadata.structural_eq_hash_kind = <TVMFFISEqHashKind>structural_kind
    check(TVMFFITypeRegisterMetadata(info.type_index, &metadata))


def _register_method(TypeInfo info not None, name, function, bint is_static, doc, metadata):
    """Add an entry to the type's method table."""
    cdef TVMFFIMethodInfo native
    texts = [utf8(name), utf8(doc or ""), utf8(metadata or "")]
    native.name, native.doc = view_of(texts[0]), view_of(texts[1])
    native.metadata = view_of(texts[2])
    native.flags = kTVMFFIFieldFlagBitMaskIsStaticMethod if is_static else 0
    function = as_function(function)
    pack_value(<PyObject*>function, &native.method)
    cdef int status = TVMFFITypeRegisterMethod(info.type_index, &native)
    ReleaseValue(&native.method)
    check(status)


def _register_attr(int32_t type_index, name, value):
    """Give the type its value of a type attribute."""
    cdef TVMFFIAny packed
    encoded = utf8(name)
    cdef TVMFFIByteArray view = view_of(encoded)
    pack_value(<PyObject*>value, &packed)
    cdef int status = TVMFFITypeRegisterAttr(type_index, &view, &packed)
    ReleaseValue(&packed)
    check(status)


cdef int adopt_blank(Wrapper* wrapper) except -1:
    cdef TVMFFIAny made
    cdef PyObject* found = LookUpOnType(Py_TYPE(<PyObject*>wrapper), INFO_ATTRIBUTE)
    cdef TypeInfo info = None if found == NULL else steal(found)
    if info is not None and info.make_blank is None:
        info.make_blank = _lookup_type_attr(info.type_index, "__ffi_new__")
    if info is None or info.make_blank is None:
        raise TypeError(f"a {type(<object>wrapper).__name__} cannot be made without running the "
                        "constructor of its native base: call super().__init__(...)")
    check(run(<PyObject*>info.make_blank, NULL, 0, &made, False))
    return adopt_result(wrapper, &made)


cdef object initialize(PyObject* module, PyObject** args, Py_ssize_t count):
    cdef Py_ssize_t i
    cdef PyObject* field
    if (count < 2 or not is_wrapper(args[0]) or Py_TYPE(args[1]) != &PyTuple_Type
            or Py_SIZE(args[1]) != count - 2):
        raise TypeError("_initialize() takes a wrapper, a tuple of fields and a value for each")
    if current_handle(<Wrapper*>args[0]) == NULL:
        adopt_blank(<Wrapper*>args[0])
    for i in range(count - 2):
        field = items_of(<tuple>args[1])[i]
        if Py_TYPE(field) != <PyTypeObject*>TypeField:
            raise TypeError(f"expected a field, got {name_of_class(type(<object>field))}")
        store_field(<TypeField>field, wrapper_for(<TypeField>field, args[0]), <object>args[i + 2])


# A `def` with `*values` would build a tuple on each call.
cdef PyMethodDef initialize_definition = PyMethodDef(
    "_initialize", <PyCFunction>initialize, METH_FASTCALL,
    "_initialize(obj, fields, /, *values)\n--\n\n"
    "Give `obj` a blank native object if it has none, and store each value in its field.")
_initialize = PyCFunction_New(&initialize_definition, NULL)
