// The native reference counts, for the cases that need no call into the core.
#ifndef TETHER_CYTHON_COUNTS_H_
#define TETHER_CYTHON_COUNTS_H_

#include <tvm/ffi/c_api.h>

#include "interpreter.h"

namespace tether {

constexpr uint64_t kOneWeak = uint64_t{1} << 32;
// One strong reference, and no weak one but that which the strong ones share.
constexpr uint64_t kUnique = kOneWeak + 1;

TETHER_INLINE uint64_t Counts(const TVMFFIObject* object) {
  return __atomic_load_n(&object->combined_ref_count, __ATOMIC_ACQUIRE);
}

TETHER_INLINE uint32_t StrongCount(const TVMFFIObject* object) {
  return static_cast<uint32_t>(Counts(object));
}

TETHER_INLINE void AddCounts(TVMFFIObject* object, uint64_t change) {
  __atomic_fetch_add(&object->combined_ref_count, change, __ATOMIC_ACQ_REL);
}

TETHER_INLINE void Retain(TVMFFIObject* object) { AddCounts(object, 1); }

// Takes a reference to an object whose memory is known to be there, unless none is left.
inline bool TryRetain(TVMFFIObject* object) {
  uint64_t counts = Counts(object);
  while (static_cast<uint32_t>(counts) != 0) {
    if (__atomic_compare_exchange_n(&object->combined_ref_count, &counts, counts + 1, true,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      return true;
    }
  }
  return false;
}

TETHER_INLINE void ReleaseValue(const TVMFFIAny* value) {
  if (value->type_index >= kTVMFFIStaticObjectBegin) TVMFFIObjectDecRef(value->v_obj);
}

TETHER_INLINE void SetValue(TVMFFIAny* out, int32_t type_index, int64_t payload) {
  out->type_index = type_index;
  out->zero_padding = 0;
  out->v_int64 = payload;
}

TETHER_INLINE void SetObject(TVMFFIAny* out, TVMFFIObject* object) {
  out->type_index = object->type_index;
  out->zero_padding = 0;
  out->v_obj = object;
}

// Whether the type `index` is `base` or derives from it.
TETHER_INLINE bool Derives(int32_t index, const TVMFFITypeInfo* base) {
  if (TETHER_LIKELY(index == base->type_index)) return true;
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(index);
  return type->type_depth > base->type_depth && type->type_ancestors[base->type_depth] == base;
}

// Null if the type has none. As TypeAttrEntry of any.h, for the binding has only the C header.
inline const TVMFFIAny* TypeAttr(const TVMFFITypeAttrColumn* column, int32_t type_index) {
  if (column == nullptr) return nullptr;
  const int64_t row = int64_t{type_index} - column->begin_index;
  if (row < 0 || row >= __atomic_load_n(&column->size, __ATOMIC_ACQUIRE)) return nullptr;
  const TVMFFIAny* entry = __atomic_load_n(&column->data, __ATOMIC_ACQUIRE) + row;
  return __atomic_load_n(&entry->type_index, __ATOMIC_ACQUIRE) != kTVMFFINone ? entry : nullptr;
}

}  // namespace tether

#endif  // TETHER_CYTHON_COUNTS_H_
