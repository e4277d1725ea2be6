// Dict<K, V>: a map in insertion order that all its holders share and edit in place. Any of them
// may store a value of another type, so a typed read checks it again. It has no lock.
#ifndef TVM_FFI_CONTAINER_DICT_H_
#define TVM_FFI_CONTAINER_DICT_H_

#include <tvm/ffi/container/map_ref.h>

namespace tvm::ffi {

class DictObj : public MapBaseObj {
 public:
  static constexpr bool kShared = true;

  static ObjectPtr<DictObj> Empty(size_t capacity = 0) { return Allocate<DictObj>(capacity); }
  static ObjectPtr<DictObj> CopyFrom(const MapBaseObj* from) { return Clone<DictObj>(*from, 0); }
  static ObjectPtr<Object> ShallowCopy(const DictObj* from) { return CopyFrom(from); }
  static DictObj* Writable(ObjectPtr<Object>* holder, const Any*) {
    return static_cast<DictObj*>(holder->get());
  }

  static constexpr int32_t _type_index = kTVMFFIDict;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIDict, DictObj, Object);
};

template <typename K, typename V>
class Dict : public details::MapRef<DictObj, K, V> {
  using Base = details::MapRef<DictObj, K, V>;

 public:
  using Base::Base;
  Dict() = default;

  DictObj* GetDictObj() const { return this->Entries(); }
};

template <typename K, typename V>
inline constexpr bool use_default_type_traits_v<Dict<K, V>> = false;
template <typename K, typename V>
struct TypeTraits<Dict<K, V>> : details::MapTypeTraits<Dict<K, V>> {};
template <typename K, typename V, typename K2, typename V2>
inline constexpr bool type_subsumes_v<Dict<K, V>, Dict<K2, V2>> =
    type_subsumes_v<K, K2> && type_subsumes_v<V, V2>;

namespace details {
template <typename K, typename V>
inline constexpr int32_t self_checking_index_v<Dict<K, V>> = kTVMFFIDict;
}  // namespace details

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_DICT_H_
