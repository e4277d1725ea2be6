// One-time initialisation of a pointer. No lock is held while the initialiser runs: a thread claims
// the slot in a table, and others that want the same slot poll. Polling is rare and, unlike a
// condition variable, is unharmed by fork().
#include <chrono>
#include <thread>
#include <unordered_map>

#include "runtime/platform.h"
#include "runtime/support.h"

namespace tether {
namespace {

struct Claimant {
  std::thread::id thread;
  int process;  // a claim inherited through fork() will never be given up
};
using Claims = std::unordered_map<void**, Claimant>;

// Waits for the slot. False if this thread has claimed it already.
bool Claim(void** slot) {
  Claimant self{std::this_thread::get_id(), platform::ProcessId()};
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    TableLock lock(TableMutex());
    Claimant& holder = Table<Claims>()[slot];
    if (holder.process != self.process) {
      holder = self;
      return true;
    }
    if (holder.thread == self.thread) return false;
  }
}

void GiveUp(void** slot) {
  TableLock lock(TableMutex());
  Table<Claims>().erase(slot);
}

[[gnu::noinline]] int Initialise(void** slot, int (*init)(void**)) {
  return Guarded([&] {
    if (!Claim(slot)) return Raise("RuntimeError", {"A handle's initialiser needs the handle"});
    std::unique_ptr<void*, void (*)(void**)> claim(slot, GiveUp);
    if (__atomic_load_n(slot, __ATOMIC_ACQUIRE)) return 0;
    void* value = nullptr;
    if (int status = init(&value)) return status;
    if (!value) return Raise("RuntimeError", {"A handle's initialiser produced NULL"});
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    return 0;
  });
}

}  // namespace
}  // namespace tether

int TVMFFIHandleInitOnce(void** slot, int (*init)(void**)) {
  if (!slot || !init) return tether::RaiseNull(__func__);
  return __atomic_load_n(slot, __ATOMIC_ACQUIRE) ? 0 : tether::Initialise(slot, init);
}

int TVMFFIHandleDeinitOnce(void** slot, int (*deinit)(void*)) {
  if (!slot || !deinit) return tether::RaiseNull(__func__);
  void* value = __atomic_exchange_n(slot, nullptr, __ATOMIC_ACQ_REL);
  return value ? deinit(value) : 0;
}
