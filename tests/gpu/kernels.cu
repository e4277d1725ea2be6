// Kernels that make a wrong stream or a freed tensor show in their results.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/cuda/device_guard.h>
#include <tvm/ffi/kernel.h>

namespace ffi = tvm::ffi;

namespace {

using Vector = ffi::TensorOf<float, 1, ffi::Contiguous, ffi::OnCUDA>;

// Work on any other stream overtakes this.
__device__ void Dawdle() {
  const long long start = clock64();
  while (clock64() - start < 100'000'000) {
  }
}

__global__ void SlowFillKernel(float* x, int64_t n, float value) {
  Dawdle();
  for (int64_t i = 0; i < n; ++i) x[i] = value;
}

// It reads early and writes late, so that it shows a missing wait on either side.
__global__ void SlowCopyKernel(const float* x, float* y) {
  const float value = static_cast<const volatile float*>(x)[threadIdx.x];
  Dawdle();
  y[threadIdx.x] = value;
}

cudaStream_t StreamOf(DLDevice device) {
  return static_cast<cudaStream_t>(TVMFFIEnvGetStream(device.device_type, device.device_id));
}

void SlowFill(Vector x, float value) {
  const ffi::CUDADeviceGuard guard(x.device().device_id);
  SlowFillKernel<<<1, 1, 0, StreamOf(x.device())>>>(x.data(), x.size(0), value);
  TVM_FFI_CHECK_CUDA_ERROR(cudaGetLastError());
}

void SlowCopy(ffi::TensorOf<const float, 1, ffi::Contiguous> x, Vector y) {
  const ffi::CUDADeviceGuard guard(x.device().device_id);
  SlowCopyKernel<<<1, 64, 0, StreamOf(x.device())>>>(x.data(), y.data());
  TVM_FFI_CHECK_CUDA_ERROR(cudaGetLastError());
}

ffi::Tensor SlowFull(ffi::TensorView like, float value) {
  auto out =
      ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, like.shape(), like.dtype(), like.device());
  SlowFill(out, value);
  return out;
}

int64_t Stream(const ffi::Array<ffi::Tensor>& tensors, bool fail) {
  TVM_FFI_CHECK(!fail, ValueError) << "asked to fail";
  return reinterpret_cast<int64_t>(StreamOf(tensors[0].device()));
}

ffi::Any kept;

ffi::Any SwapKept(ffi::Any value) { return std::exchange(kept, value); }

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(slow_fill, SlowFill);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(slow_full, SlowFull);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(slow_copy, SlowCopy, ffi::reflection::arg("x").shape("64"),
                              ffi::reflection::out("y").shape("64"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(stream, Stream);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(swap_kept, SwapKept);
