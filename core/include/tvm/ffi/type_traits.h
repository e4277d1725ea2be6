// TypeTraits<T> says how a T travels as a 16-byte value. A specialisation derives from
// TypeTraitsBase and gives whichever of these static members its uses need:
//
//   CopyToAnyView(const T&, TVMFFIAny*)          write a borrowed value
//   MoveToAny(T, TVMFFIAny*)                     write an owned value
//   CheckAnyStrict(const TVMFFIAny*)             is the value already in T's stored form?
//   CopyFromAnyViewAfterCheck(const TVMFFIAny*)  read such a value
//   MoveFromAnyAfterCheck(TVMFFIAny*)            take such a value, leaving nothing to release
//   TryCastFromAnyView(const TVMFFIAny*)         read any value, converting; nullopt if it cannot
//   TypeStr(), TypeSchema()                      T's name in errors, and its JSON schema
//   GetMismatchTypeInfo(const TVMFFIAny*)        describe a value that was refused
//
// and optionally:
//
//   ExpectedTypeInfo(const TVMFFIAny*)           word what was expected instead of that value
//   TensorConstraint()                           a parameter's JSON entry in `arg_tensors`
//   view_needs_owner = true                      T has no borrowed form, so a call passes an owned
//                                                copy and releases it afterwards
//
// This header has the traits of references and object pointers.
#ifndef TVM_FFI_TYPE_TRAITS_H_
#define TVM_FFI_TYPE_TRAITS_H_

#include <tvm/ffi/details/scalar_traits.h>

#include <optional>
#include <string>

namespace tvm::ffi {

// Specialise to false for a reference class that has traits of its own.
template <typename T>
inline constexpr bool use_default_type_traits_v = true;

// The index that a value holding a T carries, where one index says it.
template <typename T, typename = void>
struct TypeToRuntimeTypeIndex {
  static int32_t v() {
    if constexpr (std::is_base_of_v<ObjectRef, T>) {
      return T::ContainerType::RuntimeTypeIndex();
    } else if constexpr (TypeTraits<T>::convert_enabled) {
      return TypeTraits<T>::field_static_type_index;
    } else {
      return kTVMFFIAny;
    }
  }
};

namespace details {

// For a Holder that owns one Obj: a reference class, an ObjectPtr or an Arc.
template <typename Holder, typename Obj, bool kNullable>
struct OwnerTraits : TypeTraitsBase {
  static constexpr int32_t field_static_type_index = kTVMFFIObject;

  TVM_FFI_INLINE static void CopyToAnyView(const Holder& holder, TVMFFIAny* out) {
    SetObject(out, ObjectUnsafe::Slot(holder));
  }
  // By value: its count is taken.
  TVM_FFI_INLINE static void MoveToAny(Holder holder, TVMFFIAny* out) {
    SetObject(out, std::exchange(ObjectUnsafe::Slot(holder), nullptr));
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return IsObjectInstance<Obj>(source->type_index) ||
           (kNullable && source->type_index == kTVMFFINone);
  }
  TVM_FFI_INLINE static Holder CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    Object* object = ObjectOf(source);
    ObjectUnsafe::IncRefObjectHandle(object);
    return ObjectUnsafe::Adopt<Holder>(object);
  }
  TVM_FFI_INLINE static Holder MoveFromAnyAfterCheck(TVMFFIAny* source) {
    Object* object = ObjectOf(source);
    SetValue(source, kTVMFFINone, 0);
    return ObjectUnsafe::Adopt<Holder>(object);
  }
  TVM_FFI_INLINE static std::optional<Holder> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!CheckAnyStrict(source)) return std::nullopt;
    return CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_COLD_CODE static std::string TypeStr() { return Obj::_type_key; }
  TVM_FFI_COLD_CODE static std::string TypeSchema() { return MakeSchema(Obj::_type_key); }
};

template <typename Ref>
struct Borrow<Ref, std::enable_if_t<std::is_base_of_v<ObjectRef, Ref> && has_strict_check_v<Ref> &&
                                    std::is_constructible_v<Ref, UnsafeInit>>> {
  static constexpr bool enabled = true;

  TVM_FFI_INLINE static bool Check(const TVMFFIAny* source) {
    return source->type_index >= kTVMFFIStaticObjectBegin &&
           TypeTraits<Ref>::CheckAnyStrict(source);
  }
  TVM_FFI_INLINE static Ref Make(const TVMFFIAny* source) {
    return ObjectUnsafe::Adopt<Ref>(reinterpret_cast<Object*>(source->v_obj));
  }
};

// The first of `Fallback...` that the value converts to, passed through ConvertFallbackValue.
template <typename T, typename Fallback, typename... Rest>
TVM_FFI_INLINE std::optional<T> ConvertThroughFallback(const TVMFFIAny* source) {
  static_assert(!std::is_same_v<Fallback, bool>, "bool would take integers too; use StrictBool");
  if (auto value = TypeTraits<Fallback>::TryCastFromAnyView(source)) {
    return TypeTraits<T>::ConvertFallbackValue(*std::move(value));
  }
  if constexpr (sizeof...(Rest) != 0) {
    return ConvertThroughFallback<T, Rest...>(source);
  } else {
    return std::nullopt;
  }
}

}  // namespace details

template <typename Ref>
struct ObjectRefTypeTraitsBase
    : details::OwnerTraits<Ref, typename Ref::ContainerType, Ref::_type_is_nullable> {
  using ContainerType = typename Ref::ContainerType;

  // Asks the specialisation, which can so narrow a reference by giving CheckAnyStrict alone.
  TVM_FFI_INLINE static std::optional<Ref> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!TypeTraits<Ref>::CheckAnyStrict(source)) return std::nullopt;
    return ObjectRefTypeTraitsBase::CopyFromAnyViewAfterCheck(source);
  }
};

template <typename Ref>
struct TypeTraits<
    Ref, std::enable_if_t<std::is_base_of_v<ObjectRef, Ref> && use_default_type_traits_v<Ref>>>
    : ObjectRefTypeTraitsBase<Ref> {};

// For a T that is only ever made from other types, by TypeTraits<T>::ConvertFallbackValue.
template <typename T, typename... Fallback>
struct FallbackOnlyTraitsBase : TypeTraitsBase {
  static constexpr bool storage_enabled = false;

  TVM_FFI_INLINE static std::optional<T> TryCastFromAnyView(const TVMFFIAny* source) {
    return TryFallbackTypes<Fallback...>(source);
  }
  template <typename... Types>
  TVM_FFI_INLINE static std::optional<T> TryFallbackTypes(const TVMFFIAny* source) {
    return details::ConvertThroughFallback<T, Types...>(source);
  }
};

// For a reference class that can also be made from other types.
template <typename Ref, typename... Fallback>
struct ObjectRefWithFallbackTraitsBase : ObjectRefTypeTraitsBase<Ref> {
  TVM_FFI_INLINE static std::optional<Ref> TryCastFromAnyView(const TVMFFIAny* source) {
    if (auto ref = ObjectRefTypeTraitsBase<Ref>::TryCastFromAnyView(source)) return ref;
    return TryFallbackTypes<Fallback...>(source);
  }
  template <typename... Types>
  TVM_FFI_INLINE static std::optional<Ref> TryFallbackTypes(const TVMFFIAny* source) {
    return details::ConvertThroughFallback<Ref, Types...>(source);
  }
};

template <typename To, typename From>
inline constexpr bool type_subsumes_v<Arc<To>, Arc<From>> = std::is_base_of_v<To, From>;
template <typename To, typename From>
inline constexpr bool type_subsumes_v<ObjectPtr<To>, Arc<From>> = std::is_base_of_v<To, From>;
template <typename To, typename From>
inline constexpr bool type_subsumes_v<ObjectPtr<To>, ObjectPtr<From>> = std::is_base_of_v<To, From>;

template <typename Obj>
struct TypeTraits<Arc<Obj>> : details::OwnerTraits<Arc<Obj>, Obj, false> {};

template <typename Obj>
struct TypeTraits<ObjectPtr<Obj>> : details::OwnerTraits<ObjectPtr<Obj>, Obj, true> {
  static std::string TypeSchema() {
    return details::MakeSchema("Optional", {details::TypeSchema<const Obj*>::v});
  }
};

// A raw pointer borrows its object, and is never null when read from a value.
template <typename Obj>
struct TypeTraits<Obj*, std::enable_if_t<std::is_convertible_v<Obj*, const Object*>>>
    : TypeTraitsBase {
  static constexpr int32_t field_static_type_index = kTVMFFIObject;

  TVM_FFI_INLINE static void CopyToAnyView(Obj* object, TVMFFIAny* out) {
    details::SetObject(out, object);
  }
  TVM_FFI_INLINE static void MoveToAny(Obj* object, TVMFFIAny* out) {
    details::ObjectUnsafe::IncRefObjectHandle(details::HeaderOf(object));
    details::SetObject(out, object);
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return details::IsObjectInstance<Obj>(source->type_index);
  }
  TVM_FFI_INLINE static Obj* CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    static_assert(std::is_const_v<Obj> || Obj::_type_mutable,
                  "Only a type with _type_mutable = true can be reached by a non-const pointer");
    return details::ObjectUnsafe::RawObjectPtrFromUnowned<Obj>(source->v_obj);
  }
  // A pointer cannot take the count over, so the value keeps it.
  TVM_FFI_INLINE static Obj* MoveFromAnyAfterCheck(TVMFFIAny* source) {
    return CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_INLINE static std::optional<Obj*> TryCastFromAnyView(const TVMFFIAny* source) {
    if (!CheckAnyStrict(source)) return std::nullopt;
    return CopyFromAnyViewAfterCheck(source);
  }
  TVM_FFI_COLD_CODE static std::string TypeStr() { return Obj::_type_key; }
  TVM_FFI_COLD_CODE static std::string TypeSchema() { return details::MakeSchema(Obj::_type_key); }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_TYPE_TRAITS_H_
