// The mutator object, which every library shares: a table of four entries, the region that the
// rewrite is in, and the default descent.
//
// A value is edited in place only if it and all that lies above it have no other owner. Any other
// node is copied when a child changes. The *remap* records what became of variables and DAG nodes,
// so that all their uses get one replacement.
#ifndef TVM_FFI_DETAILS_MUTATOR_H_
#define TVM_FFI_DETAILS_MUTATOR_H_

#include <tvm/ffi/details/traversal.h>
#include <tvm/ffi/details/unchanged.h>
#include <tvm/ffi/enum.h>

#include <tuple>
#include <unordered_map>
#include <utility>

namespace tvm::ffi {

enum class InplaceMode : int32_t { kDisallow = 0, kAllow = 1 };

// Each returns an owned value, which may be an Error.
/// Unchanged or a replacement.
using FStructuralMutateABI = TVMFFIAny (*)(StructuralMutatorObj* mutator, AnyView value) noexcept;
/// What is recorded, or None.
using FStructuralVarRemapGet = TVMFFIAny (*)(StructuralMutatorObj* mutator, AnyView var) noexcept;
/// None.
using FStructuralVarRemapSet = TVMFFIAny (*)(StructuralMutatorObj* mutator, AnyView var,
                                             AnyView mapped) noexcept;

struct StructuralMutatorVTable {
  FStructuralMutateABI mutate = nullptr;
  /// Gets only a value that has no other owner. It may edit it, and then reports Unchanged.
  FStructuralMutateABI maybe_inplace_mutate = nullptr;
  FStructuralVarRemapGet var_remap_get = nullptr;
  FStructuralVarRemapSet var_remap_set = nullptr;
};

namespace details {

using MutateResult = Expected<UnchangedOr<Any>>;

/// `body` returns Unchanged, a replacement or an Error as an Any, or throws.
template <typename Body>
MutateResult CatchRewrite(AnyView node, Body body) noexcept {  // NOLINT(bugprone-exception-escape)
  Expected<Any> result = Leaving(node, CatchExpected<Any>(body));
  return ExpectedUnsafe::FromAny<UnchangedOr<Any>>(ExpectedUnsafe::GetData(result));
}

TVM_FFI_INLINE bool IsUniqueObject(AnyView value) {
  const auto* object = value.as<Object>();
  return object != nullptr && object->unique();
}

/// The hook that rewrites the children of a value of that type, or None.
TVM_FFI_LOCAL inline AnyView FindMutateHook(int32_t type, bool in_place) {
  static const reflection::TypeAttrColumn copying(type_attr::kStructuralMutate);
  static const reflection::TypeAttrColumn editing(type_attr::kStructuralMaybeInplaceMutate);
  return in_place && editing[type] != nullptr ? editing[type] : copying[type];
}

/// The function that copies `object`, so that the copy's fields can be replaced.
TVM_FFI_LOCAL inline AnyView CopierForRewrite(AnyView object) {
  static const reflection::TypeAttrColumn copiers(type_attr::kShallowCopy);
  const AnyView copier = copiers[object.type_index()];
  if (copier.type_index() == kTVMFFIFunction) return copier;
  throw ErrorOfKind("TypeError",
                    {"Cannot rewrite a `", object.GetTypeKey(),
                     "`: its type has neither `__s_mutate__` nor `__ffi_shallow_copy__`"});
}

TVM_FFI_LOCAL inline Any CopyForRewrite(AnyView object) {
  Any copy = CopierForRewrite(object).cast<Function>()(object);
  if (copy.type_index() == object.type_index() && !object.same_as(copy)) return copy;
  throw ErrorOfKind("TypeError", {"The `__ffi_shallow_copy__` of `", object.GetTypeKey(),
                                  "` must return a new object of that type"});
}

}  // namespace details

class StructuralMutatorObj : public Object {
 public:
  // An engine's parent may shadow these: see extra/structural_mutate.h.
  using MutatorObjType = StructuralMutatorObj;
  using StateTupleType = std::tuple<>;
  StateTupleType StateTuple() const noexcept { return {}; }

  /// With kAllow, the caller says that nothing else owns what holds `value`.
  UnchangedOr<Any> Mutate(AnyView value, InplaceMode mode = InplaceMode::kDisallow) {
    return MutateExpected(value, mode).value();
  }

  Expected<UnchangedOr<Any>> MutateExpected(AnyView value,
                                            InplaceMode mode = InplaceMode::kDisallow) noexcept {
    if (details::IsOutOfStack(value)) return details::MoveFromSafeCallRaised();
    const bool in_place = mode == InplaceMode::kAllow && details::IsUniqueObject(value);
    const FStructuralMutateABI entry = in_place ? vtable_->maybe_inplace_mutate : vtable_->mutate;
    return details::ExpectedUnsafe::MoveFromTVMFFIAny<UnchangedOr<Any>>(entry(this, value));
  }

  /// Rewrites the children of `value`: through its type's hook, or else each field that is not
  /// ignored. With kAllow, the caller says that `value` itself has no other owner.
  Expected<UnchangedOr<Any>> DefaultMutateExpected(
      AnyView value, InplaceMode mode = InplaceMode::kDisallow) noexcept {
    return details::CatchRewrite(value, [&]() -> Any {
      Any result;
      if (RewriteWithoutFields(value, mode == InplaceMode::kAllow, &result)) return result;
      result = RewriteFields(value);
      if (result.type_index() != kTVMFFIError) RecordInRemap(value, result);
      return result;
    });
  }

  /// None if nothing is recorded. What is recorded may be Unchanged.
  Expected<Any> VarRemapGetExpected(AnyView var) noexcept {
    return details::ExpectedUnsafe::MoveFromTVMFFIAny<Any>(vtable_->var_remap_get(this, var));
  }
  Expected<void> VarRemapSetExpected(AnyView var, AnyView mapped) noexcept {
    return details::ExpectedUnsafe::MoveFromTVMFFIAny<void>(
        vtable_->var_remap_set(this, var, mapped));
  }

  TVMFFIDefRegionKind def_region_kind() const { return def_region_mode_; }

  /// Runs `body` in that region, unless the rewrite is in a pattern.
  template <typename Body>
  auto WithDefRegionKind(TVMFFIDefRegionKind kind, Body&& body) {
    const details::RegionScope scope(&def_region_mode_, kind);
    return std::forward<Body>(body)();
  }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.StructuralMutator", StructuralMutatorObj, Object);

 protected:
  explicit StructuralMutatorObj(const StructuralMutatorVTable* vtable) : vtable_(vtable) {}

  /// The default descent as far as the fields. Returns false if they are to be rewritten.
  bool RewriteWithoutFields(AnyView value, bool in_place, Any* result) {
    const int32_t type = value.type_index();
    if (const AnyView hook = details::FindMutateHook(type, in_place); hook != nullptr) {
      *result = hook.cast<FStructuralMutate>().CallExpected(this, value);
      return true;
    }
    // A changed copy of an enum's member would be no member.
    if (type < kTVMFFIStaticObjectBegin || details::IsObjectInstance<EnumObj>(type)) {
      *result = value;
      return true;
    }
    const int32_t kind = details::StructuralKindOf(type);
    if (kind == kTVMFFISEqHashKindFreeVar || kind == kTVMFFISEqHashKindDAGNode) {
      *result = VarRemapGetExpected(value);
      if (*result != nullptr) return true;
      if (kind == kTVMFFISEqHashKindFreeVar && def_region_mode_ == kTVMFFIDefRegionKindNone) {
        *result = Unchanged();
        return true;
      }
    }
    details::CopierForRewrite(value);
    return false;
  }

  /// What follows the fields, in the region that the object is in.
  void RecordInRemap(AnyView object, AnyView result) {
    const int32_t kind = details::StructuralKindOf(object.type_index());
    const bool binds =
        result.type_index() != kTVMFFIUnchanged || def_region_mode_ == kTVMFFIDefRegionKindPattern;
    if (kind == kTVMFFISEqHashKindDAGNode || (kind == kTVMFFISEqHashKindFreeVar && binds)) {
      VarRemapSetExpected(object, result).value();
    }
  }

  const StructuralMutatorVTable* vtable_;
  TVMFFIDefRegionKind def_region_mode_ = kTVMFFIDefRegionKindNone;

 private:
  Any RewriteFields(AnyView object) {
    Any result = Unchanged();
    details::ForEachStructuralField(object, &def_region_mode_,
                                    [&](const TVMFFIFieldInfo* field, const Any& child) {
                                      Any fresh = MutateExpected(child);
                                      if (fresh.type_index() == kTVMFFIError) {
                                        result = std::move(fresh);
                                        return true;
                                      }
                                      if (details::IsUnchanged(fresh, child)) return false;
                                      if (result.type_index() == kTVMFFIUnchanged)
                                        result = details::CopyForRewrite(object);
                                      const reflection::FieldSetter set(field);
                                      set(result.as<Object>(), fresh);
                                      return false;
                                    });
    return result;
  }
};

class StructuralMutator : public ObjectRef {
 public:
  explicit StructuralMutator(ObjectPtr<StructuralMutatorObj> mutator)
      : ObjectRef(std::move(mutator)) {}

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(StructuralMutator, ObjectRef, StructuralMutatorObj);
};

namespace details {

/// Adds the remap to a mutator. It goes by address, so it keeps its keys alive.
template <typename Parent>
class WithRemap : public Parent {
 public:
  explicit WithRemap(const StructuralMutatorVTable* vtable) : Parent(vtable) {}

  /// The table of a subclass that has `Any Run(AnyView value, bool in_place)`.
  template <typename Engine>
  static const StructuralMutatorVTable* TableOf() {
    static constexpr StructuralMutatorVTable kTable{Enter<Engine, false>, Enter<Engine, true>, Get,
                                                    Set};
    return &kTable;
  }

 private:
  template <typename Engine, bool kInPlace>
  static TVMFFIAny Enter(StructuralMutatorObj* self, AnyView value) noexcept {
    return ExpectedUnsafe::MoveToTVMFFIAny(
        CatchRewrite(value, [&] { return static_cast<Engine*>(self)->Run(value, kInPlace); }));
  }

  static TVMFFIAny Get(StructuralMutatorObj* self, AnyView var) noexcept {
    return ExpectedUnsafe::MoveToTVMFFIAny(CatchExpected<Any>([&] {
      const auto& remap = static_cast<WithRemap*>(self)->remap_;
      const auto found = remap.find(var.cast<const Object*>());
      return found != remap.end() ? found->second.mapped : Any();
    }));
  }

  static TVMFFIAny Set(StructuralMutatorObj* self, AnyView var, AnyView mapped) noexcept {
    return ExpectedUnsafe::MoveToTVMFFIAny(CatchExpected<void>([&] {
      Record record{var, mapped};
      std::swap(static_cast<WithRemap*>(self)->remap_[var.cast<const Object*>()], record);
    }));
  }

  struct Record {
    Any var, mapped;
  };

  std::unordered_map<const Object*, Record> remap_;
};

}  // namespace details

using StructuralMapEngineBase = details::WithRemap<StructuralMutatorObj>;

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_MUTATOR_H_
