// String (UTF-8 text) and Bytes: immutable, cheap to copy, and free of allocation up to seven
// bytes. Short contents lie inside the String itself, so data() lasts only as long as that very
// String.
#ifndef TVM_FFI_STRING_H_
#define TVM_FFI_STRING_H_

#include <tvm/ffi/details/text_cell.h>
#include <tvm/ffi/error.h>

#include <cctype>
#include <iomanip>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tvm::ffi {

class Bytes {
 public:
  Bytes() = default;
  Bytes(const char* data, size_t size) : cell_({data, size}) {}
  Bytes(TVMFFIByteArray bytes) : cell_(ToStringView(bytes)) {}
  Bytes(const std::string& bytes) : cell_(bytes) {}

  const char* data() const noexcept { return cell_.view().data(); }
  size_t size() const noexcept { return cell_.view().size(); }
  operator std::string() const { return std::string(cell_.view()); }
  void swap(Bytes& other) noexcept { std::swap(cell_, other.cell_); }

  // Orders by unsigned bytes, then by length. The result is -1, 0 or 1.
  static int memncmp(const char* a, const char* b, size_t a_size, size_t b_size) {
    const int order = std::string_view(a, a_size).compare({b, b_size});
    return static_cast<int>(order > 0) - static_cast<int>(order < 0);
  }
  static bool memequal(const void* a, const void* b, size_t a_size, size_t b_size) {
    return a_size == b_size && (a_size == 0 || std::memcmp(a, b, a_size) == 0);
  }

 private:
  details::TextCell<kTVMFFIBytes> cell_;

  friend struct details::TextTraits<Bytes, kTVMFFIBytes>;
};

class String {
 public:
  static constexpr size_t npos = std::string_view::npos;

  String() = default;
  String(std::nullptr_t) = delete;
  String(const char* text) : cell_(text) {}
  String(const char* data, size_t size) : cell_({data, size}) {}
  String(const std::string& text) : cell_(text) {}
  explicit String(TVMFFIByteArray text) : cell_(ToStringView(text)) {}
  // A template, so that `String({data, size})` has no further overload to be ambiguous with.
  template <typename View, typename = std::enable_if_t<std::is_same_v<View, std::string_view>>>
  explicit String(View text) : cell_(text) {}

  const char* data() const noexcept { return view().data(); }
  const char* c_str() const noexcept { return data(); }
  size_t size() const noexcept { return view().size(); }
  size_t length() const noexcept { return size(); }
  bool empty() const noexcept { return size() == 0; }
  TVM_FFI_INLINE std::string_view view() const noexcept { return cell_.view(); }
  operator std::string() const { return std::string(view()); }
  void swap(String& other) noexcept { std::swap(cell_, other.cell_); }

  // These two throw std::out_of_range.
  char at(size_t pos) const { return view().at(pos); }
  String substr(size_t pos = 0, size_t count = npos) const {
    return String(view().substr(pos, count));
  }

  int compare(const String& other) const { return Compare(other.view()); }
  int compare(const std::string& other) const { return Compare(other); }
  int compare(const char* other) const { return Compare(other); }
  int compare(const TVMFFIByteArray& other) const { return Compare(ToStringView(other)); }

  size_t find(const String& part, size_t pos = 0) const { return view().find(part.view(), pos); }
  size_t find(const char* part, size_t pos = 0) const { return view().find(part, pos); }
  size_t find(const char* part, size_t pos, size_t count) const {
    return view().find(part, pos, count);
  }

  bool starts_with(std::string_view part) const { return view().substr(0, part.size()) == part; }
  bool starts_with(const String& part) const { return starts_with(part.view()); }
  bool starts_with(const std::string& part) const { return starts_with(std::string_view(part)); }
  bool starts_with(const char* part) const { return starts_with(std::string_view(part)); }
  bool starts_with(const char* part, size_t count) const {
    return starts_with(std::string_view(part, count));
  }

  bool ends_with(std::string_view part) const {
    return part.size() <= size() && view().substr(size() - part.size()) == part;
  }
  bool ends_with(const String& part) const { return ends_with(part.view()); }
  bool ends_with(const std::string& part) const { return ends_with(std::string_view(part)); }
  bool ends_with(const char* part) const { return ends_with(std::string_view(part)); }
  bool ends_with(const char* part, size_t count) const {
    return ends_with(std::string_view(part, count));
  }

  // Keeps empty pieces. They point into this String.
  std::vector<std::string_view> Split(char delimiter) const {
    std::vector<std::string_view> pieces;
    std::string_view rest = view();
    for (size_t end = 0; end != npos; rest.remove_prefix(end + 1)) {
      end = rest.find(delimiter);
      pieces.push_back(rest.substr(0, end));
    }
    return pieces;
  }

 private:
  int Compare(std::string_view other) const {
    return Bytes::memncmp(data(), other.data(), size(), other.size());
  }

  details::TextCell<kTVMFFIStr> cell_;

  friend struct details::TextTraits<String, kTVMFFIStr>;
};

namespace details {

inline String ConcatText(std::string_view a, std::string_view b) {
  std::string joined;
  joined.reserve(a.size() + b.size());
  return joined.append(a).append(b);
}

}  // namespace details

// Gives `op` for a String and any of String, std::string and const char*, in both orders.
// clang-format off
#define TVM_FFI_FOR_TEXT_OPERANDS_(define, op)                         \
  define(op, const String&, a.view(), const String&, b.view())         \
  define(op, const String&, a.view(), const std::string&, b)           \
  define(op, const std::string&, a, const String&, b.view())           \
  define(op, const String&, a.view(), const char*, b)                  \
  define(op, const char*, a, const String&, b.view())
#define TVM_FFI_COMPARE_TEXT_(op, A, a_text, B, b_text) \
  inline bool operator op(A a, B b) { return std::string_view(a_text) op std::string_view(b_text); }
#define TVM_FFI_CONCAT_TEXT_(op, A, a_text, B, b_text) \
  inline String operator op(A a, B b) { return details::ConcatText(a_text, b_text); }
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, ==)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, !=)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, <)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, <=)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, >)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_COMPARE_TEXT_, >=)
TVM_FFI_FOR_TEXT_OPERANDS_(TVM_FFI_CONCAT_TEXT_, +)
#undef TVM_FFI_CONCAT_TEXT_
#undef TVM_FFI_COMPARE_TEXT_
#undef TVM_FFI_FOR_TEXT_OPERANDS_
// clang-format on

bool operator==(const String&, std::nullptr_t) = delete;
bool operator!=(const String&, std::nullptr_t) = delete;
bool operator==(std::nullptr_t, const String&) = delete;
bool operator!=(std::nullptr_t, const String&) = delete;

inline std::ostream& operator<<(std::ostream& out, const String& text) {
  return out << text.view();
}

// A JSON string literal, quotes included.
inline String EscapeStringJSON(const String& text) { return details::QuoteJSON(text.view()); }

[[deprecated("Use EscapeStringJSON")]] inline String EscapeString(const String& text) {
  return EscapeStringJSON(text);
}

// A double-quoted Python string literal. Bytes outside ASCII pass through, as UTF-8 source text.
inline String EscapedStringPy(const String& text) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  std::string quoted(1, '"');
  for (const char c : text.view()) {
    const auto byte = static_cast<unsigned char>(c);
    if (const size_t at = kSpecial.find(c); at != std::string_view::npos) {
      quoted.append({'\\', "\"\\nrt"[at]});
    } else if (byte < 0x20 || byte == 0x7f) {
      quoted.append({'\\', 'x', details::kHexDigits[byte >> 4], details::kHexDigits[byte & 15]});
    } else {
      quoted.push_back(c);
    }
  }
  return quoted + '"';
}

template <>
struct TypeTraits<String> : details::TextTraits<String, kTVMFFIStr> {};

template <>
struct TypeTraits<Bytes> : details::TextTraits<Bytes, kTVMFFIBytes> {};

template <>
struct TypeToRuntimeTypeIndex<String> {
  static int32_t v() { return kTVMFFIStr; }
};

template <>
struct TypeToRuntimeTypeIndex<Bytes> {
  static int32_t v() { return kTVMFFIBytes; }
};

template <typename T>
struct details::Borrow<T, std::enable_if_t<std::is_same_v<T, String> || std::is_same_v<T, Bytes>>> {
  static constexpr bool enabled = true;

  TVM_FFI_INLINE static bool Check(const TVMFFIAny* source) {
    return TypeTraits<T>::CheckAnyStrict(source);
  }
  TVM_FFI_INLINE static T Make(const TVMFFIAny* source) { return TypeTraits<T>::Adopt(source); }
};

// The C and standard string types are borrowed in a view and copied into an Any.
template <>
struct TypeTraits<const char*> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;

  TVM_FFI_INLINE static void CopyToAnyView(const char* text, TVMFFIAny* out) {
    details::SetPointer(out, text != nullptr ? kTVMFFIRawStr : kTVMFFINone, text);
  }
  TVM_FFI_INLINE static void MoveToAny(const char* text, TVMFFIAny* out) {
    if (text == nullptr) return details::SetValue(out, kTVMFFINone, 0);
    details::SetText(out, kTVMFFIStr, text);
  }
  TVM_FFI_INLINE static std::optional<const char*> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index != kTVMFFIRawStr) return std::nullopt;
    return source->v_c_str;
  }
  static std::string TypeStr() { return StaticTypeKey::kTVMFFIRawStr; }
  static std::string TypeSchema() { return details::MakeSchema(StaticTypeKey::kTVMFFIRawStr); }
};

template <size_t kSize>
struct TypeTraits<char[kSize]> : TypeTraits<const char*> {};

template <>
struct TypeTraits<char*> : TypeTraits<const char*> {};

template <>
struct TypeTraits<TVMFFIByteArray*> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr int32_t field_static_type_index = kTVMFFIByteArrayPtr;

  TVM_FFI_INLINE static void CopyToAnyView(TVMFFIByteArray* bytes, TVMFFIAny* out) {
    details::SetPointer(out, bytes != nullptr ? kTVMFFIByteArrayPtr : kTVMFFINone, bytes);
  }
  TVM_FFI_INLINE static void MoveToAny(TVMFFIByteArray* bytes, TVMFFIAny* out) {
    if (bytes == nullptr) return details::SetValue(out, kTVMFFINone, 0);
    details::SetText(out, kTVMFFIBytes, ToStringView(*bytes));
  }
  TVM_FFI_INLINE static std::optional<TVMFFIByteArray*> TryCastFromAnyView(
      const TVMFFIAny* source) {
    if (source->type_index != kTVMFFIByteArrayPtr) return std::nullopt;
    return static_cast<TVMFFIByteArray*>(source->v_ptr);
  }
  static std::string TypeStr() { return StaticTypeKey::kTVMFFIByteArrayPtr; }
  static std::string TypeSchema() {
    return details::MakeSchema(StaticTypeKey::kTVMFFIByteArrayPtr);
  }
};

template <>
struct TypeTraits<std::string> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;

  TVM_FFI_INLINE static void CopyToAnyView(const std::string& text, TVMFFIAny* out) {
    details::SetPointer(out, kTVMFFIRawStr, text.c_str());
  }
  TVM_FFI_INLINE static void MoveToAny(const std::string& text, TVMFFIAny* out) {
    details::SetText(out, kTVMFFIStr, text);
  }
  TVM_FFI_INLINE static std::optional<std::string> TryCastFromAnyView(const TVMFFIAny* source) {
    const std::optional<std::string_view> text = details::TextOf(source);
    if (!text) return std::nullopt;
    return std::optional<std::string>(std::in_place, text->data(), text->size());
  }
  static std::string TypeStr() { return "std::string"; }
  static std::string TypeSchema() { return details::MakeSchema("std::string"); }
};

}  // namespace tvm::ffi

template <>
struct std::hash<tvm::ffi::String> {
  size_t operator()(const tvm::ffi::String& text) const noexcept {
    return std::hash<std::string_view>()(text.view());
  }
};

template <>
struct std::hash<tvm::ffi::Bytes> {
  size_t operator()(const tvm::ffi::Bytes& bytes) const noexcept {
    return std::hash<std::string_view>()({bytes.data(), bytes.size()});
  }
};

#endif  // TVM_FFI_STRING_H_
