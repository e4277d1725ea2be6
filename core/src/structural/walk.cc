// The structural walk: a visitor that keeps its own explicit stack, and recurses only where a type
// has a `__s_visit__` hook. Also the hooks of the containers, for visitors that descend by
// recursion.
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/reflection/registry.h>

#include "runtime/builtin.h"
#include "structural/children.h"
#include "structural/reentry.h"

namespace tvm::ffi::graph {
namespace {

using Callbacks = Array<Tuple<int32_t, Function>>;

bool IsA(int32_t type, int32_t wanted) {
  if (wanted == kTVMFFIAny || type == wanted) return true;
  const TVMFFITypeInfo* info = PlanOf(type).type;
  for (int32_t depth = 0; depth < info->type_depth; ++depth) {
    if (info->type_ancestors[depth]->type_index == wanted) return true;
  }
  return false;
}

class Walker : public StructuralVisitorObj {
 public:
  Walker(const Callbacks& plain, const Callbacks& with_region, WalkOrder order)
      : StructuralVisitorObj(&kTable), order_(order) {
    for (const auto& [type, function] : plain) callbacks_.push_back({type, function, false});
    for (const auto& [type, function] : with_region) callbacks_.push_back({type, function, true});
  }

  /// Returns a VisitInterrupt or None.
  Any Walk(Any node) {
    CheckStack();
    const Region outer = def_region_kind();
    const OnExit restore([&] { def_region_mode_ = outer; });
    std::vector<Frame> stack;
    try {
      Any interrupt = Enter(node, &stack);
      while (interrupt == nullptr && !stack.empty()) {
        Frame& frame = stack.back();
        if (frame.children.Next(&node)) {
          def_region_mode_ = frame.children.RegionWithin(frame.inner);
          interrupt = Enter(node, &stack);
          continue;
        }
        def_region_mode_ = frame.region;
        node = frame.children.TakeNode();
        stack.pop_back();
        if (order_ == WalkOrder::kPostOrder) interrupt = InterruptOf(Call(node));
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
  struct Callback {
    int32_t type;
    Function function;
    bool takes_region;
  };

  struct Frame {
    Children children;
    Region region;
    Region inner;
  };

  static TVMFFIAny VisitEntry(StructuralVisitorObj* self, AnyView value) noexcept {
    return details::CatchVisit([&] { return static_cast<Walker*>(self)->Walk(value); });
  }

  static constexpr StructuralVisitorVTable kTable{VisitEntry};

  static Any InterruptOf(const Any& result) {
    return result.type_index() == kTVMFFIVisitInterrupt ? result : Any();
  }

  /// Visits `node` whole, or else pushes a frame for its children.
  Any Enter(const Any& node, std::vector<Frame>* stack) {
    if (node == nullptr) return {};
    if (order_ == WalkOrder::kPreOrder) {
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
    return order_ == WalkOrder::kPostOrder ? InterruptOf(Call(node)) : Any();
  }

  /// Returns None, a number or a VisitInterrupt.
  Any Call(const Any& node) const {
    for (const Callback& callback : callbacks_) {
      if (!IsA(TypeOf(node), callback.type)) continue;
      Any result = callback.takes_region ? callback.function(node, def_region_kind())
                                         : callback.function(node);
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
    return {};
  }

  const Hooks& hooks_ = AllHooks();
  const WalkOrder order_;
  std::vector<Callback> callbacks_;
};

TVMFFIAny VisitContainer(StructuralVisitorObj* visitor, AnyView container) noexcept {
  return details::CatchVisit([&]() -> Any {
    CheckStack();
    Children children{Any(container)};
    for (Any child; children.Next(&child);) {
      if (auto interrupt = visitor->Visit(child)) return *interrupt;
    }
    return {};
  });
}

Any Walk(const Any& root, const Callbacks& plain, const Callbacks& with_region, int32_t order) {
  if (order != 0 && order != 1)
    TVM_FFI_THROW(ValueError) << "A walk's order is 0 or 1, not " << order;
  return make_object<Walker>(plain, with_region, static_cast<WalkOrder>(order))->Walk(root);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<VisitInterruptObj>().def_ro("value", &VisitInterruptObj::value);
  StructuralVisitorObj::_GetOrAllocRuntimeTypeIndex();
  for (const int32_t type : {kTVMFFIArray, kTVMFFIList, kTVMFFIMap, kTVMFFIDict}) {
    details::SetTypeAttr(type, reflection::type_attr::kStructuralVisit,
                         reinterpret_cast<void*>(VisitContainer));
  }
  details::DefBuiltin("ffi.VisitInterrupt",
                      [](Any value) { return VisitInterrupt(std::move(value)); });
  details::DefBuiltin("ffi.StructuralWalk", Walk);
  details::DefBuiltin(
      "ffi.StructuralVisitorVisit",
      [](const StructuralVisitor& visitor, AnyView value) { return visitor->Visit(value); });
  details::DefBuiltin("ffi.StructuralVisitorDefRegionKind",
                      [](const StructuralVisitor& visitor) { return visitor->def_region_kind(); });
  details::DefBuiltin(
      "ffi.StructuralVisitorWithDefRegionKind",
      [](const StructuralVisitor& visitor, AnyView region, const TypedFunction<Any()>& body) {
        return visitor->WithDefRegionKind(ReadRegion(region), body);
      });
}

}  // namespace tvm::ffi::graph
