// What the core tells Tether's own binding about kernels and tensors. Like binding_api.h, it is no
// part of the ABI.
#ifndef TETHER_KERNEL_API_H_
#define TETHER_KERNEL_API_H_

#include <tvm/ffi/c_api.h>

namespace tether {

// A Tensor that the core has made. Its shape and then its strides follow it.
struct TensorObject {
  TVMFFIObject header;
  DLTensor cell;
  void (*release)(void*);
  void* owner;

  void Destroy() const { release(owner); }
};

// `ffi._OutputInference(name, parameters)` gives a function that takes a declared kernel's
// arguments, of which outputs may be None, and then a pointer to one of these. It checks the
// arguments, and describes each absent output here, in order. It never needs the host.
struct InferredOutputs {
  static constexpr int kMostOutputs = 32;
  static constexpr int kMostExtents = 256;

  DLTensor tensors[kMostOutputs];
  int64_t extents[kMostExtents];
};

}  // namespace tether

#endif  // TETHER_KERNEL_API_H_
