// DLDataType as a value and as text. The runtime does the parsing and the printing.
#ifndef TVM_FFI_DETAILS_DTYPE_TRAITS_H_
#define TVM_FFI_DETAILS_DTYPE_TRAITS_H_

#include <tvm/ffi/string.h>

namespace tvm::ffi {
namespace details {

TVM_FFI_COLD_FUNC DLDataType ParseDTypeText(std::string_view text) {
  const TVMFFIByteArray bytes{text.data(), text.size()};
  DLDataType dtype{};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIDataTypeFromString(&bytes, &dtype));
  return dtype;
}

}  // namespace details

// Throws ValueError for text that names no dtype.
inline DLDataType StringToDLDataType(const String& text) {
  return details::ParseDTypeText(text.view());
}

inline String DLDataTypeToString(DLDataType dtype) {
  TVMFFIAny text{};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIDataTypeToString(&dtype, &text));
  return TypeTraits<String>::MoveFromAnyAfterCheck(&text);
}

template <>
struct TypeTraits<DLDataType> : details::PlainTraits<DLDataType, kTVMFFIDataType> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIDataType;

  TVM_FFI_INLINE static void CopyToAnyView(const DLDataType& dtype, TVMFFIAny* out) {
    details::SetValue(out, kTVMFFIDataType, 0);
    out->v_dtype = dtype;
  }
  TVM_FFI_INLINE static DLDataType CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return source->v_dtype;
  }
  // Text that names no dtype throws, since that says more than a mismatch of types would.
  TVM_FFI_INLINE static std::optional<DLDataType> TryCastFromAnyView(const TVMFFIAny* source) {
    if (TVM_FFI_PREDICT_TRUE(source->type_index == kTVMFFIDataType)) return source->v_dtype;
    const std::optional<std::string_view> text = details::TextOf(source);
    if (!text) return std::nullopt;
    return details::ParseDTypeText(*text);
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_DTYPE_TRAITS_H_
