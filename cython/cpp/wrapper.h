// The layout of a wrapper, and the tables that lead from native objects and types to Python.
#ifndef TETHER_CYTHON_WRAPPER_H_
#define TETHER_CYTHON_WRAPPER_H_

#include <cstring>

#include "counts.h"
#include "roster.h"
#include "table.h"
#include "threads.h"

namespace tether {

// NOLINTNEXTLINE(performance-enum-size): Cython takes these for ints.
enum WrapperFlag {
  kTied = 1,
  kMayBeTracked = 2,
  kIsFunction = 4,      // a CFunction, whose handle never changes
  kIsModule = 8,        // a CModule
  kIsView = 16,         // a Tensor that stands for a DLTensor pointer
  kIsHooked = 32,       // it has been parked, and its object's deleter is DeleteThroughWrapper
  kMayCloseCycle = 64,  // Python stored an object in its object while that was shared
  kIsInScan = 128,      // it is tracked for the collection that is running
};

struct Tie {
  // Null while empty, and otherwise a strong reference. While the object owns the wrapper instead,
  // it has kParkedBit, so code that has not pinned the wrapper must go through LoadHandle.
  TVMFFIObject* handle;
  PyObject* dict;
  PyObject* weak_references;
  Place place;
  uint16_t pins;  // running calls that use `handle`
  uint8_t flags;
  // These two are written under the lock.
  uint8_t framework : 7;  // of a container: the number of the Framework whose tensors it yields
  bool came_back : 1;     // native code has handed out its object while Python had this wrapper
};

// CObject, for code that must not touch its reference count.
struct Wrapper : PyObject, Tie {};
inline destructor wrapper_destructor = nullptr;

constexpr uintptr_t kParkedBit = uintptr_t{1} << 63;

// NOLINTBEGIN(performance-no-int-to-ptr)
TETHER_INLINE bool IsParked(const Wrapper* wrapper) {
  return (reinterpret_cast<uintptr_t>(wrapper->handle) & kParkedBit) != 0;
}
// Whether it is parked or not.
TETHER_INLINE TVMFFIObject* ObjectOf(const Wrapper* wrapper) {
  return reinterpret_cast<TVMFFIObject*>(reinterpret_cast<uintptr_t>(wrapper->handle) &
                                         ~kParkedBit);
}
// Needs the lock.
inline void SetParked(Wrapper* wrapper, bool is_parked) {
  const auto bits = reinterpret_cast<uintptr_t>(ObjectOf(wrapper)) | (is_parked ? kParkedBit : 0);
  __atomic_store_n(&wrapper->handle, reinterpret_cast<TVMFFIObject*>(bits), __ATOMIC_RELEASE);
}
// NOLINTEND(performance-no-int-to-ptr)

TETHER_INLINE Wrapper* WrapperAt(Place* place) {
  return static_cast<Wrapper*>(
      reinterpret_cast<Tie*>(reinterpret_cast<char*>(place) - offsetof(Tie, place)));
}

// Gives CObject, or a `cdef class` below it, the life cycle that Cython's own slots cannot have.
inline int BecomeWrapperType(PyTypeObject* type, newfunc make, destructor destroy,
                             traverseproc traverse, inquiry clear) {
  static PyGetSetDef dict = {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, {}, {}};
  type->tp_flags |= Py_TPFLAGS_HAVE_GC;
  type->tp_dictoffset = sizeof(PyObject) + offsetof(Tie, dict);
  type->tp_weaklistoffset = sizeof(PyObject) + offsetof(Tie, weak_references);
  type->tp_vectorcall = nullptr;
  type->tp_new = make;
  type->tp_dealloc = wrapper_destructor = destroy;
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

// Tied wrappers by handle, under the lock. The wrapper has the key, which halves the table.
struct WrapperEntry {
  static WrapperEntry Of(const void* /*key*/, void* value) { return {value}; }
  const void* key() const { return ObjectOf(static_cast<const Wrapper*>(value)); }
  bool Is(const void* /*key*/, const void* wrapper) const { return value == wrapper; }

  void* value;
};
using WrapperTable = Table<WrapperEntry>;
inline WrapperTable wrappers;

TETHER_INLINE void AddPins(Wrapper* wrapper, int32_t change) {
  if constexpr (TETHER_FREE_THREADED) {
    __atomic_fetch_add(&wrapper->pins, change, __ATOMIC_SEQ_CST);
  } else {
    wrapper->pins += change;
  }
}

TETHER_INLINE int LoadPins(const Wrapper* wrapper) {
  return __atomic_load_n(&wrapper->pins, __ATOMIC_RELAXED);
}

// Null while the wrapper is empty or parked.
TETHER_INLINE TVMFFIObject* LoadHandle(const Wrapper* wrapper) {
  TVMFFIObject* handle =
      TETHER_FREE_THREADED ? __atomic_load_n(&wrapper->handle, __ATOMIC_SEQ_CST) : wrapper->handle;
  return TETHER_LIKELY(reinterpret_cast<intptr_t>(handle) > 0) ? handle : nullptr;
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

// The deleter of an object whose wrapper has been parked. It revives the object, and has
// `release_through_wrapper` drop that reference after the wrapper has taken its own back.
inline void (*release_through_wrapper)(void*) = nullptr;
inline void DeleteThroughWrapper(void* object, int flags) {
  // Unless it is told to free the memory too, the caller goes on to drop a weak reference.
  const bool is_last = flags == kTVMFFIObjectDeleterFlagBitMaskBoth;
  AddCounts(static_cast<TVMFFIObject*>(object), is_last ? 1 : kUnique);
  RunWithGIL(release_through_wrapper, object);
}

// The objects' own deleters, under the lock.
inline AddressTable hooked_deleters;

// These two need the lock and a strong reference. False if there is no memory.
inline bool HookDeleter(TVMFFIObject* object) {
  void (*own)(void*, int) = object->deleter != nullptr ? object->deleter : [](void*, int) {};
  if (hooked_deleters.FindOrAdd(object, reinterpret_cast<void*>(own)) == nullptr) return false;
  object->deleter = DeleteThroughWrapper;
  MarkReachable(object);
  return true;
}
inline void UnhookDeleter(TVMFFIObject* object) {
  object->deleter = reinterpret_cast<void (*)(void*, int)>(hooked_deleters.Find(object));
  hooked_deleters.Remove(object, nullptr);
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
  uint32_t version, number;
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
