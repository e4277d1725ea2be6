// Everything that the core keeps per thread, behind a single thread-local lookup. It is torn down
// when its thread ends, but not at process exit, when the host's deleters may no longer work.
#ifndef TETHER_RUNTIME_THREAD_STATE_H_
#define TETHER_RUNTIME_THREAD_STATE_H_

#include <tvm/ffi/c_api.h>

#include <string>
#include <vector>

namespace tether {

class LoadScope;

struct ThreadState {
  struct Stream {
    int32_t device_type, device_id;
    void* handle;
  };

  TVMFFIObjectHandle raised = nullptr;
  int release_depth = 0;
  std::vector<TVMFFIObjectHandle> to_release;
  DLPackManagedTensorAllocator allocator = nullptr;
  std::vector<Stream> streams;
  LoadScope* load = nullptr;
  std::string backtrace;
  TVMFFIByteArray backtrace_view{};
};

extern __thread ThreadState* thread_state;
[[gnu::cold]] ThreadState& StartThread();

inline ThreadState& ThisThread() {
  ThreadState* state = thread_state;
  return state ? *state : StartThread();
}

}  // namespace tether

#endif  // TETHER_RUNTIME_THREAD_STATE_H_
