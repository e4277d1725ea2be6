// A hook that is either a Function or a plain function pointer, which skips the packing of
// arguments. The pointer has the type `TVMFFIAny(A...) noexcept`, and gives its result or an Error.
#ifndef TVM_FFI_REFLECTION_NATIVE_FUNCTION_H_
#define TVM_FFI_REFLECTION_NATIVE_FUNCTION_H_

#include <tvm/ffi/function.h>

#include <optional>
#include <string>
#include <utility>

namespace tvm::ffi {
namespace details {

// `Holder` is AnyView or Any, and `Self` the class that derives from this one.
template <typename Self, typename Holder, typename R, typename... A>
class NativeCallable {
  static_assert(((std::is_lvalue_reference_v<A> || std::is_trivially_copyable_v<A>) && ...),
                "Each parameter must be an lvalue reference or trivially copyable");

 public:
  using ABIType = TVMFFIAny (*)(A...) noexcept;

  // `Fn` returns an Expected<R>, or returns an R and may throw.
  template <auto Fn>
  static Self FromNative() noexcept {
    // NOLINTNEXTLINE(bugprone-casting-through-void): AnyView is constructed, not cast to.
    return Self(UnsafeInit{}, AnyView(reinterpret_cast<void*>(ABIType{Enter<Fn>})));
  }

  Expected<R> CallExpected(A... args) const noexcept {
    if (target_.type_index() == kTVMFFIOpaquePtr) {
      const auto entry = reinterpret_cast<ABIType>(AnyUnsafe::Raw(&target_)->v_ptr);
      return ExpectedUnsafe::MoveFromTVMFFIAny<R>(entry(args...));
    }
    return CatchExpected<R>(
        [&] { return target_.template cast<Function>().template CallExpected<R>(args...); });
  }

  R operator()(A... args) const { return CallExpected(args...).value(); }

  // For TypeTraits: `target` is an OpaquePtr or a Function.
  NativeCallable(UnsafeInit /*tag*/, AnyView target) : target_(target) {}
  AnyView target() const noexcept { return target_; }

 protected:
  explicit NativeCallable(const Function& function) : target_(function) {
    if (function == nullptr) throw ErrorOfKind("ValueError", {"A hook cannot be a null Function"});
  }

 private:
  template <auto Fn>
  static TVMFFIAny Enter(A... args) noexcept {
    return ExpectedUnsafe::MoveToTVMFFIAny(CatchExpected<R>([&] { return Fn(args...); }));
  }

  Holder target_;
};

template <typename Self, typename Signature>
struct NativeCallableTraits : TypeTraitsBase {
  static void CopyToAnyView(const Self& hook, TVMFFIAny* out) {
    *out = hook.target().CopyToTVMFFIAny();
  }
  static void MoveToAny(Self hook, TVMFFIAny* out) {
    *out = AnyUnsafe::MoveAnyToTVMFFIAny(Any(hook.target()));
  }
  static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFIFunction ||
           (source->type_index == kTVMFFIOpaquePtr && source->v_ptr != nullptr);
  }
  static Self CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return Self(UnsafeInit{}, AnyView::CopyFromTVMFFIAny(*source));
  }
  // The value keeps its count, which a view could not take.
  static Self MoveFromAnyAfterCheck(TVMFFIAny* source) { return CopyFromAnyViewAfterCheck(source); }
  static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!CheckAnyStrict(source)) return std::nullopt;
    return CopyFromAnyViewAfterCheck(source);
  }
  static std::string TypeStr() {
    return JoinText({"Variant<void*, ", PrototypeFor<Signature>::Sig(), ">"});
  }
  static std::string TypeSchema() {
    return MakeSchema("Variant",
                      {details::TypeSchema<void*>::v, PrototypeFor<Signature>::TypeSchema});
  }
};

}  // namespace details

namespace reflection {

template <typename Signature>
class NativeFunctionView;
template <typename Signature>
class NativeFunction;

// Borrows a Function, which must outlive it.
template <typename R, typename... A>
class NativeFunctionView<R(A...)>
    : public ffi::details::NativeCallable<NativeFunctionView<R(A...)>, AnyView, R, A...> {
  using Base = ffi::details::NativeCallable<NativeFunctionView, AnyView, R, A...>;

 public:
  using Base::Base;
  NativeFunctionView(const TypedFunction<R(A...)>& function) : Base(function.packed()) {}
  NativeFunctionView(const TypedFunction<Expected<R>(A...)>& function) : Base(function.packed()) {}
  NativeFunctionView(const TypedFunction<R(A...)>&&) = delete;
  NativeFunctionView(const TypedFunction<Expected<R>(A...)>&&) = delete;
};

template <typename R, typename... A>
class NativeFunction<R(A...)>
    : public ffi::details::NativeCallable<NativeFunction<R(A...)>, Any, R, A...> {
  using Base = ffi::details::NativeCallable<NativeFunction, Any, R, A...>;

 public:
  using View = NativeFunctionView<R(A...)>;

  using Base::Base;
  NativeFunction(const TypedFunction<R(A...)>& function) : Base(function.packed()) {}
  NativeFunction(const TypedFunction<Expected<R>(A...)>& function) : Base(function.packed()) {}
  explicit NativeFunction(View view) : Base(UnsafeInit{}, view.target()) {}

  static NativeFunction From(View view) { return NativeFunction(view); }
};

}  // namespace reflection

template <typename Signature>
struct TypeTraits<reflection::NativeFunctionView<Signature>>
    : details::NativeCallableTraits<reflection::NativeFunctionView<Signature>, Signature> {};

template <typename Signature>
struct TypeTraits<reflection::NativeFunction<Signature>>
    : details::NativeCallableTraits<reflection::NativeFunction<Signature>, Signature> {};

}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_NATIVE_FUNCTION_H_
