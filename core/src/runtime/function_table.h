// Functions made from C callbacks, and the table of global functions.
#ifndef TETHER_RUNTIME_FUNCTION_TABLE_H_
#define TETHER_RUNTIME_FUNCTION_TABLE_H_

#include <optional>
#include <string>
#include <vector>

#include "runtime/support.h"

namespace tether {

// A Function that calls `call` with a NULL handle and keeps `owner` alive.
int NewLibraryFunction(TVMFFISafeCallType call, TVMFFIObjectHandle owner, TVMFFIObjectHandle* out);

struct GlobalTexts {
  std::string doc, metadata;
};
std::optional<GlobalTexts> DescribeGlobal(std::string_view name);
std::vector<std::string> GlobalNames();
bool RemoveGlobal(std::string_view name);

}  // namespace tether

#endif  // TETHER_RUNTIME_FUNCTION_TABLE_H_
