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
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

// Null while no host has registered. The reference that is kept is never released.
inline TVMFFIObjectHandle OverrideFinder() {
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

[[noreturn]] TVM_FFI_COLD_CODE inline void ThrowPureVirtual(const Object* self, const char* name) {
  TVM_FFI_THROW(NotImplementedError)
      << "`" << self->GetTypeKey() << "." << name << "` is pure virtual; override it in a subclass";
  TVM_FFI_UNREACHABLE();
}

template <typename R>
R OverrideResult(Any&& result, const Object* self, const char* name) {
  if constexpr (std::is_same_v<R, Any>) {
    return std::move(result);
  } else if constexpr (!std::is_void_v<R>) {
    if (auto value = result.template try_cast<R>()) return *std::move(value);
    TVM_FFI_THROW(TypeError) << "The override of `" << self->GetTypeKey() << "." << name
                             << "` must return `" << Type2Str<R>::v() << "` but returned `"
                             << result.GetTypeKey() << "`";
    TVM_FFI_UNREACHABLE();
  }
}

// With kPure, `base` only tells the result type and is never called.
template <bool kPure, typename Base, typename... Args>
auto CallOverride(const Object* self, [[maybe_unused]] Base base, const char* name, Args&&... args)
    -> std::remove_cv_t<decltype(base(std::forward<Args>(args)...))> {
  using R = std::remove_cv_t<decltype(base(std::forward<Args>(args)...))>;
  static_assert(!std::is_reference_v<R> && !std::is_same_v<R, AnyView> &&
                    (!std::is_pointer_v<R> || std::is_same_v<R, void*>),
                "an overridable method must return a value that owns its content");
  if (Function found = FindOverride(self, name); found != nullptr) {
    return OverrideResult<R>(found(self, std::forward<Args>(args)...), self, name);
  }
  if constexpr (kPure) {
    ThrowPureVirtual(self, name);
  } else {
    return base(std::forward<Args>(args)...);
  }
}

}  // namespace tvm::ffi::details

#define TVM_FFI_OVERRIDE_IMPL_(pure, Base, Method, ...)                                           \
  return ::tvm::ffi::details::CallOverride<pure>(                                                 \
      this,                                                                                       \
      [this](auto&&... tvm_ffi_args) -> decltype(this->Base::Method(                              \
                                         static_cast<decltype(tvm_ffi_args)>(tvm_ffi_args)...)) { \
        return this->Base::Method(static_cast<decltype(tvm_ffi_args)>(tvm_ffi_args)...);          \
      },                                                                                          \
      __VA_ARGS__)

// The whole body of a trampoline's method: (Base, Method, "python_name", arguments...).
#define TVM_FFI_OVERRIDE(Base, Method, ...) TVM_FFI_OVERRIDE_IMPL_(false, Base, Method, __VA_ARGS__)

// The same for a pure virtual method. Without an override it throws NotImplementedError.
#define TVM_FFI_OVERRIDE_PURE(Base, Method, ...) \
  TVM_FFI_OVERRIDE_IMPL_(true, Base, Method, __VA_ARGS__)

#endif  // TVM_FFI_REFLECTION_OVERRIDE_H_
