// Types whose fields and overloads would mislead code that guessed from sizes or from words.
#include <tvm/ffi/reflection/registry.h>

#include <cmath>

#ifdef WITH_REFERENCE_HEADERS
#define KEY(name) "decisions.theirs." name
#else
#define KEY(name) "decisions.ours." name
#endif

struct Money {
  int64_t cents;
};

template <>
struct tvm::ffi::TypeTraits<Money> : TypeTraits<double> {
  static void CopyToAnyView(const Money& value, TVMFFIAny* out) {
    TypeTraits<double>::CopyToAnyView(static_cast<double>(value.cents) / 100, out);
  }
  static void MoveToAny(Money value, TVMFFIAny* out) { CopyToAnyView(value, out); }
  static Money CopyFromAnyViewAfterCheck(const TVMFFIAny* in) {
    return {std::llround(in->v_float64 * 100)};
  }
  static Money MoveFromAnyAfterCheck(TVMFFIAny* in) { return CopyFromAnyViewAfterCheck(in); }
  static std::optional<Money> TryCastFromAnyView(const TVMFFIAny* in) {
    if (in->type_index != kTVMFFIFloat) return std::nullopt;
    return CopyFromAnyViewAfterCheck(in);
  }
};

namespace {

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

struct Bill : Object {
  Money total{};
  static constexpr bool _type_mutable = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Bill"), Bill, Object);
};

struct Runner : Object {
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Runner"), Runner, Object);
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Bill>().def_rw("total", &Bill::total);
#ifndef WITH_REFERENCE_HEADERS
  using refl::arg;
  refl::ObjectDef<Runner>()
      .def(
          "run", [](const Runner*, const Function& f, int64_t) { return f(); }, arg("f"), arg("n"))
      .def(
          "run", [](const Runner*, const Function& f, double) { return f(); }, arg("f"), arg("n"))
      .def(
          "run", [](const Runner*, const String& n, const Function&) { return n; }, arg("n"),
          arg("f"))
      .def(
          "forward", [](const Runner* self, const Function& f) { return f(self, 1, 2); }, arg("f"));
#endif
}
