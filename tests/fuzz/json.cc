// Fuzzes the JSON parser, and the writer with what the parser accepts.
#include <tvm/ffi/extra/json.h>

#include "fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tvm::ffi;
  const auto value = fuzz::Try([](const String& text) { return json::Parse(text); }, data, size);
  if (!value) return 0;
  const String compact = json::Stringify(*value);
  TVM_FFI_ICHECK(json::Stringify(json::Parse(json::Stringify(*value, 1))) == compact);
  return 0;
}
