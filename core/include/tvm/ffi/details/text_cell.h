// The storage of String and Bytes: one owned 16-byte value. Up to seven bytes lie in the value
// itself, and longer contents in a counted object. Either way a NUL follows them.
#ifndef TVM_FFI_DETAILS_TEXT_CELL_H_
#define TVM_FFI_DETAILS_TEXT_CELL_H_

#include <tvm/ffi/error.h>

#include <string_view>

namespace tvm::ffi::details {

TVM_FFI_INLINE bool HoldsObject(const TVMFFIAny& value) noexcept {
  return value.type_index >= kTVMFFIStaticObjectBegin;
}

TVM_FFI_INLINE void RetainValue(const TVMFFIAny& value) noexcept {
  if (HoldsObject(value)) RetainStrong(value.v_obj);
}

TVM_FFI_INLINE void ReleaseValue(const TVMFFIAny& value) {
  if (HoldsObject(value)) ReleaseStrong(value.v_obj);
}

TVM_FFI_INLINE bool IsStoredString(int32_t type_index) noexcept {
  return type_index == kTVMFFISmallStr || type_index == kTVMFFIStr;
}

TVM_FFI_INLINE bool IsStoredBytes(int32_t type_index) noexcept {
  return type_index == kTVMFFISmallBytes || type_index == kTVMFFIBytes;
}

// The contents of a stored string or bytes. A short one's lie in `value`, which must outlive them.
TVM_FFI_INLINE std::string_view StoredText(const TVMFFIAny& value) noexcept {
  if (HoldsObject(value)) return ToStringView(*CellOf<TVMFFIByteArray>(value.v_obj));
  return {value.v_bytes, value.small_str_len};
}

// The contents of a string or bytes in any form, borrowed ones included.
inline std::optional<std::string_view> TextOf(const TVMFFIAny* value) noexcept {
  const int32_t index = value->type_index;
  if (IsStoredString(index) || IsStoredBytes(index)) return StoredText(*value);
  if (index == kTVMFFIRawStr) return value->v_c_str;
  if (index == kTVMFFIByteArrayPtr)
    return ToStringView(*static_cast<TVMFFIByteArray*>(value->v_ptr));
  return std::nullopt;
}

struct HeapTextObj : Object, TVMFFIByteArray {};

// Writes an owned copy of `text`. `heap_index` is kTVMFFIStr or kTVMFFIBytes.
TVM_FFI_LOCAL inline void SetText(TVMFFIAny* out, int32_t heap_index, std::string_view text) {
  if (text.size() < sizeof(out->v_bytes)) {
    uint64_t packed = 0;
    for (size_t i = text.size(); i != 0; --i)
      packed = packed << 8 | static_cast<uint8_t>(text[i - 1]);
    out->type_index = heap_index == kTVMFFIStr ? kTVMFFISmallStr : kTVMFFISmallBytes;
    out->small_str_len = static_cast<uint32_t>(text.size());
    out->v_uint64 = packed;
    return;
  }
  ObjectPtr<HeapTextObj> object = make_inplace_array_object<HeapTextObj, char>(text.size() + 1);
  char* copy = reinterpret_cast<char*>(object.get() + 1);
  std::memcpy(copy, text.data(), text.size());
  copy[text.size()] = '\0';
  object->data = copy;
  object->size = text.size();
  TVMFFIObject* header = ObjectUnsafe::MoveObjectPtrToTVMFFIObjectPtr(std::move(object));
  header->type_index = heap_index;
  SetPointer(out, heap_index, header);
}

template <typename T, int32_t kHeap>
struct TextTraits;

template <int32_t kHeap>
class TextCell {
 public:
  static constexpr int32_t kSmall = kHeap == kTVMFFIStr ? kTVMFFISmallStr : kTVMFFISmallBytes;

  TVM_FFI_INLINE TextCell() noexcept { SetValue(&value_, kSmall, 0); }
  TVM_FFI_INLINE explicit TextCell(std::string_view text) { SetText(&value_, kHeap, text); }
  TVM_FFI_INLINE TextCell(const TextCell& other) noexcept : value_(other.value_) {
    RetainValue(value_);
  }
  TVM_FFI_INLINE TextCell(TextCell&& other) noexcept : value_(other.value_) {
    SetValue(&other.value_, kSmall, 0);
  }
  TVM_FFI_INLINE ~TextCell() { ReleaseValue(value_); }

  TextCell& operator=(TextCell other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }

  TVM_FFI_INLINE std::string_view view() const noexcept { return StoredText(value_); }

 private:
  TVMFFIAny value_;

  template <typename, int32_t>
  friend struct TextTraits;
};

// T is String or Bytes, whose only member is `cell_`.
template <typename T, int32_t kHeap>
struct TextTraits : TypeTraitsBase {
  TVM_FFI_INLINE static void CopyToAnyView(const T& text, TVMFFIAny* out) {
    *out = text.cell_.value_;
  }
  TVM_FFI_INLINE static void MoveToAny(T text, TVMFFIAny* out) {
    *out = text.cell_.value_;
    SetValue(&text.cell_.value_, kTVMFFINone, 0);
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == TextCell<kHeap>::kSmall || source->type_index == kHeap;
  }
  TVM_FFI_INLINE static T CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    RetainValue(*source);
    return Adopt(source);
  }
  TVM_FFI_INLINE static T MoveFromAnyAfterCheck(TVMFFIAny* source) {
    T text = Adopt(source);
    SetValue(source, kTVMFFINone, 0);
    return text;
  }
  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    if (TVM_FFI_PREDICT_TRUE(CheckAnyStrict(source))) return CopyFromAnyViewAfterCheck(source);
    if (source->type_index != kBorrowed) return std::nullopt;
    return CopyBorrowed(source);
  }
  TVM_FFI_COLD_CODE static std::string TypeStr() { return kIsString ? "str" : "bytes"; }
  TVM_FFI_COLD_CODE static std::string TypeSchema() {
    return MakeSchema(kIsString ? StaticTypeKey::kTVMFFIStr : StaticTypeKey::kTVMFFIBytes);
  }

  // Takes the value as it is, without changing a count.
  TVM_FFI_INLINE static T Adopt(const TVMFFIAny* source) noexcept {
    T text;
    // Field by field: one wide load of a value that was just stored in halves would stall.
    text.cell_.value_.type_index = source->type_index;
    text.cell_.value_.small_str_len = source->small_str_len;
    text.cell_.value_.v_uint64 = source->v_uint64;
    return text;
  }

 private:
  static constexpr bool kIsString = kHeap == kTVMFFIStr;
  static constexpr int32_t kBorrowed = kIsString ? kTVMFFIRawStr : kTVMFFIByteArrayPtr;

  TVM_FFI_NO_INLINE static T CopyBorrowed(const TVMFFIAny* source) {
    if constexpr (kIsString) {
      return T(source->v_c_str);
    } else {
      return T(*static_cast<const TVMFFIByteArray*>(source->v_ptr));
    }
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_TEXT_CELL_H_
