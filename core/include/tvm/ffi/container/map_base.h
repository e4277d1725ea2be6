// The object that Map and Dict share: a MapTable, plus everything that can run foreign code.
//
// Such code can use this very map, in two ways. A key's hash or equality hook runs only while the
// table is whole, and a change that it makes ends the operation with a RuntimeError. A deleter runs
// only after the edit that dropped its value is finished.
#ifndef TVM_FFI_CONTAINER_MAP_BASE_H_
#define TVM_FFI_CONTAINER_MAP_BASE_H_

#include <tvm/ffi/container/map_table.h>

#include <algorithm>
#include <vector>

namespace tvm::ffi {

class MapBaseObj : public Object {
  using Table = details::MapTable;

 public:
  using key_type = Any;
  using mapped_type = Any;
  using KVType = Table::Entry;

  // Holds a position, and checks it on each use: a change to the map cannot make it dangle.
  class iterator {
   public:
    using iterator_category = std::bidirectional_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = KVType;
    using pointer = KVType*;
    using reference = KVType&;

    iterator() = default;
    pointer operator->() const { return table_->EntryAt(Checked()); }
    reference operator*() const { return *operator->(); }
    bool operator==(const iterator& other) const { return at_ == other.at_; }
    bool operator!=(const iterator& other) const { return at_ != other.at_; }
    iterator& operator++() {
      at_ = table_->Next(Checked());
      return *this;
    }
    iterator& operator--() {
      at_ = at_ == Table::kNone ? table_->Last() : table_->Prev(Checked());
      return *this;
    }
    iterator operator++(int) { return std::exchange(*this, ++iterator(*this)); }
    iterator operator--(int) { return std::exchange(*this, --iterator(*this)); }

   private:
    friend class MapBaseObj;
    iterator(const Table* table, uint64_t at) : table_(table), at_(at) {}

    uint64_t Checked() const {
      if (at_ == Table::kNone || !table_->Holds(at_)) ThrowInvalid();
      return at_;
    }
    [[noreturn]] TVM_FFI_COLD_CODE void ThrowInvalid() const {
      if (at_ == Table::kNone) TVM_FFI_THROW(IndexError) << "The iterator is at the end of its map";
      TVM_FFI_THROW(RuntimeError) << "Dict keys changed during iteration";
    }

    const Table* table_ = nullptr;
    uint64_t at_ = Table::kNone;
  };

  MapBaseObj() = default;
  MapBaseObj(const MapBaseObj&) = delete;
  MapBaseObj& operator=(const MapBaseObj&) = delete;
  ~MapBaseObj() { Release(table_); }

  size_t size() const { return table_.size; }
  iterator begin() const { return {&table_, table_.First()}; }
  iterator end() const { return {&table_, Table::kNone}; }
  iterator find(const Any& key) const { return {&table_, Find(key).at}; }
  size_t count(const Any& key) const { return Find(key).at == Table::kNone ? 0 : 1; }
  const Any& at(const Any& key) const {
    uint64_t position = Find(key).at;
    if (position == Table::kNone) ThrowMissingKey();
    return table_.EntryAt(position)->second;
  }
  Any& at(const Any& key) { return const_cast<Any&>(std::as_const(*this).at(key)); }

  // The edits below work in place, whoever else holds the object.

  void erase(const iterator& position) {
    KVType dropped = std::move(*position);
    table_.Remove(position.at_);
  }
  void erase(const Any& key) {
    if (iterator position = find(key); position != end()) erase(position);
  }

  // An existing key keeps its place in the order. A Map that another library made may lack the
  // room to leave the small form, so go through MapObj::Writable for one.
  void Set(Any key, Any value) {
    for (;; Grow()) {
      Found found = Find(key);
      if (found.at != Table::kNone) return table_.EntryAt(found.at)->second.swap(value);
      if (void* storage = table_.Add(found.hash)) {
        new (storage) KVType(std::move(key), std::move(value));
        return;
      }
    }
  }

  // Set for a key that is known to be absent, and has no hook.
  void Append(Any&& key, Any&& value) {
    void* storage = nullptr;
    while ((storage = table_.Add(table_.IsSmall() ? 0 : AnyHash()(key))) == nullptr) Grow();
    new (storage) KVType(std::move(key), std::move(value));
  }

  void clear() {
    if (table_.IsSmall()) {
      KVType dropped[Table::kMaxSmall];
      details::Relocate(dropped, table_.EntryAt(0), std::exchange(table_.size, 0));
    } else {
      Release(std::exchange(table_, Table::Dense(0)));
    }
  }

  [[noreturn]] TVM_FFI_COLD_CODE static void ThrowMissingKey() {
    TVM_FFI_THROW(KeyError) << "key is not in Map";
  }

 protected:
  // An empty Obj that takes `count` entries without growing.
  template <typename Obj>
  static ObjectPtr<Obj> Allocate(size_t count) {
    size_t small = count > Table::kMaxSmall ? 0 : count > 2 || Obj::kShared ? Table::kMaxSmall : 2;
    ObjectPtr<Obj> map = make_inplace_array_object<Obj, KVType>(small);
    map->table_ = small != 0 ? Table::Small(map.get() + 1, small) : Table::Dense(2 * count);
    return map;
  }

  // A copy that hashes nothing. If it is small, it has room for `extra` more where four allow.
  template <typename Obj>
  static ObjectPtr<Obj> Clone(const MapBaseObj& from, size_t extra) {
    const Table& source = from.table_;
    ObjectPtr<Obj> map;
    if (source.IsSmall()) {
      map = Allocate<Obj>(std::min<size_t>(source.size + extra, Table::kMaxSmall));
      map->table_.size = source.size;
    } else {
      map = make_object<Obj>();
      map->table_ = source.CloneDenseBytes();
    }
    for (uint64_t at = source.First(); at != Table::kNone; at = source.Next(at)) {
      new (map->table_.EntryAt(at)) KVType(*source.EntryAt(at));
    }
    return map;
  }

  Table table_ = Table::Small(nullptr, 0);

 private:
  struct Found {
    uint64_t at;
    uint64_t hash;  // of the key; dense form only
  };

  static void Release(const Table& table) {
    for (uint64_t at = table.First(); at != Table::kNone; at = table.Next(at)) {
      table.EntryAt(at)->~KVType();
    }
    table.FreeStorage();
  }

  static bool MayHaveHook(const Any& key) { return key.type_index() > kTVMFFIBytes; }

  // Runs `hook` on the key in position `at`, which stays alive even if the hook erases it.
  template <typename Hook>
  auto WithKey(uint64_t at, Hook hook) const {
    const void* data = table_.data;
    const uint64_t size = table_.size;
    const Any key = table_.EntryAt(at)->first;
    auto result = hook(key);
    if (table_.data != data || table_.size != size || !table_.Holds(at) ||
        !key.same_as(table_.EntryAt(at)->first)) {
      ThrowChangedByHook();
    }
    return result;
  }

  [[noreturn]] TVM_FFI_COLD_CODE static void ThrowChangedByHook() {
    TVM_FFI_THROW(RuntimeError) << "Dict changed while its keys were being hashed or compared";
  }

  bool KeyIs(uint64_t at, const Any& key) const {
    const Any& stored = table_.EntryAt(at)->first;
    if (stored.same_as(key)) return true;
    if (!MayHaveHook(key)) return AnyEqual()(stored, key);
    return WithKey(at, [&key](const Any& kept) { return AnyEqual()(kept, key); });
  }

  Found Find(const Any& key) const {
    if (table_.IsSmall()) {
      uint64_t at = table_.First();
      while (at != Table::kNone && !KeyIs(at, key)) at = table_.Next(at);
      return {at, 0};
    }
    uint64_t hash = AnyHash()(key);
    uint64_t at = table_.FirstInChain(hash);
    while (at != Table::kNone && !KeyIs(at, key)) at = table_.NextInChain(at);
    return {at, hash};
  }

  std::vector<uint64_t> HashesInOrder() const {
    std::vector<uint64_t> hashes(table_.size);
    uint64_t at = table_.First();
    for (uint64_t& hash : hashes) {
      if (at == Table::kNone) ThrowChangedByHook();
      const Any& key = table_.EntryAt(at)->first;
      hash = MayHaveHook(key) ? WithKey(at, AnyHash()) : AnyHash()(key);
      at = table_.Next(at);
    }
    return hashes;
  }

  // The old table keeps owning the entries until the new one has taken the bytes of them all.
  void Grow() {
    const std::vector<uint64_t> hashes = HashesInOrder();
    for (uint64_t slots = table_.IsSmall() ? 8 : 2 * table_.slots;; slots *= 2) {
      Table grown = Table::Dense(slots);
      for (uint64_t at = table_.First(); at != Table::kNone; at = table_.Next(at)) {
        void* storage = grown.Add(hashes[grown.size]);
        if (storage == nullptr) break;
        details::Relocate(static_cast<KVType*>(storage), table_.EntryAt(at), 1);
      }
      if (grown.size == table_.size) {
        table_.FreeStorage();
        table_ = grown;
        return;
      }
      grown.FreeStorage();
    }
  }
};

static_assert(sizeof(MapBaseObj) == 80);

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_MAP_BASE_H_
