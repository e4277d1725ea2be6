// Data types as text: a name, then the bits unless the name implies them, then the lanes.
// Codes from 129 on are `custom[name]`, resolved by global functions that a client registers.
#include <algorithm>
#include <charconv>

#include "runtime/support.h"

namespace tether {
namespace {

constexpr int kFirstCustomCode = 129;

struct Family {
  std::string_view name;
  uint8_t default_bits;
};

// By type code.
constexpr Family kFamilies[] = {{"int", 32},           {"uint", 32},
                                {"float", 32},         {"handle", 64},
                                {"bfloat", 16},        {"complex", 64},
                                {"bool", 8},           {"float8_e3m4", 8},
                                {"float8_e4m3", 8},    {"float8_e4m3b11fnuz", 8},
                                {"float8_e4m3fn", 8},  {"float8_e4m3fnuz", 8},
                                {"float8_e5m2", 8},    {"float8_e5m2fnuz", 8},
                                {"float8_e8m0fnu", 8}, {"float6_e2m3fn", 6},
                                {"float6_e3m2fn", 6},  {"float4_e2m1fn", 4},
                                {"bcomplex", 32}};

bool NameFixesWidth(uint8_t code) { return code >= kDLFloat8_e3m4 && code <= kDLFloat4_e2m1fn; }

bool Skip(std::string_view* text, std::string_view prefix) {
  bool matches = text->substr(0, prefix.size()) == prefix;
  if (matches) text->remove_prefix(prefix.size());
  return matches;
}

bool StartsWithDigit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

// -1 unless the text starts with a number up to `most`.
int SkipNumber(std::string_view* text, int most) {
  int number = -1;
  if (!StartsWithDigit(*text)) return -1;
  text->remove_prefix(std::from_chars(text->begin(), text->end(), number).ptr - text->begin());
  return number <= most ? number : -1;
}

std::string ExpandAlias(std::string_view text) {
  constexpr std::string_view kAliases[][2] = {
      {"i", "int"}, {"u", "uint"}, {"f", "float"}, {"bf", "bfloat"}, {"fp", "float"}};
  for (const auto& [alias, name] : kAliases) {
    std::string_view rest = text;
    if (Skip(&rest, alias) && StartsWithDigit(rest)) return std::string(name).append(rest);
  }
  return std::string(text);
}

// Calls one of the globals that know the custom types. `*result` is owned.
int AskClient(std::string_view name, TVMFFIAny argument, TVMFFIAny* result) {
  TVMFFIByteArray key = ByteArray(name);
  TVMFFIObjectHandle function = nullptr;
  if (TVMFFIFunctionGetGlobal(&key, &function) != 0) return -1;
  if (!function) return Raise("ValueError", {"A custom dtype needs the global function ", name});
  OwnedHandle held(function);
  return TVMFFIFunctionCall(function, &argument, 1, result);
}

int CustomCode(const std::string& name, uint8_t* code) {
  TVMFFIAny argument{};
  TVMFFIAny result{};
  argument.type_index = kTVMFFIRawStr;
  argument.v_c_str = name.c_str();
  if (AskClient("dtype.get_custom_type_code", argument, &result) != 0) return -1;
  OwnedHandle held(ObjectOf(result));
  if (result.type_index != kTVMFFIInt || result.v_int64 < kFirstCustomCode ||
      result.v_int64 > 255) {
    return Raise("ValueError", {"The custom dtype `", name, "` has no code from 129 to 255"});
  }
  *code = static_cast<uint8_t>(result.v_int64);
  return 0;
}

int CustomName(uint8_t code, std::string* text) {
  TVMFFIAny argument{};
  TVMFFIAny result{};
  argument.type_index = kTVMFFIInt;
  argument.v_int64 = code;
  if (AskClient("dtype.get_custom_type_name", argument, &result) != 0) return -1;
  OwnedHandle held(ObjectOf(result));
  if (result.type_index != kTVMFFISmallStr && result.type_index != kTVMFFIStr) {
    return Raise("ValueError", {"The custom dtype code ", std::to_string(code), " has no name"});
  }
  TVMFFIByteArray name =
      held ? *TVMFFIBytesGetByteArrayPtr(held.get()) : TVMFFISmallBytesGetContentByteArray(&result);
  text->append("custom[").append(View(&name)).append("]");
  return 0;
}

// Reads what follows the name. False if it is not well formed.
bool ParseWidth(std::string_view rest, DLDataType* dtype) {
  if (!NameFixesWidth(dtype->code) && StartsWithDigit(rest)) {
    const int bits = SkipNumber(&rest, UINT8_MAX);
    if (bits < 0) return false;
    if (bits > 0) dtype->bits = bits;  // TVM writes `float0` for the default width
  }
  if (Skip(&rest, "xvscalex")) {
    int factor = SkipNumber(&rest, INT16_MAX);
    dtype->lanes = factor > 1 ? static_cast<uint16_t>(-factor) : 0;
  } else if (Skip(&rest, "x") || (dtype->code == kDLFloat4_e2m1fn && Skip(&rest, "_x"))) {
    // The second is torch's spelling.
    dtype->lanes = std::max(SkipNumber(&rest, INT16_MAX), 0);
  }
  return rest.empty() && dtype->lanes != 0;
}

int Parse(std::string_view given, DLDataType* out) {
  if (given.empty() || given == "void") {
    *out = {kDLOpaqueHandle, 0, 0};
    return 0;
  }
  std::string text = ExpandAlias(given);
  for (size_t code = 0; code < std::size(kFamilies); ++code) {
    std::string_view rest = text;
    DLDataType dtype = {static_cast<uint8_t>(code), kFamilies[code].default_bits, 1};
    if (Skip(&rest, kFamilies[code].name) && ParseWidth(rest, &dtype)) {
      *out = dtype;
      return 0;
    }
  }
  std::string_view rest = text;
  DLDataType dtype = {kFirstCustomCode, 32, 1};
  size_t close = Skip(&rest, "custom[") ? rest.find(']') : rest.npos;
  if (close == rest.npos || !ParseWidth(rest.substr(close + 1), &dtype)) {
    return Raise("ValueError", {"unknown dtype `", given, "`"});
  }
  if (CustomCode(std::string(rest.substr(0, close)), &dtype.code) != 0) return -1;
  *out = dtype;
  return 0;
}

int Format(DLDataType dtype, std::string* text) {
  if (dtype.code == kDLOpaqueHandle && dtype.bits == 0 && dtype.lanes == 0) return 0;
  bool shows_bits = true;
  if (dtype.code < std::size(kFamilies)) {
    const Family& family = kFamilies[dtype.code];
    *text = family.name;
    bool is_bare = dtype.code == kDLOpaqueHandle || dtype.code == kDLBool;
    shows_bits = !NameFixesWidth(dtype.code) && !(is_bare && dtype.bits == family.default_bits);
  } else if (dtype.code < kFirstCustomCode) {
    return Raise("ValueError", {"unknown dtype code ", std::to_string(dtype.code)});
  } else if (CustomName(dtype.code, text) != 0) {
    return -1;
  }
  if (shows_bits) *text += std::to_string(dtype.bits);
  auto lanes = static_cast<int16_t>(dtype.lanes);
  if (lanes > 1) *text += "x" + std::to_string(lanes);
  if (lanes < -1) *text += "xvscalex" + std::to_string(-lanes);
  return 0;
}

}  // namespace
}  // namespace tether

using namespace tether;

int TVMFFIDataTypeFromString(const TVMFFIByteArray* text, DLDataType* out) {
  if (!text || !out) return RaiseNull(__func__);
  return Guarded([&] { return Parse(View(text), out); });
}

int TVMFFIDataTypeToString(const DLDataType* dtype, TVMFFIAny* out) {
  if (!dtype || !out) return RaiseNull(__func__);
  return Guarded([&] {
    std::string text;
    if (Format(*dtype, &text) != 0) return -1;
    TVMFFIByteArray content = ByteArray(text);
    return TVMFFIStringFromByteArray(&content, out);
  });
}
