#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/reflection/registry.h>

#include <algorithm>

namespace {

namespace ffi = tvm::ffi;
namespace refl = ffi::reflection;
using Signal = ffi::TensorOf<float, 1, ffi::OnCPU>;

void Clip(Signal x, float limit) {
  TVM_FFI_CHECK(limit >= 0, ValueError) << "limit is negative";
  for (int64_t i = 0; i < x.size(0); ++i) x(i) = std::clamp(x(i), -limit, limit);
}

struct Smoother : ffi::Object {
  double weight;
  double level = 0;

  explicit Smoother(double weight) : weight(weight) {}

  void Apply(Signal x) {
    for (int64_t i = 0; i < x.size(0); ++i) {
      level += weight * (x(i) - level);
      x(i) = static_cast<float>(level);
    }
  }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("signal_kit.Smoother", Smoother, ffi::Object);
};

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(clip, Clip, refl::arg("x"), refl::arg("limit") = 1.0,
                              "Limit each sample of x to [-limit, limit], in place.");

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Smoother>("An exponential moving average that runs on across calls.")
      .def(refl::init<double>(), refl::arg("weight"))
      .def_ro("weight", &Smoother::weight)
      .def_rw("level", &Smoother::level)
      .def("apply", &Smoother::Apply, refl::arg("x"), "Smooth x in place.");
}
