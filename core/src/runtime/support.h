// What the C entry points share. They work before any static initialiser has run, and report
// failure by return code: nothing here throws an Error.
#ifndef TETHER_RUNTIME_SUPPORT_H_
#define TETHER_RUNTIME_SUPPORT_H_

#include <tvm/ffi/c_api.h>

#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>

namespace tether {

constexpr uint64_t kOneWeak = uint64_t{1} << 32;
constexpr uint64_t kUniquelyOwned = kOneWeak | 1;

using Pieces = std::initializer_list<std::string_view>;

inline std::string_view View(const TVMFFIByteArray* text) {
  return text && text->data ? std::string_view(text->data, text->size) : std::string_view();
}

inline TVMFFIByteArray ByteArray(std::string_view text) { return {text.data(), text.size()}; }

inline bool IsA(TVMFFIObjectHandle object, int32_t type_index) {
  return object && TVMFFIObjectGetTypeIndex(object) == type_index;
}

inline void Retain(TVMFFIObjectHandle object) {
  if (!object) return;
  __atomic_fetch_add(&static_cast<TVMFFIObject*>(object)->combined_ref_count, 1, __ATOMIC_RELAXED);
}

struct Releaser {
  void operator()(TVMFFIObjectHandle object) const { TVMFFIObjectDecRef(object); }
};
using OwnedHandle = std::unique_ptr<void, Releaser>;

inline OwnedHandle Share(TVMFFIObjectHandle object) {
  Retain(object);
  return OwnedHandle(object);
}

// The object that `value` owns, if any.
inline TVMFFIObjectHandle ObjectOf(const TVMFFIAny& value) {
  return value.type_index >= kTVMFFIStaticObjectBegin ? value.v_obj : nullptr;
}

// These set the thread's raised error and return -1.
[[gnu::cold]] int Raise(std::string_view kind, Pieces message);
[[gnu::cold]] int RaiseOutOfMemory();
[[gnu::cold]] int RaiseNull(const char* function);

// Runs `body`, which returns a status and may run out of memory.
template <typename F>
int Guarded(F body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return RaiseOutOfMemory();
  }
}

// Allocates a T, which starts with `header` and has `Destroy()`, followed by `extra` bytes.
// Its other members are left to the caller. NULL means that memory ran out.
template <typename T>
T* NewObject(int32_t type_index, size_t extra = 0) {
  if (extra > PTRDIFF_MAX - sizeof(T)) return nullptr;
  auto* object = static_cast<T*>(std::malloc(sizeof(T) + extra));
  if (!object) return nullptr;
  auto deleter = [](void* self, int flags) {
    if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) static_cast<T*>(self)->Destroy();
    if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) std::free(self);
  };
  object->header = {kUniquelyOwned, type_index, 0, {deleter}};
  return object;
}

// Guards every table in the core, and is taken around fork(). It is never held while a callback, a
// deleter or the dynamic loader runs. Raising can run a deleter, so that waits for the unlock too.
std::mutex& TableMutex();
using TableLock = std::lock_guard<std::mutex>;

// One instance that is never destroyed, since other threads may still use it during exit.
// Call under the TableLock: a function-local static would deadlock a child forked at a bad moment.
template <typename T>
T& Table() {
  static T* table = nullptr;
  if (!table) table = new T();
  return *table;
}

}  // namespace tether

#endif  // TETHER_RUNTIME_SUPPORT_H_
