// Tensor objects from and to DLPack, views, and allocation.
//
// However it was made, a Tensor here is one block: the DLTensor, a callback that lets go of the
// memory's owner, and its own copy of the shape and strides.
#include <tvm/ffi/container/tensor_layout.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <algorithm>

#include "kernel_api.h"
#include "runtime/support.h"

namespace tether {
namespace {

constexpr size_t kDefaultAlignment = 64;

bool IsReadOnly(TVMFFIObjectHandle object) {
  return IsA(object, kTVMFFITensor) &&
         static_cast<TVMFFIObject*>(object)->__padding == kTVMFFITensorReadOnlyMark;
}

bool IsEmpty(const DLTensor& tensor) {
  return std::count(tensor.shape, tensor.shape + tensor.ndim, 0) > 0;
}

int CheckShape(const DLTensor& tensor) {
  if (tensor.ndim < 0) return Raise("ValueError", {"A tensor's rank cannot be negative"});
  if (tensor.ndim > 0 && !tensor.shape) return Raise("ValueError", {"A tensor's shape is NULL"});
  if (std::any_of(tensor.shape, tensor.shape + tensor.ndim, [](int64_t n) { return n < 0; })) {
    return Raise("ValueError", {"A tensor's extents cannot be negative"});
  }
  return 0;
}

// Takes over `owner` on success only.
int NewTensor(const DLTensor& layout, bool read_only, void (*release)(void*), void* owner,
              TVMFFIObjectHandle* out) {
  auto* tensor = NewObject<TensorObject>(kTVMFFITensor, 2 * sizeof(int64_t) * layout.ndim);
  if (!tensor) return RaiseOutOfMemory();
  *tensor = {tensor->header, layout, release, owner};
  if (read_only) tensor->header.__padding = kTVMFFITensorReadOnlyMark;
  int64_t* shape = tensor->cell.shape = reinterpret_cast<int64_t*>(tensor + 1);
  int64_t* strides = tensor->cell.strides = shape + layout.ndim;
  uint64_t row_major = 1;
  for (int32_t i = layout.ndim - 1; i >= 0; --i) {
    shape[i] = layout.shape[i];
    strides[i] = layout.strides ? layout.strides[i] : static_cast<int64_t>(row_major);
    row_major *= shape[i];
  }
  *out = tensor;
  return 0;
}

template <typename Managed>
void ReleaseManaged(void* owner) {
  auto* managed = static_cast<Managed*>(owner);
  if (managed->deleter) managed->deleter(managed);
}

template <typename Managed>
int Import(Managed* source, bool read_only, int32_t alignment, bool contiguous,
           TVMFFIObjectHandle* out) {
  DLTensor layout = source->dl_tensor;
  if (CheckShape(layout) != 0) return -1;
  if (tvm::ffi::IsDirectAddressDevice(layout.device)) {
    // Kernels read `data` and forget the offset.
    if (layout.data) layout.data = static_cast<char*>(layout.data) + layout.byte_offset;
    layout.byte_offset = 0;
  }
  if (alignment > 0 && !tvm::ffi::IsAligned(layout, alignment)) {
    return Raise("RuntimeError",
                 {"FromDLPack: Data is not aligned to ", std::to_string(alignment), " bytes."});
  }
  if (contiguous && !tvm::ffi::IsContiguous(layout)) {
    return Raise("RuntimeError", {"FromDLPack: Tensor is not contiguous."});
  }
  return NewTensor(layout, read_only, ReleaseManaged<Managed>, source, out);
}

template <typename Managed>
int Export(TVMFFIObjectHandle tensor, Managed** out) {
  if (!IsA(tensor, kTVMFFITensor))
    return Raise("TypeError", {"Only an ffi.Tensor can be exported"});
  auto* managed = new (std::nothrow) Managed();
  if (!managed) return RaiseOutOfMemory();
  managed->dl_tensor = *TVMFFITensorGetDLTensorPtr(tensor);
  managed->manager_ctx = Share(tensor).release();
  managed->deleter = [](Managed* self) {
    TVMFFIObjectDecRef(self->manager_ctx);
    delete self;
  };
  *out = managed;
  return 0;
}

int AllocateOnHeap(const DLTensor& like, TVMFFIObjectHandle* out) {
  if (like.device.device_type != kDLCPU) {
    return Raise(
        "RuntimeError",
        {"No tensor allocator is set for device type ", std::to_string(like.device.device_type),
         ". Pass the function a tensor from the framework that should own the result"});
  }
  int64_t bits = IsEmpty(like) ? 0 : int64_t{like.dtype.bits} * like.dtype.lanes;
  for (int32_t i = 0; i < like.ndim; ++i) {
    if (__builtin_mul_overflow(bits, like.shape[i], &bits)) {
      return Raise("MemoryError", {"The tensor's size in bytes overflows"});
    }
  }
  size_t bytes = (static_cast<size_t>(bits) + 7) / 8;
  size_t blocks = bytes / kDefaultAlignment + 1;
  void* data = std::aligned_alloc(kDefaultAlignment, blocks * kDefaultAlignment);
  if (!data) {
    return Raise("MemoryError", {"Cannot allocate a tensor of ", std::to_string(bytes), " bytes"});
  }
  DLTensor layout = {data, like.device, like.ndim, like.dtype, like.shape, nullptr, 0};
  int status = NewTensor(layout, false, std::free, data, out);
  if (status != 0) std::free(data);
  return status;
}

int AllocateWith(DLPackManagedTensorAllocator allocator, DLTensor* like, TVMFFIObjectHandle* out) {
  auto report = [](void* reported, const char* kind, const char* message) {
    *static_cast<bool*>(reported) = true;
    TVMFFIErrorSetRaisedFromCStr(kind, message);
  };
  bool reported = false;
  DLManagedTensorVersioned* managed = nullptr;
  if (allocator(like, &managed, &reported, report) != 0 || !managed) {
    return reported ? -1 : Raise("RuntimeError", {"The tensor allocator failed, giving no reason"});
  }
  int status = TVMFFITensorFromDLPackVersioned(managed, 0, 0, out);
  if (status != 0) ReleaseManaged<DLManagedTensorVersioned>(managed);
  return status;
}

}  // namespace
}  // namespace tether

using namespace tether;

int TVMFFITensorFromDLPack(DLManagedTensor* source, int32_t alignment, int32_t contiguous,
                           TVMFFIObjectHandle* out) {
  if (!source || !out) return RaiseNull(__func__);
  return Import(source, false, alignment, contiguous, out);
}

int TVMFFITensorFromDLPackVersioned(DLManagedTensorVersioned* source, int32_t alignment,
                                    int32_t contiguous, TVMFFIObjectHandle* out) {
  if (!source || !out) return RaiseNull(__func__);
  if (source->version.major > DLPACK_MAJOR_VERSION) {
    return Raise("BufferError", {"FromDLPack: Version ", std::to_string(source->version.major),
                                 " of DLPack is not supported."});
  }
  if (source->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) {
    return Raise("RuntimeError", {"FromDLPack: Padded sub-byte elements are not supported."});
  }
  return Import(source, source->flags & DLPACK_FLAG_BITMASK_READ_ONLY, alignment, contiguous, out);
}

int TVMFFITensorToDLPack(TVMFFIObjectHandle tensor, DLManagedTensor** out) {
  if (!out) return RaiseNull(__func__);
  if (IsReadOnly(tensor)) {
    return Raise("BufferError", {"A read-only tensor can only be exported as DLPack 1.0 or later"});
  }
  return Export(tensor, out);
}

int TVMFFITensorToDLPackVersioned(TVMFFIObjectHandle tensor, DLManagedTensorVersioned** out) {
  if (!out) return RaiseNull(__func__);
  if (Export(tensor, out) != 0) return -1;
  (*out)->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  (*out)->flags = IsReadOnly(tensor) ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return 0;
}

int TVMFFITensorCreateUnsafeView(TVMFFIObjectHandle owner, const DLTensor* layout,
                                 TVMFFIObjectHandle* out) {
  if (!owner || !layout || !out) return RaiseNull(__func__);
  auto release = [](void* held) { TVMFFIObjectDecRef(held); };
  if (CheckShape(*layout) != 0 || NewTensor(*layout, IsReadOnly(owner), release, owner, out) != 0) {
    return -1;
  }
  Retain(owner);
  return 0;
}

int TVMFFIEnvTensorAlloc(DLTensor* like, TVMFFIObjectHandle* out) {
  if (!like || !out) return RaiseNull(__func__);
  if (CheckShape(*like) != 0) return -1;
  DLPackManagedTensorAllocator allocator = TVMFFIEnvGetDLPackManagedTensorAllocator();
  return allocator ? AllocateWith(allocator, like, out) : AllocateOnHeap(*like, out);
}
