#include <tvm/ffi/kernel.h>

#include <cmath>

using namespace tvm::ffi;
using reflection::arg, reflection::dtypes, reflection::out;

template <typename T>
void RmsNorm(TensorOf<const T, 2, OnCPU> x, TensorOf<const T, 1> w, TensorOf<T, 2> y, double eps) {
  for (int64_t i = 0, d = x.size(1); i < x.size(0); ++i) {
    double mean = 0;
    for (int64_t j = 0; j < d; ++j) mean += x(i, j) * x(i, j) / double(d);
    for (int64_t j = 0; j < d; ++j) y(i, j) = T(x(i, j) * w(j) / std::sqrt(mean + eps));
  }
}
TVM_FFI_EXPORT_KERNEL(rms_norm, RmsNorm, dtypes<float, double, bfloat16>(), arg("x").shape("n d"),
                      arg("w").shape("d"), out("y").shape("n d"), arg("eps") = 1e-6,
                      "Scale each row to unit root mean square.");
