// The Map and Dict globals. Each one that looks a key up holds its own reference to the container,
// because the key's hooks may drop the caller's.
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/map.h>

#include "container/dropped.h"
#include "container/storable.h"
#include "runtime/builtin.h"

namespace tvm::ffi {
namespace {

using details::DefBuiltin;
using details::DefBuiltinPacked;
using details::Dropped;
using details::Storable;
using AnyMap = Map<Any, Any>;
using AnyDict = Dict<Any, Any>;

// The state of an iterator functor. A Map cannot change while this holds it. A Dict can, and then
// the functor raises what Python's own iterator does.
class Cursor {
 public:
  Cursor(ObjectRef owner, const MapBaseObj* map)
      : owner_(std::move(owner)), map_(map), at_(map->begin()), size_(map->size()), left_(size_) {}

  Any Run(int64_t command) {
    if (at_ != map_->end() && map_->size() != size_) {
      TVM_FFI_THROW(RuntimeError) << "Dict changed size during iteration";
    }
    if (command == 0) return at_->first;
    if (command == 1) return at_->second;
    if (command != 2) {
      TVM_FFI_THROW(ValueError) << "An iterator takes 0 (key), 1 (value) or 2 (advance), but got "
                                << command;
    }
    if (at_ != map_->end()) ++at_;
    if (at_ == map_->end()) return false;
    // A loop that replaces each key it meets keeps the size, and would never end.
    if (left_ <= 1) TVM_FFI_THROW(RuntimeError) << "Dict keys changed during iteration";
    --left_;
    return true;
  }

 private:
  ObjectRef owner_;
  const MapBaseObj* map_;
  MapBaseObj::iterator at_;
  size_t size_;
  size_t left_;
};

template <typename Obj>
void MakeMapping(PackedArgs args, Any* result) {
  if (args.size() % 2 != 0) {
    TVM_FFI_THROW(TypeError) << Obj::_type_key << " takes keys and values in pairs, but got "
                             << args.size() << " arguments";
  }
  ObjectPtr<Obj> map = Obj::Empty(args.size() / 2);
  for (int i = 0; i < args.size(); i += 2) map->Set(Storable(args[i]), Storable(args[i + 1]));
  *result = ObjectRef(std::move(map));
}

// For the binding, which gives up the keys and values in a TVMFFISeqCell.
AnyMap MakeMapOfDistinctKeys(void* pointer) {
  auto* cell = static_cast<TVMFFISeqCell*>(pointer);
  auto* items = static_cast<Any*>(cell->data);
  ObjectPtr<MapObj> map = MapObj::Empty(cell->size / 2);
  for (int64_t i = 0; i < cell->size; i += 2) {
    map->Append(std::move(items[i]), std::move(items[i + 1]));
  }
  cell->size = 0;
  return details::ObjectUnsafe::ObjectRefFromObjectPtr<AnyMap>(std::move(map));
}

void SetEntry(AnyDict dict, AnyView key, AnyView value) {
  Dropped dropped;
  Any stored_key = Storable(key), stored = Storable(value);
  DictObj* entries = dict.GetDictObj();
  const auto entry = entries->find(stored_key);
  if (entry == entries->end()) return entries->Set(std::move(stored_key), std::move(stored));
  dropped.Keep(entry->second);
  entry->second.swap(stored);
}

void EraseEntry(AnyDict dict, const Any& key) {
  Dropped dropped;
  DictObj* entries = dict.GetDictObj();
  const auto entry = entries->find(key);
  if (entry == entries->end()) return;
  dropped.Keep(entry->first), dropped.Keep(entry->second);
  entries->erase(entry);
}

void ClearEntries(AnyDict dict) {
  Dropped dropped;
  for (const auto& [key, value] : *dict.GetDictObj()) dropped.Keep(key), dropped.Keep(value);
  dict.clear();
}

const Any& Missing() {
  // Never destroyed: lookups may still run while the process exits.
  static const Any* missing = new Any(Function::GetGlobalRequired("ffi.GetInvalidObject")());
  return *missing;
}

template <typename Ref>
void DefMapping(const std::string& name) {
  using Obj = typename Ref::ContainerType;
  DefBuiltinPacked(name.c_str(), MakeMapping<Obj>);
  DefBuiltin((name + "Size").c_str(),
             [](const Obj* map) { return static_cast<int64_t>(map->size()); });
  // The copy keeps the map alive.
  DefBuiltin((name + "GetItem").c_str(),
             [](Ref map, const Any& key) -> Any { return map.at(key); });
  DefBuiltin((name + "GetItemOrMissing").c_str(), [](Ref map, const Any& key) {
    std::optional<Any> value = map.Get(key);
    return value ? *std::move(value) : Any(Missing());
  });
  DefBuiltin((name + "Count").c_str(),
             [](Ref map, const Any& key) { return static_cast<int64_t>(map.count(key)); });
  DefBuiltin((name + "ForwardIterFunctor").c_str(), [](const Ref& map) {
    auto cursor = std::make_shared<Cursor>(map, static_cast<const Obj*>(map.get()));
    return Function::FromTyped([cursor](int64_t command) { return cursor->Run(command); });
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefMapping<AnyMap>("ffi.Map");
  DefMapping<AnyDict>("ffi.Dict");
  DefBuiltin("ffi._MapOfDistinctKeys", MakeMapOfDistinctKeys);
  DefBuiltin("ffi.DictSetItem", SetEntry);
  DefBuiltin("ffi.DictErase", EraseEntry);
  DefBuiltin("ffi.DictClear", ClearEntries);
}

}  // namespace tvm::ffi
