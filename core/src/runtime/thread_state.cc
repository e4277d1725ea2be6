// The life of a ThreadState. It lies in thread-local storage, so starting one cannot fail.
#include "runtime/thread_state.h"

#include <new>
#include <utility>

#include "runtime/platform.h"

namespace tether {

__thread ThreadState* thread_state = nullptr;

namespace {

void EndThread(void* /*unused*/) {
  // Releasing an error may raise another.
  while (void* error = std::exchange(thread_state->raised, nullptr)) TVMFFIObjectDecRef(error);
  std::exchange(thread_state, nullptr)->~ThreadState();
}

}  // namespace

ThreadState& StartThread() {
  alignas(ThreadState) static __thread char storage[sizeof(ThreadState)];
  thread_state = new (storage) ThreadState();
  platform::AtThreadExit(EndThread);
  return *thread_state;
}

}  // namespace tether
