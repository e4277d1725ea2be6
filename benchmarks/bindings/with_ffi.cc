// The benchmark's functions for Tether and, built with its headers, for the reference.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>
#ifndef WITH_REFERENCE_HEADERS
#include <tvm/ffi/reflection/override.h>
#endif

#include <cstdlib>

#include "work.h"

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

namespace {

struct Pair : Object {
  Pair(int64_t first, int64_t second) : a(first), b(second) {}
  int64_t Sum() const { return a + b; }
  int64_t a, b;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Pair", Pair, Object);
};

struct PairRef : ObjectRef {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(PairRef, ObjectRef, Pair);
};

struct Heap {
  void AllocData(DLTensor* tensor) { tensor->data = std::malloc(GetDataSize(*tensor)); }
  void FreeData(DLTensor* tensor) { std::free(tensor->data); }
};

void Launch(TensorView x, TensorView y, TensorView out) {
  work::Launch(x.data_ptr(), y.data_ptr(), out.data_ptr());
}
int64_t Length(const String& text) { return static_cast<int64_t>(text.size()); }
int64_t Sum(const Array<int64_t>& values) { return work::Sum(values); }
int64_t SumValues(const Map<String, int64_t>& mapping) { return work::SumValues(mapping); }
int64_t Repeat(const Function& f, int64_t count) {
  return work::Repeat(count, [&](int64_t i) { return f(i).cast<int64_t>(); });
}
void Fail() { TVM_FFI_THROW(ValueError) << "failed"; }
PairRef Same(const PairRef& pair) { return pair; }
double Mixed(int64_t a, int64_t b, int64_t c, int64_t d, double e, double f, bool g, bool h,
             const String& i, const String& j, TensorView k, TensorView l) {
  return work::Mixed(a, b, c, d, e, f, g, h, i, j, k.data_ptr(), l.data_ptr());
}
Tensor MakeTensor() { return Tensor::FromNDAlloc(Heap(), {4, 4}, {kDLFloat, 32, 1}, {kDLCPU, 0}); }

#ifdef WITH_REFERENCE_HEADERS
TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Pair>()
      .def(refl::init<int64_t, int64_t>())
      .def_rw("a", &Pair::a)
      .def("sum", &Pair::Sum);
}
#else
struct Cost : Object {
  virtual ~Cost() = default;
  virtual int64_t Of(int64_t n) const { return n; }
  TVM_FFI_DECLARE_OBJECT_INFO("bench.Cost", Cost, Object);
};

struct PyCost : Cost {
  int64_t Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
};

int64_t TotalCost(const Cost* cost, int64_t count) {
  return work::Repeat(count, [&](int64_t i) { return cost->Of(i); });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Pair>()
      .def(refl::init<int64_t, int64_t>())
      .def_rw("a", &Pair::a)
      .def("sum", &Pair::Sum, refl::hold_gil());
  refl::ObjectDef<Cost, PyCost>().def(refl::init<>()).def("of", &Cost::Of);
}
#endif

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(nothing, work::Nothing);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, work::Add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_released, work::Add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(launch, Launch);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(length, Length);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(total, Sum);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(total_values, SumValues);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(repeat, Repeat);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail, Fail);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(same, Same);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(mixed, Mixed);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_tensor, MakeTensor);
#ifndef WITH_REFERENCE_HEADERS
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_named, work::Add, refl::arg("a"), refl::arg("b"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC(total_cost, TotalCost);
#endif
