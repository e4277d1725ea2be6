# Native types and their Python classes: which class wraps which type.

@cython.final
cdef class TypeMethod:
    """An entry of a type's method table. Overloads have one each, with the same `func`."""

    cdef readonly str name, doc
    cdef readonly CFunction func
    cdef readonly bint is_static
    cdef str metadata_text
    cdef str role  # of an accessor: "get", "set" or "constant"
    cdef Method descriptor

    @property
    def metadata(self):
        """The parsed metadata."""
        return parse_metadata(self.metadata_text)

    @property
    def declaration(self):
        """What the metadata says."""
        return read_declaration(self.metadata_text)


@cython.final
cdef class TypeInfo:
    """What is known about a native type."""

    cdef const TVMFFITypeInfo* native
    cdef PyTypeObject* cls  # nullable; the last of `classes`
    cdef list classes  # without a GIL none is dropped, so `cls` can be read without a lock
    cdef list own_fields, own_methods, children
    cdef bint is_fallback, is_overridable
    cdef readonly str type_key
    cdef readonly int32_t type_index
    cdef readonly TypeInfo parent_type_info
    cdef readonly tuple lineage  # the type and its ancestors, nearest first
    cdef readonly bint is_host  # Python defined it
    cdef public object construct_base
    cdef CFunction make_blank
    cdef dict __dict__

    def __cinit__(self, int32_t type_index, permit=None):
        self.native = TVMFFIGetTypeInfo(type_index)
        if type_index < 0 or self.native.type_index != type_index or permit is not NO_DEFAULT:
            raise ValueError(f"no type has the index {type_index}")
        self.type_index, self.type_key = type_index, text_of(self.native.type_key)
        self.classes, self.own_fields, self.own_methods, self.children = [], [], [], []

    @property
    def type_cls(self):
        """The class that wraps the type, or None if it has none yet."""
        return None if self.cls == NULL else <object>self.cls

    @property
    def native_base(self):
        """The type itself or its nearest ancestor that Python did not define."""
        return next(each for each in self.lineage if not each.is_host)

    @property
    def holds_instance(self):
        """Whether `Class` has bound it."""
        return descends_from(self, "ffi.Instance")

    @property
    def doc(self):
        """The type's documentation."""
        return "" if self.native.metadata == NULL else text_of(self.native.metadata.doc)

    @property
    def total_size(self):
        """The bytes of an object, or 0 if that is not known."""
        return 0 if self.native.metadata == NULL else self.native.metadata.total_size

    @property
    def has_creator(self):
        """Whether a blank object can be made."""
        return (self.native.metadata != NULL and self.native.metadata.creator != NULL
                or _lookup_type_attr(self.type_index, "__ffi_new__") is not None)

    @property
    def fields(self):
        """The type's own fields."""
        cdef Py_ssize_t known
        while (known := len(self.own_fields)) < self.native.num_fields:
            storage = storage_of(self.type_index, known)
            self.own_fields[known:known + 1] = [
                new_field(self.native, &self.native.fields[known], storage)]
        return self.own_fields[:]

    @property
    def methods(self):
        """The type's own methods."""
        if len(self.own_methods) != self.native.num_methods:
            self.own_methods = read_methods(self)
        return self.own_methods[:]

    cdef CFunction native_constructor(self):
        cdef TypeMethod method
        for method in self.methods:
            if method.name == "__ffi_init__":
                return method.func
        automatic = _lookup_type_attr(self.type_index, "__ffi_init__")
        if isinstance(automatic, CFunction):
            signature = new_signature(self.type_key, (), "")
            signature.traits = kMatchesKeywords
            describe(automatic, signature)
            return automatic
        return None

    def __repr__(self):
        return f"<TypeInfo of {self.type_key}>"


cdef list read_methods(TypeInfo info):
    cdef TypeMethod method
    cdef const TVMFFIMethodInfo* native
    cdef int32_t i
    methods, overloads = [], {}
    has_properties = _lookup_type_attr(info.type_index, "__ffi_has_properties__")
    for i in range(info.native.num_methods):
        native = &info.native.methods[i]
        method = TypeMethod()
        method.name, method.doc = text_of(native.name), text_of(native.doc)
        method.metadata_text = text_of(native.metadata)
        method.is_static = native.flags & kTVMFFIFieldFlagBitMaskIsStaticMethod
        method.role = method.metadata.get("property") if has_properties else None
        if native.method.type_index == kTVMFFIFunction:
            Retain(native.method.v_obj)
            method.func = function_of(native.method.v_obj)
            overloads.setdefault(method.name, []).append(method)
        methods.append(method)
    for name, group in overloads.items():
        method = group[0]
        signature = new_signature(
            f"{info.type_key}.{name}", tuple([(<TypeMethod>each).metadata_text for each in group]),
            "\n\n".join(dict.fromkeys([each.doc for each in group if each.doc])))
        signature.is_method = not method.is_static
        describe(method.func, signature)
        method.descriptor = new_method(info.type_key, name, method.func)
    return methods


def _lookup_type_info(key_or_index):
    """The TypeInfo for a type key or index. ValueError if there is no such type."""
    cdef int32_t index
    cdef TypeInfo info
    if isinstance(key_or_index, str):
        index = find_type_index(key_or_index)
        if index < 0:
            raise ValueError(f"no native type has the key {key_or_index!r}; "
                             "load the library that defines it first")
    else:
        index = key_or_index
    if type_infos.Get(index) == NULL:
        info = TypeInfo(index, NO_DEFAULT)
        if info.native.type_depth > 0:
            info.parent_type_info = _lookup_type_info(
                info.native.type_ancestors[info.native.type_depth - 1].type_index)
        info.lineage = (info, *(info.parent_type_info.lineage if info.parent_type_info else ()))
        with cython.critical_section(edit_lock):
            if type_infos.Get(index) == NULL:
                if not type_infos.Set(index, Py_NewRef(<PyObject*>info)):
                    raise MemoryError
                if info.parent_type_info is not None:
                    info.parent_type_info.children.append(info)
    return <TypeInfo>type_infos.Get(index)


def _lookup_type_attr(int32_t type_index, name):
    """The value that this very type has for a type attribute, or None."""
    encoded = utf8(name)
    cdef TVMFFIByteArray view = view_of(encoded)
    cdef const TVMFFIAny* entry = TypeAttr(TVMFFIGetTypeAttrColumn(&view), type_index)
    return None if entry == NULL else unpack(entry, NULL)


cdef object new_fallback(TypeInfo info):
    parent = _class_of(info.parent_type_info.type_index) if info.parent_type_info else Object
    module, _, name = info.type_key.replace("\0", "").rpartition(".")
    cls = type(parent)(name, (parent,), {
        "__module__": module, "__qualname__": info.type_key, "__doc__": info.doc or None,
        INFO_ATTRIBUTE: info,
    })
    _install_members(info, cls)
    return cls


def _class_of(int32_t type_index):
    """The class that wraps a type. One is made if none has been registered."""
    cdef TypeInfo info = _lookup_type_info(type_index)
    if type_index < kTVMFFIObject:
        raise ValueError(f"`{info.type_key}` is not an object type")
    if info.cls == NULL:
        import_own_class(info.type_key)
    if info.cls == NULL:
        cls = new_fallback(info)
        with cython.critical_section(edit_lock):
            if info.cls == NULL:
                use_class(info, cls, True)
    return info.type_cls


def _class_of_key(key):
    """The class that wraps the type with this key."""
    return _class_of(_lookup_type_info(key).type_index)


cdef int use_class(TypeInfo info, object cls, bint is_fallback) except -1:
    info.classes.append(cls)
    info.cls, info.is_fallback = <PyTypeObject*>cls, is_fallback
    if not FREE_THREADED and info.is_host:
        del info.classes[:-2]
    return 0


cdef int upgrade_wrappers(dict replacements) except -1:
    """Give live wrappers the classes that replace their fallback classes."""
    cdef Wrapper* wrapper
    cdef PyTypeObject* old
    cdef PyTypeObject* new
    cdef size_t slot = 0
    cdef AddressTable classes
    for before, after in replacements.items():
        classes.FindOrAdd(<void*>before, <void*>after)
    StopOtherThreads()
    while slot < wrappers.capacity():
        wrapper = <Wrapper*>wrappers.ValueAt(slot)
        slot += 1
        old = <PyTypeObject*>NULL if wrapper == NULL else Py_TYPE(<PyObject*>wrapper)
        new = <PyTypeObject*>NULL if old == NULL else <PyTypeObject*>classes.Find(old)
        # A class with slots needs a larger wrapper, so those that exist keep the old class.
        if new != NULL and new.tp_basicsize == old.tp_basicsize:
            Py_INCREF(<PyObject*>new)
            Py_SET_TYPE(<PyObject*>wrapper, new)
            Py_DECREF(<PyObject*>old)
    ResumeOtherThreads()
    classes.Clear()
    return 0


cdef int remake_fallbacks_below(TypeInfo info, dict replacements) except -1:
    cdef TypeInfo child
    for child in info.children[:]:
        if child.is_fallback:
            replacements[child.type_cls] = new_fallback(child)
            use_class(child, replacements[child.type_cls], True)
            remake_fallbacks_below(child, replacements)
    return 0


def _bind_class(TypeInfo info not None, cls):
    """Make `cls` the class that wraps the type from now on."""
    base = {kTVMFFIFunction: CFunction, kTVMFFITensor: CTensor}.get(info.type_index, CObject)
    is_function = is_wrapper_class(cls) and PyType_IsSubtype(
        <PyTypeObject*>cls, <PyTypeObject*>CFunction)
    if not (is_wrapper_class(cls) and issubclass(cls, base)) or is_function != (base is CFunction):
        name = {CFunction: "Function", CTensor: "Tensor"}.get(base, "Object")
        raise TypeError(f"the class for `{info.type_key}` must derive from tvm_ffi.{name}, "
                        f"got {cls!r}")
    if info.type_index < kTVMFFIObject:
        raise ValueError(f"`{info.type_key}` is not an object type")
    type.__setattr__(cls, INFO_ATTRIBUTE, info)
    replacements = {info.type_cls: cls} if info.is_fallback else {}
    use_class(info, cls, False)
    remake_fallbacks_below(info, replacements)
    if replacements:
        upgrade_wrappers(replacements)


def _set_class_tensor(cls):
    """Choose the subclass of Tensor that later results have."""
    _bind_class(_lookup_type_info(kTVMFFITensor), cls)
