// A C++ operator of a Class as a special method: `def(self + self)`, `def(double() * self)`,
// `def(-self)`, `def(self += self)`. Only the operands' types matter.
#ifndef TVM_FFI_REFLECTION_OPERATORS_H_
#define TVM_FFI_REFLECTION_OPERATORS_H_

#include <type_traits>

namespace tvm::ffi {
namespace details::operators {

struct SelfOperand {};

// `Right` is void for a unary operator.
template <typename Op, typename Left, typename Right>
struct Operator {
  static constexpr bool kIsReflected = !std::is_same_v<Left, SelfOperand>;
  static constexpr const char* kName = kIsReflected ? Op::kReflectedName : Op::kName;

  template <typename T>
  static auto For() {
    using Given = std::conditional_t<kIsReflected, Left, Right>;
    using Other = std::conditional_t<std::is_same_v<Given, SelfOperand>, T, Given>;
    if constexpr (std::is_void_v<Right>) {
      return [](T& self) { return Op::Apply(self); };
    } else if constexpr (kIsReflected) {
      return [](T& self, const Other& other) { return Op::Apply(other, self); };
    } else {
      return [](T& self, const Other& other) { return Op::Apply(self, other); };
    }
  }
};

template <typename Left, typename Right>
using EnableIfHasSelf =
    std::enable_if_t<std::is_same_v<Left, SelfOperand> || std::is_same_v<Right, SelfOperand>>;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and operators.
#define TVM_FFI_OPERATOR_(Op, symbol, name, reflected, body)                                   \
  struct Op {                                                                                  \
    static constexpr const char *kName = name, *kReflectedName = reflected;                    \
    template <typename Left, typename Right>                                                   \
    static auto Apply(Left& left, Right& right) {                                              \
      body left symbol right;                                                                  \
    }                                                                                          \
  };                                                                                           \
  template <typename Left, typename Right, typename = EnableIfHasSelf<Left, Right>>            \
  constexpr Operator<Op, Left, Right> operator symbol(const Left& /*l*/, const Right& /*r*/) { \
    return {};                                                                                 \
  }

// The in-place form returns nothing, for which Python gives self.
#define TVM_FFI_ARITHMETIC_(Op, symbol, name)                            \
  TVM_FFI_OPERATOR_(Op, symbol, "__" name "__", "__r" name "__", return) \
  TVM_FFI_OPERATOR_(Op##InPlace, symbol## =, "__i" name "__", nullptr, )

#define TVM_FFI_UNARY_(Op, symbol, name)                               \
  struct Op {                                                          \
    static constexpr const char *kName = name, *kReflectedName = name; \
    template <typename T>                                              \
    static auto Apply(T& self) {                                       \
      return symbol self;                                              \
    }                                                                  \
  };                                                                   \
  constexpr Operator<Op, SelfOperand, void> operator symbol(SelfOperand /*self*/) { return {}; }
// NOLINTEND(bugprone-macro-parentheses)

TVM_FFI_ARITHMETIC_(OpAdd, +, "add")
TVM_FFI_ARITHMETIC_(OpSub, -, "sub")
TVM_FFI_ARITHMETIC_(OpMul, *, "mul")
TVM_FFI_ARITHMETIC_(OpDiv, /, "truediv")
TVM_FFI_ARITHMETIC_(OpMod, %, "mod")
TVM_FFI_ARITHMETIC_(OpAnd, &, "and")
TVM_FFI_ARITHMETIC_(OpOr, |, "or")
TVM_FFI_ARITHMETIC_(OpXor, ^, "xor")
TVM_FFI_ARITHMETIC_(OpLeftShift, <<, "lshift")
TVM_FFI_ARITHMETIC_(OpRightShift, >>, "rshift")
TVM_FFI_OPERATOR_(OpEq, ==, "__eq__", "__eq__", return)
TVM_FFI_OPERATOR_(OpNe, !=, "__ne__", "__ne__", return)
TVM_FFI_OPERATOR_(OpLt, <, "__lt__", "__gt__", return)
TVM_FFI_OPERATOR_(OpLe, <=, "__le__", "__ge__", return)
TVM_FFI_OPERATOR_(OpGt, >, "__gt__", "__lt__", return)
TVM_FFI_OPERATOR_(OpGe, >=, "__ge__", "__le__", return)
TVM_FFI_UNARY_(OpNeg, -, "__neg__")
TVM_FFI_UNARY_(OpPos, +, "__pos__")
TVM_FFI_UNARY_(OpInvert, ~, "__invert__")

#undef TVM_FFI_OPERATOR_
#undef TVM_FFI_ARITHMETIC_
#undef TVM_FFI_UNARY_

}  // namespace details::operators

namespace reflection {
inline constexpr ffi::details::operators::SelfOperand self{};
}  // namespace reflection
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_OPERATORS_H_
