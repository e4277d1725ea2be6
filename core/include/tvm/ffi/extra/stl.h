// Opt-in conversions for standard types, always by copying. Sequences and sets travel as Array,
// maps as Map and std::function as Function. Elements may be views or further standard types.
//
// A copy has to be owned by someone, so these types convert to Any but not to AnyView. A call makes
// the Any itself, for as long as it lasts, when it sees `view_needs_owner`.
#ifndef TVM_FFI_EXTRA_STL_H_
#define TVM_FFI_EXTRA_STL_H_

#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/extra/stl_values.h>

#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <variant>
#include <vector>

namespace tvm::ffi {
namespace details {

// Like Element<T>, but T need not be storable, since the result is not kept in an Any.
template <typename T>
struct StlElement {
  static std::optional<T> From(const Any& item) {
    return TraitsOf<T>::TryCastFromAnyView(RawElement(item));
  }
  static std::string Mismatch(const Any& item) {
    return From(item) ? std::string() : TraitsOf<T>::GetMismatchTypeInfo(RawElement(item));
  }
};

// Not the same as a strict check, which also promises that the value is T's stored form.
template <typename T, typename = void>
inline constexpr bool has_exact_test_v = false;
template <typename T>
inline constexpr bool has_exact_test_v<T, std::void_t<decltype(&TraitsOf<T>::FitsExactly)>> = true;

// Whether the value is a T without converting it or anything in it.
template <typename T>
bool IsExactly(const TVMFFIAny* src) {
  if constexpr (has_exact_test_v<T>) {
    return TraitsOf<T>::FitsExactly(src);
  } else if constexpr (has_strict_check_v<T>) {
    return TraitsOf<T>::CheckAnyStrict(src);
  } else {
    return TraitsOf<T>::TryCastFromAnyView(src).has_value();
  }
}

struct StlContainerBase : StlTraitsBase {
 protected:
  template <typename Range>
  static void StoreArray(Range items, TVMFFIAny* result) {
    Array<Any> array(ArrayObj::Empty(static_cast<int64_t>(items.size())));
    for (auto&& item : items) array.push_back(typename Range::value_type(std::move(item)));
    Store(std::move(array), result);
  }

  static bool HasLength(const TVMFFIAny* src, size_t length) {
    return AsSeq(src) != nullptr && AsSeq(src)->size() == length;
  }
};

template <typename Items, typename = void>
inline constexpr bool can_reserve_v = false;
template <typename Items>
inline constexpr bool can_reserve_v<Items, decltype(std::declval<Items&>().reserve(0))> = true;

// A vector, deque, list or set.
template <typename Items>
struct StlItemsTraits : StlContainerBase {
  using T = typename Items::value_type;

  static void MoveToAny(Items src, TVMFFIAny* result) { StoreArray(std::move(src), result); }
  static bool FitsExactly(const TVMFFIAny* src) {
    const SeqBaseObj* from = AsSeq(src);
    for (size_t i = 0; from != nullptr && i < from->size(); ++i) {
      if (!IsExactly<T>(RawElement(from->begin()[i]))) return false;
    }
    return from != nullptr;
  }
  static std::optional<Items> TryCastFromAnyView(const TVMFFIAny* src) {
    const SeqBaseObj* from = AsSeq(src);
    if (from == nullptr) return std::nullopt;
    Items items;
    if constexpr (can_reserve_v<Items>) items.reserve(from->size());
    for (size_t i = 0; i < from->size(); ++i) {
      std::optional<T> item = StlElement<T>::From(from->begin()[i]);
      if (!item) return std::nullopt;
      if constexpr (std::is_same_v<Items, std::vector<T>>) {
        items.push_back(*std::move(item));
      } else {
        items.insert(items.end(), *std::move(item));
      }
    }
    return items;
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return SeqMismatch(src, StlElement<T>::Mismatch);
  }
  static std::string TypeStr() { return GenericTypeStr<T>("std::vector"); }
  static std::string TypeSchema() { return GenericTypeSchema<T>("std::vector"); }
};

// A tuple or pair.
template <typename Result, typename... T>
struct StlTupleTraits : StlContainerBase {
  static void MoveToAny(Result src, TVMFFIAny* result) {
    Array<Any> array(ArrayObj::Empty(sizeof...(T)));
    std::apply([&](auto&... item) { (array.push_back(std::move(item)), ...); }, src);
    Store(std::move(array), result);
  }
  static bool FitsExactly(const TVMFFIAny* src) {
    if (!HasLength(src, sizeof...(T))) return false;
    [[maybe_unused]] const Any* item = AsSeq(src)->begin();
    return (IsExactly<T>(RawElement(*item++)) && ...);
  }
  static std::optional<Result> TryCastFromAnyView(const TVMFFIAny* src) {
    return FromFixed(src, std::index_sequence_for<T...>());
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return FixedSeqMismatch<StlElement<T>...>(src);
  }
  static std::string TypeStr() { return GenericTypeStr<T...>("std::tuple"); }
  static std::string TypeSchema() { return GenericTypeSchema<T...>("std::tuple"); }

 private:
  template <size_t... I>
  static std::optional<Result> FromFixed(const TVMFFIAny* src, std::index_sequence<I...>) {
    if (!HasLength(src, sizeof...(I))) return std::nullopt;
    [[maybe_unused]] std::tuple<std::optional<T>...> items{
        StlElement<T>::From(AsSeq(src)->begin()[I])...};
    if (!(std::get<I>(items).has_value() && ...)) return std::nullopt;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the fold has checked each.
    return Result{*std::move(std::get<I>(items))...};
  }
};

template <typename StlMap>
struct StlMapTraits : StlTraitsBase {
  using K = typename StlMap::key_type;
  using V = typename StlMap::mapped_type;

  static void MoveToAny(StlMap src, TVMFFIAny* result) {
    ObjectPtr<MapObj> map = MapObj::Empty(src.size());
    for (auto& entry : src) map->Set(Any(entry.first), Any(std::move(entry.second)));
    Store(ObjectRef(std::move(map)), result);
  }
  static bool FitsExactly(const TVMFFIAny* src) {
    if (AsMap(src) == nullptr) return false;
    bool fits = true;
    for (const MapBaseObj::KVType& entry : *AsMap(src)) {
      fits =
          fits && IsExactly<K>(RawElement(entry.first)) && IsExactly<V>(RawElement(entry.second));
    }
    return fits;
  }
  static std::optional<StlMap> TryCastFromAnyView(const TVMFFIAny* src) {
    const MapBaseObj* from = AsMap(src);
    if (from == nullptr) return std::nullopt;
    StlMap map;
    for (const MapBaseObj::KVType& entry : *from) {
      std::optional<K> key = StlElement<K>::From(entry.first);
      std::optional<V> value = StlElement<V>::From(entry.second);
      if (!key || !value) return std::nullopt;
      map.insert_or_assign(*std::move(key), *std::move(value));
    }
    return map;
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return MapMismatch<StlElement<K>, StlElement<V>>(src);
  }
};

}  // namespace details

template <typename T>
struct TypeTraits<std::vector<T>> : details::StlItemsTraits<std::vector<T>> {};

// std::deque and std::list, recognised as in stl_values.h.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_class_v<typename T::allocator_type> &&
                                      std::is_void_v<decltype(std::declval<T>().pop_front())>>>
    : details::StlItemsTraits<T> {};

// std::set and std::unordered_set.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_class_v<typename T::allocator_type> &&
                                      std::is_same_v<typename T::key_type, typename T::value_type>>>
    : details::StlItemsTraits<T> {
  static std::string TypeStr() { return details::GenericTypeStr<typename T::key_type>("std::set"); }
  static std::string TypeSchema() {
    return details::GenericTypeSchema<typename T::key_type>("std::set");
  }
};

template <typename T, size_t N>
struct TypeTraits<std::array<T, N>> : details::StlContainerBase {
  static bool FitsExactly(const TVMFFIAny* src) {
    return HasLength(src, N) && TypeTraits<std::vector<T>>::FitsExactly(src);
  }
  static void MoveToAny(std::array<T, N> src, TVMFFIAny* result) {
    StoreArray(std::move(src), result);
  }
  static std::optional<std::array<T, N>> TryCastFromAnyView(const TVMFFIAny* src) {
    if (!HasLength(src, N)) return std::nullopt;
    auto items = TypeTraits<std::vector<T>>::TryCastFromAnyView(src);
    if (!items) return std::nullopt;
    return FromVector(&*items, std::make_index_sequence<N>());
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    if (HasLength(src, N)) return TypeTraits<std::vector<T>>::GetMismatchTypeInfo(src);
    return details::FixedSeqMismatch<>(src);
  }
  static std::string TypeStr() {
    return "std::array<" + details::Type2Str<T>::v() + ", " + std::to_string(N) + ">";
  }
  static std::string TypeSchema() {
    return details::MakeSchema("std::array",
                               {details::TypeSchema<T>::v, [] { return std::to_string(N); }});
  }

 private:
  template <size_t... I>
  static std::array<T, N> FromVector([[maybe_unused]] std::vector<T>* items,
                                     std::index_sequence<I...>) {
    return {{std::move((*items)[I])...}};
  }
};

template <typename... T>
struct TypeTraits<std::tuple<T...>> : details::StlTupleTraits<std::tuple<T...>, T...> {};

template <typename T>
struct TypeTraits<
    T,
    std::enable_if_t<std::is_same_v<T, std::pair<typename T::first_type, typename T::second_type>>>>
    : details::StlTupleTraits<T, typename T::first_type, typename T::second_type> {};

template <typename K, typename V, typename Less>
struct TypeTraits<std::map<K, V, Less>> : details::StlMapTraits<std::map<K, V, Less>> {
  static std::string TypeStr() { return details::GenericTypeStr<K, V>("std::map"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<K, V>("std::map"); }
};

template <typename K, typename V, typename Hash, typename Equal>
struct TypeTraits<std::unordered_map<K, V, Hash, Equal>>
    : details::StlMapTraits<std::unordered_map<K, V, Hash, Equal>> {
  static std::string TypeStr() { return details::GenericTypeStr<K, V>("std::unordered_map"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<K, V>("std::unordered_map"); }
};

template <typename T>
struct TypeTraits<std::optional<T>> : details::StlTraitsBase {
  using Self = std::optional<T>;
  static constexpr bool storage_enabled = TypeTraits<T>::storage_enabled;
  static constexpr bool view_needs_owner = details::ViewNeedsOwner<T>();

  static void CopyToAnyView(const Self& src, TVMFFIAny* result) {
    *result = (src ? AnyView(*src) : AnyView()).CopyToTVMFFIAny();
  }
  static void MoveToAny(Self src, TVMFFIAny* result) {
    Store(src ? Any(*std::move(src)) : Any(), result);
  }
  static bool CheckAnyStrict(const TVMFFIAny* src) {
    return src->type_index == kTVMFFINone || TypeTraits<T>::CheckAnyStrict(src);
  }
  static bool FitsExactly(const TVMFFIAny* src) {
    return src->type_index == kTVMFFINone || details::IsExactly<T>(src);
  }
  static Self CopyFromAnyViewAfterCheck(const TVMFFIAny* src) { return *TryCastFromAnyView(src); }
  static Self MoveFromAnyAfterCheck(TVMFFIAny* src) {
    if (src->type_index == kTVMFFINone) return std::nullopt;
    return TypeTraits<T>::MoveFromAnyAfterCheck(src);
  }
  static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* src) {
    if (src->type_index == kTVMFFINone) return std::optional<Self>(std::in_place);
    Self value = TypeTraits<T>::TryCastFromAnyView(src);
    if (!value) return std::nullopt;
    return std::optional<Self>(std::in_place, std::move(value));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return TypeTraits<T>::GetMismatchTypeInfo(src);
  }
  static std::string ExpectedTypeInfo([[maybe_unused]] const TVMFFIAny* src) {
    if constexpr (details::TensorParameter<T>::enabled) return TypeTraits<T>::ExpectedTypeInfo(src);
    return TypeStr();
  }
  static std::string TypeStr() { return details::GenericTypeStr<T>("std::optional"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<T>("std::optional"); }
};

// Chooses its alternative as Variant does.
template <typename... T>
struct TypeTraits<std::variant<T...>> : details::StlTraitsBase {
  using Self = std::variant<T...>;
  static constexpr bool storage_enabled = (TypeTraits<T>::storage_enabled && ...);
  static constexpr bool view_needs_owner = (details::ViewNeedsOwner<T>() || ...);

  static void CopyToAnyView(const Self& src, TVMFFIAny* result) {
    *result = std::visit([](const auto& held) { return AnyView(held); }, src).CopyToTVMFFIAny();
  }
  static void MoveToAny(Self src, TVMFFIAny* result) {
    Store(std::visit([](auto& held) { return Any(std::move(held)); }, src), result);
  }
  static bool CheckAnyStrict(const TVMFFIAny* src) {
    return (TypeTraits<T>::CheckAnyStrict(src) || ...);
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the caller has checked.
  static Self CopyFromAnyViewAfterCheck(const TVMFFIAny* src) { return *TryCastFromAnyView(src); }
  static Self MoveFromAnyAfterCheck(TVMFFIAny* src) {
    return CopyFromAnyViewAfterCheck(
        details::RawElement(details::AnyUnsafe::MoveTVMFFIAnyToAny(src)));
  }
  static bool FitsExactly(const TVMFFIAny* src) { return (details::IsExactly<T>(src) || ...); }
  static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* src) {
    using details::Preference;
    for (const Preference wanted : {Preference::kExact, Preference::kUsual, Preference::kLast}) {
      if (std::optional<Self> chosen = Choose(src, wanted)) return chosen;
    }
    return std::nullopt;
  }
  static std::string TypeStr() { return details::GenericTypeStr<T...>("std::variant"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<T...>("std::variant"); }

 private:
  template <size_t I = 0>
  static std::optional<Self> Choose([[maybe_unused]] const TVMFFIAny* src,
                                    [[maybe_unused]] details::Preference wanted) {
    if constexpr (I == sizeof...(T)) {
      return std::nullopt;
    } else {
      using Each = std::variant_alternative_t<I, Self>;
      if (wanted == details::Preference::kExact ? details::IsExactly<Each>(src)
                                                : wanted == details::preference_v<Each>) {
        auto value = TypeTraits<Each>::TryCastFromAnyView(src);
        if (value) return Self(std::in_place_index<I>, *std::move(value));
      }
      return Choose<I + 1>(src, wanted);
    }
  }
};

// An empty function travels as None.
template <typename R, typename... Args>
struct TypeTraits<std::function<R(Args...)>> : details::StlTraitsBase {
  using Self = std::function<R(Args...)>;

  static void MoveToAny(Self src, TVMFFIAny* result) {
    Store(src ? Any(Function::FromTyped(std::move(src))) : Any(), result);
  }
  static std::optional<Self> TryCastFromAnyView(const TVMFFIAny* src) {
    if (src->type_index == kTVMFFINone) return Self();
    std::optional<Function> function = TypeTraits<Function>::TryCastFromAnyView(src);
    if (!function) return std::nullopt;
    return Self(TypedFunction<R(Args...)>(*std::move(function)));
  }
  static std::string TypeStr() {
    return "std::function<" + details::Type2Str<R>::v() + "(" +
           details::JoinTypeTexts({details::Type2Str<Args>::v...}, ", ") + ")>";
  }
  static std::string TypeSchema() {
    return details::MakeSchema("std::function", {details::TypeSchema<R>::v, ParameterSchemas});
  }

 private:
  static std::string ParameterSchemas() {
    return "[" + details::JoinTypeTexts({details::TypeSchema<Args>::v...}, ",") + "]";
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_STL_H_
