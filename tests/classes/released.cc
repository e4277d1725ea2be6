// Compiled with the headers of the first release, so it uses only what those have.
#include <tvm/ffi/reflection/registry.h>

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

struct Cost : Object {
  explicit Cost(int64_t each) : rate(each) {}
  virtual ~Cost() = default;
  virtual int64_t Of(int64_t n) const { return rate * n; }
  virtual void Reset() = 0;
  int64_t rate;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("released.Cost", Cost, Object);
};

struct PyCost : Cost {
  using Cost::Cost;
  int64_t Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
  void Reset() override { TVM_FFI_OVERRIDE_PURE(Cost, Reset, "reset"); }
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Cost, PyCost>()
      .def(refl::init<int64_t>(), refl::arg("rate"))
      .def_rw("rate", &Cost::rate)
      .def("of", &Cost::Of, refl::arg("n") = 3)
      .def("ask", [](const Cost* cost, int64_t n) { return cost->Of(n); })
      .def("ask", [](Cost* cost) { cost->Reset(); });
}
