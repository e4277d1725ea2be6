// A C++ exception as a Python exception class of its own.
//
//   refl::Exception<ParseError>("geo.ParseError", "ValueError").def_ro("line", &ParseError::line);
//
// When such an exception leaves a function, it becomes an Error whose kind is the key, and whose
// extra context has the attributes. The exception that was registered last is tried first.
#ifndef TVM_FFI_REFLECTION_EXCEPTION_H_
#define TVM_FFI_REFLECTION_EXCEPTION_H_

#include <tvm/ffi/reflection/details/member_maker.h>
#include <tvm/ffi/reflection/enum_of.h>

#include <exception>
#include <functional>

namespace tvm::ffi::reflection {

template <typename E>
class TVM_FFI_LOCAL Exception {
 public:
  // `base` is the name of a built-in exception, or the key of one that is registered already.
  explicit Exception(const char* key, const char* base = "Exception", const char* doc = "")
      : definition_("ffi._DefineError", key, base, doc) {
    definition_.Add(reinterpret_cast<void*>(Recognize));
    if constexpr (std::is_base_of_v<std::exception, E>) message(&E::what);
  }

  // `get` is a pointer to a field or a method, or a callable that takes the exception.
  template <typename Get>
  Exception& def_ro(const char* name, Get get) {
    using Value = std::decay_t<std::invoke_result_t<Get&, const E&>>;
    static_assert(!ffi::details::has_references_v<Value>,
                  "An attribute must outlive the exception");
    definition_.Add(name);
    definition_.Add(ffi::details::TypeSchema<Value>::v().c_str());
    definition_.Add(reinterpret_cast<void*>(Read<Get, Value>));
    definition_.Add(static_cast<void*>(new Get(std::move(get))));
    return *this;
  }

  // The text, if it is not `what()`.
  template <typename Get>
  Exception& message(Get get) {
    return def_ro("", std::move(get));
  }

 private:
  template <typename Get, typename Value>
  TVM_FFI_COLD_CODE static int Read(void* get, const void* exception, TVMFFIAny* out) {
    TVM_FFI_SAFE_CALL_BEGIN();
    ffi::details::StoreResult(
        Value(std::invoke(*static_cast<Get*>(get), *static_cast<const E*>(exception))), out);
    TVM_FFI_SAFE_CALL_END();
  }

  // Runs inside the handler. `caught` is null if the exception is no std::exception.
  static const void* Recognize([[maybe_unused]] const std::exception* caught) {
    if constexpr (std::is_base_of_v<std::exception, E>) {
      return dynamic_cast<const E*>(caught);
    } else {
      // Empty if the library that threw has a C++ runtime of its own.
      if (!std::current_exception()) return nullptr;
      try {
        throw;
      } catch (const E& exception) {
        return &exception;
      } catch (...) {
        return nullptr;
      }
    }
  }

  ffi::details::Definition definition_;
};

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_EXCEPTION_H_
