// Optional<T>: a T or None, laid out as the ABI stores such a field.
//
// A base class supplies the storage. An optional reference or object pointer is that same pointer,
// null when empty; any other storable T lies in an Any; and the rest use std::optional. Only that
// last kind holds a real T, so only it returns references.
#ifndef TVM_FFI_OPTIONAL_H_
#define TVM_FFI_OPTIONAL_H_

#include <tvm/ffi/any.h>

#include <optional>
#include <string>
#include <utility>

namespace tvm::ffi {

template <typename T, typename = void>
class Optional;

namespace details {

// `Base` is ObjectRef or an ObjectPtr.
template <typename T, typename Base>
class OptionalPointer : public Base {
 public:
  OptionalPointer() = default;
  explicit OptionalPointer(T value) : Base(std::move(value)) {}

  bool has_value() const noexcept { return ObjectUnsafe::Slot(*this) != nullptr; }
  T operator*() const& {
    ObjectUnsafe::IncRefObjectHandle(ObjectUnsafe::Slot(*this));
    return ObjectUnsafe::Adopt<T>(ObjectUnsafe::Slot(*this));
  }
  T operator*() && {
    return ObjectUnsafe::Adopt<T>(std::exchange(ObjectUnsafe::Slot(*this), nullptr));
  }
};

template <typename T, typename Obj>
class OptionalObjectPtr : public OptionalPointer<T, ObjectPtr<Obj>> {
 public:
  using OptionalPointer<T, ObjectPtr<Obj>>::OptionalPointer;

  template <typename U>
  auto as() const {
    return AnyView(static_cast<const Object*>(this->get())).as<U>();
  }
  template <typename U>
  U as_or_throw() const {
    return AnyView(static_cast<const Object*>(this->get())).as_or_throw<U>();
  }
};

template <typename T>
class OptionalRef : public OptionalPointer<T, ObjectRef> {
 public:
  using ContainerType = typename T::ContainerType;
  static constexpr bool _type_container_is_exact = T::_type_container_is_exact;

  using OptionalPointer<T, ObjectRef>::OptionalPointer;
  const ContainerType* get() const { return static_cast<const ContainerType*>(this->data_.get()); }
  const ContainerType* operator->() const { return get(); }
};

template <typename T>
class OptionalAny {
 public:
  OptionalAny() = default;
  explicit OptionalAny(T value) : data_(std::move(value)) {}

  bool has_value() const noexcept { return data_ != nullptr; }
  T operator*() const& { return AnyUnsafe::CopyFromAnyViewAfterCheck<T>(data_); }
  T operator*() && { return AnyUnsafe::MoveFromAnyAfterCheck<T>(std::move(data_)); }

  template <typename U>
  auto as() const {
    return data_.as<U>();
  }
  template <typename U>
  U as_or_throw() const {
    return data_.as_or_throw<U>();
  }
  bool same_as(const Optional<T>& other) const noexcept { return data_.same_as(other.data_); }

 private:
  Any data_;

  friend struct TypeTraits<Optional<T>>;
};

template <typename T>
class OptionalStd {
 public:
  OptionalStd() = default;
  explicit OptionalStd(T value) : data_(std::in_place, std::move(value)) {}

  bool has_value() const noexcept { return data_.has_value(); }
  // NOLINTBEGIN(bugprone-unchecked-optional-access): as unchecked as std::optional's own.
  const T& operator*() const& { return *data_; }
  T& operator*() & { return *data_; }
  T&& operator*() && { return *std::move(data_); }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<T> data_;
};

template <typename T>
inline constexpr bool is_optional_v = false;
template <typename T>
inline constexpr bool is_optional_v<Optional<T>> = true;

template <typename T>
struct OptionalStorage {
  using type = std::conditional_t<
      std::is_base_of_v<ObjectRef, T> && !is_optional_v<T>, OptionalRef<T>,
      std::conditional_t<TypeTraits<T>::storage_enabled, OptionalAny<T>, OptionalStd<T>>>;
};
template <typename Obj>
struct OptionalStorage<ObjectPtr<Obj>> {
  using type = OptionalObjectPtr<ObjectPtr<Obj>, Obj>;
};
template <typename Obj>
struct OptionalStorage<Arc<Obj>> {
  using type = OptionalObjectPtr<Arc<Obj>, Obj>;
};

// Matched exactly, or a literal 0 could mean either a number or no value.
template <typename T>
inline constexpr bool means_empty_v =
    std::is_same_v<T, std::nullopt_t> || std::is_same_v<T, std::nullptr_t>;

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowEmptyOptional() {
  throw ErrorOfKind("RuntimeError", {"Back optional access: the Optional has no value"});
}

}  // namespace details

template <typename T, typename>
class Optional : public details::OptionalStorage<T>::type {
  using Storage = typename details::OptionalStorage<T>::type;

 public:
  using value_type = T;

  Optional() = default;
  Optional(T value) : Storage(std::move(value)) {}
  template <typename Empty, std::enable_if_t<details::means_empty_v<Empty>, int> = 0>
  Optional(Empty /*empty*/) {}
  template <typename U, std::enable_if_t<std::is_convertible_v<U, T>, int> = 0>
  Optional(std::optional<U> other) : Storage(other ? Storage(*std::move(other)) : Storage()) {}
  explicit Optional(UnsafeInit /*tag*/) {}
  // Does not check the object's type.
  template <typename Obj, typename Ref = T,
            std::enable_if_t<std::is_base_of_v<ObjectRef, Ref>, int> = 0>
  explicit Optional(ObjectPtr<Obj> object) {
    this->data_ = std::move(object);
  }

  // Takes what converts to a T. Scalars go through the constructor, so that `= {}` means empty.
  template <typename U = T, typename Plain = details::RemoveCVRef<U>,
            std::enable_if_t<!std::is_scalar_v<T> && !details::is_optional_v<Plain> &&
                                 !details::means_empty_v<Plain> && std::is_convertible_v<U, T>,
                             int> = 0>
  Optional& operator=(U&& value) {
    T converted = std::forward<U>(value);
    *this = Optional(std::move(converted));
    return *this;
  }

  explicit operator bool() const noexcept { return this->has_value(); }
  void reset() { *this = Optional(); }
  void swap(Optional& other) noexcept { std::swap(*this, other); }

  // These throw RuntimeError if there is no value.
  decltype(auto) value() const& { return *Checked(*this); }
  decltype(auto) value() & { return *Checked(*this); }
  decltype(auto) value() && { return *std::move(Checked(*this)); }

  template <typename U = T>
  T value_or(U&& fallback) const {
    return this->has_value() ? T(**this) : T(std::forward<U>(fallback));
  }

  // With a value or another Optional, the result has the type of T's own comparison.
  template <typename U>
  auto operator==(const U& other) const {
    return Compare<true>(other);
  }
  template <typename U>
  auto operator!=(const U& other) const {
    return Compare<false>(other);
  }

 private:
  template <typename Self>
  TVM_FFI_INLINE static Self& Checked(Self& self) {
    if (TVM_FFI_PREDICT_FALSE(!self.has_value())) details::ThrowEmptyOptional();
    return self;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  template <bool kEqual, typename U>
  auto Compare(const U& other) const {
    if constexpr (details::means_empty_v<U>) {
      return this->has_value() != kEqual;
    } else if constexpr (details::is_optional_v<U>) {
      using Result = decltype(Compare<kEqual>(*other));
      return other.has_value() ? Compare<kEqual>(*other) : Result(this->has_value() != kEqual);
    } else if constexpr (kEqual) {
      return this->has_value() ? **this == other : decltype(**this == other)(false);
    } else {
      return this->has_value() ? **this != other : decltype(**this != other)(true);
    }
  }
};

template <typename T>
inline constexpr bool use_default_type_traits_v<Optional<T>> = false;

template <typename To, typename From>
inline constexpr bool type_subsumes_v<Optional<To>, From> = type_subsumes_v<To, From>;
template <typename To, typename From>
inline constexpr bool type_subsumes_v<Optional<To>, Optional<From>> = type_subsumes_v<To, From>;

template <typename T>
struct TypeTraits<Optional<T>> : TypeTraitsBase {
  static constexpr bool storage_enabled = details::storage_enabled_v<T>;
  static constexpr bool view_needs_owner = details::ViewNeedsOwner<T>();

  TVM_FFI_INLINE static void CopyToAnyView(const Optional<T>& value, TVMFFIAny* out) {
    if constexpr (kInAny) {
      *out = *details::AnyUnsafe::Raw(&value.data_);
    } else if constexpr (std::is_base_of_v<details::OptionalStd<T>, Optional<T>>) {
      if (!value.has_value()) return details::SetValue(out, kTVMFFINone, 0);
      Inner::CopyToAnyView(*value, out);
    } else {
      details::SetObject(out, details::ObjectUnsafe::Slot(value));
    }
  }
  TVM_FFI_INLINE static void MoveToAny(Optional<T> value, TVMFFIAny* out) {
    if constexpr (kInAny) {
      *out = details::AnyUnsafe::MoveAnyToTVMFFIAny(std::move(value.data_));
    } else {
      if (!value.has_value()) return details::SetValue(out, kTVMFFINone, 0);
      Inner::MoveToAny(*std::move(value), out);
    }
  }
  TVM_FFI_INLINE static bool CheckAnyStrict(const TVMFFIAny* source) {
    return source->type_index == kTVMFFINone || Inner::CheckAnyStrict(source);
  }
  TVM_FFI_INLINE static Optional<T> CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    if (source->type_index == kTVMFFINone) return Optional<T>();
    return Optional<T>(Inner::CopyFromAnyViewAfterCheck(source));
  }
  TVM_FFI_INLINE static Optional<T> MoveFromAnyAfterCheck(TVMFFIAny* source) {
    if (source->type_index == kTVMFFINone) return Optional<T>();
    return Optional<T>(Inner::MoveFromAnyAfterCheck(source));
  }
  TVM_FFI_INLINE static std::optional<Optional<T>> TryCastFromAnyView(const TVMFFIAny* source) {
    using Result = std::optional<Optional<T>>;
    if (source->type_index == kTVMFFINone) return Result(std::in_place);
    std::optional<T> value = Inner::TryCastFromAnyView(source);
    if (!value.has_value()) return Result();
    return Result(std::in_place, *std::move(value));
  }

  static std::string TypeStr() { return details::JoinText({"Optional<", Inner::TypeStr(), ">"}); }
  static std::string TypeSchema() {
    return details::MakeSchema("Optional", {details::TypeSchema<T>::v});
  }
  static std::string GetMismatchTypeInfo(const TVMFFIAny* source) {
    return Inner::GetMismatchTypeInfo(source);
  }
  static std::string ExpectedTypeInfo([[maybe_unused]] const TVMFFIAny* source) {
    if constexpr (details::has_expected_info_v<T>) {
      std::string expected = Inner::ExpectedTypeInfo(source);
      if (expected != Inner::TypeStr()) return expected;
    }
    return TypeStr();
  }

 private:
  using Inner = details::TraitsOf<T>;
  static constexpr bool kInAny =
      std::is_same_v<typename details::OptionalStorage<T>::type, details::OptionalAny<T>>;
};

template <typename T>
struct details::TensorParameter<Optional<T>> : TensorParameter<T> {};

}  // namespace tvm::ffi

#endif  // TVM_FFI_OPTIONAL_H_
