// Equality of object graphs up to the naming of their variables. Each type's structural kind says
// how it takes part. With `map_free_vars`, variables pair up outside definition regions too.
#ifndef TVM_FFI_EXTRA_STRUCTURAL_EQUAL_H_
#define TVM_FFI_EXTRA_STRUCTURAL_EQUAL_H_

#include <tvm/ffi/details/core_call.h>
#include <tvm/ffi/reflection/access_path.h>

namespace tvm::ffi {

class StructuralEqual {
 public:
  /// Throws TypeError on meeting a type without a structural kind.
  static bool Equal(const Any& lhs, const Any& rhs, bool map_free_vars = false,
                    bool skip_tensor_content = false) {
    const Function& equal = TVM_FFI_CORE_FUNCTION_("ffi.StructuralEqual");
    return equal(lhs, rhs, map_free_vars, skip_tensor_content).cast<bool>();
  }

  /// Empty if the two are equal.
  static Optional<reflection::AccessPathPair> GetFirstMismatch(const Any& lhs, const Any& rhs,
                                                               bool map_free_vars = false,
                                                               bool skip_tensor_content = false) {
    const Function& find = TVM_FFI_CORE_FUNCTION_("ffi.GetFirstStructuralMismatch");
    return find(lhs, rhs, map_free_vars, skip_tensor_content)
        .cast<Optional<reflection::AccessPathPair>>();
  }

  bool operator()(const Any& lhs, const Any& rhs) const { return Equal(lhs, rhs); }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_STRUCTURAL_EQUAL_H_
