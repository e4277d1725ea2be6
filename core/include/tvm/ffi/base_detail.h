// The name that the reference gives this header from 0.1.15 on.
#ifndef TVM_FFI_BASE_DETAIL_H_
#define TVM_FFI_BASE_DETAIL_H_

#include <tvm/ffi/base_details.h>

#endif  // TVM_FFI_BASE_DETAIL_H_
