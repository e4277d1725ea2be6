#include <tvm/ffi/tvm_ffi.h>
using namespace tvm::ffi;
using reflection::arg;

void Axpy(TensorOf<const float, 1> x, TensorOf<float, 1> y, double a) {
  TVM_FFI_CHECK(x.size(0) == y.size(0), ValueError) << "x and y differ in length";
  for (int64_t i = 0; i < x.size(0); ++i) y(i) += static_cast<float>(a) * x(i);
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(axpy, Axpy, arg("x"), arg("y"), arg("a") = 2.0, "Add a * x to y.");
