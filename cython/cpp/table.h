// A hash table from addresses to non-zero words, with linear probing and no tombstones.
#ifndef TETHER_CYTHON_TABLE_H_
#define TETHER_CYTHON_TABLE_H_

#include <cstdlib>

#include "interpreter.h"

namespace tether {

// Has no destructor, so that one with static storage outlasts every deleter.
class AddressTable {
 public:
  size_t capacity() const { return mask_ + 1; }
  // Null for an empty slot.
  void* ValueAt(size_t slot) const { return entries_[slot].value; }

  TETHER_INLINE void* Find(const void* key) const { return entries_[Probe(key)].value; }

  // Returns the key's value, which is `value` if it had none, or null if memory ran out.
  TETHER_INLINE void* FindOrAdd(const void* key, void* value) {
    if (TETHER_UNLIKELY(size_ >= mask_ / 2) && !Resize(2 * capacity())) return nullptr;
    Entry& entry = entries_[Probe(key)];
    if (entry.key != nullptr) return entry.value;
    entry = {key, value};
    ++size_;
    return value;
  }

  // Only a hint.
  void Reserve(size_t count) {
    size_t slots = capacity();
    while (slots / 2 <= count + 1) slots *= 2;
    Resize(slots);
  }

  // The key must be present.
  TETHER_INLINE void Remove(const void* key) {
    size_t gap = Probe(key);
    for (size_t slot = (gap + 1) & mask_; entries_[slot].key != nullptr;
         slot = (slot + 1) & mask_) {
      if (((slot - Home(entries_[slot].key)) & mask_) < ((slot - gap) & mask_)) continue;
      entries_[gap] = entries_[slot];
      gap = slot;
    }
    entries_[gap] = {};
    if (TETHER_UNLIKELY(--size_ < shrink_below_)) Resize(capacity() / 4);
  }

  void Clear() {
    if (entries_ != &none_) std::free(entries_);
    *this = AddressTable();
  }

 private:
  struct Entry {
    const void* key;
    void* value;
  };
  static constexpr size_t kLeastCapacity = 1024;

  TETHER_INLINE size_t Home(const void* key) const {
    return (reinterpret_cast<uintptr_t>(key) * 0x9E3779B97F4A7C15U >> 32) & mask_;
  }

  TETHER_INLINE size_t Probe(const void* key) const {
    size_t slot = Home(key);
    while (entries_[slot].key != key && entries_[slot].key != nullptr) slot = (slot + 1) & mask_;
    return slot;
  }

  __attribute__((noinline)) bool Resize(size_t slots) {
    slots = slots < kLeastCapacity ? kLeastCapacity : slots;
    AddressTable resized;
    resized.entries_ = static_cast<Entry*>(std::calloc(slots, sizeof(Entry)));
    if (resized.entries_ == nullptr) return false;
    resized.mask_ = slots - 1;
    resized.size_ = size_;
    resized.shrink_below_ = slots > kLeastCapacity ? slots / 16 : 0;
    for (size_t slot = 0; slot <= mask_; ++slot) {
      const Entry& entry = entries_[slot];
      if (entry.key != nullptr) resized.entries_[resized.Probe(entry.key)] = entry;
    }
    Clear();
    *this = resized;
    return true;
  }

  static inline Entry none_{};
  Entry* entries_ = &none_;
  size_t mask_ = 0, size_ = 0, shrink_below_ = 0;
};

}  // namespace tether

#endif  // TETHER_CYTHON_TABLE_H_
