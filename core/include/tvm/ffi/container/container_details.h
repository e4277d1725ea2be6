// What every typed container shares. A container object holds plain Anys; the element type exists
// only in the reference to it, which checks the elements once, when it is made from an Any.
// Element<T> is that check, the read that relies on it, and the conversion used when it fails.
#ifndef TVM_FFI_CONTAINER_CONTAINER_DETAILS_H_
#define TVM_FFI_CONTAINER_CONTAINER_DETAILS_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/memory.h>
#include <tvm/ffi/optional.h>

#include <cstring>
#include <initializer_list>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

TVM_FFI_INLINE const TVMFFIAny* RawElement(const Any& value) { return AnyUnsafe::Raw(&value); }

// The object of a value whose type index has been checked.
template <typename Obj>
TVM_FFI_INLINE const Obj* ContainerOf(const TVMFFIAny* value) {
  return ObjectUnsafe::RawObjectPtrFromUnowned<Obj>(value->v_obj);
}

// Moves `count` values by their bytes. The ranges may overlap; the source is left as raw storage.
template <typename T>
TVM_FFI_INLINE void Relocate(T* to, const T* from, size_t count) {
  if (count != 0) {
    std::memmove(static_cast<void*>(to), static_cast<const void*>(from), count * sizeof(T));
  }
}

// The type index of T if T checks its own elements as they are read (List and Dict), else Any.
template <typename T>
inline constexpr int32_t self_checking_index_v = kTVMFFIAny;

template <typename T>
struct Element {
  static_assert(TypeTraits<T>::storage_enabled,
                "A container element must be Any or a type that owns its value");

  TVM_FFI_INLINE static bool Is(const Any& item) {
    return TypeTraits<T>::CheckAnyStrict(RawElement(item));
  }

  // With kShared, another holder may have stored any value since the container was checked.
  template <bool kShared = false>
  TVM_FFI_INLINE static T Read(const Any& item) {
    if constexpr (kShared) {
      if (item.type_index() != self_checking_index_v<T> && !Is(item)) return item.cast<T>();
    }
    return TypeTraits<T>::CopyFromAnyViewAfterCheck(RawElement(item));
  }

  // Turns `*item` into T's stored form, or returns false and leaves it.
  static bool Convert(Any* item) {
    if (Is(*item)) return true;
    std::optional<T> converted = TypeTraits<T>::TryCastFromAnyView(RawElement(*item));
    if (!converted) return false;
    *item = Any(*std::move(converted));
    return true;
  }

  // What `item` is, if it cannot become a T; otherwise empty.
  static std::string Mismatch(const Any& item) {
    Any copy = item;
    return Convert(&copy) ? std::string() : TypeTraits<T>::GetMismatchTypeInfo(RawElement(copy));
  }
};

template <>
struct Element<Any> {
  TVM_FFI_INLINE static bool Is(const Any&) { return true; }
  template <bool = false>
  TVM_FFI_INLINE static Any Read(const Any& item) {
    return item;
  }
  static bool Convert(Any*) { return true; }
  static std::string Mismatch(const Any&) { return {}; }
};

template <typename It, typename T>
using IfYields = std::enable_if_t<std::is_convertible_v<decltype(*std::declval<It&>()), T>,
                                  decltype(void(++std::declval<It&>()))>;

// The length of a range that can be measured without consuming it, else 0.
template <typename It>
int64_t LengthHint(const It& first, const It& last) {
  using Category = typename std::iterator_traits<It>::iterator_category;
  if constexpr (std::is_base_of_v<std::forward_iterator_tag, Category>) {
    return static_cast<int64_t>(std::distance(first, last));
  } else {
    return 0;
  }
}

TVM_FFI_COLD_FUNC std::string JoinTypeTexts(std::initializer_list<TextMaker> texts,
                                            const char* separator) {
  std::string joined;
  for (TextMaker text : texts) joined.append(joined.empty() ? "" : separator).append(text());
  return joined;
}

// `name<A, B>`
template <typename... Args>
TVM_FFI_COLD_FUNC std::string GenericTypeStr(const char* name) {
  return JoinText({name, "<", JoinTypeTexts({Type2Str<Args>::v...}, ", "), ">"});
}

template <typename... Args>
TVM_FFI_COLD_FUNC std::string GenericTypeSchema(const char* name) {
  return MakeSchema(name, {TypeSchema<Args>::v...});
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_CONTAINER_CONTAINER_DETAILS_H_
