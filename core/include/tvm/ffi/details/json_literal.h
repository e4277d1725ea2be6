// A parameter's default value as the JSON literal that goes into a signature's metadata.
#ifndef TVM_FFI_DETAILS_JSON_LITERAL_H_
#define TVM_FFI_DETAILS_JSON_LITERAL_H_

#include <tvm/ffi/any.h>

#include <cstdio>
#include <iterator>
#include <locale>
#include <sstream>
#include <string>

namespace tvm::ffi::details {

// Far less to compile than std::to_string.
TVM_FFI_COLD_FUNC std::string IntLiteral(int64_t value) {
  char digits[24];
  std::snprintf(digits, sizeof(digits), "%lld", static_cast<long long>(value));
  return JoinText({digits});
}

TVM_FFI_COLD_FUNC std::string FloatLiteral(double value) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.precision(17);
  out << value;
  const std::string text = out.str();
  // Going by the text still works under -ffast-math, which folds std::isnan to false.
  if (text.back() == 'n') return "NaN";
  if (text.back() == 'f') return text.front() == '-' ? "-Infinity" : "Infinity";
  return JoinText({text, text.find_first_of(".e") == std::string::npos ? ".0" : ""});
}

TVM_FFI_COLD_FUNC std::string BytesLiteral(std::string_view bytes) {
  std::string hex;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    hex.append({kHexDigits[byte >> 4], kHexDigits[byte & 15]});
  }
  return JoinText({"{\"bytes\":\"", hex, "\"}"});
}

// The core keeps the object for good, and the literal has its number.
TVM_FFI_COLD_FUNC std::string ObjectLiteral(const Any& value) {
  TVMFFIAny raw = *AnyUnsafe::Raw(&value);
  const TVMFFIAny number = CallCoreIfItCan("ffi._KeepDefault", &raw, 1);
  if (number.type_index != kTVMFFIInt) {
    throw ErrorOfKind("TypeError", {"A `", value.GetTypeKey(),
                                    "` cannot be a default argument; use an Optional parameter"});
  }
  return JoinText({"{\"object\":", IntLiteral(number.v_int64), "}"});
}

template <typename T>
std::string JSONLiteral(const T& value);

template <typename Iterator>
std::string ArrayLiteral(Iterator first, Iterator last) {
  std::string items;
  for (; first != last; ++first) items.append(items.empty() ? "" : ",").append(JSONLiteral(*first));
  return JoinText({"[", items, "]"});
}

// Reads the containers through their C layout, so that their headers need not be included.
TVM_FFI_COLD_FUNC std::string ValueLiteral(const Any& value) {
  const TVMFFIAny& raw = *AnyUnsafe::Raw(&value);
  switch (raw.type_index) {
    case kTVMFFINone:
      return "null";
    case kTVMFFIBool:
      return raw.v_int64 != 0 ? "true" : "false";
    case kTVMFFIInt:
      return IntLiteral(raw.v_int64);
    case kTVMFFIFloat:
      return FloatLiteral(raw.v_float64);
    case kTVMFFIDataType:
      return QuoteJSON(DLDataTypeToString(raw.v_dtype).view());
    case kTVMFFIDevice:
      return QuoteJSON(DeviceText(raw.v_device));
    case kTVMFFISmallStr:
    case kTVMFFIStr:
      return QuoteJSON(StoredText(raw));
    case kTVMFFISmallBytes:
    case kTVMFFIBytes:
      return BytesLiteral(StoredText(raw));
    case kTVMFFIShape: {
      const auto* shape = CellOf<TVMFFIShapeCell>(raw.v_obj);
      return ArrayLiteral(shape->data, shape->data + shape->size);
    }
    case kTVMFFIArray:
    case kTVMFFIList: {
      const auto* sequence = CellOf<TVMFFISeqCell>(raw.v_obj);
      const auto* items = static_cast<const Any*>(sequence->data);
      return ArrayLiteral(items, items + sequence->size);
    }
    default:
      return ObjectLiteral(value);
  }
}

// The plain types have short cuts, which spare most libraries from compiling ValueLiteral.
template <typename T>
std::string JSONLiteral(const T& value) {
  if constexpr (std::is_same_v<T, std::nullopt_t> || std::is_same_v<T, std::nullptr_t>) {
    return "null";
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return IntLiteral(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return FloatLiteral(static_cast<double>(value));
  } else if constexpr (std::is_enum_v<T> && ViewNeedsOwner<T>()) {
    return ObjectLiteral(value);
  } else if constexpr (TraitsOf<T>::convert_enabled) {
    return ValueLiteral(value);
  } else {
    return ArrayLiteral(std::begin(value), std::end(value));
  }
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_JSON_LITERAL_H_
