// Types whose fields and overloads would mislead code that guessed from sizes or from words.
#include <tvm/ffi/container/array.h>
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

enum class Half : int64_t { kNone, kOne };

template <>
struct tvm::ffi::TypeTraits<Half> : TypeTraits<double> {
  static void CopyToAnyView(const Half& value, TVMFFIAny* out) {
    TypeTraits<double>::CopyToAnyView(static_cast<double>(value) / 2, out);
  }
  static void MoveToAny(Half value, TVMFFIAny* out) { CopyToAnyView(value, out); }
  static std::optional<Half> TryCastFromAnyView(const TVMFFIAny* in) {
    if (in->type_index != kTVMFFIFloat) return std::nullopt;
    return static_cast<Half>(std::llround(in->v_float64 * 2));
  }
};

using Ints = tvm::ffi::Array<int64_t>;

struct Span {
  int32_t begin, end;
};

template <>
struct tvm::ffi::TypeTraits<Span> : TypeTraits<Ints> {
  static constexpr bool storage_enabled = false;
  static void MoveToAny(Span span, TVMFFIAny* out) {
    TypeTraits<Ints>::MoveToAny({span.begin, span.end}, out);
  }
  static std::optional<Span> TryCastFromAnyView(const TVMFFIAny* in) {
    const auto ints = TypeTraits<Ints>::TryCastFromAnyView(in);
    if (!ints || ints->size() != 2) return std::nullopt;
    return Span{static_cast<int32_t>((*ints)[0]), static_cast<int32_t>((*ints)[1])};
  }
};

// It holds its items last first.
struct Stack : Ints {
  using Ints::Ints;
};

template <>
inline constexpr bool tvm::ffi::use_default_type_traits_v<Stack> = false;

template <>
struct tvm::ffi::TypeTraits<Stack> : TypeTraits<Ints> {
  static void MoveToAny(const Stack& stack, TVMFFIAny* out) {
    TypeTraits<Ints>::MoveToAny(Ints(stack.rbegin(), stack.rend()), out);
  }
  static std::optional<Stack> TryCastFromAnyView(const TVMFFIAny* in) {
    const auto ints = TypeTraits<Ints>::TryCastFromAnyView(in);
    if (!ints) return std::nullopt;
    return Stack(ints->rbegin(), ints->rend());
  }
};

namespace {

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

#define DECLARE_HOLDER(Name, Type)                                                        \
  struct Name : Object {                                                                  \
    Type total{};                                                                         \
    static constexpr bool _type_mutable = true;                                           \
    static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode; \
    TVM_FFI_DECLARE_OBJECT_INFO(KEY(#Name), Name, Object);                                \
  }

DECLARE_HOLDER(Bill, Money);
DECLARE_HOLDER(Portion, Half);
DECLARE_HOLDER(Range, Span);
DECLARE_HOLDER(Pile, Stack);
DECLARE_HOLDER(Count, int64_t);

struct Runner : Object {
  TVM_FFI_DECLARE_OBJECT_INFO(KEY("Runner"), Runner, Object);
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Bill>().def_rw("total", &Bill::total,
                                 refl::Metadata{{"plain", true}, {"as_is", true}});
  refl::ObjectDef<Portion>().def_rw("total", &Portion::total);
  refl::ObjectDef<Range>().def_rw("total", &Range::total);
  refl::ObjectDef<Pile>().def_rw("total", &Pile::total);
  refl::ObjectDef<Count>().def_rw("total", &Count::total, refl::Metadata{{"plain", false}});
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
  static int64_t forwarded = 0;
  const Function inner = Function::FromTyped([](int64_t n) { return n; }, "inner");
  refl::GlobalDef()
      .def_packed("decisions.outer",
                  [inner](PackedArgs args, Any* result) {
                    ++forwarded;
                    inner.CallPacked(args, result);
                  })
      .def("decisions.forwarded", [] { return forwarded; })
      .def(
          "decisions.tagged", [](int64_t n) { return n; }, arg("n"),
          refl::Metadata{{"kernel", "gemm"}, {"overloads", 2}});
#endif
}
