// Opt-in conversions for standard types, always by copying. Sequences travel as Array, maps as Map
// and std::function as Function. Elements may be views or further standard types.
//
// A copy has to be owned by someone, so these types convert to Any but not to AnyView. A call makes
// the Any itself, for as long as it lasts, when it sees `view_needs_owner`.
#ifndef TVM_FFI_EXTRA_STL_H_
#define TVM_FFI_EXTRA_STL_H_

#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/function.h>

#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <variant>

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

struct StlTraitsBase : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr bool view_needs_owner = true;

 protected:
  static void Store(Any value, TVMFFIAny* result) {
    *result = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value));
  }

  template <typename Range>
  static void StoreArray(Range items, TVMFFIAny* result) {
    Array<Any> array(ArrayObj::Empty(static_cast<int64_t>(items.size())));
    for (auto&& item : items) array.push_back(typename Range::value_type(std::move(item)));
    Store(std::move(array), result);
  }

  // An Array with one item for each of T, as a Result made of them.
  template <typename Result, typename... T, size_t... I>
  static std::optional<Result> FromFixed(const TVMFFIAny* src, std::index_sequence<I...>) {
    if (src->type_index != kTVMFFIArray || AsSeq(src)->size() != sizeof...(I)) return std::nullopt;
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
struct TypeTraits<std::vector<T>> : details::StlTraitsBase {
  static void MoveToAny(std::vector<T> src, TVMFFIAny* result) {
    StoreArray(std::move(src), result);
  }
  static std::optional<std::vector<T>> TryCastFromAnyView(const TVMFFIAny* src) {
    const SeqBaseObj* from = details::AsSeq(src);
    if (from == nullptr) return std::nullopt;
    std::vector<T> items;
    items.reserve(from->size());
    while (items.size() < from->size()) {
      std::optional<T> item = details::StlElement<T>::From(from->begin()[items.size()]);
      if (!item) return std::nullopt;
      items.push_back(*std::move(item));
    }
    return items;
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return details::SeqMismatch(src, details::StlElement<T>::Mismatch);
  }
  static std::string TypeStr() { return details::GenericTypeStr<T>("std::vector"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<T>("std::vector"); }
};

template <typename T, size_t N>
struct TypeTraits<std::array<T, N>> : details::StlTraitsBase {
  static void MoveToAny(std::array<T, N> src, TVMFFIAny* result) {
    StoreArray(std::move(src), result);
  }
  static std::optional<std::array<T, N>> TryCastFromAnyView(const TVMFFIAny* src) {
    if (!HasLength(src)) return std::nullopt;
    auto items = TypeTraits<std::vector<T>>::TryCastFromAnyView(src);
    if (!items) return std::nullopt;
    return FromVector(&*items, std::make_index_sequence<N>());
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    if (HasLength(src)) return TypeTraits<std::vector<T>>::GetMismatchTypeInfo(src);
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
  static bool HasLength(const TVMFFIAny* src) {
    return src->type_index == kTVMFFIArray && details::AsSeq(src)->size() == N;
  }
  template <size_t... I>
  static std::array<T, N> FromVector([[maybe_unused]] std::vector<T>* items,
                                     std::index_sequence<I...>) {
    return {{std::move((*items)[I])...}};
  }
};

template <typename... T>
struct TypeTraits<std::tuple<T...>> : details::StlTraitsBase {
  static void MoveToAny(std::tuple<T...> src, TVMFFIAny* result) {
    Array<Any> array(ArrayObj::Empty(sizeof...(T)));
    std::apply([&](auto&... item) { (array.push_back(std::move(item)), ...); }, src);
    Store(std::move(array), result);
  }
  static std::optional<std::tuple<T...>> TryCastFromAnyView(const TVMFFIAny* src) {
    return FromFixed<std::tuple<T...>, T...>(src, std::index_sequence_for<T...>());
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* src) {
    return details::FixedSeqMismatch<details::StlElement<T>...>(src);
  }
  static std::string TypeStr() { return details::GenericTypeStr<T...>("std::tuple"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<T...>("std::tuple"); }
};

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

template <typename T>
struct details::TensorParameter<std::optional<T>> : TensorParameter<T> {};

// Takes the first alternative that the value converts to, even if a later one fits exactly.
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
  template <size_t I = 0>
  static std::optional<Self> TryCastFromAnyView([[maybe_unused]] const TVMFFIAny* src) {
    if constexpr (I == sizeof...(T)) {
      return std::nullopt;
    } else {
      auto value = TypeTraits<std::variant_alternative_t<I, Self>>::TryCastFromAnyView(src);
      if (value) return Self(std::in_place_index<I>, *std::move(value));
      return TryCastFromAnyView<I + 1>(src);
    }
  }
  static std::string TypeStr() { return details::GenericTypeStr<T...>("std::variant"); }
  static std::string TypeSchema() { return details::GenericTypeSchema<T...>("std::variant"); }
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
