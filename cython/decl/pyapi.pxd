# CPython's and NumPy's C API, on plain pointers: the hot paths count references themselves.
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t


cdef extern from "Python.h":
    ctypedef struct PyTypeObject
    ctypedef struct PyThreadState
    ctypedef int (*visitproc)(PyObject*, void*) noexcept
    ctypedef struct PyTypeObject:
        Py_ssize_t tp_basicsize
        unsigned long tp_flags
        unsigned int tp_version_tag
        PyTypeObject* tp_base
        PyObject* tp_dict
        PyObject* (*tp_new)(PyTypeObject*, PyObject*, PyObject*) except NULL
        void (*tp_dealloc)(PyObject*) noexcept
        int (*tp_traverse)(PyObject*, visitproc, void*) noexcept
        int (*tp_clear)(PyObject*) noexcept
        object (*tp_call)(object, object, object)
        void* tp_init
        void (*tp_finalize)(PyObject*) noexcept

    PyTypeObject PyBaseObject_Type, PyType_Type, PyLong_Type, PyFloat_Type, PyBool_Type
    PyTypeObject PyUnicode_Type, PyBytes_Type, PyTuple_Type
    PyObject* Py_None
    PyObject* Py_True
    enum:
        PY_VERSION_HEX
    unsigned long Py_TPFLAGS_HEAPTYPE, Py_TPFLAGS_IS_ABSTRACT, Py_TPFLAGS_METHOD_DESCRIPTOR
    unsigned long Py_TPFLAGS_HAVE_VECTORCALL
    size_t PY_VECTORCALL_ARGUMENTS_OFFSET

    PyTypeObject* Py_TYPE(PyObject*)
    Py_ssize_t Py_SIZE(PyObject*)
    Py_ssize_t Py_REFCNT(PyObject*)
    void Py_SET_REFCNT(PyObject*, Py_ssize_t)
    void Py_SET_TYPE(PyObject*, PyTypeObject*)
    PyObject* Py_NewRef(PyObject*)
    void Py_INCREF(PyObject*)
    void Py_DECREF(PyObject*)
    void Py_XDECREF(PyObject*)
    void Py_CLEAR(PyObject*)
    int Py_AtExit(void (*)() noexcept)

    bint PyType_IsSubtype(PyTypeObject*, PyTypeObject*)
    void PyType_Modified(PyTypeObject*)
    PyObject* _PyObject_GC_New(PyTypeObject*) except NULL
    void PyObject_Init(PyObject*, PyTypeObject*)
    void PyObject_GC_Del(void*)
    void PyObject_GC_Track(void*)
    void PyObject_GC_UnTrack(void*)
    bint PyObject_GC_IsTracked(PyObject*)
    int PyObject_CallFinalizerFromDealloc(PyObject*)
    void PyObject_ClearWeakRefs(PyObject*)
    PyObject* instance_dict "PyObject_GenericGetDict"(PyObject*, void*)
    object PyObject_GenericGetAttr(object, object)

    object PyObject_Vectorcall(PyObject*, PyObject**, size_t, PyObject*)
    object PyVectorcall_Call(object, object, object)
    bint PyFunction_Check(PyObject*)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    object PyMethod_New(object, object)
    ctypedef void* PyCFunction
    ctypedef struct PyMethodDef:
        const char* ml_name
        PyCFunction ml_meth
        int ml_flags
        const char* ml_doc
    int METH_FASTCALL
    object PyCFunction_New(PyMethodDef*, PyObject*)

    PyObject* PyErr_Occurred()
    void PyErr_Clear()
    bint PyErr_ExceptionMatches(object)
    void PyErr_SetObject(PyObject*, PyObject*)
    void PyErr_Fetch(PyObject**, PyObject**, PyObject**)
    void PyErr_Restore(PyObject*, PyObject*, PyObject*)
    void PyErr_NormalizeException(PyObject**, PyObject**, PyObject**)
    int PyException_SetTraceback(PyObject*, PyObject*)
    PyObject* PyException_GetTraceback(PyObject*)

    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState*)

    object PyLong_FromLongLong "tether::NewInt"(long long)
    long long PyLong_AsLongLongAndOverflow(PyObject*, int*)
    double PyFloat_AS_DOUBLE(PyObject*)
    object PyUnicode_DecodeUTF8(const char*, Py_ssize_t, const char*)
    object PyBytes_FromStringAndSize(const char*, Py_ssize_t)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject*)
    const char* PyUnicode_AsUTF8(object) except NULL
    char* PyBytes_AS_STRING(PyObject*)
    PyObject** PySequence_Fast_ITEMS(PyObject*)
    PyObject* PyTuple_GET_ITEM(PyObject*, Py_ssize_t)
    bint PyDict_Next(PyObject*, Py_ssize_t*, PyObject**, PyObject**)
    object PyList_AsTuple(object)
    Py_ssize_t PyNumber_AsSsize_t(object, PyObject*) except? -1
    Py_ssize_t PyDict_GET_SIZE(PyObject*)
    PyObject* PyDict_GetItemWithError(PyObject*, PyObject*)
    Py_buffer* PyMemoryView_GET_BUFFER(object)
    void* PyType_GetSlot(PyTypeObject*, int)
    int Py_bf_getbuffer
    object new_code "(PyObject*)PyCode_NewEmpty"(const char*, const char*, int)
    object steal "(PyObject*)"(PyObject*)


cdef extern from "frameobject.h":
    ctypedef struct PyFrameObject
    ctypedef struct PyCodeObject
    object new_frame "tether::NewLoneFrame"(PyCodeObject*, object)
    PyFrameObject* PyEval_GetFrame()
    int PyTraceBack_Here(PyFrameObject*)


# Only the struct is used, so NumPy need not be installed. Its head is the same in NumPy 1 and 2.
cdef extern from *:
    """
    #define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
    #include <numpy/ndarraytypes.h>
    """
    ctypedef struct PyArray_Descr:
        char byteorder
        int type_num
    ctypedef struct PyArrayObject_fields:
        char* data
        int nd
        int64_t* dimensions
        int64_t* strides
        PyArray_Descr* descr
        int flags
    enum:
        NPY_ARRAY_ALIGNED, NPY_ARRAY_WRITEABLE, NPY_OPPBYTE
