// One node whose children are being replaced, as a frame of an explicit stack or within a hook.
//
// A container that is edited in place gives each child away until its turn is over, so the child
// has one owner and cannot vanish. Otherwise the node is copied when its first child changes. A
// List or a Dict is copied at once, since a callback can change it meanwhile.
#ifndef TETHER_STRUCTURAL_EDIT_H_
#define TETHER_STRUCTURAL_EDIT_H_

#include <tvm/ffi/details/mutator.h>

#include "structural/plan.h"

namespace tvm::ffi::graph {

class Edit {
 public:
  /// The caller keeps `node` alive. Only a container can be edited in place.
  Edit(AnyView node, bool in_place);

  /// Moves on to the next item, value or field that is not ignored, if there is one.
  bool Next();
  /// Ends the turn of a child, with Unchanged or its replacement.
  void Put(Any result);
  /// Unchanged or the node's replacement.
  Any Finish();

  const Any& node() const { return Borrowed(node_); }
  const Any& child() const { return child_; }
  bool MayEditChild() const { return in_place_ && details::IsUniqueObject(child_); }
  bool is_in_turn() const { return is_in_turn_; }
  Region RegionWithin(Region outer) const {
    return plan_ == nullptr ? outer : details::NestedRegion(outer, plan_->fields[next_ - 1].region);
  }

 private:
  const Any& source() const { return copy_ != nullptr ? copy_ : node(); }
  void CopyContainer();
  Any& Slot() const;

  TVMFFIAny node_;
  Any copy_;
  Any child_;
  const Plan* plan_ = nullptr;  // null for a container
  MapBaseObj::iterator entry_;
  size_t next_ = 0;
  bool in_place_;
  bool is_in_turn_ = false;
  bool has_changed_ = false;
};

/// Whether `result` leaves `original` as it was. What has no identity in a host language comes back
/// from it as a new object, and is the same if it holds the same.
inline bool LeavesAsItWas(const Any& result, const Any& original) {
  if (details::IsUnchanged(result, original)) return true;
  if (IsPlain(original)) return PlainEqual(original, result);
  return result.type_index() == kTVMFFIOpaquePyObject &&
         original.type_index() == kTVMFFIOpaquePyObject && Identity(result) == Identity(original);
}

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_EDIT_H_
