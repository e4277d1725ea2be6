// Allocates torch's tensors, and keeps their memory for native code.
#ifndef TETHER_CYTHON_TORCH_MEMORY_H_
#define TETHER_CYTHON_TORCH_MEMORY_H_

#include "kernel_api.h"
#include "loans.h"
#include "torch_api.h"

namespace tether::torch {

inline constexpr DLTensor kNoTensor{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};

inline int32_t CodeOf(DLDataType dtype) {
  for (int32_t code = 0; code < 64; ++code) {
    if (std::memcmp(api.dtypes + code, &dtype, sizeof(dtype)) == 0)
      return dtype.bits != 0 ? code : -1;
  }
  return -1;
}

inline bool CanAllocate(const DLTensor& like) {
  const DLDeviceType type = like.device.device_type;
  return api.is_ready && (type == kDLCPU || type == api.gpu) && like.ndim <= 64 &&
         CodeOf(like.dtype) >= 0;
}

// A contiguous tensor from torch's allocator, or null. `like` must pass CanAllocate.
inline Handle Empty(const DLTensor& like) {
  int64_t strides[64];
  uint64_t step = 1;
  for (int32_t axis = like.ndim; axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(step);
    step *= std::max<int64_t>(like.shape[axis], 1);
  }
  const bool on_cpu = like.device.device_type == kDLCPU;
  Handle made = nullptr;
  const int32_t status = api.empty_strided(like.ndim, like.shape, strides, CodeOf(like.dtype),
                                           on_cpu ? api.cpu_code : api.cuda_code,
                                           on_cpu ? -1 : like.device.device_id, &made);
  return status == 0 ? made : nullptr;
}

inline const char* WhyNotAllocated() {
  return api.last_error != nullptr ? api.last_error() : "torch could not allocate the tensor";
}

// Takes over `tensor`, which may be null. Raises.
inline PyObject* ToPython(Handle tensor) {
  PyObject* made = nullptr;
  try {
    if (tensor != nullptr) made = api.wrap(tensor);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  if (tensor == nullptr) PyErr_SetString(PyExc_MemoryError, WhyNotAllocated());
  if (tensor != nullptr) api.destroy(tensor);
  return made;
}

// Another handle to the same tensor, or null.
inline Handle Share(Handle tensor) {
  Handle other = nullptr;
  if (api.new_undefined(&other) == 0) api.assign(tensor, other);
  return other;
}

// Keeps a tensor's memory even if `tensor.data = other` gives it new storage.
TETHER_INLINE void* HoldStorage(Handle tensor) {
  __atomic_fetch_add(CountOf(StorageOf(tensor)), 1, __ATOMIC_RELAXED);
  return StorageOf(tensor);
}

// An empty tensor that takes over a hold, and is good only for being destroyed: that is the one way
// to have torch release a storage. Without memory for it, this gives null and the storage leaks.
__attribute__((noinline)) inline Handle OwnerOf(void* storage) {
  const int64_t zero = 0;
  Handle fresh = Empty({nullptr, {kDLCPU, 0}, 1, {kDLUInt, 8, 1}, const_cast<int64_t*>(&zero)});
  Handle owner = nullptr;
  if (fresh == nullptr) return nullptr;
  if (api.reinterpret(fresh, 1, &zero, &zero, 0, &owner) == 0) {
    __atomic_fetch_sub(CountOf(std::exchange(StorageOf(owner), storage)), 1, __ATOMIC_ACQ_REL);
  }
  api.destroy(fresh);
  return owner;
}

TETHER_INLINE void ReleaseStorage(Handle tensor, void* storage) {
  if (TETHER_LIKELY(StorageOf(tensor) == storage)) {
    __atomic_fetch_sub(CountOf(storage), 1, __ATOMIC_ACQ_REL);
  } else if (Handle owner = OwnerOf(storage)) {
    api.destroy(owner);
  }
}

// A DLPack tensor that owns a torch tensor.
struct Held {
  DLManagedTensorVersioned managed;
  Handle tensor;
  void* storage;
  // Then torch may take the GIL to free it, which no deleter may wait for.
  bool is_known_to_python;

  static void Free(void* self) {
    auto* held = static_cast<Held*>(self);
    ReleaseStorage(held->tensor, held->storage);
    api.destroy(held->tensor);
    delete held;
  }
  static void Delete(DLManagedTensorVersioned* self) {
    if (stage == Stage::kGone) return;
    reinterpret_cast<Held*>(self)->is_known_to_python ? RunWithGIL(Free, self) : Free(self);
  }
};

// Takes over `tensor`, which `layout` describes. Null without memory.
inline Held* Hold(Handle tensor, const DLTensor& layout, bool is_known_to_python) {
  auto* held = new (std::nothrow)
      Held{{{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, nullptr, Held::Delete, 0, layout},
           tensor,
           nullptr,
           is_known_to_python};
  if (held == nullptr) api.destroy(tensor);
  if (held != nullptr) held->storage = HoldStorage(tensor);
  return held;
}

// Takes over a hold on `storage`, and keeps it until it is deleted. Null without memory.
inline DLManagedTensorVersioned* KeepStorage(void* storage) {
  Handle owner = OwnerOf(storage);
  Held* held = owner == nullptr ? nullptr : Hold(owner, kNoTensor, true);
  return held == nullptr ? nullptr : &held->managed;
}

// The allocator of a call with torch's tensors. Its results can go back to torch as they are.
inline int Allocate(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                    void (*fail)(void*, const char*, const char*)) {
  if (!CanAllocate(*like)) {
    if (api.other_allocator != nullptr) return api.other_allocator(like, out, context, fail);
    fail(context, "RuntimeError", "This torch cannot allocate a tensor of that dtype and device");
    return -1;
  }
  Handle tensor = Empty(*like);
  DLTensor layout;
  if (tensor != nullptr && Read(tensor, &layout) != kRead) {
    api.destroy(tensor);
    fail(context, "RuntimeError", "torch is tracing, and allocates tensors that have no memory");
    return -1;
  }
  Held* held = tensor == nullptr ? nullptr : Hold(tensor, layout, false);
  if (held == nullptr) fail(context, "MemoryError", WhyNotAllocated());
  *out = reinterpret_cast<DLManagedTensorVersioned*>(held);
  return held == nullptr ? -1 : 0;
}

// What a Tensor holds, if it is exactly a torch tensor that was held here; else null.
inline Held* HeldBy(TVMFFIObject* object) {
  // The core's tensors are known by their deleter, and its imports by how they release their owner.
  static const TensorObject sample = [] {
    DLManagedTensorVersioned nothing{{}, nullptr, nullptr, 0, kNoTensor};
    TVMFFIObjectHandle made = nullptr;
    if (TVMFFITensorFromDLPackVersioned(&nothing, 0, 0, &made) != 0)
      return TensorObject{{}, kNoTensor, nullptr, nullptr};
    const TensorObject copy = *static_cast<TensorObject*>(made);
    TVMFFIObjectDecRef(made);
    return copy;
  }();
  const auto* tensor = reinterpret_cast<TensorObject*>(object);
  if (object->deleter != sample.header.deleter || tensor->release != sample.release) return nullptr;
  auto* held = static_cast<Held*>(tensor->owner);
  DLTensor now;
  if (held->managed.deleter != Held::Delete || Read(held->tensor, &now) != kRead) return nullptr;
  return IsSameView(now, tensor->cell) ? held : nullptr;
}

}  // namespace tether::torch

#endif  // TETHER_CYTHON_TORCH_MEMORY_H_
