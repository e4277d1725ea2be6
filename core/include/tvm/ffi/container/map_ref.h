// The typed face of a map, written once for Map and Dict. As with the sequences, the object class
// supplies what differs: `Writable` and `kShared`.
#ifndef TVM_FFI_CONTAINER_MAP_REF_H_
#define TVM_FFI_CONTAINER_MAP_REF_H_

#include <tvm/ffi/container/map_base.h>

#include <unordered_map>

namespace tvm::ffi::details {

// Yields pairs by value, so it has no `->`.
template <typename K, typename V, bool kShared>
class MapIterator {
 public:
  using iterator_category = std::bidirectional_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using value_type = const std::pair<K, V>;
  using pointer = void;
  using reference = value_type;

  MapIterator() = default;
  explicit MapIterator(MapBaseObj::iterator at) : at_(at) {}

  reference operator*() const {
    const MapBaseObj::KVType& entry = *at_;
    return {Element<K>::template Read<kShared>(entry.first),
            Element<V>::template Read<kShared>(entry.second)};
  }
  bool operator==(const MapIterator& other) const { return at_ == other.at_; }
  bool operator!=(const MapIterator& other) const { return at_ != other.at_; }
  MapIterator& operator++() { return *this = MapIterator(std::next(at_)); }
  MapIterator& operator--() { return *this = MapIterator(std::prev(at_)); }
  MapIterator operator++(int) { return MapIterator(at_++); }
  MapIterator operator--(int) { return MapIterator(at_--); }

 private:
  MapBaseObj::iterator at_;
};

// A null reference, such as one that was moved from, acts as an empty map.
template <typename Obj, typename K, typename V>
class MapRef : public ObjectRef {
 public:
  using key_type = K;
  using mapped_type = V;
  using iterator = MapIterator<K, V, Obj::kShared>;
  using const_iterator = iterator;
  using ContainerType = Obj;
  static constexpr bool _type_is_nullable = false;
  static constexpr bool _type_container_is_exact = false;

  MapRef() : ObjectRef(Obj::Empty()) {}
  explicit MapRef(UnsafeInit tag) : ObjectRef(tag) {}
  explicit MapRef(ObjectPtr<Object> object) : ObjectRef(std::move(object)) {}
  template <typename It, typename = IfYields<It, std::pair<K, V>>>
  MapRef(It first, It last) : ObjectRef(Obj::Empty(static_cast<size_t>(LengthHint(first, last)))) {
    for (; first != last; ++first) {
      std::pair<K, V> entry = *first;
      Entries()->Set(Any(std::move(entry.first)), Any(std::move(entry.second)));
    }
  }
  MapRef(std::initializer_list<std::pair<K, V>> entries) : MapRef(entries.begin(), entries.end()) {}
  template <typename Hash, typename Equal>
  MapRef(const std::unordered_map<K, V, Hash, Equal>& entries)
      : MapRef(entries.begin(), entries.end()) {}
  template <typename K2, typename V2,
            typename = std::enable_if_t<type_subsumes_v<K, K2> && type_subsumes_v<V, V2>>>
  MapRef(MapRef<Obj, K2, V2> other) : ObjectRef(std::move(other)) {}

  size_t size() const { return Entries() == nullptr ? 0 : Entries()->size(); }
  bool empty() const { return size() == 0; }
  iterator begin() const { return Entries() ? iterator(Entries()->begin()) : iterator(); }
  iterator end() const { return Entries() ? iterator(Entries()->end()) : iterator(); }
  iterator find(const K& key) const { return iterator(Find(key)); }
  size_t count(const K& key) const { return find(key) == end() ? 0 : 1; }

  const V at(const K& key) const {
    if (Entries() == nullptr) MapBaseObj::ThrowMissingKey();
    return Element<V>::template Read<Obj::kShared>(Entries()->at(Any(key)));
  }
  const V operator[](const K& key) const { return at(key); }
  std::optional<V> Get(const K& key) const {
    MapBaseObj::iterator found = Find(key);
    if (iterator(found) == end()) return std::nullopt;
    return std::optional<V>(std::in_place, Element<V>::template Read<Obj::kShared>(found->second));
  }

  void Set(K key, V value) {
    Any stored_key(std::move(key));
    Any stored_value(std::move(value));
    Obj* map = Writable(&stored_key);
    map->Set(std::move(stored_key), std::move(stored_value));
  }
  void erase(const K& key) { Writable()->erase(Any(key)); }
  void clear() {
    if constexpr (Obj::kShared) {
      Writable()->clear();
    } else {
      MapRef().data_.swap(data_);
    }
  }

 protected:
  Obj* Entries() const { return static_cast<Obj*>(data_.get()); }

  Obj* Writable(const Any* key_to_set = nullptr) {
    if (Entries() == nullptr) data_ = Obj::Empty();
    return Obj::Writable(&data_, key_to_set);
  }

 private:
  MapBaseObj::iterator Find(const K& key) const {
    return Entries() == nullptr ? MapBaseObj::iterator() : Entries()->find(Any(key));
  }
};

// The map in `src` if it is a Map or a Dict, else null.
TVM_FFI_INLINE const MapBaseObj* AsMap(const TVMFFIAny* src) {
  bool is_map = src->type_index == kTVMFFIMap || src->type_index == kTVMFFIDict;
  return is_map ? ContainerOf<MapBaseObj>(src) : nullptr;
}

// Describes the first key or value that does not convert, else `src` itself.
template <typename KeyElement, typename ValueElement>
std::string MapMismatch(const TVMFFIAny* src) {
  if (const MapBaseObj* map = AsMap(src)) {
    std::string kind = src->type_index == kTVMFFIDict ? "Dict" : "Map";
    for (auto at = map->begin(); at != map->end(); ++at) {
      std::string inner = KeyElement::Mismatch(at->first);
      if (!inner.empty()) return kind.append("[some key is ").append(inner).append(", V]");
      inner = ValueElement::Mismatch(at->second);
      if (!inner.empty()) return kind.append("[K, some value is ").append(inner).append("]");
    }
  }
  return TypeTraitsBase::GetMismatchTypeInfo(src);
}

template <typename Ref>
struct MapTypeTraits : ObjectRefTypeTraitsBase<Ref> {
  using Obj = typename Ref::ContainerType;
  using K = typename Ref::key_type;
  using V = typename Ref::mapped_type;

  static bool CheckAnyStrict(const TVMFFIAny* src) {
    return src->type_index == Obj::_type_index && AllStrict(*ContainerOf<MapBaseObj>(src));
  }

  static std::optional<Ref> TryCastFromAnyView(const TVMFFIAny* src) {
    const MapBaseObj* from = AsMap(src);
    if (from == nullptr) return std::nullopt;
    if (AllStrict(*from)) {
      if (src->type_index == Obj::_type_index) return MapTypeTraits::CopyFromAnyViewAfterCheck(src);
      return Ref(ObjectPtr<Object>(Obj::CopyFrom(from)));
    }
    ObjectPtr<Obj> to = Obj::Empty(from->size());
    for (MapBaseObj::KVType entry : *from) {
      if (!Element<K>::Convert(&entry.first)) return std::nullopt;
      if (!Element<V>::Convert(&entry.second)) return std::nullopt;
      to->Set(std::move(entry.first), std::move(entry.second));
    }
    return Ref(ObjectPtr<Object>(std::move(to)));
  }

  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return MapMismatch<Element<K>, Element<V>>(src);
  }
  static std::string TypeStr() { return GenericTypeStr<K, V>(Obj::kShared ? "Dict" : "Map"); }
  static std::string TypeSchema() { return GenericTypeSchema<K, V>(Obj::_type_key); }

 private:
  static bool AllStrict([[maybe_unused]] const MapBaseObj& map) {
    if constexpr (!std::is_same_v<K, Any> || !std::is_same_v<V, Any>) {
      for (const MapBaseObj::KVType& entry : map) {
        if (!Element<K>::Is(entry.first) || !Element<V>::Is(entry.second)) return false;
      }
    }
    return true;
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_CONTAINER_MAP_REF_H_
