// tvm_ffi::dtype_trait<T>::value is the DLDataType of the C++ element type T.
// The CUDA and HIP types are only declared here, so neither toolkit has to be installed.
#ifndef TVM_FFI_EXTRA_DTYPE_H_
#define TVM_FFI_EXTRA_DTYPE_H_

#include <dlpack/dlpack.h>

#include <cstdint>

namespace tvm_ffi {

template <typename T>
struct dtype_trait {};

template <typename T>
struct dtype_trait<const T> : dtype_trait<T> {};

}  // namespace tvm_ffi

// Its place from 0.1.15 on. A specialisation under either name is seen under this one.
namespace tvm::ffi {

template <typename T>
struct dtype_trait : ::tvm_ffi::dtype_trait<T> {};

template <typename T>
struct dtype_trait<const T> : dtype_trait<T> {};

}  // namespace tvm::ffi

#define TVM_FFI_DTYPE_OF_(Type, code, bits, lanes)        \
  template <>                                             \
  struct tvm_ffi::dtype_trait<Type> {                     \
    static constexpr DLDataType value{code, bits, lanes}; \
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define TVM_FFI_DTYPE_OF_INTEGERS_(Type)                       \
  TVM_FFI_DTYPE_OF_(signed Type, kDLInt, sizeof(Type) * 8, 1); \
  TVM_FFI_DTYPE_OF_(unsigned Type, kDLUInt, sizeof(Type) * 8, 1)
// NOLINTEND(bugprone-macro-parentheses)

#define TVM_FFI_DTYPE_OF_STRUCT_(Type, code, bits, lanes) \
  struct Type;                                            \
  TVM_FFI_DTYPE_OF_(Type, code, bits, lanes)

TVM_FFI_DTYPE_OF_INTEGERS_(char);
TVM_FFI_DTYPE_OF_INTEGERS_(short);
TVM_FFI_DTYPE_OF_INTEGERS_(int);
TVM_FFI_DTYPE_OF_INTEGERS_(long);
TVM_FFI_DTYPE_OF_INTEGERS_(long long);
TVM_FFI_DTYPE_OF_(float, kDLFloat, 32, 1);
TVM_FFI_DTYPE_OF_(double, kDLFloat, 64, 1);
TVM_FFI_DTYPE_OF_(bool, kDLBool, 8, 1);

TVM_FFI_DTYPE_OF_STRUCT_(__half, kDLFloat, 16, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_bfloat16, kDLBfloat, 16, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_fp8_e4m3, kDLFloat8_e4m3fn, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_fp8_e5m2, kDLFloat8_e5m2, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_fp8_e8m0, kDLFloat8_e8m0fnu, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_fp4_e2m1, kDLFloat4_e2m1fn, 4, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__nv_fp4x2_e2m1, kDLFloat4_e2m1fn, 4, 2);

TVM_FFI_DTYPE_OF_STRUCT_(__hip_bfloat16, kDLBfloat, 16, 1);
TVM_FFI_DTYPE_OF_STRUCT_(hip_bfloat16, kDLBfloat, 16, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp8_e4m3, kDLFloat8_e4m3fn, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp8_e4m3_fnuz, kDLFloat8_e4m3fnuz, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp8_e5m2, kDLFloat8_e5m2, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp8_e5m2_fnuz, kDLFloat8_e5m2fnuz, 8, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp4_e2m1, kDLFloat4_e2m1fn, 4, 1);
TVM_FFI_DTYPE_OF_STRUCT_(__hip_fp4x2_e2m1, kDLFloat4_e2m1fn, 4, 2);

#undef TVM_FFI_DTYPE_OF_STRUCT_
#undef TVM_FFI_DTYPE_OF_INTEGERS_
#undef TVM_FFI_DTYPE_OF_

#endif  // TVM_FFI_EXTRA_DTYPE_H_
