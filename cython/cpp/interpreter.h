// What differs between CPython's versions and builds, and the type slots that Cython cannot name.
#ifndef TETHER_CYTHON_INTERPRETER_H_
#define TETHER_CYTHON_INTERPRETER_H_

#include <Python.h>
#include <frameobject.h>
#include <structmember.h>

#include <cstddef>
#include <cstdint>

#if defined(Py_GIL_DISABLED) && PY_VERSION_HEX < 0x030E0000
#error \
    "Tether does not support free-threaded CPython 3.13; use 3.14t or later, or a build with a GIL"
#endif

#ifdef Py_GIL_DISABLED
#define TETHER_FREE_THREADED true
#define TETHER_PER_THREAD thread_local
#else
#define TETHER_FREE_THREADED false
#define TETHER_PER_THREAD
#endif

#define TETHER_INLINE inline __attribute__((always_inline))
#define TETHER_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TETHER_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// Cython adds a frame to the traceback for each of its functions that an exception passes, which
// costs more than the C++ throw and shows users nothing of theirs. `OneFrame()` reads as a function
// type where Cython declares its helper and as a value where it calls it, so the calls come here.
// Its `except` clauses rely on some traceback, so an exception without any gets `binding_frame`.
struct OneFrame {};
inline PyFrameObject* binding_frame = nullptr;
__attribute__((cold, noinline)) inline void AddCythonFrame(const char* /*function*/, int /*c_line*/,
                                                           int /*line*/, const char* /*file*/,
                                                           OneFrame /*tag*/) {
  const PyThreadState* thread = PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030C0000
  const auto* exception = reinterpret_cast<PyBaseExceptionObject*>(thread->current_exception);
  const bool lacks_one =
      exception != nullptr && (exception->traceback == nullptr || exception->traceback == Py_None);
#else
  const bool lacks_one = thread->curexc_type != nullptr && thread->curexc_traceback == nullptr;
#endif
  if (lacks_one && binding_frame != nullptr) PyTraceBack_Here(binding_frame);
}
#define __Pyx_AddTraceback(...) AddCythonFrame(__VA_ARGS__, OneFrame())

extern "C" void _PyEval_StopTheWorld(PyInterpreterState*);
extern "C" void _PyEval_StartTheWorld(PyInterpreterState*);

namespace tether {

// This thread's state if it may touch Python objects, else null.
TETHER_INLINE PyThreadState* AttachedThread() {
#if PY_VERSION_HEX >= 0x030D0000
  return PyThreadState_GetUnchecked();
#elif PY_VERSION_HEX >= 0x030C0000
  return _PyThreadState_UncheckedGet();
#else
  PyThreadState* holder = _PyThreadState_UncheckedGet();
  return holder == PyGILState_GetThisThreadState() ? holder : nullptr;
#endif
}

inline bool IsFinalizing() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing() != 0;
#else
  return _Py_IsFinalizing() != 0;
#endif
}

inline bool IsMainInterpreter() { return PyInterpreterState_Get() == PyInterpreterState_Main(); }

TETHER_INLINE bool HasException(const PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030C0000
  return thread->current_exception != nullptr;
#else
  return thread->curexc_type != nullptr;
#endif
}

// A frame for tracebacks. It has no caller, whose variables it would keep alive while it is cached.
inline PyObject* NewLoneFrame(PyCodeObject* code, PyObject* globals) {
  PyFrameObject* frame = PyFrame_New(PyThreadState_Get(), code, globals, nullptr);
#if PY_VERSION_HEX < 0x030B0000
  if (frame != nullptr) Py_CLEAR(frame->f_back);
#endif
  return reinterpret_cast<PyObject*>(frame);
}

// The value of an exact int, if it has at most one digit.
TETHER_INLINE bool ReadSmallInt(PyObject* number, int64_t* out) {
  auto* digits = reinterpret_cast<PyLongObject*>(number);
#if PY_VERSION_HEX >= 0x030C0000
  if (TETHER_UNLIKELY(!PyUnstable_Long_IsCompact(digits))) return false;
  *out = PyUnstable_Long_CompactValue(digits);
#else
  const Py_ssize_t size = Py_SIZE(number);
  if (TETHER_UNLIKELY(static_cast<size_t>(size + 1) > 2)) return false;
  *out = PY_VERSION_HEX < 0x030B0000 && size == 0 ? 0 : size * int64_t{digits->ob_digit[0]};
#endif
  return true;
}

// CPython has one object for each of these, but no inline way to get it.
inline PyObject* common_ints[256];
inline void KeepCommonInts() {
  for (int number = 0; number < 256; ++number) common_ints[number] = PyLong_FromLong(number);
}
TETHER_INLINE PyObject* NewInt(int64_t number) {
  if (static_cast<uint64_t>(number) >= 256) return PyLong_FromLongLong(number);
  Py_INCREF(common_ints[number]);
  return common_ints[number];
}

// The UTF-8 of a str, which lives as long as the str does.
TETHER_INLINE const char* ReadText(PyObject* text, Py_ssize_t* size) {
  if (TETHER_UNLIKELY(!PyUnicode_IS_COMPACT_ASCII(text))) {
    return PyUnicode_AsUTF8AndSize(text, size);
  }
  *size = PyUnicode_GET_LENGTH(text);
  return reinterpret_cast<const char*>(reinterpret_cast<PyASCIIObject*>(text) + 1);
}

// A class's attribute without running descriptors: a new reference, or null with nothing raised.
TETHER_INLINE PyObject* LookUpOnType(PyTypeObject* type, PyObject* name) {
#if PY_VERSION_HEX >= 0x030D0000
  return _PyType_LookupRef(type, name);
#else
  return Py_XNewRef(_PyType_Lookup(type, name));
#endif
}

// `args[-1]` may be written to. A Python function needs none of PyObject_Vectorcall's checks.
TETHER_INLINE PyObject* CallObject(PyObject* callee, PyObject** args, size_t count) {
  const vectorcallfunc entry = TETHER_LIKELY(PyFunction_Check(callee))
                                   ? reinterpret_cast<PyFunctionObject*>(callee)->vectorcall
                                   : PyObject_Vectorcall;
  return entry(callee, args, count | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr);
}

// Calls the method of `args[0]`. Unless that `may_hide` it with an attribute, its class decides.
TETHER_INLINE PyObject* CallMethod(PyObject* name, PyObject** args, size_t count, bool may_hide) {
  PyTypeObject* type = Py_TYPE(args[0]);
  const bool is_plain = !may_hide && type->tp_getattro == PyObject_GenericGetAttr;
  PyObject* found = is_plain ? LookUpOnType(type, name) : nullptr;
  PyObject* result = found != nullptr && PyFunction_Check(found)
                         ? CallObject(found, args, count)
                         : PyObject_VectorcallMethod(name, args, count, nullptr);
  Py_XDECREF(found);
  return result;
}

// Takes a reference unless the object is already being destroyed.
TETHER_INLINE bool TryIncRef(PyObject* object) {
#ifdef Py_GIL_DISABLED
  return PyUnstable_TryIncRef(object) != 0;
#else
  if (TETHER_UNLIKELY(Py_REFCNT(object) == 0)) return false;
  Py_INCREF(object);
  return true;
#endif
}

TETHER_INLINE void AllowTryIncRef([[maybe_unused]] PyObject* object) {
#ifdef Py_GIL_DISABLED
  PyUnstable_EnableTryIncRef(object);
#endif
}

// Gives the exclusion that the GIL gives in other builds.
inline void StopOtherThreads() {
  if constexpr (TETHER_FREE_THREADED) _PyEval_StopTheWorld(PyInterpreterState_Get());
}
inline void ResumeOtherThreads() {
  if constexpr (TETHER_FREE_THREADED) _PyEval_StartTheWorld(PyInterpreterState_Get());
}

// Cython gives `__call__` no vectorcall. `entry` is the member of `sample` that holds the function.
inline void EnableVectorcall(PyTypeObject* type, const void* sample, const void* entry) {
  type->tp_vectorcall_offset = static_cast<const char*>(entry) - static_cast<const char*>(sample);
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

// Makes `entry` what runs when the class `type` is called.
inline void SetClassVectorcall(PyTypeObject* type, void* entry) {
  type->tp_vectorcall = reinterpret_cast<vectorcallfunc>(entry);
}

// Before 3.12 a heap type does not inherit vectorcall. It must have it only while it has the
// `__call__` of `base`.
inline void InheritVectorcall(PyTypeObject* type, PyTypeObject* base) {
  if (!PyType_IsSubtype(type, base)) return;
  type->tp_vectorcall_offset = base->tp_vectorcall_offset;
  type->tp_flags &= ~Py_TPFLAGS_HAVE_VECTORCALL;
  if (type->tp_call == base->tp_call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

// Takes the value out of each of the object's `__slots__`, and gives it to `release`.
inline void EmptySlots(PyObject* object, void (*release)(PyObject*)) {
  for (PyTypeObject* type = Py_TYPE(object); PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE);
       type = type->tp_base) {
    for (Py_ssize_t i = 0; i < Py_SIZE(type); ++i) {
      const PyMemberDef& member = type->tp_members[i];
      if (member.type != T_OBJECT_EX || (member.flags & READONLY) != 0) continue;
      auto** slot = reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + member.offset);
      if (PyObject* value = *slot) {
        *slot = nullptr;
        release(value);
      }
    }
  }
}

}  // namespace tether

#endif  // TETHER_CYTHON_INTERPRETER_H_
