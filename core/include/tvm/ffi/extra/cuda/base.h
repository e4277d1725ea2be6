// What all CUDA helpers share: launch extents, and the check that turns a status into an Error.
// Only clients include these headers; the core never links CUDA.
#ifndef TVM_FFI_EXTRA_CUDA_BASE_H_
#define TVM_FFI_EXTRA_CUDA_BASE_H_

#include <cuda_runtime.h>
#include <tvm/ffi/error.h>

namespace tvm {
namespace ffi {

// Extents of a grid or a block. Unlike CUDA's, a lone number does not convert to it.
struct dim3 {
  unsigned int x = 1;
  unsigned int y = 1;
  unsigned int z = 1;

  constexpr dim3() = default;
  constexpr explicit dim3(unsigned int x_) : x(x_) {}
  constexpr dim3(unsigned int x_, unsigned int y_, unsigned int z_ = 1) : x(x_), y(y_), z(z_) {}
};

namespace details {

// The runtime and the driver number these failures alike.
inline const char* CudaAdvice(int code) {
  switch (code) {
    case cudaErrorStubLibrary:
    case cudaErrorInsufficientDriver:
      return ". Install an NVIDIA driver that is at least as new as the CUDA toolkit";
    case cudaErrorNoDevice:
      return ". Check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorNoKernelImageForDevice:
      return ". Compile for this GPU; the JIT reads TVM_FFI_CUDA_ARCH_LIST";
    default:
      return "";
  }
}

}  // namespace details
}  // namespace ffi
}  // namespace tvm

// Throws RuntimeError unless the runtime call `call` succeeds.
#define TVM_FFI_CHECK_CUDA_ERROR(call)                                                          \
  do {                                                                                          \
    const cudaError_t tvm_ffi_status = (call);                                                  \
    if (tvm_ffi_status != cudaSuccess) {                                                        \
      TVM_FFI_THROW(RuntimeError) << "CUDA Runtime Error: " << cudaGetErrorName(tvm_ffi_status) \
                                  << " (" << static_cast<int>(tvm_ffi_status)                   \
                                  << "): " << cudaGetErrorString(tvm_ffi_status)                \
                                  << ::tvm::ffi::details::CudaAdvice(tvm_ffi_status);           \
    }                                                                                           \
  } while (0)

#endif  // TVM_FFI_EXTRA_CUDA_BASE_H_
