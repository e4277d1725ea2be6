// The memo of every graph operation: a flat hash table, probed linearly, whose key is two words,
// such as an address and a tag, or a pair of addresses. Entries are never removed.
#ifndef TETHER_STRUCTURAL_TABLE_H_
#define TETHER_STRUCTURAL_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tvm::ffi::graph {

/// A key's first word is never zero. A pointer to a value holds until the next insertion. Whoever
/// enters an address keeps that object alive, or a later one could take its place.
template <typename Value>
class Table {
 public:
  Value* Find(uint64_t first, uint64_t second = 0) {
    if (used_ == 0) return nullptr;
    Slot& slot = Probe(first, second);
    return slot.first == 0 ? nullptr : &slot.value;
  }

  /// Inserts a default value if the key is new.
  Value& At(uint64_t first, uint64_t second = 0) {
    if (2 * used_ >= slots_.size()) Grow();
    Slot& slot = Probe(first, second);
    if (slot.first == 0) {
      slot.first = first;
      slot.second = second;
      ++used_;
    }
    return slot.value;
  }

 private:
  struct Slot {
    uint64_t first = 0;
    uint64_t second = 0;
    Value value{};
  };

  Slot& Probe(uint64_t first, uint64_t second) {
    uint64_t hash = (first + second * 0xc2b2ae3d27d4eb4f) * 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
    for (size_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if (slot.first == 0 || (slot.first == first && slot.second == second)) return slot;
    }
  }

  void Grow() {
    const int shift = slots_.empty() ? 60 : shift_ - 1;
    auto old = std::exchange(slots_, std::vector<Slot>(size_t{1} << (64 - shift)));
    shift_ = shift;
    for (Slot& slot : old) {
      if (slot.first != 0) Probe(slot.first, slot.second) = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
  int shift_ = 0;
};

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_TABLE_H_
