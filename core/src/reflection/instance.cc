// The life of an instance: who owns its C++ object, and whether that can still be used.
//
// A table leads from a C++ object's address to its instance. It lists only the classes to which
// some function returns a pointer, so the others are made and freed without a lock.
//
// A view refers straight to the instance that owns the memory, however it was reached. That owner
// notes when it was last invalidated, and a view made before then is stale.
#include "reflection/instance.h"

#include <atomic>
#include <thread>

#include "runtime/platform.h"
#include "runtime/support.h"
#include "runtime/type_table.h"

namespace tvm::ffi::details {
namespace {

std::atomic<bool> instances_are_locked{false};
uint64_t invalidation_clock = 0;

// Chained through the instances, so that only growing allocates. Under the InstanceLock.
class InstanceTable {
 public:
  // The instance has a weak reference added, as a sole owner frees its object without an atomic.
  void Add(Instance* instance) {
    if (instance->address != nullptr) return;
    if (!std::exchange(instance->was_listed, true)) RetainWeak(HeaderOf(instance));
    if (++count_ > mask_) Grow();
    instance->address = instance->cls->Upcast(instance->pointer, instance->cls->root);
    Link(instance);
  }

  void Remove(Instance* instance) {
    if (instance->address == nullptr) return;
    Instance** link = Bucket(instance->address);
    while (*link != instance) link = &(*link)->next;
    *link = instance->next;
    instance->address = nullptr;
    --count_;
  }

  // A new reference to an instance of `cls` for the object. A view may have outlived what it showed
  // without being told, so an owner comes first. A trampoline tells of its end, so it need only be
  // a `known`, whatever other class the object was found to have.
  Instance* Find(const ClassRecord* cls, const ClassInfo* known, void* object) {
    const void* address = cls->Upcast(object, cls->root);
    Instance* found = nullptr;
    for (Instance *each = *Bucket(address), *next = nullptr; each != nullptr; each = next) {
      next = each->next;
      if (each->address != address || each->use_count() == 0) continue;
      if (!each->cls->IsA(each->link != nullptr ? known : cls)) continue;
      if (each->Problem(false) != nullptr) {
        Remove(each);
      } else if (found == nullptr || each->standing < found->standing) {
        found = each;
      }
    }
    return found != nullptr && TryRetainStrong(HeaderOf(found)) ? found : nullptr;
  }

 private:
  Instance** Bucket(const void* address) const {
    return buckets_ + (reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15 >> 32 & mask_);
  }

  void Link(Instance* instance) {
    instance->next = std::exchange(*Bucket(instance->address), instance);
  }

  // Without memory, the chains just get longer.
  void Grow() {
    const size_t size = mask_ + 1;
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    auto* larger = static_cast<Instance**>(std::calloc(size * 4, sizeof(Instance*)));
    if (larger == nullptr) return;
    Instance** old = std::exchange(buckets_, larger);
    mask_ = size * 4 - 1;
    for (size_t i = 0; i < size; ++i) {
      while (old[i] != nullptr) Link(std::exchange(old[i], old[i]->next));
    }
    if (old != first_buckets) std::free(static_cast<void*>(old));
  }

  static inline Instance* first_buckets[256] = {};
  Instance** buckets_ = first_buckets;
  size_t mask_ = std::size(first_buckets) - 1, count_ = 0;
};

InstanceTable instance_table;

bool HasUse(const ClassRecord* cls, ClassUse use) {
  return (__atomic_load_n(&cls->uses, __ATOMIC_RELAXED) & use) != 0;
}

bool Owns(const Instance* instance) { return instance->standing <= Standing::kShared; }

void SetStanding(Instance* instance, Standing standing) {
  instance->standing = standing;
  // A call on an object that can be taken is counted.
  const bool is_ready = (Owns(instance) || standing == Standing::kStatic) &&
                        !(standing == Standing::kHeap && HasUse(instance->cls, kTakenOver));
  __atomic_store_n(&instance->ready, is_ready ? instance->pointer : nullptr, __ATOMIC_RELAXED);
}

void TakeHolding(Instance* instance, const Holding& holding) {
  instance->destroy = holding.destroy;
  instance->held = holding.held;
  SetStanding(instance, static_cast<Standing>(holding.tenure));
}

TVM_FFI_NO_INLINE void DestroyInstance(void* header, int flags) {
  auto* instance = static_cast<Instance*>(static_cast<Object*>(header));
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) {
    if (instance->was_listed) {
      const InstanceLock lock;
      instance_table.Remove(instance);
      // Whoever dropped the last strong reference still has a weak one.
      __atomic_fetch_sub(&HeaderOf(instance)->combined_ref_count, kOneWeakRef, __ATOMIC_RELAXED);
    }
    if (instance->destroy != nullptr) instance->destroy(instance->held);
    instance->~Instance();
  }
  if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) std::free(header);
}

void DeleteInstance(void* header, int flags) {
  const auto* instance = static_cast<Instance*>(static_cast<Object*>(header));
  const bool can_nest = (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) != 0 &&
                        (instance->destroy != nullptr || instance->kept.defined());
  if (flags == kTVMFFIObjectDeleterFlagBitMaskBoth && !can_nest && !instance->was_listed &&
      !instance->owner.defined()) {
    return std::free(header);
  }
  return can_nest ? BoundedDeleter<DestroyInstance>(header, flags) : DestroyInstance(header, flags);
}

TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE Object* RefuseUnregistered(const ClassRecord* cls) {
  tether::Raise("TypeError", {"`", cls->key, "` is declared, but no Class has registered it"});
  return nullptr;
}

Object* AllocateInstance(const ClassInfo* info, size_t size, size_t room) {
  const auto* cls = static_cast<const ClassRecord*>(info);
  const int32_t index = __atomic_load_n(&cls->type_index, __ATOMIC_ACQUIRE);
  if (TVM_FFI_PREDICT_FALSE(index < 0)) return RefuseUnregistered(cls);
  void* block = std::malloc(std::max(size, sizeof(Instance) + room));
  if (TVM_FFI_PREDICT_FALSE(block == nullptr)) return tether::RaiseOutOfMemory(), nullptr;
  auto* instance = ::new (block) Instance(cls);
  *HeaderOf(instance) = {kSoleOwner, index, 0, {DeleteInstance}};
  instance->pointer = instance + 1;
  if (size > sizeof(Instance)) std::memset(instance->pointer, 0, size - sizeof(Instance));
  return instance;
}

TVM_FFI_NO_INLINE void ListInstance(Instance* instance) {
  const InstanceLock lock;
  instance_table.Add(instance);
}

void CompleteInstance(Object* object, const Holding* holding) {
  auto* instance = static_cast<Instance*>(object);
  instance->pointer = holding->pointer;
  instance->is_constructed = true;
  instance->link = holding->link;
  if (holding->link != nullptr) holding->link->linked_instance = instance;
  TakeHolding(instance, *holding);
  if (HasUse(instance->cls, kFoundByAddress)) ListInstance(instance);
}

// An instance that only referred to its object comes to own it. False if it has no use for that.
bool TakeOwnership(Instance* instance, const Holding& holding, ObjectRef* to_drop) {
  if (holding.tenure == Tenure::kLoose || Owns(instance)) return false;
  if (instance->standing == Standing::kGiven) {
    if (holding.tenure != Tenure::kHeap) return false;
    instance->link->keeps_instance = false;
    *to_drop = ObjectUnsafe::Adopt<ObjectRef>(instance);
  } else {
    *to_drop = std::move(instance->owner);
    if (instance->standing == Standing::kLent) instance->users = 0;
  }
  TakeHolding(instance, holding);
  return true;
}

Object* WrapInstance(const ClassInfo* info, const Holding* holding) {
  void* object = holding->pointer;
  const ClassRecord* cls = MostDerived(static_cast<const ClassRecord*>(info), *holding, &object);
  // Made in advance, so that looking and listing are one step.
  auto fresh = ObjectUnsafe::Adopt<ObjectRef>(AllocateInstance(cls, 0, 0));
  if (!fresh.defined()) {
    if (holding->destroy != nullptr) holding->destroy(holding->held);
    return nullptr;
  }
  Instance* found = nullptr;
  bool is_taken = false;
  ObjectRef to_drop;
  {
    const InstanceLock lock;
    found = instance_table.Find(cls, info, object);
    if (found == nullptr) {
      auto* instance = static_cast<Instance*>(std::exchange(ObjectUnsafe::Slot(fresh), nullptr));
      instance->pointer = object;
      TakeHolding(instance, *holding);
      if (HasUse(cls, kFoundByAddress)) instance_table.Add(instance);
      return instance;
    }
    is_taken = TakeOwnership(found, *holding, &to_drop);
    // It was suspended, but C++ has just vouched for its object.
    if (found->Problem() != nullptr) to_drop = found->BecomeViewOf(found->Root());
  }
  if (!is_taken && holding->tenure == Tenure::kShared) holding->destroy(holding->held);
  return found;
}

bool IsInstanceOf(const TVMFFIAny* value, const ClassInfo* cls) {
  const Instance* instance = Instance::In(*value);
  return instance != nullptr && instance->cls->IsA(cls);
}

const char* WhyNotTaken(const Instance* instance, const ClassInfo* cls, Access access) {
  if (instance->standing == Standing::kShared) return "a shared_ptr owns it";
  if (instance->standing == Standing::kInside) return "it was made before this library was loaded";
  if (instance->standing != Standing::kHeap) return "C++ owns it already";
  if (instance->users != 0) return "a shared_ptr, another object or a running call has it";
  const bool is_exact = instance->cls == cls && instance->link == nullptr;
  return is_exact || access == Access::kTake ? nullptr : "its base has no virtual destructor";
}

// Why the claim is refused, or null.
const char* StakeClaim(Instance* instance, const ClassInfo* cls, Access access, Claim* out) {
  const bool can_share = Owns(instance) || instance->standing == Standing::kStatic;
  if (access == Access::kTake || access == Access::kTakeExactly) {
    if (const char* reason = WhyNotTaken(instance, cls, access)) return reason;
    instance->users = -1;
  } else if (instance->users < 0) {
    return "it is being passed as a unique_ptr";
  } else if (access == Access::kBorrow) {
    if (instance->standing != Standing::kHeap) return nullptr;
    ++instance->users;
  } else if (!can_share) {
    return access == Access::kShare ? "it is a view of an object that something else owns"
                                    : nullptr;
  } else if (instance->standing == Standing::kShared && !instance->is_constructed) {
    out->shared = instance->held;
    return nullptr;
  } else {
    ++instance->users;
  }
  RetainStrong(HeaderOf(instance));
  out->counted = instance;
  return nullptr;
}

int AcquireInstance(const TVMFFIAny* value, const ClassInfo* cls, Access access, Claim* out) {
  Instance* instance = Instance::In(*value);
  if (instance == nullptr || !instance->cls->IsA(cls)) return 1;
  void* object = __atomic_load_n(&instance->ready, __ATOMIC_RELAXED);
  if (object == nullptr || access != Access::kBorrow) {
    const char* problem = nullptr;
    const char* refusal = nullptr;
    {
      const InstanceLock lock;
      object = instance->pointer;
      problem = instance->Problem();
      if (problem == nullptr) refusal = StakeClaim(instance, cls, access, out);
    }
    const std::string& key = instance->cls->key;
    if (problem != nullptr) return tether::Raise("ReferenceError", {"This `", key, "` ", problem});
    if (refusal != nullptr) {
      const char* form = access == Access::kBorrow ? "reference"
                         : access >= Access::kTake ? "unique_ptr"
                                                   : "shared_ptr";
      return tether::Raise("ValueError",
                           {"This `", key, "` cannot be passed as a ", form, ": ", refusal});
    }
  }
  out->pointer = instance->cls->Upcast(object, cls);
  return 0;
}

void ReleaseInstance(Object* object) {
  {
    const InstanceLock lock;
    int32_t& users = static_cast<Instance*>(object)->users;
    users = std::max(users - 1, 0);
  }
  TVMFFIObjectDecRef(object);
}

void TakeInstance(Object* object) {
  auto* instance = static_cast<Instance*>(object);
  ObjectRef claim;
  const InstanceLock lock;
  instance->users = 0;
  instance->destroy = nullptr;
  instance->InvalidateViews();
  if (instance->link != nullptr) {
    // The trampoline takes over the claim's reference, and may be returned later.
    instance->link->keeps_instance = true;
    SetStanding(instance, Standing::kGiven);
    instance_table.Add(instance);
  } else {
    // Nothing will tell when the object is done with these.
    ObjectUnsafe::Slot(instance->kept) = nullptr;
    instance->Expire(Standing::kMoved);
    claim = ObjectUnsafe::Adopt<ObjectRef>(instance);
  }
}

void OrphanInstance(Object* object) {
  {
    const InstanceLock lock;
    static_cast<Instance*>(object)->Expire(Standing::kMoved);
  }
  TVMFFIObjectDecRef(object);
}

void LendInstances(const TVMFFIAny* value, bool begins) {
  ForEachInstance(*value, [begins](Instance* instance) {
    const InstanceLock lock;
    if (begins && instance->standing == Standing::kLoose) instance->standing = Standing::kLent;
    if (instance->standing != Standing::kLent) return;
    instance->users += begins ? 1 : -1;
    if (instance->users <= 0) instance->Expire(Standing::kEnded);
  });
}

}  // namespace

void InstanceLock::Acquire() {
  while (instances_are_locked.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
}

void InstanceLock::Release() { instances_are_locked.store(false, std::memory_order_release); }

Instance* Instance::In(const TVMFFIAny& value) {
  // A host may have replaced the deleter, so another one proves nothing.
  if (value.type_index >= kTVMFFIDynObjectBegin && value.v_obj != nullptr &&
      __atomic_load_n(&value.v_obj->deleter, __ATOMIC_RELAXED) == DeleteInstance) {
    return static_cast<Instance*>(ObjectOf(&value));
  }
  Object* object = value.type_index == kTVMFFIObjectRValueRef ? *static_cast<Object**>(value.v_ptr)
                                                              : ObjectOf(&value);
  if (value.type_index != kTVMFFIObjectRValueRef && value.type_index < kTVMFFIDynObjectBegin) {
    return nullptr;
  }
  const tether::TypeEntry* type =
      object != nullptr ? tether::FindType(object->type_index()) : nullptr;
  const bool is_instance =
      type != nullptr && tether::AncestorAt(type, 1).type_index == RuntimeTypeIndex();
  return is_instance ? static_cast<Instance*>(object) : nullptr;
}

Instance* Instance::Root() {
  Instance* root = this;
  while (root->standing == Standing::kView)
    root = static_cast<Instance*>(ObjectUnsafe::Slot(root->owner));
  return root;
}

const char* Instance::Problem(bool for_now) const {
  constexpr const char* kStale = "is a view whose owner has changed; get it from the owner again";
  const Instance* each = this;
  while (each->standing == Standing::kView) {
    const auto* above = static_cast<const Instance*>(each->owner.get());
    const ClassRecord* family = each->cls->root;
    if (each->viewed_at < std::max(above->invalidated_at, family->invalidated_at) ||
        (for_now && each->viewed_at < std::max(above->changing_since, family->changing_since))) {
      return kStale;
    }
    each = above;
  }
  if (each->standing == Standing::kEnded) return "was only lent to a call, which has returned";
  if (each->standing != Standing::kMoved) return nullptr;
  return each == this ? "is gone: C++ has taken or destroyed it" : kStale;
}

ObjectRef Instance::BecomeViewOf(Instance* root) {
  RetainStrong(HeaderOf(root));
  viewed_at = invalidation_clock;
  users = 0;
  SetStanding(this, Standing::kView);
  return std::exchange(owner, ObjectUnsafe::Adopt<ObjectRef>(root));
}

void Instance::InvalidateViews() {
  Instance* root = Root();
  invalidated_at = root->invalidated_at = ++invalidation_clock;
  // The real owner may have views of its own.
  if (root->standing == Standing::kLent || root->standing == Standing::kLoose) {
    cls->root->invalidated_at = invalidation_clock;
  }
}

void Instance::SuspendViews() {
  changing_since = ++invalidation_clock;
  if (standing == Standing::kLent || standing == Standing::kLoose) {
    cls->root->changing_since = invalidation_clock;
  }
}

void Instance::Expire(Standing why) {
  instance_table.Remove(this);
  SetStanding(this, why);
}

ObjectRef ProxyFor(const Object* object, bool make) {
  static const ClassRecord* const cls = DeclareClass(Instance::_type_key);
  auto* address = const_cast<Object*>(object);
  auto fresh = ObjectUnsafe::Adopt<ObjectRef>(Classes::Checked(AllocateInstance(cls, 0, 0)));
  const InstanceLock lock;
  Instance* found = instance_table.Find(cls, cls, address);
  if (found != nullptr || !make) return ObjectUnsafe::Adopt<ObjectRef>(found);
  auto* proxy = static_cast<Instance*>(ObjectUnsafe::Slot(fresh));
  RetainStrong(HeaderOf(object));
  proxy->kept = ObjectUnsafe::Adopt<ObjectRef>(address);
  proxy->pointer = address;
  proxy->standing = Standing::kInside;
  instance_table.Add(proxy);
  return fresh;
}

void AddInstanceFunctions(ClassAPI* api) {
  tether::platform::HoldAcrossFork(InstanceLock::Acquire, InstanceLock::Release);
  api->allocate = AllocateInstance;
  api->complete = CompleteInstance;
  api->wrap = WrapInstance;
  api->is_instance = IsInstanceOf;
  api->acquire = AcquireInstance;
  api->release = ReleaseInstance;
  api->take = TakeInstance;
  api->orphan = OrphanInstance;
  api->lend = LendInstances;
}

}  // namespace tvm::ffi::details
