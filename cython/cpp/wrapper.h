// The layout of a wrapper, and the tables that lead from native objects and types to Python.
#ifndef TETHER_CYTHON_WRAPPER_H_
#define TETHER_CYTHON_WRAPPER_H_

#include <cstring>

#include "counts.h"
#include "table.h"
#include "threads.h"

namespace tether {

struct Tie {
  TVMFFIObject* handle;  // a strong reference; null while empty or parked
  TVMFFIObject* parked;  // a weak reference, while the object owns the wrapper
  union {
    void (*deleter)(void*, int);  // the object's own, while parked
    PyObject* shadow;             // during a collection, when none is parked
  };
  int32_t pins;  // running calls that use `handle`
  uint16_t flags;
  uint16_t framework;  // of a container: the number of the Framework whose tensors it yields, or 0
  PyObject* dict;
  PyObject* weak_references;
};

// CObject, for code that must not touch its reference count.
struct Wrapper : PyObject, Tie {};

// Gives CObject, or a `cdef class` below it, the life cycle that Cython's own slots cannot have.
inline int BecomeWrapperType(PyTypeObject* type, newfunc make, destructor destroy,
                             traverseproc traverse, inquiry clear) {
  static PyGetSetDef dict = {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, {}, {}};
  type->tp_flags |= Py_TPFLAGS_HAVE_GC;
  type->tp_dictoffset = sizeof(PyObject) + offsetof(Tie, dict);
  type->tp_weaklistoffset = sizeof(PyObject) + offsetof(Tie, weak_references);
  type->tp_vectorcall = nullptr;
  type->tp_new = make;
  type->tp_dealloc = destroy;
  type->tp_traverse = traverse;
  type->tp_clear = clear;
  type->tp_free = PyObject_GC_Del;
  if (type->tp_base != &PyBaseObject_Type) return 0;
  PyObject* descriptor = PyDescr_NewGetSet(type, &dict);
  const int status = descriptor ? PyDict_SetItemString(type->tp_dict, dict.name, descriptor) : -1;
  Py_XDECREF(descriptor);
  PyType_Modified(type);
  return status;
}

// Tied wrappers by handle. No Python code may run, and nothing be released, under the lock.
inline AddressTable wrappers;
inline std::atomic_flag wrappers_lock = ATOMIC_FLAG_INIT;

TETHER_INLINE void LockWrappers() {
  while (TETHER_FREE_THREADED && wrappers_lock.test_and_set(std::memory_order_acquire)) {
    std::this_thread::yield();
  }
}
TETHER_INLINE void UnlockWrappers() {
  if constexpr (TETHER_FREE_THREADED) wrappers_lock.clear(std::memory_order_release);
}

TETHER_INLINE void AddPins(Wrapper* wrapper, int32_t change) {
  if constexpr (TETHER_FREE_THREADED) {
    __atomic_fetch_add(&wrapper->pins, change, __ATOMIC_SEQ_CST);
  } else {
    wrapper->pins += change;
  }
}

TETHER_INLINE TVMFFIObject* LoadHandle(const Wrapper* wrapper) {
  return TETHER_FREE_THREADED ? __atomic_load_n(&wrapper->handle, __ATOMIC_SEQ_CST)
                              : wrapper->handle;
}

// Takes the handle out, unless a call has pinned it. Needs the lock.
inline bool TakeHandle(Wrapper* wrapper) {
  TVMFFIObject* handle = __atomic_exchange_n(&wrapper->handle, nullptr, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&wrapper->pins, __ATOMIC_SEQ_CST) == 0) return true;
  __atomic_store_n(&wrapper->handle, handle, __ATOMIC_SEQ_CST);
  return false;
}

// Drops a reference to the wrapper's object that is not the wrapper's own.
TETHER_INLINE void DropSpare(const Wrapper* wrapper, TVMFFIObject* object) {
  if (!TETHER_FREE_THREADED && wrapper->pins == 0 && Counts(object) == kUnique + 1) {
    object->combined_ref_count = kUnique;  // No other thread can reach it.
  } else {
    TVMFFIObjectDecRef(object);
  }
}

// TypeInfo objects by type index, read without a lock. Neither they nor the pages are ever freed.
class TypeTable {
 public:
  TETHER_INLINE void* Get(int32_t index) const {
    const auto at = static_cast<uint32_t>(index);
    void** page = at < kPages * kPageSize ? Load(&pages_[at / kPageSize]) : nullptr;
    return page != nullptr ? Load(&page[at % kPageSize]) : nullptr;
  }

  // Writers exclude one another. False if there is no room.
  bool Set(int32_t index, void* info) {
    const auto at = static_cast<uint32_t>(index);
    if (at >= kPages * kPageSize) return false;
    void*** page = &pages_[at / kPageSize];
    if (*page == nullptr) Store(page, static_cast<void**>(std::calloc(kPageSize, sizeof(void*))));
    if (*page != nullptr) Store(&(*page)[at % kPageSize], info);
    return *page != nullptr;
  }

 private:
  static constexpr uint32_t kPages = 16384, kPageSize = 1024;

  template <typename T>
  TETHER_INLINE static T Load(const T* place) {
    return __atomic_load_n(place, __ATOMIC_ACQUIRE);
  }
  template <typename T>
  static void Store(T* place, T value) {
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
  }

  void** pages_[kPages] = {};
};
inline TypeTable type_infos;

// What the binding knows about the classes of arguments, by version tag. A tag changes whenever its
// class does and is never used again, so an entry is never stale and keeps no class alive.
struct Route {
  uint32_t version;
  int32_t kind;
  PyObject* detail;  // a Framework or an adapter; both are permanent
};
TETHER_INLINE Route* RouteSlot(uint32_t version) {
  static TETHER_PER_THREAD Route routes[256];
  return &routes[version % 256];
}

// Whether a class overrides a method, by version tag again. The pointers are permanent.
struct KnownOverride {
  uint32_t version;
  bool exists;
  const char* text;
  PyObject* name;
  TVMFFIObject* caller;
};
TETHER_INLINE KnownOverride* OverrideSlot(uint32_t version, const char* text) {
  static TETHER_PER_THREAD KnownOverride overrides[64];
  return &overrides[(version + reinterpret_cast<uintptr_t>(text)) % 64];
}

// The call that `super()` is making on this thread, which must not find the override again.
struct SuperCall {
  TVMFFIObject* object;
  PyObject* name;
};
inline thread_local SuperCall super_call;

}  // namespace tether

#endif  // TETHER_CYTHON_WRAPPER_H_
