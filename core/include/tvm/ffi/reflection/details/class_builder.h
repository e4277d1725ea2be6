// How a Class hands its members to the core, and how they are entered.
#ifndef TVM_FFI_REFLECTION_DETAILS_CLASS_BUILDER_H_
#define TVM_FFI_REFLECTION_DETAILS_CLASS_BUILDER_H_

#include <tvm/ffi/reflection/details/class_traits.h>

#include <exception>
#include <utility>

namespace tvm::ffi::details {

// Stands for a TypeBuilder in the core, so that no library has to compile one.
class TVM_FFI_LOCAL CoreBuilder {
 public:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE CoreBuilder(const ClassSpec& spec, ClassInfo* cls,
                                                  std::string_view doc, Gil gil)
      : builder_(
            Classes::Checked(Classes::API().define(cls, &spec, {doc.data(), doc.size()}, gil))),
        exceptions_at_start_(std::uncaught_exceptions()) {}

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Add(const MemberShape* shape, const char* name,
                                               void* callable, const ExtraText* extras,
                                               size_t count) {
    const Member member{shape, name, callable, extras, count};
    TVM_FFI_CHECK_SAFE_CALL(Classes::API().add_member(builder_, &member));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Close() {
    const bool is_complete = std::uncaught_exceptions() == exceptions_at_start_;
    TVM_FFI_CHECK_SAFE_CALL(Classes::API().finish(builder_, is_complete));
  }

  // Every Class does.
  void KeepStateToItself() {}

 private:
  void* builder_;
  int exceptions_at_start_;
};

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowWrongSelf(const BoundCall* call, const TVMFFIAny* args) {
  ThrowMismatch(
      {call->callee, nullptr}, args, 0,
      {TypeIndexToTypeKey(call->self_class->type_index), TypeIndexToTypeKey(args->type_index)});
}

TVM_FFI_LOCAL inline int EnterMember(void* handle, const TVMFFIAny* args, int32_t count,
                                     TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  BoundCall* call = BoundCall::Of(handle);
  size_t size = BeginCall(call, call->is_sized, call->arity, args, count);
  call->invoke(call, &size, args, result);
  TVM_FFI_SAFE_CALL_END();
}

TVM_FFI_LOCAL inline int EnterMethod(void* handle, const TVMFFIAny* args, int32_t count,
                                     TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  BoundCall* call = BoundCall::Of(handle);
  BeginCall(call, false, call->arity, args, count);
  Claimed self;
  if (TVM_FFI_PREDICT_FALSE(!self.Borrow(args, call->self_class))) ThrowWrongSelf(call, args);
  call->invoke(call, self.Get<void>(), args, result);
  TVM_FFI_SAFE_CALL_END();
}

// Whether EnterMethod can claim a first parameter of type A for a method of T.
template <typename A, typename T>
inline constexpr bool is_plain_self_v =
    !shares_from_this_v<T> && (std::is_same_v<A, T&> || std::is_same_v<A, const T&> ||
                               std::is_same_v<A, T*> || std::is_same_v<A, const T*>);

template <size_t... I>
std::index_sequence<(I + 1)...> AfterSelf(std::index_sequence<I...>);

template <typename T, typename Enable, typename F, typename Lead, typename R, typename... A>
struct SharedEntryOf {
  static constexpr TVMFFISafeCallType entry = EnterMember;
  static constexpr Invoke invoke =
      Invoker<false, F, Lead, R, std::index_sequence_for<A...>, A...>::Run;
  static constexpr bool kClaimsSelf = false;
};

template <typename T, typename F, typename R, typename Self, typename... A>
struct SharedEntryOf<T, std::enable_if_t<is_plain_self_v<Self, T>>, F, void, R, Self, A...> {
  static constexpr TVMFFISafeCallType entry = EnterMethod;
  static constexpr Invoke invoke =
      Invoker<false, F, Self, R, decltype(AfterSelf(std::index_sequence_for<A...>())), A...>::Run;
  static constexpr bool kClaimsSelf = true;
};

// The style, as member_maker.h has it, of the members of T.
template <typename T>
struct SharedEntry {
  template <typename F, typename Lead, typename R, typename... A>
  using Of = SharedEntryOf<T, void, F, Lead, R, A...>;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_CLASS_BUILDER_H_
