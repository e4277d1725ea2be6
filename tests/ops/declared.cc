// Declared kernels with each form of shape, dtype and parameter.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/kernel.h>

#include <complex>

using namespace tvm::ffi;
using reflection::arg, reflection::dtypes, reflection::out;

namespace {

using Vector = TensorOf<const float, 1>;

template <typename T>
void Affine(TensorOf<const T, 2> x, TensorOf<const T, 1> w, TensorOf<T, 2> y,
            const Optional<TensorOf<const T, 1>>& bias, double gain) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) {
      y(i, j) = x(i, j) * w(j) * static_cast<T>(gain) + (bias.has_value() ? bias.value()(j) : T(0));
    }
  }
}

// Sums windows of `width` elements that lie `step` apart.
void Windows(Vector x, int64_t width, TensorOf<float, 1> sums, int step) {
  for (int64_t i = 0; i < sums.size(0); ++i) {
    sums(i) = 0;
    for (int64_t j = 0; j < width; ++j) sums(i) += x(i * step + j);
  }
}

void AddProduct(Vector a, Vector b, TensorOf<float, 1> total) {
  for (int64_t i = 0; i < a.size(0); ++i) total(i) += a(i) * b(i);
}

void AddAndSquare(TensorOf<float, 1> total, Vector x, TensorOf<float, 1> y) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    total(i) += x(i);
    y(i) = total(i) * total(i);
  }
}

void Pairs(Vector x, TensorOf<float, 2> pairs) {
  for (int64_t i = 0; i < x.size(0); ++i) pairs(i / 2, i % 2) = x(i);
}

void Copy(TensorOf<const void, kAnyRank, Contiguous> x, TensorOf<void, kAnyRank, Contiguous> y) {
  if (x.numel() != 0) std::memcpy(y.data(), x.data(), GetDataSize(x));
}

void Narrow(Vector x, TensorOf<float16, 1> half, TensorOf<bfloat16, 1> brain) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    half(i) = x(i);
    brain(i) = x(i);
  }
}

template <typename T>
void Widen(TensorOf<const T, 1> x, TensorOf<float, 1> y) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i);
}

void Iota(int64_t n, TensorOf<int32_t, 1> y) {
  for (int32_t i = 0; i < n; ++i) y(i) = i;
}

void Pick(Vector x, int64_t index, TensorOf<float, 0> y) { y() = x(index); }

double Dot(Vector a, Vector b) {
  double sum = 0;
  for (int64_t i = 0; i < a.size(0); ++i) sum += a(i) * b(i);
  return sum;
}

void Options(Vector /*x*/, const String& mode, DLDataType dtype, const Array<int64_t>& sizes,
             bool flag, const Optional<double>& limit, TensorOf<float, 1> seen) {
  if (mode == "fail") TVM_FFI_THROW(KeyError) << "the kernel failed";
  seen(0) = static_cast<float>(mode.size());
  seen(1) = dtype.bits;
  seen(2) = static_cast<float>(sizes.back());
  seen(3) = flag;
  seen(4) = static_cast<float>(limit.value_or(-1));
}

// Ignores the memory, which need not be the CPU's.
void Stream(TensorOf<const void> x, const Function& report, TensorOf<void> /*y*/) {
  report(reinterpret_cast<int64_t>(TVMFFIEnvGetStream(kDLCUDA, x.device().device_id)));
}

}  // namespace

TVM_FFI_EXPORT_KERNEL(affine, Affine, dtypes<float, double, std::complex<double>>(),
                      arg("x").shape("n d"), arg("w").shape("d"), out("y").shape("n, d"),
                      arg("bias").shape("d") = std::nullopt, arg("gain") = 1.0, "Scale and shift.");
TVM_FFI_DLL_EXPORT_TYPED_FUNC(windows, Windows, arg("x").shape("n"), arg("width"),
                              out("sums").shape("(n - width) // step + 1"), arg("step") = 1);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_product, AddProduct, arg("a").shape("n"), arg("b").shape("n"),
                              arg("total").shape("n"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_and_square, AddAndSquare, arg("total").shape("n"),
                              arg("x").shape("n"), out("y").shape("n"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(pairs, Pairs, arg("x").shape("n"), out("pairs").shape("n/2 2"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(copy, Copy, arg("in").shape("..."), out("y").shape("..."));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(narrow, Narrow, arg("x").shape("n"), out("half").shape("n"),
                              out("brain").shape("n"));
TVM_FFI_EXPORT_KERNEL(widen, Widen, dtypes<float16, bfloat16>(), arg("x").shape("n"),
                      out("y").shape("n"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(iota, Iota, arg("n"), out("y").shape("n"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(up_to, Iota, arg("lambda"), out("y").shape("lambda"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(pick, Pick, arg("x"), arg("index"), out("y").shape(""));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(dot, Dot, arg("a").shape("n"), arg("b").shape("n"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(options, Options, arg("x"), arg("mode") = "a\") -> (",
                              arg("dtype") = DLDataType{kDLFloat, 16, 1},
                              arg("sizes") = Array<int64_t>{2, 3}, arg("flag") = true,
                              arg("limit") = std::nullopt, out("seen").shape("5"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(stream, Stream, arg("x").shape("..."), arg("report"),
                              out("y").shape("..."));
