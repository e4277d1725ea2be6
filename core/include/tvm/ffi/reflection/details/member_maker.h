// From a callable and its extras to the records of member_shape.h.
//
// A *style* says how its functions are entered. By OwnEntry each has an entry point with nothing
// between that and its body. The members of a Class share one, which compiles sooner.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBER_MAKER_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBER_MAKER_H_

#include <tvm/ffi/reflection/details/members.h>
#include <tvm/ffi/reflection/details/type_record.h>
#include <tvm/ffi/reflection/policy.h>
#include <tvm/ffi/reflection/signature.h>
#include <tvm/ffi/reflection/traits.h>

#include <string>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline size_t CheckedObjectSize(const TVMFFIAny& size) {
  if (size.type_index != kTVMFFIInt) {
    throw ErrorOfKind("TypeError", {"The size of an object must be an int"});
  }
  if (size.v_int64 < 0 || size.v_int64 > INT32_MAX) {
    throw ErrorOfKind("ValueError", {"An object cannot have the size ", IntLiteral(size.v_int64)});
  }
  return static_cast<size_t>(size.v_int64);
}

// Checks the count, and returns the size if the call has one. Its errors do not mention that.
TVM_FFI_INLINE size_t BeginCall(const BoundCall* call, bool is_sized, int32_t arity,
                                const TVMFFIAny* args, int32_t count) {
  const size_t size = TVM_FFI_PREDICT_FALSE(is_sized)
                          ? CheckedObjectSize(count > 0 ? args[--count] : TVMFFIAny{})
                          : 0;
  if (TVM_FFI_PREDICT_FALSE(count != arity)) {
    ThrowArgumentCount({call->callee, nullptr}, args, arity, count);
  }
  return size;
}

template <typename F>
inline constexpr bool is_plain_callable_v =
    std::is_trivially_copyable_v<F> && sizeof(F) <= sizeof(BoundCall::callable) &&
    alignof(F) <= alignof(void*);

template <typename F>
TVM_FFI_LOCAL void DeleteCallable(void* callable) {
  delete static_cast<F*>(callable);
}

template <typename F>
TVM_FFI_INLINE void* HandOver(F& f) {
  if constexpr (is_plain_callable_v<F>) {
    return std::addressof(f);
  } else {
    return new F(std::move(f));
  }
}

template <typename R>
TVM_FFI_LOCAL TVM_FFI_NO_INLINE void StoreResult(R&& value, TVMFFIAny* result) {
  TraitsOf<RemoveCVRef<R>>::MoveToAny(std::forward<R>(value), result);
}

// `Lead` is what the entry passes first: size_t for a constructor, the type of a self that it has
// claimed, or void. The parameters A come from the arguments I.
template <bool kInline, typename F, typename Lead, typename R, typename Indices, typename... A>
struct TVM_FFI_LOCAL Invoker {
  TVM_FFI_INLINE static void Run(BoundCall* call, [[maybe_unused]] void* first,
                                 const TVMFFIAny* args, [[maybe_unused]] TVMFFIAny* result) {
    F& f = *static_cast<F*>(is_plain_callable_v<F> ? call->callable : call->callable[0]);
    Parameters<Indices, A...> parameters({call->callee, nullptr}, args);
    if constexpr (std::is_void_v<R>) {
      Apply(parameters, f, first);
    } else if constexpr (kInline || std::is_arithmetic_v<RemoveCVRef<R>> ||
                         std::is_same_v<R, ObjectRef>) {
      TraitsOf<RemoveCVRef<R>>::MoveToAny(Apply(parameters, f, first), result);
    } else {
      StoreResult(Apply(parameters, f, first), result);
    }
  }

  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    BoundCall* call = BoundCall::Of(handle);
    size_t size =
        BeginCall(call, std::is_same_v<Lead, size_t> && call->is_sized, sizeof...(A), args, count);
    Run(call, &size, args, result);
    TVM_FFI_SAFE_CALL_END();
  }

 private:
  TVM_FFI_INLINE static R Apply(Parameters<Indices, A...>& parameters, F& f,
                                [[maybe_unused]] void* first) {
    if constexpr (std::is_void_v<Lead>) {
      return parameters.template Apply<R>(f);
    } else if constexpr (std::is_pointer_v<Lead>) {
      return parameters.template Apply<R>(f, static_cast<Lead>(first));
    } else {
      return parameters.template Apply<R>(f, *static_cast<std::remove_reference_t<Lead>*>(first));
    }
  }
};

// `Of` has the `entry`, the `invoke` and `kClaimsSelf`, for F called as the Prototype.
struct OwnEntry {
  template <typename F, typename Lead, typename R, typename... A>
  struct Of {
    static constexpr TVMFFISafeCallType entry =
        Invoker<true, F, Lead, R, std::index_sequence_for<A...>, A...>::Enter;
    static constexpr Invoke invoke = nullptr;
    static constexpr bool kClaimsSelf = false;
  };
};

template <typename Extra>
inline constexpr bool is_gil_extra_v =
    std::is_same_v<Extra, reflection::hold_gil> || std::is_same_v<Extra, reflection::release_gil>;

template <typename... Extras>
constexpr Gil GilOf(Gil otherwise = Gil::kUnstated) {
  if (has_extra_v<reflection::release_gil, Extras...>) return Gil::kReleased;
  return has_extra_v<reflection::hold_gil, Extras...> ? Gil::kHeld : otherwise;
}

// Among a function's extras, kw_only() belongs to its signature.
template <typename Extra>
inline constexpr bool is_method_trait_v =
    std::is_base_of_v<reflection::InfoTrait, Extra> && !std::is_same_v<Extra, reflection::kw_only>;

// As members of a JSON object.
TVM_FFI_COLD_FUNC std::string MetadataMembers(const reflection::MetadataEntries& entries) {
  std::string members;
  for (const auto& [key, value] : entries) {
    std::string json;
    if (const auto text = value.as<String>()) {
      json = QuoteJSON(text->view());
    } else if (const auto flag = value.as<bool>()) {
      json = JSONLiteral(*flag);
    } else if (const auto number = value.as<int64_t>()) {
      json = JSONLiteral(*number);
    } else {
      throw ErrorOfKind("TypeError", {"The metadata `", key.view(), "` must be an int, a bool or ",
                                      "a string, but is `", value.GetTypeKey(), "`"});
    }
    reflection::Signature::AddMember(&members, key.view(), json);
  }
  return members;
}

// What the traits among a function's extras come to.
struct TVM_FFI_LOCAL MethodTraits {
  template <typename... Extras>
  explicit MethodTraits(const Extras&... extras) {
    (Apply(extras), ...);
    members = MetadataMembers(info.metadata_);
  }

  template <typename Extra>
  void Apply([[maybe_unused]] const Extra& extra) {
    if constexpr (is_method_trait_v<Extra>) extra.Apply(&info);
  }

  ExtraText Text() const {
    return {ExtraText::kTraits, info.doc, {members.data(), members.size()}, info.flags};
  }

  reflection::MethodInfoBuilder info{};
  std::string members;
};

template <typename Extra>
TVM_FFI_INLINE ExtraText TextOfExtra([[maybe_unused]] const Extra& extra) {
  if constexpr (is_arg_v<Extra>) {
    const NamedParameter named(extra);
    return {
        ExtraText::kParameter, {named.name, 0}, {named.literal.data(), named.literal.size()}, 0};
  } else if constexpr (is_docstring_v<Extra>) {
    const std::string_view doc = Docstring(extra);
    return {ExtraText::kDocstring, {doc.data(), doc.size()}, {}, 0};
  } else {
    return {};
  }
}

template <typename Style, Role kRole, typename F, typename Lead, typename Proto, typename... Extras>
struct MemberShapeOf;

template <typename Style, Role kRole, typename F, typename Lead, typename R, typename... A,
          typename... Extras>
struct TVM_FFI_LOCAL MemberShapeOf<Style, kRole, F, Lead, Prototype<R, A...>, Extras...> {
  static_assert(std::is_void_v<R> || TraitsOf<RemoveCVRef<R>>::convert_enabled,
                "The result type has no TypeTraits");
  using Entry = typename Style::template Of<F, Lead, R, A...>;
  using Names = ParameterNames<sizeof...(A), kRole == Role::kMethod, Extras...>;
  // A constructor's object comes before its arguments.
  using Policies = PoliciesOf<sizeof...(A) + !std::is_void_v<Lead>, Extras...>;

  static constexpr auto Destroy() -> void (*)(void*) {
    if constexpr (is_plain_callable_v<F>) {
      return nullptr;
    } else {
      return DeleteCallable<F>;
    }
  }

  static constexpr MemberShape shape{&OwnTypeReader::reader,
                                     TypeRecords<RemoveCVRef<R>, RemoveCVRef<A>...>::list,
                                     Policies::list,
                                     Entry::entry,
                                     Entry::invoke,
                                     Destroy(),
                                     sizeof...(A),
                                     Policies::kCount,
                                     sizeof(F),
                                     Names::kKeywordOnlyFrom,
                                     kRole,
                                     GilOf<Extras...>(),
                                     Names::kAddSelf,
                                     Entry::kClaimsSelf,
                                     Prototype<R, A...>::takes_class};
};

// Gives `builder` the callable, under the shape that MemberShapeOf has for it.
template <typename Builder, typename F, typename... Extras>
TVM_FFI_INLINE void AddMember(Builder& builder, const MemberShape* shape, const char* name, F f,
                              [[maybe_unused]] const Extras&... extras) {
  if constexpr ((is_method_trait_v<Extras> || ...)) {
    const MethodTraits traits(extras...);
    const ExtraText texts[] = {TextOfExtra(extras)..., traits.Text()};
    builder.Add(shape, name, HandOver(f), texts, sizeof...(Extras) + 1);
  } else if constexpr (((is_arg_v<Extras> || is_docstring_v<Extras>) || ...)) {
    const ExtraText texts[] = {TextOfExtra(extras)...};
    builder.Add(shape, name, HandOver(f), texts, sizeof...(Extras));
  } else {
    builder.Add(shape, name, HandOver(f), nullptr, 0);
  }
}

template <typename Proto>
struct WithoutResult;
template <typename R, typename... A>
struct WithoutResult<Prototype<R, A...>> {
  using Type = Prototype<void, A...>;
};

// Registers `f`, a method of Cls as MethodOf takes one, under the policies among the extras.
// `Default` is as for Governed. A setter's result is dropped, as it may be `*this` or the old
// value.
template <typename Style, Role kRole, typename Cls, typename Default, typename Builder, typename F,
          typename... Extras>
TVM_FFI_INLINE void AddCallable(Builder& builder, const char* name, F&& f,
                                const Extras&... extras) {
  using Method = MethodOf<Cls, std::decay_t<F>>;
  using Callable = typename Method::Callable;
  using Given =
      std::conditional_t<kRole == Role::kSet, typename WithoutResult<typename Method::Proto>::Type,
                         typename Method::Proto>;
  using Rules = Governed<Given, Default, Extras...>;
  AddMember(builder,
            &MemberShapeOf<Style, kRole, Callable, void, typename Rules::Proto,
                           typename Rules::Added, Extras...>::shape,
            name, Callable{std::forward<F>(f)}, extras...);
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBER_MAKER_H_
