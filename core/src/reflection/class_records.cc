// The records of declared classes, and the table of functions through which libraries reach them.
#include <tvm/ffi/reflection/registry.h>

#include <map>
#include <memory>
#include <unordered_map>

#include "reflection/instance.h"
#include "runtime/builtin.h"
#include "runtime/load_scope.h"
#include "runtime/type_table.h"

namespace tvm::ffi::details {
namespace {

// Released libraries have these compiled in. A change to one needs a new kRecordVersion.
static_assert(kRecordVersion == 1 && sizeof(ClassAPI) == 136 && sizeof(ClassSpec) == 40 &&
              sizeof(ClassInfo) == 8 && sizeof(InstanceCell) == 16 && sizeof(Holding) == 56 &&
              sizeof(Claim) == 24 && sizeof(HostLink) == 16 && sizeof(Member) == 40 &&
              sizeof(MemberShape) == 72 && sizeof(ExtraText) == 48 && sizeof(BoundCall) == 48 &&
              sizeof(CallPolicy) == 12 && sizeof(TypeQuestion) == 24 && sizeof(TypeReader) == 16);

// Under the TableLock.
struct ClassRecords {
  std::map<std::string, ClassRecord, std::less<>> by_key;
  // A type may have several std::type_info objects. This has the one of the registering library.
  std::unordered_map<const void*, const ClassRecord*> by_type;
};

// What is done with a class is done with its subclasses.
void AddUses(const ClassRecord* cls, uint32_t uses) {
  __atomic_fetch_or(&const_cast<ClassRecord*>(cls)->uses, uses, __ATOMIC_RELAXED);
  for (const ClassRecord* child = cls->first_child; child != nullptr; child = child->next_sibling) {
    AddUses(child, uses);
  }
}

ClassInfo* DeclareWithUses(const char* key, uint32_t uses) {
  ClassRecord* cls = nullptr;
  tether::Guarded([&] {
    cls = DeclareClass(key);
    tether::TableLock lock(tether::TableMutex());
    AddUses(cls, uses);
    return 0;
  });
  return cls;
}

void DefineRecord(ClassInfo* info, const ClassSpec* spec) {
  auto* cls = static_cast<ClassRecord*>(info);
  auto* base = static_cast<ClassRecord*>(spec->base);
  if (base != nullptr && base->type_index < 0) {
    TVM_FFI_THROW(RuntimeError) << "`" << base->key << "` must be registered before `" << cls->key
                                << "`, which derives from it";
  }
  const int32_t index =
      AllocateType(cls->key, base != nullptr ? base->type_index : Instance::RuntimeTypeIndex());
  tether::TableLock lock(tether::TableMutex());
  tether::Table<ClassRecords>().by_type.emplace(spec->type, cls);
  cls->spec = *spec;
  if (base != nullptr) {
    cls->base = base;
    cls->root = base->root;
    cls->next_sibling = base->first_child;
    AddUses(cls, base->uses);
  }
  tether::Publish(&cls->type_index, index);
  if (base != nullptr) tether::Publish<const ClassRecord*>(&base->first_child, cls);
}

void* BeginClass(ClassInfo* cls, const ClassSpec* spec, TVMFFIByteArray doc, Gil gil) {
  void* builder = nullptr;
  [&] {
    TVM_FFI_SAFE_CALL_BEGIN();
    builder = new TypeBuilder(DefineClass(cls, *spec), ToStringView(doc), false, gil, cls);
    TVM_FFI_SAFE_CALL_END();
  }();
  return builder;
}

int AddClassMember(void* builder, const Member* member) {
  TVM_FFI_SAFE_CALL_BEGIN();
  static_cast<TypeBuilder*>(builder)->Add(member->shape, member->name, member->callable,
                                          member->extras, member->extra_count);
  TVM_FFI_SAFE_CALL_END();
}

int FinishClass(void* builder, bool is_complete) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const std::unique_ptr<TypeBuilder> owned(static_cast<TypeBuilder*>(builder));
  if (is_complete) owned->Finish();
  TVM_FFI_SAFE_CALL_END();
}

const ClassRecord* FirstChild(const ClassRecord* cls) {
  return __atomic_load_n(&cls->first_child, __ATOMIC_ACQUIRE);
}

struct Downcast {
  const ClassRecord* cls;
  void* object;
  int depth;
};

// With virtual bases, an object can belong to several children of one class.
Downcast Deepest(const Downcast& from) {
  Downcast best = from;
  for (const ClassRecord* child = FirstChild(from.cls); child != nullptr;
       child = child->next_sibling) {
    void* object = child->spec.from_base(from.object);
    if (object == nullptr) continue;
    const Downcast found = Deepest({child, object, from.depth + 1});
    if (found.depth > best.depth) best = found;
  }
  return best;
}

}  // namespace

ClassLayout DefineClass(ClassInfo* cls, const ClassSpec& spec) {
  DefineRecord(cls, &spec);
  ClassLayout layout{};
  layout.type_index = cls->type_index;
  layout.type_depth = TVMFFIGetTypeInfo(cls->type_index)->type_depth;
  layout.total_size = layout.subclass_size = sizeof(Instance);
  layout.is_mutable = true;
  layout.pure_methods = spec.pure_methods;
  return layout;
}

ClassRecord* DeclareClass(std::string_view key) {
  tether::TableLock lock(tether::TableMutex());
  const auto [entry, is_new] = tether::Table<ClassRecords>().by_key.try_emplace(std::string(key));
  if (is_new) {
    entry->second.type_index = -1;
    entry->second.key = key;
  }
  return &entry->second;
}

int32_t AllocateType(std::string_view key, int32_t parent) {
  const TVMFFIByteArray text = tether::ByteArray(key);
  if (TVMFFITypeGetOrAllocIndex(&text, -1, 0, 0, 0, -2) >= 0) {
    TVM_FFI_THROW(RuntimeError) << "Type `" << key << "` is already registered";
  }
  const int32_t depth = TVMFFIGetTypeInfo(parent)->type_depth + 1;
  const int32_t index = TVMFFITypeGetOrAllocIndex(&text, -1, depth, 0, 1, parent);
  if (index < 0) ThrowFailedCall(index);
  return index;
}

const ClassRecord* MostDerived(const ClassRecord* cls, const Holding& holding, void** object) {
  const void* type = holding.dynamic_type;
  if (type == nullptr || type == cls->spec.type || FirstChild(cls) == nullptr) return cls;
  {
    tether::TableLock lock(tether::TableMutex());
    const auto& by_type = tether::Table<ClassRecords>().by_type;
    const auto exact = by_type.find(type);
    if (exact != by_type.end() && exact->second->IsA(cls)) {
      *object = holding.whole;
      return exact->second;
    }
  }
  const Downcast deepest = Deepest({cls, *object, 0});
  *object = deepest.object;
  return deepest.cls;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace refl = reflection;
  refl::ObjectDef<Instance>("Stands for an object of a declared C++ class.")
      .def_ro("__ffi_pointer__", &Instance::pointer, Unwritable())
      .def_ro("__ffi_owner__", &Instance::owner, Unwritable(), refl::compare(false),
              refl::hash(false))
      .def_ro("__ffi_kept__", &Instance::kept, Unwritable(), refl::compare(false),
              refl::hash(false))
      .refuse_copy_and_pickle();
  DeclareClass(Instance::_type_key)->type_index = Instance::RuntimeTypeIndex();

  static ClassAPI api{};
  api.declare = DeclareWithUses;
  api.define = BeginClass;
  api.add_member = AddClassMember;
  api.finish = FinishClass;
  AddInstanceFunctions(&api);
  AddEnumFunctions(&api);
  DefBuiltinPacked("ffi._ClassAPI", [](PackedArgs args, Any* result) {
    if (args.size() == 1 && args[0].as<int64_t>() == kRecordVersion) {
      *result = static_cast<void*>(&api);
    }
  });
}

}  // namespace tvm::ffi::details
