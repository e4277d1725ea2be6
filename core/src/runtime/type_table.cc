// Gives out type indices.
//
// Inline code tests "x is a T" by checking T's reserved range first, and takes x < T as a no. So a
// range holds only descendants, and every index exceeds its parent's: a type gets the next part of
// its parent's range, or else comes from a counter that stays above all ranges.
#include "runtime/type_table.h"

#include <cstdio>
#include <deque>
#include <unordered_map>

#include "runtime/load_scope.h"

namespace tether {

GrowingArray<TypeEntry*> types_by_index;

namespace {

// Attribute columns are indexed by type, so a far larger index would cost gigabytes.
constexpr int64_t kIndexLimit = 1 << 24;
constexpr int32_t kNoParent = -1;
constexpr int32_t kOnlyAsk = -2;

struct Request {
  std::string_view key;
  int32_t static_index, child_slots;
  bool can_overflow;
};

class TypeTable {
 public:
  TypeTable() {
    int32_t index = kTVMFFINone;
    for (const char* key : {"None", "int", "bool", "float", "void*", "DataType", "Device",
                            "DLTensor*", "const char*", "TVMFFIByteArray*", "ObjectRValueRef",
                            "ffi.SmallStr", "ffi.SmallBytes", "ffi.Unchanged"}) {
      Bind(Add({key, -1, 0, false}, index++, nullptr));
    }
    index = kTVMFFIObject;
    TypeEntry* object = Bind(Add({"ffi.Object", -1, 0, true}, index++, nullptr));
    for (const char* key : {"ffi.String", "ffi.Bytes", "ffi.Error", "ffi.Function", "ffi.Shape",
                            "ffi.Tensor", "ffi.Array", "ffi.Map", "ffi.Module",
                            "ffi.OpaquePyObject", "ffi.List", "ffi.Dict", "ffi.VisitInterrupt"}) {
      Bind(Add({key, -1, 0, true}, index++, object));
    }
    Bind(Add({"ffi.BigInt", -1, 0, false}, index, object));
  }

  TypeEntry* Find(std::string_view key) const {
    auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : found->second;
  }

  // NULL, with the reason in `*problem`, if the request cannot be met.
  TypeEntry* Define(const Request& request, int32_t depth, int32_t parent_index,
                    const char** problem) {
    TypeEntry* parent = FindType(parent_index);
    int64_t span = int64_t{request.child_slots} + 1;
    bool is_static = request.static_index >= 0;
    bool fits = !is_static && parent && parent->next_child + span <= parent->children_end &&
                !FindType(parent->next_child);
    int32_t index = is_static ? request.static_index : fits ? parent->next_child : next_free_;
    if (!parent && parent_index != kNoParent) {
      *problem = "its parent is not registered";
    } else if (depth != (parent ? parent->type_depth + 1 : 0)) {
      *problem = "its depth must be one more than its parent's";
    } else if (span < 1 || index + span > kIndexLimit) {
      *problem = "its index or its number of child slots is out of range";
    } else if (FindType(index)) {
      *problem = "its static index is in use";
    } else if (parent && index <= parent_index) {
      *problem = "its static index must exceed its parent's";
    } else if (parent && !is_static && !fits && !parent->can_overflow) {
      *problem = "its parent has no child slots left and does not allow more";
    } else {
      TypeEntry* type = Bind(Add(request, index, parent));
      if (fits) parent->next_child = type->children_end;
      return type;
    }
    return nullptr;
  }

  // A type that no key leads to, on which a failing library can finish its initialisers.
  TypeEntry* DefineStandIn(std::string_view key) {
    return Add({key, -1, 0, true}, next_free_, FindType(kTVMFFIObject));
  }

  bool Retire(std::string_view key) {
    TypeEntry* type = Find(key);
    return type && type->type_index >= kTVMFFIDynObjectBegin && by_key_.erase(key) > 0;
  }

 private:
  TypeEntry* Add(const Request& request, int32_t index, const TypeEntry* parent) {
    TypeEntry& type = entries_.emplace_back();
    if (parent) {
      type.ancestors = parent->ancestors;
      type.ancestors.push_back(parent);
      type.has_links = parent->has_links.load();
    }
    type.type_index = index;
    type.type_depth = static_cast<int32_t>(type.ancestors.size());
    type.type_key = KeepText(request.key);
    type.type_ancestors = type.ancestors.data();
    type.type_key_hash = std::hash<std::string_view>()(request.key);
    type.next_child = index + 1;
    type.children_end = type.next_child + request.child_slots;
    type.can_overflow = request.can_overflow && (!parent || parent->can_overflow);
    types_by_index.GrowTo(index + 1);
    Publish(&types_by_index.data()[index], &type);
    next_free_ = std::max(next_free_, type.children_end);
    return &type;
  }

  TypeEntry* Bind(TypeEntry* type) { return by_key_[View(&type->type_key)] = type; }

  std::deque<TypeEntry> entries_;
  std::unordered_map<std::string_view, TypeEntry*> by_key_;
  int32_t next_free_ = kTVMFFIDynObjectBegin;
};

struct KeptTexts : std::deque<std::string> {};

int32_t GetOrDefine(const Request& request, int32_t depth, int32_t parent) {
  const char* reason = nullptr;
  int32_t index = -1;
  bool is_loading = ThisThread().load != nullptr;
  {
    TableLock lock(TableMutex());
    auto& table = Table<TypeTable>();
    if (TypeEntry* known = table.Find(request.key)) return known->type_index;
    if (parent == kOnlyAsk) return kOnlyAsk;
    if (TypeEntry* type = table.Define(request, depth, parent, &reason)) return type->type_index;
    if (is_loading) index = table.DefineStandIn(request.key)->type_index;
  }
  std::string problem = "Type `" + std::string(request.key) + "` cannot be registered: " + reason;
  // Inline callers do not check the result, and would fail later with no word of the cause.
  if (!is_loading) std::fprintf(stderr, "%s\n", problem.c_str());
  LoadScope::Refuse(problem);
  return index;
}

[[gnu::cold, gnu::noinline]] const TVMFFITypeInfo* FindTypeAtStartUp(int32_t index) {
  static constexpr TVMFFITypeInfo kUnknown = {
      kTVMFFIAny, 0, {"<unknown type>", 14}, nullptr, 0, 0, 0, nullptr, nullptr, nullptr};
  if (!FindType(kTVMFFIStaticObjectEnd - 1)) {
    TableLock lock(TableMutex());
    Table<TypeTable>();
  }
  const TVMFFITypeInfo* type = FindType(index);
  return type ? type : &kUnknown;
}

}  // namespace

TVMFFIByteArray KeepText(std::string_view text) {
  return ByteArray(text.empty() ? "" : std::string_view(Table<KeptTexts>().emplace_back(text)));
}

std::vector<std::string_view> RegisteredTypeKeys() {
  TableLock lock(TableMutex());
  const auto& table = Table<TypeTable>();
  std::vector<std::string_view> keys;
  for (int32_t index = 0; index < types_by_index.size(); ++index) {
    TypeEntry* type = FindType(index);
    if (type && table.Find(View(&type->type_key)) == type) keys.push_back(View(&type->type_key));
  }
  return keys;
}

bool RetireTypeKey(std::string_view key) {
  TableLock lock(TableMutex());
  return Table<TypeTable>().Retire(key);
}

}  // namespace tether

using namespace tether;

int32_t TVMFFITypeGetOrAllocIndex(const TVMFFIByteArray* key, int32_t static_index, int32_t depth,
                                  int32_t child_slots, int32_t can_overflow, int32_t parent) {
  if (!key) return RaiseNull(__func__);
  Request request{View(key), static_index, child_slots, can_overflow != 0};
  return Guarded([&] { return GetOrDefine(request, depth, parent); });
}

int TVMFFITypeKeyToIndex(const TVMFFIByteArray* key, int32_t* out) {
  if (!key || !out) return RaiseNull(__func__);
  int32_t index = TVMFFITypeGetOrAllocIndex(key, -1, 0, 0, 0, kOnlyAsk);
  if (index < 0) return Raise("InternalError", {"Cannot find type `", View(key), "`"});
  *out = index;
  return 0;
}

const TVMFFITypeInfo* TVMFFIGetTypeInfo(int32_t index) {
  const TVMFFITypeInfo* type = FindType(index);
  return type ? type : FindTypeAtStartUp(index);
}
