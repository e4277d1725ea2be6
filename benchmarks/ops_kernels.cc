// One addition of 4 x 4 tensors, exported in each way that benchmarks/ops.py compares.
#include <tvm/ffi/kernel.h>

using namespace tvm::ffi;
using reflection::arg, reflection::hold_gil, reflection::out;

namespace {

using Input = TensorOf<const float, 2, Contiguous>;
using Output = TensorOf<float, 2, Contiguous>;

void Add(Input x, Input y, Output z) {
  for (int64_t i = 0, n = x.size(0) * x.size(1); i < n; ++i)
    z.data()[i] = x.data()[i] + y.data()[i];
}

void AddGrad(Input grad_z, Output grad_x, Output grad_y) {
  std::copy_n(grad_z.data(), grad_z.numel(), grad_x.data());
  std::copy_n(grad_z.data(), grad_z.numel(), grad_y.data());
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add, arg("x").shape("n d"), arg("y").shape("n d"),
                              out("z").shape("n d"), hold_gil());
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_grad, AddGrad, arg("grad_z").shape("n d"),
                              out("grad_x").shape("n d"), out("grad_y").shape("n d"), hold_gil());
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_checked, Add, arg("x").shape("n d"), arg("y").shape("n d"),
                              arg("z").shape("n d"), hold_gil());
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_into, Add, arg("x"), arg("y"), arg("z"), hold_gil());

// Calls `f(x, y, z)` from C++, so that nothing but the export's own checks is timed.
static void Repeat(const Function& f, int64_t count, TensorView x, TensorView y, TensorView z) {
  for (int64_t i = 0; i < count; ++i) f(x, y, z);
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(repeat, Repeat);
