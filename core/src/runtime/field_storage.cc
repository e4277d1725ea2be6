// A field's static type index and size do not tell what its bytes are: a class with TypeTraits of
// its own can keep cents in eight bytes and show them as a float. So a field is read in place only
// if its getter is the core's, or its library's headers vouch for it.
#include "runtime/field_storage.h"

#include <cstring>

#include "runtime/builtin.h"
#include "runtime/metadata.h"
#include "runtime/type_table.h"

namespace tether {
namespace {

template <int32_t kIndex, typename T>
int GetScalar(void* field, TVMFFIAny* out) {
  *out = {};
  out->type_index = kIndex;
  std::memcpy(out->v_bytes, field, sizeof(T));
  return 0;
}

template <int32_t kIndex, typename T>
constexpr HostLayout ScalarLayout(FieldStorage storage) {
  return {storage, sizeof(T), alignof(T), GetScalar<kIndex, T>};
}

int GetTagged(void* field, TVMFFIAny* out) {
  return TVMFFIAnyViewToOwnedAny(static_cast<const TVMFFIAny*>(field), out);
}

int GetHandle(void* field, TVMFFIAny* out) {
  *out = {};
  out->v_obj = *static_cast<TVMFFIObject**>(field);
  if (out->v_obj != nullptr) out->type_index = out->v_obj->type_index;
  return TVMFFIObjectIncRef(out->v_obj);
}

FieldStorage StorageOfVouchedField(int32_t index, int64_t size) {
  if (index == kTVMFFIAny && size == sizeof(TVMFFIObjectHandle)) return kInHandle;
  if (index == kTVMFFIInt && size == sizeof(int32_t)) return kInInt32;
  const std::optional<HostLayout> widest = HostLayoutOf(index);
  return widest && widest->size == size ? widest->storage : kUnknownStorage;
}

}  // namespace

std::optional<HostLayout> HostLayoutOf(int64_t static_index) {
  switch (static_index) {
    case kTVMFFIAny:
    case kTVMFFINone:
      return HostLayout{kInAny, sizeof(TVMFFIAny), alignof(TVMFFIAny), GetTagged};
    case kTVMFFIInt:
      return ScalarLayout<kTVMFFIInt, int64_t>(kInInt64);
    case kTVMFFIBool:
      return ScalarLayout<kTVMFFIBool, bool>(kInBool);
    case kTVMFFIFloat:
      return ScalarLayout<kTVMFFIFloat, double>(kInDouble);
    case kTVMFFIOpaquePtr:
      return ScalarLayout<kTVMFFIOpaquePtr, void*>(kInPayload);
    case kTVMFFIDataType:
      return ScalarLayout<kTVMFFIDataType, DLDataType>(kInDataType);
    case kTVMFFIDevice:
      return ScalarLayout<kTVMFFIDevice, DLDevice>(kInPayload);
    default:
      if (static_index < kTVMFFIStaticObjectBegin) return std::nullopt;
      return HostLayout{kInHandle, sizeof(void*), alignof(void*), GetHandle};
  }
}

FieldStorage ClassifyField(TVMFFIFieldInfo* field) {
  const int32_t index = field->field_static_type_index;
  const std::optional<HostLayout> host = HostLayoutOf(index);
  if (host && host->getter == field->getter && host->size == field->size) return host->storage;
  const Metadata metadata = Metadata::Read(View(&field->metadata));
  if (metadata.is_stored_as_is.has_value()) {
    return *metadata.is_stored_as_is ? StorageOfVouchedField(index, field->size)
                                     : kConvertedStorage;
  }
  const bool is_word = field->size == sizeof(TVMFFIObjectHandle);
  const std::string& type = metadata.schema_type;
  if (is_word && index >= kTVMFFIStaticObjectBegin) {
    // It is nearly always a reference, but may be two ints that show themselves as an Array.
    if (type != "std::array" && type != "std::tuple") {
      return field->getter ? kMaybeInHandle : kInHandle;
    }
    // Other headers declare these as an Array. Ours declare them as mere bytes.
    field->field_static_type_index = kTVMFFIByteArrayPtr;
    return kConvertedStorage;
  }
  if (index != kTVMFFIAny || !field->getter) return kUnknownStorage;
  // Optional and Variant are std::optional and std::variant in some releases.
  if (field->size == sizeof(TVMFFIAny)) return type == "Any" ? kInAny : kMaybeInAny;
  // Not a raw pointer, which may dangle.
  return is_word && (type == "Optional" || type == "Variant") ? kMaybeInHandle : kUnknownStorage;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::details::DefBuiltin("ffi._FieldStorage", [](int32_t index, int32_t position) {
    const TypeEntry* type = FindType(index);
    if (type == nullptr || position < 0 || position >= type->storages.size()) {
      TVM_FFI_THROW(IndexError) << "Type " << index << " has no field " << position;
    }
    return int{type->storages.data()[position]};
  });
}

}  // namespace tether
