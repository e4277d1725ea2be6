# Makes a module's functions its attributes, at the cost of one dict lookup.
#
# They are cached in `extra`. In `__dict__` they would count as state and keep the wrapper alive,
# and each of them keeps the module loaded.

cdef class CModule(CObject):
    def __getattribute__(self, name):
        cdef Wrapper* wrapper = <Wrapper*>self
        cdef bint has_attributes = wrapper.dict != NULL and PyDict_GET_SIZE(wrapper.dict) != 0
        if not has_attributes and (function := cached_function(wrapper, name)) is not None:
            return function
        try:
            return PyObject_GenericGetAttr(self, name)
        except AttributeError:
            if (function := cached_function(wrapper, name)) is not None:
                return function
            function = type(self)._find_function(self, name)
            if function is None:
                raise
        with cython.critical_section(self):
            if wrapper.extra == NULL:
                cache = {}
                wrapper.extra = Py_NewRef(<PyObject*>cache)
        if isinstance(<object>wrapper.extra, dict):
            return (<dict>wrapper.extra).setdefault(name, function)
        return function


cdef inline object cached_function(Wrapper* module, object name):
    if module.extra == NULL or not isinstance(<object>module.extra, dict):
        return None
    return (<dict>module.extra).get(name)
