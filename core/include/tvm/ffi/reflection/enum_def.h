// EnumDef adds one member to an enum: it default-constructs the object and files it in the type's
// EnumState, which it creates for the first member.
#ifndef TVM_FFI_REFLECTION_ENUM_DEF_H_
#define TVM_FFI_REFLECTION_ENUM_DEF_H_

#include <tvm/ffi/enum.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/registry.h>

#include <type_traits>
#include <utility>

namespace tvm::ffi {
namespace details {

inline EnumState EnsureEnumState(int32_t type_index) {
  EnumState state = FindEnumState(type_index);
  if (!state.defined()) {
    state = EnumState(make_object<EnumStateObj>());
    SetTypeAttr(type_index, reflection::type_attr::kEnumState, state);
  }
  return state;
}

// False if an earlier member has the index, and the loader has taken note of the clash.
template <typename Index>
bool ClaimEnumIndex(const EnumState& state, const Enum& member, const Index& index) {
  if (state->indexes.count(index) == 0) return true;
  // A throw would abort a library's initialiser. While a library loads, the core accepts a repeated
  // registration and raises afterwards, so repeating one both reports the clash and detects a load.
  try {
    SetTypeAttr(member.type_index(), reflection::type_attr::kEnumState, state);
  } catch (const Error&) {
    TVM_FFI_THROW(ValueError) << "Enum `" << member.GetTypeKey()
                              << "` already has an instance with index " << index;
  }
  return false;
}

inline bool AddEnumMember(const EnumState& state, const Enum& member) {
  if (!ClaimEnumIndex(state, member, member->_str_index) ||
      !ClaimEnumIndex(state, member, member->_int_index)) {
    return false;
  }
  state->entries.push_back(member);
  state->indexes.Set(member->_int_index, member);
  state->indexes.Set(member->_str_index, member);
  return true;
}

}  // namespace details

namespace reflection {

template <typename Cls>
class EnumDef {
  static_assert(std::is_base_of_v<EnumObj, Cls>, "EnumDef needs a subclass of EnumObj");

 public:
  // The member's number is its position.
  explicit EnumDef(const char* name) {
    static_assert(!std::is_base_of_v<IntEnumObj, Cls>, "an IntEnum member needs a value");
    Add(name, static_cast<int64_t>(state_->entries.size()));
  }

  EnumDef(const char* name, int64_t value) {
    static_assert(std::is_base_of_v<IntEnumObj, Cls>, "only an IntEnum member takes a value");
    Add(name, value);
  }

  template <typename T>
  EnumDef& set_attr(const char* name, T value) {
    if (!added_) return *this;
    if (state_->attrs.count(name) == 0) state_->attrs.Set(name, Dict<ObjectRef, Any>());
    Dict<ObjectRef, Any> column = state_->attrs.at(name);
    column.Set(member_, Any(std::move(value)));
    return *this;
  }

  template <typename T, typename Value>
  EnumDef& set_attr(AttrKey<T> key, Value&& value) {
    return set_attr(key.name, ffi::details::ConvertImplicitly<T>(std::forward<Value>(value)));
  }

  template <auto Fn, typename T>
  EnumDef& set_native_fn_attr(AttrKey<T> key) {
    return set_attr(key.name, T::template FromNative<Fn>());
  }

  static bool IsDefined(const String& name) {
    const EnumState state = ffi::details::FindEnumState(Cls::_GetOrAllocRuntimeTypeIndex());
    return state.defined() && state->indexes.count(name) != 0;
  }

  Enum instance() const { return member_; }

 private:
  void Add(const char* name, int64_t number) {
    ObjectPtr<Cls> member = make_object<Cls>();
    member->_int_index = number;
    member->_str_index = name;
    member_ = Enum(ObjectPtr<EnumObj>(std::move(member)));
    added_ = ffi::details::AddEnumMember(state_, member_);
  }

  EnumState state_ = ffi::details::EnsureEnumState(Cls::_GetOrAllocRuntimeTypeIndex());
  Enum member_;
  bool added_ = false;
};

}  // namespace reflection
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_ENUM_DEF_H_
