#define TVM_FFI_HOLD_GIL_BY_DEFAULT 1
#include <tvm/ffi/reflection/registry.h>

namespace {

namespace refl = tvm::ffi::reflection;

void Nothing() {}

struct Thing : tvm::ffi::Object {
  TVM_FFI_DECLARE_OBJECT_INFO("held.Thing", Thing, Object);
};

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(usual, Nothing);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(waits, Nothing, refl::release_gil());

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::GlobalDef().def("held.usual", Nothing).def("held.waits", Nothing, refl::release_gil());
  refl::ObjectDef<Thing>()
      .def_static("usual", Nothing)
      .def_static("waits", Nothing, refl::release_gil());
}
