// Turns the nodes that an error passed into paths from a root: a depth-first search, on an explicit
// stack, for the paths that meet those nodes in order. A node under which nothing was found is not
// searched again at the same point of the pattern, so the time is linear in the graph and the
// paths.
#include <tvm/ffi/extra/visit_error_context.h>

#include <algorithm>

#include "runtime/builtin.h"
#include "structural/children.h"
#include "structural/table.h"

namespace tvm::ffi::graph {
namespace {

using reflection::AccessPath;

class PathFinder {
 public:
  PathFinder(const VisitErrorContext& context, bool allows_prefix) : allows_prefix_(allows_prefix) {
    for (const ObjectRef& node : context->reverse_visit_pattern) {
      // Nested guards can record one node several times in a row.
      if (node.defined() && (pattern_.empty() || !pattern_.back().same_as(node))) {
        pattern_.emplace_back(node);
      }
    }
    std::reverse(pattern_.begin(), pattern_.end());
  }

  Array<AccessPath> Find(const Any& root) {
    if (!pattern_.empty()) Enter(root, 0);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      Any child;
      if (!frame.children.Next(&child)) {
        Leave();
      } else if (!frame.children.IsAtKey()) {
        Enter(child, frame.matched);
      }
    }
    return found_;
  }

 private:
  struct Frame {
    Children children;
    size_t matched;  // nodes of the pattern, this one included
    size_t found_before;
    bool is_match;
    Optional<AccessPath> path;  // made when first needed
  };

  void Enter(const Any& node, size_t matched) {
    if (!IsObject(node)) return;
    const bool is_match = node.same_as(pattern_[matched]);
    matched += is_match ? 1 : 0;
    if (matched == pattern_.size()) return found_.push_back(PathToChild());
    if (std::exchange(is_barred_.At(Address(node), matched), true)) return;
    kept_.push_back(node);
    stack_.push_back({Children(node), matched, found_.size(), is_match, std::nullopt});
  }

  void Leave() {
    const Frame frame = std::move(stack_.back());
    stack_.pop_back();
    if (allows_prefix_ && frame.is_match && !stack_.empty() &&
        found_.size() == frame.found_before) {
      found_.push_back(PathToChild());
    }
    is_barred_.At(Address(frame.children.node()), frame.matched) =
        found_.size() == frame.found_before;
  }

  /// The path to the child that the top frame read last.
  AccessPath PathToChild() {
    size_t known = stack_.size();
    while (known > 0 && !stack_[known - 1].path.has_value()) --known;
    AccessPath path = known == 0 ? AccessPath::Root() : stack_[--known].path.value();
    for (; known < stack_.size(); ++known) {
      const Children& children = stack_[known].children;
      stack_[known].path = path;
      if (const Field* field = children.field()) {
        path = path->Attr(String(field->info.name));
      } else if (IsMapping(children.node().type_index())) {
        path = path->MapItem(children.key());
      } else {
        path = path->ArrayItem(static_cast<int64_t>(children.position()));
      }
    }
    return path;
  }

  const bool allows_prefix_;
  std::vector<Any> pattern_;  // outermost first
  std::vector<Frame> stack_;
  Table<bool> is_barred_;  // being searched, or searched in vain
  std::vector<Any> kept_;
  Array<AccessPath> found_;
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<VisitErrorContextObj>()
      .def_ro("reverse_visit_pattern", &VisitErrorContextObj::reverse_visit_pattern)
      .def_ro("prev_error_context", &VisitErrorContextObj::prev_error_context);
  details::DefBuiltin("ffi.VisitErrorContext.FindAccessPaths",
                      [](const Any& root, const VisitErrorContext& context, bool allows_prefix) {
                        return PathFinder(context, allows_prefix).Find(root);
                      });
}

}  // namespace tvm::ffi::graph
