// TensorOf<T, rank, constraints...>: a TensorView whose element type and layout were checked when
// it was made, so a kernel can index it without checks of its own.
//
// The template arguments reduce to one constant, a TensorSpec. Testing a tensor against it inlines
// to a few comparisons. The words of a failure come from plain functions, shared by all types.
#ifndef TVM_FFI_CONTAINER_TENSOR_OF_H_
#define TVM_FFI_CONTAINER_TENSOR_OF_H_

#include <tvm/ffi/container/tensor_base.h>
#include <tvm/ffi/extra/dtype.h>

namespace tvm::ffi {

inline constexpr int kAnyRank = -1;
// Row-major without gaps.
struct Contiguous {};
// The CPU's memory, pinned or not.
struct OnCPU {};
// CUDA device memory, or managed memory.
struct OnCUDA {};

namespace details {

struct TensorSpec {
  DLDataType dtype;
  int32_t ndim;
  bool writable;
  bool contiguous;
  bool on_cpu;
  bool on_cuda;

  TVM_FFI_INLINE bool AllowsDevice(DLDeviceType type) const {
    if (on_cpu) return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost;
    return !on_cuda || type == kDLCUDA || type == kDLCUDAManaged;
  }

  TVM_FFI_INLINE bool Allows(const DLTensor& tensor, bool read_only) const {
    return std::memcmp(&tensor.dtype, &dtype, sizeof(dtype)) == 0 &&
           (ndim == kAnyRank || tensor.ndim == ndim) && !(writable && read_only) &&
           AllowsDevice(tensor.device.device_type) &&
           (!contiguous || IsRowMajor(tensor, ndim == kAnyRank ? tensor.ndim : ndim));
  }

  // As in "a contiguous 1-d float32 tensor on cpu".
  std::string Expected(bool read_only) const {
    std::string words = writable && read_only ? "writable " : "";
    if (contiguous) words += "contiguous ";
    return Phrase(words, ndim, dtype) + (on_cpu ? " on cpu" : on_cuda ? " on cuda" : "");
  }

  // The rank and dtype of `tensor`, and whatever else about it is at fault.
  std::string Got(const DLTensor& tensor, bool read_only) const {
    std::string words = writable && read_only ? "read-only " : "";
    if (contiguous && !IsContiguous(tensor)) words += "non-contiguous ";
    std::string text = Phrase(words, tensor.ndim, tensor.dtype);
    if (AllowsDevice(tensor.device.device_type)) return text;
    return text + " on " + DeviceText(tensor.device);
  }

  std::string ToJSON() const {
    std::string json = R"({"dtype":")" + std::string(DLDataTypeToString(dtype)) + '"';
    if (ndim != kAnyRank) json += R"(,"ndim":)" + std::to_string(ndim);
    json += writable ? R"(,"writable":true)" : R"(,"writable":false)";
    if (contiguous) json += R"(,"contiguous":true)";
    if (on_cpu || on_cuda) json += on_cpu ? R"(,"device":"cpu")" : R"(,"device":"cuda")";
    return json + '}';
  }

  [[noreturn]] TVM_FFI_COLD_CODE void Refuse(const DLTensor& tensor, bool read_only) const {
    TVM_FFI_THROW(TypeError) << "Expected " << Expected(read_only) << " but got "
                             << Got(tensor, read_only);
  }

 private:
  static std::string Phrase(std::string words, int32_t rank, DLDataType element) {
    if (rank != kAnyRank) words += std::to_string(rank) + "-d ";
    words += std::string(DLDataTypeToString(element));
    return (words[0] == 'i' ? "an " : "a ") + words + " tensor";
  }
};

TVM_FFI_INLINE bool IsReadOnlyTensor(const TVMFFIAny* src) {
  return src->type_index == kTVMFFITensor && HasReadOnlyMark(src->v_obj);
}

}  // namespace details

// A const T accepts read-only tensors, and a plain T refuses them.
template <typename T, int Rank = kAnyRank, typename... Constraints>
class TensorOf : public TensorView {
  template <typename C>
  static constexpr bool kHas = (std::is_same_v<C, Constraints> || ...);
  static_assert(Rank >= kAnyRank, "The rank is a number of dimensions, or kAnyRank");
  static_assert(kHas<Contiguous> + (kHas<OnCPU> || kHas<OnCUDA>) == sizeof...(Constraints),
                "The constraints are Contiguous and one of OnCPU and OnCUDA, each at most once");

 public:
  using element_type = T;

  // These throw TypeError unless the tensor fits. A TensorView cannot tell if it is read-only.
  TensorOf(const Tensor& tensor) : TensorOf(tensor, tensor.IsReadOnly()) {}
  TensorOf(TensorView tensor) : TensorOf(tensor, false) {}
  template <typename U, int OtherRank, typename... Other>
  TensorOf(const TensorOf<U, OtherRank, Other...>& tensor) : TensorOf(tensor, false) {
    static_assert(std::is_const_v<T> || !std::is_const_v<U>, "The conversion would drop const");
  }
  TensorOf(Tensor&&) = delete;

  // The first element: unlike data_ptr(), it includes byte_offset.
  T* data() const {
    return reinterpret_cast<T*>(static_cast<char*>(this->data_ptr()) + this->byte_offset());
  }

  // One index for each dimension, not checked against the extents.
  template <typename... Index>
  TVM_FFI_INLINE T& operator()(Index... index) const {
    static_assert(static_cast<int>(sizeof...(Index)) == Rank,
                  "Declare the rank, and give one index for each dimension");
    return data()[Offset(std::index_sequence_for<Index...>(), index...)];
  }

 private:
  friend struct TypeTraits<TensorOf>;

  static constexpr details::TensorSpec Spec() {
    return {::tvm_ffi::dtype_trait<std::remove_cv_t<T>>::value,
            Rank,
            !std::is_const_v<T>,
            kHas<Contiguous>,
            kHas<OnCPU>,
            kHas<OnCUDA>};
  }

  TVM_FFI_INLINE TensorOf(UnsafeInit tag, const DLTensor& tensor) : TensorView(tag, tensor) {}

  TensorOf(TensorView tensor, bool read_only) : TensorView(tensor) {
    const DLTensor& layout = *tensor.operator->();
    if (!Spec().Allows(layout, read_only)) Spec().Refuse(layout, read_only);
  }

  template <size_t... Axis, typename... Index>
  TVM_FFI_INLINE int64_t Offset(std::index_sequence<Axis...>, Index... index) const {
    [[maybe_unused]] const DLTensor& layout = *this->operator->();
    int64_t offset = 0;
    // From the extents, the last stride is a constant 1, which lets an inner loop vectorise.
    if (kHas<Contiguous> || layout.strides == nullptr) {
      ((offset = offset * layout.shape[Axis] + static_cast<int64_t>(index)), ...);
    } else {
      ((offset += layout.strides[Axis] * static_cast<int64_t>(index)), ...);
    }
    return offset;
  }
};

template <typename T, int Rank, typename... Constraints>
struct TypeTraits<TensorOf<T, Rank, Constraints...>> : TypeTraits<TensorView> {
  using Self = TensorOf<T, Rank, Constraints...>;

  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* src) {
    return src->type_index == kTVMFFIDLTensorPtr && TryCastFromAnyView(src).has_value();
  }
  static Self CopyFromAnyViewAfterCheck(const TVMFFIAny* src) {
    return Self(UnsafeInit{}, *details::AsDLTensor(src));
  }
  TVM_FFI_INLINE static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* src) {
    const DLTensor* tensor = details::AsDLTensor(src);
    if (tensor == nullptr || !Self::Spec().Allows(*tensor, details::IsReadOnlyTensor(src))) {
      return std::nullopt;
    }
    return Self(UnsafeInit{}, *tensor);
  }

  // This parameter's entry in the "arg_tensors" of a function's metadata.
  static std::string TensorConstraint() { return Self::Spec().ToJSON(); }
  static std::string ExpectedTypeInfo(const TVMFFIAny* src) {
    return Self::Spec().Expected(details::IsReadOnlyTensor(src));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    const DLTensor* tensor = details::AsDLTensor(src);
    if (tensor == nullptr) return TypeTraitsBase::GetMismatchTypeInfo(src);
    return Self::Spec().Got(*tensor, details::IsReadOnlyTensor(src));
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_CONTAINER_TENSOR_OF_H_
