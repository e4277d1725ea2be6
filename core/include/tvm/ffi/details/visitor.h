// The visitor object, which every library shares: a table with one entry, the region that the visit
// is in, and the default descent.
#ifndef TVM_FFI_DETAILS_VISITOR_H_
#define TVM_FFI_DETAILS_VISITOR_H_

#include <tvm/ffi/details/traversal.h>

#include <tuple>
#include <utility>

// Whether StructuralWalk and subclasses of StructuralVisitorObj meet the keys of a Map or a Dict as
// well as the values. Define it as 0 for the behaviour of the reference from 0.1.14 on.
#ifndef TVM_FFI_WALK_MAP_KEYS
#define TVM_FFI_WALK_MAP_KEYS 1
#endif

namespace tvm::ffi {

class VisitInterruptObj : public Object {
 public:
  Any value;

  VisitInterruptObj() = default;
  explicit VisitInterruptObj(Any value) : value(std::move(value)) {}

  static constexpr int32_t _type_index = kTVMFFIVisitInterrupt;
  static constexpr bool _type_final = true;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIVisitInterrupt, VisitInterruptObj,
                                     Object);
};

/// Ends a visit, and becomes its result.
class VisitInterrupt : public ObjectRef {
 public:
  VisitInterrupt() : VisitInterrupt(Any()) {}
  explicit VisitInterrupt(Any value)
      : ObjectRef(make_object<VisitInterruptObj>(std::move(value))) {}

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(VisitInterrupt, ObjectRef, VisitInterruptObj);
};

/// Returns an owned value: None to go on, a VisitInterrupt to stop, or an Error.
using FStructuralVisitABI = TVMFFIAny (*)(StructuralVisitorObj* visitor, AnyView value) noexcept;
using FStructuralVisit = FStructuralVisitABI;

struct StructuralVisitorVTable {
  FStructuralVisitABI visit = nullptr;
};

namespace details {

using VisitResult = Expected<Optional<VisitInterrupt>>;

template <typename Body>
VisitResult CatchVisit(AnyView node, Body body) noexcept {  // NOLINT(bugprone-exception-escape)
  return Leaving(node, CatchExpected<Optional<VisitInterrupt>>(body));
}

/// Tells the core's hook for maps what the visitors with this table want. The first word counts.
TVM_FFI_LOCAL inline const StructuralVisitorVTable* DeclareVisitor(
    const StructuralVisitorVTable* table, bool meets_keys) {
  static const StructuralVisitorVTable* latest = nullptr;
  if (__atomic_load_n(&latest, __ATOMIC_ACQUIRE) == table) return table;
  TVMFFIAny args[2];
  SetPointer(&args[0], kTVMFFIOpaquePtr, table);
  SetValue(&args[1], kTVMFFIBool, meets_keys ? 1 : 0);
  CallCoreIfItCan("ffi._DeclareVisitor", args, 2);
  __atomic_store_n(&latest, table, __ATOMIC_RELEASE);
  return table;
}

}  // namespace details

class StructuralVisitorObj : public Object {
 public:
  // An engine's parent may shadow these: see extra/structural_visit.h.
  using VisitorObjType = StructuralVisitorObj;
  using StateTupleType = std::tuple<>;
  StateTupleType StateTuple() const noexcept { return {}; }

  /// A visitor that only descends.
  StructuralVisitorObj() : StructuralVisitorObj(&kDescend) {}

  Optional<VisitInterrupt> Visit(AnyView value) { return VisitExpected(value).value(); }

  Expected<Optional<VisitInterrupt>> VisitExpected(AnyView value) noexcept {
    if (details::IsOutOfStack(value)) return details::MoveFromSafeCallRaised();
    return Adopt(vtable_->visit(this, value));
  }

  /// Visits the children of `value`: through its type's `__s_visit__`, or else each field that is
  /// not ignored.
  Expected<Optional<VisitInterrupt>> DefaultVisitExpected(AnyView value) noexcept {
    return details::CatchVisit(value, [&] { return VisitChildren(value); });
  }

  TVMFFIDefRegionKind def_region_kind() const { return def_region_mode_; }

  /// Runs `body` in that region, unless the visit is in a pattern.
  template <typename Body>
  auto WithDefRegionKind(TVMFFIDefRegionKind kind, Body&& body) {
    const details::RegionScope scope(&def_region_mode_, kind);
    return std::forward<Body>(body)();
  }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.StructuralVisitor", StructuralVisitorObj, Object);

 protected:
  TVM_FFI_INLINE explicit StructuralVisitorObj(const StructuralVisitorVTable* vtable)
      : vtable_(details::DeclareVisitor(vtable, TVM_FFI_WALK_MAP_KEYS)) {}

  const StructuralVisitorVTable* vtable_;
  TVMFFIDefRegionKind def_region_mode_ = kTVMFFIDefRegionKindNone;

 private:
  static details::VisitResult Adopt(TVMFFIAny result) noexcept {
    return details::ExpectedUnsafe::MoveFromTVMFFIAny<Optional<VisitInterrupt>>(result);
  }

  static TVMFFIAny Descend(StructuralVisitorObj* self, AnyView value) noexcept {
    return details::ExpectedUnsafe::MoveToTVMFFIAny(self->DefaultVisitExpected(value));
  }

  static constexpr StructuralVisitorVTable kDescend{Descend};

  details::VisitResult VisitChildren(AnyView value) {
    static const reflection::TypeAttrColumn hooks(type_attr::kStructuralVisit);
    const AnyView hook = hooks[value.type_index()];
    if (hook != nullptr) return hook.cast<StructuralVisitHook>().CallExpected(this, value);
    details::VisitResult result = Adopt({});
    if (value.type_index() < kTVMFFIStaticObjectBegin) return result;
    details::ForEachStructuralField(value, &def_region_mode_,
                                    [&](const TVMFFIFieldInfo*, const Any& child) {
                                      result = VisitExpected(child);
                                      return result.type_index() != kTVMFFINone;
                                    });
    return result;
  }
};

class StructuralVisitor : public ObjectRef {
 public:
  StructuralVisitor() : ObjectRef(make_object<StructuralVisitorObj>()) {}
  explicit StructuralVisitor(ObjectPtr<StructuralVisitorObj> visitor)
      : ObjectRef(std::move(visitor)) {}

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(StructuralVisitor, ObjectRef, StructuralVisitorObj);
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_VISITOR_H_
