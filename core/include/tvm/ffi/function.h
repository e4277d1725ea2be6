// Function, a callable of any signature from any language; TypedFunction, one of a known signature;
// and the registry of global functions. details/export.h has the macros that export one by symbol.
#ifndef TVM_FFI_FUNCTION_H_
#define TVM_FFI_FUNCTION_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/details/export.h>
#include <tvm/ffi/details/function_object.h>
#include <tvm/ffi/expected.h>
#include <tvm/ffi/function_details.h>
#include <tvm/ffi/reflection/signature.h>

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace tvm::ffi {

template <typename Signature>
class TypedFunction;

namespace details {

// References are ruled out first: a Function can be called with anything, packed arguments too.
template <typename F>
using EnableIfForeign = std::enable_if_t<!std::is_base_of_v<ObjectRef, std::decay_t<F>>>;

// The name of a global, from any kind of string.
struct GlobalName : TVMFFIByteArray {
  GlobalName(std::string_view name) : TVMFFIByteArray{name.data(), name.size()} {}
  GlobalName(const char* name) : GlobalName(std::string_view(name)) {}
  GlobalName(const std::string& name) : GlobalName(std::string_view(name)) {}
  GlobalName(const String& name) : GlobalName(name.view()) {}
};

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowNullFunction() {
  throw ErrorOfKind("TypeError", {"Cannot call a null Function (None)"});
}

}  // namespace details

class Function : public ObjectRef {
 public:
  Function(std::nullptr_t) noexcept {}
  template <typename F, typename = details::EnableIfForeign<F>,
            typename = std::enable_if_t<details::is_packed_callable_v<std::decay_t<F>>>>
  explicit Function(F&& packed) : Function(FromPacked(std::forward<F>(packed))) {}

  // `f` is void(PackedArgs, Any*) or void(const AnyView*, int32_t, Any*).
  template <typename F>
  static Function FromPacked(F&& f) {
    return Function(make_object<details::PackedCallableObj<std::decay_t<F>>>(std::forward<F>(f)));
  }

  // Constructs the packed callable inside the function, and returns its address too.
  template <typename F, typename... Args>
  static std::tuple<Function, F*> FromPackedInplace(Args&&... args) {
    auto object = make_object<details::PackedCallableObj<F>>(std::forward<Args>(args)...);
    F* callable = &object->callable;
    return {Function(std::move(object)), callable};
  }

  // Arguments convert to the parameters of `f` as by cast. `name` appears in errors.
  template <typename F>
  static Function FromTyped(F&& f, std::string name = {}) {
    using Obj = details::TypedCallableObj<std::decay_t<F>, details::PrototypeFor<F>>;
    return Function(make_object<Obj>(std::forward<F>(f), std::move(name)));
  }

  // `entry` receives `self`, or the function itself if `self` and `deleter` are both null.
  static Function FromExternC(void* self, TVMFFISafeCallType entry, void (*deleter)(void*)) {
    if (self == nullptr && deleter == nullptr) return Function(make_object<FunctionObj>(entry));
    return Function(make_object<details::ForeignCallableObj>(self, entry, deleter));
  }

  template <typename... Args>
  TVM_FFI_INLINE static Any InvokeExternC(void* handle, TVMFFISafeCallType entry, Args&&... args) {
    Any result;
    TVM_FFI_CHECK_SAFE_CALL(details::CallWithViews(entry, handle, &result, details::Lend(args)...));
    return result;
  }

  static std::optional<Function> GetGlobal(details::GlobalName name) {
    TVMFFIObjectHandle handle = nullptr;
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionGetGlobal(&name, &handle));
    if (handle == nullptr) return std::nullopt;
    return details::ObjectUnsafe::Adopt<Function>(static_cast<Object*>(handle));
  }

  static Function GetGlobalRequired(details::GlobalName name) {
    std::optional<Function> found = GetGlobal(name);
    if (!found)
      throw details::ErrorOfKind("ValueError", {"Function ", ToStringView(name), " not found"});
    return *std::move(found);
  }

  static void SetGlobal(details::GlobalName name, const Function& f, bool override = false) {
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionSetGlobal(&name, details::HeaderOf(f.get()), override));
  }

  static std::vector<String> ListGlobalNames() {
    const auto name_at = GetGlobalRequired("ffi.FunctionListGlobalNamesFunctor")().cast<Function>();
    std::vector<String> names(name_at(-1).cast<size_t>());
    for (size_t i = 0; i < names.size(); ++i) names[i] = name_at(i).cast<String>();
    return names;
  }

  static void RemoveGlobal(const String& name) {
    GetGlobalRequired("ffi.FunctionRemoveGlobal")(name);
  }

  template <typename... Args>
  TVM_FFI_INLINE Any operator()(Args&&... args) const {
    const FunctionObj* target = Target();
    return InvokeExternC(details::HeaderOf(target), target->safe_call, args...);
  }

  TVM_FFI_INLINE void CallPacked(const AnyView* args, int32_t count, Any* result) const {
    Target()->CallPacked(args, count, result);
  }
  TVM_FFI_INLINE void CallPacked(PackedArgs args, Any* result) const {
    CallPacked(args.data(), args.size(), result);
  }

  // Gives back an error, whether the callee raised it or returned it, without throwing.
  template <typename T = Any, typename... Args>
  Expected<T> CallExpected(Args&&... args) const {
    const FunctionObj* target = Target();
    Any result;
    const int code = details::CallWithViews(target->safe_call, details::HeaderOf(target), &result,
                                            details::Lend(args)...);
    if (code != 0) return details::ErrorOfFailedCall(code);
    if (auto converted = result.try_cast<Expected<T>>()) return *std::move(converted);
    const details::Mismatch why =
        details::DescribeMismatch<Expected<T>>(details::AnyUnsafe::Raw(&result));
    if (why.out_of_range) return details::CastError(why, "convert from", "to");
    return details::ErrorOfKind(
        "TypeError", {"CallExpected: result type mismatch, expected ", details::Type2Str<T>::v(),
                      ", but got ", result.GetTypeKey()});
  }

  bool operator==(std::nullptr_t) const noexcept { return !defined(); }
  bool operator!=(std::nullptr_t) const noexcept { return defined(); }
  using ObjectRef::operator==;
  using ObjectRef::operator!=;

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Function, ObjectRef, FunctionObj);

 private:
  TVM_FFI_INLINE const FunctionObj* Target() const {
    if (TVM_FFI_PREDICT_FALSE(!defined())) details::ThrowNullFunction();
    return get();
  }
};

template <typename R, typename... Args>
class TypedFunction<R(Args...)> {
  using Proto = details::Prototype<R, Args...>;

  template <typename F>
  using EnableIfCallable = std::enable_if_t<!std::is_same_v<std::decay_t<F>, TypedFunction> &&
                                            std::is_invocable_r_v<R, std::decay_t<F>&, Args...>>;

 public:
  TypedFunction() = default;
  TypedFunction(std::nullptr_t) noexcept {}
  TypedFunction(Function packed) noexcept : packed_(std::move(packed)) {}
  template <typename F, typename = details::EnableIfForeign<F>, typename = EnableIfCallable<F>>
  TypedFunction(F&& f, std::string name = {})
      : packed_(make_object<details::TypedCallableObj<std::decay_t<F>, Proto>>(std::forward<F>(f),
                                                                               std::move(name))) {}

  TVM_FFI_INLINE R operator()(const details::RemoveCVRef<Args>&... args) const {
    if constexpr (std::is_void_v<R>) {
      packed_(args...);
    } else if constexpr (std::is_same_v<R, Any>) {
      return packed_(args...);
    } else {
      static_assert(!details::has_references_v<R> && !details::has_text_view_v<R>,
                    "A callback must return a value that owns its content");
      return packed_(args...).template cast<R>();
    }
  }

  operator Function() const { return packed_; }
  const Function& packed() const& noexcept { return packed_; }
  Function&& packed() && noexcept { return std::move(packed_); }
  bool operator==(std::nullptr_t) const noexcept { return packed_ == nullptr; }
  bool operator!=(std::nullptr_t) const noexcept { return packed_ != nullptr; }
  static std::string TypeSchema() { return Proto::TypeSchema(); }

 private:
  Function packed_;
};

template <typename Signature>
struct TypeTraits<TypedFunction<Signature>> : TypeTraitsBase {
  static constexpr int32_t field_static_type_index = kTVMFFIFunction;
  using T = TypedFunction<Signature>;

  TVM_FFI_INLINE static void CopyToAnyView(const T& f, TVMFFIAny* out) {
    TypeTraits<Function>::CopyToAnyView(f.packed(), out);
  }
  TVM_FFI_INLINE static void MoveToAny(T f, TVMFFIAny* out) {
    TypeTraits<Function>::MoveToAny(std::move(f).packed(), out);
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFIFunction;
  }
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return TypeTraits<Function>::CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_INLINE static T MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return TypeTraits<Function>::MoveFromAnyAfterCheck(source);
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!CheckAnyStrict(source) && source->type_index != kTVMFFINone) return std::nullopt;
    return CopyFromAnyViewAfterCheck(source);
  }
  static std::string TypeStr() { return details::PrototypeFor<Signature>::Sig(); }
  static std::string TypeSchema() { return T::TypeSchema(); }
};

template <typename Signature>
struct details::Borrow<TypedFunction<Signature>> : Borrow<Function> {
  TVM_FFI_INLINE static TypedFunction<Signature> Make(const TVMFFIAny* source) {
    return Borrow<Function>::Make(source);
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_FUNCTION_H_
