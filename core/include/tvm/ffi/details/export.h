// TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, f, extras...) exports `f` from a shared library as the C
// function `__tvm_ffi_name`. Two more, `__tvm_ffi__metadata_name` and `__tvm_ffi__doc_name`, return
// its metadata and docstring; the extras are evaluated only when those are asked for, unless they
// declare a kernel.
//
// The docstring may come from the extras or from the _DOC macro, and the preprocessor cannot tell
// whether the extras have one. So the first macro defines the symbol as a friend of a class
// template, which exists only if the compiler finds a string among them. A constant makes the
// compiler emit it: nvcc fails on the second such class if a member function does. The search
// stands in a function that is never called, because `f` may be a lambda, which decltype cannot
// hold.
#ifndef TVM_FFI_DETAILS_EXPORT_H_
#define TVM_FFI_DETAILS_EXPORT_H_

#include <tvm/ffi/function_details.h>
#include <tvm/ffi/reflection/signature.h>

#ifndef TVM_FFI_DLL_EXPORT_INCLUDE_METADATA
#define TVM_FFI_DLL_EXPORT_INCLUDE_METADATA 1
#endif

namespace tvm::ffi::details {

// Defined in kernel.h, which an export with a shape() must include.
template <typename F, typename = void>
struct KernelExport;
template <typename Site>
struct KernelSite;

// A declared kernel's plan, and nothing for any other export.
template <typename F, typename... Extras>
auto DeclareExport([[maybe_unused]] const char* name, F&& /*f*/,
                   [[maybe_unused]] const Extras&... extras) {
  if constexpr ((declares_kernel_v<Extras> || ...)) {
    return KernelExport<std::decay_t<F>>::Plan(name, extras...);
  }
}

template <typename Site, typename F>
TVM_FFI_INLINE void CallExport(const char* name, F&& f, const TVMFFIAny* args, int32_t count,
                               TVMFFIAny* result) {
  if constexpr (std::is_void_v<decltype(Site::Declare())>) {
    PrototypeFor<F>::Call(name, f, args, count, result);
  } else {
    KernelSite<Site>::Call(name, f, args, count, result);
  }
}

template <typename F, typename... Extras>
TVM_FFI_COLD_CODE reflection::Signature DescribeExport(F&& /*f*/, const Extras&... extras) {
  static_assert(((is_signature_extra_v<Extras> || declares_kernel_v<Extras>) && ...),
                "An export's extras are arg(), hold_gil() and a docstring");
  if constexpr ((declares_kernel_v<Extras> || ...)) {
    return KernelExport<std::decay_t<F>>::Describe(extras...);
  } else {
    return reflection::DescribeSignature<std::decay_t<F>>(extras...);
  }
}

template <typename F, typename... Extras>
std::bool_constant<(is_docstring_v<Extras> || ...)> HasDocstring(F&& /*f*/,
                                                                 const Extras&... /*extras*/) {
  return {};
}

// The body of a metadata or doc function, kept in one place so that an export adds no handlers.
TVM_FFI_COLD_FUNC int ReturnDescription(reflection::Signature (*describe)(), bool doc,
                                        TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const reflection::Signature signature = describe();
  SetText(result, kTVMFFIStr, doc ? signature.doc : signature.metadata());
  TVM_FFI_SAFE_CALL_END();
}

}  // namespace tvm::ffi::details

#define TVM_FFI_FIRST_(first, ...) first

#define TVM_FFI_EXPORT_CALL_(name, symbol, ...)                                                \
  extern "C" TVM_FFI_DLL_EXPORT int symbol(void*, const TVMFFIAny* tvm_ffi_args,               \
                                           int32_t tvm_ffi_count, TVMFFIAny* tvm_ffi_result) { \
    struct TVMFFISite {                                                                        \
      static auto Declare() { return ::tvm::ffi::details::DeclareExport(name, __VA_ARGS__); }  \
    };                                                                                         \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                 \
    ::tvm::ffi::details::CallExport<TVMFFISite>(name, TVM_FFI_FIRST_(__VA_ARGS__, unused),     \
                                                tvm_ffi_args, tvm_ffi_count, tvm_ffi_result);  \
    TVM_FFI_SAFE_CALL_END();                                                                   \
  }

#if TVM_FFI_DLL_EXPORT_INCLUDE_METADATA

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TVM_FFI_EXPORT_DESCRIPTION_(metadata_symbol, doc_symbol, Describe, Doc, ...)          \
  extern "C" TVM_FFI_DLL_EXPORT int doc_symbol(void*, const TVMFFIAny*, int32_t, TVMFFIAny*); \
  extern "C++" {                                                                              \
  TVM_FFI_COLD_CODE static ::tvm::ffi::reflection::Signature Describe() {                     \
    return ::tvm::ffi::details::DescribeExport(__VA_ARGS__);                                  \
  }                                                                                           \
  template <typename, typename = void>                                                        \
  struct Doc {};                                                                              \
  template <typename Unused>                                                                  \
  struct Doc<::std::true_type, Unused> {                                                      \
    friend int doc_symbol(void*, const TVMFFIAny*, int32_t, TVMFFIAny* tvm_ffi_result) {      \
      return ::tvm::ffi::details::ReturnDescription(Describe, true, tvm_ffi_result);          \
    }                                                                                         \
    __attribute__((used)) static constexpr TVMFFISafeCallType kEmitted = doc_symbol;          \
  };                                                                                          \
  struct ExtrasOf##Doc {                                                                      \
    static auto TVMFFIHasDoc() { return ::tvm::ffi::details::HasDocstring(__VA_ARGS__); }     \
  };                                                                                          \
  template struct Doc<decltype(ExtrasOf##Doc::TVMFFIHasDoc())>;                               \
  }                                                                                           \
  extern "C" TVM_FFI_DLL_EXPORT int metadata_symbol(void*, const TVMFFIAny*, int32_t,         \
                                                    TVMFFIAny* tvm_ffi_result) {              \
    return ::tvm::ffi::details::ReturnDescription(Describe, false, tvm_ffi_result);           \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(name, text)                                          \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi__doc_##name(void*, const TVMFFIAny*, int32_t,    \
                                                          TVMFFIAny* tvm_ffi_result) {         \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                 \
    ::tvm::ffi::details::SetText(tvm_ffi_result, kTVMFFIStr, ::tvm::ffi::String(text).view()); \
    TVM_FFI_SAFE_CALL_END();                                                                   \
  }

#else

#define TVM_FFI_EXPORT_DESCRIPTION_(...)
#define TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(name, text)

#endif

// `f` needs parentheses if it has a comma, as in `(Kernel<float, 4>)`.
#define TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, ...)                                    \
  TVM_FFI_EXPORT_DESCRIPTION_(__tvm_ffi__metadata_##name, __tvm_ffi__doc_##name,    \
                              TVMFFIDescribe_##name, TVMFFIDoc_##name, __VA_ARGS__) \
  TVM_FFI_EXPORT_CALL_(#name, __tvm_ffi_##name, __VA_ARGS__)

#endif  // TVM_FFI_DETAILS_EXPORT_H_
