// Expected<T>: a T or an Error, for code that reports failure without unwinding.
//
// It is one Any, whose type tells the two apart. Returned from a function, an error therefore
// travels as an ordinary result and is not raised.
#ifndef TVM_FFI_EXPECTED_H_
#define TVM_FFI_EXPECTED_H_

#include <tvm/ffi/any.h>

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

namespace details {
struct ExpectedUnsafe;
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

#endif  // TVM_FFI_EXPECTED_H_
