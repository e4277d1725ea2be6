// Makes plans. Each slot of `recent_plans` heads a list of all the plans ever made for the indices
// that share it, and a new plan is pushed there without a lock, so `fork` cannot strand one.
#include "structural/plan.h"

#include <tvm/ffi/enum.h>

#include "runtime/type_table.h"

namespace tvm::ffi::graph {
namespace {

Field MakeField(const TVMFFIFieldInfo& info, tether::FieldStorage storage) {
  Field field{};
  field.info = info;
  field.name = ToStringView(info.name);
  field.json_name = std::string(EscapeStringJSON(String(info.name))) + ":";
  field.storage = storage;
  field.region = details::RegionAskedBy(info);
  const int32_t index = info.field_static_type_index;
  field.is_literal = (index >= kTVMFFINone && index <= kTVMFFIFloat) || index == kTVMFFIDataType;
  return field;
}

Plan MakePlan(int32_t type_index) {
  Plan plan{};
  plan.type = TVMFFIGetTypeInfo(type_index);
  plan.own_fields = plan.type->num_fields;
  plan.metadata = plan.type->metadata;
  plan.key = ToStringView(plan.type->type_key);
  plan.json_key = EscapeStringJSON(String(plan.type->type_key));
  for (int32_t level = 1; level <= plan.type->type_depth; ++level) {
    const tether::TypeEntry& owner = tether::AncestorAt(plan.type, level);
    for (int32_t i = 0, count = owner.field_array.size(); i < count; ++i) {
      plan.fields.push_back(MakeField(owner.field_array.data()[i], owner.storages.data()[i]));
    }
  }
  if (plan.metadata != nullptr) plan.kind = plan.metadata->structural_eq_hash_kind;
  plan.is_enum = details::IsObjectInstance<EnumObj>(type_index);
  plan.is_int_enum = details::IsObjectInstance<IntEnumObj>(type_index);
  const bool hides_state = plan.metadata != nullptr ? plan.metadata->total_size != sizeof(Object)
                                                    : !AllHooks().CanCreate(plan);
  plan.is_opaque = type_index < kTVMFFIVisitInterrupt ? !IsContainer(type_index)
                                                      : plan.fields.empty() && hides_state;
  return plan;
}

}  // namespace

Any Field::CallGetter(void* address) const {
  Any value;
  TVM_FFI_CHECK_SAFE_CALL(info.getter(address, reinterpret_cast<TVMFFIAny*>(&value)));
  return value;
}

const Plan& FindPlan(int32_t type_index) {
  std::atomic<const Plan*>& slot = PlanSlot(type_index);
  const Plan* newest = slot.load(std::memory_order_acquire);
  for (const Plan* plan = newest; plan != nullptr; plan = plan->replaced) {
    if (IsCurrent(plan, type_index)) return *plan;
  }
  auto* plan = new Plan(MakePlan(type_index));
  plan->replaced = newest;
  while (!slot.compare_exchange_weak(plan->replaced, plan, std::memory_order_acq_rel)) {
  }
  return *plan;
}

const Hooks& AllHooks() {
  static const Hooks hooks;
  return hooks;
}

void RefuseStructure(const Plan& plan) {
  TVM_FFI_THROW(TypeError) << "Type `" << plan.key
                           << "` has no structural kind, so it cannot be compared or hashed "
                              "structurally. Give it one, or mark the field as ignored";
}

}  // namespace tvm::ffi::graph
