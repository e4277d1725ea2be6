// The members that ObjectDef and Class register alike: methods, constructors, properties, static
// fields, constants, and the ways to copy and pickle.
//
// `Kit` makes the objects: ObjectKit in instance.h, or ClassKit in class_makers.h. It also names
// the `Builder` that takes the members, and their `Style`.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_

#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/details/instance.h>
#include <tvm/ffi/reflection/details/member_maker.h>

#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

template <typename T>
struct ConstantReader {
  T operator()() const { return value; }
  T value;
};

template <typename T>
struct StaticReader {
  const T& operator()() const { return *variable; }
  const T* variable;
};

template <typename T>
struct StaticWriter {
  static_assert(!std::is_pointer_v<T> && !has_references_v<T> && !has_text_view_v<T>,
                "A pointer or a view cannot be assigned: nothing would own its target");
  // An object of a declared class is returned, so that policies can name it.
  decltype(auto) operator()(T value) const {
    *variable = std::move(value);
    if constexpr (is_declared_class_v<T>) return *variable;
  }
  T* variable;
};

template <typename Def, typename Cls, typename Trampoline, typename Kit>
class TVM_FFI_LOCAL MemberDef {
  static_assert(std::is_same_v<Cls, Trampoline> ||
                    (std::is_base_of_v<Cls, Trampoline> && std::is_polymorphic_v<Cls>),
                "A trampoline must derive from the class, which must have virtual methods");

 public:
  MemberDef(const MemberDef&) = delete;
  MemberDef& operator=(const MemberDef&) = delete;
  TVM_FFI_INLINE ~MemberDef() noexcept(false) { builder_.Close(); }

  // `f` is a pointer to a method, or a callable that takes self first.
  template <typename F, typename... Extras>
  TVM_FFI_INLINE Def& def(const char* name, F&& f, const Extras&... extras) {
    return Add<Role::kMethod>(name, std::forward<F>(f), extras...);
  }

  template <typename F, typename... Extras>
  Def& def_static(const char* name, F&& f, const Extras&... extras) {
    return Add<Role::kStaticMethod>(name, std::forward<F>(f), extras...);
  }

  template <typename... Args, typename... Extras>
  Def& def(reflection::init<Args...> /*constructor*/, const Extras&... extras) {
    static_assert(Kit::template can_construct<Args...>,
                  "There is no such constructor. An abstract class needs a trampoline, and a "
                  "trampoline needs `using Base::Base;`");
    using Direct = std::conditional_t<std::is_constructible_v<Cls, Args...>, Cls, Trampoline>;
    return AddConstructor(Prototype<void, Args...>(), typename Kit::template Construct<Direct>(),
                          typename Kit::template Construct<Trampoline>(), extras...);
  }

  template <typename F, typename... Extras>
  Def& def(reflection::init<reflection::Factory<F>> factory, const Extras&... extras) {
    return AddConstructor(PrototypeFor<F>(), Factory<Cls, F>{factory.f},
                          Factory<Trampoline, F>{factory.f}, extras...);
  }

  // `get` and `set` are as for `def`. A reference that `get` returns is a view of self.
  template <typename Get, typename... Extras>
  TVM_FFI_INLINE Def& def_prop_ro(const char* name, Get&& get, const Extras&... extras) {
    return Add<Role::kGet, reflection::view_of_self>(name, std::forward<Get>(get), extras...);
  }

  // The policies that concern a result are the getter's, and the others the setter's.
  template <typename Get, typename Set, typename... Extras>
  Def& def_prop(const char* name, Get&& get, Set&& set, const Extras&... extras) {
    def_prop_ro(name, std::forward<Get>(get), Unless<IsForSetter<Extras>()>(extras)...);
    return Add<Role::kSet>(
        name, std::forward<Set>(set),
        Unless < !IsForSetter<Extras>() && !is_gil_extra_v < Extras >> (extras)...);
  }

  template <typename T, typename... Extras>
  Def& def_ro_static(const char* name, const T* variable, const Extras&... extras) {
    return Add<Role::kStaticGet, reflection::view_of_static>(name, StaticReader<T>{variable},
                                                             reflection::hold_gil(), extras...);
  }

  template <typename T, typename... Extras>
  Def& def_rw_static(const char* name, T* variable, const Extras&... extras) {
    def_ro_static(name, variable, extras...);
    if constexpr (is_declared_class_v<T>) {
      return Add<Role::kStaticSet>(
          name, StaticWriter<T>{variable}, reflection::hold_gil(), reflection::view_of_static(),
          KeepSameFor<T, 0, 1>(),
          Unless<std::is_trivially_copyable_v<T>>(reflection::invalidates_views_of<0>()));
    } else {
      return Add<Role::kStaticSet>(name, StaticWriter<T>{variable}, reflection::hold_gil());
    }
  }

  template <typename T, typename... Extras>
  Def& def_constant(const char* name, T value, const Extras&... extras) {
    return Add<Role::kConstant, reflection::view_of_static>(
        name, ConstantReader<T>{std::move(value)}, reflection::hold_gil(), extras...);
  }

  // After any of the next four, an object is copied and pickled only in the ways that they give.

  // By the copy constructor.
  Def& def_copy() {
    return Add<Role::kStateAttr>(state_attr::kClone, Kit::Copy, KeepSameFor<Cls, 0, 1>());
  }

  // `f` is a factory that takes the original.
  template <typename F>
  Def& def_copy(F f) {
    return AddRemaker(state_attr::kClone, state_attr::kSubclassClone, f, KeepSameFor<Cls, 0, 1>());
  }

  // `get` is a method that returns the state, and `restore` a factory that takes it.
  template <typename Get, typename Restore>
  Def& def_pickle(Get&& get, Restore restore) {
    Add<Role::kStateAttr>(state_attr::kGet, std::forward<Get>(get));
    return AddRemaker(state_attr::kRestore, state_attr::kSubclassRestore, restore);
  }

  Def& refuse_copy_and_pickle() {
    builder_.KeepStateToItself();
    return Self();
  }

 protected:
  template <typename Type, typename... Args>
  TVM_FFI_INLINE explicit MemberDef(const Type& type, Args... args) : builder_(type, args...) {}

  TVM_FFI_INLINE Def& Self() { return static_cast<Def&>(*this); }

  template <Role kRole, typename Default = void, typename F, typename... Extras>
  TVM_FFI_INLINE Def& Add(const char* name, F&& f, const Extras&... extras) {
    AddCallable<typename Kit::Style, kRole, Cls, Default>(builder_, name, std::forward<F>(f),
                                                          extras...);
    return Self();
  }

  typename Kit::Builder builder_;

 private:
  template <typename Made, typename F>
  using Factory = typename Kit::template Factory<Made, F>;

  template <typename Extra>
  static constexpr bool IsForSetter() {
    return policy_of_v<Extra>.kind >= CallPolicy::kInvalidateViews;
  }

  template <bool kDropped, typename Extra>
  TVM_FFI_INLINE static decltype(auto) Unless([[maybe_unused]] const Extra& extra) {
    if constexpr (kDropped) {
      return std::false_type();
    } else {
      return extra;
    }
  }

  // `make` is called with a size and the Args.
  template <Role kRole, typename Make, typename R, typename... Args, typename... Extras>
  TVM_FFI_INLINE void AddMaker(const char* name, Make make, Prototype<R, Args...> /*prototype*/,
                               const Extras&... extras) {
    using Shape = MemberShapeOf<typename Kit::Style, kRole, Make, size_t,
                                Prototype<ObjectRef, Args...>, Extras...>;
    AddMember(builder_, &Shape::shape, name, std::move(make), extras...);
  }

  template <typename Proto, typename Direct, typename ForSubclass, typename... Extras>
  TVM_FFI_INLINE Def& AddConstructor(Proto proto, Direct direct, ForSubclass for_subclass,
                                     const Extras&... extras) {
    AddMaker<Role::kInit>(reflection::type_attr::kInit, std::move(direct), proto, extras...);
    AddMaker<Role::kSubclassInit>(reflection::type_attr::kInit, std::move(for_subclass), proto,
                                  Unless<policy_of_v<Extras>.kind == CallPolicy::kNone>(extras)...);
    return Self();
  }

  template <typename F, typename... Extras>
  Def& AddRemaker(const char* attr, [[maybe_unused]] const char* subclass_attr, const F& f,
                  const Extras&... extras) {
    AddMaker<Role::kStateAttr>(attr, Factory<Cls, F>{f}, PrototypeFor<F>(), extras...);
    if constexpr (!std::is_same_v<Cls, Trampoline>) {
      AddMaker<Role::kStateAttr>(subclass_attr, Factory<Trampoline, F>{f}, PrototypeFor<F>(),
                                 extras...);
    }
    return Self();
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_
