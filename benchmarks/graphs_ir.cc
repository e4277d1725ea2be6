// The IR that graphs.py measures: functions of let-bound expression trees over shared variables.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/structural_mutate.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>

#include <random>
#include <string>
#include <vector>

namespace {

using namespace tvm::ffi;
namespace refl = tvm::ffi::reflection;

struct ExprObj : Object {
  DLDataType dtype{kDLInt, 32, 1};
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO("bench.Expr", ExprObj, Object);
};

struct Expr : ObjectRef {
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Expr, ObjectRef, ExprObj);
};

struct Var : ExprObj {
  String name;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindFreeVar;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Var", Var, ExprObj);
};

struct Const : ExprObj {
  int64_t value = 0;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Const", Const, ExprObj);
};

struct Add : ExprObj {
  Expr lhs, rhs;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Add", Add, ExprObj);
};

struct Call : ExprObj {
  String op;
  Array<Expr> args;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Call", Call, ExprObj);
};

struct Let : ExprObj {
  Expr var, value, body;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("bench.Let", Let, ExprObj);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  refl::ObjectDef<ExprObj>().def_ro("dtype", &ExprObj::dtype);
  refl::ObjectDef<Var>().def_ro("name", &Var::name, refl::AttachFieldFlag::SEqHashIgnore());
  refl::ObjectDef<Const>().def_ro("value", &Const::value);
  refl::ObjectDef<Add>().def_ro("lhs", &Add::lhs).def_ro("rhs", &Add::rhs);
  refl::ObjectDef<Call>().def_ro("op", &Call::op).def_ro("args", &Call::args);
  refl::ObjectDef<Let>()
      .def_ro("var", &Let::var, refl::AttachFieldFlag::SEqHashDefPattern())
      .def_ro("value", &Let::value)
      .def_ro("body", &Let::body);
}

// Every run has to build the same graph. NOLINTNEXTLINE(bugprone-random-generator-seed)
class Builder {
 public:
  /// Functions of twenty bindings each, until there are `nodes` nodes.
  Array<Expr> Module(int64_t nodes) {
    Array<Expr> functions;
    while (count_ < nodes) {
      scope_.clear();
      functions.push_back(Bindings(20));
    }
    return functions;
  }

 private:
  template <typename Node, typename Fill>
  Expr Make(Fill fill) {
    ++count_;
    auto node = make_object<Node>();
    fill(node.get());
    return Expr(ObjectPtr<ExprObj>(node));
  }

  Expr Bindings(int count) {
    if (count == 0) return Tree(3);
    return Make<Let>([&](Let* let) {
      let->value = Tree(4);
      let->var = Make<Var>([&](Var* var) { var->name = "v" + std::to_string(count); });
      scope_.push_back(let->var);
      let->body = Bindings(count - 1);
    });
  }

  Expr Tree(int depth) {
    const auto choice = random_() % 4;
    if (depth == 0 && choice < 2 && !scope_.empty()) return scope_[random_() % scope_.size()];
    if (depth == 0) {
      return Make<Const>([&](Const* leaf) { leaf->value = static_cast<int64_t>(random_() % 999); });
    }
    if (choice != 0) {
      return Make<Add>([&](Add* add) {
        add->lhs = Tree(depth - 1);
        add->rhs = Tree(depth - 1);
      });
    }
    return Make<Call>([&](Call* call) {
      call->op = "intrinsic." + std::to_string(random_() % 50);
      call->args = {Tree(depth - 1), Tree(depth - 1)};
    });
  }

  std::minstd_rand random_;
  std::vector<Expr> scope_;
  int64_t count_ = 0;
};

Array<Expr> Build(int64_t nodes) { return Builder().Module(nodes); }

int64_t SumConstants(const Any& root) {
  int64_t sum = 0;
  StructuralWalk<WalkOrder::kPostOrder>(root, [&](const Const* leaf) {
    sum += leaf->value;
    return WalkResult::Advance();
  });
  return sum;
}

/// Changes one constant in eight.
Any RoundConstants(const Any& root) {
  return StructuralMap<WalkOrder::kPostOrder>(root,
                                              [](int64_t n) { return n % 8 == 1 ? n - 1 : n; });
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(build, Build);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sum_constants, SumConstants);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(round_constants, RoundConstants);
