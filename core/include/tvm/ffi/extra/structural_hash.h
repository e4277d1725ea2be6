// The hash that goes with StructuralEqual. It is the same in every process, unless the value has a
// variable that no definition region binds, which hashes to its address.
#ifndef TVM_FFI_EXTRA_STRUCTURAL_HASH_H_
#define TVM_FFI_EXTRA_STRUCTURAL_HASH_H_

#include <tvm/ffi/details/core_call.h>

namespace tvm::ffi {

class StructuralHash {
 public:
  /// Throws TypeError on meeting a type without a structural kind, and RecursionError at a cycle.
  static uint64_t Hash(const Any& value, bool map_free_vars = false,
                       bool skip_tensor_content = false) {
    const Function& hash = TVM_FFI_CORE_FUNCTION_("ffi.StructuralHash");
    return static_cast<uint64_t>(hash(value, map_free_vars, skip_tensor_content).cast<int64_t>());
  }

  uint64_t operator()(const Any& value) const { return Hash(value); }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_STRUCTURAL_HASH_H_
