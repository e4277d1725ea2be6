// What a host language needs to derive from a C++ class: trampolines, and types with added fields.
// The tests play the host's part through the C functions.
#include <tvm/ffi/reflection/override.h>
#include <tvm/ffi/reflection/registry.h>

#include <cstring>
#include <string>
#include <vector>

#include "cpp/check.h"

namespace {

using namespace tvm::ffi;
namespace refl = reflection;

int live = 0;

struct Counted {
  Counted() { ++live; }
  Counted(const Counted&) { ++live; }
  ~Counted() { --live; }
};

struct Cost : Object {
  Counted counted;
  std::string name = "a name too long to be stored inline";
  int64_t rate = 1;

  Cost() = default;
  explicit Cost(int64_t given) : rate(given) {}
  virtual ~Cost() = default;
  virtual double Of(int64_t n) const { return static_cast<double>(rate * n); }
  virtual void Reset() { rate = 0; }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Cost", Cost, Object);
};

struct PyCost : Cost {
  using Cost::Cost;
  double Of(int64_t n) const override { TVM_FFI_OVERRIDE(Cost, Of, "of", n); }
  void Reset() override { TVM_FFI_OVERRIDE(Cost, Reset, "reset"); }
};

struct Pass : Object {
  virtual ~Pass() = default;
  virtual String Run() const = 0;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Pass", Pass, Object);
};

struct PyPass : Pass {
  String Run() const override { TVM_FFI_OVERRIDE_PURE(Pass, Run, "run"); }
};

struct Abstract : Object {
  virtual ~Abstract() = default;
  virtual void Run() = 0;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Abstract", Abstract, Object);
};

struct Sealed : Object {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Sealed", Sealed, Object);
};

struct alignas(64) Wide : Object {
  int64_t value = 0;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Wide", Wide, Object);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Cost, PyCost>()
      .def(refl::init<>())
      .def(refl::init<int64_t>())
      .def_rw("rate", &Cost::rate)
      .def("of", &Cost::Of);
  refl::ObjectDef<Pass, PyPass>().def(refl::init<>());
  refl::ObjectDef<Abstract>();
  refl::ObjectDef<Sealed>();
  refl::ObjectDef<Wide>().def_ro("value", &Wide::value);
}

Function Builtin(const char* name) { return Function::GetGlobalRequired(name); }

Any Attr(int32_t type, const char* name) { return refl::TypeAttrColumn(name)[type]; }

template <typename... Args>
Any CallAttr(int32_t type, const char* name, const Args&... args) {
  return Attr(type, name).cast<Function>()(args...);
}

int32_t NewType(const char* key, int32_t parent) {
  const TVMFFIByteArray name = refl::AsByteArray(key);
  return TVMFFITypeGetOrAllocIndex(&name, -1, TVMFFIGetTypeInfo(parent)->type_depth + 1, 0, 1,
                                   parent);
}

void SetSize(int32_t type, int64_t size) {
  const TVMFFITypeMetadata metadata{{}, nullptr, static_cast<int32_t>(size), {}};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMetadata(type, &metadata));
}

Function Setter(int32_t static_index) {
  auto keep =
      +[](void*, const TVMFFIAny* in, TVMFFIAny* out) { return TVMFFIAnyViewToOwnedAny(in, out); };
  return Builtin("ffi.MakeFieldSetter")(static_index, 0, reinterpret_cast<intptr_t>(keep))
      .cast<Function>();
}

void AddField(int32_t type, const char* name, int32_t static_index, int64_t offset) {
  const Function setter = Setter(static_index);
  TVMFFIFieldInfo field{};
  field.name = refl::AsByteArray(name);
  field.flags = kTVMFFIFieldFlagBitSetterIsFunctionObj;
  field.size = static_index == kTVMFFIAny ? 16 : 8;
  field.offset = offset;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  field.getter = reinterpret_cast<TVMFFIFieldGetter>(
      Builtin("ffi.MakeFieldGetter")(static_index).cast<intptr_t>());
  field.setter = details::ObjectUnsafe::GetHeader(setter.get());
  field.field_static_type_index = static_index;
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterField(type, &field));
}

struct HostField {
  const char* name;
  int32_t static_index;
};

int32_t DefineHostType(const char* key, int32_t parent, const std::vector<HostField>& fields) {
  int64_t end = Builtin("ffi._HostFieldsOffset")(parent).cast<int64_t>();
  const int32_t type = NewType(key, parent);
  for (const HostField& field : fields) {
    AddField(type, field.name, field.static_index, end);
    end += field.static_index == kTVMFFIAny ? 16 : 8;
  }
  SetSize(type, end);
  Builtin("ffi._PyClassRegisterTypeAttrColumns")(type, end);
  return type;
}

Any NewCost() { return CallAttr(Cost::RuntimeTypeIndex(), "__ffi_init__"); }

Any NewTrampoline() { return CallAttr(Cost::RuntimeTypeIndex(), "__ffi_subclass_init__", 3, 0); }

void Override(const char* wanted, const Function& function) {
  refl::GlobalDef().def("ffi.host.FindOverride", [=](const Object*, void* name) {
    return std::strcmp(static_cast<const char*>(name), wanted) == 0 ? function : Function();
  });
}

}  // namespace

TEST(without_a_host_a_trampoline_runs_the_base_class) {
  const Any cost = NewTrampoline();
  EXPECT(cost.type_index() == Cost::RuntimeTypeIndex() && cost.as<Cost>()->Of(2) == 6);
  EXPECT(dynamic_cast<const PyCost*>(cost.as<Cost>()) != nullptr);
  EXPECT(dynamic_cast<const PyCost*>(NewCost().as<Cost>()) == nullptr);
  const Any pass = CallAttr(Pass::RuntimeTypeIndex(), "__ffi_init__");
  EXPECT_ERROR(NotImplementedError, "`test.Pass.run`", pass.as<Pass>()->Run());
  EXPECT(Attr(Cost::RuntimeTypeIndex(), "__ffi_overridable__").cast<bool>());
  EXPECT(Attr(Wide::RuntimeTypeIndex(), "__ffi_overridable__") == nullptr);
}

TEST(a_virtual_call_reaches_the_override_also_in_a_copy) {
  Override("of", Function::FromTyped([](const Cost* self, int64_t n) -> Any {
             return n < 0 ? Any("wrong") : Any(self->rate + n);
           }));
  const Any cost = NewTrampoline();
  EXPECT(cost.as<Cost>()->Of(10) == 13);
  EXPECT(CallAttr(cost.type_index(), "__ffi_shallow_copy__", cost).as<Cost>()->Of(10) == 13);
  EXPECT_ERROR(TypeError, "must return `float`", cost.as<Cost>()->Of(-1));
  cost.cast<Cost*>()->Reset();
  EXPECT(cost.as<Cost>()->rate == 0);
  EXPECT(PyCost(2).Of(10) == 20);
}

TEST(an_override_may_take_and_return_nothing) {
  Override("reset", Function::FromTyped([](Cost* self) { self->rate = 42; }));
  const Any cost = NewTrampoline();
  cost.cast<Cost*>()->Reset();
  EXPECT(cost.as<Cost>()->rate == 42);
}

TEST(a_host_object_starts_zeroed_and_owns_its_fields) {
  const int32_t type = DefineHostType(
      "host.Node", kTVMFFIObject, {{"n", kTVMFFIInt}, {"any", kTVMFFIAny}, {"ref", kTVMFFIObject}});
  {
    const Any blank = CallAttr(type, "__ffi_shallow_copy__", CallAttr(type, "__ffi_new__"));
    EXPECT(refl::FieldGetter("host.Node", "n")(blank.as<Object>()).cast<int>() == 0);
    EXPECT(refl::FieldGetter("host.Node", "ref")(blank.as<Object>()) == nullptr);
    Any node = CallAttr(type, "__ffi_init__", 5, NewCost(), NewCost());
    node = CallAttr(type, "__ffi_shallow_copy__", node);
    EXPECT(live == 2 && refl::FieldGetter("host.Node", "n")(node.as<Object>()).cast<int>() == 5);
    refl::FieldSetter("host.Node", "ref")(node.as<Object>(), nullptr);
    EXPECT(live == 1);
  }
  EXPECT(live == 0);
}

TEST(a_host_type_extends_a_polymorphic_class_through_its_constructor) {
  const int32_t child = DefineHostType("host.Child", Cost::RuntimeTypeIndex(), {{"a", kTVMFFIAny}});
  const int32_t type = DefineHostType("host.Grandchild", child, {{"b", kTVMFFIObject}});
  WeakObjectPtr<Object> weak;
  {
    const Any made = Builtin("ffi._ConstructHostObject")(type, 7);
    EXPECT(made.type_index() == type && made.as<Cost>()->Of(2) == 14);
    EXPECT(refl::FieldGetter("host.Child", "a")(made.as<Object>()) == nullptr);
    refl::FieldSetter("host.Child", "a")(made.as<Object>(), NewCost());
    const Any copy = CallAttr(type, "__ffi_shallow_copy__", made);
    EXPECT(live == 3 && copy.type_index() == type && copy.as<Cost>()->name == Cost().name);
    EXPECT(CallAttr(type, "__ffi_init__", 4, 1, nullptr).as<Cost>()->rate == 4);
    EXPECT_ERROR(TypeError, "overload", Builtin("ffi._ConstructHostObject")(type, "seven"));
    weak = made.cast<ObjectPtr<Object>>();
  }
  EXPECT(live == 0 && weak.expired());
}

TEST(an_ancestor_keeps_its_alignment_and_automatic_constructor) {
  const int32_t type = DefineHostType("host.Wider", Wide::RuntimeTypeIndex(), {{"n", kTVMFFIInt}});
  const Any made = Builtin("ffi._ConstructHostObject")(type, 8);
  EXPECT(made.as<Wide>()->value == 8 && reinterpret_cast<uintptr_t>(made.as<Wide>()) % 64 == 0);
}

TEST(a_long_chain_of_host_objects_is_freed) {
  for (int32_t parent : {int32_t{kTVMFFIObject}, Pass::RuntimeTypeIndex()}) {
    const std::string key = "host.Link" + std::to_string(parent);
    const int32_t type = DefineHostType(key.c_str(), parent, {{"next", kTVMFFIAny}});
    const auto link = Attr(type, "__ffi_init__").cast<Function>();
    Any head = NewCost();
    for (int i = 0; i < 100000; ++i) head = link(head);
    head.reset();
    EXPECT(live == 0);
  }
}

TEST(a_parent_that_cannot_be_extended_says_why) {
  const Function offset = Builtin("ffi._HostFieldsOffset");
  EXPECT_ERROR(TypeError, "final", offset(Sealed::RuntimeTypeIndex()));
  EXPECT_ERROR(TypeError, "trampoline", offset(Abstract::RuntimeTypeIndex()));
  EXPECT_ERROR(TypeError, "built in", offset(int{kTVMFFIArray}));
  const int32_t foreign = NewType("foreign.Stateful", kTVMFFIObject);
  EXPECT_ERROR(TypeError, "size is unknown", offset(foreign));
  SetSize(foreign, 32);
  EXPECT_ERROR(TypeError, "Tether's headers", offset(foreign));
  const int32_t stateless = NewType("foreign.Stateless", kTVMFFIObject);
  SetSize(stateless, 24);
  EXPECT(offset(stateless).cast<int>() == 24);
}

TEST(wrong_arguments_to_the_host_globals_raise) {
  const Function columns = Builtin("ffi._PyClassRegisterTypeAttrColumns");
  for (int64_t index : {int64_t{-5}, int64_t{1}, int64_t{100}, int64_t{1} << 40}) {
    for (const char* name :
         {"ffi._HostFieldsOffset", "ffi._ConstructHostObject", "ffi._RegisterFFIInit"}) {
      EXPECT_ERROR(ValueError, "No object type", Builtin(name)(index));
    }
    EXPECT_ERROR(ValueError, "No object type", columns(index, 24));
  }
  EXPECT_ERROR(ValueError, "host type", columns(int{kTVMFFIArray}, 24));
  EXPECT_ERROR(ValueError, "host type", columns(Abstract::RuntimeTypeIndex(), sizeof(Abstract)));
  EXPECT_ERROR(TypeError, "not a host", Builtin("ffi._ConstructHostObject")(int{kTVMFFIObject}));
  EXPECT_ERROR(TypeError, "type index", Builtin("ffi._ConstructHostObject")());
  for (int64_t offset : {8, 28, 32}) {
    const int32_t type = NewType(("host.Bad" + std::to_string(offset)).c_str(), kTVMFFIObject);
    AddField(type, "field", kTVMFFIAny, offset);
    SetSize(type, 44);
    EXPECT_ERROR(ValueError, "`field`", columns(type, 44));
  }
  const int32_t type = DefineHostType("host.Int", kTVMFFIObject, {{"n", kTVMFFIInt}});
  EXPECT_ERROR(ValueError, "host type", columns(type, 32));
  EXPECT_ERROR(TypeError, "Cannot copy", CallAttr(type, "__ffi_shallow_copy__", NewCost()));
  EXPECT_ERROR(TypeError, "cannot hold", CallAttr(type, "__ffi_init__", 1.5));
  EXPECT_ERROR(ValueError, "null", Setter(kTVMFFIInt)(nullptr, 1));
  EXPECT_ERROR(ValueError, "static type index", Builtin("ffi.MakeFieldGetter")(9));
  EXPECT_ERROR(ValueError, "converter", Builtin("ffi.MakeFieldSetter")(1, 0, 0));
  EXPECT_ERROR(ValueError, "size", CallAttr(Cost::RuntimeTypeIndex(), "__ffi_subclass_new__", -1));
}
