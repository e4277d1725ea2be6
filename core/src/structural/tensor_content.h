// Tensors as values: a shape, a dtype, and their elements in row-major order.
#ifndef TETHER_STRUCTURAL_TENSOR_CONTENT_H_
#define TETHER_STRUCTURAL_TENSOR_CONTENT_H_

#include <string>
#include <string_view>

#include "structural/value.h"

namespace tvm::ffi::graph {

inline bool IsOnCPU(const DLTensor& tensor) { return tensor.device.device_type == kDLCPU; }

/// The elements' bytes, in place if the tensor is contiguous and else gathered into `*scratch`.
/// Throws RuntimeError unless the tensor is on the CPU.
std::string_view TensorBytes(const DLTensor& tensor, std::string* scratch);

bool HaveSameShapeAndType(const DLTensor& lhs, const DLTensor& rhs);
bool HaveSameBytes(DLTensor lhs, DLTensor rhs);
uint64_t CombineShapeAndType(uint64_t hash, const DLTensor& tensor);

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_TENSOR_CONTENT_H_
