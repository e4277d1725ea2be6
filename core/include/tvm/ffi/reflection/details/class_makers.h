// The ways to make an instance of a declared class, as instance.h has them for an Object.
#ifndef TVM_FFI_REFLECTION_DETAILS_CLASS_MAKERS_H_
#define TVM_FFI_REFLECTION_DETAILS_CLASS_MAKERS_H_

#include <tvm/ffi/reflection/details/class_api.h>
#include <tvm/ffi/reflection/details/instance.h>
#include <tvm/ffi/reflection/override.h>
#include <tvm/ffi/reflection/policy.h>

#include <memory>
#include <typeinfo>

namespace tvm::ffi::details {

template <typename T>
using InfoOf = InfoCache<DeclaredClass<std::remove_cv_t<T>>>;

// What a trampoline is really made as.
template <typename Trampoline>
struct Linked final : HostLink, Trampoline {
  template <typename... Args>
  explicit Linked(std::in_place_t /*tag*/, Args&&... args)
      : Trampoline(std::forward<Args>(args)...) {}
};

template <typename Self>
struct InstanceOfTrampoline<Self, false> {
  TVM_FFI_INLINE static const Object* Find(const Self* self) {
    if (TVM_FFI_PREDICT_TRUE(&typeid(*self) == &typeid(Linked<Self>))) {
      return static_cast<const Linked<Self>*>(self)->linked_instance;
    }
    return FindSlowly(self);
  }

  // Self is a base of the trampoline, or C++ has made the object by itself.
  TVM_FFI_NO_INLINE static const Object* FindSlowly(const Self* self) {
    const auto* link = dynamic_cast<const HostLink*>(self);
    return link != nullptr ? link->linked_instance : nullptr;
  }
};

template <typename T>
TVM_FFI_LOCAL void DestroyInPlace(void* object) {
  static_cast<T*>(object)->T::~T();
}

template <typename T>
TVM_FFI_LOCAL void DeleteObject(void* object) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdelete-non-virtual-dtor"
  delete static_cast<T*>(object);
#pragma GCC diagnostic pop
}

inline Holding HoldLoosely() { return {Tenure::kLoose, {}, {}, {}, {}, {}, {}}; }

template <typename T>
Holding Hold(std::unique_ptr<T> object) {
  void* address = const_cast<std::remove_cv_t<T>*>(object.release());
  return {Tenure::kHeap, address, DeleteObject<T>, address, {}, {}, {}};
}

template <typename T>
Holding Hold(const std::shared_ptr<T>& object) {
  using Owner = std::shared_ptr<void>;
  void* address = const_cast<std::remove_cv_t<T>*>(object.get());
  return {Tenure::kShared, address, DeleteObject<Owner>, new Owner(object, address), {}, {}, {}};
}

// An instance that has no object yet.
TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline ObjectRef BlankInstance(const ClassInfo* cls, size_t size,
                                                               size_t room) {
  return ObjectUnsafe::Adopt<ObjectRef>(Classes::Checked(Classes::API().allocate(cls, size, room)));
}

TVM_FFI_INLINE void Complete(const ObjectRef& instance, const Holding& holding) {
  Classes::API().complete(const_cast<Object*>(instance.get()), &holding);
}

// An instance of T for the Made that `make` returns, which need not be movable. `size` is as in
// instance.h.
template <typename T, typename Made, typename Make>
TVM_FFI_INLINE ObjectRef NewInstance(size_t size, const Make& make) {
  const ClassInfo* cls = InfoOf<T>::Get();
  const bool is_inside = size == 0 && alignof(Made) <= alignof(std::max_align_t) &&
                         (__atomic_load_n(&cls->uses, __ATOMIC_RELAXED) & kTakenOver) == 0;
  ObjectRef instance = BlankInstance(cls, size, is_inside ? sizeof(Made) : 0);
  Holding holding{};
  Made* made = nullptr;
  if (TVM_FFI_PREDICT_TRUE(is_inside)) {
    made = ::new (CellOf<InstanceCell>(instance.get())->pointer) Made(make());
    if constexpr (!std::is_trivially_destructible_v<Made>) holding.destroy = DestroyInPlace<Made>;
  } else {
    made = new Made(make());
    holding.tenure = Tenure::kHeap;
    holding.destroy = DeleteObject<Made>;
  }
  holding.pointer = static_cast<T*>(made);
  holding.held = made;
  if constexpr (!std::is_same_v<T, Made>) holding.link = made;
  Complete(instance, holding);
  return instance;
}

class CoreBuilder;
template <typename T>
struct SharedEntry;

template <typename T, typename Trampoline>
struct TVM_FFI_LOCAL ClassKit {
  using Builder = CoreBuilder;
  using Style = SharedEntry<T>;
  static constexpr bool kHasTrampoline = !std::is_same_v<T, Trampoline>;
  template <typename... Args>
  static constexpr bool can_construct =
      std::is_constructible_v<Trampoline, Args...> || std::is_aggregate_v<Trampoline>;

  template <typename Made>
  struct Construct {
    template <typename... Args>
    TVM_FFI_INLINE ObjectRef operator()(size_t size, Args&&... args) const {
      if constexpr (!std::is_same_v<Made, T>) {
        return NewInstance<T, Linked<Made>>(
            size, [&] { return Linked<Made>(std::in_place, std::forward<Args>(args)...); });
      } else if constexpr (std::is_constructible_v<T, Args...>) {
        return NewInstance<T, T>(size, [&] { return T(std::forward<Args>(args)...); });
      } else {
        return NewInstance<T, T>(size, [&] { return T{std::forward<Args>(args)...}; });
      }
    }
  };

  // `f` returns a T, the trampoline, or a smart pointer to a T.
  template <typename Made, typename F>
  struct Factory {
    template <typename... Args>
    ObjectRef operator()([[maybe_unused]] size_t size, [[maybe_unused]] Args&&... args) {
      using R = decltype(f(std::forward<Args>(args)...));
      static_assert(is_smart_pointer_v<R> || std::is_same_v<R, T> || std::is_same_v<R, Trampoline>,
                    "A factory returns the class, its trampoline, a unique_ptr or a shared_ptr");
      if constexpr (std::is_same_v<Made, T> && is_smart_pointer_v<R>) {
        using Pointer = std::conditional_t<std::is_copy_constructible_v<R>, std::shared_ptr<T>,
                                           std::unique_ptr<T>>;
        ObjectRef instance = BlankInstance(InfoOf<T>::Get(), size, 0);
        Pointer made = f(std::forward<Args>(args)...);
        if (made == nullptr) ThrowBadFactory(DeclaredClass<T>::key, "None");
        Complete(instance, Hold(std::move(made)));
        return instance;
      } else if constexpr (std::is_same_v<Made, T> && std::is_same_v<R, T>) {
        return NewInstance<T, T>(size, [&] { return f(std::forward<Args>(args)...); });
      } else if constexpr (std::is_constructible_v<Trampoline, R>) {
        return Construct<Trampoline>()(size, f(std::forward<Args>(args)...));
      } else {
        ThrowNotForSubclass(DeclaredClass<T>::key);
      }
    }

    F f;
  };

  static ObjectRef Copy(const T* source) {
    if constexpr (kHasTrampoline) {
      if (typeid(*source) == typeid(Linked<Trampoline>)) {
        return Construct<Trampoline>()(0, *dynamic_cast<const Trampoline*>(source));
      }
    }
    if constexpr (!std::is_abstract_v<T>) {
      if (typeid(*source) == typeid(T)) return Construct<T>()(0, *source);
    }
    throw ErrorOfKind("TypeError", {"Cannot copy a C++ subclass of `", DeclaredClass<T>::key, "`"});
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_CLASS_MAKERS_H_
