// Questions about a DLTensor's layout, as free functions and as the methods that Tensor and
// TensorView share. Strides count elements; byte_offset is not part of the data pointer.
#ifndef TVM_FFI_CONTAINER_TENSOR_LAYOUT_H_
#define TVM_FFI_CONTAINER_TENSOR_LAYOUT_H_

#include <tvm/ffi/container/shape.h>

namespace tvm::ffi {

// Whether the device's data pointer is an address, rather than a handle.
inline bool IsDirectAddressDevice(const DLDevice& device) {
  DLDeviceType type = device.device_type;
  return type == kDLCPU || type == kDLCUDA || type == kDLCUDAHost || type == kDLCUDAManaged ||
         type == kDLROCM || type == kDLROCMHost || type == kDLOneAPI;
}

namespace details {

inline ShapeView ShapeOf(const DLTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

// `ndim` is apart so that a caller who knows it at compile time gets the loop unrolled.
TVM_FFI_INLINE bool IsRowMajor(const DLTensor& tensor, int32_t ndim) {
  if (tensor.strides == nullptr) return true;
  bool compact = true;
  uint64_t expected = 1;
  for (int32_t i = ndim; i-- > 0;) {
    if (tensor.shape[i] == 0) return true;
    compact &= tensor.shape[i] == 1 || static_cast<uint64_t>(tensor.strides[i]) == expected;
    expected *= static_cast<uint64_t>(tensor.shape[i]);
  }
  return compact;
}

}  // namespace details

// Row-major without gaps. The stride of an extent of 1 is ignored, and an empty tensor passes.
inline bool IsContiguous(const DLTensor& tensor) {
  return details::IsRowMajor(tensor, tensor.ndim);
}

inline bool IsAligned(const DLTensor& tensor, size_t alignment) {
  uint64_t base =
      IsDirectAddressDevice(tensor.device) ? reinterpret_cast<uintptr_t>(tensor.data) : 0;
  return alignment == 0 || (base + tensor.byte_offset) % alignment == 0;
}

// In bytes, with sub-byte elements packed.
inline size_t GetDataSize(size_t numel, DLDataType dtype) {
  return (numel * dtype.bits * dtype.lanes + 7) / 8;
}
inline size_t GetDataSize(const DLTensor& tensor) {
  return GetDataSize(static_cast<size_t>(details::ShapeOf(tensor).Product()), tensor.dtype);
}

namespace details {

inline void CheckOneStridePerAxis(ShapeView shape, ShapeView strides) {
  if (shape.size() != strides.size()) {
    TVM_FFI_THROW(ValueError) << "A shape of " << shape.size() << " dimensions needs as many "
                              << "strides, but got " << strides.size();
  }
}

// A descriptor with no data and no strides, which borrows `shape`.
inline DLTensor TensorPrototype(ShapeView shape, DLDataType dtype, DLDevice device) {
  for (int64_t extent : shape) {
    if (extent < 0)
      TVM_FFI_THROW(ValueError) << "Shape " << Shape(shape) << " has a negative extent";
  }
  auto* extents = const_cast<int64_t*>(shape.data());
  return {nullptr, device, static_cast<int32_t>(shape.size()), dtype, extents, nullptr, 0};
}

// Another layout over the memory of `source`, which borrows `shape` and `strides`.
inline DLTensor Restrided(const DLTensor& source, ShapeView shape, ShapeView strides,
                          int64_t element_offset) {
  CheckOneStridePerAxis(shape, strides);
  uint64_t bits = static_cast<uint64_t>(element_offset) * source.dtype.bits * source.dtype.lanes;
  if (element_offset < 0 || bits % 8 != 0) {
    TVM_FFI_THROW(ValueError) << "The element offset must be a whole, non-negative number of "
                              << "bytes, but got " << element_offset << " elements";
  }
  DLTensor view = TensorPrototype(shape, source.dtype, source.device);
  view.strides = const_cast<int64_t*>(strides.data());
  view.data = source.data;
  view.byte_offset = source.byte_offset + bits / 8;
  if (IsDirectAddressDevice(view.device)) {
    view.data = static_cast<char*>(view.data) + std::exchange(view.byte_offset, 0);
  }
  return view;
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowBadAxis(int64_t axis, int32_t ndim) {
  TVM_FFI_THROW(IndexError) << "Index " << axis << " out of bounds for tensor with " << ndim
                            << " dimensions";
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowNoStrides() {
  TVM_FFI_THROW(InternalError) << "The tensor has no strides";
}

// The reading interface of a Self whose `operator->` leads to a DLTensor.
template <typename Self>
class TensorAccess {
 public:
  // Without byte_offset.
  void* data_ptr() const { return Layout().data; }
  uint64_t byte_offset() const { return Layout().byte_offset; }
  DLDevice device() const { return Layout().device; }
  DLDataType dtype() const { return Layout().dtype; }
  int32_t ndim() const { return Layout().ndim; }
  int32_t dim() const { return ndim(); }
  ShapeView shape() const { return ShapeOf(Layout()); }
  ShapeView sizes() const { return shape(); }
  ShapeView strides() const {
    if (Layout().strides == nullptr && ndim() != 0) ThrowNoStrides();
    return {Layout().strides, static_cast<size_t>(ndim())};
  }
  // A negative axis counts from the end.
  int64_t size(int64_t axis) const { return shape()[Axis(axis)]; }
  int64_t stride(int64_t axis) const { return strides()[Axis(axis)]; }
  int64_t numel() const { return shape().Product(); }
  bool IsContiguous() const { return ffi::IsContiguous(Layout()); }
  bool is_contiguous() const { return IsContiguous(); }

 private:
  const DLTensor& Layout() const { return *static_cast<const Self*>(this)->operator->(); }
  size_t Axis(int64_t axis) const {
    if (axis < -ndim() || axis >= ndim()) ThrowBadAxis(axis, ndim());
    return static_cast<size_t>(axis < 0 ? axis + ndim() : axis);
  }
};

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_TENSOR_LAYOUT_H_
