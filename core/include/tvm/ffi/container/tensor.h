// Everything about tensors: Tensor and TensorView, and the checked parameter type TensorOf.
#ifndef TVM_FFI_CONTAINER_TENSOR_H_
#define TVM_FFI_CONTAINER_TENSOR_H_

#include <tvm/ffi/container/tensor_base.h>
#include <tvm/ffi/container/tensor_of.h>

// Kernel sources count on this header for these.
#include <array>
#include <limits>
#include <memory>
#include <stdexcept>
#include <tuple>

#endif  // TVM_FFI_CONTAINER_TENSOR_H_
