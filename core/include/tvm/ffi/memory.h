// Making and freeing objects.
//
// An object is one malloc block. Its deleter is called twice if weak pointers outlive it: first to
// destroy the contents, then to free the block.
//
// Destroying an object releases its fields, which destroys theirs, so a long chain would overflow
// the stack. Each thread counts how deep its deleters are nested. Past a limit a deleter queues its
// object instead, and the outermost one works the queue off. Trivially destructible types, which
// cannot nest, skip all this.
#ifndef TVM_FFI_MEMORY_H_
#define TVM_FFI_MEMORY_H_

#include <tvm/ffi/details/object_ref.h>
#include <tvm/ffi/details/per_thread.h>

#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace tvm::ffi {
namespace details {

class TVM_FFI_LOCAL NestedDeleters {
 public:
  // Runs destroy(header, flags) now, or before this thread's outermost Run returns.
  TVM_FFI_INLINE static void Run(void* header, int flags, FObjectDeleter destroy) {
    NestedDeleters* state = Current();
    if (TVM_FFI_PREDICT_FALSE(state->depth_ >= kMaxDepth) &&
        state->Postpone(static_cast<TVMFFIObject*>(header), flags, destroy)) {
      return;
    }
    ++state->depth_;
    destroy(header, flags);
    if (TVM_FFI_PREDICT_FALSE(state->queue_ != nullptr) && state->depth_ == 1) state->Drain();
    --state->depth_;
  }

 private:
  static constexpr int kMaxDepth = 48;

  struct Postponed {
    TVMFFIObject* header;
    FObjectDeleter destroy;
    Postponed* next;
    int flags;
  };

  // Tether's loader of object files replaces this function by its name, to see deleters that run.
  TVM_FFI_NO_INLINE static NestedDeleters* Current() noexcept {
    static PerThread<NestedDeleters> state;
    return &state.Get();
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE bool Postpone(TVMFFIObject* header, int flags,
                                                    FObjectDeleter destroy) noexcept {
    if ((flags & kTVMFFIObjectDeleterFlagBitMaskStrong) == 0) return false;
    auto* entry = new (std::nothrow) Postponed{header, destroy, queue_, flags};
    if (entry == nullptr) return false;
    // The last weak pointer could otherwise free the block while it waits in the queue.
    if (flags != kTVMFFIObjectDeleterFlagBitMaskBoth) RetainWeak(header);
    queue_ = entry;
    return true;
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Drain() {
    while (queue_ != nullptr) {
      const Postponed entry = *queue_;
      delete std::exchange(queue_, entry.next);
      entry.destroy(entry.header, entry.flags);
      if (entry.flags != kTVMFFIObjectDeleterFlagBitMaskBoth) ReleaseWeak(entry.header);
    }
  }

  int depth_ = 0;
  Postponed* queue_ = nullptr;
};

// Turns `Destroy`, a deleter that may release other objects, into one of bounded stack depth.
template <FObjectDeleter Destroy>
TVM_FFI_LOCAL void BoundedDeleter(void* header, int flags) {
  NestedDeleters::Run(header, flags, Destroy);
}

template <typename T>
TVM_FFI_LOCAL void DestroyAndFree(void* header, int flags) {
  T* object = static_cast<T*>(static_cast<Object*>(header));
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) object->T::~T();
  if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) std::free(static_cast<void*>(object));
}

// Storage that is freed again unless a constructor completes in it.
class TVM_FFI_LOCAL ObjectBlock {
 public:
  TVM_FFI_INLINE ObjectBlock(size_t size, size_t alignment) {
    if (alignment <= alignof(std::max_align_t)) {
      memory_ = std::malloc(size);
    } else if (posix_memalign(&memory_, alignment, size) != 0) {
      memory_ = nullptr;
    }
    if (TVM_FFI_PREDICT_FALSE(memory_ == nullptr)) throw std::bad_alloc();
  }
  ObjectBlock(const ObjectBlock&) = delete;
  ObjectBlock& operator=(const ObjectBlock&) = delete;
  TVM_FFI_INLINE ~ObjectBlock() { std::free(memory_); }

  template <typename T, typename... Args>
  TVM_FFI_INLINE ObjectPtr<T> Construct(Args&&... args) {
    static_assert(std::is_base_of_v<Object, T>, "Only a subclass of Object can be counted");
    const int32_t type_index = T::RuntimeTypeIndex();
    Object* object = ::new (memory_) T(std::forward<Args>(args)...);
    memory_ = nullptr;
    TVMFFIObject* header = HeaderOf(object);
    header->combined_ref_count = kSoleOwner;
    header->type_index = type_index;
    if constexpr (std::is_trivially_destructible_v<T>) {
      header->deleter = DestroyAndFree<T>;
    } else {
      header->deleter = BoundedDeleter<DestroyAndFree<T>>;
    }
    return ObjectUnsafe::ObjectPtrFromOwned<T>(object);
  }

 private:
  void* memory_ = nullptr;
};

// How far into a T its header lies: not 0 if T is polymorphic.
template <typename T>
size_t HeaderOffset() noexcept {
  // Any aligned address but null will do, as the upcast only adds a constant.
  const auto* object = reinterpret_cast<const T*>(alignof(T));  // NOLINT(*-no-int-to-ptr)
  return reinterpret_cast<uintptr_t>(static_cast<const Object*>(object)) - alignof(T);
}

// As make_object, with at least `size` bytes from the header on. Those past the T are zero.
template <typename T, typename... Args>
ObjectPtr<T> make_object_with_zeroed_tail(size_t size, Args&&... args) {
  const size_t used = sizeof(T) - HeaderOffset<T>();
  const size_t tail = size > used ? size - used : 0;
  if (tail > PTRDIFF_MAX - sizeof(T)) throw std::bad_alloc();
  ObjectPtr<T> object =
      ObjectBlock(sizeof(T) + tail, alignof(T)).Construct<T>(std::forward<Args>(args)...);
  std::memset(static_cast<void*>(object.get() + 1), 0, tail);
  return object;
}

}  // namespace details

template <typename T, typename... Args>
ObjectPtr<T> make_object(Args&&... args) {
  return details::ObjectBlock(sizeof(T), alignof(T)).Construct<T>(std::forward<Args>(args)...);
}

// Leaves room for `count` elements right behind the T, which constructs and destroys them itself.
template <typename T, typename Elem, typename... Args>
ObjectPtr<T> make_inplace_array_object(size_t count, Args&&... args) {
  static_assert(alignof(T) % alignof(Elem) == 0, "The elements would be misaligned");
  constexpr size_t kElemSize = sizeof(Elem);  // NOLINT(bugprone-sizeof-expression)
  if (count > (PTRDIFF_MAX - sizeof(T)) / kElemSize) throw std::bad_alloc();
  return details::ObjectBlock(sizeof(T) + count * kElemSize, alignof(T))
      .Construct<T>(std::forward<Args>(args)...);
}

template <typename T, typename... Args>
Arc<T> make_arc(Args&&... args) {
  Arc<T> arc(UnsafeInit{});
  static_cast<ObjectPtr<T>&>(arc) = make_object<T>(std::forward<Args>(args)...);
  return arc;
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_MEMORY_H_
