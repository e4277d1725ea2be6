// Finds out, from probe tensors, where the running torch keeps what torch_api.h reads from memory.
#ifndef TETHER_CYTHON_TORCH_PROBE_H_
#define TETHER_CYTHON_TORCH_PROBE_H_

#include "torch_memory.h"

namespace tether::torch {

// The keys end a TensorImpl, which has this size or, in later releases, a word less.
inline constexpr size_t kImplSize = 184;

// The offset of the first word among an object's first `size` bytes that has this value, or 0.
inline size_t OffsetOf(uint64_t value, const void* object, size_t size) {
  for (size_t offset = sizeof(value); offset + sizeof(value) <= size; offset += sizeof(value)) {
    if (At<uint64_t>(object, offset) == value) return offset;
  }
  return 0;
}

// The addresses and the keys are what torch's Python interface says of `probe`.
inline bool Learn(PyObject* probe, uintptr_t impl, uintptr_t storage, uint64_t keys) {
  api.tensor_offset = OffsetOf(impl, probe, sizeof(PyObject) + 2 * sizeof(void*));
  if (api.tensor_offset == 0) return false;
  Handle tensor = HandleOf(probe), alias = nullptr;
  api.keys_offset = OffsetOf(keys, ImplOf(tensor), kImplSize);
  api.storage_offset = OffsetOf(storage, ImplOf(tensor), kImplSize);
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

// Whether the fields of a view of `bytes` say just what torch's functions do.
inline bool FieldsAgree(DLDataType dtype, std::initializer_list<int64_t> shape,
                        std::initializer_list<int64_t> strides, int64_t offset) {
  alignas(16) static char bytes[2048];
  const int64_t count = 100, one = 1;
  Handle flat = nullptr, view = nullptr;
  if (api.from_blob(bytes, 1, &count, &one, 0, CodeOf(dtype), api.cpu_code, -1, &flat) != 0) {
    return false;
  }
  const int32_t status = api.reinterpret(flat, static_cast<int64_t>(shape.size()), shape.begin(),
                                         strides.begin(), offset, &view);
  api.destroy(flat);
  if (status != 0) return false;
  DLTensor found, told;
  int64_t size = 0;
  api.get_storage_size(view, &size);
  const bool agree = ReadFields(view, &found) && ReadByFunctions(view, &told) == kRead &&
                     IsSameView(found, told) && StorageFieldsOf(view).bytes == size;
  api.destroy(view);
  return agree;
}

// Lets ReadFields serve tensors of the probe's C++ class, if it reads a range of them rightly.
// `Learn` must have succeeded.
inline bool LearnFields(PyObject* probe) {
  constexpr size_t kStorageSize = 64;  // at least, in every release
  Handle tensor = HandleOf(probe);
  int64_t *shape = nullptr, bytes = 0;
  if ((api.get_sizes(tensor, &shape) | api.get_storage_size(tensor, &bytes)) != 0) return false;
  api.fields_offset = reinterpret_cast<uintptr_t>(shape) -
                      reinterpret_cast<uintptr_t>(ImplOf(tensor)) - offsetof(Fields, shape);
  api.storage_fields_offset =
      OffsetOf(bytes, StorageOf(tensor), kStorageSize) - offsetof(StorageFields, bytes);
  if (api.keys_offset < sizeof(Fields) || api.fields_offset > api.keys_offset - sizeof(Fields) ||
      api.storage_fields_offset > kStorageSize - sizeof(StorageFields)) {
    return false;
  }
  api.impl_class = At<void*>(ImplOf(tensor), 0);
  const bool agree = FieldsAgree({kDLFloat, 32, 1}, {2, 3}, {1, 7}, 5) &&
                     FieldsAgree({kDLBool, 8, 1}, {}, {}, 11) &&
                     FieldsAgree({kDLBfloat, 16, 1}, {9}, {0}, 0) &&
                     FieldsAgree({kDLComplex, 128, 1}, {2, 3, 4, 5, 6}, {11, 7, 5, 3, 2}, 13);
  if (!agree) api.impl_class = nullptr;
  return agree;
}

}  // namespace tether::torch

#endif  // TETHER_CYTHON_TORCH_PROBE_H_
