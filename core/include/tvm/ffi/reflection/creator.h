// Makes an object of a type known only at run time: a blank one from the type's creator (or, for a
// type that a host language defined, its `__ffi_new__`), filled in through the field setters.
#ifndef TVM_FFI_REFLECTION_CREATOR_H_
#define TVM_FFI_REFLECTION_CREATOR_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/string.h>

#include <string_view>

namespace tvm::ffi {

inline bool HasCreator(const TVMFFITypeInfo* type) {
  return (type->metadata != nullptr && type->metadata->creator != nullptr) ||
         details::FindTypeAttr(type->type_index, reflection::type_attr::kNew) != nullptr;
}

namespace details {

inline const TVMFFITypeInfo* RequireCreator(const TVMFFITypeInfo* type) {
  if (!HasCreator(type)) {
    TVM_FFI_THROW(RuntimeError) << "Type `" << ToStringView(type->type_key)
                                << "` cannot be made by reflection: it has no default constructor";
  }
  return type;
}

}  // namespace details

inline ObjectPtr<Object> CreateEmptyObject(const TVMFFITypeInfo* type) {
  if (type->metadata != nullptr && type->metadata->creator != nullptr) {
    TVMFFIObjectHandle made = nullptr;
    TVM_FFI_CHECK_SAFE_CALL(type->metadata->creator(&made));
    return details::ObjectUnsafe::ObjectPtrFromOwned<Object>(static_cast<TVMFFIObject*>(made));
  }
  details::RequireCreator(type);
  const auto make = details::FindTypeAttr(type->type_index, reflection::type_attr::kNew);
  auto made = make.cast<Function>()().cast<ObjectRef>();
  // The setters write at this type's offsets.
  if (made.type_index() != type->type_index) {
    TVM_FFI_THROW(TypeError) << "`__ffi_new__` of `" << ToStringView(type->type_key)
                             << "` returned `" << made.GetTypeKey() << "`";
  }
  return details::ObjectUnsafe::ObjectPtrFromObjectRef<Object>(std::move(made));
}

namespace reflection {

class ObjectCreator {
 public:
  explicit ObjectCreator(std::string_view type_key)
      : ObjectCreator(TVMFFIGetTypeInfo(TypeKeyToIndex(type_key))) {}
  explicit ObjectCreator(const TVMFFITypeInfo* type) : type_(ffi::details::RequireCreator(type)) {}

  // Fields left out of `values` take their defaults.
  Any operator()(const Map<String, Any>& values) const {
    ObjectRef object(CreateEmptyObject(type_));
    for (const auto& [name, value] : values) RequireField(name);
    ForEachFieldInfo(type_, [&](const TVMFFIFieldInfo* field) {
      if (auto value = values.Get(String(field->name))) {
        (FieldSetter(field))(object, *value);
      } else if (field->flags & kTVMFFIFieldFlagBitMaskHasDefault) {
        SetFieldToDefault(field, ffi::details::FieldAddress(object.get(), field));
      } else {
        TVM_FFI_THROW(TypeError) << "Required field `" << ToStringView(field->name)
                                 << "` not set in type `" << ToStringView(type_->type_key) << "`";
      }
    });
    return object;
  }

 private:
  void RequireField(const String& name) const {
    const bool known = ForEachFieldInfoWithEarlyStop(
        type_, [&](const TVMFFIFieldInfo* field) { return name.compare(field->name) == 0; });
    if (!known) {
      TVM_FFI_THROW(TypeError) << "Type `" << ToStringView(type_->type_key)
                               << "` does not have field `" << name << "`";
    }
  }

  const TVMFFITypeInfo* type_;
};

}  // namespace reflection
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_CREATOR_H_
