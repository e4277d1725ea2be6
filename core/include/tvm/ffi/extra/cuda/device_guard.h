// Makes a device current for one scope, as a launch goes to the current device and not the
// tensor's.
#ifndef TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
#define TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_

#include <tvm/ffi/extra/cuda/base.h>

#include <exception>

namespace tvm {
namespace ffi {

class CUDADeviceGuard {
 public:
  explicit CUDADeviceGuard(int device_index) {
    TVM_FFI_CHECK_CUDA_ERROR(cudaGetDevice(&previous_));
    switched_ = previous_ != device_index;
    if (switched_) TVM_FFI_CHECK_CUDA_ERROR(cudaSetDevice(device_index));
  }
  CUDADeviceGuard(const CUDADeviceGuard&) = delete;
  CUDADeviceGuard& operator=(const CUDADeviceGuard&) = delete;

  // Throws if the device cannot be restored, unless another exception is already on its way: a
  // second one would end the process.
  ~CUDADeviceGuard() noexcept(false) {
    if (!switched_) return;
    const cudaError_t restored = cudaSetDevice(previous_);
    if (std::uncaught_exceptions() == 0) TVM_FFI_CHECK_CUDA_ERROR(restored);
  }

 private:
  int previous_ = 0;
  bool switched_ = false;
};

}  // namespace ffi
}  // namespace tvm

#endif  // TVM_FFI_EXTRA_CUDA_DEVICE_GUARD_H_
