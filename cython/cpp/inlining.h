// Decides which functions of the call path are inlined. Cython has no syntax for that, and its C++
// is too wordy for the compiler to judge, so those functions have C names and are declared here.
#ifndef TETHER_CYTHON_INLINING_H_
#define TETHER_CYTHON_INLINING_H_

#include "loans.h"
#include "wrapper.h"

struct Frame;
struct Cleanup;

#define TETHER_ALWAYS [[maybe_unused]] static TETHER_INLINE
#define TETHER_NEVER [[maybe_unused]] __attribute__((noinline)) static

TETHER_ALWAYS tether::Wrapper* allocate(PyTypeObject*);
TETHER_ALWAYS tether::Wrapper* find_wrapper(TVMFFIObject*);
TETHER_ALWAYS PyObject* wrap_owned(TVMFFIObject*);
TETHER_ALWAYS void note_tied(tether::Wrapper*);
TETHER_ALWAYS int adopt(tether::Wrapper*, TVMFFIObject*);
TETHER_ALWAYS int attach(tether::Wrapper*, TVMFFIObject*);
TETHER_ALWAYS int pack_scalar(PyObject*, TVMFFIAny*);
TETHER_ALWAYS int pack_with_one_loan(PyObject*, TVMFFIAny*, TVMFFIObject**);
TETHER_ALWAYS int pack_argument(PyObject*, TVMFFIAny*, Frame*);
TETHER_ALWAYS tether::TensorLoan* lend_numpy(PyObject*, Frame*);
TETHER_ALWAYS void release_arguments(Cleanup*, Frame*);
TETHER_ALWAYS void end_short_call(PyObject**, unsigned, TVMFFIObject*);
TETHER_ALWAYS int run_released(TVMFFIObject*, TVMFFIAny*, int32_t, TVMFFIAny*);
TETHER_ALWAYS int adopt_result(tether::Wrapper*, TVMFFIAny*);
TETHER_ALWAYS int run(PyObject*, TVMFFIAny*, int32_t, TVMFFIAny*, int);
TETHER_ALWAYS PyObject* deliver(TVMFFIAny*, tether::Wrapper*, PyObject*);
TETHER_ALWAYS PyObject* call_inline(PyObject*, PyObject**, Py_ssize_t, tether::Wrapper*);
TETHER_ALWAYS PyObject* call_in(TVMFFIAny*, Cleanup*, PyObject*, PyObject**, Py_ssize_t,
                                tether::Wrapper*, int32_t);
TETHER_ALWAYS int call_python_in(PyObject**, PyObject*, int, PyObject*, const TVMFFIAny*, int32_t,
                                 TVMFFIAny*);
TETHER_ALWAYS int call_python(PyObject*, int, PyObject*, const TVMFFIAny*, int32_t, TVMFFIAny*);
TETHER_ALWAYS int callback_body(tether::Callback*, const TVMFFIAny*, int32_t, TVMFFIAny*);
TETHER_ALWAYS int run_override(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);
TETHER_ALWAYS int run_finder(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);
TETHER_ALWAYS int run_callback(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);

TETHER_NEVER PyObject* module_attribute(PyObject*, PyObject*);
TETHER_NEVER int call_python_unusually(PyObject*, int, PyObject*, const TVMFFIAny*, int32_t,
                                       TVMFFIAny*);
TETHER_NEVER PyObject* call_other_class(PyObject*, PyObject**, size_t, PyObject*);
TETHER_NEVER PyObject* call(PyObject*, PyObject**, Py_ssize_t, tether::Wrapper*);
TETHER_NEVER PyObject* call_for_result(PyObject*, PyObject**, Py_ssize_t);
TETHER_NEVER PyObject* call_with_one_argument(PyObject*, PyObject**);
TETHER_NEVER PyObject* call_without_arguments(PyObject*);

#endif  // TETHER_CYTHON_INLINING_H_
