// Comparing, classifying and printing DLDataType. The operators are global, as the type is.
#ifndef TVM_FFI_DTYPE_H_
#define TVM_FFI_DTYPE_H_

#include <tvm/ffi/details/dtype_traits.h>
#include <tvm/ffi/function.h>

#include <ostream>
#include <string>

namespace tvm::ffi {

// Codes from here up belong to custom types, which are named through registered functions.
enum DLExtDataTypeCode { kDLExtCustomBegin = 129 };

inline bool DTypeIsFloat(DLDataType dtype) {
  return dtype.code == kDLFloat || dtype.code == kDLBfloat ||
         (dtype.code >= kDLFloat8_e3m4 && dtype.code <= kDLFloat4_e2m1fn);
}

inline bool DTypeIsInt(DLDataType dtype) { return dtype.code == kDLInt || dtype.code == kDLUInt; }

inline bool DTypeIsBool(DLDataType dtype) { return dtype.code == kDLBool; }

// The short spelling: i32, u8, bf16, f8_e4m3fn, f32x4, bool, void, handle.
inline std::string DTypeAbbrev(DLDataType dtype) {
  std::string text = DLDataTypeToString(dtype);
  if (text.empty()) return "void";
  for (const std::string_view family : {"int", "uint", "float", "bfloat"}) {
    const size_t kept = family == "bfloat" ? 2 : 1;
    if (text.rfind(family, 0) == 0) return text.erase(kept, family.size() - kept);
  }
  return text;
}

}  // namespace tvm::ffi

constexpr bool operator==(const DLDataType& a, const DLDataType& b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

constexpr bool operator!=(const DLDataType& a, const DLDataType& b) { return !(a == b); }

inline std::ostream& operator<<(std::ostream& out, DLDataType dtype) {
  return out << tvm::ffi::DLDataTypeToString(dtype);
}

#endif  // TVM_FFI_DTYPE_H_
