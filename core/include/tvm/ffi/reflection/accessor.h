// Reads what reflection registered: fields, methods and type attributes.
//
// A type's info lists only its own members. A field lives at the object's header plus its offset
// and is reached through the getter and setter that the library which owns the type supplied.
#ifndef TVM_FFI_REFLECTION_ACCESSOR_H_
#define TVM_FFI_REFLECTION_ACCESSOR_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/type_attr.h>

#include <string_view>

namespace tvm::ffi::reflection {

constexpr TVMFFIByteArray AsByteArray(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace tvm::ffi::reflection

namespace tvm::ffi::details {

template <typename Info>
const Info* FindMember(const Info* members, int32_t count, std::string_view name) {
  for (int32_t i = 0; i < count; ++i) {
    if (ToStringView(members[i].name) == name) return members + i;
  }
  return nullptr;
}

inline void* FieldAddress(const Object* object, const TVMFFIFieldInfo* field) {
  return reinterpret_cast<char*>(ObjectUnsafe::GetHeader(object)) + field->offset;
}

// None when either the column or the type's entry is absent.
inline AnyView ReadTypeAttr(const TVMFFITypeAttrColumn* column, int32_t type_index) {
  const TVMFFIAny* entry = TypeAttrEntry(column, type_index);
  return entry != nullptr ? AnyView::CopyFromTVMFFIAny(*entry) : AnyView();
}

inline AnyView FindTypeAttr(int32_t type_index, std::string_view name) {
  const TVMFFIByteArray key = reflection::AsByteArray(name);
  return ReadTypeAttr(TVMFFIGetTypeAttrColumn(&key), type_index);
}

inline void SetTypeAttr(int32_t type_index, std::string_view name, AnyView value) {
  const TVMFFIByteArray key = reflection::AsByteArray(name);
  const TVMFFIAny raw = value.CopyToTVMFFIAny();
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterAttr(type_index, &key, &raw));
}

}  // namespace tvm::ffi::details

namespace tvm::ffi::reflection {

// Looks only at the type's own fields.
inline const TVMFFIFieldInfo* GetFieldInfo(std::string_view type_key, const char* name) {
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(TypeKeyToIndex(type_key));
  const auto* found = ffi::details::FindMember(type->fields, type->num_fields, name);
  if (found == nullptr) {
    TVM_FFI_THROW(RuntimeError) << "Cannot find field `" << name << "` in `" << type_key << "`";
  }
  return found;
}

// Looks only at the type's own methods. Of several overloads, this is the first.
inline const TVMFFIMethodInfo* GetMethodInfo(std::string_view type_key, const char* name) {
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(TypeKeyToIndex(type_key));
  const auto* found = ffi::details::FindMember(type->methods, type->num_methods, name);
  if (found == nullptr) {
    TVM_FFI_THROW(RuntimeError) << "Cannot find method `" << name << "` in `" << type_key << "`";
  }
  return found;
}

inline Function GetMethod(std::string_view type_key, const char* name) {
  return AnyView::CopyFromTVMFFIAny(GetMethodInfo(type_key, name)->method).cast<Function>();
}

// Returns 0, or -1 with the error raised. Read-only fields have a setter too.
inline int CallFieldSetter(const TVMFFIFieldInfo* field, void* address, const TVMFFIAny* value) {
  if ((field->flags & kTVMFFIFieldFlagBitSetterIsFunctionObj) == 0) {
    return reinterpret_cast<TVMFFIFieldSetter>(field->setter)(address, value);
  }
  TVMFFIAny args[] = {AnyView(address).CopyToTVMFFIAny(), *value};
  Any ignored;
  return TVMFFIFunctionCall(field->setter, args, 2, reinterpret_cast<TVMFFIAny*>(&ignored));
}

// The field must have a default. A factory runs anew each time.
inline void SetFieldToDefault(const TVMFFIFieldInfo* field, void* address) {
  Any value = AnyView::CopyFromTVMFFIAny(field->default_value_or_factory);
  if (field->flags & kTVMFFIFieldFlagBitMaskDefaultFromFactory) value = value.cast<Function>()();
  const TVMFFIAny raw = AnyView(value).CopyToTVMFFIAny();
  TVM_FFI_CHECK_SAFE_CALL(CallFieldSetter(field, address, &raw));
}

// The same, returning 0, or -1 with the error raised.
inline int CallFieldSetterToDefault(const TVMFFIFieldInfo* field, void* address) {
  TVM_FFI_SAFE_CALL_BEGIN();
  SetFieldToDefault(field, address);
  TVM_FFI_SAFE_CALL_END();
}

// The object must be an instance of the type that has the field; that is not checked.
class FieldGetter {
 public:
  explicit FieldGetter(const TVMFFIFieldInfo* field) : field_(field) {}
  explicit FieldGetter(std::string_view type_key, const char* name)
      : field_(GetFieldInfo(type_key, name)) {}

  Any operator()(const Object* object) const {
    Any value;
    void* address = ffi::details::FieldAddress(object, field_);
    TVM_FFI_CHECK_SAFE_CALL(field_->getter(address, reinterpret_cast<TVMFFIAny*>(&value)));
    return value;
  }
  Any operator()(const ObjectPtr<Object>& object) const { return (*this)(object.get()); }
  Any operator()(const ObjectRef& object) const { return (*this)(object.get()); }

 private:
  const TVMFFIFieldInfo* field_;
};

// The object must be an instance of the type that has the field; that is not checked.
class FieldSetter {
 public:
  explicit FieldSetter(const TVMFFIFieldInfo* field) : field_(field) {}
  explicit FieldSetter(std::string_view type_key, const char* name)
      : field_(GetFieldInfo(type_key, name)) {}

  void operator()(const Object* object, AnyView value) const {
    const TVMFFIAny raw = value.CopyToTVMFFIAny();
    void* address = ffi::details::FieldAddress(object, field_);
    TVM_FFI_CHECK_SAFE_CALL(CallFieldSetter(field_, address, &raw));
  }
  void operator()(const ObjectPtr<Object>& object, AnyView value) const {
    (*this)(object.get(), value);
  }
  void operator()(const ObjectRef& object, AnyView value) const { (*this)(object.get(), value); }

 private:
  const TVMFFIFieldInfo* field_;
};

// Visits every field, ancestors first, until `visit` returns true; returns whether it did.
template <typename Visit>
bool ForEachFieldInfoWithEarlyStop(const TVMFFITypeInfo* type, Visit visit) {
  for (int32_t depth = 1; depth <= type->type_depth; ++depth) {
    const TVMFFITypeInfo* owner = depth < type->type_depth ? type->type_ancestors[depth] : type;
    for (int32_t i = 0; i < owner->num_fields; ++i) {
      if (visit(owner->fields + i)) return true;
    }
  }
  return false;
}

template <typename Visit>
void ForEachFieldInfo(const TVMFFITypeInfo* type, Visit visit) {
  ForEachFieldInfoWithEarlyStop(type, [&](const TVMFFIFieldInfo* field) {
    visit(field);
    return false;
  });
}

// One attribute of every type. Entries are not inherited.
class TypeAttrColumn {
 public:
  explicit TypeAttrColumn(std::string_view name) {
    const TVMFFIByteArray key = AsByteArray(name);
    column_ = TVMFFIGetTypeAttrColumn(&key);
    if (column_ == nullptr) {
      TVM_FFI_THROW(RuntimeError) << "Cannot find type attribute `" << name << "`";
    }
  }

  template <typename T>
  explicit TypeAttrColumn(AttrKey<T> key) : TypeAttrColumn(key.name) {}

  AnyView operator[](int32_t type_index) const {
    return ffi::details::ReadTypeAttr(column_, type_index);
  }

 private:
  const TVMFFITypeAttrColumn* column_;
};

inline void EnsureTypeAttrColumn(std::string_view name) {
  ffi::details::SetTypeAttr(kTVMFFINone, name, AnyView());
}

template <typename T>
void EnsureTypeAttrColumn(AttrKey<T> key) {
  EnsureTypeAttrColumn(key.name);
}

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_ACCESSOR_H_
