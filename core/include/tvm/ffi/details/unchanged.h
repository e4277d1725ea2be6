// UnchangedOr<T>: what rewriting a value gives, which is a replacement or the word that there is
// none. Saying so costs no reference count, and lets a parent be kept as it is.
#ifndef TVM_FFI_DETAILS_UNCHANGED_H_
#define TVM_FFI_DETAILS_UNCHANGED_H_

#include <tvm/ffi/expected.h>

#include <optional>
#include <string>
#include <utility>

namespace tvm::ffi {

struct Unchanged {
  TVM_FFI_INLINE TVMFFIAny CopyToTVMFFIAny() const noexcept {
    TVMFFIAny raw;
    details::SetValue(&raw, kTVMFFIUnchanged, 0);
    return raw;
  }
  TVM_FFI_INLINE operator Any() const noexcept {
    return details::AnyUnsafe::MoveTVMFFIAnyRawToAny(CopyToTVMFFIAny());
  }
};

template <typename T>
class UnchangedOr;

namespace details {

template <typename T>
inline constexpr bool is_unchanged_or_v = std::is_same_v<T, Unchanged>;
template <typename T>
inline constexpr bool is_unchanged_or_v<UnchangedOr<T>> = true;

/// Whether rewriting `original` to `result` left it as it was.
TVM_FFI_INLINE bool IsUnchanged(AnyView result, AnyView original) noexcept {
  return result.type_index() == kTVMFFIUnchanged || result.same_as(original);
}

}  // namespace details

template <typename T>
class UnchangedOr {
  static_assert(details::storage_enabled_v<T> && !std::is_same_v<T, Error>,
                "UnchangedOr needs a type that owns its value and is no Error");

 public:
  UnchangedOr(Unchanged unchanged = {}) noexcept : data_(unchanged.operator Any()) {}
  template <
      typename U, typename Plain = details::RemoveCVRef<U>,
      std::enable_if_t<std::conjunction_v<std::bool_constant<!details::is_unchanged_or_v<Plain> &&
                                                             !details::is_outcome_v<Plain>>,
                                          std::is_convertible<U, T>>,
                       int> = 0>
  UnchangedOr(U&& value) : data_(details::ConvertImplicitly<T>(std::forward<U>(value))) {}
  template <typename U,
            std::enable_if_t<!std::is_same_v<U, T> && std::is_convertible_v<U, T>, int> = 0>
  UnchangedOr(UnchangedOr<U> other) : UnchangedOr() {
    if (!other.IsUnchanged())
      data_ = details::ConvertImplicitly<T>(std::move(other).ValueUnchecked());
  }

  bool IsUnchanged() const noexcept { return data_.type_index() == kTVMFFIUnchanged; }
  bool UnchangedOrSameAs(const T& original) const { return details::IsUnchanged(data_, original); }

  /// The replacement, or else `original`.
  template <typename U = T>
  T ValueOrUnchanged(U&& original) && {
    if (IsUnchanged()) return std::forward<U>(original);
    return std::move(*this).ValueUnchecked();
  }
  /// There must be a replacement.
  T ValueUnchecked() && { return details::AnyUnsafe::MoveFromAnyAfterCheck<T>(std::move(data_)); }

  // As on Any. To keep the word that nothing changed, U is an UnchangedOr too.
  template <typename U>
  std::optional<U> as() && {
    return std::move(data_).template as<U>();
  }
  template <typename U>
  U as_or_throw() && {
    return std::move(data_).template as_or_throw<U>();
  }

 private:
  Any data_;

  friend struct TypeTraits<UnchangedOr>;
};

template <typename T>
struct TypeTraits<UnchangedOr<T>> : TypeTraitsBase {
  TVM_FFI_INLINE static void CopyToAnyView(const UnchangedOr<T>& value, TVMFFIAny* out) {
    *out = *details::AnyUnsafe::Raw(&value.data_);
  }
  TVM_FFI_INLINE static void MoveToAny(UnchangedOr<T> value, TVMFFIAny* out) {
    *out = details::AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value.data_));
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFIUnchanged || Inner::CheckAnyStrict(source);
  }
  TVM_FFI_INLINE static UnchangedOr<T> CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return Holding(AnyView::CopyFromTVMFFIAny(*source));
  }
  TVM_FFI_INLINE static UnchangedOr<T> MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return Holding(details::AnyUnsafe::MoveTVMFFIAnyToAny(source));
  }
  static std::optional<UnchangedOr<T>> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFIUnchanged) return UnchangedOr<T>();
    std::optional<T> value = Inner::TryCastFromAnyView(source);
    if (!value.has_value()) return std::nullopt;
    return Holding(*std::move(value));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    return Inner::GetMismatchTypeInfo(source);
  }
  static std::string TypeStr() {
    return details::JoinText({"UnchangedOr<", Inner::TypeStr(), ">"});
  }
  static std::string TypeSchema() {
    return details::MakeSchema("UnchangedOr", {details::TypeSchema<T>::v});
  }

 private:
  using Inner = details::TraitsOf<T>;

  TVM_FFI_INLINE static UnchangedOr<T> Holding(Any data) {
    UnchangedOr<T> value;
    value.data_.swap(data);
    return value;
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_UNCHANGED_H_
