// A tiny three-tensor launch, written so that it compiles against the reference's headers too.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

using tvm::ffi::TensorView;

__global__ void AddKernel(const float* x, const float* y, float* out) {
  out[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x];
}

void AddRepeatedly(TensorView x, TensorView y, TensorView out, int64_t times) {
  auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id));
  const auto n = static_cast<unsigned>(x.size(0));
  for (int64_t i = 0; i < times; ++i) {
    AddKernel<<<1, n, 0, stream>>>(static_cast<float*>(x.data_ptr()),
                                   static_cast<float*>(y.data_ptr()),
                                   static_cast<float*>(out.data_ptr()));
  }
}

void Add(TensorView x, TensorView y, TensorView out) { AddRepeatedly(x, y, out, 1); }

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_repeatedly, AddRepeatedly);

#if __has_include(<tvm/ffi/kernel.h>)
#include <tvm/ffi/kernel.h>

using tvm::ffi::TensorOf, tvm::ffi::reflection::arg, tvm::ffi::reflection::out;

void Sum(TensorOf<const float, 1> x, TensorOf<const float, 1> y, TensorOf<float, 1> z) {
  Add(x, y, z);
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sum, Sum, arg("x").shape("n"), arg("y").shape("n"),
                              out("z").shape("n"));
#endif
