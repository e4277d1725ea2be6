# Makes a module's functions its attributes, mostly without a dict lookup.
#
# They have a cache of their own. In `__dict__` they would count as state and keep the wrapper
# alive, and each of them keeps the module loaded.

cdef enum:
    RECENT_BITS = 4


cdef class CModule(CObject):
    cdef PyObject* functions  # a dict of (name, function) by name, or NULL
    cdef PyObject* recent[1 << RECENT_BITS]  # borrowed from that dict, by the address of the name

    def __getattribute__(self, name):
        cdef PyObject* entry = self.recent[recent_slot(<PyObject*>name)]
        if likely(entry != NULL and PyTuple_GET_ITEM(entry, 0) == <PyObject*>name
                  and not has_attributes(<Wrapper*>self)):
            return <object>PyTuple_GET_ITEM(entry, 1)
        return module_attribute(<PyObject*>self, name)


cdef inline size_t recent_slot(PyObject* name) noexcept:
    return (<uintptr_t>name >> 4) * <uint64_t>0x9E3779B97F4A7C15 >> (64 - RECENT_BITS)


cdef object module_attribute "module_attribute"(PyObject* wrapper, object name):
    cdef CModule module = <CModule>wrapper
    entry = None if module.functions == NULL else (<dict>module.functions).get(name)
    if entry is None or has_attributes(<Wrapper*>wrapper) and name in vars(module):
        try:
            return PyObject_GenericGetAttr(module, name)
        except AttributeError:
            function = type(module)._find_function(module, name)
            if function is None:
                raise
        name = _sys.intern(str.__str__(name))
        with cython.critical_section(module):
            if module.functions == NULL:
                cache = {}
                module.functions = Py_NewRef(<PyObject*>cache)
        entry = (<dict>module.functions).setdefault(name, (name, function))
    module.recent[recent_slot(<PyObject*>name)] = <PyObject*>entry
    return (<tuple>entry)[1]


def _attribute_function(CModule module not None, name):
    """The function that `module` has already given as that attribute, or None."""
    entry = None if module.functions == NULL else (<dict>module.functions).get(name)
    return None if entry is None else entry[1]


cdef PyObject* take_functions(CModule module) noexcept:
    """Empty the cache. The caller releases what it held."""
    cdef PyObject* functions = module.functions
    module.functions = NULL
    memset(module.recent, 0, sizeof(module.recent))
    return functions
