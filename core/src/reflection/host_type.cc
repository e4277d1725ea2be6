// Makes, copies and frees the objects of types that a host language defines.
//
// Such an object is its nearest C++ ancestor's, followed by the host's fields. With no C++ state
// that is one zeroed block. Otherwise the ancestor's library builds the object with room to spare;
// it then takes the host type's index and a deleter that releases the added fields before it runs
// the original one, which is kept in a word after the fields.
//
// A deleter finds its HostType by type index, in a table that is read without a lock.
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/accessor.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "reflection/auto_init.h"
#include "reflection/host_field.h"
#include "runtime/builtin.h"
#include "runtime/type_table.h"

namespace tvm::ffi::details {
namespace {

namespace attr = reflection::type_attr;
using Deleter = void (*)(void*, int);

struct HostType {
  const TVMFFITypeInfo* info = nullptr;
  // The nearest ancestor that C++ has to construct, if any, and its ways of doing so.
  const TVMFFITypeInfo* native = nullptr;
  Function native_new, native_init, native_copy;
  // The host's fields, ancestors' included, lie in [begin, end). `size` is `end` rounded up.
  int64_t begin = sizeof(TVMFFIObject), end = begin, size = begin;
  std::vector<int64_t> tagged_offsets, handle_offsets;

  int64_t native_size() const { return size + int64_t{sizeof(Deleter)}; }
};

tether::GrowingArray<const HostType*> host_types;

const HostType* FindHostType(int32_t index) {
  if (index >= host_types.size()) return nullptr;
  return __atomic_load_n(&host_types.data()[index], __ATOMIC_ACQUIRE);
}

template <typename T>
T& At(TVMFFIObject* object, int64_t offset) {
  return *reinterpret_cast<T*>(reinterpret_cast<char*>(object) + offset);
}

// Through the C function, which bounds the depth of the recursion.
void ReleaseFields(const HostType& type, TVMFFIObject* object) {
  for (int64_t offset : type.tagged_offsets) {
    TVMFFIObjectDecRef(tether::ObjectOf(std::exchange(At<TVMFFIAny>(object, offset), {})));
  }
  for (int64_t offset : type.handle_offsets) {
    TVMFFIObjectDecRef(std::exchange(At<void*>(object, offset), nullptr));
  }
}

void DeleteHostObject(void* self, int flags) {
  auto* object = static_cast<TVMFFIObject*>(self);
  const HostType& type = *host_types.data()[object->type_index];
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) ReleaseFields(type, object);
  if (type.native != nullptr) {
    At<Deleter>(object, type.size)(object, flags);
  } else if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) {
    std::free(object);
  }
}

Any Own(TVMFFIObject* object) {
  TVMFFIAny raw{};
  raw.type_index = object->type_index;
  raw.v_obj = object;
  return AnyUnsafe::MoveTVMFFIAnyToAny(&raw);
}

TVMFFIObject* Allocate(const HostType& type) {
  auto* object = static_cast<TVMFFIObject*>(std::malloc(type.size));
  if (object == nullptr) throw std::bad_alloc();
  *object = {tether::kUniquelyOwned, type.info->type_index, 0, {DeleteHostObject}};
  std::memset(object + 1, 0, type.size - sizeof(TVMFFIObject));
  return object;
}

// Turns what the ancestor's library made into an object of `type`.
TVMFFIObject* Adopt(const HostType& type, Any made) {
  if (made.type_index() != type.native->type_index) {
    TVM_FFI_THROW(TypeError) << "A constructor of `" << KeyOf(type.native) << "` returned `"
                             << made.GetTypeKey() << "`";
  }
  TVMFFIObject* object = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(made)).v_obj;
  At<Deleter>(object, type.size) = std::exchange(object->deleter, DeleteHostObject);
  object->type_index = type.info->type_index;
  return object;
}

// A C++ ancestor must have `native_new`.
TVMFFIObject* MakeBlank(const HostType& type) {
  return type.native == nullptr ? Allocate(type) : Adopt(type, type.native_new(type.native_size()));
}

Any Copy(const HostType& type, AnyView source) {
  if (source.type_index() != type.info->type_index) {
    TVM_FFI_THROW(TypeError) << "Cannot copy `" << source.GetTypeKey() << "` as `"
                             << KeyOf(type.info) << "`";
  }
  TVMFFIObject* copy = type.native == nullptr
                           ? Allocate(type)
                           : Adopt(type, type.native_copy(source, type.native_size()));
  std::memcpy(&At<char>(copy, type.begin), &At<char>(source.CopyToTVMFFIAny().v_obj, type.begin),
              type.end - type.begin);
  for (int64_t offset : type.tagged_offsets) {
    tether::Retain(tether::ObjectOf(At<TVMFFIAny>(copy, offset)));
  }
  for (int64_t offset : type.handle_offsets) tether::Retain(At<void*>(copy, offset));
  return Own(copy);
}

// Without an explicit constructor, the arguments are the fields of the C++ ancestor.
void InitAncestorFields(const HostType& type, const Object* object, PackedArgs args) {
  InitFields(type.native != nullptr ? type.native : TVMFFIGetTypeInfo(kTVMFFIObject), object, args);
}

// The same for an object that exists already, whose host may have set its own fields.
void InitHostBase(PackedArgs args, Any* /*result*/) {
  const Object* object = args.size() > 0 ? args[0].as<Object>() : nullptr;
  const HostType* type = object != nullptr ? FindHostType(object->type_index()) : nullptr;
  if (type == nullptr) TVM_FFI_THROW(TypeError) << "ffi._InitHostBase needs a host type's object";
  InitAncestorFields(*type, object, args.Slice(1));
}

void ConstructHostObject(PackedArgs args, Any* result) {
  if (args.size() == 0) TVM_FFI_THROW(TypeError) << "ffi._ConstructHostObject needs a type index";
  const TVMFFITypeInfo* info = RequireObjectType(args[0].cast<int64_t>());
  const HostType* type = FindHostType(info->type_index);
  if (type == nullptr) TVM_FFI_THROW(TypeError) << "`" << KeyOf(info) << "` is not a host type";
  if (type->native_init != nullptr) {
    std::vector<AnyView> passed(args.data() + 1, args.data() + args.size());
    passed.emplace_back(type->native_size());
    Any made;
    type->native_init.CallPacked(passed.data(), static_cast<int32_t>(passed.size()), &made);
    *result = Own(Adopt(*type, std::move(made)));
    return;
  }
  Any blank = Own(MakeBlank(*type));
  InitAncestorFields(*type, blank.as<Object>(), args.Slice(1));
  *result = std::move(blank);
}

Function FunctionAttr(const TVMFFITypeInfo* type, const char* name) {
  return FindTypeAttr(type->type_index, name).cast<Function>();
}

// What a child of `parent` starts from. TypeError if it cannot be extended safely.
HostType Inherit(const TVMFFITypeInfo* parent) {
  if (const HostType* host = FindHostType(parent->type_index)) return *host;
  HostType child;
  if (parent->type_index == kTVMFFIObject) return child;
  const AnyView size = FindTypeAttr(parent->type_index, attr::kSubclassSize);
  child.native_new = FunctionAttr(parent, attr::kSubclassNew);
  child.native_init = FunctionAttr(parent, attr::kSubclassInit);
  child.native_copy = FunctionAttr(parent, attr::kSubclassCopy);
  const char* problem = nullptr;
  if (parent->type_index < kTVMFFIDynObjectBegin) {
    problem = "it is built in";
  } else if (FindTypeAttr(parent->type_index, attr::kFinal) != nullptr) {
    problem = "it is final";
  } else if (!tether::FindType(parent->type_index)->can_overflow) {
    problem = "it allows only the child slots that it reserved";
  } else if (child.native_new != nullptr || child.native_init != nullptr) {
    child.native = parent;
    child.begin = child.end = child.size = size.cast<int32_t>();
  } else if (parent->metadata == nullptr) {
    problem = "it has no ObjectDef, so its size is unknown";
  } else if (parent->metadata->total_size != sizeof(TVMFFIObject)) {
    problem = size != nullptr ? "it has C++ state but no constructor; register one, or a "
                                "trampoline if it is abstract"
                              : "it has C++ state, and its library cannot construct subclasses; "
                                "rebuild that with Tether's headers";
  }
  if (problem != nullptr) {
    TVM_FFI_THROW(TypeError) << "Cannot add fields to `" << KeyOf(parent) << "`: " << problem;
  }
  return child;
}

void AddField(HostType* type, const TVMFFIFieldInfo& field, int64_t total_size) {
  const tether::HostLayout layout = RequireHostLayout(field.field_static_type_index);
  if (field.getter != layout.getter || field.size != layout.size || field.offset < type->end ||
      field.offset > total_size - field.size || field.offset % layout.alignment != 0) {
    TVM_FFI_THROW(ValueError)
        << "Field `" << ToStringView(field.name) << "` of `" << KeyOf(type->info)
        << "` must have a getter from MakeFieldGetter, "
        << "and lie aligned between the fields before it and the object's end";
  }
  type->end = field.offset + field.size;
  if (layout.storage == tether::kInAny) type->tagged_offsets.push_back(field.offset);
  if (layout.storage == tether::kInHandle) type->handle_offsets.push_back(field.offset);
}

const HostType* DefineHostType(const TVMFFITypeInfo* info, int64_t total_size) {
  const int32_t index = info->type_index;
  const TVMFFITypeMetadata* metadata = info->metadata;
  if (index < kTVMFFIDynObjectBegin || info->type_depth == 0 || metadata == nullptr ||
      metadata->creator != nullptr || metadata->total_size != total_size ||
      FindTypeAttr(index, attr::kSubclassSize) != nullptr ||
      FindTypeAttr(index, attr::kInit) != nullptr || FindHostType(index) != nullptr) {
    TVM_FFI_THROW(ValueError) << "`" << KeyOf(info) << "` cannot become a host type: that needs a "
                              << "new dynamic type whose metadata has that size and no creator";
  }
  auto type = std::make_unique<HostType>(Inherit(info->type_ancestors[info->type_depth - 1]));
  type->info = info;
  if (total_size < type->end) {
    TVM_FFI_THROW(ValueError) << "`" << KeyOf(info) << "` cannot be smaller than its parent";
  }
  for (int32_t i = 0; i < info->num_fields; ++i) AddField(type.get(), info->fields[i], total_size);
  type->size = (total_size + 7) / 8 * 8;
  tether::TableLock lock(tether::TableMutex());
  tether::FindType(index)->is_host = true;
  host_types.GrowTo(index + 1);
  tether::Publish<const HostType*>(&host_types.data()[index], type.get());
  return type.release();
}

void RegisterHostType(int64_t index, int64_t total_size) {
  const HostType* type = DefineHostType(RequireObjectType(index), total_size);
  const int32_t at = type->info->type_index;
  if (type->native == nullptr || type->native_new != nullptr) {
    SetTypeAttr(at, attr::kNew, Function::FromTyped([type] { return Own(MakeBlank(*type)); }));
    RegisterAutoInit(type->info);
  }
  if (type->native == nullptr || type->native_copy != nullptr) {
    SetTypeAttr(at, attr::kShallowCopy,
                Function::FromTyped([type](AnyView source) { return Copy(*type, source); }));
  }
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi._PyClassRegisterTypeAttrColumns", RegisterHostType);
  DefBuiltin("ffi._HostFieldsOffset",
             [](int64_t parent) { return Inherit(RequireObjectType(parent)).end; });
  DefBuiltinPacked("ffi._ConstructHostObject", ConstructHostObject);
  DefBuiltinPacked("ffi._InitHostBase", InitHostBase);
}

}  // namespace tvm::ffi::details
