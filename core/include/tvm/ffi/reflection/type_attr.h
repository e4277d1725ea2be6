// The attributes that a type can have. `reflection::type_attr` has their names, and
// `tvm::ffi::type_attr` has keys that also know the type of the value.
#ifndef TVM_FFI_REFLECTION_TYPE_ATTR_H_
#define TVM_FFI_REFLECTION_TYPE_ATTR_H_

#include <tvm/ffi/reflection/native_function.h>

#include <optional>

namespace tvm::ffi {
namespace reflection {

namespace type_attr {
inline constexpr const char* kNew = "__ffi_new__";
inline constexpr const char* kInit = "__ffi_init__";
inline constexpr const char* kShallowCopy = "__ffi_shallow_copy__";
inline constexpr const char* kConvert = "__ffi_convert__";
inline constexpr const char* kConvertTypeSchema = "__ffi_convert_type_schema__";
inline constexpr const char* kTypeFinal = "__ffi_type_final__";
inline constexpr const char* kTypeMutable = "__ffi_type_mutable__";
inline constexpr const char* kEnumState = "__ffi_enum__";
inline constexpr const char* kRepr = "__ffi_repr__";
inline constexpr const char* kHash = "__ffi_hash__";
inline constexpr const char* kEq = "__ffi_eq__";
inline constexpr const char* kCompare = "__ffi_compare__";
inline constexpr const char* kAnyHash = "__any_hash__";
inline constexpr const char* kAnyEqual = "__any_equal__";
inline constexpr const char* kSEqual = "__s_equal__";
inline constexpr const char* kSHash = "__s_hash__";
inline constexpr const char* kStructuralVisit = "__s_visit__";
inline constexpr const char* kStructuralMutate = "__s_mutate__";
inline constexpr const char* kStructuralMaybeInplaceMutate = "__s_maybe_inplace_mutate__";
inline constexpr const char* kEnrichVisitError = "__ffi_enrich_visit_error__";
inline constexpr const char* kDataToJson = "__data_to_json__";
inline constexpr const char* kDataFromJson = "__data_from_json__";

// What a host language needs to derive from a C++ class; details/instance.h says what each holds.
inline constexpr const char* kSubclassSize = "__ffi_subclass_size__";
inline constexpr const char* kSubclassInit = "__ffi_subclass_init__";
inline constexpr const char* kSubclassNew = "__ffi_subclass_new__";
inline constexpr const char* kSubclassCopy = "__ffi_subclass_copy__";
inline constexpr const char* kOverridable = "__ffi_overridable__";
inline constexpr const char* kFinal = "__ffi_final__";
}  // namespace type_attr

template <typename T>
struct AttrKey {
  using ValueType = T;

  // Empty for None. Any other value must be a T without conversion, or this throws TypeError.
  std::optional<T> ValueFrom(AnyView value) const {
    if (value == nullptr) return std::nullopt;
    return std::optional<T>(std::in_place, value.as_or_throw<T>());
  }

  // For the builders that take a name.
  constexpr operator const char*() const { return name; }

  const char* name;
};

}  // namespace reflection

class EnumState;
class StructuralMutatorObj;
class StructuralVisitorObj;
class VisitInterrupt;
template <typename T, typename>
class Optional;
template <typename T>
class UnchangedOr;

using StructuralVisitHook =
    reflection::NativeFunctionView<Optional<VisitInterrupt, void>(StructuralVisitorObj*, AnyView)>;
using FStructuralMutate =
    reflection::NativeFunctionView<UnchangedOr<Any>(StructuralMutatorObj*, AnyView)>;

namespace details {

/// What a type's column gets for the value of a key.
template <typename T>
Any StoredAttr(T value) {
  return value;
}
/// By itself, a raw hash hook does not show which form it has.
template <typename Key>
Any StoredAttr(reflection::NativeFunctionView<int64_t(const Key&)> hook) {
  if (hook.target().type_index() != kTVMFFIOpaquePtr) return hook;
  return Function::FromTyped([hook](const Key& key) { return hook(key); });
}

}  // namespace details

namespace type_attr {
template <typename Signature>
using Fn = TypedFunction<Signature>;
using Self = const Object*;

#define TVM_FFI_KEY_(name, ...) \
  inline constexpr reflection::AttrKey<__VA_ARGS__> name { reflection::type_attr::name }
TVM_FFI_KEY_(kNew, Fn<ObjectRef()>);
TVM_FFI_KEY_(kInit, Function);
TVM_FFI_KEY_(kShallowCopy, Fn<ObjectRef(Self)>);
TVM_FFI_KEY_(kConvert, Fn<Any(AnyView)>);
TVM_FFI_KEY_(kConvertTypeSchema, Any);
TVM_FFI_KEY_(kTypeFinal, bool);
TVM_FFI_KEY_(kTypeMutable, bool);
TVM_FFI_KEY_(kEnumState, EnumState);
TVM_FFI_KEY_(kRepr, Fn<String(Self, const Fn<String(AnyView)>&)>);
TVM_FFI_KEY_(kHash, Fn<int64_t(Self, const Fn<int64_t(AnyView)>&)>);
TVM_FFI_KEY_(kEq, Fn<bool(Self, Self, const Fn<bool(AnyView, AnyView)>&)>);
TVM_FFI_KEY_(kCompare, Fn<int32_t(Self, Self, const Fn<int32_t(AnyView, AnyView)>&)>);
TVM_FFI_KEY_(kAnyHash, reflection::NativeFunctionView<int64_t(const Any&)>);
TVM_FFI_KEY_(kAnyEqual, reflection::NativeFunctionView<bool(const Any&, const Any&)>);
TVM_FFI_KEY_(kSEqual, Fn<bool(Self, Self, const Fn<bool(AnyView, AnyView, int, AnyView)>&)>);
TVM_FFI_KEY_(kSHash, Fn<int64_t(Self, int64_t, const Fn<int64_t(AnyView, int64_t, int)>&)>);
TVM_FFI_KEY_(kStructuralVisit, StructuralVisitHook);
TVM_FFI_KEY_(kStructuralMutate, FStructuralMutate);
TVM_FFI_KEY_(kStructuralMaybeInplaceMutate, FStructuralMutate);
TVM_FFI_KEY_(kEnrichVisitError, Fn<Error(Error, ObjectRef)>);
TVM_FFI_KEY_(kDataToJson, Fn<Any(AnyView)>);
TVM_FFI_KEY_(kDataFromJson, Fn<Any(AnyView)>);
#undef TVM_FFI_KEY_
}  // namespace type_attr

}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_TYPE_ATTR_H_
