// Objects for the values that the ABI has no place for, and that a host has types of its own for.
#ifndef TVM_FFI_DETAILS_BOXED_H_
#define TVM_FFI_DETAILS_BOXED_H_

#include <tvm/ffi/object.h>

namespace tvm::ffi::details {

struct ComplexObj : Object {
  double real = 0, imag = 0;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.Complex", ComplexObj, Object);
};

// `nanoseconds` is from 0 to 999,999,999, here and below.
struct DurationObj : Object {
  int64_t seconds = 0, nanoseconds = 0;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.Duration", DurationObj, Object);
};

// Since the Unix epoch.
struct TimePointObj : Object {
  int64_t seconds = 0, nanoseconds = 0;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.TimePoint", TimePointObj, Object);
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_BOXED_H_
