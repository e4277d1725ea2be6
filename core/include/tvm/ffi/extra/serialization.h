// Stores an object graph as JSON: a list of nodes that refer to one another by number, so that what
// was shared is shared again after loading.
#ifndef TVM_FFI_EXTRA_SERIALIZATION_H_
#define TVM_FFI_EXTRA_SERIALIZATION_H_

#include <tvm/ffi/extra/json.h>

namespace tvm::ffi {

/// Throws TypeError for an object that could not be made again, and ValueError for a cycle.
inline json::Value ToJSONGraph(const Any& value, const Any& metadata = Any(nullptr)) {
  return TVM_FFI_CORE_FUNCTION_("ffi.ToJSONGraph")(value, metadata);
}

/// A damaged graph is a ValueError that names the node.
inline Any FromJSONGraph(const json::Value& graph) {
  return TVM_FFI_CORE_FUNCTION_("ffi.FromJSONGraph")(graph);
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_SERIALIZATION_H_
