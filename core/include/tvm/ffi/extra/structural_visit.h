// Visits the values of a graph depth first, once for each path that leads to them.
//
// StructuralWalk hands its callbacks to the core, which keeps its own stack and so takes any depth.
// A subclass of StructuralVisitorObj steers the descent itself, and therefore recurses; where the
// core can tell that the thread's stack is running out, it gets a RecursionError.
#ifndef TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_
#define TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_

#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/expected.h>
#include <tvm/ffi/extra/visit_error_context.h>

#include <tuple>
#include <type_traits>
#include <utility>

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

class StructuralVisitorObj;

/// Returns an owned value: None to go on, a VisitInterrupt to stop, or an Error.
using FStructuralVisit = TVMFFIAny (*)(StructuralVisitorObj* visitor, AnyView value) noexcept;

struct StructuralVisitorVTable {
  FStructuralVisit visit = nullptr;
};

namespace details {

using VisitResult = Expected<Optional<VisitInterrupt>>;

/// What `body` returns or throws, in the form of an FStructuralVisit's result.
template <typename Body>
TVMFFIAny CatchVisit(Body body) noexcept {
  Any result;
  const int status = [&] {
    TVM_FFI_SAFE_CALL_BEGIN();
    result = body();
    TVM_FFI_SAFE_CALL_END();
  }();
  return AnyUnsafe::MoveAnyToTVMFFIAny(status == 0 ? std::move(result) : MoveFromSafeCallRaised());
}

/// A non-recursive region binds a variable, but not the variables in its fields.
inline TVMFFIDefRegionKind RegionOfFields(int32_t kind, TVMFFIDefRegionKind region) {
  const bool ends = kind == kTVMFFISEqHashKindFreeVar && region == kTVMFFIDefRegionKindNonRecursive;
  return ends ? kTVMFFIDefRegionKindNone : region;
}

inline TVMFFIDefRegionKind RegionOfField(const TVMFFIFieldInfo& field, TVMFFIDefRegionKind outer) {
  if (field.flags & kTVMFFIFieldFlagBitMaskSEqHashDefNonRecursive) {
    return kTVMFFIDefRegionKindNonRecursive;
  }
  const bool defines = (field.flags & kTVMFFIFieldFlagBitMaskSEqHashDefRecursive) != 0;
  return defines ? kTVMFFIDefRegionKindRecursive : outer;
}

}  // namespace details

class StructuralVisitorObj : public Object {
 public:
  /// A visitor that only descends.
  StructuralVisitorObj() : StructuralVisitorObj(&kDescend) {}

  Optional<VisitInterrupt> Visit(AnyView value) { return VisitExpected(value).value(); }

  Expected<Optional<VisitInterrupt>> VisitExpected(AnyView value) noexcept {
    return Adopt(vtable_->visit(this, value));
  }

  /// Visits the children of `value`: through its type's `__s_visit__`, or else each field that is
  /// not ignored.
  Expected<Optional<VisitInterrupt>> DefaultVisitExpected(AnyView value) noexcept {
    return Adopt(Descend(this, value));
  }

  TVMFFIDefRegionKind def_region_kind() const { return def_region_mode_; }

  template <typename Body>
  auto WithDefRegionKind(TVMFFIDefRegionKind kind, Body&& body) {
    const auto restore = [outer = std::exchange(def_region_mode_, kind)](
                             TVMFFIDefRegionKind* mode) { *mode = outer; };
    const std::unique_ptr<TVMFFIDefRegionKind, decltype(restore)> scope(&def_region_mode_, restore);
    return std::forward<Body>(body)();
  }

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.StructuralVisitor", StructuralVisitorObj, Object);

 protected:
  explicit StructuralVisitorObj(const StructuralVisitorVTable* vtable) : vtable_(vtable) {}

  const StructuralVisitorVTable* vtable_;
  TVMFFIDefRegionKind def_region_mode_ = kTVMFFIDefRegionKindNone;

 private:
  static details::VisitResult Adopt(TVMFFIAny result) noexcept {
    return details::ExpectedUnsafe::MoveFromTVMFFIAny<Optional<VisitInterrupt>>(result);
  }

  static TVMFFIAny Descend(StructuralVisitorObj* self, AnyView value) noexcept {
    return details::CatchVisit([&] { return self->VisitChildren(value); });
  }

  static constexpr StructuralVisitorVTable kDescend{Descend};

  details::VisitResult VisitChildren(AnyView value) {
    static const reflection::TypeAttrColumn hooks(reflection::type_attr::kStructuralVisit);
    static const auto& check_stack = *new auto(Function::GetGlobal("ffi.CheckStack"));
    const AnyView hook = hooks[value.type_index()];
    if (hook == nullptr && value.type_index() < kTVMFFIStaticObjectBegin) return Adopt({});
    if (check_stack) (*check_stack)();
    if (hook == nullptr) return VisitFields(value.cast<const Object*>());
    if (hook.type_index() == kTVMFFIOpaquePtr) {
      return Adopt(reinterpret_cast<FStructuralVisit>(hook.cast<void*>())(this, value));
    }
    return hook.cast<Function>()(this, value).cast<details::VisitResult>();
  }

  details::VisitResult VisitFields(const Object* object) {
    const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(object->type_index());
    const int32_t kind = type->metadata != nullptr ? type->metadata->structural_eq_hash_kind : 0;
    const TVMFFIDefRegionKind inner = details::RegionOfFields(kind, def_region_mode_);
    details::VisitResult result = Adopt({});
    reflection::ForEachFieldInfoWithEarlyStop(type, [&](const TVMFFIFieldInfo* field) {
      if (field->flags & kTVMFFIFieldFlagBitMaskSEqHashIgnore) return false;
      const Any child = reflection::FieldGetter(field)(object);
      result = WithDefRegionKind(details::RegionOfField(*field, inner),
                                 [&] { return VisitExpected(child); });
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

enum class WalkOrder : int32_t { kPreOrder = 0, kPostOrder = 1 };

/// What a walk's callback wants next.
class WalkResult : public Variant<VisitInterrupt, int32_t> {
 public:
  using Storage = Variant<VisitInterrupt, int32_t>;
  static constexpr int32_t kAdvanceTag = 0;
  static constexpr int32_t kSkipTag = 1;

  explicit WalkResult(Storage choice) : Storage(std::move(choice)) {}

  static WalkResult Advance() { return WalkResult(kAdvanceTag); }
  /// Leaves out the children. In post-order they have been visited already.
  static WalkResult Skip() { return WalkResult(kSkipTag); }
  static WalkResult Interrupt(VisitInterrupt interrupt = {}) {
    return WalkResult(std::move(interrupt));
  }
};

template <>
struct TypeTraits<WalkResult> : TypeTraits<WalkResult::Storage> {
  using Stored = TypeTraits<WalkResult::Storage>;

  static WalkResult CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return WalkResult(Stored::CopyFromAnyViewAfterCheck(source));
  }
  static WalkResult MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return WalkResult(Stored::MoveFromAnyAfterCheck(source));
  }
  static std::optional<WalkResult> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFINone) return WalkResult::Advance();
    auto choice = Stored::TryCastFromAnyView(source);
    return choice ? std::optional(WalkResult(*std::move(choice))) : std::nullopt;
  }
  static std::string TypeStr() { return "WalkResult"; }
};

namespace details {

/// Calls `callback` and returns true if its first parameter's type is that of `value`.
template <typename Callback>
bool TryWalkCallback(Callback& callback, AnyView value, TVMFFIDefRegionKind region, Any* result) {
  using Info = FunctionInfo<Callback>;
  using Parameter = std::decay_t<std::tuple_element_t<0, typename Info::ArgType>>;
  const auto call = [&](Parameter&& argument) {
    if constexpr (Info::num_args == 2) {
      *result = callback(std::move(argument), region);
    } else {
      *result = callback(std::move(argument));
    }
    return true;
  };
  if constexpr (std::is_same_v<Parameter, AnyView> || std::is_same_v<Parameter, Any>) {
    return call(Parameter(value));
  } else {
    std::optional<Parameter> argument = value.as<Parameter>();
    return argument.has_value() && call(*std::move(argument));
  }
}

}  // namespace details

/// For each value but None, runs the first callback whose parameter has exactly that value's type
/// or a base of it. A callback may take a TVMFFIDefRegionKind second, and returns a WalkResult or
/// an Expected of one.
template <WalkOrder kOrder, typename... Callbacks>
Optional<VisitInterrupt> StructuralWalk(AnyView root, Callbacks&&... callbacks) {
  using Entry = Tuple<int32_t, Function>;
  // By value, since a hook can keep the visitor, and with it this function, beyond the walk.
  auto kept = std::make_shared<std::tuple<std::decay_t<Callbacks>...>>(
      std::forward<Callbacks>(callbacks)...);
  const Function dispatch = Function::FromTyped([kept](AnyView value, TVMFFIDefRegionKind region) {
    Any result = WalkResult::kAdvanceTag;
    std::apply(
        [&](auto&... each) { (details::TryWalkCallback(each, value, region, &result) || ...); },
        *kept);
    return result;
  });
  const Array<Entry> all = {Entry(int32_t{kTVMFFIAny}, dispatch)};
  const Any interrupt =
      TVM_FFI_CORE_FUNCTION_("ffi.StructuralWalk")(root, Array<Entry>(), all, kOrder);
  return interrupt.cast<Optional<VisitInterrupt>>();
}

/// Returns the error that StructuralWalk would throw.
template <WalkOrder kOrder, typename... Callbacks>
Expected<Optional<VisitInterrupt>> StructuralWalkExpected(AnyView root,
                                                          Callbacks&&... callbacks) noexcept {
  return details::ExpectedUnsafe::MoveFromTVMFFIAny<Optional<VisitInterrupt>>(details::CatchVisit(
      [&] { return StructuralWalk<kOrder>(root, std::forward<Callbacks>(callbacks)...); }));
}

}  // namespace tvm::ffi

// In an FStructuralVisit: returns `result`, an Expected, if it is an error or an interrupt.
#define TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN(result) \
  TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN_WITH_ERROR_CONTEXT(result, nullptr)

// Likewise, and adds `node` to the context of an error.
#define TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN_WITH_ERROR_CONTEXT(result, node)                      \
  do {                                                                                           \
    auto&& tvm_ffi_visited = (result);                                                           \
    if (tvm_ffi_visited.is_err()) {                                                              \
      ::tvm::ffi::details::AddVisitedNode(tvm_ffi_visited.error(), (node));                      \
    }                                                                                            \
    if (tvm_ffi_visited.is_err() || tvm_ffi_visited.type_index() == ::kTVMFFIVisitInterrupt) {   \
      return ::tvm::ffi::details::ExpectedUnsafe::MoveToTVMFFIAny(::std::move(tvm_ffi_visited)); \
    }                                                                                            \
  } while (false)

#endif  // TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_
