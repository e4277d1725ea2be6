// Up to 0.1.14 a raw key hook returned an int64 or a bool. Since then it returns an owned value: an
// Int, a Bool or an Error. Nothing in the entry says which.
//
// On x86-64 and aarch64 either can be called as the second, and the first result register then
// holds the plain result or the type index. For equality those cannot be confused: 0 or 1 against
// Bool or Error. A hash can be any number, so it takes its form from the type's equality hook.
#include "runtime/key_hooks.h"

#include <tvm/ffi/reflection/accessor.h>

#include <atomic>

#include "runtime/platform.h"
#include "runtime/type_table.h"

namespace tvm::ffi {
namespace {

using tether::KeyHookForm;

class RawKeyHook {
 public:
  RawKeyHook(int32_t type_index, void* entry)
      : type_(tether::FindType(type_index)), entry_(entry) {}

  bool Equal(const Any& lhs, const Any& rhs) const {
    const TVMFFIAny raw = CallEntry(lhs, rhs);
    const auto low = static_cast<uint8_t>(raw.type_index);
    Settle(low <= 1 ? KeyHookForm::kPlain : KeyHookForm::kValue);
    return low <= 1 ? low == 1 : details::KeyHookResult<bool>(raw);
  }

  int64_t Hash(const Any& key) const {
    if (type_->key_hook_form == KeyHookForm::kUnknown) FindForm(key);
    const TVMFFIAny raw = CallEntry(key);
    if (type_->key_hook_form == KeyHookForm::kValue) return details::KeyHookResult<int64_t>(raw);
    return static_cast<int64_t>(uint64_t{raw.zero_padding} << 32 |
                                static_cast<uint32_t>(raw.type_index));
  }

 private:
  template <typename... Keys>
#ifdef __clang__
  [[clang::no_sanitize("function")]]
#endif
  TVMFFIAny CallEntry(const Keys&... keys) const {
    (Check(keys), ...);
    return reinterpret_cast<TVMFFIAny (*)(const Keys&...)>(entry_)(keys...);
  }

  // A hook need not check its keys, but anyone can call a Function.
  void Check(const Any& key) const {
    const int32_t type = key.type_index();
    if (type == type_->type_index ||
        details::HasAncestor(type, type_->type_index, type_->type_depth))
      return;
    TVM_FFI_THROW(TypeError) << "A key hook of `" << type_->type_key.data << "` cannot take a `"
                             << key.GetTypeKey() << "`";
  }

  // Only once, or a key's hash could change while a map holds it.
  void Settle(KeyHookForm form) const {
    KeyHookForm known = type_->key_hook_form;
    if (known == KeyHookForm::kUnknown) type_->key_hook_form.compare_exchange_strong(known, form);
  }

  // Without a raw equality hook, the headers that brought the later form show by the namespace that
  // they renamed. Missing that is safe: all keys then have the hash 1.
  [[gnu::cold]] void FindForm(const Any& key) const {
    const AnyView equal =
        details::FindTypeAttr(type_->type_index, reflection::type_attr::kAnyEqual);
    if (equal.type_index() == kTVMFFIFunction) equal.cast<Function>().CallExpected(key, key);
    if (type_->key_hook_form != KeyHookForm::kUnknown) return;
    const bool is_later = tether::platform::LibraryHasText(entry_, "ffi::detail::") ||
                          tether::platform::LibraryHasText(entry_, "3ffi6detail");
    Settle(is_later ? KeyHookForm::kValue : KeyHookForm::kPlain);
  }

  tether::TypeEntry* type_;
  void* entry_;
};

Function WrapKeyHook(RawKeyHook hook, bool is_hash) {
  if (is_hash) return Function::FromTyped([hook](const Any& key) { return hook.Hash(key); });
  return Function::FromTyped([hook](const Any& a, const Any& b) { return hook.Equal(a, b); });
}

}  // namespace
}  // namespace tvm::ffi

int tether::WrapRawKeyHook(int32_t type_index, std::string_view name, const TVMFFIAny& value,
                           TVMFFIObjectHandle* out) {
  namespace ffi = tvm::ffi;
  const bool is_hash = name == ffi::reflection::type_attr::kAnyHash;
  *out = nullptr;
  if (value.type_index != kTVMFFIOpaquePtr || !FindType(type_index) ||
      !(is_hash || name == ffi::reflection::type_attr::kAnyEqual)) {
    return 0;
  }
  return Guarded([&] {
    *out = ffi::details::ObjectUnsafe::MoveObjectRefToTVMFFIObjectPtr(
        ffi::WrapKeyHook({type_index, value.v_ptr}, is_hash));
    return 0;
  });
}
