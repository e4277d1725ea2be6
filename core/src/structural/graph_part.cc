// Finds the extent of a part. A node joins once as many references to it have been seen inside the
// part as its count says there are. The work is linear in the part, not in all that it can reach.
#include "structural/graph_part.h"

#include "structural/children.h"

namespace tvm::ffi::graph {

Form FormOf(const Plan& plan, const Hooks& hooks) {
  const int32_t type = plan.type->type_index;
  if (IsSequence(type)) return Form::kSequence;
  if (IsMapping(type)) return Form::kMapping;
  if (plan.is_enum) return Form::kEnumMember;
  if (hooks.to_json[type] != nullptr) return Form::kHookData;
  return type >= kTVMFFIVisitInterrupt && hooks.CanCreate(plan) ? Form::kFields
                                                                : Form::kUnsupported;
}

Form FormInPart(const Plan& plan, const Hooks& hooks) {
  const Form form = FormOf(plan, hooks);
  if (form != Form::kUnsupported && (form != Form::kFields || !plan.is_opaque)) return form;
  const AnyView make =
      Hooks::ForSubclass(plan.type->type_index, reflection::type_attr::kSubclassNew);
  return make != nullptr ? Form::kFields : Form::kUnsupported;
}

Part::Part(const Any& root, Function has_wrapper, bool stops_at_fillable)
    : root_(root), has_wrapper_(std::move(has_wrapper)), stops_at_fillable_(stops_at_fillable) {
  std::vector<Any> joined;
  if (!IsPlain(root)) joined.push_back(root);
  const auto claim = [&](Any child) {
    if (Claim(child)) joined.push_back(std::move(child));
  };
  while (!joined.empty()) {
    Any node = std::move(joined.back());
    joined.pop_back();
    const Form form = FormInPart(PlanOf(node.type_index()), hooks_);
    if (form == Form::kMapping) {
      // Not through Children, whose snapshot would add to the counts.
      for (const auto& [key, value] : *As<MapBaseObj>(node)) {
        claim(key);
        claim(value);
      }
    } else if (form == Form::kSequence || form == Form::kFields) {
      Children children(std::move(node));
      for (Any child; children.Next(&child);) claim(std::move(child));
    }
  }
}

bool Part::Claim(const Any& child) {
  if (IsPlain(child) || PlanOf(child.type_index()).is_enum || IsAlwaysExternal(child)) return false;
  if (!IsShared(child)) return true;
  int64_t& unclaimed = unclaimed_.At(Address(child));
  if (unclaimed == 0) {
    // One of the references is the caller's.
    unclaimed = static_cast<int64_t>(As<Object>(child)->use_count()) - 1;
    kept_.push_back(child);
  }
  return --unclaimed == 0;
}

bool Part::IsAlwaysExternal(const Any& child) const {
  const int32_t type = child.type_index();
  const Form form = FormInPart(PlanOf(type), hooks_);
  return form == Form::kUnsupported || child.same_as(root_) ||
         (stops_at_fillable_ && IsFillable(type, form)) || has_wrapper_(child).cast<bool>();
}

bool Part::IsExternal(const Any& child) {
  if (PlanOf(child.type_index()).is_enum) return false;
  const int64_t* unclaimed = unclaimed_.Find(Address(child));
  return (unclaimed != nullptr && *unclaimed != 0) || IsAlwaysExternal(child);
}

}  // namespace tvm::ffi::graph
