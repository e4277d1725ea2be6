// How native code, on any thread and at any time, gets something done in Python.
//
// A deleter never waits for the GIL: its holder may be joining that very thread. It leaves a chore
// instead, which runs at the end of the next call, before the next callback, at the next
// collection, or when the main thread gets round to it. A callback does wait, but is turned away
// once the interpreter is exiting.
#ifndef TETHER_CYTHON_THREADS_H_
#define TETHER_CYTHON_THREADS_H_

#include <tvm/ffi/c_api.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>

#include "counts.h"
#include "running.h"

namespace tether {

enum class Stage : uint8_t { kRunning, kExiting, kGone };
inline std::atomic<Stage> stage{Stage::kRunning};
inline std::thread::id exiting_thread;
// Native threads that are inside the interpreter, which waits for them before it exits.
inline std::atomic<int> native_threads_inside{0};

struct Chore {
  void (*run)(void*);
  void* argument;
  Chore* next;
};
inline std::atomic<Chore*> chores{nullptr};

__attribute__((noinline)) inline int RunChores(void* /*unused*/ = nullptr) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  for (Chore* chore = chores.exchange(nullptr); chore != nullptr;) {
    const Chore taken = *chore;
    delete chore;
    taken.run(taken.argument);
    chore = taken.next;
  }
  PyErr_Restore(type, value, traceback);
  return 0;
}

TETHER_INLINE void RunAnyChores() {
  if (TETHER_UNLIKELY(chores.load(std::memory_order_relaxed) != nullptr)) RunChores();
}

// Without memory for the note, the chore is never done, which only leaks.
inline void LeaveChore(void (*run)(void*), void* argument) {
  auto* chore = new (std::nothrow) Chore{run, argument, nullptr};
  if (chore == nullptr) return;
  Chore* first = chores.load();
  do {
    chore->next = first;
  } while (!chores.compare_exchange_weak(first, chore));
  if (first != nullptr) return;
  ++native_threads_inside;
  if (stage == Stage::kRunning) Py_AddPendingCall(RunChores, nullptr);
  --native_threads_inside;
}

inline void RunWithGIL(void (*run)(void*), void* argument) {
  if (stage == Stage::kGone) return;
  AttachedThread() != nullptr ? run(argument) : LeaveChore(run, argument);
}

// For an object to which Python can take a reference without having one. A sole owner, on whatever
// thread, then counts atomically too.
TETHER_INLINE void MarkReachable(TVMFFIObject* object) {
  if (object->__padding == 0) __atomic_store_n(&object->__padding, 1, __ATOMIC_RELAXED);
}

inline void DropReference(void* object) { Py_DECREF(static_cast<PyObject*>(object)); }

// Py_DECREF for any thread.
inline void ReleasePython(void* object) { RunWithGIL(DropReference, object); }

// Py_DECREF that keeps the stack shallow along a chain of attributes. CPython 3.13 lets its own
// dicts nest thousands deep.
inline void ReleaseSlot(PyObject* value) {
  thread_local int depth = 0;
  if (depth >= 32) return LeaveChore(DropReference, value);
  ++depth;
  Py_DECREF(value);
  while (depth == 1 && chores.load() != nullptr) RunChores();
  --depth;
}

// Runs `*real`, a deleter that needs the GIL, on a thread that has it.
template <void (*const* real)(void*, int)>
void DeleteWithGIL(void* self, int flags) {
  if ((flags & kTVMFFIObjectDeleterFlagBitMaskStrong) == 0 ||
      (stage != Stage::kGone && AttachedThread() != nullptr)) {
    return (*real)(self, flags);
  }
  // The chore has a weak reference: the last one, or one more than the caller is about to drop.
  if (flags != kTVMFFIObjectDeleterFlagBitMaskBoth)
    AddCounts(static_cast<TVMFFIObject*>(self), kOneWeak);
  LeaveChore(
      [](void* object) {
        (*real)(object, kTVMFFIObjectDeleterFlagBitMaskStrong);
        uint64_t* counts = &static_cast<TVMFFIObject*>(object)->combined_ref_count;
        if (__atomic_fetch_sub(counts, kOneWeak, __ATOMIC_ACQ_REL) == kOneWeak) {
          (*real)(object, kTVMFFIObjectDeleterFlagBitMaskWeak);
        }
      },
      self);
}

inline void BeginExit() {
  exiting_thread = std::this_thread::get_id();
  stage = Stage::kExiting;
  PyThreadState* state = PyEval_SaveThread();
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (native_threads_inside != 0 && std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  PyEval_RestoreThread(state);
}

// A native thread that is still in a callback will never leave it, and a static destructor may be
// about to join that thread.
inline void EndExit() {
  stage = Stage::kGone;
  if (native_threads_inside == 0) return;
  const auto watch = [](int status, void* /*unused*/) {
    std::thread([status] {
      std::this_thread::sleep_for(std::chrono::seconds(3));
      std::fflush(stdout);
      std::_Exit(status);
    }).detach();
  };
  on_exit(watch, nullptr);
}

inline void ForgetNativeThreads() {
  native_threads_inside = 0;
  Caller::ForgetOtherThreads();
}

// Before 3.14, CPython ends a daemon thread by unwinding its stack, which native frames answer with
// an abort. The thread waits here for the process to end instead.
struct StopUnwinding {
  TETHER_INLINE ~StopUnwinding() {
    while (TETHER_UNLIKELY(armed)) std::this_thread::sleep_for(std::chrono::hours(1));
  }
  bool armed = true;
};

// The core runs the deleter of an object that may own a thread through this. That thread may need
// the GIL before it can be joined.
inline void DeleteWithoutGIL(TVMFFIObject* object, int flags) {
  if (stage == Stage::kGone || IsFinalizing() || AttachedThread() == nullptr) {
    return object->deleter(object, flags);
  }
  StopUnwinding guard;
  PyThreadState* thread = PyEval_SaveThread();
  object->deleter(object, flags);
  PyEval_RestoreThread(thread);
  guard.armed = false;
  RunAnyChores();
}

// The process will most likely end during the wait. If not, it is waiting for this thread.
inline int TurnAway() {
  if (std::this_thread::get_id() != exiting_thread) {
    std::this_thread::sleep_for(std::chrono::seconds(2));
  }
  TVMFFIErrorSetRaisedFromCStr("RuntimeError", "Cannot call Python: the interpreter has exited");
  return -1;
}

// A destructor may call back while an exception is passing through Python's frames.
inline int CallWithExceptionAside(TVMFFISafeCallType body, void* self, const TVMFFIAny* args,
                                  int32_t count, TVMFFIAny* result) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  const int status = body(self, args, count, result);
  if (type != nullptr) PyErr_Restore(type, value, traceback);
  return status;
}

__attribute__((noinline)) inline int CallTakingGIL(TVMFFISafeCallType body, void* self,
                                                   const TVMFFIAny* args, int32_t count,
                                                   TVMFFIAny* result) {
  if (stage == Stage::kGone) return TurnAway();
  if (AttachedThread() != nullptr) return CallWithExceptionAside(body, self, args, count, result);
  const bool is_native = PyGILState_GetThisThreadState() == nullptr;
  if (is_native && (++native_threads_inside, stage != Stage::kRunning)) {
    --native_threads_inside;
    return TurnAway();
  }
  const Caller::InPython in_python;
  const PyGILState_STATE previous = PyGILState_Ensure();
  RunAnyChores();
  const int status = CallWithExceptionAside(body, self, args, count, result);
  PyGILState_Release(previous);
  if (is_native) --native_threads_inside;
  return status;
}

// Runs `body`, which needs the GIL and no exception to be set, on any thread.
TETHER_INLINE int CallWithGIL(TVMFFISafeCallType body, void* self, const TVMFFIAny* args,
                              int32_t count, TVMFFIAny* result) {
  StopUnwinding guard;
  const PyThreadState* thread = AttachedThread();
  const int status = TETHER_LIKELY(thread != nullptr && !HasException(thread))
                         ? body(self, args, count, result)
                         : CallTakingGIL(body, self, args, count, result);
  guard.armed = false;
  return status;
}

inline int CheckSignalsWithGIL(void* /*self*/, const TVMFFIAny* /*args*/, int32_t /*count*/,
                               TVMFFIAny* /*result*/) {
  return PyErr_CheckSignals();
}

// PyErr_CheckSignals for any thread. Only Python's own threads can have handlers to run.
inline int CheckSignals() {
  if (stage != Stage::kRunning || PyGILState_GetThisThreadState() == nullptr) return 0;
  return CallWithGIL(CheckSignalsWithGIL, nullptr, nullptr, 0, nullptr);
}

// The deepest address at which this thread's stack is known to have room.
inline thread_local uintptr_t stack_checked_to = UINTPTR_MAX;
// A page in which some thread's stack has room. It saves reaching for the thread's own storage.
inline TETHER_PER_THREAD uintptr_t roomy_page = 0;

TETHER_INLINE bool StackNeedsCheck() {
  char here;
  const auto address = reinterpret_cast<uintptr_t>(&here);
  if (!TETHER_FREE_THREADED && TETHER_LIKELY(address / 4096 == roomy_page)) return false;
  if (TETHER_UNLIKELY(address < stack_checked_to)) return true;
  if constexpr (!TETHER_FREE_THREADED) roomy_page = address / 4096;
  return false;
}
TETHER_INLINE void NoteStackChecked() {
  char here;
  stack_checked_to = reinterpret_cast<uintptr_t>(&here) - 4096;
}

}  // namespace tether

#endif  // TETHER_CYTHON_THREADS_H_
