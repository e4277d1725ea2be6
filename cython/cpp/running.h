// Which threads are in a call that has released the GIL and was given objects. Python code that
// replaces a value in a field or a container asks here who might be reading it.
#ifndef TETHER_CYTHON_RUNNING_H_
#define TETHER_CYTHON_RUNNING_H_

#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "counts.h"

namespace tether {

// One for each thread. It is never freed, but serves another thread when its own has ended.
class Caller {
 public:
  static TETHER_INLINE Caller* OfThisThread() {
    return TETHER_LIKELY(own_ != nullptr) ? own_ : Take();
  }

  // One of 64 bits, by address. A set of them tells which objects a call cannot have been given.
  static TETHER_INLINE uint64_t BitOf(const void* object) {
    return uint64_t{1} << (reinterpret_cast<uintptr_t>(object) * 0x9E3779B97F4A7C15U >> 58);
  }

  TETHER_INLINE void Enter(uint64_t arguments) {
    if (depth_ != 0) arguments |= arguments_.load(std::memory_order_relaxed);
    arguments_.store(arguments, std::memory_order_relaxed);
    if (depth_++ != 0) return;
    // Without a GIL, nothing else orders this before the call's reads.
    call_.store(++calls_made_,
                TETHER_FREE_THREADED ? std::memory_order_seq_cst : std::memory_order_relaxed);
  }
  // Before the GIL is taken back.
  TETHER_INLINE void Leave() {
    if (--depth_ == 0) call_.store(0, std::memory_order_release);
  }
  // After it.
  TETHER_INLINE void ReleaseRetired() {
    if (TETHER_UNLIKELY(has_retired_.load(std::memory_order_relaxed)) && depth_ == 0) {
      Expire(Clock::time_point::max());
    }
  }

  // Marks a callback, during which this thread's call reads nothing.
  struct InPython {
    InPython() { ++OfThisThread()->callbacks_; }
    InPython(const InPython&) = delete;
    InPython& operator=(const InPython&) = delete;
    ~InPython() { --OfThisThread()->callbacks_; }
  };

  // Gives the calls of other threads a moment to end, each call only once, and tells whether any
  // still runs. The GIL is kept, so no new one begins. A call may be waiting for this very edit, so
  // it is never waited for to the end. `pinned` is the edited object if some call has pinned it.
  static bool AreOthersRunning(const void* pinned) {
    const Caller* own = own_;
    // A native thread's callback, whose starter is most likely waiting for it.
    const bool may_wait = own == nullptr || own->depth_ != 0 || own->callbacks_ == 0;
    bool is_any_running = false;
    for (Caller* other = first_; other != nullptr; other = other->next_) {
      const uint64_t call = other == own ? 0 : other->call_.load();
      if (call == 0) continue;
      const bool is_argument = other->WasGiven(pinned);
      if (may_wait && other->outwaited_[is_argument].exchange(call) != call) {
        const auto end = Clock::now() + (is_argument ? kWaitForArgument : kWaitForOther);
        while (other->call_ == call && other->callbacks_ == 0 && Clock::now() < end) {
          std::this_thread::sleep_for(std::chrono::microseconds(20));
        }
      }
      is_any_running |= other->call_ != 0;
    }
    return is_any_running;
  }

  // Keeps a replaced value for the calls of other threads: until they end if its owner is an
  // argument, and otherwise for a while, or a call that never ends would collect every such value.
  static void Retire(TVMFFIObject* value, const void* pinned) {
    const auto now = Clock::now();
    for (Caller* other = first_; other != nullptr; other = other->next_) {
      if (other == own_ || other->call_ == 0) continue;
      const bool is_argument = other->WasGiven(pinned);
      other->Expire(now);
      const std::scoped_lock lock(mutex_);
      other->retired_[is_argument].push_back(
          {value, is_argument ? Clock::time_point::max() : now + kKeepForOther});
      Retain(value);
      other->has_retired_ = true;
    }
  }

  // For a call that ended just as a value was retired, and for values whose time is up.
  static void ReleaseAllExpired() {
    for (Caller* each = first_; each != nullptr; each = each->next_) {
      if (each->has_retired_)
        each->Expire(each->call_ == 0 ? Clock::time_point::max() : Clock::now());
    }
  }

  static void ForgetOtherThreads() {
    new (&mutex_) std::mutex;
    for (Caller* other = first_; other != nullptr; other = other->next_) {
      if (other != own_) other->call_ = 0;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kWaitForArgument{20'000}, kWaitForOther{500};
  static constexpr std::chrono::seconds kKeepForOther{1};

  struct Retired {
    TVMFFIObject* value;
    Clock::time_point until;
  };

  bool WasGiven(const void* object) const {
    return object != nullptr && (arguments_ & BitOf(object)) != 0;
  }

  __attribute__((noinline)) static Caller* Take() {
    struct GiveBack {
      ~GiveBack() { std::exchange(own_, nullptr)->is_taken_ = false; }
    };
    for (own_ = first_; own_ != nullptr && own_->is_taken_.exchange(true);) own_ = own_->next_;
    if (own_ == nullptr) {
      own_ = new Caller;
      own_->next_ = first_;
      while (!first_.compare_exchange_weak(own_->next_, own_)) {
      }
    }
    thread_local GiveBack at_thread_exit;
    return own_;
  }

  __attribute__((noinline)) void Expire(Clock::time_point now) {
    for (std::deque<Retired>& queue : retired_) {
      for (;;) {
        std::unique_lock lock(mutex_);
        has_retired_ = !retired_[0].empty() || !retired_[1].empty();
        if (queue.empty() || queue.front().until > now) break;
        TVMFFIObject* value = queue.front().value;
        queue.pop_front();
        lock.unlock();
        TVMFFIObjectDecRef(value);
      }
    }
  }

  static inline std::atomic<Caller*> first_{nullptr};
  static inline thread_local Caller* own_ = nullptr;
  static inline std::mutex mutex_;  // for `retired_`

  std::atomic<uint64_t> call_{0};       // the number of the outermost call, or 0
  std::atomic<uint64_t> arguments_{0};  // of that call and of those within it
  uint64_t calls_made_ = 0;
  int depth_ = 0;
  std::atomic<int> callbacks_{0};
  std::atomic<bool> has_retired_{false}, is_taken_{true};
  // By whether the edited object is an argument.
  std::atomic<uint64_t> outwaited_[2] = {};
  std::deque<Retired> retired_[2];
  Caller* next_ = nullptr;
};

}  // namespace tether

#endif  // TETHER_CYTHON_RUNNING_H_
