# Declarations and small conversions that every other part uses.
cimport cython
from cpython.buffer cimport PyBUF_FORMAT, PyBUF_ND, PyBUF_STRIDES, PyBUF_WRITABLE
from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBUF_C_CONTIGUOUS, PyBUF_F_CONTIGUOUS
from cpython.buffer cimport PyBuffer_IsContiguous
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from cpython.pycapsule cimport PyCapsule_CheckExact, PyCapsule_New, PyCapsule_SetName
from cpython.ref cimport PyObject
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdint cimport INT32_MAX, INT64_MAX, UINT32_MAX
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy, memset, strcmp, strlen
from libcpp.vector cimport vector

from capi cimport *
from pyapi cimport *
from support cimport *

import abc as _abc
import atexit as _atexit
import builtins as _builtins
import ctypes as _ctypes
import gc as _gc
import keyword as _keyword
import numbers as _numbers
import operator as _operator
import os as _os
import sys as _sys
from importlib import import_module as _import_module

if not IsMainInterpreter():
    raise ImportError("tvm_ffi cannot be imported in a subinterpreter: native threads call back "
                      "into the main one")

KeepCommonInts()

ctypedef object (*Vectorcall)(PyObject*, PyObject**, size_t, PyObject*)
ctypedef PyObject* (*RawVectorcall)(PyObject*, PyObject**, size_t, PyObject*) noexcept

cdef enum:
    # How many arguments a call takes without allocating.
    USUAL_COUNT = 16
    OBJECT_LOCKS = 61

# Without a GIL, whatever reads or edits a mutable native object holds this critical section.
cdef object edit_lock = object()
# And a method that asks for the GIL holds its object's. Objects share these, by address.
cdef tuple object_locks = tuple([object() for _ in range(OBJECT_LOCKS if FREE_THREADED else 1)])


cdef inline object lock_of(const TVMFFIObject* handle):
    return <object>items_of(object_locks)[<uintptr_t>handle % OBJECT_LOCKS if FREE_THREADED else 0]


cdef object frame_at(bytes path, int line, bytes function):
    code = new_code(path, function, line)
    return new_frame(<PyCodeObject*>code, {})


cdef object own_frame = frame_at(b"<native>", 1, b"tvm_ffi")
binding_frame = <PyFrameObject*>own_frame


cdef inline str text_of(const TVMFFIByteArray& text):
    return PyUnicode_DecodeUTF8(text.data, text.size, "replace")


cdef inline TVMFFIByteArray view_of(bytes data) except *:
    return TVMFFIByteArray(data, len(data))


cdef bytes utf8(object text):
    if not isinstance(text, str):
        raise TypeError(f"expected a str, got {name_of_class(type(text))}")
    return str.encode(text, "utf-8", "surrogateescape")


cdef str name_of_class(object cls):
    module = getattr(cls, "__module__", None)
    return f"{module}.{cls.__name__}" if module and module != "builtins" else cls.__name__


cdef inline bint is_instance(PyObject* value, object cls) noexcept:
    """Unlike isinstance, this cannot be deceived about the layout."""
    return PyType_IsSubtype(Py_TYPE(value), <PyTypeObject*>cls)


cdef inline PyObject** items_of(tuple values) noexcept:
    return PySequence_Fast_ITEMS(<PyObject*>values)


cdef tuple positional(PyObject** args, Py_ssize_t count):
    cdef Py_ssize_t i
    return tuple([<object>args[i] for i in range(count)])


cdef dict by_keyword(PyObject** args, Py_ssize_t count, PyObject* keywords):
    """The rest of a vectorcall's arguments."""
    names = () if keywords == NULL else <tuple>keywords
    return dict(zip(names, positional(args + count, len(names))))


cdef void* address_of(object number) except? NULL:
    if isinstance(number, _ctypes.c_void_p):
        number = number.value or 0
    return <void*><uintptr_t>_operator.index(number)
