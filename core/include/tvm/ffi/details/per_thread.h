// A variable for each thread, without the compiler's thread-local storage.
//
// These headers are compiled into users' code, and the JIT linkers that run object files cannot
// give that code such storage. Keys from pthread_key_create will not do either: a process has about
// a thousand, and may load more libraries than that. So each variable is a small hash table by
// thread, which only grows. It stays small because a new thread reuses the identity, and so the
// entry, of one that has ended.
#ifndef TVM_FFI_DETAILS_PER_THREAD_H_
#define TVM_FFI_DETAILS_PER_THREAD_H_

#include <pthread.h>
#include <tvm/ffi/base_details.h>

namespace tvm::ffi::details {

// Must have static storage. A thread finds its T as an earlier thread left it, or else zero.
template <typename T>
class TVM_FFI_LOCAL PerThread {
 public:
  TVM_FFI_INLINE T& Get() noexcept {
    const uint64_t thread = (uint64_t)pthread_self();  // NOLINT: an integer or a pointer
    Entry** bucket = &buckets_[thread * 0x9e3779b97f4a7c15ULL >> (64 - kBucketBits)];
    Entry* entry = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    while (entry != nullptr && entry->thread != thread) entry = entry->next;
    return TVM_FFI_PREDICT_TRUE(entry != nullptr) ? entry->value : Add(bucket, thread);
  }

 private:
  static constexpr int kBucketBits = 6;

  struct Entry {
    uint64_t thread;
    Entry* next;
    alignas(64) T value;  // Other threads read the cache line above as they search.
  };

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static T& Add(Entry** bucket, uint64_t thread) noexcept {
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): no caller could go on without it.
    auto* entry = new Entry{thread, nullptr, {}};
    while (!__atomic_compare_exchange_n(bucket, &entry->next, entry, /*weak=*/true,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
    return entry->value;
  }

  Entry* buckets_[1 << kBucketBits];
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_PER_THREAD_H_
