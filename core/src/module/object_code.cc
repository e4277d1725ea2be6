// Tells when code that was loaded from object files can be unmapped.
//
// An object that such code made points back into it, through its deleter if nothing else, and may
// outlive the module. So the loader routes a few of the code's imports through the hooks here, with
// an `owner` that stands for the code. Headers allocate objects with malloc: its blocks are noted,
// and the code is in use while one of them starts with an object's header. Objects that the core
// makes around a callback into the code are watched through weak references.
//
// Once no object is left, the code's static destructors run and free the blocks that were theirs.
// Any block that still remains may have gone to someone else along with a deleter, as the table of
// a Dict does, so the code stays mapped until it is freed.
#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/builtin.h"
#include "runtime/platform.h"
#include "runtime/support.h"

namespace tether {
namespace {

using Owner = void*;
using Clock = std::chrono::steady_clock;

// A polymorphic object has its virtual table before its header.
constexpr size_t kHeaderReach = sizeof(void*) + sizeof(TVMFFIObject);
constexpr int32_t kTypeIndexLimit = 1 << 24;
// A deleter that has called free has yet to return, and nothing tells when it has.
constexpr std::chrono::seconds kDeleterGrace(1);

struct Usage {
  std::unordered_map<void*, size_t> blocks;
  std::vector<TVMFFIObject*> watched;
  size_t prune_at = 64;
  std::unordered_map<std::thread::id, Clock::time_point> last_free;
};

struct Ledger {
  std::unordered_map<Owner, Usage> usage;
  std::unordered_map<void*, Owner> owner_of;
};

// The private symbols of memory.h and details/throw.h that the loader has to know. Object files
// that exist have these names, so they stay whatever becomes of the headers.
constexpr const char* kDeleterStateGetter = "_ZN3tvm3ffi7details14NestedDeleters7CurrentEv";
constexpr const char* kDraftGetter = "_ZN3tvm3ffi7details12MessageDraft4SlotEv";
constexpr const char* kSpareDraft = "_ZN3tvm3ffi7details12MessageDraft6spare_E";
constexpr const char* kSpareDraftGuard = "_ZGVN3tvm3ffi7details12MessageDraft6spare_E";

// Stands in for the state that memory.h keeps for each thread. It is all zero outside a deleter.
using DeleterState = std::array<uint64_t, 4>;
static_assert(sizeof(tvm::ffi::details::NestedDeleters) <= sizeof(DeleterState));
thread_local DeleterState deleter_state = {};
// Likewise for throw.h.
thread_local void* latest_draft = nullptr;

void Forget(Ledger& ledger, void* block) {
  auto found = ledger.owner_of.find(block);
  if (found == ledger.owner_of.end()) return;
  Usage& usage = ledger.usage[found->second];
  usage.blocks.erase(block);
  usage.last_free[std::this_thread::get_id()] = Clock::now();
  ledger.owner_of.erase(found);
}

void* Note(Owner owner, void* block, size_t size) noexcept {
  if (block == nullptr || size < sizeof(TVMFFIObject)) return block;
  TableLock lock(TableMutex());
  auto& ledger = Table<Ledger>();
  // The address may still be listed, if its last block was freed by code without the hooks.
  Forget(ledger, block);
  ledger.owner_of[block] = owner;
  ledger.usage[owner].blocks[block] = std::min(size, kHeaderReach);
  return block;
}

// What an earlier block left behind must not pass for a header.
void* NoteFresh(Owner owner, void* block, size_t size) {
  if (block != nullptr) std::memset(block, 0, std::min(size, kHeaderReach));
  return Note(owner, block, size);
}

void Unnote(void* block) noexcept {
  TableLock lock(TableMutex());
  Forget(Table<Ledger>(), block);
}

// Lets go of the watched objects that have been destroyed, and says whether any remain.
bool PruneWatched(Owner owner) {
  std::vector<TVMFFIObject*> dead;
  bool remain = false;
  {
    TableLock lock(TableMutex());
    Usage& usage = Table<Ledger>().usage[owner];
    // The strong references drop their weak one last, so ours is alone once the callback has run.
    auto first_dead = std::partition(usage.watched.begin(), usage.watched.end(), [](auto* object) {
      return __atomic_load_n(&object->combined_ref_count, __ATOMIC_ACQUIRE) != kOneWeak;
    });
    dead.assign(first_dead, usage.watched.end());
    usage.watched.erase(first_dead, usage.watched.end());
    usage.prune_at = 2 * usage.watched.size() + 64;
    remain = !usage.watched.empty();
  }
  for (TVMFFIObject* object : dead) object->deleter(object, kTVMFFIObjectDeleterFlagBitMaskWeak);
  return remain;
}

int Watch(Owner owner, int status, TVMFFIObjectHandle* made) noexcept {
  if (status != 0) return status;
  auto* object = static_cast<TVMFFIObject*>(*made);
  __atomic_fetch_add(&object->combined_ref_count, kOneWeak, __ATOMIC_RELAXED);
  bool prune = false;
  {
    TableLock lock(TableMutex());
    Usage& usage = Table<Ledger>().usage[owner];
    usage.watched.push_back(object);
    prune = usage.watched.size() >= usage.prune_at;
  }
  if (prune) PruneWatched(owner);
  return 0;
}

// Errs towards yes, which only keeps the code mapped.
bool HoldsObject(void* block, size_t size) {
  char bytes[kHeaderReach] = {};
  // The block may have been freed unseen, and its page returned to the system.
  if (!platform::ReadIfMapped(block, bytes, size)) return false;
  for (size_t offset : {size_t{0}, sizeof(void*)}) {
    TVMFFIObject header;
    std::memcpy(&header, bytes + offset, sizeof(header));
    if (header.combined_ref_count >= kOneWeak && header.deleter != nullptr &&
        header.type_index >= kTVMFFIStaticObjectBegin && header.type_index < kTypeIndexLimit) {
      return true;
    }
  }
  return false;
}

bool IsUsed(Owner owner) {
  if (deleter_state != DeleterState{} || PruneWatched(owner)) return true;
  TableLock lock(TableMutex());
  const Usage& usage = Table<Ledger>().usage[owner];
  for (const auto& [thread, time] : usage.last_free) {
    if (thread != std::this_thread::get_id() && Clock::now() - time < kDeleterGrace) return true;
  }
  return std::any_of(usage.blocks.begin(), usage.blocks.end(),
                     [](const auto& block) { return HoldsObject(block.first, block.second); });
}

// Forgets `owner` and returns true, if nothing that its code made is left.
bool Close(Owner owner) {
  if (IsUsed(owner)) return false;
  TableLock lock(TableMutex());
  auto& usage = Table<Ledger>().usage;
  return usage[owner].blocks.empty() && usage.erase(owner) > 0;
}

void DeleteArray(Owner /*owner*/, void* block) {
  Unnote(block);
  ::operator delete[](block);
}

template <typename F>
int64_t Address(F hook) {
  return reinterpret_cast<int64_t>(+hook);
}

// Each hook takes the owner, then the parameters of the function that it stands for.
int64_t FindHook(const std::string& name) {
  using Deleter = void (*)(void*);
  using Out = TVMFFIObjectHandle*;
  const std::pair<const char*, int64_t> hooks[] = {
      {"malloc", Address([](Owner o, size_t size) { return NoteFresh(o, malloc(size), size); })},
      {"calloc", Address([](Owner o, size_t count, size_t size) {
         return Note(o, calloc(count, size), count * size);
       })},
      {"aligned_alloc", Address([](Owner o, size_t alignment, size_t size) {
         return NoteFresh(o, aligned_alloc(alignment, size), size);
       })},
      {"posix_memalign", Address([](Owner o, void** block, size_t alignment, size_t size) {
         int status = posix_memalign(block, alignment, size);
         if (status == 0) NoteFresh(o, *block, size);
         return status;
       })},
      {"realloc", Address([](Owner o, void* block, size_t size) {
         Unnote(block);
         return Note(o, realloc(block, size), size);
       })},
      {"free", Address([](Owner, void* block) {
         Unnote(block);
         free(block);
       })},
      {"_Znam",
       Address([](Owner o, size_t size) { return NoteFresh(o, ::operator new[](size), size); })},
      {"_ZdaPv", Address(DeleteArray)},
      {"_ZdaPvm", Address([](Owner o, void* block, size_t) { DeleteArray(o, block); })},
      {"__cxa_atexit", Address([](Owner o, Deleter destroy, void* object, void*) {
         return abi::__cxa_atexit(destroy, object, o);
       })},
      {"atexit", Address([](Owner o, void* handler) {
         auto call = [](void* function) { reinterpret_cast<void (*)()>(function)(); };
         return abi::__cxa_atexit(call, handler, o);
       })},
      {kDeleterStateGetter, Address([](Owner) { return &deleter_state; })},
      {kDraftGetter, Address([](Owner) { return &latest_draft; })},
      {"TVMFFIFunctionCreate",
       Address([](Owner o, void* self, TVMFFISafeCallType call, Deleter deleter, Out out) {
         return Watch(o, TVMFFIFunctionCreate(self, call, deleter, out), out);
       })},
      {"TVMFFIObjectCreateOpaque",
       Address([](Owner o, void* handle, int32_t type_index, Deleter deleter, Out out) {
         return Watch(o, TVMFFIObjectCreateOpaque(handle, type_index, deleter, out), out);
       })},
      {"TVMFFITensorFromDLPack",
       Address([](Owner o, DLManagedTensor* from, int32_t alignment, int32_t dense, Out out) {
         return Watch(o, TVMFFITensorFromDLPack(from, alignment, dense, out), out);
       })},
      {"TVMFFITensorFromDLPackVersioned",
       Address([](Owner o, DLManagedTensorVersioned* from, int32_t align, int32_t dense, Out out) {
         return Watch(o, TVMFFITensorFromDLPackVersioned(from, align, dense, out), out);
       })},
  };
  for (const auto& [hooked, address] : hooks) {
    if (name == hooked) return address;
  }
  TVM_FFI_THROW(ValueError) << "There is no hook for " << name;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  using tvm::ffi::details::DefBuiltin;
  DefBuiltin("ffi.ObjectCodeHook", [](const std::string& name) { return FindHook(name); });
  using Names = tvm::ffi::Array<tvm::ffi::String>;
  DefBuiltin("ffi._ObjectCodeThreadGetters",
             [] { return Names{kDeleterStateGetter, kDraftGetter}; });
  DefBuiltin("ffi._ObjectCodePrivateData", [] { return Names{kSpareDraft, kSpareDraftGuard}; });
  DefBuiltin("ffi.ObjectCodeIsUsed", [](Owner owner) { return IsUsed(owner); });
  DefBuiltin("ffi.ObjectCodeClose", [](Owner owner) { return Close(owner); });
  // Through here, an exception from an initialiser is an error and not the end of the process.
  DefBuiltin("ffi.ObjectCodeInitialize", [](void* initializer) {
    char* none[] = {nullptr};
    reinterpret_cast<void (*)(int, char**, char**)>(initializer)(0, none, none);
  });
}

}  // namespace tether
