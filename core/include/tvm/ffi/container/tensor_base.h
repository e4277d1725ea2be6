// Tensor owns its memory through an object; TensorView is a copy of a DLTensor that owns nothing,
// and is the cheaper parameter. DLPack import, export and views are the core's work, so the rules
// for read-only tensors stand in one place.
#ifndef TVM_FFI_CONTAINER_TENSOR_BASE_H_
#define TVM_FFI_CONTAINER_TENSOR_BASE_H_

#include <tvm/ffi/container/tensor_layout.h>
#include <tvm/ffi/device.h>
#include <tvm/ffi/dtype.h>

namespace tvm::ffi {

class TensorObj : public Object, public DLTensor {
 public:
  // The export keeps this tensor alive until its deleter is called.
  DLManagedTensor* ToDLPack() const { return Export(TVMFFITensorToDLPack); }
  DLManagedTensorVersioned* ToDLPackVersioned() const {
    return Export(TVMFFITensorToDLPackVersioned);
  }

  static constexpr int32_t _type_index = kTVMFFITensor;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFITensor, TensorObj, Object);

 private:
  template <typename Managed>
  Managed* Export(int (*exporter)(TVMFFIObjectHandle, Managed**)) const {
    Managed* managed = nullptr;
    TVM_FFI_CHECK_SAFE_CALL(exporter(details::ObjectUnsafe::GetHeader(this), &managed));
    return managed;
  }
};

namespace details {

TVM_FFI_INLINE bool HasReadOnlyMark(const TVMFFIObject* tensor) {
  return tensor->__padding == kTVMFFITensorReadOnlyMark;
}

// Followed in memory by its shape and then its strides.
template <typename Alloc>
class AllocatedTensorObj : public TensorObj {
 public:
  template <typename... Extra>
  AllocatedTensorObj(Alloc alloc, const DLTensor& prototype, Extra&&... extra)
      : alloc_(std::move(alloc)) {
    DLTensor* tensor = this;
    *tensor = prototype;
    shape = reinterpret_cast<int64_t*>(this + 1);
    strides = std::copy_n(prototype.shape, ndim, shape);
    if (prototype.strides == nullptr) {
      FillRowMajorStrides(ShapeOf(prototype), strides);
    } else {
      std::copy_n(prototype.strides, ndim, strides);
    }
    alloc_.AllocData(tensor, std::forward<Extra>(extra)...);
  }
  ~AllocatedTensorObj() { alloc_.FreeData(static_cast<DLTensor*>(this)); }

 private:
  Alloc alloc_;
};

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowNullTensor() {
  TVM_FFI_THROW(TypeError) << "Expected a tensor but got None";
}

}  // namespace details

// May be null, as when a caller passes None; reading a null one throws TypeError.
class Tensor : public ObjectRef, public details::TensorAccess<Tensor> {
 public:
  using ContainerType = TensorObj;

  Tensor() = default;
  explicit Tensor(ObjectPtr<TensorObj> object) : ObjectRef(std::move(object)) {}
  explicit Tensor(UnsafeInit tag) : ObjectRef(tag) {}

  const TensorObj* get() const { return get_mutable(); }
  const TensorObj* operator->() const {
    if (get() == nullptr) details::ThrowNullTensor();
    return get();
  }
  const DLTensor* GetDLTensorPtr() const { return get(); }

  bool IsAligned(size_t alignment) const { return ffi::IsAligned(*operator->(), alignment); }
  // Whether the memory's owner forbids writing to it.
  bool IsReadOnly() const { return details::HasReadOnlyMark(Header()); }

  // A view that keeps this tensor alive. Nothing checks that it stays inside the memory.
  Tensor as_strided(ShapeView shape, ShapeView strides,
                    std::optional<int64_t> element_offset = std::nullopt) const {
    DLTensor view = details::Restrided(*operator->(), shape, strides, element_offset.value_or(0));
    return Make(TVMFFITensorCreateUnsafeView, Header(), &view);
  }

  DLManagedTensor* ToDLPack() const { return (*this)->ToDLPack(); }
  DLManagedTensorVersioned* ToDLPackVersioned() const { return (*this)->ToDLPackVersioned(); }

  // Takes over `source` on success only.
  static Tensor FromDLPack(DLManagedTensor* source, size_t require_alignment = 0,
                           bool require_contiguous = false) {
    return Make(TVMFFITensorFromDLPack, source, static_cast<int32_t>(require_alignment),
                require_contiguous);
  }
  static Tensor FromDLPackVersioned(DLManagedTensorVersioned* source, size_t require_alignment = 0,
                                    bool require_contiguous = false) {
    return Make(TVMFFITensorFromDLPackVersioned, source, static_cast<int32_t>(require_alignment),
                require_contiguous);
  }

  // Pass TVMFFIEnvTensorAlloc to allocate from the caller's framework.
  static Tensor FromEnvAlloc(int (*alloc)(DLTensor*, TVMFFIObjectHandle*), ShapeView shape,
                             DLDataType dtype, DLDevice device) {
    DLTensor prototype = details::TensorPrototype(shape, dtype, device);
    return Make(alloc, &prototype);
  }

  // Calls `alloc.AllocData(DLTensor*, extra...)` now and `alloc.FreeData(DLTensor*)` at the end.
  template <typename Alloc, typename... Extra>
  static Tensor FromNDAlloc(Alloc alloc, ShapeView shape, DLDataType dtype, DLDevice device,
                            Extra&&... extra) {
    return Allocate(std::move(alloc), details::TensorPrototype(shape, dtype, device),
                    std::forward<Extra>(extra)...);
  }
  template <typename Alloc, typename... Extra>
  static Tensor FromNDAllocStrided(Alloc alloc, ShapeView shape, ShapeView strides,
                                   DLDataType dtype, DLDevice device, Extra&&... extra) {
    details::CheckOneStridePerAxis(shape, strides);
    DLTensor prototype = details::TensorPrototype(shape, dtype, device);
    prototype.strides = const_cast<int64_t*>(strides.data());
    return Allocate(std::move(alloc), prototype, std::forward<Extra>(extra)...);
  }

 protected:
  TensorObj* get_mutable() const { return static_cast<TensorObj*>(data_.get()); }

 private:
  TVMFFIObject* Header() const { return details::ObjectUnsafe::GetHeader(operator->()); }

  // Calls a C function whose last parameter receives a new tensor.
  template <typename F, typename... Args>
  static Tensor Make(F function, Args... args) {
    TVMFFIObjectHandle handle = nullptr;
    TVM_FFI_CHECK_SAFE_CALL(function(args..., &handle));
    return Tensor(
        details::ObjectUnsafe::ObjectPtrFromOwned<TensorObj>(static_cast<TVMFFIObject*>(handle)));
  }

  template <typename Alloc, typename... Extra>
  static Tensor Allocate(Alloc alloc, const DLTensor& prototype, Extra&&... extra) {
    return Tensor(make_inplace_array_object<details::AllocatedTensorObj<Alloc>, int64_t>(
        2 * static_cast<size_t>(prototype.ndim), std::move(alloc), prototype,
        std::forward<Extra>(extra)...));
  }
};

// Valid only while whatever owns the data, the shape and the strides is alive.
class TensorView : public details::TensorAccess<TensorView> {
 public:
  TensorView(const Tensor& tensor) : tensor_(*tensor.operator->()) {}
  TensorView(const DLTensor* tensor) : tensor_(*NotNull(tensor)) {}
  TensorView(Tensor&&) = delete;
  TensorView& operator=(const Tensor& tensor) { return *this = TensorView(tensor); }
  TensorView& operator=(Tensor&&) = delete;

  const DLTensor* operator->() const { return &tensor_; }

  // Borrows `shape` and `strides` too. Nothing checks that it stays inside the memory.
  TensorView as_strided(ShapeView shape, ShapeView strides,
                        std::optional<int64_t> element_offset = std::nullopt) const {
    return {UnsafeInit{}, details::Restrided(tensor_, shape, strides, element_offset.value_or(0))};
  }

 protected:
  TensorView(UnsafeInit, const DLTensor& tensor) : tensor_(tensor) {}

 private:
  friend struct TypeTraits<TensorView>;

  static const DLTensor* NotNull(const DLTensor* tensor) {
    TVM_FFI_ICHECK(tensor != nullptr) << "A TensorView needs a DLTensor";
    return tensor;
  }

  DLTensor tensor_;
};

inline size_t GetDataSize(const Tensor& tensor) { return GetDataSize(*tensor.operator->()); }
inline size_t GetDataSize(const TensorView& tensor) { return GetDataSize(*tensor.operator->()); }

namespace details {

// The tensor in `src`, in either form, or null if it holds none.
TVM_FFI_INLINE const DLTensor* AsDLTensor(const TVMFFIAny* src) {
  if (TVM_FFI_PREDICT_TRUE(src->type_index == kTVMFFITensor)) {
    return reinterpret_cast<const DLTensor*>(src->v_obj + 1);
  }
  return src->type_index == kTVMFFIDLTensorPtr ? static_cast<const DLTensor*>(src->v_ptr) : nullptr;
}

}  // namespace details

template <>
struct TypeTraits<TensorView> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr int32_t field_static_type_index = kTVMFFIDLTensorPtr;

  TVM_FFI_INLINE static void CopyToAnyView(const TensorView& src, TVMFFIAny* result) {
    TypeTraits<DLTensor*>::CopyToAnyView(const_cast<DLTensor*>(&src.tensor_), result);
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* src) {
    return src->type_index == kTVMFFIDLTensorPtr;
  }
  static TensorView CopyFromAnyViewAfterCheck(const TVMFFIAny* src) {
    return details::AsDLTensor(src);
  }
  TVM_FFI_INLINE static std::optional<TensorView> TryCastFromAnyView(const TVMFFIAny* src) {
    const DLTensor* tensor = details::AsDLTensor(src);
    if (tensor == nullptr) return std::nullopt;
    return TensorView(UnsafeInit{}, *tensor);
  }
  static std::string TypeStr() { return TypeTraits<DLTensor*>::TypeStr(); }
  static std::string TypeSchema() { return TypeTraits<DLTensor*>::TypeSchema(); }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_TENSOR_BASE_H_
