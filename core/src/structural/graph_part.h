// A host language stores a graph in parts, so that its own memo sees every node that something
// else could refer to. A part is a root with the nodes that only the part itself holds. Any other
// node, and any that a stored graph cannot express, is *external*: the text has only its position
// in a list that the host stores by its own means. Within a part there is no cycle.
#ifndef TETHER_STRUCTURAL_GRAPH_PART_H_
#define TETHER_STRUCTURAL_GRAPH_PART_H_

#include <tvm/ffi/function.h>

#include <vector>

#include "structural/plan.h"
#include "structural/table.h"

namespace tvm::ffi::graph {

inline constexpr std::string_view kExternalKey = "ffi.External";

/// How a stored graph holds a value that is not plain.
enum class Form : uint8_t {
  kUnsupported,
  kSequence,
  kMapping,
  kEnumMember,
  kHookData,
  kFields,
};

Form FormOf(const Plan& plan, const Hooks& hooks);

/// A part also takes an abstract class that a host can derive from, and refuses an object that
/// would come back blank.
Form FormInPart(const Plan& plan, const Hooks& hooks);

/// Whether an empty one can be made first and filled later, so that a cycle can lead back to it.
inline bool IsFillable(int32_t type, Form form) {
  return form == Form::kFields || type == kTVMFFIList || type == kTVMFFIDict;
}

class Part {
 public:
  /// `has_wrapper` takes a node and tells whether the host has an object for it. With
  /// `stops_at_fillable` the part holds no fillable node but the root.
  Part(const Any& root, Function has_wrapper, bool stops_at_fillable);

  /// For a child of a node in the part.
  bool IsExternal(const Any& child);

 private:
  /// Counts one reference to `child`, and tells whether it was the last to be accounted for.
  bool Claim(const Any& child);
  bool IsAlwaysExternal(const Any& child) const;

  const Hooks& hooks_ = AllHooks();
  const Any& root_;
  const Function has_wrapper_;
  const bool stops_at_fillable_;
  Table<int64_t> unclaimed_;
  std::vector<Any> kept_;
};

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_GRAPH_PART_H_
