// What a C++ type alone decides about a field or a method: how it is read, written and called.
// Everything here depends on a member's type and not on its name, so like members share code.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBERS_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBERS_H_

#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/optional.h>

#include <string>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

template <typename T>
TVM_FFI_LOCAL int GetField(void* address, TVMFFIAny* out) {
  TVM_FFI_SAFE_CALL_BEGIN();
  *out = AnyUnsafe::MoveAnyToTVMFFIAny(Any(*static_cast<const T*>(address)));
  TVM_FFI_SAFE_CALL_END();
}

template <typename T>
TVM_FFI_LOCAL int SetField(void* address, const TVMFFIAny* value) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const AnyView view = AnyView::CopyFromTVMFFIAny(*value);
  if constexpr (std::is_same_v<T, Any>) {
    *static_cast<Any*>(address) = view;
  } else if constexpr (has_text_view_v<T>) {
    throw ErrorOfKind("TypeError",
                      {"A std::string_view cannot be set: nothing would own its text"});
  } else {
    *static_cast<T*>(address) = view.cast<T>();
  }
  TVM_FFI_SAFE_CALL_END();
}

// Whether the ABI says how a type is stored: as an owned handle or an owned TVMFFIAny. Only ever
// named in decltype; overloading lets subclasses count too.
std::false_type HasOwningStorage(const void*);
std::true_type HasOwningStorage(const Any*);
std::true_type HasOwningStorage(const String*);
std::true_type HasOwningStorage(const Bytes*);
template <typename T>
std::true_type HasOwningStorage(const ObjectPtr<T>*);
template <typename T>
std::true_type HasOwningStorage(const Expected<T>*);
template <typename T>
std::true_type HasOwningStorage(const TypedFunction<T>*);
template <typename... T>
std::true_type HasOwningStorage(const Variant<T...>*);
template <typename T>
std::bool_constant<storage_enabled_v<T>> HasOwningStorage(const Optional<T>*);

// A collector takes 8 or 16 bytes whose index is Any's or an object's for an owned reference. A raw
// pointer or a std::optional would mislead it, so those are declared as mere bytes.
template <typename T>
constexpr int32_t FieldStaticTypeIndex() {
  if constexpr (std::is_same_v<T, Any>) {
    return kTVMFFIAny;
  } else {
    constexpr int32_t kIndex = TypeTraits<T>::field_static_type_index;
    constexpr bool kOwns = std::is_base_of_v<ObjectRef, T>
                               ? sizeof(T) == sizeof(void*)
                               : decltype(HasOwningStorage(static_cast<T*>(nullptr)))::value;
    constexpr bool kSeemsToOwn = kIndex >= kTVMFFIStaticObjectBegin ||
                                 (kIndex == kTVMFFIAny && sizeof(T) <= sizeof(TVMFFIAny));
    return kSeemsToOwn && !kOwns ? kTVMFFIByteArrayPtr : kIndex;
  }
}

template <auto kFunction>
struct FunctionTag;

// Whether a T becomes a value by the very function that `Usual` has, whatever else its traits
// change.
template <typename T, typename Usual, typename = void>
inline constexpr bool leaves_as_v = false;
template <typename T, typename Usual>
inline constexpr bool
    leaves_as_v<T, Usual,
                std::enable_if_t<std::is_same_v<FunctionTag<&TypeTraits<T>::MoveToAny>,
                                                FunctionTag<&Usual::MoveToAny>>>> = true;

// The types whose bytes are a TVMFFIAny or a handle of their value. A subclass may have TypeTraits
// of its own, so it does not count.
template <typename T, typename = void>
inline constexpr bool is_stored_value_v =
    std::is_same_v<T, Any> || std::is_same_v<T, String> || std::is_same_v<T, Bytes>;
template <typename T>
inline constexpr bool
    is_stored_value_v<T, std::enable_if_t<std::is_base_of_v<ObjectRef, T> && !is_optional_v<T>>> =
        leaves_as_v<T, ObjectRefTypeTraitsBase<T>>;
template <typename T>
inline constexpr bool is_stored_value_v<Optional<T>> =
    std::is_base_of_v<ObjectRef, Optional<T>> ? is_stored_value_v<T> : storage_enabled_v<T>;
template <typename... T>
inline constexpr bool is_stored_value_v<Variant<T...>> = true;
template <typename T>
inline constexpr bool is_stored_value_v<ObjectPtr<T>> = true;
template <typename T>
inline constexpr bool is_stored_value_v<Arc<T>> = true;
template <typename T>
inline constexpr bool is_stored_value_v<TypedFunction<T>> = true;

// Whether a field's bytes are its value, as JSON for its metadata. Null if that is not known.
template <typename T>
constexpr const char* IsStoredAsIs() {
  constexpr int32_t kIndex = FieldStaticTypeIndex<T>();
  if constexpr (std::is_enum_v<T>) {
    return leaves_as_v<T, IntegerTraits<T, std::underlying_type_t<T>>> ? nullptr : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return (std::is_signed_v<T> && sizeof(T) <= 8) || std::is_same_v<T, bool> ? "true" : nullptr;
  } else if constexpr (std::is_same_v<T, DLDataType> || std::is_same_v<T, DLDevice> ||
                       (is_stored_value_v<T> && kIndex != kTVMFFIByteArrayPtr)) {
    return "true";
  } else {
    const bool seems_a_scalar = kIndex > kTVMFFINone && kIndex < kTVMFFIObject;
    return std::is_base_of_v<ObjectRef, T> || (std::is_class_v<T> && seems_a_scalar) ? "false"
                                                                                     : nullptr;
  }
}

struct FieldLayout {
  int64_t size, alignment;
  TVMFFIFieldGetter getter;
  TVMFFIFieldSetter setter;
  TextMaker schema;
  int32_t static_type_index;
  const char* as_is;
};

template <typename T>
constexpr FieldLayout LayoutOf() {
  return {sizeof(T),  // NOLINT(bugprone-sizeof-expression): T may be a pointer
          alignof(T),       GetField<T>, SetField<T>, TypeSchema<T>::v, FieldStaticTypeIndex<T>(),
          IsStoredAsIs<T>()};
}

// From the header, which is not at the start of a polymorphic class.
template <typename Cls, typename Base, typename T>
int64_t FieldOffset(T Base::* member) {
  static_assert(std::is_base_of_v<Base, Cls>, "The field must belong to the class or to a base");
  // Nothing is read through this pointer.
  const auto* object = reinterpret_cast<const Cls*>(alignof(Cls));  // NOLINT(*-no-int-to-ptr)
  const auto address = reinterpret_cast<uintptr_t>(std::addressof(object->*member));
  return static_cast<int64_t>(address - alignof(Cls) - HeaderOffset<Cls>());
}

// Self arrives as a const pointer, which every type allows, and needs no count.
template <typename Self, typename Method>
struct MethodCaller {
  template <typename... Args>
  TVM_FFI_INLINE decltype(auto) operator()(const Self* self, Args&&... args) const {
    return (const_cast<Self*>(self)->*method)(std::forward<Args>(args)...);
  }

  Method method;
};

template <typename Self, typename R, typename First, typename... A>
Prototype<R, const Self*, A...> WithSelf(Prototype<R, First, A...>);

// How to make a Function of F. A member of Cls or of one of its bases takes a Cls as self; with Cls
// void, a member of any Object takes its own class. Other callables go by their own parameters.
template <typename Cls, typename F, typename = void>
struct MethodOf {
  using Proto = PrototypeFor<F>;
  using Callable = F;
};

template <typename Cls, typename Member, typename Owner>
struct MethodOf<
    Cls, Member Owner::*,
    std::enable_if_t<std::is_base_of_v<Owner, Cls> || std::is_base_of_v<Object, Owner>>> {
  using Self = std::conditional_t<std::is_base_of_v<Owner, Cls>, Cls, Owner>;
  using Proto = decltype(WithSelf<Self>(PrototypeFor<Member Owner::*>()));
  using Callable = MethodCaller<Self, Member Owner::*>;
};

template <typename Cls, typename F>
Function MakeMethod(F&& f, std::string name) {
  using Method = MethodOf<Cls, std::decay_t<F>>;
  using Callable = typename Method::Callable;
  using Obj = TypedCallableObj<Callable, typename Method::Proto>;
  return Function(make_object<Obj>(Callable{std::forward<F>(f)}, std::move(name)));
}

template <typename Ref>
Function MakeConverter() {
  return Function::FromTyped([](AnyView value) {
    if (auto converted = value.try_cast<Ref>()) return *std::move(converted);
    throw ErrorOfKind(
        "TypeError", {"Cannot cast from `", value.GetTypeKey(), "` to `", Type2Str<Ref>::v(), "`"});
  });
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBERS_H_
