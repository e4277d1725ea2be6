// Setters for the fields of types that a host language defines. The host's converter decides what
// a setter accepts; the setter itself only makes sure that the storage can hold what it is given.
#include "reflection/host_field.h"

#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/function.h>

#include <cstring>
#include <utility>

#include "runtime/builtin.h"

namespace tvm::ffi::details {
namespace {

using tether::HostLayout;

// The old value is released last, when the field is whole again: that can run any code.
void Store(void* field, int32_t static_index, const HostLayout& layout, Any value) {
  if (layout.storage == tether::kInAny) return static_cast<Any*>(field)->swap(value);
  const int32_t given = value.type_index();
  const bool fits = layout.storage != tether::kInHandle
                        ? given == static_index
                        : given == kTVMFFINone || given >= kTVMFFIStaticObjectBegin;
  if (!fits) {
    TVM_FFI_THROW(TypeError) << "A field stored as `" << TypeIndexToTypeKey(static_index)
                             << "` cannot hold `" << value.GetTypeKey() << "`";
  }
  const TVMFFIAny raw = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value));
  if (layout.storage != tether::kInHandle) {
    std::memcpy(field, raw.v_bytes, layout.size);
  } else {
    TVMFFIObjectDecRef(std::exchange(*static_cast<TVMFFIObject**>(field), raw.v_obj));
  }
}

Function MakeFieldSetter(int32_t static_index, intptr_t context, intptr_t converter) {
  using Converter = int (*)(void* context, const TVMFFIAny* in, TVMFFIAny* out);
  const HostLayout layout = RequireHostLayout(static_index);
  if (converter == 0) TVM_FFI_THROW(ValueError) << "A field setter needs a converter";
  auto set = [=](void* field, AnyView value) {
    if (field == nullptr) TVM_FFI_THROW(ValueError) << "A field's address cannot be null";
    const TVMFFIAny in = value.CopyToTVMFFIAny();
    Any converted;
    // NOLINTBEGIN(performance-no-int-to-ptr): the ABI passes both addresses as integers
    TVM_FFI_CHECK_SAFE_CALL(reinterpret_cast<Converter>(converter)(
        reinterpret_cast<void*>(context), &in, reinterpret_cast<TVMFFIAny*>(&converted)));
    // NOLINTEND(performance-no-int-to-ptr)
    Store(field, static_index, layout, std::move(converted));
  };
  return Function::FromTyped(set, "ffi.FieldSetter");
}

}  // namespace

HostLayout RequireHostLayout(int64_t static_index) {
  const std::optional<HostLayout> layout = tether::HostLayoutOf(static_index);
  if (layout) return *layout;
  TVM_FFI_THROW(ValueError) << "A field cannot have the static type index " << static_index;
  TVM_FFI_UNREACHABLE();
}

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi.MakeFieldGetter", [](int64_t static_index) {
    return reinterpret_cast<intptr_t>(RequireHostLayout(static_index).getter);
  });
  DefBuiltin("ffi._HostFieldLayout", [](int64_t static_index) {
    const HostLayout layout = RequireHostLayout(static_index);
    return Shape{layout.size, layout.alignment};
  });
  DefBuiltin("ffi.MakeFieldSetter", MakeFieldSetter);
}

}  // namespace tvm::ffi::details
