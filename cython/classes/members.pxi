# What a type's reflection puts into its Python class: fields, methods, properties and constructors.

# Every wrapper has these, and a native method of that name takes their place.
cdef frozenset replaceable = frozenset([
    f"__{name}__"
    for name in "eq ne lt le gt ge hash str repr format dir sizeof copy deepcopy reduce".split()])


@cython.final
cdef class StaticProperty:
    """A static field or a constant of a native class."""

    cdef CFunction getter, setter

    def __cinit__(self, CFunction getter not None, CFunction setter):
        self.getter, self.setter = getter, setter

    def __get__(self, instance, owner):
        return self.getter()

    def __set__(self, instance, value):
        if self.setter is None:
            raise AttributeError(f"cannot assign to the read-only `{self.getter.__qualname__}`")
        self.setter(value)


def _set_class_attribute(cls, str name not None, value):
    """`Cls.name = value`, which would otherwise replace a static field."""
    if not isinstance(cls, type):
        raise TypeError("expected a class")
    cdef PyObject* found = LookUpOnType(<PyTypeObject*>cls, name)
    member = None if found == NULL else steal(found)
    if isinstance(member, StaticProperty) and not isinstance(value, StaticProperty):
        member.__set__(None, value)
    else:
        type.__setattr__(cls, name, value)


cdef object member_for(TypeMethod method, list methods):
    cdef TypeMethod each, setter = None
    if method.role is None:
        return staticmethod(method.func) if method.is_static else method.descriptor
    for each in methods:
        if each.role == "set" and each.name == method.name + "=":
            setter = each
    if not method.is_static:
        return property(method.descriptor, setter and setter.descriptor, doc=method.doc)
    ObjectMeta.__setattr__ = _set_class_attribute
    return StaticProperty(method.func, setter and setter.func)


cdef int install(object cls, str name, object member) except -1:
    # These two are the class's own, and cannot be assigned.
    type.__setattr__(cls, name + "_" if name in ("__dict__", "__class__") else name, member)
    if _keyword.iskeyword(name) and name + "_" not in vars(cls):
        type.__setattr__(cls, name + "_", member)
    return 0


cdef bint is_default(object cls, str name) except -1:
    """Whether `cls` inherits the special method that all wrappers of its kind have."""
    if name not in replaceable or name in vars(cls):
        return False
    member = getattr(cls, name, None)
    return (member is None or member is getattr(Object, name, None)
            or hasattr(member, "__tvm_ffi_default__"))


cdef bint is_reflected(object cls, str name) except -1:
    """Whether what `cls` has under `name` stands for a native ancestor's method."""
    cdef TypeInfo info
    for base in cls.__mro__:
        if name in vars(base):
            info = vars(base).get(INFO_ATTRIBUTE)
            return (base is not cls and info is not None
                    and any([method.name == name for each in info.lineage
                             for method in each.methods]))
    return True


cdef int install_own_members(TypeInfo info, object cls, bint is_ancestor) except -1:
    cdef TypeMethod method
    for field in info.fields:
        if not hasattr(cls, field.name) if is_ancestor else field.name not in vars(cls):
            install(cls, field.name, field)
    methods, installed = info.methods, set()
    for method in methods:
        if method.descriptor is None or method.name == "__ffi_init__" or method.role == "set":
            continue
        if is_default(cls, method.name) or (
                not hasattr(cls, method.name) if is_ancestor else is_reflected(cls, method.name)):
            install(cls, method.name, member_for(method, methods))
            installed.add(method.name)
    # As in a class statement: objects that are equal must not hash by their addresses. Programs
    # already use other objects as keys, so those go on doing it.
    if "__eq__" in installed and info.holds_instance and "__hash__" not in vars(cls):
        install(cls, "__hash__", None)
    if _lookup_type_attr(info.type_index, "__ffi_own_state__"):
        for name, member in own_state_methods().items():
            if is_default(cls, name) and getattr(cls, name) is not member:
                install(cls, name, member)
    return 0


def _install_members(TypeInfo info not None, cls, init=True):
    """Give `cls` the type's fields, methods and constructor, where its body has none."""
    cdef TypeInfo each
    cdef TypeMethod method
    covered = {vars(base).get(INFO_ATTRIBUTE) for base in cls.__mro__[1:]}
    install_own_members(info, cls, False)
    # The class need not derive from those of the type's ancestors.
    for each in info.lineage[1:]:
        if each not in covered:
            install_own_members(each, cls, True)
    if _lookup_type_attr(info.type_index, "__ffi_overridable__"):
        info.is_overridable = True
        for each in info.lineage:
            for method in each.methods:
                if method.descriptor is not None:
                    method.descriptor.is_overridable = True
    cdef Constructor constructor = new_constructor(info, False)
    # A client's class for a built-in type inherits the `__init__` that it needs.
    if info.type_index < kTVMFFIDynObjectBegin and constructor.function is None:
        return
    if constructor.function is not None and "__ffi_init__" not in vars(cls):
        install(cls, "__ffi_init__", constructor)
    if init and INIT not in vars(cls):
        install(cls, INIT, new_constructor(info, True))


def _enum_value(str key not None, value):
    """A value of a declared enum as a wrapper, which is what a member is passed as."""
    return wrap_owned(<TVMFFIObject*>address_of(_call_builtin("ffi._EnumValue", key, value)))
