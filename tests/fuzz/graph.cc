// Fuzzes the reader of stored graphs, and then uses whatever it built.
#include <tvm/ffi/extra/dataclass.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/extra/structural_hash.h>
#include <tvm/ffi/reflection/enum_def.h>
#include <tvm/ffi/reflection/registry.h>

#include "fuzz.h"

namespace {

using namespace tvm::ffi;

struct Node : Object {
  int32_t count = 0;
  double weight = 0;
  bool flag = false;
  DLDataType dtype{};
  String name;
  Optional<ObjectRef> next;
  Array<int64_t> numbers;
  Any extra;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("fuzz.Node", Node, Object);
};

struct Colour : EnumObj {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("fuzz.Colour", Colour, EnumObj);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Node>()
      .def_ro("count", &Node::count)
      .def_ro("weight", &Node::weight, reflection::DefaultValue(1.5))
      .def_ro("flag", &Node::flag)
      .def_ro("dtype", &Node::dtype)
      .def_ro("name", &Node::name)
      .def_ro("next", &Node::next, reflection::DefaultValue(nullptr))
      .def_ro("numbers", &Node::numbers)
      .def_ro("extra", &Node::extra);
  reflection::ObjectDef<Colour>(reflection::init(false));
  reflection::EnumDef<Colour>("red");
}

Any Load(const String& text) {
  return Function::GetGlobalRequired("ffi.FromJSONGraphString")(text);
}

String Save(const Any& value) {
  return Function::GetGlobalRequired("ffi.ToJSONGraphString")(value, nullptr).cast<String>();
}

void CompareStructure(const Any& value, const Any& twin) {
  try {
    TVM_FFI_ICHECK(StructuralEqual::Equal(value, twin) ==
                   !StructuralEqual::GetFirstMismatch(value, twin).has_value());
    StructuralHash::Hash(value);
  } catch (const Error& error) {
    // Not every type that can be stored has a structural kind.
    if (error.kind() != "TypeError") throw;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto value = fuzz::Try(Load, data, size);
  if (!value) return 0;
  const String text = Save(*value);
  TVM_FFI_ICHECK(Save(Load(text)) == text);
  CompareStructure(*value, Load(text));
  ReprPrint(*value);
  RecursiveHash(*value);
  RecursiveEq(*value, DeepCopy(*value));
  return 0;
}
