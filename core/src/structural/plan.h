// What graph operations need to know about a type, worked out once: its fields and those of its
// ancestors in one list, each with the quickest way to read it. Plans are shared between threads
// and never change; a type that has since gained fields or metadata gets a new one.
#ifndef TETHER_STRUCTURAL_PLAN_H_
#define TETHER_STRUCTURAL_PLAN_H_

#include <tvm/ffi/details/traversal.h>

#include <atomic>
#include <string>
#include <vector>

#include "binding_api.h"
#include "structural/value.h"

namespace tvm::ffi::graph {

using Region = TVMFFIDefRegionKind;

struct Field {
  TVMFFIFieldInfo info;
  std::string_view name;
  std::string json_name;  // quoted, with its colon
  tether::FieldStorage storage;
  Region region;    // None: the enclosing region goes on
  bool is_literal;  // a stored graph has its value in place, not the number of a node

  bool IsInPlace() const { return tether::IsInPlace(storage); }

  void* AddressIn(const Any& owner) const {
    return reinterpret_cast<char*>(Raw(owner).v_obj) + info.offset;
  }

  /// The value where it lies, without a reference of its own. Only if IsInPlace().
  TVM_FFI_INLINE TVMFFIAny Peek(const Any& owner) const {
    const void* address = AddressIn(owner);
    if (storage == tether::kInAny) return *static_cast<const TVMFFIAny*>(address);
    TVMFFIAny raw{};
    if (TVM_FFI_PREDICT_TRUE(info.size == sizeof(int64_t))) {
      std::memcpy(&raw.v_uint64, address, sizeof(int64_t));
    } else if (storage == tether::kInInt32) {
      raw.v_int64 = *static_cast<const int32_t*>(address);
    } else if (storage == tether::kInBool) {
      raw.v_int64 = *static_cast<const bool*>(address);
    } else {
      raw.v_dtype = *static_cast<const DLDataType*>(address);
    }
    if (storage != tether::kInHandle) {
      raw.type_index = info.field_static_type_index;
    } else if (raw.v_obj != nullptr) {
      raw.type_index = raw.v_obj->type_index;
    }
    return raw;
  }

  TVM_FFI_INLINE Any Read(const Any& owner) const {
    if (!IsInPlace()) return CallGetter(AddressIn(owner));
    const TVMFFIAny raw = Peek(owner);
    return Borrowed(raw);
  }

  void Write(const Any& owner, const Any& value) const {
    TVM_FFI_CHECK_SAFE_CALL(reflection::CallFieldSetter(&info, AddressIn(owner), &Raw(value)));
  }

 private:
  Any CallGetter(void* address) const;
};

struct Plan {
  const TVMFFITypeInfo* type;
  std::string_view key;
  std::vector<Field> fields;
  std::string json_key;  // quoted
  int32_t kind;          // a TVMFFISEqHashKind
  bool is_enum;
  bool is_int_enum;
  /// Reflection shows nothing of what such an object holds, so only its address tells it apart.
  bool is_opaque;

  // The type as it was when the plan was made, and the plan before that, which may be in use.
  int32_t own_fields;
  const TVMFFITypeMetadata* metadata;
  const Plan* replaced;
};

/// The plans of recent types, by the low bits of their index.
inline std::atomic<const Plan*> recent_plans[4096];

const Plan& FindPlan(int32_t type_index);

inline bool IsCurrent(const Plan* plan, int32_t type_index) {
  return plan != nullptr && plan->type->type_index == type_index &&
         plan->own_fields == plan->type->num_fields && plan->metadata == plan->type->metadata;
}

inline std::atomic<const Plan*>& PlanSlot(int32_t type_index) {
  return recent_plans[static_cast<size_t>(type_index) % std::size(recent_plans)];
}

TVM_FFI_INLINE const Plan& PlanOf(int32_t type_index) {
  const Plan* plan = PlanSlot(type_index).load(std::memory_order_acquire);
  return IsCurrent(plan, type_index) ? *plan : FindPlan(type_index);
}

/// Hooks can be registered at any time, so they are read from their columns on each use.
struct Hooks {
  using Column = reflection::TypeAttrColumn;

  Column s_equal{reflection::type_attr::kSEqual};
  Column s_hash{reflection::type_attr::kSHash};
  Column s_visit{reflection::type_attr::kStructuralVisit};
  Column repr{reflection::type_attr::kRepr};
  Column hash{reflection::type_attr::kHash};
  Column eq{reflection::type_attr::kEq};
  Column compare{reflection::type_attr::kCompare};
  Column any_equal{reflection::type_attr::kAnyEqual};
  Column shallow_copy{reflection::type_attr::kShallowCopy};
  Column make{reflection::type_attr::kNew};
  Column to_json{reflection::type_attr::kDataToJson};
  Column from_json{reflection::type_attr::kDataFromJson};

  /// The function of that name which makes an object whose virtual calls reach a host's subclass.
  static AnyView ForSubclass(int32_t type, const char* name) {
    const bool overridable =
        details::FindTypeAttr(type, reflection::type_attr::kOverridable) != nullptr;
    return overridable ? details::FindTypeAttr(type, name) : AnyView();
  }

  bool CanCreate(const Plan& plan) const {
    return (plan.metadata != nullptr && plan.metadata->creator != nullptr) ||
           make[plan.type->type_index] != nullptr;
  }
};

const Hooks& AllHooks();

[[noreturn]] void RefuseStructure(const Plan& plan);

/// The plan of a type that structural equality and hashing support. Otherwise throws TypeError.
TVM_FFI_INLINE const Plan& StructuralPlanOf(int32_t type_index) {
  const Plan& plan = PlanOf(type_index);
  if (plan.kind == kTVMFFISEqHashKindUnsupported) RefuseStructure(plan);
  return plan;
}

/// Brings up to date what a copied or loaded object has cached about its fields.
void RefreshCachedHash(const Any& object);

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_PLAN_H_
