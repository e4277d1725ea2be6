// RValueRef<T> moves an object through a call, so that a callee that copies on write need not copy.
//
// The argument is the address of the caller's pointer. A callee that wants the object takes it and
// leaves null there; otherwise the caller still owns it afterwards.
#ifndef TVM_FFI_RVALUE_REF_H_
#define TVM_FFI_RVALUE_REF_H_

#include <tvm/ffi/any.h>

#include <optional>
#include <string>
#include <utility>

namespace tvm::ffi {

template <typename Ref, typename = std::enable_if_t<std::is_base_of_v<ObjectRef, Ref>>>
class RValueRef {
 public:
  explicit RValueRef(Ref&& ref)
      : data_(details::ObjectUnsafe::ObjectPtrFromObjectRef<Object>(std::move(ref))) {}

  Ref operator*() && {
    return details::ObjectUnsafe::ObjectRefFromObjectPtr<Ref>(std::move(data_));
  }

 private:
  mutable ObjectPtr<Object> data_;

  friend struct TypeTraits<RValueRef>;
};

template <typename Ref>
struct TypeTraits<RValueRef<Ref>> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;

  static void CopyToAnyView(const RValueRef<Ref>& value, TVMFFIAny* out) {
    details::SetPointer(out, kTVMFFIObjectRValueRef,
                        static_cast<void*>(&details::ObjectUnsafe::Slot(value.data_)));
  }
  static std::optional<RValueRef<Ref>> TryCastFromAnyView(const TVMFFIAny* source) {
    TVMFFIAny value = Resolve(source);
    if (source->type_index == kTVMFFIObjectRValueRef && TypeTraits<Ref>::CheckAnyStrict(&value)) {
      *static_cast<Object**>(source->v_ptr) = nullptr;
      return RValueRef<Ref>(TypeTraits<Ref>::MoveFromAnyAfterCheck(&value));
    }
    std::optional<Ref> shared = TypeTraits<Ref>::TryCastFromAnyView(&value);
    if (!shared.has_value()) return std::nullopt;
    return RValueRef<Ref>(*std::move(shared));
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    const TVMFFIAny value = Resolve(source);
    std::string got = TypeTraits<Ref>::GetMismatchTypeInfo(&value);
    return source->type_index == kTVMFFIObjectRValueRef ? Wrap(got) : got;
  }
  static std::string TypeStr() { return Wrap(TypeTraits<Ref>::TypeStr()); }
  static std::string TypeSchema() {
    return details::MakeSchema(StaticTypeKey::kTVMFFIObjectRValueRef,
                               {details::TypeSchema<Ref>::v});
  }

 private:
  static std::string Wrap(const std::string& name) {
    return details::JoinText({"RValueRef<", name, ">"});
  }

  // A view of what `source` refers to, or `source` itself if it is an ordinary value.
  static TVMFFIAny Resolve(const TVMFFIAny* source) {
    TVMFFIAny value = *source;
    if (source->type_index == kTVMFFIObjectRValueRef) {
      details::SetObject(&value, *static_cast<Object**>(source->v_ptr));
    }
    return value;
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_RVALUE_REF_H_
