// Layers of a small transformer: one library for NumPy, torch, JAX and CuPy.
//
// Each kernel is written as the work on one row. `ForEach` runs that in a loop, or, when nvcc
// compiles this file and the tensors are on a GPU, with a thread for each row.
#include <tvm/ffi/kernel.h>

#include <cmath>

#ifdef __CUDACC__
#include <tvm/ffi/extra/cuda/base.h>
#include <tvm/ffi/extra/cuda/device_guard.h>
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

// Not the whole namespace: its dim3 would clash with CUDA's in the code that nvcc adds.
namespace ffi = tvm::ffi;
using ffi::reflection::arg, ffi::reflection::dtypes, ffi::reflection::out;

namespace {

template <typename T, int Rank = ffi::kAnyRank>
using Dense = ffi::TensorOf<T, Rank, ffi::Contiguous>;
// The type to compute in.
template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

#ifdef __CUDACC__
template <typename Work>
__global__ void ForEachThread(int64_t count, Work work) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) work(i);
}
#endif

template <typename Work>
void ForEach(DLDevice device, int64_t count, const Work& work) {
#ifdef __CUDACC__
  if (device.device_type == kDLCUDA) {
    if (count == 0) return;
    const ffi::CUDADeviceGuard guard(device.device_id);
    auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, device.device_id));
    ForEachThread<<<(count + 63) / 64, 64, 0, stream>>>(count, work);
    TVM_FFI_CHECK_CUDA_ERROR(cudaGetLastError());
    return;
  }
#endif
  TVM_FFI_CHECK(device.device_type == kDLCPU, ValueError)
      << "This build has no code for the device";
  for (int64_t i = 0; i < count; ++i) work(i);
}

int64_t Rows(ffi::TensorView x) { return x.size(-1) == 0 ? 0 : x.numel() / x.size(-1); }

template <typename T>
struct NormRow {
  ANYWHERE void operator()(int64_t row) const {
    const T* in = x + row * d;
    Wide<T> squares = 0;
    for (int64_t j = 0; j < d; ++j) squares += Wide<T>(in[j]) * Wide<T>(in[j]);
    scale[row] = 1 / std::sqrt(squares / Wide<T>(d) + eps);
    for (int64_t j = 0; j < d; ++j) y[row * d + j] = T(Wide<T>(in[j]) * scale[row] * Wide<T>(w[j]));
  }
  const T *x, *w;
  T* y;
  Wide<T>* scale;
  int64_t d;
  Wide<T> eps;
};

template <typename T>
void RmsNorm(Dense<const T> x, Dense<const T, 1> w, Dense<T> y, Dense<Wide<T>> scale, double eps) {
  ForEach(x.device(), scale.numel(),
          NormRow<T>{x.data(), w.data(), y.data(), scale.data(), w.size(0), Wide<T>(eps)});
}

template <typename T>
struct NormGradient {
  // Work item i < rows is a row of grad_x, and each of the rest an element of grad_w.
  ANYWHERE void operator()(int64_t i) const { i < rows ? Row(i) : Weight(i - rows); }

  ANYWHERE void Row(int64_t row) const {
    const int64_t first = row * d;
    const Wide<T> s = scale[row];
    Wide<T> dot = grad_scale[row];
    for (int64_t j = 0; j < d; ++j) dot += Weighted(first, j) * Wide<T>(x[first + j]);
    for (int64_t j = 0; j < d; ++j) {
      const Wide<T> through_scale = Wide<T>(x[first + j]) * s * s * dot / Wide<T>(d);
      grad_x[first + j] = T(s * (Weighted(first, j) - through_scale));
    }
  }
  ANYWHERE void Weight(int64_t j) const {
    Wide<T> sum = 0;
    for (int64_t row = 0; row < rows; ++row) {
      sum += Wide<T>(grad_y[row * d + j]) * Wide<T>(x[row * d + j]) * scale[row];
    }
    grad_w[j] = T(sum);
  }
  ANYWHERE Wide<T> Weighted(int64_t first, int64_t j) const {
    return Wide<T>(grad_y[first + j]) * Wide<T>(w[j]);
  }
  const T *x, *w, *grad_y;
  const Wide<T>*scale, *grad_scale;
  T *grad_x, *grad_w;
  int64_t rows, d;
};

template <typename T>
void RmsNormGrad(Dense<const T> x, Dense<const T, 1> w, Dense<const Wide<T>> scale,
                 Dense<const T> grad_y, Dense<const Wide<T>> grad_scale, Dense<T> grad_x,
                 Dense<T, 1> grad_w) {
  ForEach(x.device(), scale.numel() + w.size(0),
          NormGradient<T>{x.data(), w.data(), grad_y.data(), scale.data(), grad_scale.data(),
                          grad_x.data(), grad_w.data(), scale.numel(), w.size(0)});
}

template <typename T>
struct RotateRow {
  ANYWHERE void operator()(int64_t row) const {
    T* pairs = x + row * 2 * half;
    const int64_t first = row % length * half;
    for (int64_t j = 0; j < half; ++j) {
      const Wide<T> c = cos[first + j], s = sign * sin[first + j];
      const auto a = Wide<T>(pairs[2 * j]), b = Wide<T>(pairs[2 * j + 1]);
      pairs[2 * j] = T(a * c - b * s);
      pairs[2 * j + 1] = T(a * s + b * c);
    }
  }
  T* x;
  const Wide<T>*cos, *sin;
  int64_t length, half;
  Wide<T> sign;
};

template <typename T, int kSign = 1>
void Rotary(Dense<T> x, Dense<const Wide<T>, 2> cos, Dense<const Wide<T>, 2> sin) {
  ForEach(x.device(), Rows(x),
          RotateRow<T>{x.data(), cos.data(), sin.data(), cos.size(0), cos.size(1), kSign});
}

template <typename T>
void RotaryGrad(Dense<T> grad_x, Dense<const Wide<T>, 2> cos, Dense<const Wide<T>, 2> sin) {
  Rotary<T, -1>(grad_x, cos, sin);
}

template <typename T>
struct SelectRow {
  // Inserts each element into the sorted list of the best so far.
  ANYWHERE void operator()(int64_t row) const {
    T* best = values + row * k;
    int32_t* where = places + row * k;
    for (int64_t j = 0; j < n; ++j) {
      const T value = x[row * n + j];
      int64_t slot = j < k ? j : k;
      for (; slot > 0 && Wide<T>(best[slot - 1]) < Wide<T>(value); --slot) {
        if (slot < k) Put(best, where, slot, best[slot - 1], where[slot - 1]);
      }
      if (slot < k) Put(best, where, slot, value, j);
    }
  }
  ANYWHERE static void Put(T* best, int32_t* where, int64_t slot, T value, int64_t place) {
    best[slot] = value;
    where[slot] = static_cast<int32_t>(place);
  }
  const T* x;
  T* values;
  int32_t* places;
  int64_t n, k;
};

template <typename T>
void TopK(Dense<const T> x, int64_t k, Dense<T> values, Dense<int32_t> places) {
  TVM_FFI_CHECK(k <= x.size(-1), ValueError) << "k is " << k << ", but a row has " << x.size(-1);
  ForEach(x.device(), Rows(x), SelectRow<T>{x.data(), values.data(), places.data(), x.size(-1), k});
}

template <typename T>
struct ScatterRow {
  ANYWHERE void operator()(int64_t row) const {
    for (int64_t j = 0; j < n; ++j) grad_x[row * n + j] = T(0.0F);
    for (int64_t j = row * k; j < (row + 1) * k; ++j) {
      if (places[j] >= 0 && places[j] < n) grad_x[row * n + places[j]] = grad_values[j];
    }
  }
  const int32_t* places;
  const T* grad_values;
  T* grad_x;
  int64_t n, k;
};

template <typename T>
void TopKGrad(Dense<const T> x, Dense<const int32_t> places, Dense<const T> grad_values,
              Dense<T> grad_x) {
  ForEach(
      x.device(), Rows(x),
      ScatterRow<T>{places.data(), grad_values.data(), grad_x.data(), x.size(-1), places.size(-1)});
}

using Floats = dtypes<float, double, ffi::float16, ffi::bfloat16>;

}  // namespace

TVM_FFI_EXPORT_KERNEL(rms_norm, RmsNorm, Floats(), arg("x").shape("... d"), arg("w").shape("d"),
                      out("y").shape("... d"), out("scale").shape("..."), arg("eps") = 1e-6,
                      "Scale each row to unit root mean square. `scale` gets the factors.");
TVM_FFI_EXPORT_KERNEL(rms_norm_grad, RmsNormGrad, Floats(), arg("x").shape("... d"),
                      arg("w").shape("d"), arg("scale").shape("..."), arg("grad_y").shape("... d"),
                      arg("grad_scale").shape("..."), out("grad_x").shape("... d"),
                      out("grad_w").shape("d"));

TVM_FFI_EXPORT_KERNEL(rotary, Rotary, Floats(), arg("x").shape("... t d"),
                      arg("cos").shape("t d/2"), arg("sin").shape("t d/2"),
                      "Rotate each pair of elements, in place, by its position's angle.");
TVM_FFI_EXPORT_KERNEL(rotary_grad, RotaryGrad, Floats(), arg("grad_x").shape("... t d"),
                      arg("cos").shape("t d/2"), arg("sin").shape("t d/2"));

TVM_FFI_EXPORT_KERNEL(top_k, TopK, Floats(), arg("x").shape("... n"), arg("k"),
                      out("values").shape("... k"), out("places").shape("... k"),
                      "The k largest elements of each row, in falling order, and where they are.");
TVM_FFI_EXPORT_KERNEL(top_k_grad, TopKGrad, Floats(), arg("x").shape("... n"),
                      arg("places").shape("... k"), arg("grad_values").shape("... k"),
                      out("grad_x").shape("... n"));
