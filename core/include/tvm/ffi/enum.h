// Enums whose members are objects, one for each. A member has a number and a name, and its type's
// `__ffi_enum__` attribute holds the EnumState through which every language finds the same members.
#ifndef TVM_FFI_ENUM_H_
#define TVM_FFI_ENUM_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/object.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/string.h>

#include <utility>

namespace tvm::ffi {

class Enum;

class EnumObj : public Object {
 public:
  int64_t _int_index = 0;
  String _str_index;

  EnumObj() = default;
  EnumObj(int64_t int_index, String str_index)
      : _int_index(int_index), _str_index(std::move(str_index)) {}

  // Each throws ValueError if the enum has no such member.
  static Enum _GetByIntIndex(int32_t type_index, int64_t index);
  static Enum _GetByStrIndex(int32_t type_index, const String& index);
  template <typename Cls>
  static Enum _GetByIntIndex(int64_t index);
  template <typename Cls>
  static Enum _GetByStrIndex(const String& index);

  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindUniqueInstance;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.Enum", EnumObj, Object);
};

class Enum : public ObjectRef {
 public:
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Enum, ObjectRef, EnumObj);
};

// Its members' `value` is their number.
class IntEnumObj : public EnumObj {
 public:
  using EnumObj::EnumObj;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.IntEnum", IntEnumObj, EnumObj);
};

class IntEnum : public Enum {
 public:
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(IntEnum, Enum, IntEnumObj);
};

// Its members' `value` is their name.
class StrEnumObj : public EnumObj {
 public:
  using EnumObj::EnumObj;
  TVM_FFI_DECLARE_OBJECT_INFO("ffi.StrEnum", StrEnumObj, EnumObj);
};

class StrEnum : public Enum {
 public:
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(StrEnum, Enum, StrEnumObj);
};

class EnumStateObj : public Object {
 public:
  // In registration order.
  List<ObjectRef> entries;
  // Each member appears twice: under its number and under its name.
  Dict<Any, ObjectRef> indexes;
  // Attribute name, then member.
  Dict<String, Dict<ObjectRef, Any>> attrs;

  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("ffi.EnumState", EnumStateObj, Object);
};

class EnumState : public ObjectRef {
 public:
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(EnumState, ObjectRef, EnumStateObj);
};

namespace details {

// Null until the type has been given a member.
inline EnumState FindEnumState(int32_t type_index) {
  return FindTypeAttr(type_index, reflection::type_attr::kEnumState).cast<EnumState>();
}

template <typename Index>
Enum FindEnumMember(int32_t type_index, const Index& index) {
  if (EnumState state = FindEnumState(type_index); state.defined()) {
    if (auto member = state->indexes.Get(index)) return Any(*member).cast<Enum>();
  }
  TVM_FFI_THROW(ValueError) << "Enum `" << TypeIndexToTypeKey(type_index)
                            << "` has no instance with index " << index;
  TVM_FFI_UNREACHABLE();
}

}  // namespace details

inline Enum EnumObj::_GetByIntIndex(int32_t type_index, int64_t index) {
  return details::FindEnumMember(type_index, index);
}

inline Enum EnumObj::_GetByStrIndex(int32_t type_index, const String& index) {
  return details::FindEnumMember(type_index, index);
}

template <typename Cls>
Enum EnumObj::_GetByIntIndex(int64_t index) {
  return _GetByIntIndex(Cls::_GetOrAllocRuntimeTypeIndex(), index);
}

template <typename Cls>
Enum EnumObj::_GetByStrIndex(const String& index) {
  return _GetByStrIndex(Cls::_GetOrAllocRuntimeTypeIndex(), index);
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_ENUM_H_
