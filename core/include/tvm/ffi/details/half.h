// float16 and bfloat16. Under nvcc they are CUDA's types. Elsewhere they have the same bits, and
// convert to and from float, rounding to the nearest even.
#ifndef TVM_FFI_DETAILS_HALF_H_
#define TVM_FFI_DETAILS_HALF_H_

#include <tvm/ffi/extra/dtype.h>

#ifdef __CUDACC__

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace tvm::ffi {
using float16 = __half;
using bfloat16 = __nv_bfloat16;
}  // namespace tvm::ffi

#else

#include <cstring>

namespace tvm::ffi {
namespace details {

// A 16-bit float with a sign, an exponent, and kFraction bits after the point.
template <int kFraction>
struct HalfFloat {
  HalfFloat() = default;
  HalfFloat(float value) : bits(Narrow(Cast<uint32_t>(value))) {}
  operator float() const { return Cast<float>(Widen(bits)); }

  HalfFloat& operator+=(float other) { return *this = *this + other; }
  HalfFloat& operator-=(float other) { return *this = *this - other; }
  HalfFloat& operator*=(float other) { return *this = *this * other; }
  HalfFloat& operator/=(float other) { return *this = *this / other; }

  uint16_t bits;

 private:
  static constexpr int kDropped = 23 - kFraction;
  static constexpr uint32_t kInfinity = 0x7fffU >> kFraction << kFraction;
  // How much less its exponent's bias is than float's.
  static constexpr uint32_t kRebias = 128 - (1U << (14 - kFraction));

  template <typename To, typename From>
  static To Cast(From from) {
    To to;
    std::memcpy(&to, &from, sizeof(to));
    return to;
  }

  static uint32_t RoundedShift(uint32_t value, uint32_t shift) {
    return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
  }

  static uint16_t Narrow(uint32_t wide) {
    const uint32_t size = wide & 0x7fffffff, exponent = size >> 23;
    uint32_t narrow = 0;
    if (size > 0x7f800000) {
      narrow = kInfinity | 1U << (kFraction - 1);
    } else if (kRebias == 0 || exponent > kRebias) {
      narrow = RoundedShift(size - (kRebias << 23), kDropped);
      if (narrow > kInfinity) narrow = kInfinity;
    } else if (exponent + kFraction >= kRebias) {
      narrow = RoundedShift((size & 0x7fffff) | 0x800000, kDropped + 1 + kRebias - exponent);
    }
    return static_cast<uint16_t>(narrow | (wide >> 16 & 0x8000));
  }

  static uint32_t Widen(uint32_t narrow) {
    const uint32_t size = narrow & 0x7fff, sign = (narrow & 0x8000) << 16;
    if (kRebias == 0) return narrow << 16;
    if (size >= kInfinity) return sign | 0x7f800000 | size << kDropped;
    if (size >> kFraction != 0) return sign | ((size << kDropped) + (kRebias << 23));
    return sign | Cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
  }
};

}  // namespace details

using float16 = details::HalfFloat<10>;
using bfloat16 = details::HalfFloat<7>;

}  // namespace tvm::ffi

template <int kFraction>
struct tvm_ffi::dtype_trait<tvm::ffi::details::HalfFloat<kFraction> > {
  static constexpr DLDataType value{kFraction == 7 ? kDLBfloat : kDLFloat, 16, 1};
};

#endif
#endif  // TVM_FFI_DETAILS_HALF_H_
