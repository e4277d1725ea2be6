// Reference counting, and freeing that keeps the stack shallow.
//
// A deleter that calls TVMFFIObjectDecRef is easy to bound: past a small depth the reference goes
// on the thread's list, and an outer call drops it in a loop. But libraries built with other
// headers release their members inline, and a long chain of their objects recurses without ever
// coming back here. So before an object dies, what it owns is walked through reflected fields and
// sequences, and the list takes a reference wherever the recursion could get long: at a fixed
// depth, and at shared objects, which are not safe to look into. A shallow tree dies in its natural
// order. An object with state that reflection does not show is not walked: it may own a thread that
// is changing its fields.
#include "runtime/builtin.h"
#include "runtime/metadata.h"
#include "runtime/owned.h"
#include "runtime/support.h"
#include "runtime/thread_state.h"
#include "runtime/type_table.h"

namespace tether {
namespace {

constexpr int kMaxNesting = 16;
constexpr int kMaxInlineDepth = 32;

uint64_t Counts(const TVMFFIObject* object) {
  return __atomic_load_n(&object->combined_ref_count, __ATOMIC_ACQUIRE);
}

uint32_t Strong(uint64_t counts) { return static_cast<uint32_t>(counts); }

enum ReleaseTrait : uint8_t {
  kIsKnown = 1,
  kIsWalked = 2,      // it may own objects, and nothing else can be changing its fields
  kIsSlow = 4,        // it may own a thread, which its destructor may join
  kBoundsItself = 8,  // whatever it owns, its deleter keeps the stack shallow
};

// The host's way to run a deleter that may wait for a thread.
std::atomic<void (*)(TVMFFIObject*, int)> slow_deleter{nullptr};

// The words of an instance that no reflected field lies in.
int64_t HiddenWords(const TypeEntry& type) {
  constexpr int64_t kWord = sizeof(void*), kHeader = sizeof(TVMFFIObject) / kWord;
  if (type.metadata == nullptr || type.metadata->total_size == 0) return 1;
  const int64_t words = std::max(kHeader, (type.metadata->total_size + kWord - 1) / kWord);
  std::vector<bool> is_hidden(words, true);
  for (int32_t level = 1; level <= type.type_depth; ++level) {
    const TypeEntry& owner = AncestorAt(&type, level);
    for (int32_t i = 0, count = owner.field_array.size(); i < count; ++i) {
      const TVMFFIFieldInfo& field = owner.field_array.data()[i];
      const int64_t end = std::min(words, (field.offset + field.size + kWord - 1) / kWord);
      for (int64_t word = field.offset / kWord; word < end; ++word) is_hidden[word] = false;
    }
  }
  return std::count(is_hidden.begin() + kHeader, is_hidden.end(), true);
}

bool IsDeclaredClass(const TypeEntry& type) {
  return type.type_depth > 0 && View(&AncestorAt(&type, 1).type_key) == "ffi.Instance";
}

// A class whose methods all keep the host's lock relies on that lock.
bool KeepsHostLock(const TypeEntry& type) {
  bool has_methods = false;
  for (int32_t level = 1; level <= type.type_depth; ++level) {
    const TypeEntry& owner = AncestorAt(&type, level);
    for (int32_t i = 0, count = owner.method_array.size(); i < count; ++i) {
      const TVMFFIMethodInfo& method = owner.method_array.data()[i];
      if (method.flags & kTVMFFIFieldFlagBitMaskIsStaticMethod) continue;
      if (!(Metadata::Read(View(&method.metadata)).call_traits & kHoldsGil)) return false;
      has_methods = true;
    }
  }
  return has_methods;
}

[[gnu::cold, gnu::noinline]] int FindTraits(TypeEntry* type) try {
  if (IsDeclaredClass(*type)) return type->release_traits = kIsKnown | kBoundsItself;
  const int64_t hidden = HiddenWords(*type);
  // One hidden word is a cached hash or a weak pointer. A thread comes with a way to stop it.
  return type->release_traits = kIsKnown | (type->has_links && hidden < 2 ? kIsWalked : 0) |
                                (hidden != 0 && !KeepsHostLock(*type) ? kIsSlow : 0);
} catch (const std::bad_alloc&) {
  return kIsKnown;
}

// Only those that ask for care. The rest skip the bookkeeping, which would double their cost.
[[gnu::always_inline]] inline int TraitsOf(int32_t index) {
  if (index < kTVMFFIDynObjectBegin) return IsSequence(index) || IsMapping(index) ? kIsWalked : 0;
  TypeEntry* type = FindType(index);
  if (type == nullptr) return 0;
  const int traits = type->release_traits.load(std::memory_order_relaxed);
  return (traits != 0 ? traits : FindTraits(type)) & (kIsWalked | kIsSlow);
}

[[gnu::always_inline]] inline bool IsLeaf(int32_t index) {
  if (index < kTVMFFIDynObjectBegin) return IsPlainData(index);
  const TypeEntry* type = FindType(index);
  const int traits = type != nullptr ? type->release_traits.load(std::memory_order_relaxed) : 0;
  return (traits == kIsKnown && !type->has_links.load(std::memory_order_relaxed)) ||
         (traits & kBoundsItself) != 0;
}

// No other thread can reach such an object. The host marks one that it can reach without a count.
bool IsSoleOwner(const TVMFFIObject* object) {
  return Counts(object) == kUniquelyOwned &&
         __atomic_load_n(&object->__padding, __ATOMIC_RELAXED) == 0;
}

// Takes over a reference. False if there was no memory to note it in.
bool Postpone(TVMFFIObject* object, ThreadState* thread) {
  try {
    thread->to_release.push_back(object);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void HoldDescendants(TVMFFIObject* object, int depth, ThreadState* thread);

void HoldChild(TVMFFIObject* child, int depth, ThreadState* thread) {
  const int traits = TraitsOf(child->type_index);
  if (traits == 0) return;
  if (traits == kIsWalked && depth < kMaxInlineDepth && IsSoleOwner(child)) {
    HoldDescendants(child, depth + 1, thread);
  } else if (Postpone(child, thread)) {
    Retain(child);
  }
}

void HoldDescendants(TVMFFIObject* object, int depth, ThreadState* thread) {
  ForEachOwned(object, [&](TVMFFIObject* child) { HoldChild(child, depth, thread); });
}

// Drops a strong reference, and returns the counts as they were.
[[gnu::always_inline]] inline uint64_t Decrement(TVMFFIObject* object) {
  if (!IsSoleOwner(object)) {
    return __atomic_fetch_sub(&object->combined_ref_count, 1, __ATOMIC_ACQ_REL);
  }
  __atomic_store_n(&object->combined_ref_count, kOneWeak, __ATOMIC_RELAXED);
  return kUniquelyOwned;
}

void Destroy(TVMFFIObject* object, uint64_t counts, ThreadState* thread) {
  const int traits = TraitsOf(object->type_index);
  if (traits & kIsWalked) HoldDescendants(object, 0, thread);
  auto* const slow = traits & kIsSlow ? slow_deleter.load(std::memory_order_relaxed) : nullptr;
  auto run_deleter = [&](int flags) {
    if (object->deleter) slow ? slow(object, flags) : object->deleter(object, flags);
  };
  if (counts == kUniquelyOwned) return run_deleter(kTVMFFIObjectDeleterFlagBitMaskBoth);
  run_deleter(kTVMFFIObjectDeleterFlagBitMaskStrong);
  if (__atomic_fetch_sub(&object->combined_ref_count, kOneWeak, __ATOMIC_ACQ_REL) == kOneWeak) {
    run_deleter(kTVMFFIObjectDeleterFlagBitMaskWeak);
  }
}

[[gnu::noinline]] void DestroyAll(TVMFFIObject* object, uint64_t counts) {
  ThreadState* thread = &ThisThread();
  if (thread->release_depth >= kMaxNesting && counts == kUniquelyOwned &&
      Postpone(object, thread)) {
    object->combined_ref_count = kUniquelyOwned;
    return;
  }
  size_t not_ours = thread->to_release.size();
  ++thread->release_depth;
  for (;;) {
    if (Strong(counts) == 1) Destroy(object, counts, thread);
    // A coroutine that a deleter switched to may have taken more than its own.
    if (thread->to_release.size() <= not_ours) break;
    object = static_cast<TVMFFIObject*>(thread->to_release.back());
    thread->to_release.pop_back();
    counts = Decrement(object);
  }
  --thread->release_depth;
}

}  // namespace

bool MayShareWithThread(int32_t type_index) {
  if (TraitsOf(type_index) != kIsSlow) return false;
  const TypeEntry* type = FindType(type_index);
  while (type->is_host) type = &AncestorAt(type, type->type_depth - 1);
  return type->has_links && TraitsOf(type->type_index) == kIsSlow;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::details::DefBuiltin("ffi._SetSlowDeleter", [](void* run) {
    slow_deleter = reinterpret_cast<void (*)(TVMFFIObject*, int)>(run);
  });
}

}  // namespace tether

using namespace tether;

int TVMFFIObjectIncRef(TVMFFIObjectHandle object) {
  Retain(object);
  return 0;
}

int TVMFFIObjectDecRef(TVMFFIObjectHandle object) {
  if (!object) return 0;
  auto* header = static_cast<TVMFFIObject*>(object);
  uint64_t counts = Decrement(header);
  if (Strong(counts) != 1) return 0;
  if (counts != kUniquelyOwned || !IsLeaf(header->type_index)) {
    DestroyAll(header, counts);
  } else if (header->deleter) {
    header->deleter(header, kTVMFFIObjectDeleterFlagBitMaskBoth);
  }
  return 0;
}
