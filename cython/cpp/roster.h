// Where a collection can start from, oldest first: every tied wrapper, and every native object of
// the binding's that holds a Python object beyond a call.
//
// Python's collector does not track these, so the roster keeps their generations. Each member knows
// its place. Leaving may make a gap, and closing the gaps keeps the order.
#ifndef TETHER_CYTHON_ROSTER_H_
#define TETHER_CYTHON_ROSTER_H_

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "interpreter.h"

namespace tether {

// Guards the roster and the table of wrappers. No Python code may run, and nothing be released,
// under it.
inline std::atomic_flag wrappers_lock = ATOMIC_FLAG_INIT;

TETHER_INLINE void LockWrappers() {
  while (TETHER_FREE_THREADED && wrappers_lock.test_and_set(std::memory_order_acquire)) {
    std::this_thread::yield();
  }
}
TETHER_INLINE void UnlockWrappers() {
  if constexpr (TETHER_FREE_THREADED) wrappers_lock.clear(std::memory_order_release);
}

// A member's place, or 0. The roster points to these.
using Place = uint32_t;

class Roster {
 public:
  // A *milestone* is a tracked Python object among the members. If `gc.freeze()` has frozen it,
  // all before it are frozen too.
  enum Kind : uint8_t { kWrapper, kPayload, kMilestone };
  static constexpr Place kMilestoneSpacing = 1024;

  Place size() const { return size_; }
  // The youngest generation begins at `young`, and the middle one at `middle`.
  Place middle = 1, young = 1;

  // Without memory the member stays out, and its cycles leak.
  TETHER_INLINE void Add(Place* member, Kind kind) {
    if (TETHER_UNLIKELY(size_ >= limit_) && !MakeRoom()) return;
    entries_[size_] = reinterpret_cast<char*>(member) + kind;
    *member = size_++;
  }

  TETHER_INLINE void Remove(Place* member) {
    entries_[*member] = nullptr;
    if (*member + 1 == size_ && *member >= young) --size_;
    *member = 0;
  }

  // Null for a gap.
  Place* At(Place place) const { return reinterpret_cast<Place*>(entries_[place] - KindAt(place)); }
  Kind KindAt(Place place) const {
    return static_cast<Kind>(reinterpret_cast<uintptr_t>(entries_[place]) % alignof(Place));
  }

  void CloseGaps(Place from) {
    Place kept = from, milestone = from;
    const Place old_middle = middle, old_young = young;
    for (Place place = from; place <= size_; ++place) {
      if (place == old_middle) middle = kept;
      if (place == old_young) young = kept;
      if (place == size_ || entries_[place] == nullptr) continue;
      if (KindAt(place) == kMilestone) {
        if (kept - milestone < kMilestoneSpacing / 2) {
          drop_milestone(At(place));
          continue;
        }
        milestone = kept;
      }
      if (kept != place) *At(place) = kept;
      entries_[kept++] = entries_[place];
    }
    size_ = kept;
  }

  void (*drop_milestone)(Place*) = nullptr;

 private:
  __attribute__((noinline)) bool MakeRoom() {
    CloseGaps(young);
    const size_t wanted = size_t{size_} + std::max<size_t>(1024, size_ - young);
    if (wanted > UINT32_MAX / 2) return false;
    if (wanted > capacity_ || wanted < capacity_ / 8) {
      void* moved = std::realloc(capacity_ == 0 ? nullptr : static_cast<void*>(entries_),
                                 2 * wanted * sizeof(char*));
      if (moved == nullptr) return false;
      entries_ = static_cast<char**>(moved);
      capacity_ = 2 * wanted;
    }
    limit_ = wanted;
    return true;
  }

  // Place 0 is nobody's, so removing a member that is not there does no harm.
  static inline char* nobody_ = nullptr;
  char** entries_ = &nobody_;
  Place size_ = 1, limit_ = 0, capacity_ = 0;
};
inline Roster roster;

}  // namespace tether

#endif  // TETHER_CYTHON_ROSTER_H_
