// Fuzzes the dtype parser, and the printer with what the parser accepts.
#include <tvm/ffi/dtype.h>

#include "fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tvm::ffi;
  const auto type =
      fuzz::Try([](const String& text) { return StringToDLDataType(text); }, data, size);
  if (!type) return 0;
  const String name = DLDataTypeToString(*type);
  TVM_FFI_ICHECK(DLDataTypeToString(StringToDLDataType(name)) == name);
  return 0;
}
