# What a call owes to a framework that tracks its arrays: autograd, tracers, immutable arrays.

cdef int check_tracked(PyObject* function, PyObject** args, Py_ssize_t count,
                       Frame* frame) except -1:
    return 0
