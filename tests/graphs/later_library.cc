// A library written for 0.1.16: raw key hooks that return values, hooks that rewrite, the inline
// drivers and BigInt. It compiles against our headers and the reference's, under the name FAMILY.
#define TVM_FFI_WALK_MAP_KEYS 0
#include <tvm/ffi/big_int.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/structural_mutate.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/reflection/registry.h>

#include <sstream>
#include <utility>

#ifdef WITH_REFERENCE_HEADERS
#define FAMILY "theirs."
#else
#define FAMILY "ours."
#endif

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

namespace {

struct Id : Object {
  int64_t number = 0;
  TVM_FFI_DECLARE_OBJECT_INFO(FAMILY "Id", Id, Object);
};

// Only its hash hook is raw.
struct MixedId : Id {
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(FAMILY "MixedId", MixedId, Id);
};

Expected<int64_t> HashId(const Any& key) noexcept {  // NOLINT(bugprone-exception-escape)
  TVM_FFI_RET_CHECK_GE(key.as<Id>()->number, 0, KeyError) << "no hash";
  return key.as<Id>()->number;
}

bool IdsEqual(const Any& a, const Any& b) { return a.as<Id>()->number == b.as<Id>()->number; }

// Its hooks reach `child`, which is no reflected field.
struct Box : Object {
  explicit Box(Any child) : child(std::move(child)) {}
  Any child;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL(FAMILY "Box", Box, Object);
};

// NOLINTBEGIN(bugprone-exception-escape)
Expected<Optional<VisitInterrupt>> VisitBox(StructuralVisitorObj* visitor, AnyView box) noexcept {
  TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN(visitor->VisitExpected(box.as<Box>()->child));
  return std::nullopt;
}

template <InplaceMode kMode>
Expected<UnchangedOr<Any>> MutateBox(StructuralMutatorObj* mutator, AnyView value) noexcept {
  auto* box = const_cast<Box*>(value.as<Box>());
  TVM_FFI_S_MUTATE_ASSIGN_OR_RETURN(UnchangedOr<Any>, child,
                                    mutator->MutateExpected(box->child, kMode));
  if (child.UnchangedOrSameAs(box->child)) return Unchanged();
  if (kMode == InplaceMode::kDisallow)
    return ObjectRef(make_object<Box>(std::move(child).ValueUnchecked()));
  box->child = std::move(child).ValueUnchecked();
  return Unchanged();
}
// NOLINTEND(bugprone-exception-escape)

Array<Any> Walk(const Any& root, const Function& on_int) {
  Array<Any> met;
  StructuralWalk<WalkOrder::kPostOrder>(root, [&](int64_t number) -> Expected<WalkResult> {
    met.push_back(on_int(number));
    return WalkResult::Advance();
  });
  return met;
}

// The integers that are not under a Box.
int64_t Sum(const Any& root) {
  using Result = Optional<VisitInterrupt>;
  int64_t sum = 0;
  StructuralVisit(
      root, [](const Box*, StructuralVisitorObj*) -> Result { return std::nullopt; },
      [&](int64_t number, StructuralVisitorObj*) -> Result { return sum += number, std::nullopt; });
  return sum;
}

Any MapInts(Any root, const Function& on_int) {
  return StructuralMap<WalkOrder::kPostOrder>(std::move(root),
                                              [&](int64_t n) { return on_int(n); });
}

Any MutateAll(Any root, const Function& on_int) {
  return StructuralMutate(
      std::move(root),
      [&](AnyView value, StructuralMutatorObj* mutator, InplaceMode mode) -> Expected<Any> {
        if (value.type_index() == kTVMFFIInt) return on_int(value);
        return mutator->DefaultMutateExpected(value, mode);
      });
}

Array<Any> Calculate(const BigInt& a, const BigInt& b, int64_t shift) {
  std::stringstream text;
  text << a;
  BigInt read;
  text >> read;
  Array<Any> results = {a + b,
                        a - b,
                        a * b,
                        a & b,
                        a | b,
                        a ^ b,
                        -a,
                        ~a,
                        a << shift,
                        a >> shift,
                        a < b,
                        a == b,
                        String(text.str()),
                        read};
  if (b) results.push_back(Array<BigInt>{a / b, a % b, floordiv(a, b), floormod(a, b)});
  return results;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Id>().def_ro("number", &Id::number);
  refl::ObjectDef<MixedId>();
  refl::ObjectDef<Box>().def(refl::init<Any>()).def("get", [](const Box* box) {
    return box->child;
  });
  refl::TypeAttrDef<Id>()
      .native_fn_attr<HashId>(type_attr::kAnyHash)
      .native_fn_attr<IdsEqual>(type_attr::kAnyEqual);
  refl::TypeAttrDef<MixedId>()
      .native_fn_attr<HashId>(type_attr::kAnyHash)
      .def(type_attr::kAnyEqual.name, IdsEqual);
  refl::TypeAttrDef<Box>()
      .native_fn_attr<VisitBox>(type_attr::kStructuralVisit)
      .native_fn_attr<MutateBox<InplaceMode::kDisallow>>(type_attr::kStructuralMutate)
      .native_fn_attr<MutateBox<InplaceMode::kAllow>>(type_attr::kStructuralMaybeInplaceMutate);
  refl::GlobalDef()
      .def(FAMILY "hash", [](const Any& key) { return static_cast<int64_t>(AnyHash()(key)); })
      .def(FAMILY "look_up", [](const Map<Any, Any>& map, const Any& key) { return map.at(key); })
      .def(FAMILY "walk", Walk)
      .def(FAMILY "sum", Sum)
      .def(FAMILY "map", MapInts)
      .def(FAMILY "mutate", MutateAll)
      .def(FAMILY "calculate", Calculate)
      .def(FAMILY "to_float", [](const BigInt& a) { return static_cast<double>(a); })
      .def(FAMILY "from_float", [](double a) { return BigInt(a); });
}

}  // namespace
