// The quick check of a declared kernel's call.
//
// Most declarations demand only that some dtypes, ranks and extents are equal. Those comparisons
// are listed when the library loads. A call that fails one, or has anything else to be checked, is
// left to the KernelPlan, which also words the error.
#ifndef TVM_FFI_DETAILS_KERNEL_CHECKLIST_H_
#define TVM_FFI_DETAILS_KERNEL_CHECKLIST_H_

#include <tvm/ffi/details/kernel_plan.h>

#include <algorithm>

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
      const auto place = static_cast<int32_t>(items_.size());
      int32_t twin = 0;
      while (twin < place && !HaveOneShape(slots[twin], slot)) ++twin;
      for (int32_t axis = 0; twin == place && axis < rank; ++axis) {
        const Extent here{place, axis - rank};
        Extent& source = sources[slot.shape.dims[axis].node.value];
        source.axis == 0 ? void(source = here) : equal_.push_back({source, here});
      }
      items_.push_back({slot.position, rank, twin < place ? twin : -1, slot.has_shape,
                        slot.shape.has_rest, slot.follows_type ? slot.dtypes.data() : nullptr});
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
    int32_t twin;            // an earlier item with the same shape, or -1
    bool has_shape, has_rest;
    const DLDataType* dtypes;  // by instantiation, or null if they are all alike
  };
  struct Extent {
    int32_t item, axis;  // the last axis is -1
  };
  struct Equality {
    Extent left, right;
  };

  static bool HaveOneShape(const KernelPlan::Slot& a, const KernelPlan::Slot& b) {
    return a.has_shape && b.has_shape && a.shape.has_rest == b.shape.has_rest &&
           std::equal(a.shape.dims.begin(), a.shape.dims.end(), b.shape.dims.begin(),
                      b.shape.dims.end(),
                      [](const auto& x, const auto& y) { return x.uses == y.uses; });
  }

  // The first `count` extents.
  TVM_FFI_INLINE static bool Agree(const DLTensor& a, const DLTensor& b, int64_t count) {
    while (count-- > 0) {
      if (a.shape[count] != b.shape[count]) return false;
    }
    return true;
  }

  TVM_FFI_NO_INLINE void AskPlan(const TVMFFIAny* args) const {
    KernelPlan::Bound bound;
    plan_->Bind(args, false, &bound);
  }

  TVM_FFI_INLINE bool Passes(const TVMFFIAny* args, size_t variant) const {
    const DLTensor* seen[kMostTensors];
    const DLTensor **next = seen, *rest = nullptr;
    int32_t rest_rank = 0;
    for (const Item& item : items_) {
      const DLTensor* tensor = *next++ = AsDLTensor(args + item.position);
      if (tensor == nullptr || !KernelPlan::Same(tensor->device, seen[0]->device) ||
          (item.dtypes != nullptr && !KernelPlan::Same(tensor->dtype, item.dtypes[variant]))) {
        return false;
      }
      const int32_t leading = tensor->ndim - item.rank;
      if (item.twin >= 0) {
        const DLTensor& twin = *seen[item.twin];
        if (tensor->ndim != twin.ndim || !Agree(*tensor, twin, twin.ndim)) return false;
      } else if (!item.has_rest) {
        if (leading != 0 && item.has_shape) return false;
      } else if (rest == nullptr) {
        if (leading < 0) return false;
        rest = tensor;
        rest_rank = leading;
      } else if (leading != rest_rank || !Agree(*tensor, *rest, leading)) {
        return false;
      }
    }
    for (const auto& [left, right] : equal_) {
      const DLTensor &a = *seen[left.item], &b = *seen[right.item];
      if (a.shape[a.ndim + left.axis] != b.shape[b.ndim + right.axis]) return false;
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
