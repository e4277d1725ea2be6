# The container operations that loops use. container.py has the rest.

cdef inline TVMFFISeqCell* pin_cell(CObject container, int32_t fixed,
                                    int32_t mutable) except NULL:
    """A mapping's cell also begins with its data and its size."""
    cdef TVMFFIObject* handle = pin(<Wrapper*>container)
    if unlikely(handle.type_index != fixed and handle.type_index != mutable):
        refuse_type(<Wrapper*>container, handle.type_index, fixed)
    return <TVMFFISeqCell*>(handle + 1)


cdef inline Py_ssize_t size_of(CObject container, int32_t fixed, int32_t mutable) except -1:
    cdef Py_ssize_t size = pin_cell(container, fixed, mutable).size
    unpin(<Wrapper*>container)
    return size


cdef inline object item_or(CObject sequence, Py_ssize_t index, object otherwise):
    """A negative index counts from the end."""
    cdef TVMFFISeqCell* cell = pin_cell(sequence, kTVMFFIArray, kTVMFFIList)
    try:
        with cython.critical_section(edit_lock):
            if index < 0:
                index += cell.size
            if unlikely(<size_t>index >= <size_t>cell.size):
                return otherwise
            return unpack_stored(<TVMFFIAny*>cell.data + index, framework_tag(<Wrapper*>sequence))
    finally:
        unpin(<Wrapper*>sequence)


cdef class CSequence(CObject):
    def __len__(self):
        return size_of(self, kTVMFFIArray, kTVMFFIList)

    def __getitem__(self, index):
        cdef int64_t position
        if type(index) is not int or not ReadSmallInt(<PyObject*>index, &position):
            if isinstance(index, slice):
                size = size_of(self, kTVMFFIArray, kTVMFFIList)
                return [CSequence.__getitem__(self, i) for i in range(*index.indices(size))]
            position = PyNumber_AsSsize_t(index, NULL)
        item = item_or(self, position, NO_DEFAULT)
        if unlikely(item is NO_DEFAULT):
            raise IndexError(f"{type(self).__name__} index {index} is out of range for length "
                             f"{size_of(self, kTVMFFIArray, kTVMFFIList)}")
        return item

    def __iter__(self):
        cdef SequenceIterator iterator = SequenceIterator.__new__(SequenceIterator)
        iterator.sequence = self
        return iterator


@cython.final
cdef class SequenceIterator:
    cdef CSequence sequence  # None at the end
    cdef Py_ssize_t index

    def __iter__(self):
        return self

    def __next__(self):
        cdef CSequence sequence
        with cython.critical_section(self):
            sequence = self.sequence
            if sequence is not None:
                item = item_or(sequence, self.index, NO_DEFAULT)
                if likely(item is not NO_DEFAULT):
                    self.index += 1
                    return item
                self.sequence = None
        raise StopIteration


cdef CFunction map_lookup, dict_lookup


cdef inline object lookup(CObject mapping, object key):
    """MISSING if there is no such key."""
    cdef PyObject* args[2]
    args[0], args[1] = <PyObject*>mapping, <PyObject*>key
    cdef bint is_dict = type_index_of(mapping) == kTVMFFIDict
    return call(<PyObject*>dict_lookup if is_dict else <PyObject*>map_lookup, args, 2, NULL)


@cython.binding(False)
@cython.embedsignature(True)
cdef class CMapping(CObject):
    def __len__(self):
        return size_of(self, kTVMFFIMap, kTVMFFIDict)

    def __getitem__(self, key):
        value = lookup(self, key)
        if unlikely(value is missing) and key not in self:
            raise KeyError(key)
        return value

    def get(self, key, default=None):
        """The value for `key`, or `default` if there is none."""
        value = lookup(self, key)
        return default if value is missing and key not in self else value

    def __contains__(self, key):
        is_dict = type_index_of(self) == kTVMFFIDict
        return _call_builtin("ffi.DictCount" if is_dict else "ffi.MapCount", self, key) != 0

    def __iter__(self):
        return MappingIterator(self, True, False)


@cython.final
cdef class MappingIterator:
    """Yields a mapping's keys, its values, or pairs of both."""

    cdef CFunction cursor  # None at the end
    cdef PyObject* framework
    cdef bint keys, values, has_begun

    def __cinit__(self, CMapping mapping not None, bint keys, bint values):
        is_dict = type_index_of(mapping) == kTVMFFIDict
        self.keys, self.values = keys, values
        self.framework = framework_tag(<Wrapper*>mapping)
        if size_of(mapping, kTVMFFIMap, kTVMFFIDict) != 0:
            self.cursor = _call_builtin(
                "ffi.DictForwardIterFunctor" if is_dict else "ffi.MapForwardIterFunctor", mapping)

    def __iter__(self):
        return self

    cdef object ask(self, CFunction cursor, int command):
        cdef TVMFFIAny argument, result
        SetValue(&argument, kTVMFFIInt, command)
        call_builtin(cursor.tie.handle, &argument, 1, &result)
        return unpack_owned(&result, self.framework)

    def __next__(self):
        cdef CFunction cursor
        with cython.critical_section(self):
            cursor = self.cursor
            if cursor is None or self.has_begun and not self.ask(cursor, 2):
                self.cursor = None
                raise StopIteration
            self.has_begun = True
            if self.keys and self.values:
                return self.ask(cursor, 0), self.ask(cursor, 1)
            return self.ask(cursor, 0 if self.keys else 1)


def _initialize_container(CObject container not None, str name not None, items):
    """Make `container` refer to the result of the global `name`, called with all of `items`."""
    cdef TVMFFIAny made
    cdef Frame frame
    cdef CFunction maker = builtin_function(name)
    if type(items) is not list and type(items) is not tuple:
        items = list(items)
    open_frame(&frame)
    try:
        if name == "ffi.Array":
            convert_container(<PyObject*>items, False, &made, &frame)
        else:
            pack_through_builtin(maker.tie.handle, <PyObject*>items, &made, &frame)
    finally:
        close_frame(&frame)
    adopt_result(<Wrapper*>container, &made)
