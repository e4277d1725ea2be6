// From an array of values to a call of an ordinary C++ function.
//
// Each parameter gets a Parameter<I, A> that checks and converts one value. They are the bases of
// one object, so they are made left to right and destroyed after the result has been stored. All of
// it inlines to a test of each tag; a failure goes to a cold function that words the error.
#ifndef TVM_FFI_FUNCTION_DETAILS_H_
#define TVM_FFI_FUNCTION_DETAILS_H_

#include <tvm/ffi/any.h>

#include <cstring>
#include <string>
#include <tuple>
#include <utility>

namespace tvm::ffi::details {

// "(0: int, 1: str) -> void"
TVM_FFI_COLD_FUNC std::string FormatSignature(std::initializer_list<TextMaker> parameters,
                                              TextMaker result) {
  MessageDraft draft;
  std::ostream& out = draft.stream() << "(";
  size_t index = 0;
  for (const TextMaker parameter : parameters) {
    out << (index == 0 ? "" : ", ") << index << ": " << parameter();
    ++index;
  }
  out << ") -> " << result();
  return std::string(draft.text());
}

// Whether a value points to an object of a declared class, from any depth of containers.
// reflection/policy.h has the cases.
template <typename T>
inline constexpr bool has_references_v = false;
// The same for one that has such an object in any form.
template <typename T, typename = void>
inline constexpr bool has_class_v = false;

// Whether a T that was converted from a value points into that value's text, and so cannot be kept.
template <typename T>
inline constexpr bool has_text_view_v = false;
template <template <typename...> class Container, typename... T>
inline constexpr bool has_text_view_v<Container<T...>> =
    std::is_same_v<Container<T...>, std::string_view> ||
    (has_text_view_v<std::remove_cv_t<T>> || ...);
template <template <typename, size_t> class Container, typename T, size_t kSize>
inline constexpr bool has_text_view_v<Container<T, kSize>> = has_text_view_v<T>;

// What an error says about the function being called.
struct Callee {
  std::string Signature() const {
    return signature != nullptr ? signature() : JoinText({name + std::strlen(name) + 1});
  }

  const char* name;
  TextMaker signature;  // null if that follows the NUL of the name
};

TVM_FFI_COLD_FUNC Error ArgumentCountError(Callee callee, int32_t expected, int32_t got) {
  MessageDraft draft;
  draft.stream() << "Mismatched number of arguments when calling: `" << callee.name
                 << callee.Signature() << "`. Expected " << expected << " but got " << got
                 << " arguments";
  return ErrorOfKind("TypeError", {draft.text()});
}

TVM_FFI_COLD_FUNC Error ArgumentError(Callee callee, size_t index, const Mismatch& why) {
  MessageDraft draft;
  draft.stream() << (why.out_of_range ? "Value out of range" : "Mismatched type")
                 << " on argument #" << index << " when calling: `" << callee.name
                 << callee.Signature() << "`. Expected `" << why.expected << "` but got `"
                 << why.got << "`";
  return ErrorOfKind(why.kind(), {draft.text()});
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowArgumentCount(Callee callee, const TVMFFIAny* args,
                                                       int32_t expected, int32_t got) {
  throw WithMisfit(ArgumentCountError(callee, expected, got),
                   {"count", callee.name, args, expected, "", ""});
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowMismatch(Callee callee, const TVMFFIAny* args,
                                                  size_t index, const Mismatch& why) {
  throw WithMisfit(ArgumentError(callee, index, why),
                   why.Record(callee.name, args, static_cast<int64_t>(index)));
}

template <typename T>
[[noreturn]] TVM_FFI_COLD_FUNC void ThrowArgument(Callee callee, size_t index,
                                                  const TVMFFIAny* args) {
  ThrowMismatch(callee, args, index, DescribeMismatch<T>(args + index));
}

template <typename T>
TVM_FFI_INLINE T ConvertArgument(Callee callee, size_t index, const TVMFFIAny* args) {
  static_assert(TraitsOf<T>::convert_enabled, "This parameter's type has no TypeTraits");
  if constexpr (is_holder_v<T>) {
    return TraitsOf<T>::CopyFromAnyViewAfterCheck(args + index);
  } else {
    if constexpr (std::is_same_v<T, const char*>) {
      // Unlike a cast, a parameter can point into any string: the argument outlives the call.
      if (IsStoredString(args[index].type_index)) return StoredText(args[index]).data();
    }
    auto value = TypeTraits<T>::TryCastFromAnyView(args + index);
    if (TVM_FFI_PREDICT_FALSE(!value.has_value())) ThrowArgument<T>(callee, index, args);
    return *std::move(value);
  }
}

template <size_t I, typename A, typename = void>
class Parameter {
  using T = RemoveCVRef<A>;
  static_assert(!std::is_same_v<A, T&>, "A parameter cannot be a non-const lvalue reference");

 public:
  TVM_FFI_INLINE Parameter(Callee callee, const TVMFFIAny* args)
      : value_(ConvertArgument<T>(callee, I, args)) {}
  TVM_FFI_INLINE T&& Pass() { return std::move(value_); }

 private:
  T value_;
};

// A const reference shares the caller's count, unless the value first has to be converted.
template <size_t I, typename T>
class Parameter<I, const T&, std::enable_if_t<Borrow<T>::enabled>> {
 public:
  TVM_FFI_INLINE Parameter(Callee callee, const TVMFFIAny* args)
      : borrowed_(Borrow<T>::Check(args + I)) {
    if (TVM_FFI_PREDICT_TRUE(borrowed_)) {
      ::new (static_cast<void*>(&value_)) T(Borrow<T>::Make(args + I));
    } else {
      ::new (static_cast<void*>(&value_)) T(Convert(callee, args));
    }
  }
  Parameter(const Parameter&) = delete;
  Parameter& operator=(const Parameter&) = delete;
  TVM_FFI_INLINE ~Parameter() {
    if (TVM_FFI_PREDICT_FALSE(!borrowed_)) value_.~T();
  }
  TVM_FFI_INLINE const T& Pass() const { return value_; }

 private:
  TVM_FFI_NO_INLINE static T Convert(Callee callee, const TVMFFIAny* args) {
    return ConvertArgument<T>(callee, I, args);
  }

  union {
    T value_;
  };
  bool borrowed_;
};

// Short bytes have no TVMFFIByteArray to point to, so the parameter brings its own.
template <size_t I>
class Parameter<I, TVMFFIByteArray*> {
 public:
  Parameter(Callee callee, const TVMFFIAny* args) {
    if (IsStoredBytes(args[I].type_index)) {
      bytes_ = {StoredText(args[I]).data(), StoredText(args[I]).size()};
    } else {
      bytes_ = *ConvertArgument<TVMFFIByteArray*>(callee, I, args);
    }
  }
  TVMFFIByteArray* Pass() { return &bytes_; }

 private:
  TVMFFIByteArray bytes_{};
};

template <typename Method, typename Self, typename... Args>
TVM_FFI_INLINE decltype(auto) CallMethod(Method method, Self&& self, Args&&... args) {
  if constexpr (std::is_pointer_v<RemoveCVRef<Self>>) {
    return (self->*method)(std::forward<Args>(args)...);
  } else {
    return (self.*method)(std::forward<Args>(args)...);
  }
}

template <typename Indices, typename... A>
struct Parameters;

template <size_t... I, typename... A>
struct Parameters<std::index_sequence<I...>, A...> : Parameter<I, A>... {
  TVM_FFI_INLINE Parameters([[maybe_unused]] Callee callee, [[maybe_unused]] const TVMFFIAny* args)
      : Parameter<I, A>(callee, args)... {}

  // `lead` comes before the parameters.
  template <typename R, typename F, typename... Lead>
  TVM_FFI_INLINE R Apply(F& f, Lead&&... lead) {
    if constexpr (std::is_member_function_pointer_v<std::remove_cv_t<F>>) {
      return static_cast<R>(CallMethod(f, std::forward<Lead>(lead)..., Parameter<I, A>::Pass()...));
    } else if constexpr (std::is_void_v<R>) {
      static_cast<void>(f(std::forward<Lead>(lead)..., Parameter<I, A>::Pass()...));
    } else {
      return f(std::forward<Lead>(lead)..., Parameter<I, A>::Pass()...);
    }
  }
};

// Everything that depends on a signature alone, so that functions which have one in common share
// it.
template <typename R, typename... A>
struct Prototype {
  using RetType = R;
  using ArgType = std::tuple<A...>;
  using FType = R(A...);
  static constexpr size_t num_args = sizeof...(A);
  // Most existing classes are not safe to share, so such a function holds the GIL.
  static constexpr bool takes_class = (has_class_v<RemoveCVRef<A>> || ...);

  TVM_FFI_COLD_CODE static std::string Sig() {
    return FormatSignature({Type2Str<RemoveCVRef<A>>::v...}, Type2Str<RemoveCVRef<R>>::v);
  }
  TVM_FFI_COLD_CODE static std::string TypeSchema() {
    return MakeSchema(StaticTypeKey::kTVMFFIFunction, {details::TypeSchema<RemoveCVRef<R>>::v,
                                                       details::TypeSchema<RemoveCVRef<A>>::v...});
  }

  // Overwrites `result`, which must hold no object, unless R is void.
  template <typename F>
  TVM_FFI_INLINE static void Call(const char* name, F&& f, const TVMFFIAny* args, int32_t count,
                                  [[maybe_unused]] TVMFFIAny* result) {
    const Callee callee{name, Sig};
    constexpr auto kCount = static_cast<int32_t>(sizeof...(A));
    if (TVM_FFI_PREDICT_FALSE(count != kCount)) ThrowArgumentCount(callee, args, kCount, count);
    Parameters<std::index_sequence_for<A...>, A...> parameters(callee, args);
    if constexpr (std::is_void_v<R>) {
      parameters.template Apply<R>(f);
    } else {
      static_assert(TraitsOf<RemoveCVRef<R>>::convert_enabled, "The result type has no TypeTraits");
      static_assert(!has_references_v<RemoveCVRef<R>>,
                    "A returned pointer needs a policy, which only a `def` can give");
      TraitsOf<RemoveCVRef<R>>::MoveToAny(parameters.template Apply<R>(f), result);
    }
  }
};

// A method takes an object by pointer, and a reference class as a value.
template <typename Class>
using SelfType = std::conditional_t<
    std::is_base_of_v<Object, Class>, Class*,
    std::conditional_t<std::is_const_v<Class>, Class&, std::remove_const_t<Class>>>;

// Only ever named in decltype. Deduction sees through noexcept, which specialisations would not.
template <typename R, typename... A>
Prototype<R, A...> PrototypeOf(R (*)(A...));
template <typename R, typename C, typename... A>
Prototype<R, SelfType<C>, A...> PrototypeOf(R (C::*)(A...));
template <typename R, typename C, typename... A>
Prototype<R, SelfType<const C>, A...> PrototypeOf(R (C::*)(A...) const);
template <typename R, typename C, typename... A>
Prototype<R, A...> PrototypeOfCall(R (C::*)(A...));
template <typename R, typename C, typename... A>
Prototype<R, A...> PrototypeOfCall(R (C::*)(A...) const);
template <typename F>
decltype(PrototypeOfCall(&F::operator())) PrototypeOf(const F&);

// F is a function, a pointer to one or to a method, or a class with a single operator().
template <typename F>
using PrototypeFor = decltype(PrototypeOf(std::declval<std::decay_t<F>>()));

template <typename F>
struct FunctionInfo : PrototypeFor<F> {};

// Calls `f` with `args` converted to its parameters. `name` may be null.
template <typename R, size_t... I, typename F>
TVM_FFI_INLINE void unpack_call(std::index_sequence<I...> /*indices*/, const std::string* name,
                                F&& f, const AnyView* args, int32_t count, Any* result) {
  Any value;
  PrototypeFor<F>::Call(name != nullptr ? name->c_str() : "", f, AnyUnsafe::Raw(args), count,
                        AnyUnsafe::Raw(&value));
  if constexpr (!std::is_void_v<R>) *result = std::move(value);
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_FUNCTION_DETAILS_H_
