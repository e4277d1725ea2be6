// From a raw object pointer back to a reference.
#ifndef TVM_FFI_CAST_H_
#define TVM_FFI_CAST_H_

#include <tvm/ffi/optional.h>

namespace tvm::ffi {

// A generated header specialises this for the classes that it has only declared so far.
template <typename T>
inline constexpr bool is_object_subclass_v = std::is_base_of_v<Object, T>;

// Whether every Obj is a valid Ref. Specialise it where the container type alone does not say so.
template <typename Ref, typename Obj, typename = void>
inline constexpr bool object_ref_contains_v =
    Ref::_type_container_is_exact && std::is_base_of_v<typename Ref::ContainerType, Obj>;

// A new reference to an object that is already counted.
template <typename Ref, typename Obj>
Ref GetRef(const Obj* object) {
  static_assert(object_ref_contains_v<Ref, Obj>, "Not every such object is a valid Ref; use as<>");
  if constexpr (!Ref::_type_is_nullable) {
    TVM_FFI_ICHECK(object != nullptr) << "this reference type cannot be null";
  }
  return details::ObjectUnsafe::ObjectRefFromObjectPtr<Ref>(GetObjectPtr<Object>(object));
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_CAST_H_
