// `overload_cast<A, B>(&f)` picks, among the C++ functions named f, the one whose parameters start
// with A, B. Pass `const_` as well for a const method.
#ifndef TVM_FFI_REFLECTION_OVERLOAD_CAST_H_
#define TVM_FFI_REFLECTION_OVERLOAD_CAST_H_

#include <type_traits>

namespace tvm::ffi {
namespace details {

// Where several functions start with those parameters, only the forms without Rest can deduce, so
// the one that has no others is picked.
template <typename... Leading>
struct OverloadPicker {
  template <typename R>
  constexpr auto operator()(R (*f)(Leading...)) const {
    return f;
  }
  template <typename R, typename... Rest>
  constexpr auto operator()(R (*f)(Leading..., Rest...)) const {
    return f;
  }
  template <typename R, typename C>
  constexpr auto operator()(R (C::*f)(Leading...)) const {
    return f;
  }
  template <typename R, typename C, typename... Rest>
  constexpr auto operator()(R (C::*f)(Leading..., Rest...)) const {
    return f;
  }
  template <typename R, typename C>
  constexpr auto operator()(R (C::*f)(Leading...) const, std::true_type /*is_const*/) const {
    return f;
  }
  template <typename R, typename C, typename... Rest>
  constexpr auto operator()(R (C::*f)(Leading..., Rest...) const,
                            std::true_type /*is_const*/) const {
    return f;
  }
};

}  // namespace details

namespace reflection {

template <typename... Leading>
inline constexpr ffi::details::OverloadPicker<Leading...> overload_cast{};
inline constexpr std::true_type const_{};

}  // namespace reflection
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_OVERLOAD_CAST_H_
