// The structural map and mutation: a mutator that keeps its own explicit stack, and recurses only
// where a type has a hook or a callback owns the descent.
#include <tvm/ffi/extra/structural_mutate.h>

#include "structural/children.h"
#include "structural/driver.h"
#include "structural/edit.h"

namespace tvm::ffi::graph {
namespace {

class Rewriter : public StructuralMapEngineBase {
 public:
  Rewriter(IndexedCallbacks callbacks, Turn turn, bool polls)
      : StructuralMapEngineBase(TableOf<Rewriter>()),
        callbacks_(std::move(callbacks)),
        turn_(turn),
        poll_(polls) {}

  /// Returns Unchanged or a replacement.
  Any Run(AnyView root, bool in_place) {
    const Region outer = def_region_kind();
    const OnExit restore([&] { def_region_mode_ = outer; });
    Stack stack;
    try {
      Any result;
      bool has_result = Enter(root, in_place, &stack, &result);
      while (!stack.empty()) {
        Frame& frame = stack.back();
        if (has_result) frame.children.Put(std::move(result));
        if (frame.children.Next()) {
          def_region_mode_ = frame.children.RegionWithin(frame.inner);
          has_result =
              Enter(frame.children.child(), frame.children.MayEditChild(), &stack, &result);
          continue;
        }
        def_region_mode_ = frame.region;
        result = frame.children.Finish();
        RecordInRemap(frame.children.node(), result);
        result = Leave(frame.children.node(), std::move(frame.replacement), std::move(result));
        stack.pop_back();
        has_result = true;
      }
      return result;
    } catch (const Error& error) {
      // The nodes are those that were given, so that their paths can be found from the root.
      for (; !stack.empty(); stack.pop_back()) {
        Edit& edit = stack.back().children;
        if (!edit.is_in_turn()) continue;
        details::AddVisitedNode(error, edit.child());
        edit.Put(Unchanged());
      }
      throw;
    }
  }

 private:
  struct Frame {
    Edit children;
    Any replacement;  // that a callback gave for the value before, or Unchanged
    Region region;
    Region inner;
    uint32_t replacements;  // in this frame and those below
  };
  using Stack = std::vector<Frame>;

  /// A callback that puts a value inside its own replacement would otherwise use up all memory.
  static constexpr uint32_t kMostNestedReplacements = 200000;

  /// Returns true with the result, or else pushes a frame.
  bool Enter(AnyView value, bool in_place, Stack* stack, Any* result) {
    poll_.Step();
    Any replacement = turn_ == Turn::kAfterChildren ? Any(Unchanged()) : Any();
    if (turn_ != Turn::kAfterChildren && !Offer(value, in_place, &replacement)) {
      replacement = Unchanged();
    } else if (turn_ == Turn::kInsteadOfChildren) {
      *result = std::move(replacement);
      return true;
    }
    const bool is_replaced = replacement.type_index() != kTVMFFIUnchanged;
    const AnyView node = is_replaced ? AnyView(replacement) : value;
    in_place = in_place && details::IsUniqueObject(node);
    if (!IsContainer(node.type_index()) && RewriteWithoutFields(node, in_place, result)) {
      *result = Leave(node, std::move(replacement), Checked(std::move(*result)));
      return true;
    }
    const uint32_t replacements =
        (stack->empty() ? 0 : stack->back().replacements) + (is_replaced ? 1 : 0);
    if (replacements > kMostNestedReplacements) {
      TVM_FFI_THROW(RecursionError)
          << "More than " << kMostNestedReplacements
          << " replacements lie inside one another. In pre-order the children of a replacement are "
             "rewritten too; use post-order if it holds what it replaces";
    }
    if (ClosesCycle(*stack, Borrowed(node.CopyToTVMFFIAny()))) {
      TVM_FFI_THROW(RecursionError)
          << "Cannot rewrite a `" << node.GetTypeKey() << "` that contains itself";
    }
    const Region region = def_region_kind();
    stack->push_back({Edit(node, in_place), std::move(replacement), region,
                      details::RegionOfFields(PlanOf(node.type_index()).kind, region),
                      replacements});
    return false;
  }

  /// The result for a value that became `node`, and whose descent gave `descended`.
  Any Leave(AnyView node, Any replacement, Any descended) {
    const bool is_same = LeavesAsItWas(descended, Borrowed(node.CopyToTVMFFIAny()));
    Any offered;
    if (turn_ == Turn::kAfterChildren &&
        Offer(is_same ? node : AnyView(descended), false, &offered) &&
        offered.type_index() != kTVMFFIUnchanged) {
      return offered;
    }
    return is_same ? std::move(replacement) : std::move(descended);
  }

  /// Returns whether a callback matched. Its result is Unchanged if that is what it amounts to.
  bool Offer(AnyView value, bool in_place, Any* result) {
    if (turn_ != Turn::kInsteadOfChildren) {
      if (!callbacks_.Call(value, nullptr, def_region_kind(), result)) return false;
    } else if (const auto* entry = callbacks_.Find(value.type_index())) {
      StructuralMutatorObj* self = this;
      *result = entry->takes_last ? entry->function(value, self, details::ModeOf(in_place))
                                  : entry->function(value, self);
    } else {
      return false;
    }
    const bool is_same = LeavesAsItWas(*result, Borrowed(value.CopyToTVMFFIAny()));
    *result = is_same ? Any(Unchanged()) : Checked(std::move(*result));
    return true;
  }

  static Any Checked(Any result) {
    if (result.type_index() == kTVMFFIError) throw result.cast<Error>();
    return result;
  }

  const IndexedCallbacks callbacks_;
  const Turn turn_;
  SignalPoll poll_;
};

template <bool kPolls>
Any MapGraph(Any root, const CallbackEntries& plain, const CallbackEntries& with_region,
             int32_t order) {
  const Turn turn = order == 0 ? Turn::kBeforeChildren : Turn::kAfterChildren;
  const auto rewriter = make_object<Rewriter>(IndexedCallbacks(plain, with_region), turn, kPolls);
  return details::RewriteRoot(rewriter.get(), std::move(root));
}

template <bool kPolls>
Any MutateGraph(Any root, const Array<Tuple<int32_t, Function, bool>>& entries) {
  IndexedCallbacks callbacks;
  for (const auto& [type, function, takes_mode] : entries)
    callbacks.Add({type, function, takes_mode});
  const auto rewriter =
      make_object<Rewriter>(std::move(callbacks), Turn::kInsteadOfChildren, kPolls);
  return details::RewriteRoot(rewriter.get(), std::move(root));
}

/// A host has no word for Unchanged.
Any OrOriginal(Any result, const Any& original) {
  return result.type_index() == kTVMFFIUnchanged ? original : result;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  using details::DefBuiltin;
  StructuralMutatorObj::_GetOrAllocRuntimeTypeIndex();
  DefBuiltin("ffi.StructuralMap", MapGraph<false>);
  DefBuiltin("ffi._StructuralMap", MapGraph<true>);
  DefBuiltin("ffi.StructuralMutate", MutateGraph<false>);
  DefBuiltin("ffi._StructuralMutate", MutateGraph<true>);
  DefBuiltin("ffi.StructuralMutatorMutate", [](const StructuralMutator& mutator, const Any& value) {
    return OrOriginal(mutator->Mutate(value), value);
  });
  DefBuiltin("ffi.StructuralMutatorDefaultMutate",
             [](const StructuralMutator& mutator, const Any& value) {
               return OrOriginal(mutator->DefaultMutateExpected(value).value(), value);
             });
  DefBuiltin("ffi.StructuralMutatorVarRemapGet",
             [](const StructuralMutator& mutator, const Any& var) {
               return OrOriginal(mutator->VarRemapGetExpected(var).value(), var);
             });
  DefBuiltin("ffi.StructuralMutatorVarRemapSet",
             [](const StructuralMutator& mutator, const Any& var, const Any& mapped) {
               mutator->VarRemapSetExpected(var, mapped).value();
             });
  DefRegionFunctions<StructuralMutator>("ffi.StructuralMutator");
}

}  // namespace tvm::ffi::graph
