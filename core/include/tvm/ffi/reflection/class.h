// Binds C++ classes that do not derive from Object, with their enums and exceptions.
//
//   TVM_FFI_DECLARE_CLASS(geo::Circle, "geo.Circle");
//
//   TVM_FFI_STATIC_INIT_BLOCK() {
//     refl::Class<Circle, Shape>()
//         .def(refl::init<double>())
//         .def_rw("radius", &Circle::radius)
//         .def("center", &Circle::center, refl::view_of_self());
//   }
//
// details/member_def.h has the members that ObjectDef has too, and policy.h what a function that
// returns or keeps a reference must say. These classes need RTTI.
#ifndef TVM_FFI_REFLECTION_CLASS_H_
#define TVM_FFI_REFLECTION_CLASS_H_

#include <tvm/ffi/reflection/details/class_builder.h>
#include <tvm/ffi/reflection/enum_of.h>
#include <tvm/ffi/reflection/exception.h>
#include <tvm/ffi/reflection/iterator.h>
#include <tvm/ffi/reflection/operators.h>
#include <tvm/ffi/reflection/registry.h>

namespace tvm::ffi {
namespace details {

// The first of `Others` that is a base of T or, with kDerived, derives from it. Else T itself.
template <bool kDerived, typename T, typename... Others>
struct Relative {
  using Type = T;
};
template <bool kDerived, typename T, typename First, typename... Rest>
struct Relative<kDerived, T, First, Rest...> {
  using Type =
      std::conditional_t<kDerived ? std::is_base_of_v<T, First> : std::is_base_of_v<First, T>,
                         First, typename Relative<kDerived, T, Rest...>::Type>;
};

// Whether no view or iterator can point into a field of this type.
template <typename Field>
inline constexpr bool lends_nothing_v =
    std::is_convertible_v<Field, std::string_view> || std::is_same_v<Field, String> ||
    std::is_same_v<Field, Any> || std::is_base_of_v<ObjectRef, Field>;
template <typename Signature>
inline constexpr bool lends_nothing_v<std::function<Signature>> = true;
template <typename Signature>
inline constexpr bool lends_nothing_v<TypedFunction<Signature>> = true;
template <typename T>
inline constexpr bool lends_nothing_v<std::optional<T>> =
    std::is_trivially_copyable_v<T> || lends_nothing_v<T>;

// nvcc writes a member of this type with parentheses that GCC warns of.
template <typename T, typename Field>
using FieldPointer = Field T::*;

template <typename T, typename Field>
struct FieldReader {
  const Field& operator()(const T* self) const { return self->*member; }
  FieldPointer<T, Field> member;
};

template <typename T, typename Field>
struct FieldWriter {
  void operator()(T* self, Field value) const { self->*member = std::move(value); }
  FieldPointer<T, Field> member;
};

}  // namespace details

namespace reflection {

// `Others` are a base that is registered already and a trampoline, either or both, in any order.
template <typename T, typename... Others>
class TVM_FFI_LOCAL Class
    : public ffi::details::MemberDef<
          Class<T, Others...>, T, typename ffi::details::Relative<true, T, Others...>::Type,
          ffi::details::ClassKit<T, typename ffi::details::Relative<true, T, Others...>::Type>> {
  using Base = typename ffi::details::Relative<false, T, Others...>::Type;
  using Trampoline = typename ffi::details::Relative<true, T, Others...>::Type;
  static_assert(ffi::details::is_declared_class_v<T> && ffi::details::is_declared_class_v<Base>,
                "The class and its base each need a TVM_FFI_DECLARE_CLASS");
  static_assert(sizeof...(Others) == !std::is_same_v<T, Base> + !std::is_same_v<T, Trampoline>,
                "A class can name one base and one trampoline");

 public:
  // The extras are a docstring and `release_gil()`, which then goes for every method.
  template <typename... Extras>
  explicit Class(const Extras&... extras)
      : Class::MemberDef(Spec(), ffi::details::InfoOf<T>::Get(), ffi::details::Docstring(extras...),
                         ffi::details::GilOf<Extras...>(ffi::details::Gil::kHeld)) {}

  using Class::MemberDef::def;

  template <typename Op, typename Left, typename Right, typename... Extras>
  Class& def(ffi::details::operators::Operator<Op, Left, Right> op, const Extras&... extras) {
    return def(op.kName, op.template For<T>(), extras...);
  }

  // A field of a declared class is read as a view. Any other is copied.
  template <typename Field, typename Owner, typename... Extras>
  Class& def_ro(const char* name, Field Owner::* member, const Extras&... extras) {
    static_assert(!std::is_function_v<Field>, "This is a method; register it with def_prop_ro");
    using Copied =
        std::conditional_t<ffi::details::is_declared_class_v<Field>, void, std::remove_cv_t<Field>>;
    return this->def_prop_ro(name, ffi::details::FieldReader<Holder<Owner>, Field>{member},
                             ffi::details::KeepSameFor<Copied, 0, 1>(), extras...);
  }

  template <typename Field, typename Owner, typename... Extras>
  Class& def_rw(const char* name, Field Owner::* member, const Extras&... extras) {
    constexpr bool kIsReference = ffi::details::has_references_v<Field>;
    static_assert(!std::is_const_v<Field>, "def_rw needs a field that is not const");
    static_assert(!ffi::details::has_text_view_v<Field> &&
                      (kIsReference || !std::is_pointer_v<Field> || std::is_same_v<Field, void*>),
                  "This field cannot be assigned: nothing would own its target");
    // Assigning to an object or a container frees what lay in it.
    constexpr bool kFrees =
        !std::is_trivially_copyable_v<Field> && !ffi::details::lends_nothing_v<Field>;
    def_ro(name, member, extras...);
    return this->template Add<ffi::details::Role::kSet>(
        name, ffi::details::FieldWriter<Holder<Owner>, Field>{member},
        std::conditional_t<kIsReference, keep_alive<1, 2>, std::false_type>(),
        ffi::details::KeepSameFor<Field, 1, 2>(),
        std::conditional_t<kFrees, invalidates_views, std::false_type>());
  }

 private:
  // A pointer to a member of a virtual base does not convert to one of T.
  template <typename Owner>
  using Holder = std::conditional_t<std::is_convertible_v<int Owner::*, int T::*>, T, Owner>;

  TVM_FFI_INLINE static ffi::details::ClassSpec Spec() {
    ffi::details::ClassSpec spec{&typeid(T), nullptr, nullptr, nullptr, nullptr};
    if constexpr (!std::is_same_v<T, Base>) {
      spec.base = ffi::details::InfoOf<Base>::Get();
      spec.to_base = [](void* object) -> void* {
        return static_cast<Base*>(static_cast<T*>(object));
      };
      if constexpr (std::is_polymorphic_v<Base>) {
        spec.from_base = [](void* base) -> void* {
          return dynamic_cast<T*>(static_cast<Base*>(base));
        };
      }
    }
    if constexpr (!std::is_same_v<T, Trampoline>) {
      spec.pure_methods = &ffi::details::PureMethods<Trampoline>::first;
    }
    return spec;
  }
};

}  // namespace reflection
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_CLASS_H_
