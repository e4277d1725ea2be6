// Reflection of the types that the core itself defines: Object, the enums, and the conversions into
// each built-in type.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/enum.h>
#include <tvm/ffi/reflection/registry.h>

namespace tvm::ffi::details {
namespace {

template <typename Ref>
void DefConvert(int32_t type_index) {
  SetTypeAttr(type_index, reflection::type_attr::kConvert, MakeConverter<Ref>());
}

void DefEnums() {
  namespace refl = reflection;
  const auto ignore = refl::AttachFieldFlag::SEqHashIgnore();
  refl::ObjectDef<EnumObj>(refl::init(false))
      .def_ro("_int_index", &EnumObj::_int_index, ignore, refl::init(false))
      .def_ro("_str_index", &EnumObj::_str_index, refl::init(false));
  refl::ObjectDef<IntEnumObj>(refl::init(false))
      .def_ro("value", &EnumObj::_int_index, ignore, refl::init(false))
      .def_convert<IntEnum>();
  refl::ObjectDef<StrEnumObj>(refl::init(false))
      .def_ro("value", &EnumObj::_str_index, ignore, refl::init(false))
      .def_convert<StrEnum>();
  refl::ObjectDef<EnumStateObj>()
      .def_ro("entries", &EnumStateObj::entries)
      .def_ro("indexes", &EnumStateObj::indexes)
      .def_ro("attrs", &EnumStateObj::attrs);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  const TVMFFITypeMetadata object{{}, nullptr, sizeof(Object), kTVMFFISEqHashKindUnsupported};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMetadata(kTVMFFIObject, &object));
  DefEnums();
  DefConvert<ObjectRef>(kTVMFFIObject);
  DefConvert<String>(kTVMFFIStr);
  DefConvert<Bytes>(kTVMFFIBytes);
  DefConvert<Error>(kTVMFFIError);
  DefConvert<Function>(kTVMFFIFunction);
  DefConvert<Shape>(kTVMFFIShape);
  DefConvert<Tensor>(kTVMFFITensor);
  DefConvert<Array<Any>>(kTVMFFIArray);
  DefConvert<Map<Any, Any>>(kTVMFFIMap);
  DefConvert<List<Any>>(kTVMFFIList);
  DefConvert<Dict<Any, Any>>(kTVMFFIDict);
}

}  // namespace tvm::ffi::details
