// Works out a declared kernel's outputs before the call, with the plan that its export checks by.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tuple.h>
#include <tvm/ffi/details/kernel_plan.h>

#include <memory>

#include "kernel_api.h"
#include "runtime/builtin.h"

namespace tether {
namespace {

namespace ffi = tvm::ffi;
using ffi::details::KernelPlan;

// The name, the role, the shape, and a dtype for each instantiation or none.
using DeclaredParameter =
    ffi::Tuple<ffi::String, ffi::String, ffi::Optional<ffi::String>, ffi::Array<DLDataType>>;

KernelPlan::Role RoleNamed(const ffi::String& role) {
  if (role == "input") return KernelPlan::kInput;
  if (role == "optional") return KernelPlan::kOptionalInput;
  // The library has already refused a shape that names anything but an integer.
  return role == "output" ? KernelPlan::kOutput : KernelPlan::kInteger;
}

int InferOutputs(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* /*result*/) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const auto& plan = *static_cast<const KernelPlan*>(self);
  TVM_FFI_CHECK(count == plan.count() + 1 && args[count - 1].type_index == kTVMFFIOpaquePtr,
                TypeError);
  auto* outputs = static_cast<InferredOutputs*>(args[count - 1].v_ptr);
  KernelPlan::Bound bound;
  plan.Bind(args, true, &bound);
  int made = 0, extents = 0;
  for (const KernelPlan::Slot& slot : plan.tensors()) {
    if (slot.role != KernelPlan::kOutput || args[slot.position].type_index != kTVMFFINone) continue;
    int64_t* shape = outputs->extents + extents;
    extents += KernelPlan::OutputRank(slot, bound);
    if (made == InferredOutputs::kMostOutputs || extents > InferredOutputs::kMostExtents) {
      TVM_FFI_THROW(ValueError) << "A call allocates at most 32 outputs, with 256 axes in all";
    }
    outputs->tensors[made++] = plan.Output(slot, args, bound, shape);
  }
  TVM_FFI_SAFE_CALL_END();
}

ffi::Function OutputInference(const ffi::String& name,
                              const ffi::Array<DeclaredParameter>& parameters) {
  size_t variants = 1;
  for (const auto& parameter : parameters) variants = std::max(variants, parameter.get<3>().size());
  auto plan = std::make_unique<KernelPlan>(name.view());
  for (const auto& parameter : parameters) {
    const ffi::Optional<ffi::String> shape = parameter.get<2>();
    const ffi::String text = shape.value_or("");
    const ffi::Array<DLDataType> given = parameter.get<3>();
    std::vector<DLDataType> dtypes(given.begin(), given.end());
    dtypes.resize(variants);
    plan->Add(parameter.get<0>().c_str(), RoleNamed(parameter.get<1>()),
              shape.has_value() ? text.c_str() : nullptr, ffi::kAnyRank, dtypes.data(), variants);
  }
  plan->Finish(variants);
  return ffi::Function::FromExternC(plan.release(), InferOutputs,
                                    [](void* self) { delete static_cast<KernelPlan*>(self); });
}

TVM_FFI_STATIC_INIT_BLOCK() { ffi::details::DefBuiltin("ffi._OutputInference", OutputInference); }

}  // namespace
}  // namespace tether
