// Declared enums and exceptions, and the objects that are defaults of parameters.
//
// An enum or an exception is a type that has no objects. It gives a schema something to name, and
// its type attribute `__ffi_declared__` is a Map: "base" has the name of a host's base class, and
// "members" has each member's value, or each attribute's schema.
#include <tvm/ffi/reflection/registry.h>

#include <unordered_map>

#include "reflection/instance.h"
#include "runtime/builtin.h"
#include "runtime/type_table.h"

namespace tvm::ffi::details {

// Those of the members are never freed, so a host may know them by their addresses.
struct EnumValue : Object {
  String key;
  int64_t value = 0;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.EnumValue", EnumValue, Object);
};

struct DeclaredEnumValues {
  // Null if no member has the value.
  Object* Member(int64_t value) const {
    if (static_cast<uint64_t>(value) < std::size(small_members)) return small_members[value];
    const auto found = members.find(value);
    return found != members.end() ? const_cast<Object*>(found->second.get()) : nullptr;
  }

  bool Has(int64_t value) const {
    return is_flag ? (value & ~bits) == 0 : Member(value) != nullptr;
  }

  Object* small_members[64] = {};
  std::unordered_map<int64_t, ObjectRef> members;
  int64_t bits = 0;
  bool is_flag = false;
};

namespace {

constexpr const char* kDeclaredEnum = "ffi.DeclaredEnum";
constexpr const char* kDeclaredError = "ffi.DeclaredError";

int32_t DefineDeclaredType(PackedArgs args, const char* parent, const Map<String, Any>& members) {
  const auto doc = args[2].cast<String>();
  const int32_t index = AllocateType(args[0].cast<String>().view(), TypeKeyToIndex(parent));
  const TVMFFITypeMetadata metadata{tether::ByteArray(doc.view()), nullptr, 0,
                                    kTVMFFISEqHashKindUnsupported};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMetadata(index, &metadata));
  SetTypeAttr(index, "__ffi_declared__",
              Map<String, Any>{{"base", args[1].cast<String>()}, {"members", members}});
  return index;
}

void RequireDefinition(PackedArgs args, int fixed, int each) {
  if (args.size() < fixed || (args.size() - fixed) % each != 0) {
    TVM_FFI_THROW(TypeError) << "A definition has a key, a base, a docstring and members";
  }
}

ObjectRef NewEnumValue(const String& key, int64_t value) {
  ObjectPtr<EnumValue> made = make_object<EnumValue>();
  made->key = key;
  made->value = value;
  return ObjectRef(std::move(made));
}

// (key, base, doc, then a name and a value for each member)
void DefineEnum(PackedArgs args, Any* /*result*/) {
  RequireDefinition(args, 3, 2);
  const auto key = args[0].cast<String>();
  const auto base = args[1].cast<String>();
  auto values = std::make_unique<DeclaredEnumValues>();
  values->is_flag = base == "Flag" || base == "IntFlag";
  Map<String, Any> members;
  for (int i = 3; i < args.size(); i += 2) {
    const auto name = args[i].cast<String>();
    const auto value = args[i + 1].cast<int64_t>();
    if (members.count(name) != 0) {
      TVM_FFI_THROW(ValueError) << "`" << key << "` has two members named `" << name << "`";
    }
    members.Set(name, value);
    ObjectRef& member = values->members.emplace(value, NewEnumValue(key, value)).first->second;
    if (static_cast<uint64_t>(value) < std::size(values->small_members)) {
      values->small_members[value] = ObjectUnsafe::Slot(member);
    }
    values->bits |= value;
  }
  DefineDeclaredType(args, kDeclaredEnum, members);
  tether::Publish<const DeclaredEnumValues*>(&DeclareClass(key.view())->values, values.release());
}

const DeclaredEnumValues* ValuesOf(const ClassRecord* cls) {
  return __atomic_load_n(&cls->values, __ATOMIC_ACQUIRE);
}

// An enum that is not registered yet takes any value, as a default may name one.
TVM_FFI_NO_INLINE int MakeOtherEnumValue(const ClassRecord* cls, int64_t value, ObjectRef* out) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const DeclaredEnumValues* values = ValuesOf(cls);
  if (values != nullptr && !values->Has(value)) {
    TVM_FFI_THROW(ValueError) << value << " is not a value of `" << cls->key << "`";
  }
  *out = NewEnumValue(cls->key, value);
  TVM_FFI_SAFE_CALL_END();
}

Object* MakeEnumValue(const ClassInfo* info, int64_t value) {
  const auto* cls = static_cast<const ClassRecord*>(info);
  const DeclaredEnumValues* values = ValuesOf(cls);
  Object* member = values != nullptr ? values->Member(value) : nullptr;
  if (member != nullptr) return RetainStrong(HeaderOf(member)), member;
  ObjectRef made;
  MakeOtherEnumValue(cls, value, &made);
  return std::exchange(ObjectUnsafe::Slot(made), nullptr);
}

bool ReadEnumValue(const TVMFFIAny* source, const ClassInfo* info, int64_t* out) {
  const auto* cls = static_cast<const ClassRecord*>(info);
  const DeclaredEnumValues* values = ValuesOf(cls);
  if (values == nullptr) return false;
  if (source->type_index == kTVMFFIInt) return values->Has(*out = source->v_int64);
  const auto* named = AnyView::CopyFromTVMFFIAny(*source).as<EnumValue>();
  if (named == nullptr) return false;
  *out = named->value;
  return values->Member(*out) == named || (named->key.view() == cls->key && values->Has(*out));
}

struct AttributeGetter {
  Any operator()(const void* exception) const {
    Any value;
    TVM_FFI_CHECK_SAFE_CALL(read(get, exception, AnyUnsafe::Raw(&value)));
    return value;
  }

  int (*read)(void* get, const void* exception, TVMFFIAny* out);
  void* get;
};

struct DeclaredException {
  String key;
  const void* (*recognize)(const std::exception* caught);
  std::vector<std::pair<String, AttributeGetter>> getters;  // that of the message has no name
  const DeclaredException* earlier;
};

const DeclaredException* latest_exception = nullptr;

// (key, base, doc, the function that recognizes it, then a name, a schema and the two parts of
// a getter for each attribute)
void DefineError(PackedArgs args, Any* /*result*/) {
  RequireDefinition(args, 4, 4);
  auto declared = std::make_unique<DeclaredException>();
  declared->key = args[0].cast<String>();
  declared->recognize = reinterpret_cast<decltype(declared->recognize)>(args[3].cast<void*>());
  if (declared->recognize == nullptr) TVM_FFI_THROW(TypeError) << "An exception needs a test";
  Map<String, Any> schemas;
  for (int i = 4; i < args.size(); i += 4) {
    const auto name = args[i].cast<String>();
    if (!name.empty()) schemas.Set(name, args[i + 1].cast<String>());
    const auto read = reinterpret_cast<decltype(AttributeGetter::read)>(args[i + 2].cast<void*>());
    if (read == nullptr) TVM_FFI_THROW(TypeError) << "An attribute needs a getter";
    declared->getters.emplace_back(name, AttributeGetter{read, args[i + 3].cast<void*>()});
  }
  DefineDeclaredType(args, kDeclaredError, schemas);
  tether::TableLock lock(tether::TableMutex());
  declared->earlier = latest_exception;
  tether::Publish<const DeclaredException*>(&latest_exception, declared.release());
}

// The Error for the exception that is being handled, or None if that is not declared. It also has
// the attributes of every other declared class that the exception belongs to.
Any TranslateException(void* caught) {
  Optional<String> kind;
  Map<String, Any> attributes;
  for (const DeclaredException* each = __atomic_load_n(&latest_exception, __ATOMIC_ACQUIRE);
       each != nullptr; each = each->earlier) {
    const void* exception = each->recognize(static_cast<const std::exception*>(caught));
    if (exception == nullptr) continue;
    if (!kind.has_value()) kind = each->key;
    for (auto getter = each->getters.rbegin(); getter != each->getters.rend(); ++getter) {
      if (attributes.count(getter->first) == 0)
        attributes.Set(getter->first, getter->second(exception));
    }
  }
  if (!kind.has_value()) return {};
  const std::string message =
      attributes.Get("").value_or(Any()).try_cast<std::string>().value_or("");
  attributes.erase("");
  return Error(kind.value(), message, "", std::nullopt,
               Map<String, Any>{{"attributes", attributes}});
}

// Under the TableLock. An object that is given again keeps its number.
struct KeptDefaults {
  std::vector<Object*> objects;
  std::unordered_map<const Object*, int64_t> numbers;
};

Optional<int64_t> KeepDefault(AnyView value) {
  auto* object = const_cast<Object*>(value.as<Object>());
  if (object == nullptr) return std::nullopt;
  tether::TableLock lock(tether::TableMutex());
  auto& kept = tether::Table<KeptDefaults>();
  const auto [entry, is_new] = kept.numbers.emplace(object, kept.objects.size());
  if (is_new) {
    kept.objects.push_back(object);
    RetainStrong(HeaderOf(object));
  }
  return entry->second;
}

ObjectRef KeptDefault(size_t number) {
  tether::TableLock lock(tether::TableMutex());
  return GetRef<ObjectRef>(tether::Table<KeptDefaults>().objects.at(number));
}

int CollectArgument(void** list, const TVMFFIAny* value) {
  TVM_FFI_SAFE_CALL_BEGIN();
  if (*list == nullptr) *list = new std::vector<Any>;
  static_cast<std::vector<Any>*>(*list)->emplace_back(AnyView::CopyFromTVMFFIAny(*value));
  TVM_FFI_SAFE_CALL_END();
}

int DefineFromArguments(void* list, const char* builtin) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const std::unique_ptr<std::vector<Any>> args(static_cast<std::vector<Any>*>(list));
  if (builtin == nullptr) return 0;
  Any ignored;
  Function::GetGlobalRequired(builtin).CallPacked(reinterpret_cast<const AnyView*>(args->data()),
                                                  static_cast<int32_t>(args->size()), &ignored);
  TVM_FFI_SAFE_CALL_END();
}

}  // namespace

void AddEnumFunctions(ClassAPI* api) {
  api->enum_value = MakeEnumValue;
  api->read_enum = ReadEnumValue;
  api->collect = CollectArgument;
  api->define_from = DefineFromArguments;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace refl = reflection;
  refl::ObjectDef<EnumValue>("A value of a declared enum.")
      .def_ro("key", &EnumValue::key)
      .def_ro("value", &EnumValue::value)
      .def_type_attr(refl::type_attr::kAnyHash, [](const EnumValue* self) { return self->value; })
      .def_type_attr(refl::type_attr::kAnyEqual, [](const EnumValue* a, const EnumValue* b) {
        return a->value == b->value && a->key == b->key;
      });
  AllocateType(kDeclaredEnum, kTVMFFIObject);
  AllocateType(kDeclaredError, kTVMFFIObject);
  DefBuiltinPacked("ffi._DefineEnum", DefineEnum);
  DefBuiltinPacked("ffi._DefineError", DefineError);
  // A new reference, as an address: the object itself would reach a host as its member.
  DefBuiltin("ffi._EnumValue", [](const String& key, int64_t value) {
    return static_cast<void*>(Classes::Checked(MakeEnumValue(DeclareClass(key.view()), value)));
  });
  DefBuiltin("ffi._TranslateException", TranslateException);
  DefBuiltin("ffi._KeepDefault", KeepDefault);
  DefBuiltin("ffi._KeptDefault", KeptDefault);
}

}  // namespace tvm::ffi::details
