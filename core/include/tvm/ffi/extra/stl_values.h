// The part of stl.h for standard types that are single values: views of text, paths, complex
// numbers, durations and time points.
//
// Most are recognised by their members. Nobody then compiles <filesystem>, <complex> or <chrono>
// without using them, and a library's own full specialisation for one of them takes precedence.
#ifndef TVM_FFI_EXTRA_STL_VALUES_H_
#define TVM_FFI_EXTRA_STL_VALUES_H_

#include <tvm/ffi/details/boxed.h>
#include <tvm/ffi/function.h>

#include <cmath>
#include <limits>
#include <variant>

namespace tvm::ffi {
namespace details {

struct StlTraitsBase : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr bool view_needs_owner = true;

 protected:
  static void Store(Any value, TVMFFIAny* result) {
    *result = AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value));
  }
};

template <typename Box>
struct BoxedTraits : StlTraitsBase {
  static bool FitsExactly(const TVMFFIAny* src) { return Unbox(src) != nullptr; }
  static std::string TypeStr() { return Box::_type_key; }
  static std::string TypeSchema() { return MakeSchema(Box::_type_key); }

 protected:
  static const Box* Unbox(const TVMFFIAny* src) {
    return AnyView::CopyFromTVMFFIAny(*src).as<Box>();
  }
};

// `Box` is a DurationObj or a TimePointObj.
template <typename Duration, typename Box>
struct DurationTraits : BoxedTraits<Box> {
  static void MoveToAny(Duration src, TVMFFIAny* result) {
    const Nanos total = Scale(src.count(), Nanos{Period::num} * kBillion, Period::den);
    const Nanos seconds = total / kBillion - (total % kBillion < 0 ? 1 : 0);
    ObjectPtr<Box> box = make_object<Box>();
    box->seconds = Narrow<int64_t>(seconds);
    box->nanoseconds = static_cast<int64_t>(total - seconds * kBillion);
    BoxedTraits<Box>::Store(ObjectRef(std::move(box)), result);
  }

  // A number counts seconds. What is finer than a tick is cut off, as by duration_cast.
  static std::optional<Duration> TryCastFromAnyView(const TVMFFIAny* src) {
    Nanos total = 0;
    if (const Box* box = BoxedTraits<Box>::Unbox(src)) {
      total = Nanos{box->seconds} * kBillion + box->nanoseconds;
    } else if (const auto seconds = TypeTraits<double>::TryCastFromAnyView(src)) {
      total = Scale(*seconds, kBillion, 1);
    } else {
      return std::nullopt;
    }
    const Nanos per_tick = Nanos{Period::num} * kBillion;
    if constexpr (std::is_floating_point_v<Rep>) {
      return Duration(static_cast<Rep>(static_cast<long double>(total) * Period::den / per_tick));
    } else {
      return Duration(Narrow<Rep>(Scale(total, Period::den, per_tick)));
    }
  }

 private:
  using Rep = typename Duration::rep;
  using Period = typename Duration::period;
  __extension__ using Nanos = __int128;
  static constexpr int64_t kBillion = 1'000'000'000;

  [[noreturn]] static void ThrowOutOfRange() {
    throw ErrorOfKind("OverflowError", {"The time is out of range for its type"});
  }
  template <typename Count>
  static Nanos Scale(Count count, Nanos times, Nanos per) {
    const long double product = static_cast<long double>(count) * static_cast<long double>(times);
    if (!(std::fabs(product) < 1e37L)) ThrowOutOfRange();
    if constexpr (std::is_floating_point_v<Count>) {
      return static_cast<Nanos>(std::round(product / static_cast<long double>(per)));
    } else {
      return count * times / per;
    }
  }
  template <typename Int>
  static Int Narrow(Nanos count) {
    using Limits = std::numeric_limits<Int>;
    if (count < Limits::min() || count > Limits::max()) ThrowOutOfRange();
    return static_cast<Int>(count);
  }
};

template <typename Clock, typename = void>
struct BoxForClock {
  using type = DurationObj;  // since the clock's own epoch
};
template <typename Clock>
struct BoxForClock<Clock, std::void_t<decltype(&Clock::to_time_t)>> {
  using type = TimePointObj;
};

}  // namespace details

// It points into the value, so it lasts as long as an argument does.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_same_v<T, std::string_view>>>
    : details::StlTraitsBase {
  static void MoveToAny(T src, TVMFFIAny* result) { details::SetText(result, kTVMFFIStr, src); }
  static std::optional<T> TryCastFromAnyView(const TVMFFIAny* src) { return details::TextOf(src); }
  static std::string TypeStr() { return TypeTraits<std::string>::TypeStr(); }
  static std::string TypeSchema() { return TypeTraits<std::string>::TypeSchema(); }
};

// std::filesystem::path travels as its text.
template <typename T>
struct TypeTraits<T, std::enable_if_t<T::preferred_separator == '/'>>
    : TypeTraits<std::string_view> {
  static void MoveToAny(const T& src, TVMFFIAny* result) {
    details::SetText(result, kTVMFFIStr, src.native());
  }
  static std::optional<T> TryCastFromAnyView(const TVMFFIAny* src) {
    if (details::IsStoredBytes(src->type_index)) return T(details::StoredText(*src));
    const std::optional<std::string_view> text = details::TextOf(src);
    if (!text) return std::nullopt;
    return T(*text);
  }
};

// std::complex.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_floating_point_v<typename T::value_type> &&
                                      std::is_floating_point_v<decltype(std::declval<T>().imag())>>>
    : details::BoxedTraits<details::ComplexObj> {
  using Part = typename T::value_type;

  static void MoveToAny(T src, TVMFFIAny* result) {
    auto box = make_object<details::ComplexObj>();
    box->real = static_cast<double>(src.real());
    box->imag = static_cast<double>(src.imag());
    Store(ObjectRef(std::move(box)), result);
  }
  static std::optional<T> TryCastFromAnyView(const TVMFFIAny* src) {
    if (const auto* box = Unbox(src)) return T(Part(box->real), Part(box->imag));
    if (const auto real = TypeTraits<Part>::TryCastFromAnyView(src)) return T(*real, 0);
    return std::nullopt;
  }
};

// std::chrono::duration.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_same_v<decltype(T::zero().count()), typename T::rep>>>
    : details::DurationTraits<T, details::DurationObj> {};

// std::chrono::time_point.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_class_v<typename T::clock> &&
                                      std::is_class_v<decltype(T().time_since_epoch())>>>
    : details::DurationTraits<typename T::duration,
                              typename details::BoxForClock<typename T::clock>::type> {
  using Since = typename TypeTraits::DurationTraits;

  static void MoveToAny(T src, TVMFFIAny* result) {
    Since::MoveToAny(src.time_since_epoch(), result);
  }
  static std::optional<T> TryCastFromAnyView(const TVMFFIAny* src) {
    if (const auto since = Since::TryCastFromAnyView(src)) return T(*since);
    return std::nullopt;
  }
};

// std::monostate is None.
template <typename T>
struct TypeTraits<T, std::enable_if_t<std::is_same_v<T, std::monostate>>>
    : details::PlainTraits<T, kTVMFFINone> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFINone;

  static void CopyToAnyView(T /*value*/, TVMFFIAny* out) { details::SetValue(out, kTVMFFINone, 0); }
  static T CopyFromAnyViewAfterCheck(const TVMFFIAny* /*source*/) { return {}; }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_STL_VALUES_H_
