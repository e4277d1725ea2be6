// A kernel that allocates its result. Python gets a torch tensor for a torch tensor; a program
// without a framework gets memory from the heap.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

namespace ffi = tvm::ffi;
using ffi::reflection::arg;

static ffi::Tensor Cumsum(ffi::TensorOf<const float, 1, ffi::OnCPU> x) {
  auto sums = ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  auto* out = static_cast<float*>(sums.data_ptr());
  float total = 0;
  for (int64_t i = 0; i < x.size(0); ++i) out[i] = total += x(i);
  return sums;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(cumsum, Cumsum, arg("x"), "The running totals of x.");
