// A C++ enum as a class of Python's `enum` module.
//
//   TVM_FFI_DECLARE_ENUM(geo::Fill, "geo.Fill");
//   refl::EnumOf<Fill>().value("SOLID", Fill::kSolid).value("NONE", Fill::kNone);
//
// A value leaves C++ as an `ffi.EnumValue`, which names its enum, and may come back as that or as
// an integer. In both directions, one that the enum lacks is refused.
#ifndef TVM_FFI_REFLECTION_ENUM_OF_H_
#define TVM_FFI_REFLECTION_ENUM_OF_H_

#include <tvm/ffi/reflection/details/class_api.h>
#include <tvm/ffi/reflection/signature.h>

#include <exception>
#include <optional>
#include <string>

namespace tvm::ffi {
namespace details {

template <typename E>
struct DeclaredEnum;

TVM_FFI_COLD_FUNC std::string DescribeNonMember(const TVMFFIAny* source) {
  if (source->type_index != kTVMFFIInt) return TypeIndexToTypeKey(source->type_index);
  return JoinText({"an int that is none of its values (", IntLiteral(source->v_int64), ")"});
}

template <typename E>
struct DeclaredEnumTraits : TypeTraitsBase {
  static constexpr bool view_needs_owner = true;
  // Its bytes are neither a value of the ABI nor a reference.
  static constexpr int32_t field_static_type_index = kTVMFFIByteArrayPtr;

  static void MoveToAny(E value, TVMFFIAny* out) {
    SetObject(out,
              Classes::Checked(Classes::API().enum_value(Info(), static_cast<int64_t>(value))));
  }
  static std::optional<E> TryCastFromAnyView(const TVMFFIAny* source) {
    int64_t value = 0;
    if (!Classes::API().read_enum(source, Info(), &value)) return std::nullopt;
    return static_cast<E>(value);
  }
  static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index != kTVMFFIInt && TryCastFromAnyView(source);
  }
  static E CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return *TryCastFromAnyView(source);  // NOLINT(bugprone-unchecked-optional-access)
  }
  static E MoveFromAnyAfterCheck(TVMFFIAny* source) {
    const Any taken = AnyUnsafe::MoveTVMFFIAnyToAny(source);
    return CopyFromAnyViewAfterCheck(AnyUnsafe::Raw(&taken));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    return DescribeNonMember(source);
  }
  TVM_FFI_COLD_CODE static std::string TypeStr() { return DeclaredEnum<E>::key; }
  TVM_FFI_COLD_CODE static std::string TypeSchema() { return MakeSchema(DeclaredEnum<E>::key); }

 private:
  static const ClassInfo* Info() { return InfoCache<DeclaredEnum<E>>::Get(); }
};

// Collects the arguments of a built-in that defines a type, and calls it at the end of a statement.
class TVM_FFI_LOCAL Definition {
 public:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE Definition(const char* builtin, const char* key,
                                                 const char* base, std::string_view doc)
      : builtin_(builtin) {
    Add(key);
    Add(base);
    Add(JoinText({doc}).c_str());
  }
  Definition(const Definition&) = delete;
  Definition& operator=(const Definition&) = delete;
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE ~Definition() noexcept(false) {
    const bool is_complete = std::uncaught_exceptions() == exceptions_at_start_;
    TVM_FFI_CHECK_SAFE_CALL(Classes::API().define_from(list_, is_complete ? builtin_ : nullptr));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Add(AnyView value) {
    TVM_FFI_CHECK_SAFE_CALL(Classes::API().collect(&list_, AnyUnsafe::Raw(&value)));
  }

 private:
  const char* builtin_;
  void* list_ = nullptr;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace details

namespace reflection {

// The members are integers too: an `IntEnum`, or with is_flag an `IntFlag`.
struct is_arithmetic {};
// Any combination of the members is a value: a `Flag`.
struct is_flag {};

template <typename E>
class TVM_FFI_LOCAL EnumOf {
 public:
  // The extras are those two, and a docstring.
  template <typename... Extras>
  explicit EnumOf(const Extras&... extras)
      : definition_("ffi._DefineEnum", ffi::details::DeclaredEnum<E>::key,
                    BaseName((std::is_same_v<Extras, is_arithmetic> || ...),
                             (std::is_same_v<Extras, is_flag> || ...)),
                    ffi::details::Docstring(extras...)) {}

  // A second name for a value is an alias.
  EnumOf& value(const char* name, E member) {
    definition_.Add(name);
    definition_.Add(static_cast<std::underlying_type_t<E>>(member) + 0);
    return *this;
  }

 private:
  static constexpr const char* BaseName(bool is_integer, bool combines) {
    if (combines) return is_integer ? "IntFlag" : "Flag";
    return is_integer ? "IntEnum" : "Enum";
  }

  ffi::details::Definition definition_;
};

}  // namespace reflection
}  // namespace tvm::ffi

// Stands outside any namespace, before the enum's first use, in every file that has one.
#define TVM_FFI_DECLARE_ENUM(Type, type_key)     \
  template <>                                    \
  struct tvm::ffi::details::DeclaredEnum<Type> { \
    static constexpr const char* key = type_key; \
  };                                             \
  template <>                                    \
  struct tvm::ffi::TypeTraits<Type> : tvm::ffi::details::DeclaredEnumTraits<Type> {}

#endif  // TVM_FFI_REFLECTION_ENUM_OF_H_
