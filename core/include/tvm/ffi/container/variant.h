// Variant<V...>: an Any that is known to hold one of the alternatives. A value that already is one
// of them stays as it is; any other becomes the first alternative it converts to, but bool comes
// last, as it keeps least of a number.
#ifndef TVM_FFI_CONTAINER_VARIANT_H_
#define TVM_FFI_CONTAINER_VARIANT_H_

#include <tvm/ffi/container/container_details.h>

namespace tvm::ffi {
namespace details {

enum class Preference : uint8_t { kExact, kUsual, kLast };

// Among the alternatives that a value has to be converted to.
template <typename T>
inline constexpr Preference preference_v =
    std::is_same_v<T, bool> ? Preference::kLast : Preference::kUsual;

}  // namespace details

template <typename... V>
class Variant {
 public:
  template <typename T>
  static constexpr bool variant_contains_v = (type_subsumes_v<V, T> || ...);

  template <typename T, typename = std::enable_if_t<variant_contains_v<T>>>
  Variant(T value) : value_(std::move(value)) {}

  // Without conversion: an optional for a value type, a pointer for an object class.
  template <typename T>
  auto as() const {
    return value_.template as<T>();
  }

  // Converts as Any::cast does.
  template <typename T>
  T get() const& {
    return value_.template cast<T>();
  }
  template <typename T>
  T get() && {
    return std::move(value_).template cast<T>();
  }

  std::string GetTypeKey() const { return value_.GetTypeKey(); }
  bool same_as(const Variant& other) const { return value_.same_as(other.value_); }

 private:
  friend struct TypeTraits<Variant>;
  Variant(UnsafeInit, Any value) : value_(std::move(value)) {}

  Any value_;
};

template <typename... V>
struct TypeTraits<Variant<V...>> : TypeTraitsBase {
  using Self = Variant<V...>;

  static void CopyToAnyView(const Self& src, TVMFFIAny* result) {
    *result = *details::RawElement(src.value_);
  }
  static void MoveToAny(Self src, TVMFFIAny* result) {
    *result = details::AnyUnsafe::MoveAnyToTVMFFIAny(std::move(src.value_));
  }
  static bool CheckAnyStrict(const TVMFFIAny* src) {
    return (TypeTraits<V>::CheckAnyStrict(src) || ...);
  }
  static Self CopyFromAnyViewAfterCheck(const TVMFFIAny* src) {
    return Self(UnsafeInit{}, AnyView::CopyFromTVMFFIAny(*src));
  }
  static Self MoveFromAnyAfterCheck(TVMFFIAny* src) {
    return Self(UnsafeInit{}, details::AnyUnsafe::MoveTVMFFIAnyToAny(src));
  }
  static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* src) {
    if (CheckAnyStrict(src)) return CopyFromAnyViewAfterCheck(src);
    for (const auto wanted : {details::Preference::kUsual, details::Preference::kLast}) {
      Any value;
      if (((details::preference_v<V> == wanted && ConvertTo<V>(src, &value)) || ...)) {
        return Self(UnsafeInit{}, std::move(value));
      }
    }
    return std::nullopt;
  }
  static std::string TypeStr() { return details::GenericTypeStr<V...>("Variant"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<V...>("Variant"); }

 private:
  template <typename T>
  static bool ConvertTo(const TVMFFIAny* src, Any* result) {
    static_assert(TypeTraits<T>::storage_enabled, "An alternative must own its value");
    std::optional<T> converted = TypeTraits<T>::TryCastFromAnyView(src);
    if (!converted) return false;
    *result = Any(*std::move(converted));
    return true;
  }
};

template <typename... V, typename T>
inline constexpr bool type_subsumes_v<Variant<V...>, T> = (type_subsumes_v<V, T> || ...);
template <typename... V, typename... From>
inline constexpr bool type_subsumes_v<Variant<V...>, Variant<From...>> =
    (type_subsumes_v<Variant<V...>, From> && ...);

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_VARIANT_H_
