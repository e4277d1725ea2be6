// Unchecked views of an Any, for code that has already looked at its type index.
#ifndef TETHER_STRUCTURAL_VALUE_H_
#define TETHER_STRUCTURAL_VALUE_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "runtime/owned.h"

namespace tvm::ffi::graph {

inline const TVMFFIAny& Raw(const Any& value) { return *details::RawElement(value); }
inline const Any& Borrowed(const TVMFFIAny& raw) { return *reinterpret_cast<const Any*>(&raw); }
inline bool IsObject(const Any& value) { return value.type_index() >= kTVMFFIStaticObjectBegin; }
inline uint64_t Address(const Any& value) { return Raw(value).v_uint64; }

template <typename Obj>
Obj* As(const Any& value) {
  return static_cast<Obj*>(reinterpret_cast<Object*>(Raw(value).v_obj));
}

template <typename Cell>
Cell& CellOf(const Any& value) {
  return *reinterpret_cast<Cell*>(Raw(value).v_obj + 1);
}

/// The address of the object, or of the foreign one that it holds. That gets a new holder each
/// time it is passed.
inline uint64_t Identity(const Any& object) {
  if (object.type_index() != kTVMFFIOpaquePyObject) return Address(object);
  return reinterpret_cast<uintptr_t>(CellOf<TVMFFIOpaqueObjectCell>(object).handle);
}

/// A value whose payload is not counted.
inline Any Scalar(int32_t type_index, uint64_t payload) {
  TVMFFIAny raw{};
  raw.type_index = type_index;
  raw.v_uint64 = payload;
  return details::AnyUnsafe::MoveTVMFFIAnyToAny(&raw);
}

/// Whether a child that was just read has an owner besides its parent and that read. One that has
/// none is met only once, so it needs no entry in a table.
inline bool IsShared(const Any& child) { return As<Object>(child)->use_count() > 2; }

/// The type index, with both forms of strings and of bytes counted as one.
inline int32_t TypeOf(const Any& value) { return details::KeyTypeIndex(value.type_index()); }

inline bool IsText(int32_t type) { return type == kTVMFFIStr || type == kTVMFFIBytes; }
/// Strings, bytes and big integers: objects that are nothing but a run of bytes.
inline bool IsByContent(int32_t type) { return IsText(type) || type == kTVMFFIBigInt; }
using tether::IsMapping;
using tether::IsSequence;
inline bool IsContainer(int32_t type) { return IsSequence(type) || IsMapping(type); }

/// Numbers, strings, bytes and shapes: whatever has no identity and no children.
inline bool IsPlain(const Any& value) {
  const int32_t index = value.type_index();
  return index < kTVMFFIStaticObjectBegin || IsByContent(index) || index == kTVMFFIShape;
}

/// The content of a string or of bytes. It may lie inside `value`.
inline std::string_view TextOf(const Any& value) {
  if (IsObject(value)) return ToStringView(CellOf<TVMFFIByteArray>(value));
  return {Raw(value).v_bytes, Raw(value).small_str_len};
}

/// The same, or the words of a big integer.
inline std::string_view ContentOf(const Any& value) {
  if (value.type_index() != kTVMFFIBigInt) return TextOf(value);
  return ToStringView(TVMFFIBigIntGetContentByteArray(&Raw(value)));
}

inline uint64_t HashText(std::string_view text) {
  return details::StableHashBytes(text.data(), text.size());
}

/// The payload that `text`, of at most seven bytes, has in the small form.
inline uint64_t SmallPayload(std::string_view text) {
  uint64_t payload = 0;
  if (!text.empty()) std::memcpy(&payload, text.data(), text.size());
  return payload;
}

/// The payload of a scalar, with one pattern for all NaNs.
inline uint64_t Payload(const Any& value) {
  constexpr uint64_t kQuietNaN = 0x7ff8000000000000;
  const bool is_nan = value.type_index() == kTVMFFIFloat && std::isnan(Raw(value).v_float64);
  return is_nan ? kQuietNaN : Raw(value).v_uint64;
}

/// `lhs` is plain.
TVM_FFI_INLINE bool PlainEqual(const Any& lhs, const Any& rhs) {
  if (lhs.same_as(rhs)) return true;
  const int32_t type = TypeOf(lhs);
  if (type != TypeOf(rhs)) return false;
  if (IsByContent(type)) return ContentOf(lhs) == ContentOf(rhs);
  if (type != kTVMFFIShape) return Payload(lhs) == Payload(rhs);
  const auto& left = CellOf<TVMFFIShapeCell>(lhs);
  const auto& right = CellOf<TVMFFIShapeCell>(rhs);
  return std::equal(left.data, left.data + left.size, right.data, right.data + right.size);
}

inline uint64_t Combine(uint64_t hash, uint64_t next) {
  return details::StableHashCombine(hash, next);
}

/// Folds in the count of some extents, and then each.
inline uint64_t CombineExtents(uint64_t hash, const int64_t* extents, size_t count) {
  hash = Combine(hash, count);
  for (size_t i = 0; i < count; ++i) hash = Combine(hash, static_cast<uint64_t>(extents[i]));
  return hash;
}

inline size_t ContainerSize(const Any& container) {
  return IsSequence(container.type_index()) ? As<SeqBaseObj>(container)->size()
                                            : As<MapBaseObj>(container)->size();
}

/// A new container of the same kind with the same children.
inline Any CopyOfContainer(const Any& container) {
  const int32_t type = container.type_index();
  if (type == kTVMFFIMap) return ObjectRef(MapObj::CopyFrom(As<MapBaseObj>(container)));
  if (type == kTVMFFIDict) return ObjectRef(DictObj::CopyFrom(As<MapBaseObj>(container)));
  const auto size = static_cast<int64_t>(ContainerSize(container));
  return type == kTVMFFIList ? ObjectRef(ListObj::CopyFrom(size, As<SeqBaseObj>(container)))
                             : ObjectRef(ArrayObj::CopyFrom(size, As<ArrayObj>(container)));
}

/// Copies the value under `key` to `*out`, if the Map or Dict has one.
inline bool LookUp(const Any& mapping, const Any& key, Any* out) {
  const auto* map = As<MapBaseObj>(mapping);
  const auto entry = map->find(key);
  if (entry == map->end()) return false;
  *out = entry->second;
  return true;
}

/// An Array of the values in [first, last), which it takes.
inline Any TakeArray(Any* first, Any* last) {
  ObjectPtr<ArrayObj> array = ArrayObj::Empty(last - first);
  for (; first != last; ++first) array->AppendReserved(std::move(*first));
  return ObjectRef(std::move(array));
}

/// A Map of the alternating keys and values in [first, last), which it takes.
inline Any TakeMap(Any* first, Any* last) {
  ObjectPtr<MapObj> map = MapObj::Empty(static_cast<size_t>(last - first) / 2);
  for (; first != last; first += 2) map->Set(std::move(first[0]), std::move(first[1]));
  return ObjectRef(std::move(map));
}

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_VALUE_H_
