// A small IR with a node of every structural kind. It compiles against the reference's headers too.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/visit_error_context.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>

#include <utility>

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

#define NODE(Name, kind)                                                              \
  static constexpr bool _type_mutable = true;                                         \
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKind##kind; \
  TVM_FFI_DECLARE_OBJECT_INFO("gir." #Name, Name, Object)

namespace {

struct Var : Object {
  String name;
  Any type;
  NODE(Var, FreeVar);
};

struct Const : Object {
  int64_t value = 0;
  int32_t narrow = 0;
  double weight = 0;
  bool flag = false;
  DLDataType dtype{};
  NODE(Const, ConstTreeNode);
};

struct Add : Object {
  Any lhs, rhs;
  NODE(Add, TreeNode);
};

struct Call : Object {
  String op;
  Array<Any> args;
  Optional<Map<String, Any>> attrs;
  NODE(Call, DAGNode);
};

struct Let : Object {
  Optional<ObjectRef> var;
  Any body;
  NODE(Let, TreeNode);
};

struct Func : Object {
  Array<Any> params;
  Any body;
  Any span;
  NODE(Func, TreeNode);
};

struct Op : Object {
  String name;
  NODE(Op, UniqueInstance);
};

struct Plain : Object {
  Any value;
  NODE(Plain, Unsupported);
};

// Reflection shows nothing of it, and it cannot be copied.
struct Handle : Object {
  explicit Handle(int64_t number) : descriptor(number) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  int64_t descriptor;
  NODE(Handle, Unsupported);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  const auto ignored = refl::AttachFieldFlag::SEqHashIgnore();
  refl::ObjectDef<Var>().def_rw("name", &Var::name, ignored).def_rw("type", &Var::type);
  refl::ObjectDef<Const>()
      .def_ro("value", &Const::value)
      .def_ro("narrow", &Const::narrow)
      .def_ro("weight", &Const::weight)
      .def_ro("flag", &Const::flag)
      .def_ro("dtype", &Const::dtype);
  refl::ObjectDef<Add>().def_rw("lhs", &Add::lhs).def_rw("rhs", &Add::rhs);
  refl::ObjectDef<Call>()
      .def_ro("op", &Call::op)
      .def_ro("args", &Call::args)
      .def_ro("attrs", &Call::attrs, refl::DefaultValue(nullptr));
  refl::ObjectDef<Let>()
      .def_ro("var", &Let::var, refl::AttachFieldFlag::SEqHashDefSimple())
      .def_ro("body", &Let::body);
  refl::ObjectDef<Func>()
      .def_ro("params", &Func::params, refl::AttachFieldFlag::SEqHashDefPattern())
      .def_ro("body", &Func::body)
      .def_ro("span", &Func::span, ignored, refl::DefaultValue(nullptr));
  refl::ObjectDef<Op>().def_ro("name", &Op::name);
  refl::ObjectDef<Plain>().def_rw("value", &Plain::value);
  refl::ObjectDef<Handle>().def(refl::init<int64_t>());
  refl::GlobalDef().def("gir.twice", [](int64_t n) { return 2 * n; });
}

// `depth` Adds around `leaf`, each on the left of the next, or with `doubled` on both its sides.
Any Stack(int64_t depth, Any leaf, bool doubled) {
  for (int64_t i = 0; i < depth; ++i) {
    auto add = make_object<Add>();
    add->rhs = doubled ? leaf : Any(1);
    add->lhs = std::move(leaf);
    leaf = ObjectRef(std::move(add));
  }
  return leaf;
}

// Runs a walk that fails, and returns the paths from `root` to where it did.
Array<refl::AccessPath> PathsOfError(const ObjectRef& root, const Function& walk) {
  try {
    walk();
  } catch (const Error& error) {
    return VisitErrorContext::FindAccessPaths(root,
                                              VisitErrorContext::TryGetFromError(error).value());
  }
  return {};
}

Function Adder(int64_t amount) {
  return Function::FromTyped([amount](int64_t n) { return n + amount; });
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(stack, Stack);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(paths_of_error, PathsOfError);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(adder, Adder);
