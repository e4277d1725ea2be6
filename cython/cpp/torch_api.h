// torch's tensors, read and made through functions that are looked up in the running torch.
//
// A torch.Tensor holds an at::Tensor, which is what torch's stable C functions take. Three facts
// have no such function, and are read from memory: where that at::Tensor lies, a tensor's dispatch
// keys, and its storage. `Learn` finds each in a probe tensor. If anything is missing or
// ambiguous, `api.is_ready` stays false and tensors pass through DLPack.
#ifndef TETHER_CYTHON_TORCH_API_H_
#define TETHER_CYTHON_TORCH_API_H_

#include <dlfcn.h>

#include <algorithm>
#include <string>

#include "kernel_api.h"
#include "loans.h"

namespace tether::torch {

using Handle = void*;  // an at::Tensor*, which points at a pointer to the TensorImpl

struct Api {
  bool is_ready;
  // Dispatch keys, as bits. A plain tensor is dense, has memory, and has no pending sign.
  uint64_t plain_keys, versioned_keys, mode_keys, autocast_keys;
  size_t tensor_offset, keys_offset, storage_offset;
  PyTypeObject* tensor_class;
  DLDeviceType gpu;  // what torch's "cuda" is
  int32_t cpu_code, cuda_code;
  DLDataType dtypes[64];  // by torch's code
  void* library;

  int32_t (*get_data_ptr)(Handle, void**);
  int32_t (*get_dim)(Handle, int64_t*);
  int32_t (*get_sizes)(Handle, int64_t**);
  int32_t (*get_strides)(Handle, int64_t**);
  int32_t (*get_dtype)(Handle, int32_t*);
  int32_t (*get_device_type)(Handle, int32_t*);
  int32_t (*get_device_index)(Handle, int32_t*);
  int32_t (*get_storage_size)(Handle, int64_t*);
  int32_t (*get_storage_offset)(Handle, int64_t*);
  int32_t (*empty_strided)(int64_t, const int64_t*, const int64_t*, int32_t, int32_t, int32_t,
                           Handle*);
  int32_t (*reinterpret)(Handle, int64_t, const int64_t*, const int64_t*, int64_t, Handle*);
  int32_t (*new_undefined)(Handle*);
  int32_t (*assign)(Handle from, Handle to);
  int32_t (*destroy)(Handle);
  bool (*grad_mode)();
  // These are C++, so their symbols spell their types.
  bool (*requires_grad)(const void* impl);
  void (*bump_version)(Handle);
  PyObject* (*wrap)(Handle);  // may move from the tensor
  // Nullable.
  const char* (*last_error)();
  DLPackManagedTensorAllocator other_allocator;
};
inline Api api;

template <typename F>
bool Find(F* function, const char* symbol) {
  *function = reinterpret_cast<F>(dlsym(api.library, symbol));
  return *function != nullptr;
}

// The number that torch's function of this name returns, or -1 if there is none.
inline int32_t Constant(const char* symbol) {
  int32_t (*function)() = nullptr;
  return Find(&function, symbol) ? function() : -1;
}

inline constexpr const char* kThreadKeys = "_ZN3c104impl26raw_local_dispatch_key_setE";

// `path` is that of torch._C, which depends on all of torch's libraries.
inline bool Open(const char* path) {
  api.library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (api.library == nullptr) return false;
  Find(&api.last_error, "torch_exception_get_what_without_backtrace");
  api.cpu_code = Constant("aoti_torch_device_type_cpu");
  api.cuda_code = Constant("aoti_torch_device_type_cuda");
  return api.cpu_code >= 0 && api.cuda_code >= 0 && dlsym(api.library, kThreadKeys) != nullptr &&
         Find(&api.get_data_ptr, "aoti_torch_get_data_ptr") &&
         Find(&api.get_dim, "aoti_torch_get_dim") && Find(&api.get_sizes, "aoti_torch_get_sizes") &&
         Find(&api.get_strides, "aoti_torch_get_strides") &&
         Find(&api.get_dtype, "aoti_torch_get_dtype") &&
         Find(&api.get_device_type, "aoti_torch_get_device_type") &&
         Find(&api.get_device_index, "aoti_torch_get_device_index") &&
         Find(&api.get_storage_size, "aoti_torch_get_storage_size") &&
         Find(&api.get_storage_offset, "aoti_torch_get_storage_offset") &&
         Find(&api.empty_strided, "aoti_torch_empty_strided") &&
         Find(&api.reinterpret, "aoti_torch__reinterpret_tensor") &&
         Find(&api.new_undefined, "aoti_torch_new_uninitialized_tensor") &&
         Find(&api.assign, "aoti_torch_assign_tensors") &&
         Find(&api.destroy, "aoti_torch_delete_tensor_object") &&
         Find(&api.grad_mode, "aoti_torch_grad_mode_is_enabled") &&
         Find(&api.requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv") &&
         Find(&api.bump_version, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") &&
         (Find(&api.wrap, "_Z16THPVariable_WrapRKN2at10TensorBaseE") ||
          Find(&api.wrap, "_Z16THPVariable_WrapN2at10TensorBaseE"));
}

template <typename T>
TETHER_INLINE T& At(const void* object, size_t offset) {
  return *reinterpret_cast<T*>(static_cast<char*>(const_cast<void*>(object)) + offset);
}
TETHER_INLINE Handle HandleOf(PyObject* tensor) { return &At<void*>(tensor, api.tensor_offset); }
TETHER_INLINE void* ImplOf(Handle tensor) { return At<void*>(tensor, 0); }
TETHER_INLINE uint64_t KeysOf(Handle tensor) {
  return At<uint64_t>(ImplOf(tensor), api.keys_offset);
}
TETHER_INLINE void*& StorageOf(Handle tensor) {
  return At<void*>(ImplOf(tensor), api.storage_offset);
}
// The strong count follows the vtable pointer.
TETHER_INLINE uint32_t* CountOf(void* storage) { return &At<uint32_t>(storage, sizeof(void*)); }

TETHER_INLINE bool IsTensor(PyObject* value) {
  return Py_TYPE(value) == api.tensor_class ||
         (api.is_ready && PyType_IsSubtype(Py_TYPE(value), api.tensor_class) != 0);
}
TETHER_INLINE bool IsPlain(Handle tensor) {
  const uint64_t keys = KeysOf(tensor);
  return (keys & ~api.plain_keys) == 0 && keys != 0;
}
TETHER_INLINE bool RequiresGrad(Handle tensor) { return api.requires_grad(ImplOf(tensor)); }

// A tensor made in inference mode has no version.
TETHER_INLINE void BumpVersion(Handle tensor) {
  if ((KeysOf(tensor) & api.versioned_keys) == 0) return;
  try {
    api.bump_version(tensor);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): neither has `t.data = such`.
  }
}

// How this thread's included and excluded keys differ from the usual ones.
TETHER_INLINE const uint64_t* ThreadKeys() {
  static thread_local const uint64_t* keys;
  if (TETHER_UNLIKELY(keys == nullptr))
    keys = static_cast<uint64_t*>(dlsym(api.library, kThreadKeys));
  return keys;
}
// Whether a tracer, a transform or a dispatch mode is watching.
TETHER_INLINE bool IsWatched() { return (ThreadKeys()[0] & api.mode_keys) != 0; }
TETHER_INLINE bool IsAutocasting() { return (ThreadKeys()[1] & api.autocast_keys) != 0; }

enum Reading : uint8_t { kRead, kNotPlain, kOutsideStorage };

// `out` points into the tensor.
TETHER_INLINE Reading Read(Handle tensor, DLTensor* out) {
  int64_t rank = 0, bytes = 0, last = 0;
  int32_t dtype = 0, device = 0;
  if (TETHER_UNLIKELY(!IsPlain(tensor) ||
                      (api.get_dtype(tensor, &dtype) | api.get_dim(tensor, &rank) |
                       api.get_sizes(tensor, &out->shape) | api.get_strides(tensor, &out->strides) |
                       api.get_device_type(tensor, &device) | api.get_storage_size(tensor, &bytes) |
                       api.get_storage_offset(tensor, &last) |
                       api.get_data_ptr(tensor, &out->data)) != 0 ||
                      static_cast<uint32_t>(dtype) >= 64 || api.dtypes[dtype].bits == 0)) {
    return kNotPlain;
  }
  out->dtype = api.dtypes[dtype];
  out->ndim = static_cast<int32_t>(rank);
  out->byte_offset = 0;
  out->device = {kDLCPU, 0};
  if (device != api.cpu_code) {
    out->device.device_type = api.gpu;
    if (device != api.cuda_code || api.get_device_index(tensor, &out->device.device_id) != 0) {
      return kNotPlain;
    }
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (TETHER_UNLIKELY(out->shape[axis] == 0)) return kRead;
    last += (out->shape[axis] - 1) * out->strides[axis];
  }
  const int64_t size = out->dtype.bits * out->dtype.lanes / 8;
  return TETHER_LIKELY((last + 1) * size <= bytes && out->data != nullptr) ? kRead
                                                                           : kOutsideStorage;
}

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
  Held* held = owner == nullptr ? nullptr : Hold(owner, {}, true);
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
    DLManagedTensorVersioned nothing{};
    TVMFFIObjectHandle made = nullptr;
    if (TVMFFITensorFromDLPackVersioned(&nothing, 0, 0, &made) != 0) return TensorObject{};
    const TensorObject copy = *static_cast<TensorObject*>(made);
    TVMFFIObjectDecRef(made);
    return copy;
  }();
  const auto* tensor = reinterpret_cast<TensorObject*>(object);
  if (object->deleter != sample.header.deleter || tensor->release != sample.release) return nullptr;
  auto* held = static_cast<Held*>(tensor->owner);
  DLTensor now;
  if (held->managed.deleter != Held::Delete || Read(held->tensor, &now) != kRead) return nullptr;
  const DLTensor& cell = tensor->cell;
  const bool is_same = now.data == cell.data && now.ndim == cell.ndim &&
                       std::memcmp(&now.dtype, &cell.dtype, sizeof(now.dtype)) == 0 &&
                       std::equal(now.shape, now.shape + now.ndim, cell.shape) &&
                       std::equal(now.strides, now.strides + now.ndim, cell.strides);
  return is_same ? held : nullptr;
}

// The offset of the one word among an object's first `size` bytes that has this value, or 0.
inline size_t OnlyOffsetOf(uint64_t value, const void* object, size_t size) {
  size_t found = 0;
  for (size_t offset = sizeof(value); offset + sizeof(value) <= size; offset += sizeof(value)) {
    if (At<uint64_t>(object, offset) != value) continue;
    if (found != 0) return 0;
    found = offset;
  }
  return found;
}

// The addresses and the keys are what torch's Python interface says of `probe`.
inline bool Learn(PyObject* probe, uintptr_t impl, uintptr_t storage, uint64_t keys) {
  constexpr size_t kImplSize = 176;  // at least, in every release
  api.tensor_offset = OnlyOffsetOf(impl, probe, sizeof(PyObject) + 2 * sizeof(void*));
  if (api.tensor_offset == 0) return false;
  Handle tensor = HandleOf(probe), alias = nullptr;
  api.keys_offset = OnlyOffsetOf(keys, ImplOf(tensor), kImplSize);
  api.storage_offset = OnlyOffsetOf(storage, ImplOf(tensor), kImplSize);
  if (api.keys_offset == 0 || api.storage_offset == 0) return false;
  const uint32_t* count = CountOf(StorageOf(tensor));
  const uint32_t before = *count;
  const int64_t one = 1;
  if (api.reinterpret(tensor, 1, &one, &one, 0, &alias) != 0) return false;
  const bool is_counted = *count == before + 1 && StorageOf(alias) == StorageOf(tensor);
  api.destroy(alias);
  return is_counted && *count == before;
}

// A new 2 x 3 tensor that no mode of torch's can have replaced. Raises.
inline PyObject* NewProbe() {
  int64_t shape[] = {2, 3};
  return ToPython(Empty({nullptr, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape}));
}

}  // namespace tether::torch

#endif  // TETHER_CYTHON_TORCH_API_H_
