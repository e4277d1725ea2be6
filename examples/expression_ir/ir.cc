// A small expression IR. Python adds node types to it, and C++ evaluates those like its own.
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/override.h>
#include <tvm/ffi/reflection/registry.h>

namespace ir {

using namespace tvm::ffi;
namespace refl = reflection;
using Bindings = Map<String, double>;

struct Expr : Object {
  virtual ~Expr() = default;
  virtual double Evaluate(const Bindings& bindings) const = 0;

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO("ir.Expr", Expr, Object);
};

// Python's subclasses of Expr are made as this class, which passes the call on to them.
struct PyExpr : Expr {
  double Evaluate(const Bindings& bindings) const override {
    TVM_FFI_OVERRIDE_PURE(Expr, Evaluate, "evaluate", bindings);
  }
};

struct Const : Expr {
  double value = 0;

  double Evaluate(const Bindings& /*bindings*/) const override { return value; }
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ir.Const", Const, Expr);
};

struct Var : Expr {
  String name;

  double Evaluate(const Bindings& bindings) const override { return bindings.at(name); }
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ir.Var", Var, Expr);
};

struct Add : Expr {
  Arc<Expr> lhs{UnsafeInit{}}, rhs{UnsafeInit{}};

  double Evaluate(const Bindings& bindings) const override {
    return lhs->Evaluate(bindings) + rhs->Evaluate(bindings);
  }
  TVM_FFI_DECLARE_OBJECT_INFO("ir.Add", Add, Expr);
};

struct PyAdd : Add {
  double Evaluate(const Bindings& bindings) const override {
    TVM_FFI_OVERRIDE(Add, Evaluate, "evaluate", bindings);
  }
};

// Each class gets a constructor over its fields.
TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<Expr, PyExpr>().def("evaluate", &Expr::Evaluate, refl::arg("bindings"));
  refl::ObjectDef<Const>().def_ro("value", &Const::value);
  refl::ObjectDef<Var>().def_ro("name", &Var::name);
  refl::ObjectDef<Add, PyAdd>().def_ro("lhs", &Add::lhs).def_ro("rhs", &Add::rhs);
}

}  // namespace ir
