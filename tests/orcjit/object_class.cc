// An object file with a reflected class, whose constructor and methods the registry keeps.
#include <tvm/ffi/reflection/registry.h>

using namespace tvm::ffi;

struct PairObj : Object {
  PairObj(int64_t a_, int64_t b_) : a(a_), b(b_) {}
  int64_t Sum() const { return a + b; }
  int64_t a, b;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("object_test.Pair", PairObj, Object);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<PairObj>()
      .def(reflection::init<int64_t, int64_t>())
      .def_ro("a", &PairObj::a)
      .def("sum", &PairObj::Sum);
}

ObjectRef Make() { return ObjectRef(make_object<PairObj>(1, 2)); }
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make, Make);
