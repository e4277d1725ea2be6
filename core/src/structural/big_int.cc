// The hooks of BigInt. The core's own operations treat it as a plain value; these are for the
// inline code of libraries, which has no case for it.
#include "structural/big_int.h"

#include "structural/plan.h"

namespace tvm::ffi::graph {
namespace {

void CheckDigits(double count) {
  if (count > 1e6)
    TVM_FFI_THROW(ValueError) << "A stored integer can have at most a million digits";
}

template <typename F>
void DefBigIntHook(const char* name, F hook) {
  details::SetTypeAttr(kTVMFFIBigInt, name, Function::FromTyped(hook, name));
}

}  // namespace

String BigIntToStored(const Any& number) {
  const details::big::Signed words(number);
  CheckDigits(std::log10(2) * 64 * static_cast<double>(words.size() - 1));
  const std::string text = details::big::ToDecimal(words);
  CheckDigits(static_cast<double>(text.size() - (words.is_negative() ? 1 : 0)));
  return text;
}

Any BigIntFromStored(std::string_view text) {
  CheckDigits(static_cast<double>(text.size() - (text.substr(0, 1) == "-" ? 1 : 0)));
  Any number = details::big::FromDecimal(text);
  if (number == nullptr)
    TVM_FFI_THROW(ValueError) << "An integer is a sign and digits, not `" << text << "`";
  return number;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace attr = reflection::type_attr;
  using Number = const BigInt&;
  DefBigIntHook(attr::kAnyHash, [](Number a) { return static_cast<int64_t>(a.hash()); });
  DefBigIntHook(attr::kAnyEqual, [](Number a, Number b) { return a == b; });
  DefBigIntHook(attr::kHash, [](Number a, AnyView) { return static_cast<int64_t>(a.hash()); });
  DefBigIntHook(attr::kEq, [](Number a, Number b, AnyView) { return a == b; });
  DefBigIntHook(attr::kCompare, [](Number a, Number b, AnyView) {
    return a < b ? -1 : a > b ? 1 : 0;
  });
  DefBigIntHook(attr::kDataToJson, [](Number a) { return BigIntToStored(a); });
  DefBigIntHook(attr::kDataFromJson,
                [](const String& text) { return BigIntFromStored(text.view()); });
}

}  // namespace tvm::ffi::graph
