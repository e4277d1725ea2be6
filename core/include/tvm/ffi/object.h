// Counted objects. An object class derives from Object and declares its type with a
// TVM_FFI_DECLARE_OBJECT_INFO macro. ObjectPtr<T> owns one; a reference class, derived from
// ObjectRef, owns one too and gives it an interface. This header gathers those parts and adds
// lookup by key and by identity.
#ifndef TVM_FFI_OBJECT_H_
#define TVM_FFI_OBJECT_H_

#include <tvm/ffi/details/object_base.h>
#include <tvm/ffi/details/object_ptr.h>
#include <tvm/ffi/details/object_ref.h>
#include <tvm/ffi/memory.h>
#include <tvm/ffi/type_traits.h>

namespace tvm::ffi {

// Throws if no type has this key.
inline int32_t TypeKeyToIndex(std::string_view type_key) {
  const TVMFFIByteArray key{type_key.data(), type_key.size()};
  int32_t type_index = 0;
  TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeKeyToIndex(&key, &type_index));
  return type_index;
}

// A new owner of an object that is already counted.
template <typename Base, typename T>
ObjectPtr<Base> GetObjectPtr(T* object) {
  static_assert(std::is_base_of_v<Base, T>, "GetObjectPtr can only cast to a base class");
  return details::ObjectUnsafe::ObjectPtrFromUnowned<Base>(
      const_cast<std::remove_cv_t<T>*>(object));
}

template <typename... V>
class Variant;

namespace details {

inline const void* IdentityOf(const ObjectRef& ref) { return ref.get(); }

template <typename T>
const void* IdentityOf(const ObjectPtr<T>& pointer) {
  return ObjectUnsafe::Slot(pointer);
}

template <typename... V>
const void* IdentityOf(const Variant<V...>& variant) {
  static_assert((std::is_base_of_v<ObjectRef, V> && ...), "Only objects have an identity");
  TVMFFIAny view{};
  TypeTraits<Variant<V...>>::CopyToAnyView(variant, &view);
  return ObjectOf(&view);
}

}  // namespace details

// These two key a hash table by address. They take references, pointers and Variants of references.
struct ObjectPtrHash {
  template <typename T>
  size_t operator()(const T& holder) const {
    return reinterpret_cast<uintptr_t>(details::IdentityOf(holder));
  }
};

struct ObjectPtrEqual {
  template <typename A, typename B>
  bool operator()(const A& a, const B& b) const {
    return details::IdentityOf(a) == details::IdentityOf(b);
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_OBJECT_H_
