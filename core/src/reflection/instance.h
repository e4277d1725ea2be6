// The core's side of declared classes: their records, and the instances that stand for C++ objects.
// reflection/details/class_api.h has what libraries see of them.
#ifndef TETHER_REFLECTION_INSTANCE_H_
#define TETHER_REFLECTION_INSTANCE_H_

#include <tvm/ffi/cast.h>
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/details/class_api.h>
#include <tvm/ffi/reflection/details/instance.h>
#include <tvm/ffi/reflection/traits.h>

#include <string>
#include <unordered_set>
#include <vector>

namespace tvm::ffi::details {

struct DeclaredEnumValues;

// Only `uses`, `first_child` and the two times change after the class is registered.
struct ClassRecord : ClassInfo {
  std::string key;
  ClassSpec spec{};
  ClassRecord* base = nullptr;
  ClassRecord* root = this;  // the furthest base
  // A list that grows at its front, so it can be read without a lock.
  const ClassRecord* first_child = nullptr;
  const ClassRecord* next_sibling = nullptr;
  // Of a root: when a view of these classes was last invalidated in an owner that is not known,
  // and when a call began that is to do so.
  uint64_t invalidated_at = 0, changing_since = 0;
  const DeclaredEnumValues* values = nullptr;  // if it is an enum

  bool IsA(const ClassInfo* other) const {
    const ClassRecord* each = this;
    while (each != nullptr && each != other) each = each->base;
    return each != nullptr;
  }

  // `ancestor` must be one.
  void* Upcast(void* object, const ClassInfo* ancestor) const {
    for (const ClassRecord* each = this; each != ancestor; each = each->base) {
      object = each->spec.to_base(object);
    }
    return object;
  }
};

// The record for a key, which is made if there is none.
ClassRecord* DeclareClass(std::string_view key);
// Gives the class its type, which a TypeBuilder is to describe.
ClassLayout DefineClass(ClassInfo* cls, const ClassSpec& spec);
// A new type of the ABI, below `parent`.
int32_t AllocateType(std::string_view key, int32_t parent);
// Changes `*object` to point to it as the most derived class that is registered, and returns that.
const ClassRecord* MostDerived(const ClassRecord* cls, const Holding& holding, void** object);

// Guards the instances and their table. It is held for a few instructions, never around a deleter.
class InstanceLock {
 public:
  InstanceLock() { Acquire(); }
  InstanceLock(const InstanceLock&) = delete;
  InstanceLock& operator=(const InstanceLock&) = delete;
  ~InstanceLock() { Release(); }

  static void Acquire();
  static void Release();
};

// How an instance has its object.
enum class Standing : uint8_t {
  // It owns the object. The first three are those of Tenure.
  kInside,
  kHeap,
  kShared,
  kLoose,   // nobody has said who owns it
  kLent,    // until a call from C++ returns
  kStatic,  // for good
  kView,    // for as long as `owner` is not invalidated
  kGiven,   // a trampoline that C++ has taken, until it says that it has destroyed that
  // It has none.
  kMoved,
  kEnded,
};

// The C++ object may follow it in the same block.
struct alignas(std::max_align_t) Instance : Object, InstanceCell {
  explicit Instance(const ClassRecord* record) : InstanceCell{}, cls(record) {}
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() = default;

  // Null unless the value is an instance.
  static Instance* In(const TVMFFIAny& value);

  // The rest need the lock.

  // What this is a view of, through any number of views; or itself.
  Instance* Root();
  // Why the object cannot be used, or null if it can. Without `for_now`, only a lasting reason.
  const char* Problem(bool for_now = true) const;
  // Makes this a valid view of `root`. Returns the earlier owner, to be dropped after the lock.
  [[nodiscard]] ObjectRef BecomeViewOf(Instance* root);
  // Ends all views of what this is a view of, or of this.
  void InvalidateViews();
  // Of a root: suspends its views, by advancing `changing_since`. The caller puts that back.
  void SuspendViews();
  void Expire(Standing why);

  ObjectRef owner;  // an Instance, if this is a view
  ObjectRef kept;   // a chain of what it keeps alive
  const ClassRecord* cls;
  void (*destroy)(void*) = nullptr;
  void* held = nullptr;
  HostLink* link = nullptr;
  // In the table: the object as its furthest base, and the next instance in the bucket.
  const void* address = nullptr;
  Instance* next = nullptr;
  // Times on a clock that counts invalidations.
  uint64_t viewed_at = 0, invalidated_at = 0, changing_since = 0;
  // The shared_ptrs, nurses, loans and counted calls that have it; -1 while a unique_ptr is about
  // to.
  int32_t users = 0;
  Standing standing = Standing::kEnded;
  bool is_constructed = false;  // rather than returned
  bool was_listed = false;      // so the table has a weak reference to it

  TVM_FFI_DECLARE_OBJECT_INFO("ffi.Instance", Instance, Object);
};

// The instance that views of an ordinary object have as their owner. Null if it has none, unless
// one is to be made.
ObjectRef ProxyFor(const Object* object, bool make);

// A conversion makes Arrays and Maps. What lies in a List or a Dict was there before the call.
enum class Within : uint8_t { kImmutableContainers, kAllContainers };

// Calls `visit` on the value, if it is an instance, or on those in its containers, which the caller
// may have nested to any depth, or in a cycle.
template <Within kWithin = Within::kImmutableContainers, typename Visit>
void ForEachInstance(const TVMFFIAny& value, const Visit& visit) {
  if (Instance* instance = Instance::In(value)) return visit(instance);
  const auto is_entered = [](const TVMFFIAny& each) {
    if (each.type_index == kTVMFFIArray || each.type_index == kTVMFFIMap) return true;
    return kWithin == Within::kAllContainers &&
           (AsSeq(&each) != nullptr || AsMap(&each) != nullptr);
  };
  if (!is_entered(value)) return;
  std::vector<TVMFFIAny> waiting;
  std::unordered_set<const void*> seen;
  const auto look_at = [&](const Any& item) {
    const TVMFFIAny& raw = *AnyUnsafe::Raw(&item);
    if (Instance* instance = Instance::In(raw)) {
      visit(instance);
    } else if (is_entered(raw) && raw.v_obj != value.v_obj && seen.insert(raw.v_obj).second) {
      waiting.push_back(raw);
    }
  };
  for (TVMFFIAny container = value;; container = waiting.back(), waiting.pop_back()) {
    if (const SeqBaseObj* items = AsSeq(&container)) {
      for (const Any& item : *items) look_at(item);
    } else {
      for (const auto& entry : *AsMap(&container)) look_at(entry.first), look_at(entry.second);
    }
    if (waiting.empty()) return;
  }
}

// For a field that is reflected only for the collector, or to tell objects apart.
struct Unwritable : reflection::InfoTrait {
  static void Apply(TVMFFIFieldInfo* info) {
    info->setter = nullptr;
    info->flags |= kTVMFFIFieldFlagBitMaskReprOff | kTVMFFIFieldFlagBitMaskInitOff;
  }
};

// Each fills in the functions that its file has.
void AddInstanceFunctions(ClassAPI* api);
void AddEnumFunctions(ClassAPI* api);

}  // namespace tvm::ffi::details

#endif  // TETHER_REFLECTION_INSTANCE_H_
