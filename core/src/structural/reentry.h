// Hooks are the one place where graph operations recurse: a hook gets a callback that runs the
// operation on a child, on top of the same explicit stack. The thread's stack is checked first.
//
// A hook can keep its callback or hand it to another thread, so the callback passes a gate, which
// is open only to the thread that is inside a hook, and only while the operation is waiting for it.
#ifndef TETHER_STRUCTURAL_REENTRY_H_
#define TETHER_STRUCTURAL_REENTRY_H_

#include <tvm/ffi/function.h>

#include <atomic>
#include <memory>
#include <thread>
#include <utility>

#include "structural/plan.h"

namespace tvm::ffi::graph {

/// Throws RecursionError if the calling thread is near the end of its stack.
void CheckStack();

/// Reads the region that a hook passes: a number, or a bool from older libraries.
Region ReadRegion(AnyView region);

template <typename Action>
class OnExit {
 public:
  explicit OnExit(Action action) : action_(std::move(action)) {}
  OnExit(const OnExit&) = delete;
  OnExit& operator=(const OnExit&) = delete;
  ~OnExit() { action_(); }

 private:
  Action action_;
};

/// Calls the hooks of one kind for one operation. Their callback takes `kArity` arguments and runs
/// `operation->*kBody`.
template <typename Operation, int kArity, Any (Operation::*kBody)(const AnyView*)>
class Reentry {
 public:
  template <typename... Args>
  Any CallHook(Operation* operation, AnyView hook, const Args&... args) {
    CheckStack();
    if (gate_ == nullptr) MakeCallback(operation);
    *gate_ = std::this_thread::get_id();
    const OnExit close([&] { *gate_ = std::thread::id(); });
    return hook.cast<Function>()(args..., callback_);
  }

 private:
  void MakeCallback(Operation* operation) {
    auto gate = std::make_shared<std::atomic<std::thread::id>>();
    callback_ = Function::FromPacked([operation, gate](PackedArgs args, Any* result) {
      if (*gate != std::this_thread::get_id()) {
        TVM_FFI_THROW(RuntimeError) << "A hook's callback works only while that hook is running, "
                                       "and only on its thread";
      }
      if (args.size() != kArity) {
        TVM_FFI_THROW(TypeError) << "This hook's callback takes " << kArity << " arguments, not "
                                 << args.size();
      }
      *gate = std::thread::id();
      const OnExit reopen([&] { *gate = std::this_thread::get_id(); });
      *result = (operation->*kBody)(args.data());
    });
    gate_ = std::move(gate);
  }

  std::shared_ptr<std::atomic<std::thread::id>> gate_;
  Function callback_;
};

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_REENTRY_H_
