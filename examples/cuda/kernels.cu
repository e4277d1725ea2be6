// CUDA kernels that know no framework: the stream and the result's memory come from the caller.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/cuda/device_guard.h>
#include <tvm/ffi/function.h>

namespace ffi = tvm::ffi;
using ffi::reflection::arg;

using Input = ffi::TensorOf<const float, 1, ffi::Contiguous, ffi::OnCUDA>;
using Output = ffi::TensorOf<float, 1, ffi::Contiguous, ffi::OnCUDA>;

__global__ void AddKernel(const float* x, const float* y, float* out, int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[i] + y[i];
}

void AddInto(Input x, Input y, Output out) {
  const int64_t n = x.size(0);
  const int device = x.device().device_id;
  TVM_FFI_CHECK(y.size(0) == n && out.size(0) == n, ValueError) << "the lengths differ";
  TVM_FFI_CHECK(y.device().device_id == device && out.device().device_id == device, ValueError)
      << "the devices differ";
  if (n == 0) return;
  const ffi::CUDADeviceGuard guard(device);
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(x.device().device_type, device));
  AddKernel<<<(n + 255) / 256, 256, 0, stream>>>(x.data(), y.data(), out.data(), n);
  TVM_FFI_CHECK_CUDA_ERROR(cudaGetLastError());
}

ffi::Tensor Add(Input x, Input y) {
  auto out = ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  AddInto(x, y, out);
  return out;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_into, AddInto, arg("x"), arg("y"), arg("out"), "out = x + y");
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add, arg("x"), arg("y"), "Return x + y.");
