// Map<K, V>: a map in insertion order with value semantics. An edit happens in place while the
// reference is the only one; otherwise the reference moves to a copy first.
#ifndef TVM_FFI_CONTAINER_MAP_H_
#define TVM_FFI_CONTAINER_MAP_H_

#include <tvm/ffi/container/map_ref.h>

namespace tvm::ffi {

class MapObj : public MapBaseObj {
 public:
  static constexpr bool kShared = false;

  static ObjectPtr<MapObj> Empty(size_t capacity = 0) { return Allocate<MapObj>(capacity); }
  static ObjectPtr<MapObj> CopyFrom(const MapBaseObj* from) { return Clone<MapObj>(*from, 0); }
  static ObjectPtr<Object> ShallowCopy(const MapObj* from) { return CopyFrom(from); }

  // Makes `*holder` the only reference to a map in which `key_to_set`, if given, can be set.
  static MapObj* Writable(ObjectPtr<Object>* holder, const Any* key_to_set) {
    auto* map = static_cast<MapObj*>(holder->get());
    // Another library's deleter for a small Map knows no other form, so one never grows in place.
    bool grows = key_to_set != nullptr && map->table_.IsFullSmall() && map->count(*key_to_set) == 0;
    if (grows || !holder->unique()) {
      ObjectPtr<Object>(Clone<MapObj>(*map, key_to_set == nullptr ? 0 : 1)).swap(*holder);
    }
    return static_cast<MapObj*>(holder->get());
  }

  static constexpr int32_t _type_index = kTVMFFIMap;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIMap, MapObj, Object);
};

template <typename K, typename V>
class Map : public details::MapRef<MapObj, K, V> {
  using Base = details::MapRef<MapObj, K, V>;

 public:
  using Base::Base;
  Map() = default;

  MapObj* CopyOnWrite() { return this->Writable(); }
};

// Where both have a key, the value of `second` wins.
template <typename K, typename V>
Map<K, V> Merge(Map<K, V> first, const Map<K, V>& second) {
  for (const auto& entry : second) first.Set(entry.first, entry.second);
  return first;
}

template <typename K, typename V>
inline constexpr bool use_default_type_traits_v<Map<K, V>> = false;
template <typename K, typename V>
struct TypeTraits<Map<K, V>> : details::MapTypeTraits<Map<K, V>> {};
template <typename K, typename V, typename K2, typename V2>
inline constexpr bool type_subsumes_v<Map<K, V>, Map<K2, V2>> =
    type_subsumes_v<K, K2> && type_subsumes_v<V, V2>;

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_MAP_H_
