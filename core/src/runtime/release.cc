// Reference counting, and freeing that keeps the stack shallow.
//
// A deleter that calls TVMFFIObjectDecRef is easy to bound: past a small depth the reference goes
// on the thread's list, and an outer call drops it in a loop. But libraries built with other
// headers release their members inline, and a long chain of their objects recurses without ever
// coming back here. So before an object dies, what it owns is walked through reflected fields and
// sequences, and the list takes a reference wherever the recursion could get long: at a fixed
// depth, and at shared objects, which are not safe to look into. A shallow tree dies in its natural
// order.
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

bool HasLinks(int32_t index) {
  const TypeEntry* type = index >= kTVMFFIDynObjectBegin ? FindType(index) : nullptr;
  return type && type->has_links;
}

bool CanOwnObjects(int32_t index) {
  return IsSequence(index) || IsMapping(index) || HasLinks(index);
}

// These skip the bookkeeping, which would double the cost of freeing them.
bool IsLeaf(int32_t index) {
  if (index >= kTVMFFIDynObjectBegin) return !HasLinks(index);
  return index == kTVMFFIStr || index == kTVMFFIBytes || index == kTVMFFIShape;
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
  if (!CanOwnObjects(child->type_index)) return;
  if (depth < kMaxInlineDepth && Counts(child) == kUniquelyOwned) {
    HoldDescendants(child, depth + 1, thread);
  } else if (Postpone(child, thread)) {
    Retain(child);
  }
}

void HoldDescendants(TVMFFIObject* object, int depth, ThreadState* thread) {
  ForEachOwned(object, [&](TVMFFIObject* child) { HoldChild(child, depth, thread); });
}

// Drops a strong reference, and returns the counts as they were.
uint64_t Decrement(TVMFFIObject* object) {
  if (Counts(object) != kUniquelyOwned) {
    return __atomic_fetch_sub(&object->combined_ref_count, 1, __ATOMIC_ACQ_REL);
  }
  // No other thread can reach the object, which saves the locked instruction.
  __atomic_store_n(&object->combined_ref_count, kOneWeak, __ATOMIC_RELAXED);
  return kUniquelyOwned;
}

void Destroy(TVMFFIObject* object, uint64_t counts, ThreadState* thread) {
  if (CanOwnObjects(object->type_index)) HoldDescendants(object, 0, thread);
  auto run_deleter = [&](int flags) {
    if (object->deleter) object->deleter(object, flags);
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
    if (thread->to_release.size() == not_ours) break;
    object = static_cast<TVMFFIObject*>(thread->to_release.back());
    thread->to_release.pop_back();
    counts = Decrement(object);
  }
  --thread->release_depth;
}

}  // namespace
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
