// The table of types. Writers hold the TableLock. Readers, among them inline code in other
// libraries, take no lock, so nothing that has been published is ever freed or moved.
#ifndef TETHER_RUNTIME_TYPE_TABLE_H_
#define TETHER_RUNTIME_TYPE_TABLE_H_

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "binding_api.h"
#include "runtime/support.h"

namespace tether {

template <typename T>
void Publish(T* place, T value) {
  __atomic_store_n(place, value, __ATOMIC_RELEASE);
}

// A zero-filled array of plain values that grows by copying and keeps its old buffers. It moves
// when half full, so a reader that pairs the old buffer with a newer size still stays in bounds.
template <typename T>
class GrowingArray {
 public:
  int32_t size() const { return __atomic_load_n(&size_, __ATOMIC_ACQUIRE); }
  T* data() const { return __atomic_load_n(&data_, __ATOMIC_ACQUIRE); }

  void GrowTo(int32_t size) {
    if (size <= size_) return;
    Reserve(size);
    Publish(&size_, size);
  }

  void Append(const T& item) {
    Reserve(size_ + 1);
    data_[size_] = item;
    Publish(&size_, size_ + 1);
  }

 private:
  // Keeps the old buffers reachable, for leak checkers.
  struct Buffer {
    Buffer* previous;
  };

  void Reserve(int32_t size) {
    if (size <= capacity_ / 2) return;
    size_t capacity = size_t{4} * size;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    auto* buffer = static_cast<Buffer*>(std::calloc(1, sizeof(Buffer) + capacity * sizeof(T)));
    if (!buffer) throw std::bad_alloc();
    buffer->previous = newest_;
    newest_ = buffer;
    auto* items = reinterpret_cast<T*>(buffer + 1);
    std::copy_n(data_, size_, items);
    Publish(&data_, items);
    capacity_ = static_cast<int32_t>(capacity);
  }

  T* data_ = nullptr;
  int32_t size_ = 0, capacity_ = 0;
  Buffer* newest_ = nullptr;
};

// A field that may own another object.
struct Link {
  int64_t offset;
  TVMFFIFieldGetter getter;
  FieldStorage storage;
  // The same storage is also a field of this type or of an ancestor, under another name.
  bool is_alias = false;

  bool HasTag() const { return storage == kInAny || storage == kMaybeInAny; }
};

// How a type's raw key hooks return their results: see key_hooks.cc.
enum class KeyHookForm : uint8_t { kUnknown, kPlain, kValue };

struct TypeEntry : TVMFFITypeInfo {
  int32_t next_child, children_end;  // the unused part of the reserved range
  bool can_overflow;
  std::atomic<bool> has_links;       // its own or an ancestor's
  std::atomic<bool> is_host{false};  // the host defined it, so C++ does not know its fields
  std::atomic<KeyHookForm> key_hook_form{KeyHookForm::kUnknown};
  std::atomic<uint8_t> release_traits{0};  // for release.cc; 0 until an instance has died
  std::vector<const TVMFFITypeInfo*> ancestors;
  GrowingArray<TVMFFIFieldInfo> field_array;
  GrowingArray<FieldStorage> storages;  // of the fields, in their order
  GrowingArray<TVMFFIMethodInfo> method_array;
  GrowingArray<Link> links;
  TVMFFITypeMetadata own_metadata;
};

// Empty until the first call of a function that registers or looks up a type.
extern GrowingArray<TypeEntry*> types_by_index;

[[gnu::always_inline]] inline TypeEntry* FindType(int32_t index) {
  if (index < 0 || index >= types_by_index.size()) return nullptr;
  return __atomic_load_n(&types_by_index.data()[index], __ATOMIC_ACQUIRE);
}

// The ancestor of that depth, or at its own depth the type itself.
inline const TypeEntry& AncestorAt(const TVMFFITypeInfo* type, int32_t depth) {
  return *static_cast<const TypeEntry*>(depth < type->type_depth ? type->type_ancestors[depth]
                                                                 : type);
}

// A NUL-terminated copy that lives as long as the process. Call under the TableLock.
TVMFFIByteArray KeepText(std::string_view text);

// The keys in use, in the order of their indices.
std::vector<std::string_view> RegisteredTypeKeys();

// Lets a dynamic key be registered afresh; its old type stays valid. False if there is no such key.
bool RetireTypeKey(std::string_view key);

}  // namespace tether

#endif  // TETHER_RUNTIME_TYPE_TABLE_H_
