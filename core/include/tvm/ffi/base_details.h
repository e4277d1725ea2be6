// Compiler hints, the load-time block and the stable hashes that every other header builds on.
//
// Libraries built with other implementations of this ABI share a process with ours, and the dynamic
// linker may merge inline functions of the same name. So every public class keeps the ABI's layout
// and meaning, while helpers with state of their own are TVM_FFI_LOCAL: private to each library.
#ifndef TVM_FFI_BASE_DETAILS_H_
#define TVM_FFI_BASE_DETAILS_H_

#include <tvm/ffi/c_api.h>
#include <tvm/ffi/endian.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#define TVM_FFI_INLINE __attribute__((always_inline)) inline
#define TVM_FFI_NO_INLINE __attribute__((noinline))
#define TVM_FFI_COLD_CODE __attribute__((cold))
#define TVM_FFI_LOCAL __attribute__((visibility("hidden")))
// Opens a header function that stays out of its callers and is optimised for size.
#define TVM_FFI_COLD_FUNC TVM_FFI_LOCAL TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE inline
#define TVM_FFI_UNREACHABLE() __builtin_unreachable()
#define TVM_FFI_PREDICT_TRUE(cond) (__builtin_expect(static_cast<bool>(cond), 1))
#define TVM_FFI_PREDICT_FALSE(cond) (__builtin_expect(static_cast<bool>(cond), 0))
#define TVM_FFI_UNSAFE_ASSUME(cond) ((cond) ? static_cast<void>(0) : __builtin_unreachable())
#define TVM_FFI_FUNC_SIG __PRETTY_FUNCTION__

#define TVM_FFI_STR_CONCAT_(a, b) a##b
#define TVM_FFI_STR_CONCAT(a, b) TVM_FFI_STR_CONCAT_(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are type and function names.
#define TVM_FFI_DEFINE_DEFAULT_COPY_MOVE_AND_ASSIGN(Type) \
  Type(const Type&) = default;                            \
  Type(Type&&) noexcept = default;                        \
  Type& operator=(const Type&) = default;                 \
  Type& operator=(Type&&) noexcept = default;

#define TVM_FFI_STATIC_INIT_BLOCK_(body)                             \
  static void body();                                                \
  [[maybe_unused]] static const bool TVM_FFI_STR_CONCAT(body, Ran) = \
      ::tvm::ffi::details::RunStaticInit(body);                      \
  static void body()
// NOLINTEND(bugprone-macro-parentheses)

// The braces that follow run when the library loads, in order with the file's other initialisers.
#define TVM_FFI_STATIC_INIT_BLOCK() \
  TVM_FFI_STATIC_INIT_BLOCK_(TVM_FFI_STR_CONCAT(TVMFFIStaticInit, __COUNTER__))

// A pointer fills the payload on every supported platform, so there is nothing to clear.
#define TVM_FFI_CLEAR_PTR_PADDING_IN_FFI_ANY(value) static_cast<void>(value)
static_assert(sizeof(void*) == sizeof(int64_t), "Tether supports 64-bit platforms only");

namespace tvm::ffi::details {

template <typename T>
using RemoveCVRef = std::remove_cv_t<std::remove_reference_t<T>>;

// Calls f(0, first), f(1, second) and so on, in order.
template <typename F, typename... Args>
void for_each(const F& f, Args&&... args) {
  [[maybe_unused]] size_t index = 0;
  (f(index++, std::forward<Args>(args)), ...);
}

// Builds messages in one call, where a chain of `+` would be compiled again at every use.
TVM_FFI_COLD_FUNC std::string JoinText(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) text.append(part.data(), part.size());
  return text;
}

// Calls a global that only Tether's core has. The result is owned, and None under another runtime.
TVM_FFI_COLD_FUNC TVMFFIAny CallCoreIfItCan(std::string_view name, TVMFFIAny* args, int32_t count) {
  const TVMFFIByteArray key{name.data(), name.size()};
  TVMFFIObjectHandle function = nullptr;
  TVMFFIAny result{};
  TVMFFIFunctionGetGlobal(&key, &function);
  if (function == nullptr) return result;
  TVMFFIFunctionCall(function, args, count, &result);
  TVMFFIObjectDecRef(function);
  return result;
}

// An exception must not cross the dynamic loader. If a module is being loaded, the core takes the
// message and fails the load once the loader has returned.
TVM_FFI_COLD_FUNC bool RunStaticInit(void (*body)()) {
  try {
    body();
  } catch (const std::exception& error) {
    TVMFFIAny message{};
    message.type_index = kTVMFFIRawStr;
    message.v_c_str = error.what();
    if (CallCoreIfItCan("ffi._DeferLoadError", &message, 1).v_int64 == 0) throw;
  }
  return true;
}

// The two hashes decide where keys lie in maps that other libraries edit, so they cannot change.
template <typename T>
TVM_FFI_INLINE uint64_t StableHashCombine(uint64_t key, const T& value) {
  return key ^ (static_cast<uint64_t>(value) + 0x9e3779b9 + (key << 6) + (key >> 2));
}

inline uint64_t StableHashBytes(const void* data, size_t size) {
  const auto* bytes = static_cast<const unsigned char*>(data);
  uint64_t hash = 0;
  const auto mix = [&hash](uint64_t word) { hash = (hash * 1099511628211ULL + word) % 2147483647; };
  for (; size >= sizeof(uint64_t); bytes += sizeof(uint64_t), size -= sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof(word));
    mix(word);
  }
  if (size != 0) {
    uint64_t word = 0;
    while (size != 0) word = word << 8 | bytes[--size];
    mix(word);
  }
  return hash;
}

}  // namespace tvm::ffi::details

// The reference's name for it from 0.1.15 on. Not an alias, so that a client can reopen either.
namespace tvm::ffi::detail {
using namespace details;  // NOLINT(google-build-using-namespace)
}

#endif  // TVM_FFI_BASE_DETAILS_H_
