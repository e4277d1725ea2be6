// Expected<T>: a T or an Error, for code that reports failure without unwinding.
//
// It is one Any, whose type tells the two apart. Returned from a function, an error therefore
// travels as an ordinary result and is not raised.
#ifndef TVM_FFI_EXPECTED_H_
#define TVM_FFI_EXPECTED_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/error.h>

#include <string>
#include <utility>

namespace tvm::ffi {

template <typename E = Error>
class Unexpected {
  static_assert(std::is_base_of_v<Error, E>, "Unexpected holds an Error");

 public:
  explicit Unexpected(E error) : error_(std::move(error)) {}

  const E& error() const& noexcept { return error_; }
  E& error() & noexcept { return error_; }
  E&& error() && noexcept { return std::move(error_); }

 private:
  E error_;
};

template <typename E>
Unexpected(E) -> Unexpected<E>;

template <typename T>
class Expected;

namespace details {
struct ExpectedUnsafe;

// The types that an Expected takes by a constructor of their own.
template <typename T>
inline constexpr bool is_outcome_v = std::is_base_of_v<Error, T>;
template <typename T>
inline constexpr bool is_outcome_v<Expected<T>> = true;
template <typename E>
inline constexpr bool is_outcome_v<Unexpected<E>> = true;

template <typename To, typename From>
TVM_FFI_INLINE To ConvertImplicitly(From&& value) {
  return std::forward<From>(value);
}
}  // namespace details

template <typename T>
class Expected {
  static_assert(!std::is_same_v<T, Error>,
                "An Expected<Error> could not tell success from failure");
  struct NoValue {};
  using Value = std::conditional_t<std::is_void_v<T>, NoValue, T>;

 public:
  template <typename U = T, std::enable_if_t<std::is_void_v<U>, int> = 0>
  Expected() {}  // NOLINT(modernize-use-equals-default): a template cannot be defaulted.
  Expected(Value value) : data_(std::move(value)) {}
  template <typename U, typename Plain = details::RemoveCVRef<U>,
            std::enable_if_t<std::conjunction_v<std::bool_constant<!details::is_outcome_v<Plain> &&
                                                                   !std::is_same_v<Plain, Value>>,
                                                std::is_convertible<U, Value>>,
                             int> = 0>
  Expected(U&& value) : data_(details::ConvertImplicitly<Value>(std::forward<U>(value))) {}
  template <typename U,
            std::enable_if_t<!std::is_same_v<U, T> && std::is_convertible_v<U, T>, int> = 0>
  Expected(Expected<U> other)
      : data_(other.is_err() ? std::move(other.data_)
                             : Any(details::ConvertImplicitly<T>(std::move(other).value()))) {}
  Expected(Error error) : data_(std::move(error)) {}
  template <typename E>
  Expected(Unexpected<E> failure) : Expected(Error(std::move(failure).error())) {}

  bool is_err() const noexcept { return data_.type_index() == kTVMFFIError; }
  bool is_ok() const noexcept { return !is_err(); }
  bool has_value() const noexcept { return is_ok(); }
  int32_t type_index() const noexcept { return data_.type_index(); }

  // These throw the error if there is one.
  T value() const& {
    if (TVM_FFI_PREDICT_FALSE(is_err())) throw error();
    if constexpr (!std::is_void_v<T>) return data_.cast<T>();
  }
  T value() && {
    if (TVM_FFI_PREDICT_FALSE(is_err())) throw std::move(*this).error();
    if constexpr (!std::is_void_v<T>) return std::move(data_).template cast<T>();
  }

  template <typename U = Value>
  Value value_or(U&& fallback) const {
    return is_ok() ? value() : Value(std::forward<U>(fallback));
  }

  // Keeps an error. A value must be a U without conversion, or becomes a TypeError.
  template <typename U>
  Expected<U> as_or_error() const& {
    return Expected(*this).template as_or_error<U>();
  }
  template <typename U>
  Expected<U> as_or_error() && {
    const TVMFFIAny* raw = details::AnyUnsafe::Raw(&data_);
    if (TypeTraits<Expected<U>>::CheckAnyStrict(raw)) return {UnsafeInit{}, std::move(data_)};
    return details::CastError(details::DescribeMismatch<U>(raw), "treat", "as type");
  }

  // Throws RuntimeError if there is none.
  Error error() const {
    if (is_ok()) {
      TVM_FFI_THROW(RuntimeError) << "Bad expected access: contains value, not error";
    }
    return details::AnyUnsafe::CopyFromAnyViewAfterCheck<Error>(data_);
  }

 private:
  Expected(UnsafeInit /*tag*/, Any data) noexcept : data_(std::move(data)) {}

  Any data_;

  template <typename>
  friend class Expected;
  friend struct details::ExpectedUnsafe;
};

namespace details {

// Moves between an Expected and the value inside it, which must be a T or an Error.
struct ExpectedUnsafe {
  template <typename T>
  static const Any& GetData(const Expected<T>& expected) noexcept {
    return expected.data_;
  }
  template <typename T>
  static Any&& GetData(Expected<T>& expected) noexcept {
    return std::move(expected.data_);
  }
  template <typename T>
  static TVMFFIAny MoveToTVMFFIAny(Expected<T>&& expected) noexcept {
    return AnyUnsafe::MoveAnyToTVMFFIAny(std::move(expected.data_));
  }
  template <typename T>
  static Expected<T> FromAny(Any value) noexcept {
    return Expected<T>(UnsafeInit{}, std::move(value));
  }
  template <typename T>
  static Expected<T> MoveFromTVMFFIAny(TVMFFIAny value) noexcept {
    return FromAny<T>(AnyUnsafe::MoveTVMFFIAnyToAny(&value));
  }
};

// What `body` returns, or the error that it throws.
template <typename T, typename Body>
Expected<T> CatchExpected(Body body) noexcept {  // NOLINT(bugprone-exception-escape)
  Any result;
  const int status = [&] {
    TVM_FFI_SAFE_CALL_BEGIN();
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
    } else {
      Expected<T> returned = body();
      result = ExpectedUnsafe::GetData(returned);
    }
    TVM_FFI_SAFE_CALL_END();
  }();
  return ExpectedUnsafe::FromAny<T>(status == 0 ? std::move(result) : MoveFromSafeCallRaised());
}

// Ends a hook early with a result that is not of its own type, whether the hook returns an Expected
// or the C value.
struct EarlyResult {
  operator TVMFFIAny() && noexcept { return AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value)); }
  template <typename T>
  operator Expected<T>() && noexcept {
    return ExpectedUnsafe::FromAny<T>(std::move(value));
  }

  Any value;
};

// The message of an error that is about to be returned.
struct TVM_FFI_LOCAL UnexpectedDraft {
  template <typename T>
  UnexpectedDraft&& operator<<(const T& part) && {
    draft.stream() << part;
    return std::move(*this);
  }
  UnexpectedDraft&& operator<<(std::ostream& (*manipulator)(std::ostream&)) && {
    draft.stream() << manipulator;
    return std::move(*this);
  }

  operator Unexpected<Error>() const { return Unexpected<Error>(ErrorAt(site, draft.text())); }
  template <typename T>
  operator Expected<T>() const {
    return ErrorAt(site, draft.text());
  }

  ThrowSite site;
  MessageDraft draft;
};

}  // namespace details

template <typename T>
struct TypeTraits<Expected<T>> : TypeTraitsBase {
  static void CopyToAnyView(const Expected<T>& value, TVMFFIAny* out) {
    *out = *details::AnyUnsafe::Raw(&Unsafe::GetData(value));
  }
  static void MoveToAny(Expected<T> value, TVMFFIAny* out) {
    *out = Unsafe::MoveToTVMFFIAny(std::move(value));
  }
  static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFIError || Inner::CheckAnyStrict(source);
  }
  static Expected<T> CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return Unsafe::FromAny<T>(AnyView::CopyFromTVMFFIAny(*source));
  }
  static Expected<T> MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return Unsafe::FromAny<T>(details::AnyUnsafe::MoveTVMFFIAnyToAny(source));
  }
  static std::optional<Expected<T>> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFIError) return CopyFromAnyViewAfterCheck(source);
    auto value = Inner::TryCastFromAnyView(source);
    if (!value.has_value()) return std::nullopt;
    return Unsafe::FromAny<T>(*std::move(value));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    return Inner::GetMismatchTypeInfo(source);
  }
  static std::string TypeStr() {
    return details::JoinText({"Expected<", details::Type2Str<T>::v(), ">"});
  }
  static std::string TypeSchema() {
    return details::MakeSchema("Expected",
                               {details::TypeSchema<T>::v, details::TypeSchema<Error>::v});
  }

 private:
  using Unsafe = details::ExpectedUnsafe;
  using Inner = details::TraitsOf<std::conditional_t<std::is_void_v<T>, std::nullptr_t, T>>;
};

}  // namespace tvm::ffi

#define TVM_FFI_UNEXPECTED_(kind, begun)                                              \
  (::tvm::ffi::details::UnexpectedDraft{{kind, __FILE__, TVM_FFI_FUNC_SIG, __LINE__}, \
                                        ::tvm::ffi::details::MessageDraft(begun)})

// `return TVM_FFI_UNEXPECTED(Kind) << "why";` gives any Expected an error.
#define TVM_FFI_UNEXPECTED(Kind) TVM_FFI_UNEXPECTED_(#Kind, )

// The checks of error.h for a function that returns an Expected: they return the error.
#define TVM_FFI_RET_CHECK(cond, Kind)    \
  while (TVM_FFI_PREDICT_FALSE(!(cond))) \
  return TVM_FFI_UNEXPECTED_(#Kind, ) << "Check failed: (" #cond ") is false: "

#define TVM_FFI_RET_CHECK_OP_(name, x, y, text, kind)                                          \
  while (::std::ostringstream* tvm_ffi_begun = ::tvm::ffi::details::Require##name(x, y, text)) \
  return TVM_FFI_UNEXPECTED_(kind, tvm_ffi_begun) << ": "

#define TVM_FFI_RET_CHECK_EQ(x, y, Kind) TVM_FFI_RET_CHECK_OP_(EQ, x, y, #x " == " #y, #Kind)
#define TVM_FFI_RET_CHECK_NE(x, y, Kind) TVM_FFI_RET_CHECK_OP_(NE, x, y, #x " != " #y, #Kind)
#define TVM_FFI_RET_CHECK_LT(x, y, Kind) TVM_FFI_RET_CHECK_OP_(LT, x, y, #x " < " #y, #Kind)
#define TVM_FFI_RET_CHECK_LE(x, y, Kind) TVM_FFI_RET_CHECK_OP_(LE, x, y, #x " <= " #y, #Kind)
#define TVM_FFI_RET_CHECK_GT(x, y, Kind) TVM_FFI_RET_CHECK_OP_(GT, x, y, #x " > " #y, #Kind)
#define TVM_FFI_RET_CHECK_GE(x, y, Kind) TVM_FFI_RET_CHECK_OP_(GE, x, y, #x " >= " #y, #Kind)

#define TVM_FFI_RET_ICHECK(cond) TVM_FFI_RET_CHECK(cond, InternalError)
#define TVM_FFI_RET_ICHECK_EQ(x, y) TVM_FFI_RET_CHECK_EQ(x, y, InternalError)
#define TVM_FFI_RET_ICHECK_NE(x, y) TVM_FFI_RET_CHECK_NE(x, y, InternalError)
#define TVM_FFI_RET_ICHECK_LT(x, y) TVM_FFI_RET_CHECK_LT(x, y, InternalError)
#define TVM_FFI_RET_ICHECK_LE(x, y) TVM_FFI_RET_CHECK_LE(x, y, InternalError)
#define TVM_FFI_RET_ICHECK_GT(x, y) TVM_FFI_RET_CHECK_GT(x, y, InternalError)
#define TVM_FFI_RET_ICHECK_GE(x, y) TVM_FFI_RET_CHECK_GE(x, y, InternalError)

#endif  // TVM_FFI_EXPECTED_H_
