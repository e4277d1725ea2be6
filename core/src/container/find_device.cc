// Finds the device that a container argument belongs to, for a binding that has to pick a stream.
// The walk keeps its own stack and enters each container once, so depth, cycles and shared nodes
// cost no more than the number of items. It runs no foreign code, so it can borrow what it visits.
#include <tvm/ffi/container/map_ref.h>
#include <tvm/ffi/container/tensor.h>

#include <unordered_set>

#include "runtime/builtin.h"

namespace tvm::ffi {
namespace {

bool IsOffCPU(const DLTensor* tensor) {
  return tensor != nullptr && tensor->device.device_type != kDLCPU;
}

// Pushes the items of `node` that could hold the answer, the first on top.
void PushItems(const TVMFFIAny* node, std::vector<const TVMFFIAny*>* pending) {
  const auto first = static_cast<std::ptrdiff_t>(pending->size());
  auto push = [pending](const Any& value) {
    const TVMFFIAny* item = details::RawElement(value);
    if (details::AsSeq(item) != nullptr || details::AsMap(item) != nullptr ||
        (item->type_index == kTVMFFITensor && IsOffCPU(details::AsDLTensor(item)))) {
      pending->push_back(item);
    }
  };
  if (const SeqBaseObj* seq = details::AsSeq(node)) {
    for (const Any& item : *seq) push(item);
  } else if (const MapBaseObj* map = details::AsMap(node)) {
    for (const MapBaseObj::KVType& entry : *map) push(entry.second);
  }
  std::reverse(pending->begin() + first, pending->end());
}

DLDevice FindFirstNonCPUDevice(AnyView value) {
  const TVMFFIAny root = value.CopyToTVMFFIAny();
  if (const DLTensor* tensor = details::AsDLTensor(&root); IsOffCPU(tensor)) return tensor->device;
  std::vector<const TVMFFIAny*> pending;
  std::unordered_set<const TVMFFIObject*> entered;
  PushItems(&root, &pending);
  while (!pending.empty()) {
    const TVMFFIAny* node = pending.back();
    pending.pop_back();
    if (const DLTensor* tensor = details::AsDLTensor(node)) return tensor->device;
    if (entered.insert(node->v_obj).second) PushItems(node, &pending);
  }
  return {kDLCPU, 0};
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.ContainerFindFirstNonCPUDevice", FindFirstNonCPUDevice);
}

}  // namespace tvm::ffi
