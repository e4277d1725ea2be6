// The owning, never-null and weak pointers to objects.
//
// Each stores the handle rather than a T*, so it has one layout for every T, upcasts cost nothing,
// and T may be incomplete until the pointer is followed.
#ifndef TVM_FFI_DETAILS_OBJECT_PTR_H_
#define TVM_FFI_DETAILS_OBJECT_PTR_H_

#include <tvm/ffi/details/object_base.h>

#include <cstddef>
#include <utility>

namespace tvm::ffi {
namespace details {

TVM_FFI_INLINE TVMFFIObject* HeaderOf(const Object* object) noexcept {
  return reinterpret_cast<TVMFFIObject*>(const_cast<Object*>(object));
}

template <typename From, typename To>
using EnableIfUpcast = std::enable_if_t<std::is_convertible_v<From*, To*>>;

}  // namespace details

template <typename T>
class ObjectPtr {
 public:
  ObjectPtr() noexcept = default;
  ObjectPtr(std::nullptr_t) noexcept {}
  ObjectPtr(const ObjectPtr& other) noexcept : data_(other.Share()) {}
  ObjectPtr(ObjectPtr&& other) noexcept : data_(other.Take()) {}
  template <typename U, typename = details::EnableIfUpcast<U, T>>
  ObjectPtr(const ObjectPtr<U>& other) noexcept : data_(other.Share()) {}
  template <typename U, typename = details::EnableIfUpcast<U, T>>
  ObjectPtr(ObjectPtr<U>&& other) noexcept : data_(other.Take()) {}

  TVM_FFI_INLINE ~ObjectPtr() {
    if (data_ != nullptr) details::ReleaseStrong(details::HeaderOf(data_));
  }

  // The old object goes last, since it may be what keeps `other` alive.
  ObjectPtr& operator=(const ObjectPtr& other) noexcept {  // NOLINT(*-self-assignment)
    ObjectPtr(other).swap(*this);
    return *this;
  }
  ObjectPtr& operator=(ObjectPtr&& other) noexcept {
    ObjectPtr(std::move(other)).swap(*this);
    return *this;
  }

  T* get() const noexcept { return static_cast<T*>(data_); }
  T* operator->() const noexcept { return get(); }
  T& operator*() const noexcept { return *get(); }
  explicit operator bool() const noexcept { return data_ != nullptr; }

  void reset() noexcept { ObjectPtr().swap(*this); }
  void swap(ObjectPtr& other) noexcept { std::swap(data_, other.data_); }
  int use_count() const { return data_ != nullptr ? static_cast<int>(data_->use_count()) : 0; }
  bool unique() const { return data_ != nullptr && data_->unique(); }

  bool operator==(const ObjectPtr& other) const noexcept { return data_ == other.data_; }
  bool operator!=(const ObjectPtr& other) const noexcept { return data_ != other.data_; }
  bool operator==(std::nullptr_t) const noexcept { return data_ == nullptr; }
  bool operator!=(std::nullptr_t) const noexcept { return data_ != nullptr; }

 private:
  TVM_FFI_INLINE Object* Share() const noexcept {
    if (data_ != nullptr) details::RetainStrong(details::HeaderOf(data_));
    return data_;
  }

  TVM_FFI_INLINE Object* Take() noexcept {
    Object* object = data_;
    data_ = nullptr;
    return object;
  }

  Object* data_ = nullptr;

  template <typename>
  friend class ObjectPtr;
  template <typename>
  friend class WeakObjectPtr;
  friend struct details::ObjectUnsafe;
};

// An ObjectPtr that is never null, unless moved from or made with UnsafeInit. See make_arc.
template <typename T>
class Arc : public ObjectPtr<T> {
 public:
  Arc() = delete;
  Arc(std::nullptr_t) = delete;
  explicit Arc(UnsafeInit /*tag*/) noexcept {}
  template <typename U, typename = details::EnableIfUpcast<U, T>>
  Arc(Arc<U> other) noexcept : ObjectPtr<T>(std::move(other)) {}

 private:
  using ObjectPtr<T>::reset;
  using ObjectPtr<T>::swap;
};

// Keeps an object's storage, but not its contents, so that lock() can tell whether it still lives.
template <typename T>
class WeakObjectPtr {
 public:
  WeakObjectPtr() noexcept = default;
  WeakObjectPtr(std::nullptr_t) noexcept {}
  WeakObjectPtr(const WeakObjectPtr& other) noexcept : data_(Watch(other.data_)) {}
  WeakObjectPtr(WeakObjectPtr&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  template <typename U, typename = details::EnableIfUpcast<U, T>>
  WeakObjectPtr(WeakObjectPtr<U> other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  template <typename U, typename = details::EnableIfUpcast<U, T>>
  WeakObjectPtr(const ObjectPtr<U>& other) noexcept : data_(Watch(other.data_)) {}

  ~WeakObjectPtr() {
    if (data_ != nullptr) details::ReleaseWeak(details::HeaderOf(data_));
  }

  WeakObjectPtr& operator=(WeakObjectPtr other) noexcept {
    swap(other);
    return *this;
  }

  // Null once the object has been destroyed.
  ObjectPtr<T> lock() const noexcept {
    ObjectPtr<T> strong;
    if (data_ != nullptr && details::TryRetainStrong(details::HeaderOf(data_)))
      strong.data_ = data_;
    return strong;
  }

  int use_count() const noexcept {
    return data_ != nullptr ? static_cast<int>(details::StrongCount(details::HeaderOf(data_))) : 0;
  }
  bool expired() const noexcept { return use_count() == 0; }
  void reset() noexcept { WeakObjectPtr().swap(*this); }
  void swap(WeakObjectPtr& other) noexcept { std::swap(data_, other.data_); }

 private:
  static Object* Watch(Object* object) noexcept {
    if (object != nullptr) details::RetainWeak(details::HeaderOf(object));
    return object;
  }

  Object* data_ = nullptr;

  template <typename>
  friend class WeakObjectPtr;
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_OBJECT_PTR_H_
