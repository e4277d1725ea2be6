// Launches a kernel from a cubin that is linked in. This file needs a C++ compiler, not nvcc.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
#include <tvm/ffi/extra/cuda/device_guard.h>
#include <tvm/ffi/function.h>

namespace ffi = tvm::ffi;
using ffi::reflection::arg;

TVM_FFI_EMBED_CUBIN(kernels);

void Scale(ffi::TensorOf<float, 1, ffi::Contiguous, ffi::OnCUDA> x, float factor) {
  float* data = x.data();
  int64_t n = x.size(0);
  if (n == 0) return;
  const DLDevice device = x.device();
  const ffi::CUDADeviceGuard guard(device.device_id);
  static const auto kernel = TVM_FFI_EMBED_CUBIN_GET_KERNEL(kernels, "scale");
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(device.device_type, device.device_id));
  void* args[] = {static_cast<void*>(&data), &factor, &n};
  const ffi::dim3 grid(static_cast<unsigned>((n + 255) / 256));
  TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(kernel.Launch(args, grid, ffi::dim3(256), stream));
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(scale, Scale, arg("x"), arg("factor"), "Multiply x in place.");
