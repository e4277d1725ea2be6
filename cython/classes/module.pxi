# Makes a module's functions its attributes, at the cost of one dict lookup.
#
# They have a cache of their own. In `__dict__` they would count as state and keep the wrapper
# alive, and each of them keeps the module loaded.

cdef class CModule(CObject):
    cdef PyObject* functions  # a dict, or NULL

    def __getattribute__(self, name):
        cdef Wrapper* wrapper = <Wrapper*>self
        cdef bint has_attributes = wrapper.dict != NULL and PyDict_GET_SIZE(wrapper.dict) != 0
        if not has_attributes and (function := cached_function(self, name)) is not None:
            return function
        try:
            return PyObject_GenericGetAttr(self, name)
        except AttributeError:
            if (function := cached_function(self, name)) is not None:
                return function
            function = type(self)._find_function(self, name)
            if function is None:
                raise
        with cython.critical_section(self):
            if self.functions == NULL:
                cache = {}
                self.functions = Py_NewRef(<PyObject*>cache)
        return (<dict>self.functions).setdefault(name, function)


cdef inline object cached_function(CModule module, object name):
    return None if module.functions == NULL else (<dict>module.functions).get(name)
