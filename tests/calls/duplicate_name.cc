// Built twice, with different values of ANSWER, so that two libraries claim one global name.
#include <tvm/ffi/reflection/registry.h>

#ifndef ANSWER
#define ANSWER 0
#endif

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef().def("demo.f", [] { return ANSWER; });
}
