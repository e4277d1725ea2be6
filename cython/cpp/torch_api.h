// Reads torch's tensors, through functions that are looked up in the running torch.
//
// A torch.Tensor holds an at::Tensor, which is what torch's stable C functions take. Three facts
// have no such function, and are read from memory: where that at::Tensor lies, a tensor's dispatch
// keys, and its storage. torch_probe.h finds each. If anything is missing,
// `api.is_ready` stays false and tensors pass through DLPack.
//
// Eight calls for each tensor are most of a call's time. So the usual tensor's other fields are
// read from memory too, once probes have shown that they say what the functions do.
#ifndef TETHER_CYTHON_TORCH_API_H_
#define TETHER_CYTHON_TORCH_API_H_

#include <dlfcn.h>
#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "interpreter.h"

namespace tether::torch {

using Handle = void*;  // an at::Tensor*, which points at a pointer to the TensorImpl

struct Api {
  bool is_ready;
  // Dispatch keys, as bits. A plain tensor is dense, has memory, and has no pending sign.
  uint64_t plain_keys, cpu_keys, versioned_keys, mode_keys, autocast_keys;
  size_t tensor_offset, keys_offset, storage_offset, fields_offset, storage_fields_offset;
  const void* impl_class;  // the vtable of a TensorImpl whose Fields may be read, or null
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
  int32_t (*from_blob)(void*, int64_t, const int64_t*, const int64_t*, int64_t, int32_t, int32_t,
                       int32_t, Handle*);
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
         Find(&api.from_blob, "aoti_torch_create_tensor_from_blob") &&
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

TETHER_INLINE bool ReadGPU(Handle tensor, DLDevice* out) {
  int32_t type = 0;
  out->device_type = api.gpu;
  return (api.get_device_type(tensor, &type) | api.get_device_index(tensor, &out->device_id)) ==
             0 &&
         type == api.cuda_code;
}

TETHER_INLINE bool ReadDevice(Handle tensor, DLDevice* out) {
  *out = {kDLCPU, 0};
  return (KeysOf(tensor) & ~api.cpu_keys) == 0 || ReadGPU(tensor, out);
}

__attribute__((noinline)) inline Reading ReadByFunctions(Handle tensor, DLTensor* out) {
  int64_t rank = 0, bytes = 0, last = 0;
  int32_t dtype = 0;
  if (TETHER_UNLIKELY(!IsPlain(tensor) ||
                      (api.get_dtype(tensor, &dtype) | api.get_dim(tensor, &rank) |
                       api.get_sizes(tensor, &out->shape) | api.get_strides(tensor, &out->strides) |
                       api.get_storage_size(tensor, &bytes) |
                       api.get_storage_offset(tensor, &last) |
                       api.get_data_ptr(tensor, &out->data)) != 0 ||
                      static_cast<uint32_t>(dtype) >= 64 || api.dtypes[dtype].bits == 0 ||
                      !ReadDevice(tensor, &out->device))) {
    return kNotPlain;
  }
  out->dtype = api.dtypes[dtype];
  out->ndim = static_cast<int32_t>(rank);
  out->byte_offset = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (TETHER_UNLIKELY(out->shape[axis] == 0)) return kRead;
    last += (out->shape[axis] - 1) * out->strides[axis];
  }
  const int64_t size = out->dtype.bits * out->dtype.lanes / 8;
  return TETHER_LIKELY((last + 1) * size <= bytes && out->data != nullptr) ? kRead
                                                                           : kOutsideStorage;
}

// Runs of the members of a TensorImpl and of a StorageImpl.
struct Fields {
  static constexpr size_t kMostAxes = 5;  // with more, the next two are on the heap

  size_t rank;
  int64_t shape[kMostAxes], strides[kMostAxes];
  int64_t offset, count;
  uint16_t dtype;
};
struct StorageFields {
  char* data;
  void* unused[3];
  int64_t bytes;
  bool has_symbolic_size, also_unused[2];
  bool is_guarded;  // torch has work to do before it gives the address, as for copy-on-write
};

TETHER_INLINE const StorageFields& StorageFieldsOf(Handle tensor) {
  return At<StorageFields>(StorageOf(tensor), api.storage_fields_offset);
}

// False for anything unusual, which ReadByFunctions then decides.
TETHER_INLINE bool ReadFields(Handle tensor, DLTensor* out) {
  void* impl = ImplOf(tensor);
  if (TETHER_UNLIKELY(At<void*>(impl, 0) != api.impl_class || !IsPlain(tensor) ||
                      StorageOf(tensor) == nullptr)) {
    return false;
  }
  auto& fields = At<Fields>(impl, api.fields_offset);
  const StorageFields& storage = StorageFieldsOf(tensor);
  if (TETHER_UNLIKELY(fields.rank > Fields::kMostAxes || fields.count == 0 || fields.dtype >= 64 ||
                      storage.has_symbolic_size || storage.is_guarded || storage.data == nullptr)) {
    return false;
  }
  const DLDataType dtype = api.dtypes[fields.dtype];
  const int64_t size = dtype.bits * dtype.lanes / 8;
  int64_t end = fields.offset + 1;
  for (size_t axis = 0; axis < fields.rank; ++axis) {
    end += (fields.shape[axis] - 1) * fields.strides[axis];
  }
  *out = {storage.data + fields.offset * size,
          {kDLCPU, 0},
          static_cast<int32_t>(fields.rank),
          dtype,
          fields.shape,
          fields.strides,
          0};
  return TETHER_LIKELY(size != 0 && end * size <= storage.bytes) &&
         ReadDevice(tensor, &out->device);
}

// `out` points into the tensor.
TETHER_INLINE Reading Read(Handle tensor, DLTensor* out) {
  return TETHER_LIKELY(ReadFields(tensor, out)) ? kRead : ReadByFunctions(tensor, out);
}

inline bool IsSameView(const DLTensor& a, const DLTensor& b) {
  return a.data == b.data && a.ndim == b.ndim &&
         std::memcmp(&a.dtype, &b.dtype, sizeof(a.dtype)) == 0 &&
         std::equal(a.shape, a.shape + a.ndim, b.shape) &&
         std::equal(a.strides, a.strides + a.ndim, b.strides);
}

}  // namespace tether::torch

#endif  // TETHER_CYTHON_TORCH_API_H_
