// What all TypeTraits share: their defaults, type names and schemas, and the wording of a failed
// conversion. type_traits.h describes the protocol.
//
// Converting never explains itself; it only yields nothing. The explanation is worked out
// afterwards, in cold code, by asking the traits about the same value.
#ifndef TVM_FFI_DETAILS_TRAITS_BASE_H_
#define TVM_FFI_DETAILS_TRAITS_BASE_H_

#include <tvm/ffi/details/misfit.h>
#include <tvm/ffi/details/throw.h>

#include <string>

namespace tvm::ffi {

class Any;
class AnyView;

struct TypeTraitsBase {
  static constexpr bool convert_enabled = true;
  static constexpr bool storage_enabled = true;
  static constexpr int32_t field_static_type_index = kTVMFFIAny;

  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    return TypeIndexToTypeKey(source->type_index);
  }
};

// Whether every stored From is already a valid To, so that containers convert without a copy.
template <typename To, typename From>
inline constexpr bool type_subsumes_v =
    std::is_same_v<To, From> || std::is_same_v<To, Any> || std::is_base_of_v<To, From>;

namespace details {

// Any and AnyView have no TypeTraits, as they hold values rather than being one. This stands in
// for them where generic code takes either.
template <typename T>
struct HolderTraits;

template <typename T>
inline constexpr bool is_holder_v = std::is_same_v<T, Any> || std::is_same_v<T, AnyView>;

template <typename T>
using TraitsOf = std::conditional_t<is_holder_v<T>, HolderTraits<T>, TypeTraits<T>>;

// What a container can hold.
template <typename T>
inline constexpr bool storage_enabled_v = std::is_same_v<T, Any> || TypeTraits<T>::storage_enabled;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TVM_FFI_DETECT_TRAIT_(name, member) \
  template <typename T, typename = void>    \
  inline constexpr bool name = false;       \
  template <typename T>                     \
  inline constexpr bool name<T, std::void_t<decltype(&TraitsOf<T>::member)>> = true
// NOLINTEND(bugprone-macro-parentheses)
TVM_FFI_DETECT_TRAIT_(has_schema_v, TypeSchema);
TVM_FFI_DETECT_TRAIT_(has_strict_check_v, CheckAnyStrict);
TVM_FFI_DETECT_TRAIT_(has_expected_info_v, ExpectedTypeInfo);
TVM_FFI_DETECT_TRAIT_(has_owner_flag_v, view_needs_owner);
#undef TVM_FFI_DETECT_TRAIT_

template <typename T>
constexpr bool ViewNeedsOwner() {
  if constexpr (has_owner_flag_v<T>) {
    return TraitsOf<T>::view_needs_owner;
  } else {
    return false;
  }
}

constexpr const char* kHexDigits = "0123456789abcdef";

// In quotes, with the escapes of the ABI's JSON writer.
TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline std::string QuoteJSON(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\/\b\f\n\r\t";
  std::string quoted(1, '"');
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= 0x20 && byte != 0x7f && c != '"' && c != '\\' && c != '/') {
      quoted.push_back(c);
    } else if (const size_t at = kSpecial.find(c); at != std::string_view::npos) {
      const char escape[] = {'\\', "\"\\/bfnrt"[at]};
      quoted.append(escape, sizeof(escape));
    } else {
      const char escape[] = {'\\', 'u', '0', '0', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
      quoted.append(escape, sizeof(escape));
    }
  }
  quoted.push_back('"');
  return quoted;
}

// Names and schemas are passed around as the functions that make them, which keeps templates thin.
using TextMaker = std::string (*)();

TVM_FFI_COLD_FUNC std::string MakeSchema(const char* name,
                                         std::initializer_list<TextMaker> args = {}) {
  std::string schema = JoinText({"{\"type\":\"", name, "\""});
  const char* separator = ",\"args\":[";
  for (const TextMaker arg : args) schema.append(std::exchange(separator, ",")).append(arg());
  schema.append(args.size() != 0 ? "]}" : "}");
  return schema;
}

// `constraint` makes a parameter's entry in `arg_tensors`, and is null if it has none.
template <typename T, typename = void>
struct TensorParameter {
  static constexpr bool enabled = false;
  static constexpr TextMaker constraint = nullptr;
};
template <typename T>
struct TensorParameter<T, std::void_t<decltype(&TypeTraits<T>::TensorConstraint)>> {
  static constexpr bool enabled = true;
  static constexpr TextMaker constraint = &TypeTraits<T>::TensorConstraint;
};

template <typename T>
struct Type2Str {
  TVM_FFI_COLD_CODE static std::string v() {
    if constexpr (std::is_void_v<T>) {
      return "void";
    } else {
      return TraitsOf<RemoveCVRef<T>>::TypeStr();
    }
  }
};

template <typename T>
struct TypeSchema {
  TVM_FFI_COLD_CODE static std::string v() {
    if constexpr (std::is_void_v<T>) {
      return MakeSchema(StaticTypeKey::kTVMFFINone);
    } else if constexpr (has_schema_v<RemoveCVRef<T>>) {
      return TraitsOf<RemoveCVRef<T>>::TypeSchema();
    } else {
      return MakeSchema(StaticTypeKey::kTVMFFIAny);
    }
  }
};

// An integer that does not fit describes itself as "300 (outside uint8)". Containers quote their
// elements' descriptions, so the note reaches Mismatch from any depth without their help.
constexpr std::string_view kOutOfRangeNote = " (outside ";

// Why a value is not a T.
struct TVM_FFI_LOCAL Mismatch {
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE Mismatch(std::string expected_text, std::string got_text)
      : expected(std::move(expected_text)), got(std::move(got_text)) {
    const size_t note = got.find(kOutOfRangeNote);
    if (note == std::string::npos) return;
    const size_t name = note + kOutOfRangeNote.size();
    const size_t end = got.find(')', name);
    out_of_range = true;
    expected.assign(got, name, end - name);
    got.erase(note, end + 1 - note);
  }

  const char* kind() const { return out_of_range ? "OverflowError" : "TypeError"; }
  Misfit Record(const char* callee, const TVMFFIAny* arguments, int64_t index) const {
    return {
        out_of_range ? "range" : "type", callee, arguments, index, expected.c_str(), got.c_str()};
  }

  std::string expected;
  std::string got;
  bool out_of_range = false;
};

template <typename T>
TVM_FFI_COLD_FUNC Mismatch DescribeMismatch(const TVMFFIAny* value) {
  using Traits = TraitsOf<T>;
  if constexpr (has_expected_info_v<T>) {
    return {Traits::ExpectedTypeInfo(value), Traits::GetMismatchTypeInfo(value)};
  } else {
    return {Traits::TypeStr(), Traits::GetMismatchTypeInfo(value)};
  }
}

// `verb` and `link` word the TypeError: "Cannot {verb} type `a` {link} `b`".
TVM_FFI_COLD_FUNC Error CastError(const Mismatch& why, const char* verb, const char* link) {
  Error error = why.out_of_range
                    ? ErrorOfKind(why.kind(), {"Value out of range. Expected `", why.expected,
                                               "` but got `", why.got, "`"})
                    : ErrorOfKind(why.kind(), {"Cannot ", verb, " type `", why.got, "` ", link,
                                               " `", why.expected, "`"});
  return WithMisfit(std::move(error), why.Record("", nullptr, 0));
}

template <typename T>
void ThrowNotExactly(const TVMFFIAny* value) {
  throw CastError(DescribeMismatch<T>(value), "treat", "as type");
}

template <typename T>
[[noreturn]] TVM_FFI_COLD_FUNC void ThrowNotConvertible(const TVMFFIAny* value) {
  throw CastError(DescribeMismatch<T>(value), "convert from", "to");
}

// Lets a `const T&` parameter use the caller's reference. Make gives a T that holds no count and
// must never be destroyed; it is only called on a value for which Check holds.
template <typename T, typename = void>
struct Borrow {
  static constexpr bool enabled = false;
};

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_TRAITS_BASE_H_
