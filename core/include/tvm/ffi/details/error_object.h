// Error, which is both a counted object and a C++ exception, and its way across the C boundary.
//
// Exceptions never cross that boundary. The callee catches, leaves the Error object in the thread's
// raised slot and returns -1; the caller takes the same object out and throws it again.
#ifndef TVM_FFI_DETAILS_ERROR_OBJECT_H_
#define TVM_FFI_DETAILS_ERROR_OBJECT_H_

#include <tvm/ffi/memory.h>

#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

namespace tvm::ffi {

class ErrorObj : public Object, public TVMFFIErrorCell {
 public:
  TVM_FFI_INLINE ErrorObj() noexcept : TVMFFIErrorCell{} {}

  static constexpr int32_t _type_index = kTVMFFIError;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIError, ErrorObj, Object);
};

namespace details {

TVM_FFI_COLD_FUNC ObjectPtr<ErrorObj> NewErrorObject(std::string_view kind,
                                                     std::string_view message,
                                                     std::string_view backtrace) {
  const TVMFFIByteArray texts[] = {{kind.data(), kind.size()},
                                   {message.data(), message.size()},
                                   {backtrace.data(), backtrace.size()}};
  TVMFFIObjectHandle handle = nullptr;
  if (TVMFFIErrorCreate(&texts[0], &texts[1], &texts[2], &handle) != 0) throw std::bad_alloc();
  return ObjectUnsafe::ObjectPtrFromOwned<ErrorObj>(static_cast<Object*>(handle));
}

}  // namespace details

// Exported, so that one library can catch what another throws.
class __attribute__((visibility("default"))) Error : public ObjectRef, public std::exception {
 public:
  explicit Error(ObjectPtr<ErrorObj> object) noexcept : ObjectRef(std::move(object)) {}

  // `backtrace` has one line per frame, innermost first.
  Error(const std::string& kind, const std::string& message, const std::string& backtrace)
      : Error(details::NewErrorObject(kind, message, backtrace)) {}

  Error(const std::string& kind, const std::string& message, const TVMFFIByteArray* backtrace)
      : Error(details::NewErrorObject(kind, message,
                                      backtrace != nullptr ? ToStringView(*backtrace) : "")) {}

  Error(const std::string& kind, const std::string& message, const std::string& backtrace,
        std::optional<Error> cause, std::optional<ObjectRef> context)
      : Error(kind, message, backtrace) {
    using details::ObjectUnsafe;
    auto* object = static_cast<ErrorObj*>(get_mutable());
    if (cause)
      object->cause_chain = ObjectUnsafe::MoveObjectRefToTVMFFIObjectPtr(*std::move(cause));
    if (context) {
      object->extra_context = ObjectUnsafe::MoveObjectRefToTVMFFIObjectPtr(*std::move(context));
    }
  }

  std::string kind() const { return std::string(ToStringView(get()->kind)); }
  std::string message() const { return std::string(ToStringView(get()->message)); }
  std::string backtrace() const { return std::string(ToStringView(get()->backtrace)); }
  const char* what() const noexcept override { return defined() ? get()->message.data : ""; }

  std::optional<Error> cause_chain() const { return Link<Error>(get()->cause_chain); }
  std::optional<ObjectRef> extra_context() const {
    return HasLinks() ? Link<ObjectRef>(get()->extra_context) : std::nullopt;
  }

  // The backtrace in Python's order.
  std::string TracebackMostRecentCallLast() const {
    std::string reversed;
    std::string_view rest = ToStringView(get()->backtrace);
    while (!rest.empty()) {
      const size_t start = rest.rfind('\n') + 1;
      if (start < rest.size()) reversed.append(rest.substr(start)).push_back('\n');
      rest = rest.substr(0, start == 0 ? 0 : start - 1);
    }
    return reversed;
  }

  std::string FullMessage() const {
    return details::JoinText({"Traceback (most recent call last):\n", TracebackMostRecentCallLast(),
                              ToStringView(get()->kind), ": ", ToStringView(get()->message), "\n"});
  }

  // `mode` is a TVMFFIBacktraceUpdateMode.
  void UpdateBacktrace(const TVMFFIByteArray* text, int32_t mode) {
    get()->update_backtrace(get_mutable(), text, mode);
  }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Error, ObjectRef, ErrorObj);

 private:
  // An Error made by a library older than ABI 0.1.8 keeps its kind's std::string where the links
  // are.
  bool HasLinks() const { return get()->cause_chain != get()->kind.data; }

  template <typename Ref>
  std::optional<Ref> Link(TVMFFIObjectHandle handle) const {
    if (handle == nullptr || !HasLinks()) return std::nullopt;
    details::ObjectUnsafe::IncRefObjectHandle(handle);
    return details::ObjectUnsafe::Adopt<Ref>(static_cast<Object*>(handle));
  }
};

// Says that the host language already holds the real exception, as after an interrupt.
inline Error EnvErrorAlreadySet() {
  return Error(details::NewErrorObject("EnvErrorAlreadySet", "", ""));
}

namespace details {

// Empties the thread's raised slot.
TVM_FFI_COLD_FUNC Error MoveFromSafeCallRaised() {
  TVMFFIObjectHandle handle = nullptr;
  TVMFFIErrorMoveFromRaised(&handle);
  if (handle != nullptr) return ObjectUnsafe::Adopt<Error>(static_cast<Object*>(handle));
  return Error(NewErrorObject("RuntimeError", "A call failed without raising an error", ""));
}

TVM_FFI_COLD_FUNC void SetSafeCallRaised(const Error& error) {
  TVMFFIErrorSetRaised(HeaderOf(error.get()));
}

// The error behind a non-zero return code.
TVM_FFI_COLD_FUNC Error ErrorOfFailedCall(int code) {
  // Libraries older than ABI 0.1.9 say this with a code of its own, and leave the slot alone.
  constexpr int kHostHoldsError = -2;
  return code == kHostHoldsError ? EnvErrorAlreadySet() : MoveFromSafeCallRaised();
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowFailedCall(int code) { throw ErrorOfFailedCall(code); }

template <typename E>
bool CaughtIs([[maybe_unused]] const std::exception& caught) {
#ifdef __cpp_rtti
  return dynamic_cast<const E*>(&caught) != nullptr;
#else
  try {
    throw;
  } catch (const E&) {
    return true;
  } catch (const std::exception&) {
    return false;
  }
#endif
}

// False unless the exception is one that a reflection::Exception has registered.
TVM_FFI_COLD_FUNC bool RaiseDeclaredException(const std::exception* caught) {
  TVMFFIAny address{kTVMFFIOpaquePtr, {}, {}};
  address.v_ptr = const_cast<std::exception*>(caught);
  const TVMFFIAny error = CallCoreIfItCan("ffi._TranslateException", &address, 1);
  if (error.type_index != kTVMFFIError) return false;
  TVMFFIErrorSetRaised(error.v_obj);
  TVMFFIObjectDecRef(error.v_obj);
  return true;
}

// Its text, and that of the exceptions which std::throw_with_nested has put inside it.
TVM_FFI_COLD_FUNC std::string WhatAndCauses(const std::exception& caught) {
#ifdef __cpp_rtti
  try {
    const auto* nested = dynamic_cast<const std::nested_exception*>(&caught);
    if (nested != nullptr && nested->nested_ptr()) nested->rethrow_nested();
  } catch (const std::exception& cause) {
    return JoinText({caught.what(), "\nCaused by: ", WhatAndCauses(cause)});
  } catch (...) {
    return JoinText({caught.what(), "\nCaused by an exception that is not a std::exception"});
  }
#endif
  return caught.what();
}

// These two run inside a handler.
TVM_FFI_COLD_FUNC void RaiseStdException(const std::exception& caught) {
  if (RaiseDeclaredException(&caught)) return;
  const char* kind = "InternalError";
  if (CaughtIs<std::invalid_argument>(caught)) kind = "ValueError";
  if (CaughtIs<std::out_of_range>(caught)) kind = "IndexError";
  if (CaughtIs<std::overflow_error>(caught)) kind = "StdOverflowError";
  if (CaughtIs<std::domain_error>(caught) || CaughtIs<std::length_error>(caught) ||
      CaughtIs<std::range_error>(caught)) {
    kind = "StdValueError";
  }
  if (CaughtIs<std::bad_alloc>(caught)) kind = "MemoryError";
  try {
    TVMFFIErrorSetRaisedFromCStr(kind, WhatAndCauses(caught).c_str());
  } catch (const std::bad_alloc&) {
    TVMFFIErrorSetRaisedFromCStr(kind, caught.what());
  }
}

TVM_FFI_COLD_FUNC void RaiseUnknownException() {
  // Not a C++ exception but a thread being ended, which aborts the process if it is stopped.
  if (!std::current_exception()) throw;
  if (RaiseDeclaredException(nullptr)) return;
  TVMFFIErrorSetRaisedFromCStr("InternalError", "A C++ exception that is not a std::exception");
}

}  // namespace details
}  // namespace tvm::ffi

// The statements between these two make the body of a C function that returns 0, or -1 with the
// raised slot set.
#define TVM_FFI_SAFE_CALL_BEGIN() \
  try {                           \
  static_cast<void>(0)

#define TVM_FFI_SAFE_CALL_END()                             \
  return 0;                                                 \
  }                                                         \
  catch (const ::tvm::ffi::Error& tvm_ffi_caught) {         \
    ::tvm::ffi::details::SetSafeCallRaised(tvm_ffi_caught); \
  }                                                         \
  catch (const ::std::exception& tvm_ffi_caught) {          \
    ::tvm::ffi::details::RaiseStdException(tvm_ffi_caught); \
  }                                                         \
  catch (...) {                                             \
    ::tvm::ffi::details::RaiseUnknownException();           \
  }                                                         \
  return -1

// Throws the raised error if `call`, a C call, returns anything but 0.
#define TVM_FFI_CHECK_SAFE_CALL(call)                     \
  {                                                       \
    const int tvm_ffi_code = (call);                      \
    if (TVM_FFI_PREDICT_FALSE(tvm_ffi_code != 0)) {       \
      ::tvm::ffi::details::ThrowFailedCall(tvm_ffi_code); \
    }                                                     \
  }

#endif  // TVM_FFI_DETAILS_ERROR_OBJECT_H_
