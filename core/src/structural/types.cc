// Registers access paths and structural keys, whose code is inline in their headers, and makes
// opaque objects keys.
#include <tvm/ffi/extra/structural_key.h>
#include <tvm/ffi/reflection/access_path.h>

#include "runtime/builtin.h"
#include "structural/plan.h"

namespace tvm::ffi::graph {
namespace {

using reflection::AccessKind;
using reflection::AccessPath;
using reflection::AccessPathObj;
using reflection::AccessStep;
using reflection::AccessStepObj;
using Print = TypedFunction<String(AnyView)>;

String StepText(const AccessStep& step, const Print& print) {
  if (step->kind == AccessKind::kAttr) {
    if (const auto name = step->key.as<String>()) return "." + *name;
  }
  const String key = print(step->key);
  return step->kind >= AccessKind::kAttrMissing ? "[<missing:" + key + ">]" : "[" + key + "]";
}

String PathText(const AccessPath& path, const Print& print) {
  std::string text = "<root>";
  for (const AccessStep& step : path->ToSteps()) text += std::string(StepText(step, print));
  return text;
}

/// Registers the methods that extend a path by one kind of step, and by its missing form.
template <typename Key>
void DefExtenders(reflection::ObjectDef<AccessPathObj>* def, const std::string& name,
                  AccessPath (AccessPathObj::*present)(Key) const,
                  AccessPath (AccessPathObj::*missing)(Key) const) {
  def->def(name.c_str(), present).def((name + "_missing").c_str(), missing);
}

void RegisterAccessPath() {
  reflection::ObjectDef<AccessStepObj>()
      .def_ro("kind", &AccessStepObj::kind)
      .def_ro("key", &AccessStepObj::key)
      .def_type_attr(reflection::type_attr::kRepr, StepText);
  reflection::ObjectDef<AccessPathObj> path;
  path.def_ro("parent", &AccessPathObj::parent)
      .def_ro("step", &AccessPathObj::step)
      .def_ro("depth", &AccessPathObj::depth)
      .def_static("_root", AccessPath::Root)
      .def("_extend", &AccessPathObj::Extend)
      .def("_is_prefix_of", &AccessPathObj::IsPrefixOf)
      .def("_to_steps", &AccessPathObj::ToSteps)
      .def("_path_equal", &AccessPathObj::PathEqual)
      .def_type_attr(reflection::type_attr::kRepr, PathText);
  DefExtenders(&path, "_attr", &AccessPathObj::Attr, &AccessPathObj::AttrMissing);
  DefExtenders(&path, "_array_item", &AccessPathObj::ArrayItem, &AccessPathObj::ArrayItemMissing);
  DefExtenders(&path, "_map_item", &AccessPathObj::MapItem, &AccessPathObj::MapItemMissing);
}

int64_t KeyHash(const StructuralKey& key) { return key->hash_i64; }

bool KeysEqual(const StructuralKey& lhs, const StructuralKey& rhs) { return lhs == rhs; }

void RegisterStructuralKey() {
  reflection::ObjectDef<StructuralKeyObj>()
      .def(reflection::init<Any>())
      .def_ro("key", &StructuralKeyObj::key)
      .def_ro("hash_i64", &StructuralKeyObj::hash_i64)
      .def_type_attr(reflection::type_attr::kAnyHash, KeyHash)
      .def_type_attr(reflection::type_attr::kAnyEqual, KeysEqual);
  details::DefBuiltin("ffi.StructuralKey", [](Any key) { return StructuralKey(std::move(key)); });
  details::DefBuiltin("ffi.StructuralKeyEqual", KeysEqual);
}

int64_t OpaqueHash(const Any& key) { return static_cast<int64_t>(Identity(key)); }
bool OpaquesEqual(const Any& lhs, const Any& rhs) { return Identity(lhs) == Identity(rhs); }

}  // namespace

void RefreshCachedHash(const Any& object) {
  // A free variable hashes to its address, which a copy does not keep.
  if (object.type_index() != StructuralKeyObj::RuntimeTypeIndex()) return;
  auto* key = As<StructuralKeyObj>(object);
  key->hash_i64 = static_cast<int64_t>(StructuralHash::Hash(key->key));
}

TVM_FFI_STATIC_INIT_BLOCK() {
  RegisterAccessPath();
  RegisterStructuralKey();
  details::SetTypeAttr(kTVMFFIOpaquePyObject, reflection::type_attr::kAnyHash,
                       Function::FromTyped(OpaqueHash));
  details::SetTypeAttr(kTVMFFIOpaquePyObject, reflection::type_attr::kAnyEqual,
                       Function::FromTyped(OpaquesEqual));
}

}  // namespace tvm::ffi::graph
