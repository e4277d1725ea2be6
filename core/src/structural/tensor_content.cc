// Reads the elements of a tensor in any layout, and makes the tensors that a host copies them into.
#include "structural/tensor_content.h"

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <algorithm>
#include <vector>

#include "runtime/builtin.h"

namespace tvm::ffi::graph {

std::string_view TensorBytes(const DLTensor& tensor, std::string* scratch) {
  if (!IsOnCPU(tensor)) {
    TVM_FFI_THROW(RuntimeError) << "Only the content of a CPU tensor can be read; copy this one "
                                   "to the CPU, or skip tensor content";
  }
  if (std::count(tensor.shape, tensor.shape + tensor.ndim, 0) != 0) return {};
  // A broadcast tensor can stand for more elements than any memory has.
  const int64_t bits = int64_t{tensor.dtype.bits} * tensor.dtype.lanes;
  int64_t all_bits = bits;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (__builtin_mul_overflow(all_bits, tensor.shape[axis], &all_bits)) {
      TVM_FFI_THROW(MemoryError) << "This tensor has too many elements for its content to be read";
    }
  }
  const size_t size = GetDataSize(tensor);
  if (size == 0) return {};
  const char* element = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  if (IsContiguous(tensor)) return {element, size};
  if (bits % 8 != 0) {
    TVM_FFI_THROW(RuntimeError) << "The content of a sub-byte tensor can be read only if it is "
                                   "contiguous";
  }
  const int64_t width = bits / 8;
  std::vector<int64_t> index(tensor.ndim);
  scratch->reserve(size);
  while (scratch->size() < size) {
    scratch->append(element, width);
    for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
      if (++index[axis] < tensor.shape[axis]) {
        element += tensor.strides[axis] * width;
        break;
      }
      element -= (std::exchange(index[axis], 0) - 1) * tensor.strides[axis] * width;
    }
  }
  return *scratch;
}

bool HaveSameShapeAndType(const DLTensor& lhs, const DLTensor& rhs) {
  return lhs.dtype == rhs.dtype &&
         std::equal(lhs.shape, lhs.shape + lhs.ndim, rhs.shape, rhs.shape + rhs.ndim);
}

bool HaveSameBytes(DLTensor lhs, DLTensor rhs) {
  // Along an axis on which both repeat themselves, the first place says it all.
  std::vector<int64_t> shape(lhs.shape, lhs.shape + lhs.ndim);
  for (int axis = 0; axis < lhs.ndim; ++axis) {
    if (lhs.strides[axis] == 0 && rhs.strides[axis] == 0)
      shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  lhs.shape = rhs.shape = shape.data();
  std::string left;
  std::string right;
  return TensorBytes(lhs, &left) == TensorBytes(rhs, &right);
}

uint64_t CombineShapeAndType(uint64_t hash, const DLTensor& tensor) {
  return Combine(CombineExtents(hash, tensor.shape, tensor.ndim), Payload(Any(tensor.dtype)));
}

namespace {

Tensor AllocateOnCPU(const Shape& shape, DLDataType dtype) {
  return Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, shape, dtype, {kDLCPU, 0});
}

Tensor CompactCopy(TensorView source) {
  std::string scratch;
  const std::string_view bytes = TensorBytes(*source.operator->(), &scratch);
  Tensor copy = AllocateOnCPU(Shape(source->shape, source->shape + source->ndim), source->dtype);
  bytes.copy(static_cast<char*>(copy.data_ptr()) + copy.byte_offset(), bytes.size());
  return copy;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.TensorAllocateOnCPU", AllocateOnCPU);
  details::DefBuiltin("ffi.TensorAllocateOnHost", AllocateOnCPU);  // its name in 0.1.14
  details::DefBuiltin("ffi.TensorCompactCopy", CompactCopy);
}

}  // namespace tvm::ffi::graph
