// ObjectRef, the base of all reference classes, and the unchecked moves between references,
// pointers and C handles.
//
// A reference class adds methods but no data to ObjectRef. Any of them can therefore be made by
// constructing it null, with UnsafeInit, and then filling in the pointer.
#ifndef TVM_FFI_DETAILS_OBJECT_REF_H_
#define TVM_FFI_DETAILS_OBJECT_REF_H_

#include <tvm/ffi/details/object_ptr.h>

#include <optional>
#include <string>
#include <utility>

namespace tvm::ffi {

// How T travels as a value. type_traits.h describes the members that a specialisation gives.
template <typename T, typename = void>
struct TypeTraits {
  static constexpr bool convert_enabled = false;
  static constexpr bool storage_enabled = false;
};

namespace details {

// Every byte of a value is written, because values are compared and hashed as bytes.
TVM_FFI_INLINE void SetValue(TVMFFIAny* out, int32_t type_index, int64_t payload) noexcept {
  out->type_index = type_index;
  out->zero_padding = 0;
  out->v_int64 = payload;
}

TVM_FFI_INLINE void SetPointer(TVMFFIAny* out, int32_t type_index, const void* pointer) noexcept {
  out->type_index = type_index;
  out->zero_padding = 0;
  out->v_ptr = const_cast<void*>(pointer);
}

// Leaves the count alone. A null object is None.
TVM_FFI_INLINE void SetObject(TVMFFIAny* out, const Object* object) noexcept {
  SetPointer(out, object != nullptr ? HeaderOf(object)->type_index : kTVMFFINone, object);
}

// For a value known to be an object or None.
TVM_FFI_INLINE Object* ObjectOf(const TVMFFIAny* value) noexcept {
  return value->type_index != kTVMFFINone ? reinterpret_cast<Object*>(value->v_obj) : nullptr;
}

template <typename T>
[[noreturn]] TVM_FFI_LOCAL TVM_FFI_COLD_CODE void ThrowNotExactly(const TVMFFIAny* value);

}  // namespace details

class ObjectRef {
 public:
  using ContainerType = Object;
  static constexpr bool _type_is_nullable = true;
  // False where being a ContainerType is not enough, as for a container with typed elements.
  static constexpr bool _type_container_is_exact = true;

  ObjectRef() = default;
  explicit ObjectRef(ObjectPtr<Object> data) noexcept : data_(std::move(data)) {}
  explicit ObjectRef(UnsafeInit /*tag*/) noexcept {}

  bool defined() const noexcept { return data_ != nullptr; }
  const Object* get() const noexcept { return data_.get(); }
  const Object* operator->() const noexcept { return get(); }
  bool same_as(const ObjectRef& other) const noexcept { return data_ == other.data_; }
  bool operator==(const ObjectRef& other) const noexcept { return data_ == other.data_; }
  bool operator!=(const ObjectRef& other) const noexcept { return data_ != other.data_; }
  bool operator<(const ObjectRef& other) const noexcept { return get() < other.get(); }
  bool unique() const { return data_.unique(); }
  int use_count() const { return data_.use_count(); }
  int32_t type_index() const { return defined() ? data_->type_index() : kTVMFFINone; }
  std::string GetTypeKey() const { return TypeIndexToTypeKey(type_index()); }

  // For an object class: the object, or null if it is not one.
  template <typename T, std::enable_if_t<std::is_base_of_v<Object, T>, int> = 0>
  const T* as() const& {
    return defined() && data_->IsInstance<T>() ? static_cast<const T*>(get()) : nullptr;
  }

  // For a reference class: this object as a T, if it is one without conversion.
  template <typename T, std::enable_if_t<!std::is_base_of_v<Object, T>, int> = 0>
  std::optional<T> as() const& {
    const TVMFFIAny view = View();
    if (!TypeTraits<T>::CheckAnyStrict(&view)) return std::nullopt;
    return TypeTraits<T>::CopyFromAnyViewAfterCheck(&view);
  }

  template <typename T, std::enable_if_t<!std::is_base_of_v<Object, T>, int> = 0>
  std::optional<T> as() && {
    const TVMFFIAny view = View();
    if (!TypeTraits<T>::CheckAnyStrict(&view)) return std::nullopt;
    return MoveAs<T>();
  }

  template <typename T>
  T as_or_throw() const& {
    const TVMFFIAny view = View();
    if (!TypeTraits<T>::CheckAnyStrict(&view)) details::ThrowNotExactly<T>(&view);
    return TypeTraits<T>::CopyFromAnyViewAfterCheck(&view);
  }

  template <typename T>
  T as_or_throw() && {
    const TVMFFIAny view = View();
    if (!TypeTraits<T>::CheckAnyStrict(&view)) details::ThrowNotExactly<T>(&view);
    return MoveAs<T>();
  }

 protected:
  Object* get_mutable() const noexcept { return data_.get(); }

  ObjectPtr<Object> data_;

 private:
  TVM_FFI_INLINE TVMFFIAny View() const noexcept {
    TVMFFIAny view;
    details::SetObject(&view, get());
    return view;
  }

  template <typename T>
  T MoveAs();

  friend struct details::ObjectUnsafe;
};

namespace details {

// None of these check a type. "Owned" and "Move" hand a count over; "Unowned" adds one.
struct ObjectUnsafe {
  TVM_FFI_INLINE static TVMFFIObject* GetHeader(const Object* object) { return HeaderOf(object); }

  template <typename T>
  TVM_FFI_INLINE static T* RawObjectPtrFromUnowned(TVMFFIObject* handle) {
    return static_cast<T*>(reinterpret_cast<Object*>(handle));
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromOwned(Object* object) {
    ObjectPtr<T> pointer;
    pointer.data_ = object;
    return pointer;
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromOwned(TVMFFIObject* handle) {
    return ObjectPtrFromOwned<T>(reinterpret_cast<Object*>(handle));
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromUnowned(Object* object) {
    if (object != nullptr) RetainStrong(HeaderOf(object));
    return ObjectPtrFromOwned<T>(object);
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromUnowned(TVMFFIObject* handle) {
    return ObjectPtrFromUnowned<T>(reinterpret_cast<Object*>(handle));
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromObjectRef(const ObjectRef& ref) {
    return ObjectPtrFromOwned<T>(ref.data_.Share());
  }

  template <typename T>
  TVM_FFI_INLINE static ObjectPtr<T> ObjectPtrFromObjectRef(ObjectRef&& ref) {
    return ObjectPtrFromOwned<T>(ref.data_.Take());
  }

  // Makes a reference class, an ObjectPtr or an Arc that takes over one count of `object`.
  template <typename Holder>
  TVM_FFI_INLINE static Holder Adopt(Object* object) {
    Holder holder = MakeNull<Holder>();
    Slot(holder) = object;
    return holder;
  }

  template <typename Ref>
  TVM_FFI_INLINE static Ref ObjectRefFromObjectPtr(ObjectPtr<Object> pointer) {
    Ref ref(UnsafeInit{});
    static_cast<ObjectRef&>(ref).data_ = std::move(pointer);
    return ref;
  }

  TVM_FFI_INLINE static TVMFFIObject* TVMFFIObjectPtrFromObjectRef(const ObjectRef& ref) {
    return HeaderOf(ref.get());
  }

  template <typename T>
  TVM_FFI_INLINE static TVMFFIObject* TVMFFIObjectPtrFromObjectPtr(const ObjectPtr<T>& pointer) {
    return HeaderOf(pointer.data_);
  }

  template <typename T>
  TVM_FFI_INLINE static TVMFFIObject* MoveObjectPtrToTVMFFIObjectPtr(ObjectPtr<T>&& pointer) {
    return HeaderOf(pointer.Take());
  }

  TVM_FFI_INLINE static TVMFFIObject* MoveObjectRefToTVMFFIObjectPtr(ObjectRef&& ref) {
    return HeaderOf(ref.data_.Take());
  }

  TVM_FFI_INLINE static void IncRefObjectHandle(TVMFFIObjectHandle handle) {
    if (handle != nullptr) RetainStrong(static_cast<TVMFFIObject*>(handle));
  }

  TVM_FFI_INLINE static void DecRefObjectHandle(TVMFFIObjectHandle handle) {
    if (handle != nullptr) ReleaseStrong(static_cast<TVMFFIObject*>(handle));
  }

  // The stored handle itself. Writing to it changes no count.
  TVM_FFI_INLINE static Object*& Slot(const ObjectRef& ref) { return Slot(ref.data_); }

  template <typename T>
  TVM_FFI_INLINE static Object*& Slot(const ObjectPtr<T>& pointer) {
    return const_cast<Object*&>(pointer.data_);
  }

 private:
  template <typename Holder>
  TVM_FFI_INLINE static Holder MakeNull() {
    if constexpr (std::is_constructible_v<Holder, UnsafeInit>) {
      return Holder(UnsafeInit{});
    } else {
      return Holder();
    }
  }
};

}  // namespace details

template <typename T>
T ObjectRef::MoveAs() {
  TVMFFIAny owned = View();
  details::ObjectUnsafe::Slot(*this) = nullptr;
  return TypeTraits<T>::MoveFromAnyAfterCheck(&owned);
}

}  // namespace tvm::ffi

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are type names.
#define TVM_FFI_DEFINE_OBJECT_REF_METHODS_(Ref, Parent, Obj, nullable)          \
  explicit Ref(::tvm::ffi::UnsafeInit tag) : Parent(tag) {}                     \
  TVM_FFI_DEFINE_DEFAULT_COPY_MOVE_AND_ASSIGN(Ref)                              \
  using __PtrType = ::std::conditional_t<Obj::_type_mutable, Obj*, const Obj*>; \
  __PtrType get() const { return static_cast<__PtrType>(this->data_.get()); }   \
  __PtrType operator->() const { return get(); }                                \
  [[maybe_unused]] static constexpr bool _type_is_nullable = nullable;          \
  using ContainerType = Obj

#define TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Ref, Parent, Obj)                    \
  Ref() = default;                                                                      \
  explicit Ref(::tvm::ffi::ObjectPtr<Obj> pointer) : Parent(::tvm::ffi::UnsafeInit{}) { \
    this->data_ = ::std::move(pointer);                                                 \
  }                                                                                     \
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_(Ref, Parent, Obj, true)

#define TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Ref, Parent, Obj) \
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_(Ref, Parent, Obj, false)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TVM_FFI_DETAILS_OBJECT_REF_H_
