// The native part of tvm_ffi.testing.
#include "runtime/builtin.h"

namespace tvm::ffi::details {

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi._UseCount",
             [](const Object* object) { return object ? object->use_count() : 0; });
  DefBuiltin("ffi._Raise", [](const String& kind, const String& message) {
    throw ErrorOfKind(kind.c_str(), {message.c_str()});
  });
}

}  // namespace tvm::ffi::details
