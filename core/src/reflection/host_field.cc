// Getters and setters for the fields of types that a host language defines.
//
// A scalar field holds the first bytes of a TVMFFIAny's payload, so one getter and one setter
// serve them all. The host's converter decides what a setter accepts; the setter itself only makes
// sure that what it stores is something the storage can hold.
#include "reflection/host_field.h"

#include <tvm/ffi/function.h>

#include <cstring>
#include <utility>

#include "runtime/builtin.h"

namespace tvm::ffi::details {
namespace {

template <int32_t kIndex, typename T>
int GetScalar(void* field, TVMFFIAny* out) {
  *out = {};
  out->type_index = kIndex;
  std::memcpy(out->v_bytes, field, sizeof(T));
  return 0;
}

template <int32_t kIndex, typename T>
constexpr HostStorage kScalar = {HostStorage::kScalar, sizeof(T), alignof(T), GetScalar<kIndex, T>};

int GetTagged(void* field, TVMFFIAny* out) {
  return TVMFFIAnyViewToOwnedAny(static_cast<const TVMFFIAny*>(field), out);
}

int GetHandle(void* field, TVMFFIAny* out) {
  *out = {};
  out->v_obj = *static_cast<TVMFFIObject**>(field);
  if (out->v_obj != nullptr) out->type_index = out->v_obj->type_index;
  return TVMFFIObjectIncRef(out->v_obj);
}

// The old value is released last, when the field is whole again: that can run any code.
void Store(void* field, int32_t static_index, const HostStorage& storage, Any value) {
  if (storage.form == HostStorage::kTagged) return static_cast<Any*>(field)->swap(value);
  const int32_t given = value.type_index();
  const bool fits = storage.form == HostStorage::kScalar
                        ? given == static_index
                        : given == kTVMFFINone || given >= kTVMFFIStaticObjectBegin;
  if (!fits) {
    TVM_FFI_THROW(TypeError) << "A field stored as `" << TypeIndexToTypeKey(static_index)
                             << "` cannot hold `" << value.GetTypeKey() << "`";
  }
  const TVMFFIAny raw = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value));
  if (storage.form == HostStorage::kScalar) {
    std::memcpy(field, raw.v_bytes, storage.size);
  } else {
    TVMFFIObjectDecRef(std::exchange(*static_cast<TVMFFIObject**>(field), raw.v_obj));
  }
}

Function MakeFieldSetter(int32_t static_index, intptr_t context, intptr_t converter) {
  using Converter = int (*)(void* context, const TVMFFIAny* in, TVMFFIAny* out);
  const HostStorage storage = HostStorageOf(static_index);
  if (converter == 0) TVM_FFI_THROW(ValueError) << "A field setter needs a converter";
  auto set = [=](void* field, AnyView value) {
    if (field == nullptr) TVM_FFI_THROW(ValueError) << "A field's address cannot be null";
    const TVMFFIAny in = value.CopyToTVMFFIAny();
    Any converted;
    // NOLINTBEGIN(performance-no-int-to-ptr): the ABI passes both addresses as integers
    TVM_FFI_CHECK_SAFE_CALL(reinterpret_cast<Converter>(converter)(
        reinterpret_cast<void*>(context), &in, reinterpret_cast<TVMFFIAny*>(&converted)));
    // NOLINTEND(performance-no-int-to-ptr)
    Store(field, static_index, storage, std::move(converted));
  };
  return Function::FromTyped(set, "ffi.FieldSetter");
}

}  // namespace

HostStorage HostStorageOf(int64_t static_index) {
  switch (static_index) {
    case kTVMFFIAny:
    case kTVMFFINone:
      return {HostStorage::kTagged, sizeof(TVMFFIAny), alignof(TVMFFIAny), GetTagged};
    case kTVMFFIInt:
      return kScalar<kTVMFFIInt, int64_t>;
    case kTVMFFIBool:
      return kScalar<kTVMFFIBool, bool>;
    case kTVMFFIFloat:
      return kScalar<kTVMFFIFloat, double>;
    case kTVMFFIOpaquePtr:
      return kScalar<kTVMFFIOpaquePtr, void*>;
    case kTVMFFIDataType:
      return kScalar<kTVMFFIDataType, DLDataType>;
    case kTVMFFIDevice:
      return kScalar<kTVMFFIDevice, DLDevice>;
    default:
      if (static_index < kTVMFFIStaticObjectBegin) {
        TVM_FFI_THROW(ValueError) << "A field cannot have the static type index " << static_index;
      }
      return {HostStorage::kHandle, sizeof(void*), alignof(void*), GetHandle};
  }
}

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi.MakeFieldGetter", [](int64_t static_index) {
    return reinterpret_cast<intptr_t>(HostStorageOf(static_index).getter);
  });
  DefBuiltin("ffi.MakeFieldSetter", MakeFieldSetter);
}

}  // namespace tvm::ffi::details
