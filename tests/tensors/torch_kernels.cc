// Kernels with each kind of signature that torch_op has to translate.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/stl.h>
#include <tvm/ffi/function.h>

#include <limits>

using namespace tvm::ffi;
using reflection::arg;

namespace {

using Input = TensorOf<const float, 1>;
using Output = TensorOf<float, 1>;

void Axpy(Input x, Output y, double a) {
  TVM_FFI_CHECK_EQ(x.size(0), y.size(0), ValueError) << "the lengths differ";
  for (int64_t i = 0; i < x.size(0); ++i) y(i) += static_cast<float>(a) * x(i);
}

void Undeclared(TensorView x, TensorView y) { Axpy(x, y, 1); }

Tensor Clamp(Input x, const Optional<TensorView>& bias, double limit) {
  Tensor result = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  const Output y(result);
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = static_cast<float>(std::min<double>(x(i), limit));
  if (bias.has_value()) Axpy(bias.value(), y, 1);
  return result;
}

Tuple<Tensor, Tensor> Split(Input x) {
  return Tuple<Tensor, Tensor>(Clamp(x, std::nullopt, 1), Clamp(x, std::nullopt, 2));
}

void Spread(Input x, const Array<Tensor>& outputs) {
  for (const Tensor& y : outputs) Axpy(x, y, 1);
}

void Describe(Output out, DLDataType dtype, DLDevice device, const String& mode,
              const Array<int64_t>& sizes, bool flag) {
  out(0) = dtype.bits;
  out(1) = device.device_type;
  out(2) = static_cast<float>(mode.size());
  out(3) = static_cast<float>(sizes.back());
  out(4) = flag;
}

double Total(const std::vector<Input>& parts) {
  double sum = 0;
  for (const Input& x : parts) {
    for (int64_t i = 0; i < x.size(0); ++i) sum += x(i);
  }
  return sum;
}

void FillAll(const std::vector<Output>& parts) {
  for (const Output& y : parts) y(0) = 7;
}

// Its memory is not torch's.
Tensor Constant(Input /*x*/) {
  struct Static {
    void AllocData(DLTensor* tensor) const { tensor->data = numbers; }
    void FreeData(DLTensor* /*tensor*/) const {}
    float* numbers;
  };
  static float numbers[] = {4, 5};
  return Tensor::FromNDAlloc(Static{numbers}, {2}, {kDLFloat, 32, 1}, {kDLCPU, 0});
}

Tensor Identity(Tensor x) { return x; }
Any Anything(Input /*x*/) { return 1; }
void Apply(const Function& f) { f(); }

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(axpy, Axpy, arg("x"), arg("y"), arg("a") = 2.0, "Add a times x.");
TVM_FFI_DLL_EXPORT_TYPED_FUNC(undeclared, Undeclared);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(clamp, Clamp, arg("x"), arg("bias") = std::nullopt,
                              arg("limit") = std::numeric_limits<double>::infinity());
TVM_FFI_DLL_EXPORT_TYPED_FUNC(split, Split, arg("in"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(spread, Spread, arg("x"), arg("outputs"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(describe, Describe, arg("out"),
                              arg("dtype") = DLDataType{kDLFloat, 16, 1},
                              arg("device") = DLDevice{kDLCPU, 0}, arg("mode") = "a\") -> (",
                              arg("sizes") = Array<int64_t>{2, 3}, arg("flag") = true);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(identity, Identity, arg("x"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply, Apply, arg("f"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(anything, Anything, arg("x"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(total, Total, arg("parts"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fill_all, FillAll, arg("parts"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(constant, Constant, arg("x"));
