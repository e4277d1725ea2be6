// Writes the notes of reflection/details/inherited.h, which trampolines read without the GIL.
//
// Whether a wrapper overrides a method depends on its class, that class's version tag, its dict and
// that dict's keys. A note lasts for as long as the wrapper is tied.
#ifndef TETHER_CYTHON_INHERITED_H_
#define TETHER_CYTHON_INHERITED_H_

#include <tvm/ffi/reflection/details/inherited.h>

#include "wrapper.h"

namespace tether {

using tvm::ffi::details::InheritedMethods;
using tvm::ffi::details::OverrideSite;

// The word that changes when a key is added to the dict, or null if none can be had.
inline const uint64_t* VersionOfDict(PyObject* dict) {
  static const uint64_t unchanging = 0;
  if (dict == nullptr) return &unchanging;
  if (!PyDict_CheckExact(dict)) return nullptr;
#if PY_VERSION_HEX < 0x030C0000
  return &reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
#else
  // Dicts that share a counter only have their notes taken again sooner.
  static uint64_t changes[1021];
  static constexpr auto kCounterOf = [](PyObject* watched) {
    return &changes[reinterpret_cast<uintptr_t>(watched) % std::size(changes)];
  };
  static const int watcher =
      PyDict_AddWatcher([](PyDict_WatchEvent event, PyObject* watched, PyObject*, PyObject*) {
        if (event != PyDict_EVENT_MODIFIED) {
          __atomic_fetch_add(kCounterOf(watched), 1, __ATOMIC_RELEASE);
        }
        return 0;
      });
  if (watcher >= 0 && PyDict_Watch(watcher, dict) == 0) return kCounterOf(dict);
  PyErr_Clear();
  return nullptr;
#endif
}

// All of it needs the lock of the wrappers.
class InheritedNotes {
 public:
  // Without room for the name or the table, the site goes on asking.
  void FillSite(OverrideSite* site, uint32_t method) {
    if (table_ == nullptr) {
      // Only the pages that are used take memory.
      table_ = static_cast<InheritedMethods*>(
          std::calloc(InheritedMethods::kTableSize, sizeof(InheritedMethods)));
    }
    if (method >= InheritedMethods::kMethods) return;
    site->byte = method / 8;
    site->bit = 1 << method % 8;
    Store<const InheritedMethods*>(&site->table, table_);
  }

  // The wrapper, whose class has that version, does not override the method.
  void Add(Wrapper* wrapper, uint32_t version, const uint64_t* dict_version, uint32_t method) {
    if (version == 0 || dict_version == nullptr || method >= InheritedMethods::kMethods ||
        (wrapper->flags & kTied) == 0) {
      return;
    }
    TVMFFIObject* object = ObjectOf(wrapper);
    InheritedMethods* note = Find(object);
    if (note == nullptr) note = Allot(object);
    if (note == nullptr) return;
    PyTypeObject* cls = Py_TYPE(wrapper);
    if (!note->IsCurrentFor(object) || note->class_version.seen != version) {
      for (uint8_t& methods : note->methods) Store<uint8_t>(&methods, 0);
      Watch(&note->class_version, &cls->tp_version_tag, version);
      Watch(&note->attributes_version, dict_version, *dict_version);
      Watch<void*>(&note->cls, reinterpret_cast<void**>(&wrapper->ob_type), cls);
      Watch<void*>(&note->attributes, reinterpret_cast<void**>(&wrapper->dict), wrapper->dict);
      Store<const TVMFFIObject*>(&note->object, object);
    }
    Store<uint8_t>(&note->methods[method / 8], note->methods[method / 8] | 1 << method % 8);
  }

  TETHER_INLINE void Remove(TVMFFIObject* object) {
    if (TETHER_UNLIKELY(object->__padding >= kFirst)) Release(object);
  }

 private:
  // A header has the two numbers before this for other reasons.
  static constexpr uint32_t kFirst = 2;

  template <typename T>
  static void Store(T* place, T value) {
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
  }

  template <typename T>
  static void Watch(tvm::ffi::details::Witness<T>* witness, const T* place, T seen) {
    Store(&witness->place, place);
    Store(&witness->seen, seen);
  }

  InheritedMethods* Find(const TVMFFIObject* object) const {
    const uint32_t number = object->__padding;
    return number < used_ && table_ != nullptr && table_[number].object == object ? &table_[number]
                                                                                  : nullptr;
  }

  InheritedMethods* Allot(TVMFFIObject* object) {
    if (table_ == nullptr || object->__padding >= kFirst) return nullptr;
    if (free_ == 0 && used_ == InheritedMethods::kTableSize) return nullptr;
    const uint32_t number =
        free_ != 0 ? std::exchange(free_, table_[free_].class_version.seen) : used_++;
    Store(&object->__padding, number);
    return &table_[number];
  }

  __attribute__((noinline)) void Release(TVMFFIObject* object) {
    InheritedMethods* note = Find(object);
    if (note == nullptr) return;
    Store<const TVMFFIObject*>(&note->object, nullptr);
    Store(&note->class_version.seen, std::exchange(free_, object->__padding));
    Store(&object->__padding, kFirst - 1);
  }

  InheritedMethods* table_ = nullptr;
  uint32_t used_ = kFirst;
  uint32_t free_ = 0;  // a list, linked through `class_version.seen`
};
inline InheritedNotes inherited_notes;

}  // namespace tether

#endif  // TETHER_CYTHON_INHERITED_H_
