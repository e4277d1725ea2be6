// The quick check of a declared kernel's call.
//
// Most declarations demand only that some dtypes, ranks and extents are equal. Those comparisons
// are listed when the library loads. A call that fails one, or has anything else to be checked, is
// left to the KernelPlan, which also words the error.
#ifndef TVM_FFI_DETAILS_KERNEL_CHECKLIST_H_
#define TVM_FFI_DETAILS_KERNEL_CHECKLIST_H_

#include <tvm/ffi/details/kernel_plan.h>

namespace tvm::ffi::details {

class TVM_FFI_LOCAL KernelChecklist {
 public:
  // `plan` must outlive this.
  TVM_FFI_COLD_CODE explicit KernelChecklist(const KernelPlan* plan) : plan_(plan) {
    const std::vector<KernelPlan::Slot>& slots = plan->tensors();
    if (!plan->HasOnlyNames() || slots.size() > kMostTensors) return;
    Extent sources[Formulas::kMostNames] = {};
    for (const KernelPlan::Slot& slot : slots) {
      if (slot.role == KernelPlan::kOutput && slot.dtypes.empty()) return;
      const auto rank = static_cast<int32_t>(slot.shape.dims.size());
      for (int32_t axis = 0; axis < rank; ++axis) {
        const Extent here{static_cast<int32_t>(items_.size()), axis - rank};
        Extent& source = sources[slot.shape.dims[axis].node.value];
        source.axis == 0 ? void(source = here) : equal_.push_back({source, here});
      }
      items_.push_back({slot.position, rank, slot.has_shape, slot.shape.has_rest,
                        slot.follows_type ? slot.dtypes.data() : nullptr});
    }
    is_complete_ = !items_.empty();
  }

  // The instantiation to call. Throws as KernelPlan::Bind does.
  size_t Check(const TVMFFIAny* args, int32_t count) const {
    if (TVM_FFI_PREDICT_FALSE(count != plan_->count())) return 0;
    const size_t variant = plan_->Variant(args);
    if (!is_complete_ || !Passes(args, variant)) AskPlan(args);
    return variant;
  }

 private:
  static constexpr size_t kMostTensors = 32;

  struct Item {
    int32_t position, rank;  // the rank leaves out `...`
    bool has_shape, has_rest;
    const DLDataType* dtypes;  // by instantiation, or null if they are all alike
  };
  struct Extent {
    int32_t item, axis;  // the last axis is -1
  };
  struct Equality {
    Extent left, right;
  };

  TVM_FFI_NO_INLINE void AskPlan(const TVMFFIAny* args) const {
    KernelPlan::Bound bound;
    plan_->Bind(args, false, &bound);
  }

  TVM_FFI_INLINE bool Passes(const TVMFFIAny* args, size_t variant) const {
    const int64_t* ends[kMostTensors];
    const int64_t **end = ends, *rest = nullptr;
    int32_t rest_rank = -1;
    const DLTensor* first = AsDLTensor(args + items_[0].position);
    if (first == nullptr) return false;
    for (const Item& item : items_) {
      const DLTensor* tensor = AsDLTensor(args + item.position);
      if (tensor == nullptr || !KernelPlan::Same(tensor->device, first->device) ||
          (item.dtypes != nullptr && !KernelPlan::Same(tensor->dtype, item.dtypes[variant]))) {
        return false;
      }
      *end++ = tensor->shape + tensor->ndim;
      const int32_t leading = tensor->ndim - item.rank;
      if (!item.has_rest) {
        if (leading != 0 && item.has_shape) return false;
      } else if (rest_rank < 0) {
        if (leading < 0) return false;
        rest_rank = leading;
        rest = tensor->shape;
      } else {
        if (leading != rest_rank) return false;
        for (int32_t axis = 0; axis < leading; ++axis) {
          if (tensor->shape[axis] != rest[axis]) return false;
        }
      }
    }
    for (const auto& [left, right] : equal_) {
      if (ends[left.item][left.axis] != ends[right.item][right.axis]) return false;
    }
    return true;
  }

  const KernelPlan* plan_;
  std::vector<Item> items_;
  std::vector<Equality> equal_;
  bool is_complete_ = false;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_KERNEL_CHECKLIST_H_
