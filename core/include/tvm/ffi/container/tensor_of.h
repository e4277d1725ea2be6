// TensorOf<T, rank, constraints...>: a TensorView whose element type and layout were checked when
// it was made, so a kernel can index it without checks of its own.
//
// The template arguments reduce to one constant, a TensorSpec. Testing a tensor against it inlines
// to a few comparisons. The words of a failure come from plain functions, shared by all types.
#ifndef TVM_FFI_CONTAINER_TENSOR_OF_H_
#define TVM_FFI_CONTAINER_TENSOR_OF_H_

#include <tvm/ffi/container/tensor_base.h>
#include <tvm/ffi/extra/dtype.h>

// Define it as 1 to have `x(i, j)` check its indices, and throw IndexError.
#ifndef TVM_FFI_CHECK_BOUNDS
#define TVM_FFI_CHECK_BOUNDS 0
#endif

namespace tvm::ffi {

inline constexpr int kAnyRank = -1;
// Row-major without gaps.
struct Contiguous {};
// The CPU's memory, pinned or not.
struct OnCPU {};
// CUDA device memory, or managed memory.
struct OnCUDA {};

namespace details {

TVM_FFI_INLINE bool IsHostMemory(DLDeviceType type) {
  return type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost;
}

// Knows std::complex by its members, which spares every library from compiling <complex>.
template <typename T, typename = void>
inline constexpr bool is_complex_v = false;
template <typename T>
inline constexpr bool is_complex_v<T, std::void_t<typename T::value_type, decltype(T().imag())>> =
    std::is_floating_point_v<typename T::value_type> && sizeof(T) <= 16;

template <typename T>
inline constexpr bool is_native_half_v = false;
#if defined(__FLT16_MAX__) && !defined(__CUDACC__) && \
    (defined(__clang__) || __GNUC__ >= 13 || (__GNUC__ == 12 && defined(__x86_64__)))
template <>
inline constexpr bool is_native_half_v<_Float16> = true;
#endif

// For void it has no bits, and stands for any dtype.
template <typename T>
constexpr DLDataType ElementType() {
  if constexpr (std::is_void_v<T>) {
    return {};
  } else if constexpr (is_complex_v<T> || is_native_half_v<T>) {
    return {is_complex_v<T> ? kDLComplex : kDLFloat, sizeof(T) * 8, 1};
  } else {
    return dtype_trait<T>::value;
  }
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowOutOfBounds(int64_t index, size_t axis, int64_t extent) {
  TVM_FFI_THROW(IndexError) << "Index " << index << " is out of bounds for axis " << axis
                            << ", which has " << extent << " elements";
}

struct TensorSpec {
  DLDataType dtype;
  int32_t ndim;
  bool writable;
  bool contiguous;
  bool on_cpu;
  bool on_cuda;

  TVM_FFI_INLINE bool AllowsDevice(DLDeviceType type) const {
    if (on_cpu) return IsHostMemory(type);
    return !on_cuda || type == kDLCUDA || type == kDLCUDAManaged;
  }

  TVM_FFI_INLINE bool Allows(const DLTensor& tensor, bool read_only) const {
    return (dtype.bits == 0 || std::memcmp(&tensor.dtype, &dtype, sizeof(dtype)) == 0) &&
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
    std::string json = "{";
    if (dtype.bits != 0) json += R"("dtype":")" + std::string(DLDataTypeToString(dtype)) + "\",";
    if (ndim != kAnyRank) json += R"("ndim":)" + std::to_string(ndim) + ',';
    json += writable ? R"("writable":true)" : R"("writable":false)";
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
    if (element.bits != 0) words += std::string(DLDataTypeToString(element)) + ' ';
    return (words[0] == 'i' ? "an " : "a ") + words + "tensor";
  }
};

TVM_FFI_INLINE bool IsReadOnlyTensor(const TVMFFIAny* src) {
  return src->type_index == kTVMFFITensor && HasReadOnlyMark(src->v_obj);
}

}  // namespace details

// A const T accepts read-only tensors, and a plain T refuses them. T may be void, for any dtype.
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

  // One index for each dimension, checked only under TVM_FFI_CHECK_BOUNDS.
  template <typename... Index>
  TVM_FFI_INLINE std::add_lvalue_reference_t<T> operator()(Index... index) const {
    static_assert(static_cast<int>(sizeof...(Index)) == Rank,
                  "Declare the rank, and give one index for each dimension");
    return data()[Offset(std::index_sequence_for<Index...>(), index...)];
  }

 private:
  friend struct TypeTraits<TensorOf>;

  static constexpr details::TensorSpec Spec() {
    return {details::ElementType<std::remove_cv_t<T>>(),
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
#if TVM_FFI_CHECK_BOUNDS
    ((static_cast<uint64_t>(index) < static_cast<uint64_t>(layout.shape[Axis])
          ? void()
          : details::ThrowOutOfBounds(static_cast<int64_t>(index), Axis, layout.shape[Axis])),
     ...);
#endif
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
