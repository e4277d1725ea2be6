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
// details/inherited.h spares most calls of a method that is not overridden the question.
#ifndef TVM_FFI_REFLECTION_OVERRIDE_H_
#define TVM_FFI_REFLECTION_OVERRIDE_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/details/inherited.h>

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

// `site` may be null.
TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline Function FindOverride(const Object* self, const char* name,
                                                             OverrideSite* site) {
  // Nobody owns an object that is being made or destroyed, or that lives on the stack.
  TVMFFIObjectHandle finder =
      self == nullptr || self->use_count() == 0 ? nullptr : OverrideFinder();
  if (finder == nullptr) return nullptr;
  TVMFFIAny args[2], found{};
  SetPointer(&args[1], kTVMFFIOpaquePtr, name);
  if (site != nullptr && !__atomic_load_n(&site->has_asked, __ATOMIC_RELAXED) &&
      !__atomic_exchange_n(&site->has_asked, true, __ATOMIC_RELAXED)) {
    SetPointer(&args[0], kTVMFFIOpaquePtr, site);
    CallCoreIfItCan("ffi.host.FillOverrideSite", args, 2);
  }
  SetObject(&args[0], self);
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionCall(finder, args, 2, &found));
  if (found.type_index == kTVMFFINone) return nullptr;
  if (found.type_index != kTVMFFIFunction) {
    const Any dropped = AnyUnsafe::MoveTVMFFIAnyToAny(&found);
    throw ErrorOfKind("TypeError", {"An override must be a function"});
  }
  return ObjectUnsafe::Adopt<Function>(ObjectOf(&found));
}

// The object of the ABI that a trampoline is. details/class_makers.h has the other case.
template <typename Self, bool = std::is_base_of_v<Object, Self>>
struct InstanceOfTrampoline {
  static const Object* Find(const Self* self) { return self; }
};

// `Place` is a type that only one TVM_FFI_OVERRIDE has.
template <typename Place>
struct TVM_FFI_LOCAL SiteOf {
  static inline OverrideSite site{};

  template <typename Self>
  TVM_FFI_INLINE static bool MayBeOverridden(const Self* self) {
    const Object* instance = InstanceOfTrampoline<Self>::Find(self);
    return instance != nullptr && !site.IsInheritedBy(HeaderOf(instance));
  }
};

// Each TVM_FFI_OVERRIDE_PURE adds itself to its trampoline's list as the library loads.
struct PureMethod {
  PureMethod(const PureMethod** list, const char* name)
      : spelling(name), next(std::exchange(*list, this)) {}

  const char* spelling;  // as in the source, so a literal has its quotes
  const PureMethod* next;
};

template <typename Trampoline>
struct TVM_FFI_LOCAL PureMethods {
  static inline const PureMethod* first = nullptr;
  template <typename Name>
  static inline const PureMethod entry{&first, Name::Spelling()};
};

template <typename T, typename = void>
inline constexpr bool is_taken_v = false;
template <typename T>
inline constexpr bool is_taken_v<T, std::void_t<decltype(&TypeTraits<T>::TryTake)>> = true;

// The host's override of one method of one object, if there is any.
class Override {
 public:
  template <typename Self>
  Override(const Self* self, const char* name, OverrideSite* site = nullptr)
      : self_(InstanceOfTrampoline<Self>::Find(self)),
        name_(name),
        function_(FindOverride(self_, name, site)) {}

  explicit operator bool() const { return function_.defined(); }

  template <typename R, typename... Args>
  std::remove_cv_t<R> Call(Args&&... args) const {
    using Result = std::remove_cv_t<R>;
    static_assert(!std::is_reference_v<R> && !std::is_same_v<Result, AnyView> &&
                      !has_text_view_v<Result> && !has_references_v<Result> &&
                      (!std::is_pointer_v<R> || std::is_same_v<Result, void*>),
                  "An overridable method must return a value that owns its content");
    if (!function_.defined()) Throw("NotImplementedError", "is pure virtual; override it");
    [[maybe_unused]] Any result = function_(self_, std::forward<Args>(args)...);
    if constexpr (std::is_same_v<Result, Any>) {
      return result;
    } else if constexpr (!std::is_void_v<R>) {
      std::optional<Result> converted = Convert<Result>(result);
      if (!converted) ThrowWrongResult(DescribeMismatch<Result>(AnyUnsafe::Raw(&result)));
      return *std::move(converted);
    }
  }

 private:
  template <typename Result>
  static std::optional<Result> Convert(const Any& result) {
    if constexpr (is_taken_v<Result>) {
      return TypeTraits<Result>::TryTake(AnyUnsafe::Raw(&result));
    } else {
      return result.try_cast<Result>();
    }
  }

  [[noreturn]] TVM_FFI_COLD_CODE void Throw(const char* kind, std::string_view problem) const {
    const std::string owner = self_ != nullptr ? self_->GetTypeKey() + "." : "";
    throw ErrorOfKind(kind, {"`", owner, name_, "` ", problem});
  }

  [[noreturn]] TVM_FFI_COLD_CODE void ThrowWrongResult(const Mismatch& why) const {
    // How a text is stored is nothing to the override's author.
    std::string_view got = why.got;
    if (got == StaticTypeKey::kTVMFFISmallStr) got = StaticTypeKey::kTVMFFIStr;
    if (got == StaticTypeKey::kTVMFFISmallBytes) got = StaticTypeKey::kTVMFFIBytes;
    Throw(why.kind(),
          JoinText({"must return `", why.expected, "`, but its override returned `", got, "`"}));
  }

  const Object* self_;
  const char* name_;
  Function function_;
};

}  // namespace tvm::ffi::details

// The whole body of a trampoline's method. The method's arguments follow its Python name. Only a
// name that is a literal is sure to be the same at the next call, and so uses the site.
#define TVM_FFI_OVERRIDE(Base, Method, name, ...)                                                \
  {                                                                                              \
    struct TVMFFIPlace {};                                                                       \
    using TVMFFISite = ::tvm::ffi::details::SiteOf<TVMFFIPlace>;                                 \
    if (TVM_FFI_PREDICT_FALSE(TVMFFISite::MayBeOverridden(this))) {                              \
      if (const ::tvm::ffi::details::Override tvm_ffi_override{                                  \
              this, name, *#name == '"' ? &TVMFFISite::site : nullptr}) {                        \
        return tvm_ffi_override.template Call<decltype(Base::Method(__VA_ARGS__))>(__VA_ARGS__); \
      }                                                                                          \
    }                                                                                            \
  }                                                                                              \
  return Base::Method(__VA_ARGS__)

// The same for a pure virtual method. Without an override it throws NotImplementedError.
#define TVM_FFI_OVERRIDE_PURE(Base, Method, name, ...)                                         \
  struct TVMFFIPureName {                                                                      \
    static const char* Spelling() { return #name; }                                            \
  };                                                                                           \
  static_cast<void>(                                                                           \
      &::tvm::ffi::details::PureMethods<                                                       \
          ::tvm::ffi::details::RemoveCVRef<decltype(*this)>>::template entry<TVMFFIPureName>); \
  return ::tvm::ffi::details::Override(this, name)                                             \
      .template Call<decltype(Base::Method(__VA_ARGS__))>(__VA_ARGS__)

#endif  // TVM_FFI_REFLECTION_OVERRIDE_H_
