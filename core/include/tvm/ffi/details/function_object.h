// The objects behind Function, and the two directions of a call.
//
// Every function has one entry point, `safe_call`, with the C signature. Inwards, each kind of
// object gives one that is compiled for its callable, so nothing lies between it and the C++ body.
// Outwards, the arguments are viewed into an array on the stack and passed straight to it.
// `cpp_call` is left null and never used: it would let exceptions cross between libraries.
#ifndef TVM_FFI_DETAILS_FUNCTION_OBJECT_H_
#define TVM_FFI_DETAILS_FUNCTION_OBJECT_H_

#include <tvm/ffi/function_details.h>

#include <string>
#include <utility>

namespace tvm::ffi {

// A borrowed array of arguments.
class PackedArgs {
 public:
  PackedArgs(const AnyView* data, int32_t size) : data_(data), size_(size) {}

  int size() const { return size_; }
  const AnyView* data() const { return data_; }
  // Does not check the index.
  AnyView operator[](int index) const { return data_[index]; }
  // An `end` of -1 means all the rest.
  PackedArgs Slice(int begin, int end = -1) const {
    return {data_ + begin, (end == -1 ? size_ : end) - begin};
  }

  template <typename... Args>
  TVM_FFI_INLINE static void Fill([[maybe_unused]] AnyView* data, Args&&... args) {
    ((*data++ = AnyView(args)), ...);
  }

 private:
  const AnyView* data_;
  int32_t size_;
};

class FunctionObj : public Object, public TVMFFIFunctionCell {
 public:
  TVM_FFI_INLINE void CallPacked(const AnyView* args, int32_t count, Any* result) const {
    if (TVM_FFI_PREDICT_FALSE(result->type_index() != kTVMFFINone)) {
      return CallReplacing(args, count, result);
    }
    CallInto(args, count, result);
  }

  static constexpr int32_t _type_index = kTVMFFIFunction;
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC(StaticTypeKey::kTVMFFIFunction, FunctionObj, Object);

  TVM_FFI_INLINE explicit FunctionObj(TVMFFISafeCallType entry) noexcept
      : TVMFFIFunctionCell{entry, nullptr} {}

 private:
  TVM_FFI_INLINE void CallInto(const AnyView* args, int32_t count, Any* empty) const {
    TVM_FFI_CHECK_SAFE_CALL(safe_call(details::HeaderOf(this), details::AnyUnsafe::Raw(args), count,
                                      details::AnyUnsafe::Raw(empty)));
  }

  // The old result has to last through the call, since an argument may be a view of it.
  TVM_FFI_NO_INLINE void CallReplacing(const AnyView* args, int32_t count, Any* result) const {
    Any fresh;
    CallInto(args, count, &fresh);
    *result = std::move(fresh);
  }
};

namespace details {

template <typename F>
inline constexpr bool takes_packed_args_v = std::is_invocable_v<F&, PackedArgs, Any*>;

template <typename F>
inline constexpr bool is_packed_callable_v =
    takes_packed_args_v<F> || std::is_invocable_v<F&, const AnyView*, int32_t, Any*>;

template <typename F>
struct PackedCallableObj : FunctionObj {
  template <typename... Args>
  explicit PackedCallableObj(Args&&... args)
      : FunctionObj(Enter), callable(std::forward<Args>(args)...) {}

  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    F& f = static_cast<PackedCallableObj*>(static_cast<Object*>(handle))->callable;
    const auto* views = reinterpret_cast<const AnyView*>(args);
    if constexpr (takes_packed_args_v<F>) {
      f(PackedArgs(views, count), reinterpret_cast<Any*>(result));
    } else {
      f(views, count, reinterpret_cast<Any*>(result));
    }
    TVM_FFI_SAFE_CALL_END();
  }

  F callable;
};

// `Proto` is the Prototype that F is called with.
template <typename F, typename Proto>
struct TypedCallableObj : FunctionObj {
  template <typename G>
  TypedCallableObj(G&& f, std::string&& name_in_errors)
      : FunctionObj(Enter), callable(std::forward<G>(f)), name(std::move(name_in_errors)) {}

  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    auto* self = static_cast<TypedCallableObj*>(static_cast<Object*>(handle));
    Proto::Call(self->name.c_str(), self->callable, args, count, result);
    TVM_FFI_SAFE_CALL_END();
  }

  F callable;
  std::string name;
};

class ForeignCallableObj : public FunctionObj {
 public:
  ForeignCallableObj(void* self, TVMFFISafeCallType entry, void (*release)(void*)) noexcept
      : FunctionObj(Enter), self_(self), entry_(entry), release_(release) {}
  ForeignCallableObj(const ForeignCallableObj&) = delete;
  ForeignCallableObj& operator=(const ForeignCallableObj&) = delete;
  ~ForeignCallableObj() {
    if (release_ != nullptr) release_(self_);
  }

 private:
  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    auto* object = static_cast<ForeignCallableObj*>(static_cast<Object*>(handle));
    return object->entry_(object->self_, args, count, result);
  }

  void* self_;
  TVMFFISafeCallType entry_;
  void (*release_)(void*);
};

// Specialised for the types that a call passes by reference; see reflection/details/class_traits.h.
template <typename T, typename = void>
struct Lender {
  static constexpr bool enabled = false;
};

// What a call views in place of `value`. A temporary lives until the call's statement ends.
template <typename T>
TVM_FFI_INLINE decltype(auto) Lend(const T& value) {
  if constexpr (Lender<T>::enabled) {
    return Lender<T>::Lend(value);
  } else if constexpr (ViewNeedsOwner<T>()) {
    return Any(value);
  } else {
    return value;
  }
}

// A raw string would end at the first NUL, so text that contains one is copied.
inline Any Lend(const std::string& text) {
  if (text.find('\0') != std::string::npos) return String(text);
  TVMFFIAny raw;
  SetPointer(&raw, kTVMFFIRawStr, text.c_str());
  return AnyUnsafe::MoveTVMFFIAnyToAny(&raw);
}

// Returns the callee's code. `result` must be None.
template <typename... Args>
TVM_FFI_INLINE int CallWithViews(TVMFFISafeCallType entry, void* handle, Any* result,
                                 const Args&... args) {
  if constexpr (sizeof...(Args) == 0) {
    return entry(handle, nullptr, 0, AnyUnsafe::Raw(result));
  } else {
    const AnyView views[] = {AnyView(args)...};
    return entry(handle, AnyUnsafe::Raw(views), sizeof...(Args), AnyUnsafe::Raw(result));
  }
}

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_FUNCTION_OBJECT_H_
