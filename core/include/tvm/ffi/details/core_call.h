// The core exports only C functions. Its graph operations are global functions, which the headers
// under extra/ look up on first use.
#ifndef TVM_FFI_DETAILS_CORE_CALL_H_
#define TVM_FFI_DETAILS_CORE_CALL_H_

#include <tvm/ffi/extra/base.h>
#include <tvm/ffi/function.h>

// An expression for the global Function of that name, which must be a string literal.
#define TVM_FFI_CORE_FUNCTION_(name)                                                     \
  []() -> const ::tvm::ffi::Function& {                                                  \
    static const auto& found = *new auto(::tvm::ffi::Function::GetGlobalRequired(name)); \
    return found;                                                                        \
  }()

#endif  // TVM_FFI_DETAILS_CORE_CALL_H_
