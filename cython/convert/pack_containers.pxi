# From a list or tuple to an Array, and from a dict to a Map.
#
# Converting an item can run any Python code, which may change the container.

cdef TVMFFIObject* map_maker = find_global("ffi.Map")
cdef TVMFFIObject* plain_map_maker = find_global("ffi._MapOfDistinctKeys")
cdef enum:
    # From this depth on, a container that is met twice is converted once.
    SHARING_DEPTH = 2


cdef inline int pack_item(PyObject* value, TVMFFIAny* out, Frame* frame) except -1:
    if pack_scalar(value, out):
        return 0
    return pack_str(value, out) if Py_TYPE(value) == &PyUnicode_Type else pack_owned(
        value, out, frame)


cdef int fill_array(ArrayLoan* array, PyObject* sequence, Frame* frame) except -1:
    """Convert the items from `array.cell.size` on. The array has room for all."""
    cdef TVMFFIAny* items = <TVMFFIAny*>array.cell.data
    cdef Py_ssize_t size = Py_SIZE(sequence)
    frame.depth += 1
    while array.cell.size < size:
        item = <object>PySequence_Fast_ITEMS(sequence)[array.cell.size]
        pack_item(<PyObject*>item, &items[array.cell.size], frame)
        array.cell.size += 1
        item = None
        if unlikely(Py_SIZE(sequence) != size):
            raise RuntimeError("a list changed size while it was being converted")
    frame.depth -= 1
    return 0


cdef inline object steady(PyObject* sequence):
    """Without a GIL, a list's items can only be read from a copy."""
    if FREE_THREADED and isinstance(<object>sequence, list):
        return PyList_AsTuple(<object>sequence)
    return <object>sequence


cdef int lend_sequence(PyObject* value, TVMFFIAny* out, Frame* frame) except -1:
    sequence = steady(value)
    cdef Py_ssize_t i = 0, size = Py_SIZE(<PyObject*>sequence)
    cdef ArrayLoan* array = LendArray(size)
    cdef PyObject** source = PySequence_Fast_ITEMS(<PyObject*>sequence)
    cdef TVMFFIAny* items = <TVMFFIAny*>array.cell.data
    while i < size and pack_scalar(source[i], &items[i]):
        i += 1
    array.cell.size = i
    SetObject(out, &array.header)
    add_cleanup(frame, LENT_PLAIN_ARRAY if i == size else OWNED_OBJECT, array)
    return 0 if i == size else fill_array(array, <PyObject*>sequence, frame)


cdef ArrayLoan* new_array(PyObject* value, Frame* frame) except NULL:
    sequence = steady(value)
    cdef ArrayLoan* array = LendArray(Py_SIZE(<PyObject*>sequence))
    cdef bint is_whole = False
    try:
        fill_array(array, <PyObject*>sequence, frame)
        is_whole = True
    finally:
        if not is_whole:
            TVMFFIObjectDecRef(array)
    return array


cdef int make_from(TVMFFIObject* maker, ArrayLoan* array, TVMFFIAny* out) except -1:
    """Call `maker` with the items, and release the array."""
    try:
        if array.cell.size > INT32_MAX:
            raise OverflowError(f"a container can be built from at most {INT32_MAX} values")
        return call_builtin(maker, <TVMFFIAny*>array.cell.data, array.cell.size, out)
    finally:
        EndArrayLoan(array)


cdef int pack_through_builtin(TVMFFIObject* maker, PyObject* items, TVMFFIAny* out,
                              Frame* frame) except -1:
    return make_from(maker, new_array(items, frame), out)


cdef int fill_with_entries(ArrayLoan* array, dict mapping, Frame* frame) except -1:
    cdef TVMFFIAny* items = <TVMFFIAny*>array.cell.data
    cdef Py_ssize_t room = 2 * len(mapping)
    frame.depth += 1
    for key, value in mapping.items():
        if unlikely(array.cell.size == room):
            raise RuntimeError("a dict changed while it was being converted")
        pack_item(<PyObject*>key, &items[array.cell.size], frame)
        array.cell.size += 1
        pack_item(<PyObject*>value, &items[array.cell.size], frame)
        array.cell.size += 1
    frame.depth -= 1
    return 0


cdef inline bint pack_plain(PyObject* value, TVMFFIAny* out) except -1:
    """A number or an ASCII string, which no Python code is run for."""
    if Py_TYPE(value) != &PyUnicode_Type:
        return pack_scalar(value, out)
    return PyUnicode_IS_COMPACT_ASCII(value) and pack_str(value, out) == 0


cdef bint fill_with_plain_entries(ArrayLoan* array, PyObject* mapping) except -1:
    cdef TVMFFIAny* items = <TVMFFIAny*>array.cell.data
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t position = 0
    while array.cell.size + 2 <= array.cell.capacity and PyDict_Next(
            mapping, &position, &key, &value):
        # Two NaNs are two keys in Python, and one in a Map.
        if Py_TYPE(key) == &PyFloat_Type or not pack_plain(key, &items[array.cell.size]):
            return False
        array.cell.size += 1
        if not pack_plain(value, &items[array.cell.size]):
            return False
        array.cell.size += 1
    return array.cell.size == 2 * PyDict_GET_SIZE(mapping)


cdef bint pack_plain_dict(object mapping, TVMFFIAny* out) except -1:
    """Such a dict's keys are as distinct natively as they are in Python, so none is compared."""
    cdef ArrayLoan* array = LendArray(2 * PyDict_GET_SIZE(<PyObject*>mapping))
    cdef TVMFFIAny cell
    cdef bint is_plain
    try:
        with cython.critical_section(mapping):
            is_plain = fill_with_plain_entries(array, <PyObject*>mapping)
        if is_plain:
            SetValue(&cell, kTVMFFIOpaquePtr, <uintptr_t>&array.cell)
            SetValue(out, kTVMFFINone, 0)
            check(TVMFFIFunctionCall(plain_map_maker, &cell, 1, out))
        return is_plain
    finally:
        EndArrayLoan(array)


cdef int pack_dict(object mapping, TVMFFIAny* out, Frame* frame) except -1:
    if type(mapping) is dict and pack_plain_dict(mapping, out):
        return 0
    # A subclass such as OrderedDict may have an order of its own.
    if type(mapping) is not dict:
        mapping = dict(mapping.items())
    elif FREE_THREADED:
        mapping = (<dict>mapping).copy()
    cdef ArrayLoan* array = LendArray(2 * len(<dict>mapping))
    cdef bint is_whole = False
    try:
        fill_with_entries(array, <dict>mapping, frame)
        is_whole = True
    finally:
        if not is_whole:
            EndArrayLoan(array)
    return make_from(map_maker, array, out)


cdef int convert_container(PyObject* value, bint is_dict, TVMFFIAny* out, Frame* frame) except -1:
    if is_dict:
        return pack_dict(<object>value, out, frame)
    SetObject(out, &new_array(value, frame).header)
    return 0


cdef int pack_container(PyObject* value, bint is_dict, TVMFFIAny* out, Frame* frame) except -1:
    if frame.depth < SHARING_DEPTH:
        return convert_container(value, is_dict, out, frame)
    check_stack()
    # One reference is its container's, and one is fill_array's.
    if Py_REFCNT(value) <= 2:
        return convert_container(value, is_dict, out, frame)
    entry = frame_notes(frame).setdefault(<uintptr_t>value, [<object>value])
    if len(entry) == 1:
        entry.append(None)
        convert_container(value, is_dict, out, frame)
        entry[1] = wrap_owned(out.v_obj)
    elif entry[1] is None:
        raise RecursionError(f"this {type(<object>value).__name__} contains itself")
    SetObject(out, share(<Wrapper*>entry[1]))
    return 0
