// Classes for the dataclass tests that are built with the reference's headers.
#include <tvm/ffi/reflection/registry.h>

namespace {

using namespace tvm::ffi;

struct Marker : Object {
  TVM_FFI_DECLARE_OBJECT_INFO("foreign.Marker", Marker, Object);
};

struct Record : Object {
  int64_t count = 0;
  String name;
  TVM_FFI_DECLARE_OBJECT_INFO("foreign.Record", Record, Object);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Marker>();
  reflection::ObjectDef<Record>()
      .def_ro("count", &Record::count, reflection::default_value(3))
      .def_ro("name", &Record::name);
}

}  // namespace
