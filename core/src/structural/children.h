// One frame of an explicit stack: a node, and how far its children have been read.
//
// Hooks can change any container or field between two reads. So the node and each child are owned,
// a sequence is measured again at every step, and a map is read from a snapshot.
#ifndef TETHER_STRUCTURAL_CHILDREN_H_
#define TETHER_STRUCTURAL_CHILDREN_H_

#include <string>
#include <utility>
#include <vector>

#include "structural/plan.h"

namespace tvm::ffi::graph {

class Children {
 public:
  /// The items of a sequence, the keys and values of a map in turn, or else the fields that have
  /// none of the flags in `skip`.
  TVM_FFI_INLINE explicit Children(Any node, int64_t skip = 0)
      : node_(std::move(node)), skip_(static_cast<int32_t>(skip)) {
    const int32_t type = node_.type_index();
    if (IsSequence(type)) {
      items_ = As<SeqBaseObj>(node_);
    } else if (IsMapping(type)) {
      Snapshot();
    } else {
      plan_ = &PlanOf(type);
      count_ = static_cast<uint32_t>(plan_->fields.size());
    }
  }

  /// Stands the items of an Array in for the children of `node`.
  Children(Any node, const Any& array)
      : node_(std::move(node)), kept_(GetObjectPtr<Object>(As<Object>(array))) {
    items_ = static_cast<const SeqBaseObj*>(kept_.get());
  }

  TVM_FFI_INLINE bool Next(Any* child) {
    if (items_ != nullptr) {
      if (next_ >= items_->size()) return false;
      *child = items_->begin()[next_++];
      return true;
    }
    while (next_ < count_) {
      const Field& field = plan_->fields[next_++];
      if (field.info.flags & skip_) continue;
      *child = field.Read(node_);
      return true;
    }
    return false;
  }

  /// For an object whose children a hook goes through.
  void SkipFields() { count_ = 0; }

  const Any& node() const { return node_; }
  Any TakeNode() { return std::move(node_); }
  /// Null for a container.
  const Plan* plan() const { return plan_; }

  // These describe the child that was read last.

  size_t position() const { return next_ - 1; }
  const Field* field() const {
    return plan_ != nullptr && next_ != 0 ? &plan_->fields[next_ - 1] : nullptr;
  }
  const Any& key() const { return items_->begin()[position() & ~size_t{1}]; }
  bool IsAtKey() const { return IsMapping(node_.type_index()) && position() % 2 == 0; }
  Region RegionWithin(Region outer) const {
    const Field* last = field();
    return last != nullptr ? details::NestedRegion(outer, last->region) : outer;
  }
  /// Such as "field `body` of `ir.Let`" or "item 2".
  std::string Describe() const;

 private:
  void Snapshot();

  Any node_;
  ObjectPtr<Object> kept_;
  const SeqBaseObj* items_ = nullptr;
  const Plan* plan_ = nullptr;
  size_t next_ = 0;
  uint32_t count_ = 0;
  int32_t skip_ = 0;
};

/// Where the child that was read last lies, up to the nearest field: "item 2 of field `args` of
/// `ir.Call`". `children_of` takes a frame to its Children.
template <typename Frame, typename ChildrenOf>
std::string DescribePlace(const std::vector<Frame>& stack, ChildrenOf children_of) {
  if (stack.empty()) return "the root";
  constexpr size_t kMostSteps = 8;
  std::string place;
  for (size_t steps = 1;; ++steps) {
    const Children& children = children_of(stack[stack.size() - steps]);
    place += children.Describe();
    if (children.field() != nullptr) return place;
    place += " of ";
    if (steps == stack.size() || steps == kMostSteps) {
      return place + "`" + children.node().GetTypeKey() + "`";
    }
  }
}

/// Finds a cycle without a table, for operations that pass a shared node once for every path. The
/// stack of one that loops becomes periodic, so a new node soon equals the one that lies at the
/// last power of two below it.
template <typename Frame>
bool ClosesCycle(const std::vector<Frame>& stack, const Any& node) {
  if (stack.empty()) return false;
  const size_t checkpoint = size_t{1} << (63 - __builtin_clzll(stack.size()));
  return stack[checkpoint - 1].children.node().same_as(node);
}

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_CHILDREN_H_
