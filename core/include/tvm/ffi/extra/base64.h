// Base64 with the standard alphabet and padding. Three bytes are 24 bits, which are four digits.
#ifndef TVM_FFI_EXTRA_BASE64_H_
#define TVM_FFI_EXTRA_BASE64_H_

#include <tvm/ffi/error.h>
#include <tvm/ffi/string.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace tvm::ffi {
namespace details {

inline constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The value of each character plus one; zero for one that is no digit.
inline constexpr auto kBase64Values = [] {
  std::array<uint8_t, 256> values{};
  uint8_t next = 0;
  for (const char digit : kBase64Digits) values[static_cast<uint8_t>(digit)] = ++next;
  return values;
}();

}  // namespace details

inline String Base64Encode(TVMFFIByteArray bytes) {
  std::string text((bytes.size + 2) / 3 * 4, '=');
  for (size_t in = 0, out = 0; in < bytes.size; in += 3, out += 4) {
    const size_t count = std::min<size_t>(3, bytes.size - in);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) {
      group |= uint32_t{static_cast<uint8_t>(bytes.data[in + i])} << (16 - 8 * i);
    }
    for (size_t i = 0; i <= count; ++i)
      text[out + i] = details::kBase64Digits[group >> (18 - 6 * i) & 63];
  }
  return {text};
}

inline String Base64Encode(const Bytes& bytes) {
  return Base64Encode(TVMFFIByteArray{bytes.data(), bytes.size()});
}

/// Throws ValueError for a wrong length, or with the position of a wrong character.
inline Bytes Base64Decode(TVMFFIByteArray text) {
  if (text.size % 4 != 0) {
    TVM_FFI_THROW(ValueError) << "Bad base64: its length, " << text.size
                              << ", is not a multiple of 4";
  }
  size_t digits = text.size;
  while (digits > 0 && digits + 2 > text.size && text.data[digits - 1] == '=') --digits;
  std::string bytes(digits * 6 / 8, '\0');
  uint32_t bits = 0;
  for (size_t in = 0, out = 0; in < digits; ++in) {
    const uint32_t value = details::kBase64Values[static_cast<uint8_t>(text.data[in])];
    if (value == 0) TVM_FFI_THROW(ValueError) << "Bad base64: no digit at position " << in;
    bits = bits << 6 | (value - 1);
    // Every digit but the first of its group completes a byte.
    if (in % 4 != 0) bytes[out++] = static_cast<char>(bits >> (6 - 2 * (in % 4)));
  }
  return {bytes};
}

inline Bytes Base64Decode(const String& text) {
  return Base64Decode(TVMFFIByteArray{text.data(), text.size()});
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_BASE64_H_
