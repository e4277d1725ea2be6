// Copying, printing, hashing and ordering by value, for any reflected object. A field takes part
// unless one of its traits says otherwise; a type's `__ffi_repr__`, `__ffi_hash__`, `__ffi_eq__`
// and
// `__ffi_compare__` take the place of its fields. Including this header adds `<<` for all of them.
#ifndef TVM_FFI_EXTRA_DATACLASS_H_
#define TVM_FFI_EXTRA_DATACLASS_H_

#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/details/core_call.h>
#include <tvm/ffi/optional.h>

#include <ostream>

namespace tvm::ffi {

/// Keeps sharing and cycles. Strings, bytes, shapes, enum members, functions and modules are shared
/// with the original; any other object must be copy-constructible.
inline Any DeepCopy(const Any& value) { return TVM_FFI_CORE_FUNCTION_("ffi.DeepCopy")(value); }

inline String ReprPrint(const Any& value) {
  return TVM_FFI_CORE_FUNCTION_("ffi.ReprPrint")(value).cast<String>();
}

/// Equal for values that RecursiveEq finds equal, within one process.
inline int64_t RecursiveHash(const Any& value) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveHash")(value).cast<int64_t>();
}

inline bool RecursiveEq(const Any& lhs, const Any& rhs) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveEq")(lhs, rhs).cast<bool>();
}

// The order is lexicographic, with None first. Mixed types, NaN and unequal maps are a TypeError.

inline bool RecursiveLt(const Any& lhs, const Any& rhs) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveLt")(lhs, rhs).cast<bool>();
}
inline bool RecursiveLe(const Any& lhs, const Any& rhs) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveLe")(lhs, rhs).cast<bool>();
}
inline bool RecursiveGt(const Any& lhs, const Any& rhs) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveGt")(lhs, rhs).cast<bool>();
}
inline bool RecursiveGe(const Any& lhs, const Any& rhs) {
  return TVM_FFI_CORE_FUNCTION_("ffi.RecursiveGe")(lhs, rhs).cast<bool>();
}

inline std::ostream& operator<<(std::ostream& out, const Any& value) {
  return out << ReprPrint(value);
}

inline std::ostream& operator<<(std::ostream& out, const ObjectRef& value) {
  return out << ReprPrint(value);
}

template <typename... Alternatives>
std::ostream& operator<<(std::ostream& out, const Variant<Alternatives...>& value) {
  return out << ReprPrint(value);
}

template <typename T>
std::ostream& operator<<(std::ostream& out, const Optional<T>& value) {
  return out << ReprPrint(value);
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_DATACLASS_H_
