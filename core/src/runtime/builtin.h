// Registers the core's own global functions. They are all short, so their metadata asks the binding
// to keep the GIL.
#ifndef TETHER_RUNTIME_BUILTIN_H_
#define TETHER_RUNTIME_BUILTIN_H_

#include <tvm/ffi/function.h>

#include <string>
#include <utility>

namespace tvm::ffi::details {

void RegisterBuiltin(const char* name, const Function& function, const std::string& schema);

template <typename F>
void DefBuiltin(const char* name, F function) {
  RegisterBuiltin(name, Function::FromTyped(std::move(function), name),
                  FunctionInfo<F>::TypeSchema());
}

// `function` is anything that Function::FromPacked takes.
template <typename F>
void DefBuiltinPacked(const char* name, F function) {
  RegisterBuiltin(name, Function::FromPacked(std::move(function)), R"({"type":"ffi.Function"})");
}

}  // namespace tvm::ffi::details

#endif  // TETHER_RUNTIME_BUILTIN_H_
