// Rewrites a graph, and shares with the result whatever did not change. In a *map* the descent goes
// on by itself, and callbacks replace values before or after it; in a *mutation* a matching
// callback owns the descent. Keys stay as they are. A root that is moved in can be edited in place.
//
// StructuralMap hands its callbacks to the core, which keeps its own stack and so takes any depth.
// The engines recurse, and get a RecursionError where the core can tell that the stack is low.
#ifndef TVM_FFI_EXTRA_STRUCTURAL_MUTATE_H_
#define TVM_FFI_EXTRA_STRUCTURAL_MUTATE_H_

#include <tvm/ffi/details/mutator.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/rvalue_ref.h>

#include <tuple>
#include <type_traits>
#include <utility>

namespace tvm::ffi {
namespace details {

template <typename Parent>
using EngineParent = std::conditional_t<std::is_base_of_v<StructuralMapEngineBase, Parent>, Parent,
                                        WithRemap<Parent>>;

inline InplaceMode ModeOf(bool in_place) {
  return in_place ? InplaceMode::kAllow : InplaceMode::kDisallow;
}

template <typename Parent, WalkOrder kOrder, typename Callbacks>
class MapEngine : public EngineParent<Parent> {
  using Base = EngineParent<Parent>;
  template <typename>
  friend class WithRemap;

 protected:
  explicit MapEngine(Callbacks callbacks)
      : Base(Base::template TableOf<MapEngine>()), callbacks_(std::move(callbacks)) {}

 private:
  Any Run(AnyView value, bool in_place) {
    Any first = kOrder == WalkOrder::kPreOrder ? Offer(value) : Descend(value, in_place);
    if (first.type_index() == kTVMFFIError) return first;
    if (IsUnchanged(first, value)) first = Unchanged();
    const AnyView current = first.type_index() == kTVMFFIUnchanged ? value : AnyView(first);
    Any second = kOrder == WalkOrder::kPreOrder
                     ? Descend(current, in_place && IsUniqueObject(current))
                     : Offer(current);
    return IsUnchanged(second, current) ? std::move(first) : std::move(second);
  }

  Any Offer(AnyView value) {
    Any result = Unchanged();
    callbacks_.Call(value, this->StateTuple(), this->def_region_kind(), &result);
    return result;
  }

  Any Descend(AnyView value, bool in_place) {
    return this->DefaultMutateExpected(value, ModeOf(in_place));
  }

  Callbacks callbacks_;
};

/// What becomes of `root`, which may be edited in place.
inline Any RewriteRoot(StructuralMutatorObj* mutator, Any root) {
  return LeavingRoot(root, mutator->MutateExpected(root, InplaceMode::kAllow))
      .value()
      .ValueOrUnchanged(std::move(root));
}

}  // namespace details

/// A map as an object. `Parent` is a mutator that can be constructed from the table's address. It
/// may shadow DefaultMutateExpected, and StateTuple(), whose elements each callback gets after the
/// value.
template <typename Parent, WalkOrder kOrder, typename... Callbacks>
class StructuralMapEngine
    : public details::MapEngine<Parent, kOrder, details::TypedCallbacks<Callbacks...>> {
 public:
  explicit StructuralMapEngine(Callbacks... callbacks)
      : StructuralMapEngine::MapEngine(
            details::TypedCallbacks<Callbacks...>(std::move(callbacks)...)) {}
};

/// The same over Functions, each with the index of its type: f(value), and then f(value, region).
template <typename Parent, WalkOrder kOrder>
class StructuralMapDynEngine
    : public details::MapEngine<Parent, kOrder, details::IndexedCallbacks> {
 public:
  StructuralMapDynEngine(const details::CallbackEntries& plain,
                         const details::CallbackEntries& with_region)
      : StructuralMapDynEngine::MapEngine(details::IndexedCallbacks(plain, with_region)) {}
};

/// A mutation as an object. `Parent` is as above; callbacks get a pointer to its MutatorObjType.
template <typename Parent, typename... Callbacks>
class StructuralMutateEngine : public details::EngineParent<Parent> {
  using Base = details::EngineParent<Parent>;
  template <typename>
  friend class details::WithRemap;

 public:
  explicit StructuralMutateEngine(Callbacks... callbacks)
      : Base(Base::template TableOf<StructuralMutateEngine>()),
        callbacks_(std::move(callbacks)...) {}

 private:
  Any Run(AnyView value, bool in_place) {
    const InplaceMode mode = details::ModeOf(in_place);
    const std::tuple<typename Parent::MutatorObjType*> self(this);
    Any result;
    if (!callbacks_.Call(value, self, mode, &result))
      result = this->DefaultMutateExpected(value, mode);
    return result;
  }

  details::TypedCallbacks<Callbacks...> callbacks_;
};

/// Offers each value, None too, to the first callback whose parameter takes it without conversion.
/// A callback may take a TVMFFIDefRegionKind second, and returns a replacement, Unchanged, or an
/// Expected of either. In pre-order the children of the replacement come next; in post-order the
/// callback gets the value with its children rewritten.
template <WalkOrder kOrder, typename... Callbacks>
Any StructuralMap(Any root, Callbacks&&... callbacks) {
  const auto all = details::EntryForAll(Unchanged(), std::forward<Callbacks>(callbacks)...);
  const Function& map = TVM_FFI_CORE_FUNCTION_("ffi.StructuralMap");
  const details::CallbackEntries none;
  if (!details::IsUniqueObject(root)) return map(root, none, all, kOrder);
  return map(RValueRef<ObjectRef>(std::move(root).cast<ObjectRef>()), none, all, kOrder);
}

/// Likewise, but a callback takes (value, StructuralMutatorObj*) and maybe an InplaceMode, rewrites
/// what children it wants, and gives the final result.
template <typename... Callbacks>
Any StructuralMutate(Any root, Callbacks&&... callbacks) {
  using Engine = StructuralMutateEngine<StructuralMapEngineBase, std::decay_t<Callbacks>...>;
  const auto engine = make_object<Engine>(std::forward<Callbacks>(callbacks)...);
  return details::RewriteRoot(engine.get(), std::move(root));
}

// These return the error that the others would throw.

template <WalkOrder kOrder, typename... Callbacks>
Expected<Any> StructuralMapExpected(Any root, Callbacks&&... callbacks) noexcept {
  return details::CatchExpected<Any>([&] {
    return StructuralMap<kOrder>(std::move(root), std::forward<Callbacks>(callbacks)...);
  });
}

template <typename... Callbacks>
Expected<Any> StructuralMutateExpected(Any root, Callbacks&&... callbacks) noexcept {
  return details::CatchExpected<Any>(
      [&] { return StructuralMutate(std::move(root), std::forward<Callbacks>(callbacks)...); });
}

}  // namespace tvm::ffi

// For hooks and callbacks that return an Expected or the C value.

// Returns the error of `result`, an Expected, if it has one.
#define TVM_FFI_S_MUTATE_MAYBE_EARLY_RETURN(result)                     \
  do {                                                                  \
    auto&& tvm_ffi_mutated = (result);                                  \
    if (tvm_ffi_mutated.is_err())                                       \
      return ::tvm::ffi::details::EarlyResult{tvm_ffi_mutated.error()}; \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and names.
#define TVM_FFI_S_MUTATE_ASSIGN_(outcome, Type, name, expected)            \
  auto outcome = (expected);                                               \
  TVM_FFI_S_MUTATE_MAYBE_EARLY_RETURN(outcome);                            \
  Type name = ::tvm::ffi::details::AnyUnsafe::MoveFromAnyAfterCheck<Type>( \
      ::tvm::ffi::details::ExpectedUnsafe::GetData(outcome))

// Likewise, or else declares `name` as the value, which is taken to be a Type.
#define TVM_FFI_UNSAFE_S_MUTATE_ASSIGN_OR_RETURN(Type, name, expected) \
  TVM_FFI_S_MUTATE_ASSIGN_(TVM_FFI_STR_CONCAT(tvm_ffi_outcome, __COUNTER__), Type, name, expected)

// The same, but returns a TypeError if it is none.
#define TVM_FFI_S_MUTATE_ASSIGN_OR_RETURN(Type, name, expected) \
  TVM_FFI_UNSAFE_S_MUTATE_ASSIGN_OR_RETURN(Type, name, (expected).template as_or_error<Type>())
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TVM_FFI_EXTRA_STRUCTURAL_MUTATE_H_
