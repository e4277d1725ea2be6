// How the objects of a declared class travel: by value, reference, pointer or smart pointer.
//
// No pointer parameter takes None, since the callee may not expect null. std::optional allows it.
#ifndef TVM_FFI_REFLECTION_DETAILS_CLASS_TRAITS_H_
#define TVM_FFI_REFLECTION_DETAILS_CLASS_TRAITS_H_

#include <tvm/ffi/reflection/details/class_makers.h>

#include <memory>
#include <optional>
#include <string>

namespace tvm::ffi {
namespace details {

// A claim on an argument's C++ object, for as long as a call uses that.
class Claimed {
 public:
  Claimed() = default;
  Claimed(const Claimed&) = delete;
  Claimed& operator=(const Claimed&) = delete;
  TVM_FFI_INLINE ~Claimed() {
    if (TVM_FFI_PREDICT_FALSE(claim_.counted != nullptr)) Release(claim_.counted);
  }

  // False if the value is no instance of the class. Throws if its object is not to be had.
  TVM_FFI_INLINE bool Borrow(const TVMFFIAny* value, const ClassInfo* cls) {
    if (TVM_FFI_PREDICT_TRUE(value->type_index == cls->type_index)) {
      claim_.pointer =
          __atomic_load_n(&CellOf<InstanceCell>(value->v_obj)->ready, __ATOMIC_RELAXED);
      if (TVM_FFI_PREDICT_TRUE(claim_.pointer != nullptr)) return true;
    }
    return Acquire(value, cls, Access::kBorrow);
  }

  // The same for an argument, which is refused if it is no instance.
  TVM_FFI_NO_INLINE void BorrowArgument(Callee callee, size_t index, const TVMFFIAny* args,
                                        const TypeRecord* type) {
    if (TVM_FFI_PREDICT_FALSE(!Borrow(args + index, Classes::Info(type->key, type->info)))) {
      ThrowMismatch(callee, args, index, DescribeMismatchOf(type, args + index));
    }
  }

  TVM_FFI_NO_INLINE bool Acquire(const TVMFFIAny* value, const ClassInfo* cls, Access access) {
    const int status = Classes::API().acquire(value, cls, access, &claim_);
    if (status < 0) ThrowFailedCall(status);
    return status == 0;
  }

  template <typename T>
  TVM_FFI_INLINE T* Get() const {
    return static_cast<T*>(claim_.pointer);
  }

  // After Access::kTake.
  template <typename T>
  std::unique_ptr<T> Take() {
    Classes::API().take(std::exchange(claim_.counted, nullptr));
    return std::unique_ptr<T>(Get<T>());
  }

  // After Access::kShare. Empty if kShareIfOwned has found no owner.
  template <typename T>
  std::shared_ptr<T> Share() {
    if (claim_.shared != nullptr)
      return {*static_cast<std::shared_ptr<void>*>(claim_.shared), Get<T>()};
    if (claim_.counted == nullptr) return nullptr;
    return std::shared_ptr<T>(Get<T>(), Unshare{std::exchange(claim_.counted, nullptr)});
  }

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape): the core has made the object, so it has the API.
  TVM_FFI_NO_INLINE static void Release(Object* instance) noexcept {
    Classes::API().release(instance);
  }

  struct Unshare {
    void operator()(const void* /*object*/) const { Release(instance); }
    Object* instance;
  };

  Claim claim_{};
};

// Converting may copy or take the object, so choosing an overload asks this instead.
TVM_FFI_LOCAL inline Fit InstanceFit(const TypeRecord* type, const TVMFFIAny* value) {
  const ClassInfo* cls = Classes::Info(type->key, type->info);
  return Classes::API().is_instance(value, cls) ? Fit::kExact : Fit::kRefused;
}

template <typename T, bool kNullable = false>
struct TVM_FFI_LOCAL InstanceRecord {
  static constexpr TypeRecord record{
      {}, {}, {}, InstanceFit, {}, DeclaredClass<T>::key, &InfoOf<T>::info, kNullable};
};

template <typename T>
struct ParameterRecord<T, std::void_t<typename TypeTraits<T>::DeclaredRecord>>
    : TypeTraits<T>::DeclaredRecord {};
template <typename T>
struct ResultRecord<T, std::void_t<typename TypeTraits<T>::DeclaredRecord>>
    : TypeTraits<T>::DeclaredRecord {};

template <typename T, typename = void>
inline constexpr bool shares_from_this_v = false;
template <typename T>
inline constexpr bool
    shares_from_this_v<T, std::void_t<decltype(std::declval<T&>().weak_from_this())>> = true;

template <typename T>
std::optional<std::shared_ptr<T>> ShareInstance(const TVMFFIAny* value, Access access) {
  if constexpr (shares_from_this_v<T>) {
    Claimed borrowed;
    if (!borrowed.Borrow(value, InfoOf<T>::Get())) return std::nullopt;
    T* object = borrowed.Get<T>();
    if (auto owner = object->weak_from_this().lock()) return std::shared_ptr<T>(owner, object);
  }
  Claimed claimed;
  if (!claimed.Acquire(value, InfoOf<T>::Get(), access)) return std::nullopt;
  return claimed.Share<T>();
}

TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline void WrapHolding(const TypeRecord* type,
                                                        const Holding& holding, TVMFFIAny* out) {
  const ClassInfo* cls = Classes::Info(type->key, type->info);
  SetObject(out, Classes::Checked(Classes::API().wrap(cls, &holding)));
}

template <typename T>
TVM_FFI_INLINE void WrapObject(const T* object, Holding holding, TVMFFIAny* out) {
  if (object == nullptr) return SetValue(out, kTVMFFINone, 0);
  holding.pointer = const_cast<T*>(object);
  if constexpr (std::is_polymorphic_v<T>) {
    holding.dynamic_type = &typeid(*object);
    holding.whole = const_cast<void*>(dynamic_cast<const void*>(object));
  }
  WrapHolding(&InstanceRecord<T>::record, holding, out);
}

template <typename T>
TVM_FFI_LOCAL TVM_FFI_NO_INLINE void WrapReference(const T* object, TVMFFIAny* out) {
  static_cast<void>(InfoOf<T>::template noted<kFoundByAddress>);
  WrapObject(object, HoldLoosely(), out);
}

template <typename T>
struct ClassTraitsBase : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static constexpr bool view_needs_owner = true;

  using DeclaredRecord = InstanceRecord<std::remove_cv_t<T>>;

  TVM_FFI_COLD_CODE static std::string TypeStr() { return Key(); }
  TVM_FFI_COLD_CODE static std::string TypeSchema() { return MakeSchema(Key()); }

 private:
  static constexpr const char* Key() { return DeclaredClass<std::remove_cv_t<T>>::key; }
};

// For the forms that a container can hold. `Self` gives TryCastFromAnyView.
template <typename T, typename Form, typename Self = TypeTraits<Form>>
struct StoredClassTraits : ClassTraitsBase<T> {
  static constexpr bool storage_enabled = true;

  static bool CheckAnyStrict(const TVMFFIAny* source) {
    return InstanceFit(&Self::DeclaredRecord::record, source) == Fit::kExact;
  }
  static auto CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return *Self::TryCastFromAnyView(source);  // NOLINT(bugprone-unchecked-optional-access)
  }
  static auto MoveFromAnyAfterCheck(TVMFFIAny* source) {
    const Any taken = AnyUnsafe::MoveTVMFFIAnyToAny(source);
    return CopyFromAnyViewAfterCheck(AnyUnsafe::Raw(&taken));
  }
};

template <typename T, bool kNullable>
struct Viewed {
  Viewed(const T& viewed) : object(std::addressof(viewed)) {}
  Viewed(const T* viewed) : object(viewed) {}
  Viewed(const std::unique_ptr<T>& viewed) : object(viewed.get()) {}
  const T* object;
};

template <typename T>
struct Adopted {
  Adopted(const T* adopted) : object(const_cast<T*>(adopted)) {}
  T* object;
};

template <typename T>
using EnableIfDeclared = std::enable_if_t<is_declared_class_v<T>>;

}  // namespace details

template <typename T>
struct TypeTraits<T, details::EnableIfDeclared<T>> : details::StoredClassTraits<T, T> {
  template <typename Value>
  static void MoveToAny(Value&& value, TVMFFIAny* out) {
    ObjectRef made = details::NewInstance<T, T>(0, [&] { return T(std::forward<Value>(value)); });
    TypeTraits<ObjectRef>::MoveToAny(std::move(made), out);
  }
  static auto TryCastFromAnyView(const TVMFFIAny* source) {
    details::Claimed claimed;
    if (!claimed.Borrow(source, details::InfoOf<T>::Get())) return std::optional<T>();
    return std::optional<T>(std::in_place, *claimed.Get<const T>());
  }
};

template <typename T>
struct TypeTraits<T*, details::EnableIfDeclared<T>> : details::ClassTraitsBase<T> {
  static void MoveToAny(const T* object, TVMFFIAny* out) { details::WrapReference(object, out); }
  static std::optional<T*> TryCastFromAnyView(const TVMFFIAny* source) {
    details::Claimed claimed;
    if (!claimed.Borrow(source, details::InfoOf<T>::Get())) return std::nullopt;
    return claimed.Get<T>();
  }
};

template <typename T>
struct TypeTraits<std::shared_ptr<T>, details::EnableIfDeclared<T>>
    : details::StoredClassTraits<T, std::shared_ptr<T>> {
  static void MoveToAny(const std::shared_ptr<T>& object, TVMFFIAny* out) {
    static_cast<void>(details::InfoOf<T>::template noted<details::kFoundByAddress>);
    if (object == nullptr) return details::SetValue(out, kTVMFFINone, 0);
    details::WrapObject(object.get(), details::Hold(object), out);
  }
  static std::optional<std::shared_ptr<T>> TryCastFromAnyView(const TVMFFIAny* source) {
    return details::ShareInstance<T>(source, details::Access::kShare);
  }
};

template <typename T>
struct TypeTraits<std::unique_ptr<T>, details::EnableIfDeclared<T>> : details::ClassTraitsBase<T> {
  static void MoveToAny(std::unique_ptr<T> object, TVMFFIAny* out) {
    const T* address = object.get();
    details::WrapObject(address, details::Hold(std::move(object)), out);
  }
  // In place of a cast, which may be tried and its result dropped.
  static bool Reserve(const TVMFFIAny* source, details::Claimed* claimed) {
    using details::Access;
    static_cast<void>(details::InfoOf<T>::template noted<details::kTakenOver>);
    return claimed->Acquire(
        source, details::InfoOf<T>::Get(),
        std::has_virtual_destructor_v<T> ? Access::kTake : Access::kTakeExactly);
  }
  static std::optional<std::unique_ptr<T>> TryTake(const TVMFFIAny* source) {
    details::Claimed claimed;
    if (!Reserve(source, &claimed)) return std::nullopt;
    return claimed.Take<T>();
  }
};

template <typename T, bool kNullable>
struct TypeTraits<details::Viewed<T, kNullable>> : details::ClassTraitsBase<T> {
  using DeclaredRecord = details::InstanceRecord<T, kNullable>;

  static void MoveToAny(details::Viewed<T, kNullable> view, TVMFFIAny* out) {
    details::WrapReference(view.object, out);
  }
  TVM_FFI_COLD_CODE static std::string TypeSchema() {
    constexpr details::TextMaker kOwn = details::ClassTraitsBase<T>::TypeSchema;
    return kNullable ? details::MakeSchema("Optional", {kOwn}) : kOwn();
  }
};

template <typename T>
struct TypeTraits<details::Adopted<T>> : TypeTraits<details::Viewed<T, true>> {
  static void MoveToAny(details::Adopted<T> adopted, TVMFFIAny* out) {
    TypeTraits<std::unique_ptr<T>>::MoveToAny(std::unique_ptr<T>(adopted.object), out);
  }
};

namespace details {

template <typename T, bool = shares_from_this_v<T>>
class BorrowedParameter {
 public:
  TVM_FFI_INLINE BorrowedParameter(Callee callee, size_t index, const TVMFFIAny* args) {
    claimed_.BorrowArgument(callee, index, args, &InstanceRecord<T>::record);
  }
  TVM_FFI_INLINE T* Get() const { return claimed_.Get<T>(); }

 private:
  Claimed claimed_;
};

// With an owner during the call, `shared_from_this()` works on an object that Python made.
template <typename T>
class BorrowedParameter<T, true> : public BorrowedParameter<T, false> {
 public:
  BorrowedParameter(Callee callee, size_t index, const TVMFFIAny* args)
      : BorrowedParameter<T, false>(callee, index, args),
        owner_(ShareInstance<T>(args + index, Access::kShareIfOwned)) {}

 private:
  std::optional<std::shared_ptr<T>> owner_;
};

template <size_t I, typename T>
class Parameter<I, T&, EnableIfDeclared<T>> {
 public:
  TVM_FFI_INLINE Parameter(Callee callee, const TVMFFIAny* args) : object_(callee, I, args) {}
  TVM_FFI_INLINE T& Pass() const { return *object_.Get(); }

 private:
  BorrowedParameter<std::remove_cv_t<T>> object_;
};

template <size_t I, typename T>
class Parameter<I, T*, EnableIfDeclared<T>> {
 public:
  TVM_FFI_INLINE Parameter(Callee callee, const TVMFFIAny* args) : object_(callee, I, args) {}
  TVM_FFI_INLINE T* Pass() const { return object_.Get(); }

 private:
  BorrowedParameter<std::remove_cv_t<T>> object_;
};

// The object is taken only once every argument has been accepted.
template <size_t I, typename T>
class Parameter<I, std::unique_ptr<T>, EnableIfDeclared<T>> {
 public:
  Parameter(Callee callee, const TVMFFIAny* args) {
    if (!TypeTraits<std::unique_ptr<T>>::Reserve(args + I, &claimed_)) {
      ThrowArgument<T*>(callee, I, args);
    }
  }
  std::unique_ptr<T> Pass() { return claimed_.Take<T>(); }

 private:
  Claimed claimed_;
};

template <size_t I, typename T>
class Parameter<I, std::unique_ptr<T>&&, EnableIfDeclared<T>>
    : public Parameter<I, std::unique_ptr<T>> {
 public:
  using Parameter<I, std::unique_ptr<T>>::Parameter;
};

// An argument of a call from C++. What it only refers to expires when the call returns.
class Loan {
 public:
  template <typename T>
  TVM_FFI_INLINE explicit Loan(const T& value) : value_(value) {
    Begin();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the core has made the object, so it has the API.
  TVM_FFI_NO_INLINE ~Loan() { Classes::API().lend(AnyUnsafe::Raw(&value_), false); }
  operator AnyView() const { return value_; }

 private:
  // NOLINTNEXTLINE(bugprone-exception-escape): the core has made the object, so it has the API.
  TVM_FFI_NO_INLINE void Begin() noexcept { Classes::API().lend(AnyUnsafe::Raw(&value_), true); }

  Any value_;
};

template <typename T>
struct Lender<T, std::enable_if_t<is_declared_class_v<T> || has_references_v<T>>> {
  static constexpr bool enabled = true;

  static Loan Lend(const T& value) {
    if constexpr (is_declared_class_v<T>) {
      return Loan(std::addressof(value));
    } else {
      return Loan(value);
    }
  }
};

}  // namespace details
}  // namespace tvm::ffi

// Lets functions take and return a class that does not derive from Object. It stands outside any
// namespace, before the first use, in every file that has one; reflection::Class registers it.
#define TVM_FFI_DECLARE_CLASS(Type, type_key)     \
  template <>                                     \
  struct tvm::ffi::details::DeclaredClass<Type> { \
    static constexpr const char* key = type_key;  \
    static constexpr bool declared = true;        \
  }

#endif  // TVM_FFI_REFLECTION_DETAILS_CLASS_TRAITS_H_
