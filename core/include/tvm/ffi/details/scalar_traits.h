// TypeTraits of the types that fit in a value's payload: numbers, None and raw pointers.
//
// An integer type accepts only the values it can represent. The range test is part of the strict
// check too, so that a container of narrow integers cannot hold one that would be cut short.
#ifndef TVM_FFI_DETAILS_SCALAR_TRAITS_H_
#define TVM_FFI_DETAILS_SCALAR_TRAITS_H_

#include <tvm/ffi/details/traits_base.h>

#include <optional>
#include <string>

namespace tvm::ffi {

// A bool that does not accept an integer.
class StrictBool {
 public:
  StrictBool(bool value) : value_(value) {}
  operator bool() const { return value_; }

 private:
  bool value_;
};

namespace details {

// For a T without ownership. `Self` gives kName, CopyToAnyView and CopyFromAnyViewAfterCheck.
template <typename T, int32_t kIndex, typename Self = TypeTraits<T>>
struct PlainTraits : TypeTraitsBase {
  static constexpr int32_t field_static_type_index = kIndex;

  TVM_FFI_INLINE static void MoveToAny(T value, TVMFFIAny* out) { Self::CopyToAnyView(value, out); }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kIndex;
  }
  TVM_FFI_INLINE static T MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return Self::CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index != kIndex) return std::nullopt;
    return Self::CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_COLD_CODE static std::string TypeStr() { return Self::kName; }
  TVM_FFI_COLD_CODE static std::string TypeSchema() { return MakeSchema(Self::kName); }
};

TVM_FFI_INLINE bool IsIntOrBool(const TVMFFIAny* value) {
  return value->type_index == kTVMFFIInt || value->type_index == kTVMFFIBool;
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowTooLargeForInt64(uint64_t value) {
  throw ErrorOfKind("OverflowError", {"Integer value ", std::to_string(value),
                                      " is too large to fit in int64_t. Cast it to int64_t first "
                                      "if only its bits matter."});
}

// As a BigInt, where the core has them.
TVM_FFI_COLD_FUNC TVMFFIAny WidenUnsigned(int64_t bits) {
  TVMFFIAny argument{kTVMFFIInt, {}, {bits}};
  const TVMFFIAny number = CallCoreIfItCan("ffi._WidenUnsigned", &argument, 1);
  if (number.type_index == kTVMFFINone) ThrowTooLargeForInt64(static_cast<uint64_t>(bits));
  return number;
}

// The word count of a BigInt, then its words.
TVM_FFI_INLINE const int64_t* BigIntCell(const TVMFFIAny* value) {
  return reinterpret_cast<const int64_t*>(value->v_obj + 1);
}

TVM_FFI_COLD_FUNC std::string DescribeNonInteger(const TVMFFIAny* value, const char* wanted) {
  if (value->type_index != kTVMFFIInt) return TypeIndexToTypeKey(value->type_index);
  MessageDraft draft;
  draft.stream() << value->v_int64 << kOutOfRangeNote << wanted << ")";
  return std::string(draft.text());
}

// T is an integer or an enum, and Int the integer type that holds it.
template <typename T, typename Int>
struct IntegerTraits : PlainTraits<T, kTVMFFIInt, IntegerTraits<T, Int>> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIInt;

  TVM_FFI_INLINE static void CopyToAnyView(const T& value, TVMFFIAny* out) {
    const auto wide = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
    if constexpr (kIsUInt64) {
      if (TVM_FFI_PREDICT_FALSE(wide < 0)) ThrowTooLargeForInt64(static_cast<uint64_t>(wide));
    }
    SetValue(out, kTVMFFIInt, wide);
  }
  TVM_FFI_INLINE static void MoveToAny(T value, TVMFFIAny* out) {
    if constexpr (kIsUInt64) {
      if (TVM_FFI_PREDICT_FALSE(static_cast<int64_t>(value) < 0)) {
        *out = WidenUnsigned(static_cast<int64_t>(value));
        return;
      }
    }
    CopyToAnyView(value, out);
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return (source->type_index == kTVMFFIInt && Fits(source->v_int64)) || IsUpperHalf(source);
  }
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return static_cast<T>(IsUpperHalf(source) ? BigIntCell(source)[1] : source->v_int64);
  }
  TVM_FFI_INLINE static T MoveFromAnyAfterCheck(TVMFFIAny* source) {
    const T value = CopyFromAnyViewAfterCheck(source);
    if (IsUpperHalf(source)) {
      TVMFFIObjectDecRef(source->v_obj);
      SetValue(source, kTVMFFINone, 0);
    }
    return value;
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    if (IsIntOrBool(source) && Fits(source->v_int64)) return static_cast<T>(source->v_int64);
    if (IsUpperHalf(source)) return CopyFromAnyViewAfterCheck(source);
    return std::nullopt;
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    constexpr const char* kUnsigned = sizeof(Int) == 1   ? "uint8"
                                      : sizeof(Int) == 2 ? "uint16"
                                      : sizeof(Int) == 4 ? "uint32"
                                                         : "uint64";
    if (source->type_index == kTVMFFIInt && Fits(source->v_int64)) return kName;
    return DescribeNonInteger(source, std::is_signed_v<Int> ? &kUnsigned[1] : kUnsigned);
  }

 private:
  static constexpr bool kIsUInt64 = std::is_unsigned_v<Int> && sizeof(Int) == sizeof(int64_t);

  // From 2^63 on, a uint64_t is a BigInt.
  TVM_FFI_INLINE static bool IsUpperHalf(const TVMFFIAny* source) {
    return kIsUInt64 && TVM_FFI_PREDICT_FALSE(source->type_index == kTVMFFIBigInt) &&
           BigIntCell(source)[0] == 2 && BigIntCell(source)[2] == 0;
  }
  TVM_FFI_INLINE static bool Fits(int64_t value) {
    return static_cast<int64_t>(static_cast<Int>(value)) == value &&
           (std::is_signed_v<Int> || value >= 0);
  }
};

}  // namespace details

template <>
struct TypeTraits<std::nullptr_t> : details::PlainTraits<std::nullptr_t, kTVMFFINone> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFINone;

  TVM_FFI_INLINE static void CopyToAnyView(const std::nullptr_t& /*value*/, TVMFFIAny* out) {
    details::SetValue(out, kTVMFFINone, 0);
  }
  TVM_FFI_INLINE static std::nullptr_t CopyFromAnyViewAfterCheck(const TVMFFIAny* /*source*/) {
    return nullptr;
  }
};

template <>
struct TypeTraits<bool> : details::PlainTraits<bool, kTVMFFIBool> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIBool;

  TVM_FFI_INLINE static void CopyToAnyView(const bool& value, TVMFFIAny* out) {
    details::SetValue(out, kTVMFFIBool, static_cast<int64_t>(value));
  }
  TVM_FFI_INLINE static bool CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return source->v_int64 != 0;
  }
  TVM_FFI_INLINE static std::optional<bool> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!details::IsIntOrBool(source)) return std::nullopt;
    return source->v_int64 != 0;
  }
};

template <>
struct TypeTraits<StrictBool> : details::PlainTraits<StrictBool, kTVMFFIBool, TypeTraits<bool>> {
  TVM_FFI_INLINE static void CopyToAnyView(const StrictBool& value, TVMFFIAny* out) {
    TypeTraits<bool>::CopyToAnyView(value, out);
  }
  TVM_FFI_INLINE static StrictBool CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return source->v_int64 != 0;
  }
};

template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_integral_v<T>>> : details::IntegerTraits<T, T> {};

template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_enum_v<T>>>
    : details::IntegerTraits<T, std::underlying_type_t<T>> {};

template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_floating_point_v<T>>>
    : details::PlainTraits<T, kTVMFFIFloat> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIFloat;

  TVM_FFI_INLINE static void CopyToAnyView(const T& value, TVMFFIAny* out) {
    out->type_index = kTVMFFIFloat;
    out->zero_padding = 0;
    out->v_float64 = static_cast<double>(value);
  }
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return static_cast<T>(source->v_float64);
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    if (TVM_FFI_PREDICT_TRUE(source->type_index == kTVMFFIFloat)) {
      return static_cast<T>(source->v_float64);
    }
    if (details::IsIntOrBool(source)) return static_cast<T>(source->v_int64);
    return std::nullopt;
  }
};

template <>
struct TypeTraits<void*> : details::PlainTraits<void*, kTVMFFIOpaquePtr> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIOpaquePtr;

  TVM_FFI_INLINE static void CopyToAnyView(void* value, TVMFFIAny* out) {
    details::SetPointer(out, kTVMFFIOpaquePtr, value);
  }
  TVM_FFI_INLINE static void* CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return source->v_ptr;
  }
  TVM_FFI_INLINE static std::optional<void*> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFIOpaquePtr) return source->v_ptr;
    if (source->type_index == kTVMFFINone) return static_cast<void*>(nullptr);
    return std::nullopt;
  }
};

template <>
struct TypeTraits<DLTensor*> : details::PlainTraits<DLTensor*, kTVMFFIDLTensorPtr> {
  static constexpr bool storage_enabled = false;
  static constexpr const char* kName = StaticTypeKey::kTVMFFIDLTensorPtr;

  TVM_FFI_INLINE static void CopyToAnyView(DLTensor* value, TVMFFIAny* out) {
    details::SetPointer(out, value != nullptr ? kTVMFFIDLTensorPtr : kTVMFFINone, value);
  }
  [[noreturn]] static void MoveToAny(DLTensor* /*value*/, TVMFFIAny* /*out*/) {
    TVM_FFI_THROW(RuntimeError) << "An Any cannot own a DLTensor*; use a Tensor";
  }
  TVM_FFI_INLINE static DLTensor* CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return static_cast<DLTensor*>(source->v_ptr);
  }
  TVM_FFI_INLINE static std::optional<DLTensor*> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFITensor) return details::CellOf<DLTensor>(source->v_obj);
    if (source->type_index == kTVMFFIDLTensorPtr) return CopyFromAnyViewAfterCheck(source);
    return std::nullopt;
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_SCALAR_TRAITS_H_
