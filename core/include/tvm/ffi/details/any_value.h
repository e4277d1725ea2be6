// AnyView borrows a value and Any owns one. Both are exactly a TVMFFIAny, so an argument array or
// a result slot of the C interface is used as one of them in place. TypeTraits do the converting.
#ifndef TVM_FFI_DETAILS_ANY_VALUE_H_
#define TVM_FFI_DETAILS_ANY_VALUE_H_

#include <tvm/ffi/details/dtype_traits.h>
#include <tvm/ffi/device.h>
#include <tvm/ffi/string.h>

#include <optional>
#include <utility>

namespace tvm::ffi {
namespace details {

struct AnyUnsafe;

template <typename T>
using EnableIfConvertible = std::enable_if_t<TypeTraits<T>::convert_enabled>;

template <typename T>
using EnableIfReadable = std::enable_if_t<TraitsOf<T>::convert_enabled, int>;

template <typename T>
using EnableIfObject = std::enable_if_t<std::is_base_of_v<Object, T>, int>;

// The three forms that only a view can have, and that owning turns into something else.
TVM_FFI_INLINE bool IsBorrowedForm(int32_t type_index) noexcept {
  return type_index >= kTVMFFIRawStr && type_index <= kTVMFFIObjectRValueRef;
}

TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline void OwnBorrowedForm(const TVMFFIAny* view, TVMFFIAny* out) {
  if (view->type_index == kTVMFFIRawStr) {
    SetText(out, kTVMFFIStr, view->v_c_str);
  } else if (view->type_index == kTVMFFIByteArrayPtr) {
    SetText(out, kTVMFFIBytes, ToStringView(*static_cast<TVMFFIByteArray*>(view->v_ptr)));
  } else {
    SetObject(out, std::exchange(*static_cast<Object**>(view->v_ptr), nullptr));
  }
}

// Overwrites `out`, which may be `view` itself, with a value that owns what `view` shows.
TVM_FFI_INLINE void OwnValue(const TVMFFIAny* view, TVMFFIAny* out) {
  if (TVM_FFI_PREDICT_FALSE(IsBorrowedForm(view->type_index))) return OwnBorrowedForm(view, out);
  RetainValue(*view);
  *out = *view;
}

template <typename T>
TVM_FFI_INLINE std::optional<T> ReadExactly(const TVMFFIAny* value) {
  if (!TraitsOf<T>::CheckAnyStrict(value)) return std::nullopt;
  return TraitsOf<T>::CopyFromAnyViewAfterCheck(value);
}

template <typename T>
TVM_FFI_INLINE T ConvertOrThrow(const TVMFFIAny* value) {
  std::optional<T> converted = TraitsOf<T>::TryCastFromAnyView(value);
  if (TVM_FFI_PREDICT_FALSE(!converted.has_value())) ThrowNotConvertible<T>(value);
  return *std::move(converted);
}

template <typename T>
TVM_FFI_INLINE const T* ObjectOrNull(const TVMFFIAny* value) {
  if (!IsObjectInstance<T>(value->type_index)) return nullptr;
  return ObjectUnsafe::RawObjectPtrFromUnowned<T>(value->v_obj);
}

}  // namespace details

// What it was made from must outlive it.
class AnyView {
 public:
  TVM_FFI_INLINE AnyView() noexcept : data_{} {}
  template <typename T, typename = details::EnableIfConvertible<T>>
  TVM_FFI_INLINE AnyView(const T& value) : data_{} {
    TypeTraits<T>::CopyToAnyView(value, &data_);
  }

  void reset() noexcept { data_ = {}; }
  void swap(AnyView& other) noexcept { std::swap(data_, other.data_); }
  TVM_FFI_INLINE int32_t type_index() const noexcept { return data_.type_index; }
  std::string GetTypeKey() const { return TypeIndexToTypeKey(data_.type_index); }
  bool operator==(std::nullptr_t) const noexcept { return data_.type_index == kTVMFFINone; }
  bool operator!=(std::nullptr_t) const noexcept { return data_.type_index != kTVMFFINone; }

  // The same bits: the same object, or an equal scalar of the same type.
  TVM_FFI_INLINE bool same_as(const AnyView& other) const noexcept {
    return data_.type_index == other.data_.type_index &&
           data_.zero_padding == other.data_.zero_padding && data_.v_int64 == other.data_.v_int64;
  }

  // `as` never converts; `try_cast` and `cast` do, and `cast` throws where the others yield
  // nothing.
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE std::optional<T> as() const {
    return details::ReadExactly<T>(&data_);
  }
  template <typename T, details::EnableIfObject<T> = 0>
  TVM_FFI_INLINE const T* as() const {
    return details::ObjectOrNull<T>(&data_);
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T as_or_throw() const {
    if (!details::TraitsOf<T>::CheckAnyStrict(&data_)) details::ThrowNotExactly<T>(&data_);
    return details::TraitsOf<T>::CopyFromAnyViewAfterCheck(&data_);
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE std::optional<T> try_cast() const {
    return details::TraitsOf<T>::TryCastFromAnyView(&data_);
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T cast() const {
    return details::ConvertOrThrow<T>(&data_);
  }

  TVM_FFI_INLINE TVMFFIAny CopyToTVMFFIAny() const noexcept { return data_; }
  TVM_FFI_INLINE static AnyView CopyFromTVMFFIAny(TVMFFIAny value) noexcept {
    AnyView view;
    view.data_ = value;
    return view;
  }

 private:
  TVMFFIAny data_;

  friend class Any;
  friend struct details::AnyUnsafe;
};

class Any {
 public:
  TVM_FFI_INLINE Any() noexcept : data_{} {}
  TVM_FFI_INLINE Any(const Any& other) noexcept : data_(other.data_) {
    details::RetainValue(data_);
  }
  TVM_FFI_INLINE Any(Any&& other) noexcept : data_(other.data_) { other.data_ = {}; }
  // Copies a raw string or byte array, and takes the object out of an rvalue reference.
  TVM_FFI_INLINE Any(const AnyView& view) { details::OwnValue(&view.data_, &data_); }
  template <typename T, typename = details::EnableIfConvertible<T>>
  TVM_FFI_INLINE Any(T value) : data_{} {
    TypeTraits<T>::MoveToAny(std::move(value), &data_);
  }
  TVM_FFI_INLINE ~Any() { details::ReleaseValue(data_); }

  // The old value goes last, since it may be what keeps the new one alive.
  TVM_FFI_INLINE Any& operator=(Any&& other) noexcept {
    Any(std::move(other)).swap(*this);
    return *this;
  }
  TVM_FFI_INLINE Any& operator=(const Any& other) noexcept {  // NOLINT(*-self-assignment)
    Any(other).swap(*this);
    return *this;
  }

  TVM_FFI_INLINE operator AnyView() const noexcept { return AnyView::CopyFromTVMFFIAny(data_); }

  TVM_FFI_INLINE void reset() noexcept { Any().swap(*this); }
  TVM_FFI_INLINE void swap(Any& other) noexcept {
    const TVMFFIAny mine = data_;
    data_ = other.data_;
    other.data_ = mine;
  }
  TVM_FFI_INLINE int32_t type_index() const noexcept { return data_.type_index; }
  std::string GetTypeKey() const { return TypeIndexToTypeKey(data_.type_index); }
  bool operator==(std::nullptr_t) const noexcept { return data_.type_index == kTVMFFINone; }
  bool operator!=(std::nullptr_t) const noexcept { return data_.type_index != kTVMFFINone; }

  TVM_FFI_INLINE bool same_as(const Any& other) const noexcept {
    return AnyView(*this).same_as(other);
  }
  bool same_as(const ObjectRef& other) const noexcept {
    return data_.type_index == other.type_index() && details::ObjectOf(&data_) == other.get();
  }

  // As on AnyView. On an rvalue these move the value out where they can.
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE std::optional<T> as() const& {
    return details::ReadExactly<T>(&data_);
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE std::optional<T> as() && {
    if (!details::TraitsOf<T>::CheckAnyStrict(&data_)) return std::nullopt;
    return TakeAfterCheck<T>();
  }
  template <typename T, details::EnableIfObject<T> = 0>
  TVM_FFI_INLINE const T* as() const& {
    return details::ObjectOrNull<T>(&data_);
  }

  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T as_or_throw() const& {
    return AnyView(*this).as_or_throw<T>();
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T as_or_throw() && {
    if (!details::TraitsOf<T>::CheckAnyStrict(&data_)) details::ThrowNotExactly<T>(&data_);
    return TakeAfterCheck<T>();
  }

  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE std::optional<T> try_cast() const {
    return details::TraitsOf<T>::TryCastFromAnyView(&data_);
  }

  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T cast() const& {
    return details::ConvertOrThrow<T>(&data_);
  }
  template <typename T, details::EnableIfReadable<T> = 0>
  TVM_FFI_INLINE T cast() && {
    if constexpr (details::storage_enabled_v<T> && details::has_strict_check_v<T>) {
      if (TVM_FFI_PREDICT_TRUE(details::TraitsOf<T>::CheckAnyStrict(&data_))) {
        return TakeAfterCheck<T>();
      }
    }
    return details::ConvertOrThrow<T>(&data_);
  }

 private:
  template <typename T>
  TVM_FFI_INLINE T TakeAfterCheck() {
    if constexpr (details::storage_enabled_v<T>) {
      return details::TraitsOf<T>::MoveFromAnyAfterCheck(&data_);
    } else {
      return details::TraitsOf<T>::CopyFromAnyViewAfterCheck(&data_);
    }
  }

  TVMFFIAny data_;

  friend struct details::AnyUnsafe;
};

static_assert(std::is_trivially_copyable_v<AnyView> && sizeof(AnyView) == sizeof(TVMFFIAny));
static_assert(sizeof(Any) == sizeof(TVMFFIAny));

namespace details {

// Access to the C value inside, and the traits' steps one at a time. T may be Any.
struct AnyUnsafe {
  TVM_FFI_INLINE static TVMFFIAny* Raw(Any* value) noexcept { return &value->data_; }
  TVM_FFI_INLINE static const TVMFFIAny* Raw(const Any* value) noexcept { return &value->data_; }
  TVM_FFI_INLINE static const TVMFFIAny* Raw(const AnyView* value) noexcept {
    return reinterpret_cast<const TVMFFIAny*>(value);
  }

  TVM_FFI_INLINE static TVMFFIAny MoveAnyToTVMFFIAny(Any&& value) noexcept {
    const TVMFFIAny raw = value.data_;
    value.data_ = {};
    return raw;
  }
  TVM_FFI_INLINE static Any MoveTVMFFIAnyToAny(TVMFFIAny* raw) noexcept {
    Any value;
    value.data_ = *raw;
    *raw = {};
    return value;
  }
  TVM_FFI_INLINE static Any MoveTVMFFIAnyRawToAny(TVMFFIAny raw) noexcept {
    return MoveTVMFFIAnyToAny(&raw);
  }

  template <typename T>
  TVM_FFI_INLINE static bool CheckAnyViewStrict(const AnyView& value) {
    return TraitsOf<T>::CheckAnyStrict(&value.data_);
  }
  template <typename T>
  TVM_FFI_INLINE static bool CheckAnyStrict(const Any& value) {
    return TraitsOf<T>::CheckAnyStrict(&value.data_);
  }
  template <typename T>
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const Any& value) {
    if constexpr (std::is_same_v<T, Any>) {
      return value;
    } else {
      return TraitsOf<T>::CopyFromAnyViewAfterCheck(&value.data_);
    }
  }
  template <typename T>
  TVM_FFI_INLINE static T MoveFromAnyAfterCheck(Any&& value) {
    return TraitsOf<T>::MoveFromAnyAfterCheck(&value.data_);
  }
  template <typename T>
  static std::string GetMismatchTypeInfo(const Any& value) {
    return TraitsOf<T>::GetMismatchTypeInfo(&value.data_);
  }

  template <typename T>
  TVM_FFI_INLINE static T* RawObjectPtrFromAnyViewAfterCheck(const AnyView& value) noexcept {
    return ObjectUnsafe::RawObjectPtrFromUnowned<T>(value.data_.v_obj);
  }
  template <typename T>
  TVM_FFI_INLINE static T* RawObjectPtrFromAnyAfterCheck(const Any& value) noexcept {
    return RawObjectPtrFromAnyViewAfterCheck<T>(value);
  }
  TVM_FFI_INLINE static Object* ObjectPtrFromAnyAfterCheck(const Any& value) noexcept {
    return ObjectOf(&value.data_);
  }
  TVM_FFI_INLINE static const TVMFFIAny* TVMFFIAnyPtrFromAny(const Any& value) noexcept {
    return &value.data_;
  }
};

template <typename T>
struct HolderTraits : TypeTraitsBase {
  static constexpr bool storage_enabled = std::is_same_v<T, Any>;

  TVM_FFI_INLINE static void CopyToAnyView(const T& value, TVMFFIAny* out) {
    *out = *AnyUnsafe::Raw(&value);
  }
  TVM_FFI_INLINE static void MoveToAny(Any value, TVMFFIAny* out) {
    *out = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value));
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* /*source*/) { return true; }
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return AnyView::CopyFromTVMFFIAny(*source);
  }
  TVM_FFI_INLINE static Any MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return AnyUnsafe::MoveTVMFFIAnyToAny(source);
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    return std::optional<T>(std::in_place, CopyFromAnyViewAfterCheck(source));
  }
  static std::string TypeStr() { return storage_enabled ? "Any" : "AnyView"; }
  static std::string TypeSchema() { return MakeSchema(StaticTypeKey::kTVMFFIAny); }
};

template <>
struct Borrow<Any> {
  static constexpr bool enabled = true;

  TVM_FFI_INLINE static bool Check(const TVMFFIAny* source) {
    return !IsBorrowedForm(source->type_index);
  }
  TVM_FFI_INLINE static Any Make(const TVMFFIAny* source) {
    TVMFFIAny copy = *source;
    return AnyUnsafe::MoveTVMFFIAnyToAny(&copy);
  }
};

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_ANY_VALUE_H_
