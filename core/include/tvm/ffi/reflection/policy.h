// The extras that say who owns what after a call. Arguments count from 1, which is a method's self
// or a constructor's object; 0 is the result.
//
// Two of them only change the type that the result converts as. The core applies the rest, around
// the function, so they add no code to it.
#ifndef TVM_FFI_REFLECTION_POLICY_H_
#define TVM_FFI_REFLECTION_POLICY_H_

#include <tvm/ffi/reflection/details/member_shape.h>

#include <array>
#include <memory>
#include <type_traits>

namespace tvm::ffi {
namespace details {

template <CallPolicy::Kind kKind, int32_t kFirst = 0, int32_t kSecond = 0>
struct PolicyExtra {};

}  // namespace details

namespace reflection {

// The result lies inside that argument, and keeps it alive.
template <int32_t kOwner>
using view_of_arg = ffi::details::PolicyExtra<ffi::details::CallPolicy::kView, kOwner>;
using view_of_self = view_of_arg<1>;
// The result lives as long as the program.
using view_of_static = ffi::details::PolicyExtra<ffi::details::CallPolicy::kStatic>;
// The result is a pointer that its receiver must delete.
struct take_ownership {};
// The result is a reference, and is copied.
struct copy_result {};

// The call may destroy or move anything in that argument's owner, but for the argument itself.
template <int32_t kArg>
using invalidates_views_of =
    ffi::details::PolicyExtra<ffi::details::CallPolicy::kInvalidateViews, kArg>;
using invalidates_views = invalidates_views_of<1>;
// The same for a method that may also destroy its own object.
using invalidates_self = ffi::details::PolicyExtra<ffi::details::CallPolicy::kInvalidateSelf, 1>;

// The nurse keeps a pointer to the patient.
template <int32_t kNurse, int32_t kPatient>
using keep_alive =
    ffi::details::PolicyExtra<ffi::details::CallPolicy::kKeepAlive, kNurse, kPatient>;

template <typename T>
class Iterator;

}  // namespace reflection

namespace details {

// TVM_FFI_DECLARE_CLASS specialises this.
template <typename T>
struct DeclaredClass {
  static constexpr const char* key = nullptr;
  static constexpr bool declared = false;
};

template <typename T>
inline constexpr bool is_declared_class_v = DeclaredClass<std::remove_cv_t<T>>::declared;

template <typename T>
inline constexpr bool has_references_v<T*> = is_declared_class_v<T>;
template <template <typename...> class Container, typename... T>
inline constexpr bool has_references_v<Container<T...>> =
    !is_declared_class_v<Container<T...>> && (has_references_v<T> || ...);
template <typename T, size_t kSize>
inline constexpr bool has_references_v<std::array<T, kSize>> = has_references_v<T>;
template <typename T>
inline constexpr bool has_references_v<reflection::Iterator<T>> = true;

template <typename R>
inline constexpr bool is_smart_pointer_v = false;
template <typename T>
inline constexpr bool is_smart_pointer_v<std::unique_ptr<T>> = true;
template <typename T>
inline constexpr bool is_smart_pointer_v<std::shared_ptr<T>> = true;

// Whether a value has objects of a declared class: by value or, with kOrOwns, by a smart pointer.
template <typename T, bool kOrOwns>
inline constexpr bool contains_class_v = is_declared_class_v<T>;
template <template <typename...> class Container, typename... T, bool kOrOwns>
inline constexpr bool contains_class_v<Container<T...>, kOrOwns> =
    is_declared_class_v<Container<T...>> ||
    ((kOrOwns || !is_smart_pointer_v<Container<T...>>) && (contains_class_v<T, kOrOwns> || ...));
template <typename T, size_t kSize, bool kOrOwns>
inline constexpr bool contains_class_v<std::array<T, kSize>, kOrOwns> =
    contains_class_v<T, kOrOwns>;

template <typename T>
inline constexpr bool
    has_class_v<T, std::enable_if_t<contains_class_v<T, true> || has_references_v<T>>> = true;

// The extra for a function that copies a T from argument `kSource` to `kCopy`, with its pointers.
template <typename T, int32_t kCopy, int32_t kSource>
using KeepSameFor =
    std::conditional_t<contains_class_v<T, false>,
                       PolicyExtra<CallPolicy::kKeepSame, kCopy, kSource>, std::false_type>;

// What results convert as, under a policy. details/class_traits.h has their traits.
template <typename T, bool kNullable>
struct Viewed;
template <typename T>
struct Adopted;

template <typename R, typename = void>
struct AsView {
  using Type = R;
  static constexpr bool needed = has_references_v<RemoveCVRef<R>>;
};
template <typename T>
struct AsView<T&, std::enable_if_t<is_declared_class_v<T>>> {
  using Type = Viewed<std::remove_cv_t<T>, false>;
  static constexpr bool needed = true;
};
template <typename R>
struct AsView<
    R, std::enable_if_t<std::is_pointer_v<RemoveCVRef<R>> && has_references_v<RemoveCVRef<R>>>> {
  using Type = Viewed<std::remove_cv_t<std::remove_pointer_t<RemoveCVRef<R>>>, true>;
  static constexpr bool needed = true;
};
template <typename T>
struct AsView<const std::unique_ptr<T>&> : AsView<T*> {};

template <typename R>
inline constexpr bool is_iterator_v = false;
template <typename T>
inline constexpr bool is_iterator_v<reflection::Iterator<T>> = true;

template <typename Extra>
inline constexpr CallPolicy policy_of_v{};
template <CallPolicy::Kind kKind, int32_t kFirst, int32_t kSecond>
inline constexpr CallPolicy policy_of_v<PolicyExtra<kKind, kFirst, kSecond>>{kKind, kFirst,
                                                                             kSecond};

// `kLast` is the number of the last argument.
template <int32_t kLast, typename... Extras>
struct TVM_FFI_LOCAL PoliciesOf {
  static_assert(((policy_of_v<Extras>.first <= kLast && policy_of_v<Extras>.second <= kLast) &&
                 ...),
                "A policy names an argument that the function does not have");
  static constexpr int32_t kCount =
      ((policy_of_v<Extras>.kind != CallPolicy::kNone) || ...) ? sizeof...(Extras) : 0;
  static constexpr CallPolicy list[] = {policy_of_v<Extras>..., {}};
};

// What the extras make of a function's Prototype. `Default`, unless void, is the policy of a
// reference that has none.
template <typename Proto, typename Default, typename... Extras>
struct Governed;

template <typename R, typename... A, typename Default, typename... Extras>
struct Governed<Prototype<R, A...>, Default, Extras...> {
  static constexpr bool kCopies = (std::is_same_v<Extras, reflection::copy_result> || ...);
  static constexpr bool kAdopts = (std::is_same_v<Extras, reflection::take_ownership> || ...);
  static constexpr bool kViews = ((policy_of_v<Extras>.kind == CallPolicy::kView ||
                                   policy_of_v<Extras>.kind == CallPolicy::kStatic) ||
                                  ...);
  static constexpr bool kLacksPolicy = AsView<R>::needed && !kCopies && !kAdopts && !kViews;
  using Implied =
      std::conditional_t<std::is_void_v<Default> && is_iterator_v<R> && sizeof...(A) != 0,
                         reflection::view_of_self, Default>;
  static_assert(!kLacksPolicy || !std::is_void_v<Implied>,
                "A returned reference or pointer needs a policy: view_of_self(), view_of_arg<N>(), "
                "view_of_static(), copy_result() or take_ownership()");
  static_assert(!kCopies || (std::is_reference_v<R> && !has_references_v<RemoveCVRef<R>>),
                "copy_result() is for a result that is a reference");
  static_assert(!kAdopts || std::is_pointer_v<R>, "take_ownership() is for a raw pointer");

  using Result =
      std::conditional_t<kAdopts, Adopted<std::remove_cv_t<std::remove_pointer_t<R>>>,
                         std::conditional_t<kCopies, RemoveCVRef<R>, typename AsView<R>::Type>>;
  using Proto = Prototype<Result, A...>;
  using Added = std::conditional_t<kLacksPolicy, Implied, void>;
};

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_POLICY_H_
