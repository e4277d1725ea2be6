// The structural walk and visit: a visitor that keeps its own explicit stack, and recurses only
// where a type has a `__s_visit__` hook or a callback owns the descent.
#include <tvm/ffi/details/visitor.h>
#include <tvm/ffi/reflection/registry.h>

#include "structural/children.h"
#include "structural/driver.h"

namespace tvm::ffi::graph {
namespace {

class Walker : public StructuralVisitorObj {
 public:
  Walker(IndexedCallbacks callbacks, Turn turn, bool meets_keys, bool polls)
      : StructuralVisitorObj(details::DeclareVisitor(&kTables[meets_keys ? 1 : 0], meets_keys)),
        callbacks_(std::move(callbacks)),
        turn_(turn),
        meets_keys_(meets_keys),
        poll_(polls) {}

  /// Returns a VisitInterrupt or None.
  Any Walk(Any node) {
    const Region outer = def_region_kind();
    const OnExit restore([&] { def_region_mode_ = outer; });
    std::vector<Frame> stack;
    try {
      Any interrupt = Enter(node, &stack);
      while (interrupt == nullptr && !stack.empty()) {
        Frame& frame = stack.back();
        if (frame.children.Next(&node)) {
          if (!meets_keys_ && frame.children.IsAtKey()) continue;
          def_region_mode_ = frame.children.RegionWithin(frame.inner);
          interrupt = Enter(node, &stack);
          continue;
        }
        def_region_mode_ = frame.region;
        node = frame.children.TakeNode();
        stack.pop_back();
        if (turn_ == Turn::kAfterChildren) interrupt = InterruptOf(Call(node));
      }
      return interrupt;
    } catch (const Error& error) {
      details::AddVisitedNode(error, node);
      for (; !stack.empty(); stack.pop_back()) {
        details::AddVisitedNode(error, stack.back().children.node());
      }
      throw;
    }
  }

 private:
  struct Frame {
    Children children;
    Region region;
    Region inner;
  };

  static TVMFFIAny VisitEntry(StructuralVisitorObj* self, AnyView value) noexcept {
    const auto walk = [&] { return static_cast<Walker*>(self)->Walk(value); };
    return details::ExpectedUnsafe::MoveToTVMFFIAny(details::CatchExpected<Any>(walk));
  }

  // The hook for maps knows by the table whether a visitor meets keys.
  static constexpr StructuralVisitorVTable kTables[] = {{VisitEntry}, {VisitEntry}};

  static Any InterruptOf(const Any& result) {
    return result.type_index() == kTVMFFIVisitInterrupt ? result : Any();
  }

  /// Visits `node` whole, or else pushes a frame for its children.
  Any Enter(const Any& node, std::vector<Frame>* stack) {
    if (node == nullptr) return {};
    poll_.Step();
    if (turn_ == Turn::kInsteadOfChildren) {
      if (const auto* entry = callbacks_.Find(node.type_index()))
        return HandOver(entry->function, node);
    } else if (turn_ == Turn::kBeforeChildren) {
      const Any result = Call(node);
      if (result != nullptr && Raw(result).v_int64 != 0) return InterruptOf(result);
    }
    const int32_t type = node.type_index();
    if (!IsContainer(type) && hooks_.s_visit[type] != nullptr) {
      Any interrupt = DefaultVisitExpected(node).value();
      if (interrupt != nullptr) return interrupt;
    } else if (!IsPlain(node)) {
      if (ClosesCycle(*stack, node)) {
        TVM_FFI_THROW(RecursionError) << "The walk met a `" << node.GetTypeKey() << "` inside "
                                      << "itself. Skip the nodes that it has seen";
      }
      const Region region = def_region_kind();
      stack->push_back({Children(node, kTVMFFIFieldFlagBitMaskSEqHashIgnore), region,
                        details::RegionOfFields(PlanOf(type).kind, region)});
      return {};
    }
    return turn_ == Turn::kAfterChildren ? InterruptOf(Call(node)) : Any();
  }

  Any HandOver(const Function& callback, const Any& node) {
    Any result = callback(node, static_cast<StructuralVisitorObj*>(this));
    if (result.type_index() == kTVMFFIError) throw result.cast<Error>();
    if (result != nullptr && result.type_index() != kTVMFFIVisitInterrupt) {
      TVM_FFI_THROW(TypeError) << "A visit's callback returns None or a VisitInterrupt, not `"
                               << TypeIndexToTypeKey(TypeOf(result)) << "`";
    }
    return result;
  }

  /// Returns None, a number or a VisitInterrupt.
  Any Call(const Any& node) const {
    Any result;
    callbacks_.Call(node, nullptr, def_region_kind(), &result);
    const int32_t type = result.type_index();
    if (type == kTVMFFIError) throw result.cast<Error>();
    if (type > kTVMFFIBool && type != kTVMFFIVisitInterrupt) {
      TVM_FFI_THROW(TypeError) << "A walk's callback returns None, a WalkResult or a "
                               << "VisitInterrupt, not `" << TypeIndexToTypeKey(TypeOf(result))
                               << "`";
    }
    if (type == kTVMFFIInt && Raw(result).v_uint64 > 1) {
      TVM_FFI_THROW(ValueError) << "A WalkResult is 0 or 1, not " << Raw(result).v_int64;
    }
    return result;
  }

  const Hooks& hooks_ = AllHooks();
  const IndexedCallbacks callbacks_;
  const Turn turn_;
  const bool meets_keys_;
  SignalPoll poll_;
};

Any RunWalker(const Any& root, IndexedCallbacks callbacks, Turn turn, bool meets_keys, bool polls) {
  const auto walker = make_object<Walker>(std::move(callbacks), turn, meets_keys, polls);
  return details::LeavingRoot(root, walker->VisitExpected(root)).value();
}

template <bool kPolls>
Any WalkGraph(const Any& root, const CallbackEntries& plain, const CallbackEntries& with_region,
              int32_t order, bool meets_keys) {
  if (order != 0 && order != 1) {
    TVM_FFI_THROW(ValueError) << "A walk's order is 0 or 1, not " << order;
  }
  const Turn turn = order == 0 ? Turn::kBeforeChildren : Turn::kAfterChildren;
  return RunWalker(root, IndexedCallbacks(plain, with_region), turn, meets_keys, kPolls);
}

template <bool kPolls>
Any VisitGraph(const Any& root, const CallbackEntries& entries) {
  return RunWalker(root, IndexedCallbacks(entries), Turn::kInsteadOfChildren, false, kPolls);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<VisitInterruptObj>().def_ro("value", &VisitInterruptObj::value);
  StructuralVisitorObj::_GetOrAllocRuntimeTypeIndex();
  details::DefBuiltin("ffi.VisitInterrupt",
                      [](Any value) { return VisitInterrupt(std::move(value)); });
  details::DefBuiltin("ffi.StructuralWalk", [](const Any& root, const CallbackEntries& plain,
                                               const CallbackEntries& with_region, int32_t order) {
    return WalkGraph<false>(root, plain, with_region, order, true);
  });
  details::DefBuiltin("ffi._StructuralWalk", WalkGraph<true>);
  details::DefBuiltin("ffi.StructuralVisit", VisitGraph<false>);
  details::DefBuiltin("ffi._StructuralVisit", VisitGraph<true>);
  details::DefBuiltin(
      "ffi.StructuralVisitorVisit",
      [](const StructuralVisitor& visitor, AnyView value) { return visitor->Visit(value); });
  details::DefBuiltin("ffi.StructuralVisitorDefaultVisit",
                      [](const StructuralVisitor& visitor, const Any& value) {
                        return visitor->DefaultVisitExpected(value).value();
                      });
  DefRegionFunctions<StructuralVisitor>("ffi.StructuralVisitor");
}

}  // namespace tvm::ffi::graph
