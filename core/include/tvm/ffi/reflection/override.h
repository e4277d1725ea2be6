// Lets a C++ virtual call reach a method of a Python subclass.
//
//   struct PyCost : Cost {
//     using Cost::Cost;
//     double Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
//   };
//   reflection::ObjectDef<Cost, PyCost>().def(reflection::init<>()).def("of", &Cost::Of);
//
// Instances of a subclass are made as the trampoline, whose methods ask the host language for an
// override through the global `ffi.host.FindOverride`. Without a host, or an override, the base
// class's body runs. The host also answers "none" to a call that comes from `super()`.
#ifndef TVM_FFI_REFLECTION_OVERRIDE_H_
#define TVM_FFI_REFLECTION_OVERRIDE_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/function.h>

#include <atomic>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

// Null while no host has registered. The reference that is kept is never released.
TVM_FFI_LOCAL inline TVMFFIObjectHandle OverrideFinder() {
  static std::atomic<TVMFFIObjectHandle> cached{nullptr};
  TVMFFIObjectHandle finder = cached.load(std::memory_order_acquire);
  if (finder == nullptr) {
    static constexpr char kName[] = "ffi.host.FindOverride";
    const TVMFFIByteArray name{kName, sizeof(kName) - 1};
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionGetGlobal(&name, &finder));
    if (finder != nullptr) cached.store(finder, std::memory_order_release);
  }
  return finder;
}

inline Function FindOverride(const Object* self, const char* name) {
  // Nobody owns an object that is being made or destroyed, or that lives on the stack.
  TVMFFIObjectHandle finder = self->use_count() == 0 ? nullptr : OverrideFinder();
  if (finder == nullptr) return nullptr;
  TVMFFIAny args[] = {AnyView(self).CopyToTVMFFIAny(),
                      AnyView(static_cast<void*>(const_cast<char*>(name))).CopyToTVMFFIAny()};
  Any found;
  TVM_FFI_CHECK_SAFE_CALL(
      TVMFFIFunctionCall(finder, args, 2, reinterpret_cast<TVMFFIAny*>(&found)));
  return std::move(found).cast<Function>();
}

// The host's override of one method of one object, if there is any.
class Override {
 public:
  Override(const Object* self, const char* name)
      : self_(self), name_(name), function_(FindOverride(self, name)) {}

  explicit operator bool() const { return function_.defined(); }

  template <typename R, typename... Args>
  std::remove_cv_t<R> Call(Args&&... args) const {
    using Result = std::remove_cv_t<R>;
    static_assert(!std::is_reference_v<R> && !std::is_same_v<Result, AnyView> &&
                      (!std::is_pointer_v<R> || std::is_same_v<Result, void*>),
                  "An overridable method must return a value that owns its content");
    if (!function_.defined()) Throw("NotImplementedError", "is pure virtual; override it");
    [[maybe_unused]] Any result = function_(self_, std::forward<Args>(args)...);
    if constexpr (std::is_same_v<Result, Any>) {
      return result;
    } else if constexpr (!std::is_void_v<R>) {
      auto converted = result.template try_cast<Result>();
      if (!converted) ThrowWrongResult(DescribeMismatch<Result>(AnyUnsafe::Raw(&result)));
      return *std::move(converted);
    }
  }

 private:
  [[noreturn]] TVM_FFI_COLD_CODE void Throw(const char* kind, std::string_view problem) const {
    throw ErrorOfKind(kind, {"`", self_->GetTypeKey(), ".", name_, "` ", problem});
  }

  [[noreturn]] TVM_FFI_COLD_CODE void ThrowWrongResult(const Mismatch& why) const {
    Throw(why.kind(), JoinText({"must return `", why.expected, "`, but its override returned `",
                                why.got, "`"}));
  }

  const Object* self_;
  const char* name_;
  Function function_;
};

}  // namespace tvm::ffi::details

// The whole body of a trampoline's method. The method's arguments follow its Python name.
#define TVM_FFI_OVERRIDE(Base, Method, name, ...)                                            \
  if (const ::tvm::ffi::details::Override tvm_ffi_override{this, name}) {                    \
    return tvm_ffi_override.template Call<decltype(Base::Method(__VA_ARGS__))>(__VA_ARGS__); \
  }                                                                                          \
  return Base::Method(__VA_ARGS__)

// The same for a pure virtual method. Without an override it throws NotImplementedError.
#define TVM_FFI_OVERRIDE_PURE(Base, Method, name, ...) \
  return ::tvm::ffi::details::Override(this, name)     \
      .template Call<decltype(Base::Method(__VA_ARGS__))>(__VA_ARGS__)

#endif  // TVM_FFI_REFLECTION_OVERRIDE_H_
