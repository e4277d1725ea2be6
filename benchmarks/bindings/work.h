// The work that every binding exposes, so that only the binding differs.
#ifndef TETHER_BENCHMARKS_WORK_H_
#define TETHER_BENCHMARKS_WORK_H_

#include <cstdint>

namespace work {

inline void Nothing() {}
inline int64_t Add(int64_t a, int64_t b) { return a + b; }

// Stands for a kernel's launch: it needs the pointers, and does next to nothing with them.
inline void Launch(const void* x, const void* y, void* out) {
  *static_cast<float*>(out) = *static_cast<const float*>(x) + *static_cast<const float*>(y);
}

template <typename Text>
double Mixed(int64_t a, int64_t b, int64_t c, int64_t d, double e, double f, bool g, bool h,
             const Text& i, const Text& j, const void* k, const void* l) {
  return static_cast<double>(a + b + c + d + g + h + (k == l)) + e + f +
         static_cast<double>(i.size() + j.size());
}

template <typename Values>
int64_t Sum(const Values& values) {
  int64_t sum = 0;
  for (int64_t value : values) sum += value;
  return sum;
}

template <typename Mapping>
int64_t SumValues(const Mapping& mapping) {
  int64_t sum = 0;
  for (const auto& entry : mapping) sum += entry.second;
  return sum;
}

template <typename Step>
int64_t Repeat(int64_t count, Step step) {
  int64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += step(i);
  return sum;
}

struct Pair {
  int64_t Sum() const { return a + b; }
  int64_t a, b;
};

struct Cost {
  virtual ~Cost() = default;
  virtual int64_t Of(int64_t n) const { return n; }
};

inline int64_t TotalCost(const Cost& cost, int64_t count) {
  return Repeat(count, [&](int64_t i) { return cost.Of(i); });
}

}  // namespace work

#endif  // TETHER_BENCHMARKS_WORK_H_
