// Visits the values of a graph depth first, once for each path that leads to them. In a *walk* the
// descent goes on by itself; in a *visit* a matching callback owns it.
//
// StructuralWalk hands its callbacks to the core, which keeps its own stack and so takes any depth.
// The engines and other subclasses of StructuralVisitorObj recurse; where the core can tell that
// the thread's stack is running out, they get a RecursionError.
#ifndef TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_
#define TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_

#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/details/visitor.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace tvm::ffi {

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

/// The table of an engine, whose `Run` visits a value that is not None. It meets no keys.
template <typename Engine>
struct TVM_FFI_LOCAL VisitEngineTable {
  static TVMFFIAny Enter(StructuralVisitorObj* self, AnyView value) noexcept {
    if (value == nullptr) return {};
    return ExpectedUnsafe::MoveToTVMFFIAny(
        CatchVisit(value, [&] { return static_cast<Engine*>(self)->Run(value); }));
  }

  static const StructuralVisitorVTable* Get() {
    static constexpr StructuralVisitorVTable kTable{Enter};
    return DeclareVisitor(&kTable, false);
  }
};

}  // namespace details

/// A walk as an object. `Parent` is a visitor that can be constructed from the table's address. It
/// may shadow DefaultVisitExpected, and StateTuple(), whose elements each callback gets after the
/// value.
template <typename Parent, WalkOrder kOrder, typename... Callbacks>
class StructuralWalkEngine : public Parent {
  using Table = details::VisitEngineTable<StructuralWalkEngine>;
  friend Table;

 public:
  explicit StructuralWalkEngine(Callbacks... callbacks)
      : Parent(Table::Get()), callbacks_(std::move(callbacks)...) {}

 private:
  details::VisitResult Run(AnyView value) {
    if constexpr (kOrder == WalkOrder::kPostOrder) {
      details::VisitResult below = this->DefaultVisitExpected(value);
      if (below.type_index() != kTVMFFINone) return below;
    }
    Any next = WalkResult::kAdvanceTag;
    callbacks_.Call(value, this->StateTuple(), this->def_region_kind(), &next);
    if (next.type_index() >= kTVMFFIStaticObjectBegin)
      return std::move(next).cast<details::VisitResult>();
    if (kOrder == WalkOrder::kPostOrder || next.same_as(WalkResult::kSkipTag)) return std::nullopt;
    return this->DefaultVisitExpected(value);
  }

  details::TypedCallbacks<Callbacks...> callbacks_;
};

/// A visit as an object. `Parent` is as above; callbacks get a pointer to its VisitorObjType.
template <typename Parent, typename... Callbacks>
class StructuralVisitEngine : public Parent {
  using Table = details::VisitEngineTable<StructuralVisitEngine>;
  friend Table;

 public:
  explicit StructuralVisitEngine(Callbacks... callbacks)
      : Parent(Table::Get()), callbacks_(std::move(callbacks)...) {}

 private:
  details::VisitResult Run(AnyView value) {
    const std::tuple<typename Parent::VisitorObjType*> self(this);
    details::VisitResult result = std::nullopt;
    return callbacks_.Call(value, self, nullptr, &result) ? result
                                                          : this->DefaultVisitExpected(value);
  }

  details::TypedCallbacks<Callbacks...> callbacks_;
};

/// For each value but None, runs the first callback whose parameter has exactly that value's type
/// or a base of it. A callback may take a TVMFFIDefRegionKind second, and returns a WalkResult or
/// an Expected of one.
template <WalkOrder kOrder, typename... Callbacks>
Optional<VisitInterrupt> StructuralWalk(AnyView root, Callbacks&&... callbacks) {
#if TVM_FFI_WALK_MAP_KEYS
  const auto all =
      details::EntryForAll(WalkResult::kAdvanceTag, std::forward<Callbacks>(callbacks)...);
  const Function& walk = TVM_FFI_CORE_FUNCTION_("ffi.StructuralWalk");
  return walk(root, details::CallbackEntries(), all, kOrder)
      .template cast<Optional<VisitInterrupt>>();
#else
  using Engine = StructuralWalkEngine<StructuralVisitorObj, kOrder, std::decay_t<Callbacks>...>;
  const auto engine = make_object<Engine>(std::forward<Callbacks>(callbacks)...);
  return details::LeavingRoot(root, engine->VisitExpected(root)).value();
#endif
}

/// Likewise, but a callback takes (value, StructuralVisitorObj*) and visits what children it wants.
/// It returns an Optional<VisitInterrupt> or an Expected of one. Keys are left out.
template <typename... Callbacks>
Optional<VisitInterrupt> StructuralVisit(AnyView root, Callbacks&&... callbacks) {
  using Engine = StructuralVisitEngine<StructuralVisitorObj, std::decay_t<Callbacks>...>;
  const auto engine = make_object<Engine>(std::forward<Callbacks>(callbacks)...);
  return details::LeavingRoot(root, engine->VisitExpected(root)).value();
}

// These return the error that the others would throw.

template <WalkOrder kOrder, typename... Callbacks>
Expected<Optional<VisitInterrupt>> StructuralWalkExpected(AnyView root,
                                                          Callbacks&&... callbacks) noexcept {
  return details::CatchExpected<Optional<VisitInterrupt>>(
      [&] { return StructuralWalk<kOrder>(root, std::forward<Callbacks>(callbacks)...); });
}

template <typename... Callbacks>
Expected<Optional<VisitInterrupt>> StructuralVisitExpected(AnyView root,
                                                           Callbacks&&... callbacks) noexcept {
  return details::CatchExpected<Optional<VisitInterrupt>>(
      [&] { return StructuralVisit(root, std::forward<Callbacks>(callbacks)...); });
}

}  // namespace tvm::ffi

// In a `__s_visit__` hook of either form: returns `result`, an Expected, if it is an error or an
// interrupt.
#define TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN(result) \
  TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN_WITH_ERROR_CONTEXT(result, nullptr)

// Likewise, and adds `node` to the context of an error.
#define TVM_FFI_S_VISIT_MAYBE_EARLY_RETURN_WITH_ERROR_CONTEXT(result, node)                    \
  do {                                                                                         \
    auto tvm_ffi_visited = ::tvm::ffi::details::Leaving((node), (result));                     \
    if (tvm_ffi_visited.is_err() || tvm_ffi_visited.type_index() == ::kTVMFFIVisitInterrupt) { \
      return ::tvm::ffi::details::EarlyResult{                                                 \
          ::tvm::ffi::details::ExpectedUnsafe::GetData(tvm_ffi_visited)};                      \
    }                                                                                          \
  } while (false)

#endif  // TVM_FFI_EXTRA_STRUCTURAL_VISIT_H_
