// Lets go of a Python library's DLPack tensor only where Python can run.
//
// Such a deleter takes the GIL. That hangs a thread which the GIL's holder is joining, and crashes
// after the interpreter has exited.
#ifndef TETHER_CYTHON_PRODUCERS_H_
#define TETHER_CYTHON_PRODUCERS_H_

#include <new>

#include "kernel_api.h"
#include "threads.h"

namespace tether {

// `object` must be a tensor that the core has just imported.
inline void ReleaseProducerWithGIL(void* object) {
  struct Producer {
    void (*release)(void*);
    void* owner;
  };
  auto* tensor = static_cast<TensorObject*>(object);
  auto* producer = new (std::nothrow) Producer{tensor->release, tensor->owner};
  if (producer == nullptr) return;
  tensor->owner = producer;
  tensor->release = [](void* self) {
    const Producer taken = *static_cast<Producer*>(self);
    delete static_cast<Producer*>(self);
    RunWithGIL(taken.release, taken.owner);
  };
}

}  // namespace tether

#endif  // TETHER_CYTHON_PRODUCERS_H_
