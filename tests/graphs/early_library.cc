// A library written for 0.1.13: raw key hooks that return plain results, and a visitor of its own
// that counts on meeting keys.
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/reflection/registry.h>

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

namespace {

struct Id : Object {
  int64_t number = 0;
  TVM_FFI_DECLARE_OBJECT_INFO("early.Id", Id, Object);
};

// Only its hash hook is raw.
struct MixedId : Id {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("early.MixedId", MixedId, Id);
};

int64_t HashId(const Any& key) {
  TVM_FFI_CHECK_GE(key.as<Id>()->number, 0, KeyError) << "no hash";
  return key.as<Id>()->number;
}

bool IdsEqual(const Any& a, const Any& b) { return a.as<Id>()->number == b.as<Id>()->number; }

class Walker : public StructuralVisitorObj {
 public:
  explicit Walker(Function on_int) : StructuralVisitorObj(&kTable), on_int_(std::move(on_int)) {}
  Array<Any> met;

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape)
  static TVMFFIAny Enter(StructuralVisitorObj* visitor, AnyView value) noexcept {
    auto* self = static_cast<Walker*>(visitor);
    if (value.type_index() == kTVMFFIInt) {
      auto result = self->on_int_.CallExpected(value);
      if (result.is_err()) return details::ExpectedUnsafe::MoveToTVMFFIAny(std::move(result));
      self->met.push_back(result.value());
    }
    TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN_WITH_ERROR_CONTEXT(self->DefaultVisitExpected(value), value);
    return AnyView().CopyToTVMFFIAny();
  }
  static constexpr StructuralVisitorVTable kTable{Enter};

  Function on_int_;
};

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace attr = refl::type_attr;
  refl::ObjectDef<Id>().def_ro("number", &Id::number);
  refl::ObjectDef<MixedId>();
  refl::TypeAttrDef<Id>()
      .attr(attr::kAnyHash, reinterpret_cast<void*>(HashId))
      .attr(attr::kAnyEqual, reinterpret_cast<void*>(IdsEqual));
  refl::TypeAttrDef<MixedId>()
      .attr(attr::kAnyHash, reinterpret_cast<void*>(HashId))
      .def(attr::kAnyEqual, IdsEqual);
  refl::GlobalDef()
      .def("early.hash", [](const Any& key) { return static_cast<int64_t>(AnyHash()(key)); })
      .def("early.look_up", [](const Map<Any, Any>& map, const Any& key) { return map.at(key); })
      .def("early.walk", [](const Any& root, const Function& on_int) {
        const auto walker = make_object<Walker>(on_int);
        walker->Visit(root);
        return walker->met;
      });
}

}  // namespace
