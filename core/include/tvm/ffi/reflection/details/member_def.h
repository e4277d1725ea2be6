// The members that ObjectDef and Class register alike: methods, constructors, properties, static
// fields, constants, and the ways to copy and pickle.
//
// `Kit` makes the objects: ObjectKit in instance.h, or ClassKit in class_makers.h.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_

#include <tvm/ffi/reflection/details/type_builder.h>
#include <tvm/ffi/reflection/policy.h>

#include <exception>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

// The function of `f` under the policies among the extras. Cls is as for MethodOf, and Default as
// for Governed.
template <typename Cls, typename F, typename Default, typename... Extras>
struct TVM_FFI_LOCAL Bound
    : Governed<typename MethodOf<Cls, std::decay_t<F>>::Proto, Default, Extras...> {
  static Function Make(F&& f, std::string name) {
    return Bound::Apply(
        MakeMethod<Cls, typename Bound::Proto>(std::forward<F>(f), std::move(name)));
  }
};

template <typename... Extras>
std::string Docstring(const Extras&... extras) {
  std::string doc;
  (TakeDocstring(&doc, extras), ...);
  return doc;
}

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
  static_assert(!std::is_pointer_v<T>,
                "A pointer cannot be assigned: nothing would own its target");
  void operator()(T value) const { *variable = std::move(value); }
  T* variable;
};

template <typename Def, typename Cls, typename Trampoline, typename Kit>
class TVM_FFI_LOCAL MemberDef {
  static_assert(std::is_same_v<Cls, Trampoline> ||
                    (std::is_base_of_v<Cls, Trampoline> && std::is_polymorphic_v<Cls>),
                "A trampoline must derive from the class, which must have virtual methods");
  static constexpr int64_t kStatic = kTVMFFIFieldFlagBitMaskIsStaticMethod;

 public:
  MemberDef(const MemberDef&) = delete;
  MemberDef& operator=(const MemberDef&) = delete;
  ~MemberDef() noexcept(false) {
    if (std::uncaught_exceptions() == exceptions_at_start_) builder_.Finish();
  }

  // `f` is a pointer to a method, or a callable that takes self first.
  template <typename F, typename... Extras>
  Def& def(const char* name, F&& f, const Extras&... extras) {
    return AddMethod<true>(name, std::forward<F>(f), extras...);
  }

  template <typename F, typename... Extras>
  Def& def_static(const char* name, F&& f, const Extras&... extras) {
    return AddMethod<false>(name, std::forward<F>(f), extras...);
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
  Def& def_prop_ro(const char* name, Get&& get, const Extras&... extras) {
    return AddAccessor<reflection::view_of_self>(name, "get", 0, std::forward<Get>(get), extras...);
  }

  // The policies that concern a result are the getter's, and the others the setter's.
  template <typename Get, typename Set, typename... Extras>
  Def& def_prop(const char* name, Get&& get, Set&& set, const Extras&... extras) {
    def_prop_ro(name, std::forward<Get>(get), Unless<IsForSetter<Extras>()>(extras)...);
    return AddAccessor<void>(
        name, "set", 0, WithoutResult(std::forward<Set>(set)),
        Unless < !IsForSetter<Extras>() && !is_gil_extra_v < Extras >> (extras)...);
  }

  template <typename T, typename... Extras>
  Def& def_ro_static(const char* name, const T* variable, const Extras&... extras) {
    return AddAccessor<reflection::view_of_static>(name, "get", kStatic, StaticReader<T>{variable},
                                                   reflection::hold_gil(), extras...);
  }

  template <typename T, typename... Extras>
  Def& def_rw_static(const char* name, T* variable, const Extras&... extras) {
    def_ro_static(name, variable, extras...);
    return AddAccessor<void>(name, "set", kStatic, StaticWriter<T>{variable},
                             reflection::hold_gil());
  }

  template <typename T, typename... Extras>
  Def& def_constant(const char* name, T value, const Extras&... extras) {
    return AddAccessor<reflection::view_of_static>(name, "constant", kStatic,
                                                   ConstantReader<T>{std::move(value)},
                                                   reflection::hold_gil(), extras...);
  }

  // After any of the next four, an object is copied and pickled only in the ways that they give.

  // By the copy constructor.
  Def& def_copy() {
    builder_.SetStateAttr(state_attr::kClone,
                          Function::FromTyped(Kit::Copy, builder_.Qualify("__copy__")));
    return Self();
  }

  // `f` is a factory that takes the original.
  template <typename F>
  Def& def_copy(F f) {
    return AddRemaker(state_attr::kClone, state_attr::kSubclassClone, f);
  }

  // `get` is a method that returns the state, and `restore` a factory that takes it.
  template <typename Get, typename Restore>
  Def& def_pickle(Get&& get, Restore restore) {
    builder_.SetStateAttr(state_attr::kGet, Bound<Cls, Get, void>::Make(std::forward<Get>(get),
                                                                        builder_.Qualify("state")));
    return AddRemaker(state_attr::kRestore, state_attr::kSubclassRestore, restore);
  }

  Def& refuse_copy_and_pickle() {
    builder_.KeepStateToItself();
    return Self();
  }

 protected:
  MemberDef(const ClassLayout& layout, std::string_view doc, bool automatic_init, Gil gil)
      : builder_(layout, doc, automatic_init, gil) {}

  Def& Self() { return static_cast<Def&>(*this); }

  template <typename Default, typename F, typename... Extras>
  Def& AddAccessor(const char* name, const char* role, int64_t flags, F&& f,
                   const Extras&... extras) {
    using Accessor = Bound<Cls, F, Default, Extras...>;
    builder_.AddAccessor(
        role,
        MethodRecord::Describe<typename Accessor::Proto::FType, false>(name, flags, extras...),
        Accessor::Make(std::forward<F>(f), builder_.Qualify(name)));
    return Self();
  }

  TypeBuilder builder_;

 private:
  template <typename Made, typename F>
  using Factory = typename Kit::template Factory<Made, F>;

  template <typename Extra>
  static constexpr bool IsForSetter() {
    return policy_of_v<Extra>.kind >= CallPolicy::kInvalidateViews;
  }

  template <bool kDropped, typename Extra>
  static decltype(auto) Unless([[maybe_unused]] const Extra& extra) {
    if constexpr (kDropped) {
      return std::ignore;
    } else {
      return extra;
    }
  }

  // A setter may return `*this`, or the old value.
  template <typename Set>
  static auto WithoutResult(Set&& set) {
    using Method = MethodOf<Cls, std::decay_t<Set>>;
    return Discarding<typename Method::Callable, typename Method::Proto>{{std::forward<Set>(set)}};
  }

  template <bool kHasSelf, typename F, typename... Extras>
  Def& AddMethod(const char* name, F&& f, const Extras&... extras) {
    using Method = Bound<Cls, F, void, Extras...>;
    using Proto = typename Method::Proto;
    builder_.AddMethod(MethodRecord::Describe<typename Proto::FType, kHasSelf>(
                           name, kHasSelf ? 0 : kStatic, extras...),
                       {Method::Make(std::forward<F>(f), builder_.Qualify(name)), Proto()});
    return Self();
  }

  template <typename... Extras, typename Make, typename R, typename... Args>
  Function Constructor(Make make, Prototype<R, Args...> /*prototype*/, bool sized) const {
    return ApplyPolicies<sizeof...(Args), true, Extras...>(
        Function(make_object<ConstructorObj<Make, Args...>>(
            std::move(make), builder_.Qualify(reflection::type_attr::kInit), sized)));
  }

  template <typename R, typename... Args, typename Direct, typename ForSubclass, typename... Extras>
  Def& AddConstructor(Prototype<R, Args...> /*prototype*/, Direct direct, ForSubclass for_subclass,
                      const Extras&... extras) {
    const Prototype<ObjectRef, Args...> proto;
    builder_.AddMethod(MethodRecord::Describe<ObjectRef(Args...), false>(
                           reflection::type_attr::kInit, kStatic, extras...),
                       {Constructor<Extras...>(std::move(direct), proto, false), proto});
    builder_.AddSubclassInit({Constructor<Extras...>(std::move(for_subclass), proto, true), proto});
    return Self();
  }

  template <typename F>
  Def& AddRemaker(const char* attr, [[maybe_unused]] const char* subclass_attr, const F& f) {
    builder_.SetStateAttr(attr, Constructor(Factory<Cls, F>{f}, PrototypeFor<F>(), false));
    if constexpr (!std::is_same_v<Cls, Trampoline>) {
      builder_.SetStateAttr(subclass_attr,
                            Constructor(Factory<Trampoline, F>{f}, PrototypeFor<F>(), false));
    }
    return Self();
  }

  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBER_DEF_H_
