// Stands for a library that was built with the reference's headers: it subclasses ModuleObj,
// imports the C++ symbols of the extra/ headers, and frees its objects with inline code.
#include <tvm/ffi/extra/json.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/reflection/registry.h>

using namespace tvm::ffi;

namespace {

int64_t live_links = 0;

struct Link : Object {
  Link() { ++live_links; }
  explicit Link(int64_t /*unused*/) : Link() {}
  Link(const Link&) = delete;
  ~Link() { --live_links; }

  ObjectRef plain, twin;
  Optional<ObjectRef> optional;
  Any any;
  Array<Any> array{UnsafeInit{}};
  WeakObjectPtr<Link> parent;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("prebuilt.Link", Link, Object);
};

ObjectRef Chain(int64_t length, const String& through) {
  ObjectPtr<Link> head = make_object<Link>();
  while (--length > 0) {
    ObjectPtr<Link> next = std::exchange(head, make_object<Link>());
    if (through == "weak") next->parent = head;
    if (through == "twin") head->twin = ObjectRef(next);
    if (through == "optional") {
      head->optional = ObjectRef(next);
    } else if (through == "any") {
      head->any = ObjectRef(next);
    } else if (through == "map") {
      head->any = Map<Any, Any>{{0, ObjectRef(next)}};
    } else if (through == "array") {
      head->array = Array<Any>{ObjectRef(next)};
    } else {
      head->plain = ObjectRef(next);
    }
  }
  return ObjectRef(head);
}

class Doubler final : public ModuleObj {
 public:
  const char* kind() const final { return "doubler"; }
  Optional<Function> GetFunction(const String& name) final {
    if (name != "twice") return std::nullopt;
    return Function::FromTyped([](int64_t n) { return 2 * n; });
  }
};

Module NewDoubler() { return Module(make_object<Doubler>()); }

Any CallThroughImport(const String& path, const String& name) {
  Module module = NewDoubler();
  module->ImportModule(Module::LoadFromFile(path));
  return module->GetFunction(name, true).value()();
}

String Reformat(const String& text) {
  json::Value value = json::Parse(text);
  TVM_FFI_ICHECK(StructuralEqual::Equal(value, json::Parse(text)));
  return json::Stringify(value, 1);
}

int64_t LiveLinks() { return live_links; }

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<Link>()
      .def(reflection::init<int64_t>())
      .def_rw("plain", &Link::plain)
      .def_rw("twin", &Link::twin)
      .def_rw("optional", &Link::optional)
      .def_rw("any", &Link::any)
      .def_rw("array", &Link::array);
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(chain, Chain);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(live_links, LiveLinks);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(new_doubler, NewDoubler);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(call_through_import, CallThroughImport);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(reformat, Reformat);
