// The context that a caller sets up around a kernel: streams, the tensor allocator and signals.
// A thread uses few devices, so its streams are a short list searched in order.
#include <tvm/ffi/extra/c_env_api.h>

#include <atomic>
#include <utility>

#include "runtime/support.h"
#include "runtime/thread_state.h"

namespace tether {
namespace {

std::atomic<DLPackManagedTensorAllocator> global_allocator;

std::atomic<int (*)()> check_signals;
std::atomic<int (*)()> ensure_gil;
std::atomic<void (*)(int)> release_gil;

void** FindStream(ThreadState* thread, int32_t device_type, int32_t device_id) {
  for (ThreadState::Stream& stream : thread->streams) {
    if (stream.device_type == device_type && stream.device_id == device_id) return &stream.handle;
  }
  return nullptr;
}

[[gnu::cold, gnu::noinline]] int AddStream(ThreadState::Stream stream, void** previous) {
  if (stream.device_type < 0 || stream.device_id < 0) {
    return Raise("ValueError", {"A stream's device type and id cannot be negative"});
  }
  return Guarded([&] {
    ThisThread().streams.push_back(stream);
    if (previous) *previous = nullptr;
    return 0;
  });
}

}  // namespace
}  // namespace tether

using namespace tether;

int TVMFFIEnvSetStream(int32_t device_type, int32_t device_id, TVMFFIStreamHandle stream,
                       TVMFFIStreamHandle* previous) {
  void** current = FindStream(&ThisThread(), device_type, device_id);
  if (!current) return AddStream({device_type, device_id, stream}, previous);
  void* old = std::exchange(*current, stream);
  if (previous) *previous = old;
  return 0;
}

TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t device_type, int32_t device_id) {
  void** current = FindStream(&ThisThread(), device_type, device_id);
  // Managed memory is worked on by its device's streams.
  if (device_type == kDLCUDAManaged && !(current && *current)) {
    current = FindStream(&ThisThread(), kDLCUDA, device_id);
  }
  return current ? *current : nullptr;
}

int TVMFFIEnvSetDLPackManagedTensorAllocator(DLPackManagedTensorAllocator allocator,
                                             int also_global,
                                             DLPackManagedTensorAllocator* previous) {
  DLPackManagedTensorAllocator old = std::exchange(ThisThread().allocator, allocator);
  if (previous) *previous = old;
  if (also_global) global_allocator = allocator;
  return 0;
}

DLPackManagedTensorAllocator TVMFFIEnvGetDLPackManagedTensorAllocator() {
  DLPackManagedTensorAllocator own = ThisThread().allocator;
  return own ? own : global_allocator.load();
}

int TVMFFIEnvCheckSignals() {
  auto* check = check_signals.load();
  auto* ensure = ensure_gil.load();
  auto* release = release_gil.load();
  if (!check || !ensure || !release) return 0;
  int gil = ensure();
  int status = check();
  release(gil);
  return status == 0 ? 0 : -1;
}

int TVMFFIEnvRegisterCAPI(const char* name, void* address) {
  if (!name) return RaiseNull(__func__);
  std::string_view wanted = name;
  if (wanted == "PyErr_CheckSignals") {
    check_signals = reinterpret_cast<int (*)()>(address);
  } else if (wanted == "PyGILState_Ensure") {
    ensure_gil = reinterpret_cast<int (*)()>(address);
  } else if (wanted == "PyGILState_Release") {
    release_gil = reinterpret_cast<void (*)(int)>(address);
  } else {
    return Raise("ValueError", {"`", wanted, "` is not a host function that the core uses"});
  }
  return 0;
}
