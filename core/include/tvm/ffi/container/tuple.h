// Tuple<T...>: an Array whose length and element types are fixed, with structured bindings.
#ifndef TVM_FFI_CONTAINER_TUPLE_H_
#define TVM_FFI_CONTAINER_TUPLE_H_

#include <tvm/ffi/container/array.h>

#include <tuple>

namespace tvm::ffi {

template <typename... Types>
class Tuple;

template <typename... To, typename... From>
inline constexpr bool type_subsumes_v<Tuple<To...>, Tuple<From...>> = [] {
  if constexpr (sizeof...(To) == sizeof...(From)) {
    return (type_subsumes_v<To, From> && ...);
  } else {
    return false;
  }
}();

template <typename... Types>
class Tuple : public ObjectRef {
  template <size_t I>
  using TypeAt = std::tuple_element_t<I, std::tuple<Types...>>;

  // One argument for each element. A lone tuple or tag is left to the other constructors.
  template <typename... Args>
  static constexpr bool AreElements() {
    if constexpr (sizeof...(Args) != sizeof...(Types) || sizeof...(Args) == 0) {
      return false;
    } else {
      return sizeof...(Args) > 1 ||
             !((std::is_same_v<Args, UnsafeInit> || std::is_base_of_v<Tuple, Args>) && ...);
    }
  }
  template <typename... Args>
  static constexpr bool AreSeveralElements() {
    if constexpr (sizeof...(Args) != sizeof...(Types) || sizeof...(Args) < 2) {
      return false;
    } else {
      return (std::is_convertible_v<Args, Types> && ...);
    }
  }

 public:
  using ContainerType = ArrayObj;
  static constexpr bool _type_is_nullable = false;
  static constexpr bool _type_container_is_exact = false;

  Tuple() : ObjectRef(Pack(Types()...)) {}
  explicit Tuple(UnsafeInit tag) : ObjectRef(tag) {}
  // `return {a, b};`
  template <typename... Args, std::enable_if_t<AreSeveralElements<Args...>(), int> = 0>
  Tuple(Args&&... items) : ObjectRef(Pack(static_cast<Types>(std::forward<Args>(items))...)) {}
  template <typename... Args, typename = std::enable_if_t<AreElements<std::decay_t<Args>...>() &&
                                                          !AreSeveralElements<Args...>()>>
  explicit Tuple(Args&&... items)
      : ObjectRef(Pack(static_cast<Types>(std::forward<Args>(items))...)) {}
  template <typename... From, typename = std::enable_if_t<type_subsumes_v<Tuple, Tuple<From...>>>>
  Tuple(Tuple<From...> other) : ObjectRef(std::move(other)) {}

  template <size_t I>
  TypeAt<I> get() const {
    return details::Element<TypeAt<I>>::Read(GetArrayObj()->begin()[I]);
  }

  // Other holders keep the old elements.
  template <size_t I, typename U>
  void Set(U&& value) {
    Any item = static_cast<TypeAt<I>>(std::forward<U>(value));
    ArrayObj::Writable(&data_, 0)->SetItem(I, std::move(item));
  }

  ArrayObj* GetArrayObj() const { return static_cast<ArrayObj*>(data_.get()); }

 private:
  static ObjectPtr<ArrayObj> Pack(Types... items) {
    ObjectPtr<ArrayObj> array = ArrayObj::Empty(sizeof...(Types));
    (array->AppendReserved(Any(std::move(items))), ...);
    return array;
  }
};

template <typename... Args>
Tuple(Args...) -> Tuple<Args...>;

template <size_t I, typename... Types>
auto get(const Tuple<Types...>& tuple) {
  return tuple.template get<I>();
}

template <typename... Types>
inline constexpr bool use_default_type_traits_v<Tuple<Types...>> = false;

template <typename... Types>
struct TypeTraits<Tuple<Types...>> : ObjectRefTypeTraitsBase<Tuple<Types...>> {
  static bool CheckAnyStrict(const TVMFFIAny* src) {
    if (!HasLength(src)) return false;
    [[maybe_unused]] const Any* item = details::ContainerOf<ArrayObj>(src)->begin();
    return (details::Element<Types>::Is(*item++) && ...);
  }

  static std::optional<Tuple<Types...>> TryCastFromAnyView(const TVMFFIAny* src) {
    if (CheckAnyStrict(src)) return TypeTraits::CopyFromAnyViewAfterCheck(src);
    if (!HasLength(src)) return std::nullopt;
    auto copy = ArrayObj::CopyFrom(sizeof...(Types), details::ContainerOf<ArrayObj>(src));
    [[maybe_unused]] Any* item = const_cast<Any*>(copy->begin());
    if (!(details::Element<Types>::Convert(item++) && ...)) return std::nullopt;
    return details::ObjectUnsafe::ObjectRefFromObjectPtr<Tuple<Types...>>(std::move(copy));
  }

  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return details::FixedSeqMismatch<details::Element<Types>...>(src);
  }
  static std::string TypeStr() { return details::GenericTypeStr<Types...>("Tuple"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<Types...>("Tuple"); }

 private:
  static bool HasLength(const TVMFFIAny* src) {
    return src->type_index == kTVMFFIArray &&
           details::ContainerOf<ArrayObj>(src)->size() == sizeof...(Types);
  }
};

}  // namespace tvm::ffi

template <typename... Types>
struct std::tuple_size<tvm::ffi::Tuple<Types...>> : std::tuple_size<std::tuple<Types...>> {};

template <size_t I, typename... Types>
struct std::tuple_element<I, tvm::ffi::Tuple<Types...>>
    : std::tuple_element<I, std::tuple<Types...>> {};

#endif  // TVM_FFI_CONTAINER_TUPLE_H_
