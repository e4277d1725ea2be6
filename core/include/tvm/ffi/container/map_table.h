// The storage of Map and Dict, as the ABI fixes it. Nothing here hashes, compares or releases a
// value, so no foreign code runs while a table is half changed.
//
// Small form: up to four entries, packed in insertion order.
// Dense form: a power of two of slots, in blocks of 16 meta bytes and 16 items. The keys that hash
// to one home slot form a chain that starts in that slot; each member's meta byte codes the jump
// to the next. Items also carry the links of the iteration order.
//
// A "position" is an index in the small form and a slot in the dense one.
#ifndef TVM_FFI_CONTAINER_MAP_TABLE_H_
#define TVM_FFI_CONTAINER_MAP_TABLE_H_

#include <tvm/ffi/container/container_details.h>

namespace tvm::ffi::details {

struct MapTable {
  using Entry = std::pair<Any, Any>;
  static constexpr uint64_t kNone = ~uint64_t{0};
  static constexpr uint64_t kSmallBit = uint64_t{1} << 63;
  static constexpr uint64_t kMaxSmall = 4;
  static constexpr size_t kBlockBytes = 784;

  void* data;
  uint64_t size;
  uint64_t slots;
  void (*data_deleter)(void*);
  // Dense form only. Another library's small map may keep its entries over these.
  uint32_t fib_shift;
  uint64_t head;
  uint64_t tail;

  static MapTable Small(void* entries, uint64_t capacity) {
    return {entries, 0, capacity | kSmallBit, nullptr, 0, kNone, kNone};
  }

  // An empty table of at least `least` slots. The caller must FreeStorage() it.
  static MapTable Dense(uint64_t least) {
    // The table may go into a Dict that outlives this code, so the deleter is not one of its own.
    MapTable table{nullptr, 0, 8, ::operator delete, 61, kNone, kNone};
    for (; table.slots < least; table.slots *= 2) --table.fib_shift;
    table.data = ::operator new(table.DenseBytes());
    for (uint64_t slot = 0; slot < table.slots; slot += 16) {
      std::memset(&table.Meta(slot), kEmpty, 16);
    }
    return table;
  }

  // A dense table with the same bytes. The entries in it are not yet owned.
  MapTable CloneDenseBytes() const {
    MapTable clone = Dense(slots);
    std::memcpy(clone.data, data, DenseBytes());
    clone.size = size;
    clone.head = head;
    clone.tail = tail;
    return clone;
  }

  void FreeStorage() const {
    if (data_deleter != nullptr) data_deleter(data);
  }

  bool IsSmall() const { return (slots & kSmallBit) != 0; }
  bool IsFullSmall() const { return slots == (size | kSmallBit); }
  bool Holds(uint64_t at) const { return IsSmall() ? at < size : at < slots && Meta(at) != kEmpty; }
  Entry* EntryAt(uint64_t at) const {
    return IsSmall() ? static_cast<Entry*>(data) + at : &ItemAt(at)->entry;
  }

  // The iteration order. An emptied table may have a stale head and tail.
  uint64_t First() const { return size == 0 ? kNone : IsSmall() ? 0 : head; }
  uint64_t Last() const { return size == 0 ? kNone : IsSmall() ? size - 1 : tail; }
  uint64_t Next(uint64_t at) const {
    return !IsSmall() ? ItemAt(at)->next : at + 1 < size ? at + 1 : kNone;
  }
  uint64_t Prev(uint64_t at) const { return IsSmall() ? at - 1 : ItemAt(at)->prev; }

  // The dense slots that may hold a key with this hash.
  uint64_t FirstInChain(uint64_t hash) const {
    uint64_t home = Home(hash);
    return size == 0 || (Meta(home) & kFollower) != 0 ? kNone : home;
  }
  uint64_t NextInChain(uint64_t slot) const {
    unsigned code = Meta(slot) & kCodeMask;
    return code == 0 ? kNone : Target(slot, code);
  }

  // Adds a last entry for a key known to be absent, and returns its raw storage for the caller
  // to fill. Returns null, with nothing changed, if the table must grow first.
  void* Add(uint64_t hash) {
    if (IsSmall()) return IsFullSmall() ? nullptr : EntryAt(size++);
    uint64_t slot = Claim(Home(hash));
    if (slot == kNone) return nullptr;
    Link(tail, slot);
    Link(slot, kNone);
    ++size;
    return ItemAt(slot);
  }

  // Drops an entry whose key and value have been moved out.
  void Remove(uint64_t at) {
    --size;
    if (IsSmall()) return Relocate(EntryAt(at), EntryAt(at + 1), size - at);
    Link(ItemAt(at)->prev, ItemAt(at)->next);
    // The chain's last member fills the gap, so no other jump changes.
    uint64_t last = EndOfChain(at);
    if (last != at) MoveItem(last, at);
    if ((Meta(last) & kFollower) != 0) SetCode(Predecessor(last), 0);
    Meta(last) = kEmpty;
  }

 private:
  struct Item {
    Entry entry;
    uint64_t prev;
    uint64_t next;
  };
  static constexpr uint8_t kEmpty = 0xFF;
  static constexpr uint8_t kFollower = 0x80;
  static constexpr uint8_t kCodeMask = 0x7F;
  static constexpr unsigned kLastCode = 125;
  static_assert(kBlockBytes == 16 + 16 * sizeof(Item));

  static uint64_t Jump(unsigned code) {
    // clang-format off
    static constexpr uint64_t kFar[kLastCode - 82] = {
        8515, 19110, 42778, 96141, 216153, 486591, 1092981, 2458653, 5532801, 12442566, 27993903,
        62983476, 141717030, 318844378, 717352503, 1614057336, 3631522476, 8170957530, 18384510628,
        41364789378, 93070452520, 209408356380, 471168559170, 1060128894105, 2385289465695,
        5366898840628, 12075518705635, 27169915244790, 61132312065111, 137547689707000,
        309482283181501, 696335127828753, 1566753995631385, 3525196511162271, 7931691992677701,
        17846306936293605, 40154190677507445, 90346928918121501, 203280589587557251,
        457381325854679626, 1029107982097042876, 2315492959180353330, 5209859154120846435};
    // clang-format on
    if (code <= 15) return code;
    return code <= 82 ? (code - 10) * (code - 9) / 2 : kFar[code - 83];
  }

  size_t DenseBytes() const { return (slots + 15) / 16 * kBlockBytes; }
  uint8_t* Block(uint64_t slot) const {
    return static_cast<uint8_t*>(data) + slot / 16 * kBlockBytes;
  }
  uint8_t& Meta(uint64_t slot) const { return Block(slot)[slot % 16]; }
  Item* ItemAt(uint64_t slot) const {
    return reinterpret_cast<Item*>(Block(slot) + 16) + slot % 16;
  }
  uint64_t Home(uint64_t hash) const { return (hash * 11400714819323198485ULL) >> fib_shift; }
  uint64_t Target(uint64_t slot, unsigned code) const { return (slot + Jump(code)) & (slots - 1); }
  void SetCode(uint64_t slot, unsigned code) const {
    Meta(slot) = static_cast<uint8_t>((Meta(slot) & kFollower) | code);
  }

  uint64_t EndOfChain(uint64_t slot) const {
    while ((Meta(slot) & kCodeMask) != 0) slot = NextInChain(slot);
    return slot;
  }

  // Found from the meta bytes alone, because hashing the follower's key could run a hook.
  uint64_t Predecessor(uint64_t follower) const {
    for (unsigned code = 1;; ++code) {
      uint64_t slot = (follower - Jump(code)) & (slots - 1);
      if ((Meta(slot) & kCodeMask) == code) return slot;
    }
  }

  // Marks the nearest empty slot after `from` as the end of a chain; returns its code, or 0.
  unsigned TakeFollower(uint64_t from) const {
    for (unsigned code = 1; code <= kLastCode; ++code) {
      uint8_t& meta = Meta(Target(from, code));
      if (meta == kEmpty) {
        meta = kFollower;
        return code;
      }
    }
    return 0;
  }

  void Link(uint64_t before, uint64_t after) {
    (before == kNone ? head : ItemAt(before)->next) = after;
    (after == kNone ? tail : ItemAt(after)->prev) = before;
  }

  void MoveItem(uint64_t from, uint64_t to) {
    Relocate(ItemAt(to), ItemAt(from), 1);
    Link(ItemAt(to)->prev, to);
    Link(to, ItemAt(to)->next);
  }

  // Joins a free slot to the chain of `home`.
  uint64_t Claim(uint64_t home) {
    if (Meta(home) != kEmpty) {
      if (static_cast<double>(size + 1) > static_cast<double>(slots) * 0.99) return kNone;
      if ((Meta(home) & kFollower) == 0) {
        uint64_t last = EndOfChain(home);
        SetCode(last, TakeFollower(last));
        return NextInChain(last);
      }
      if (!Evict(home)) return kNone;
    }
    Meta(home) = 0;
    return home;
  }

  // Moves the follower in `slot`, and the rest of its chain, elsewhere. All the new slots are
  // taken before anything moves, so that a failure leaves the table as it was.
  bool Evict(uint64_t slot) {
    uint64_t before = Predecessor(slot);
    unsigned code = TakeFollower(before);
    if (code == 0) return false;
    uint64_t first = Target(before, code);
    for (uint64_t from = NextInChain(slot), to = first; from != kNone; from = NextInChain(from)) {
      SetCode(to, TakeFollower(to));
      to = NextInChain(to);
      if (to == kNone) {
        Vacate(first);
        return false;
      }
    }
    for (uint64_t from = slot, to = first; from != kNone; from = NextInChain(from)) {
      MoveItem(from, to);
      to = NextInChain(to);
    }
    Vacate(slot);
    SetCode(before, code);
    return true;
  }

  // Empties `slot` and the rest of its chain.
  void Vacate(uint64_t slot) const {
    while (slot != kNone) {
      uint64_t next = NextInChain(slot);
      Meta(std::exchange(slot, next)) = kEmpty;
    }
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_CONTAINER_MAP_TABLE_H_
