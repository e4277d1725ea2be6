// Error, TVM_FFI_THROW, and the checks that throw when a condition fails.
//
// A check is `while (failed) throw ...`: one statement with no `else` to capture, ending in a
// string literal so that either `<< more` or another literal may follow. A comparison formats its
// operands in a cold function and hands the half-written message to the throw.
#ifndef TVM_FFI_ERROR_H_
#define TVM_FFI_ERROR_H_

#include <tvm/ffi/details/throw.h>
#include <tvm/ffi/object.h>

// Kernel libraries count on this header for the common standard ones, used here or not.
#include <array>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <memory>
#include <sstream>
#include <tuple>
#include <vector>

namespace tvm::ffi::details {

template <typename T, typename = void>
inline constexpr bool is_printable_v = false;
template <typename T>
inline constexpr bool is_printable_v<
    T, std::void_t<decltype(std::declval<std::ostream&>() << std::declval<const T&>())>> = true;

template <typename T>
void PrintOperand(std::ostream& out, const T& value) {
  if constexpr (std::is_same_v<T, int8_t> || std::is_same_v<T, uint8_t>) {
    out << static_cast<int>(value);
  } else if constexpr (std::is_same_v<T, const char*> || std::is_same_v<T, char*>) {
    out << (value != nullptr ? value : "nullptr");
  } else if constexpr (std::is_enum_v<T> && !is_printable_v<T>) {
    out << +static_cast<std::underlying_type_t<T>>(value);
  } else {
    out << value;
  }
}

// Scalars go to the cold function by value, so that a check that passes keeps them in registers.
template <typename T>
using Operand = std::conditional_t<std::is_scalar_v<T>, T, const T&>;

template <typename X, typename Y>
TVM_FFI_COLD_FUNC std::ostringstream* BeginFailedComparison(const char* text, Operand<X> x,
                                                            Operand<Y> y) {
  MessageDraft draft;
  PrintOperand(draft.stream() << "Check failed: " << text << " (", x);
  PrintOperand(draft.stream() << " vs. ", y);
  draft.stream() << ") ";
  return draft.Detach();
}

// Each gives null if the comparison holds. Sizes are routinely checked against plain ints.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wenum-compare"
#define TVM_FFI_DEFINE_COMPARISON_(name, op)                                                   \
  template <typename X, typename Y>                                                            \
  TVM_FFI_INLINE std::ostringstream* Require##name(const X& x, const Y& y, const char* text) { \
    if (TVM_FFI_PREDICT_TRUE(x op y)) return nullptr;                                          \
    std::ostringstream* begun = BeginFailedComparison<X, Y>(text, x, y);                       \
    TVM_FFI_UNSAFE_ASSUME(begun != nullptr);                                                   \
    return begun;                                                                              \
  }
TVM_FFI_DEFINE_COMPARISON_(EQ, ==)
TVM_FFI_DEFINE_COMPARISON_(NE, !=)
TVM_FFI_DEFINE_COMPARISON_(LT, <)
TVM_FFI_DEFINE_COMPARISON_(LE, <=)
TVM_FFI_DEFINE_COMPARISON_(GT, >)
TVM_FFI_DEFINE_COMPARISON_(GE, >=)
#undef TVM_FFI_DEFINE_COMPARISON_
#pragma GCC diagnostic pop

template <typename T>
TVM_FFI_INLINE T RequireNotNull(T&& pointer, const ThrowSite& site, const char* message) {
  if (TVM_FFI_PREDICT_FALSE(pointer == nullptr)) throw ErrorAt(site, message);
  return std::forward<T>(pointer);
}

}  // namespace tvm::ffi::details

#define TVM_FFI_CHECK(cond, Kind)                                                   \
  while (TVM_FFI_PREDICT_FALSE(!(cond)))                                            \
  TVM_FFI_THROW_(#Kind, TVM_FFI_ALWAYS_LOG_BEFORE_THROW) << "Check failed: (" #cond \
                                                            ") is "                 \
                                                            "false: "

#define TVM_FFI_CHECK_OP_(name, x, y, text, kind)                                                  \
  while (::std::ostringstream* tvm_ffi_begun = ::tvm::ffi::details::Require##name(x, y, text))     \
  TVM_FFI_THROW_FROM_(kind, TVM_FFI_ALWAYS_LOG_BEFORE_THROW, tvm_ffi_begun, *tvm_ffi_begun) << ":" \
                                                                                               " "

#define TVM_FFI_CHECK_EQ(x, y, Kind) TVM_FFI_CHECK_OP_(EQ, x, y, #x " == " #y, #Kind)
#define TVM_FFI_CHECK_NE(x, y, Kind) TVM_FFI_CHECK_OP_(NE, x, y, #x " != " #y, #Kind)
#define TVM_FFI_CHECK_LT(x, y, Kind) TVM_FFI_CHECK_OP_(LT, x, y, #x " < " #y, #Kind)
#define TVM_FFI_CHECK_LE(x, y, Kind) TVM_FFI_CHECK_OP_(LE, x, y, #x " <= " #y, #Kind)
#define TVM_FFI_CHECK_GT(x, y, Kind) TVM_FFI_CHECK_OP_(GT, x, y, #x " > " #y, #Kind)
#define TVM_FFI_CHECK_GE(x, y, Kind) TVM_FFI_CHECK_OP_(GE, x, y, #x " >= " #y, #Kind)

// An expression that yields `x`; nothing can be streamed into it.
#define TVM_FFI_CHECK_NOTNULL(x, Kind)                                                    \
  ::tvm::ffi::details::RequireNotNull((x), {#Kind, __FILE__, TVM_FFI_FUNC_SIG, __LINE__}, \
                                      "Check not null: " #x " ")

#define TVM_FFI_ICHECK(cond) TVM_FFI_CHECK(cond, InternalError)
#define TVM_FFI_ICHECK_EQ(x, y) TVM_FFI_CHECK_EQ(x, y, InternalError)
#define TVM_FFI_ICHECK_NE(x, y) TVM_FFI_CHECK_NE(x, y, InternalError)
#define TVM_FFI_ICHECK_LT(x, y) TVM_FFI_CHECK_LT(x, y, InternalError)
#define TVM_FFI_ICHECK_LE(x, y) TVM_FFI_CHECK_LE(x, y, InternalError)
#define TVM_FFI_ICHECK_GT(x, y) TVM_FFI_CHECK_GT(x, y, InternalError)
#define TVM_FFI_ICHECK_GE(x, y) TVM_FFI_CHECK_GE(x, y, InternalError)
#define TVM_FFI_ICHECK_NOTNULL(x) TVM_FFI_CHECK_NOTNULL(x, InternalError)

// Under NDEBUG the debug checks are compiled but never run.
#ifdef NDEBUG
#define TVM_FFI_IN_DEBUG_ while (false)
#define TVM_FFI_DCHECK_NOTNULL(x) (x)
#else
#define TVM_FFI_IN_DEBUG_
#define TVM_FFI_DCHECK_NOTNULL(x) TVM_FFI_ICHECK_NOTNULL(x)
#endif
#define TVM_FFI_DCHECK(cond) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK(cond)
#define TVM_FFI_DCHECK_EQ(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_EQ(x, y)
#define TVM_FFI_DCHECK_NE(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_NE(x, y)
#define TVM_FFI_DCHECK_LT(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_LT(x, y)
#define TVM_FFI_DCHECK_LE(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_LE(x, y)
#define TVM_FFI_DCHECK_GT(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_GT(x, y)
#define TVM_FFI_DCHECK_GE(x, y) TVM_FFI_IN_DEBUG_ TVM_FFI_ICHECK_GE(x, y)

// For a C function that has no way to report failure: an exception in between ends the process.
#define TVM_FFI_LOG_EXCEPTION_CALL_BEGIN() TVM_FFI_SAFE_CALL_BEGIN()
#define TVM_FFI_LOG_EXCEPTION_CALL_END(Name)                                            \
  }                                                                                     \
  catch (const ::std::exception& tvm_ffi_caught) {                                      \
    ::std::cerr << #Name " failed and cannot go on: " << tvm_ffi_caught.what() << '\n'; \
    ::std::exit(-1);                                                                    \
  }

#endif  // TVM_FFI_ERROR_H_
