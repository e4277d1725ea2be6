// JSON as ordinary values: None, bool, int64_t, double, String, Array, and Map with String keys.
// NaN and the infinities are read and written as Python spells them.
#ifndef TVM_FFI_EXTRA_JSON_H_
#define TVM_FFI_EXTRA_JSON_H_

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/details/core_call.h>

namespace tvm::ffi::json {

using Value = Any;
using Object = ffi::Map<Any, Any>;
using Array = ffi::Array<Any>;

/// Malformed text is a ValueError with its line and column. Given `error_msg`, the result is then
/// None and the message is stored there instead; after a success it is empty.
inline Value Parse(const String& text, String* error_msg = nullptr) {
  try {
    Value value = TVM_FFI_CORE_FUNCTION_("ffi.json.Parse")(text);
    if (error_msg != nullptr) *error_msg = String();
    return value;
  } catch (const Error& error) {
    if (error_msg == nullptr || error.kind() != "ValueError") throw;
    *error_msg = error.message();
    return nullptr;
  }
}

/// Throws ValueError for a key that is not a string, a type that JSON lacks, or a cycle.
inline String Stringify(const Value& value, const Optional<int>& indent = std::nullopt) {
  return TVM_FFI_CORE_FUNCTION_("ffi.json.Stringify")(value, indent).cast<String>();
}

}  // namespace tvm::ffi::json

#endif  // TVM_FFI_EXTRA_JSON_H_
