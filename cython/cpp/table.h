// Hash tables by address, with linear probing and no tombstones.
#ifndef TETHER_CYTHON_TABLE_H_
#define TETHER_CYTHON_TABLE_H_

#include <cstdlib>

#include "interpreter.h"

namespace tether {

// An Entry has `key()` and a `value`, which is null in an empty slot. The table has no destructor,
// so that one with static storage outlasts every deleter.
template <typename Entry>
class Table {
 public:
  size_t size() const { return size_; }
  size_t capacity() const { return mask_ + 1; }
  // Null for an empty slot.
  void* ValueAt(size_t slot) const { return entries_[slot].value; }

  TETHER_INLINE void* Find(const void* key) const { return entries_[Probe(key)].value; }

  // Returns the key's value, which is `value` if it had none, or null if memory ran out.
  TETHER_INLINE void* FindOrAdd(const void* key, void* value) {
    if (TETHER_UNLIKELY(size_ >= mask_ / 2) && !Resize(2 * capacity())) return nullptr;
    Entry& entry = entries_[Probe(key)];
    if (entry.value != nullptr) return entry.value;
    entry = Entry::Of(key, value);
    ++size_;
    return value;
  }

  // The key must have that value.
  TETHER_INLINE void Remove(const void* key, const void* value) {
    size_t gap = Home(key);
    while (!entries_[gap].Is(key, value)) gap = (gap + 1) & mask_;
    for (size_t slot = (gap + 1) & mask_; entries_[slot].value != nullptr;
         slot = (slot + 1) & mask_) {
      if (((slot - Home(entries_[slot].key())) & mask_) < ((slot - gap) & mask_)) continue;
      entries_[gap] = entries_[slot];
      gap = slot;
    }
    entries_[gap] = {};
    if (TETHER_UNLIKELY(--size_ < shrink_below_)) Resize(capacity() / 4);
  }

  void Clear() {
    if (entries_ != &none_) std::free(entries_);
    *this = Table();
  }

 private:
  static constexpr size_t kLeastCapacity = 1024;

  TETHER_INLINE size_t Home(const void* key) const {
    return (reinterpret_cast<uintptr_t>(key) * 0x9E3779B97F4A7C15U >> 32) & mask_;
  }

  TETHER_INLINE size_t Probe(const void* key) const {
    size_t slot = Home(key);
    while (entries_[slot].value != nullptr && entries_[slot].key() != key) {
      slot = (slot + 1) & mask_;
    }
    return slot;
  }

  __attribute__((noinline)) bool Resize(size_t slots) {
    constexpr size_t kLookAhead = 16;
    slots = slots < kLeastCapacity ? kLeastCapacity : slots;
    Table resized;
    resized.entries_ = static_cast<Entry*>(std::calloc(slots, sizeof(Entry)));
    if (resized.entries_ == nullptr) return false;
    resized.mask_ = slots - 1;
    resized.size_ = size_;
    resized.shrink_below_ = slots > kLeastCapacity ? slots / 16 : 0;
    for (size_t slot = 0; slot <= mask_; ++slot) {
      __builtin_prefetch(entries_[(slot + kLookAhead) & mask_].value);
      if (entries_[slot].value == nullptr) continue;
      size_t room = resized.Home(entries_[slot].key());
      while (resized.entries_[room].value != nullptr) room = (room + 1) & resized.mask_;
      resized.entries_[room] = entries_[slot];
    }
    Clear();
    *this = resized;
    return true;
  }

  static inline Entry none_{};
  Entry* entries_ = &none_;
  size_t mask_ = 0, size_ = 0, shrink_below_ = 0;
};

struct AddressEntry {
  static AddressEntry Of(const void* key, void* value) { return {key, value}; }
  const void* key() const { return address; }
  bool Is(const void* key, const void* /*value*/) const { return address == key; }

  const void* address;
  void* value;
};
using AddressTable = Table<AddressEntry>;

}  // namespace tether

#endif  // TETHER_CYTHON_TABLE_H_
