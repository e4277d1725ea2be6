// The record that an error carries when a value does not fit a type, or a call a function. The
// headers ask for it (details/misfit.h), and a host words its own message from it.
#include <tvm/ffi/container/map.h>

#include "runtime/builtin.h"

namespace tvm::ffi {

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin(
      "ffi._MakeMisfit", [](const String& misfit, void* arguments, int64_t index,
                            const String& expected, const String& got, const String& callee) {
        return Map<String, Any>{{"misfit", misfit},
                                {"callee", callee},
                                {"arguments", reinterpret_cast<intptr_t>(arguments)},
                                {"index", index},
                                {"expected", expected},
                                {"got", got}};
      });
}

}  // namespace tvm::ffi
