// The one rule on what the container globals will store.
#ifndef TETHER_CORE_SRC_CONTAINER_STORABLE_H_
#define TETHER_CORE_SRC_CONTAINER_STORABLE_H_

#include <tvm/ffi/any.h>

namespace tvm::ffi::details {

// An owned copy. A DLTensor pointer has none, and would dangle once the call is over.
inline Any Storable(AnyView value) {
  if (value.type_index() == kTVMFFIDLTensorPtr) {
    TVM_FFI_THROW(TypeError) << "A container cannot hold a borrowed DLTensor*; pass a Tensor";
  }
  return value;
}

}  // namespace tvm::ffi::details

#endif  // TETHER_CORE_SRC_CONTAINER_STORABLE_H_
