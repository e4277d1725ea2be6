// Registers global functions, and the fields, methods and constructors of classes.
//
//   TVM_FFI_STATIC_INIT_BLOCK() {
//     namespace refl = tvm::ffi::reflection;
//     refl::GlobalDef().def("demo.add", Add, refl::arg("a"), refl::arg("b") = 1, "Add them.");
//     refl::ObjectDef<PairObj>()
//         .def(refl::init<int64_t, int64_t>())
//         .def_rw("a", &PairObj::a)
//         .def("sum", &PairObj::Sum, refl::hold_gil());
//   }
//
// Extras follow in any order: a docstring, the traits of traits.h and, for functions, those of
// signature.h. The templates here only fill in records, which details/type_builder.h registers.
#ifndef TVM_FFI_REFLECTION_REGISTRY_H_
#define TVM_FFI_REFLECTION_REGISTRY_H_

#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/creator.h>
#include <tvm/ffi/reflection/details/type_builder.h>
#include <tvm/ffi/reflection/overload_cast.h>
#include <tvm/ffi/reflection/override.h>
#include <tvm/ffi/reflection/signature.h>
#include <tvm/ffi/reflection/traits.h>

#include <exception>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>

namespace tvm::ffi::reflection {

// Registering a name twice is a RuntimeError.
class GlobalDef {
 public:
  template <typename F, typename... Extras>
  GlobalDef& def(const char* name, F&& f, const Extras&... extras) {
    return Add<typename ffi::details::PrototypeFor<F>::FType, false>(
        name, Function::FromTyped(std::forward<F>(f), name), extras...);
  }

  // `f` is anything that Function::FromPacked takes.
  template <typename F, typename... Extras>
  GlobalDef& def_packed(const char* name, F&& f, const Extras&... extras) {
    return Add<void, false>(name, Function::FromPacked(std::forward<F>(f)), extras...);
  }

  // Also takes a pointer to a method, whose object or reference becomes the first parameter.
  template <typename F, typename... Extras>
  GlobalDef& def_method(const char* name, F&& f, const Extras&... extras) {
    using Proto = typename ffi::details::MethodOf<void, std::decay_t<F>>::Proto;
    return Add<typename Proto::FType, true>(
        name, ffi::details::MakeMethod<void>(std::forward<F>(f), name), extras...);
  }

 private:
  template <typename FType, bool kHasSelf, typename... Extras>
  GlobalDef& Add(const char* name, const Function& function, const Extras&... extras) {
    const auto record = ffi::details::MethodRecord::Describe<FType, kHasSelf>(name, 0, extras...);
    const TVMFFIMethodInfo info = record.View(function);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0));
    return *this;
  }
};

// Gives a type attributes from anywhere. Setting one twice is a RuntimeError.
template <typename Cls>
class TypeAttrDef {
 public:
  // A callable becomes a Function; a pointer to a method takes self first.
  template <typename T>
  TypeAttrDef& def(const char* name, T&& value) {
    if constexpr (ffi::details::TraitsOf<std::decay_t<T>>::convert_enabled) {
      return attr(name, std::forward<T>(value));
    } else {
      std::string qualified = ffi::details::JoinText({Cls::_type_key, ".", name});
      return attr(name,
                  ffi::details::MakeMethod<Cls>(std::forward<T>(value), std::move(qualified)));
    }
  }

  template <typename T>
  TypeAttrDef& attr(const char* name, T&& value) {
    ffi::details::SetTypeAttr(Cls::_GetOrAllocRuntimeTypeIndex(), name,
                              Any(std::forward<T>(value)));
    return *this;
  }

  template <typename T, typename Value>
  TypeAttrDef& attr(AttrKey<T> key, Value&& value) {
    return attr(key.name, ffi::details::StoredAttr(
                              ffi::details::ConvertImplicitly<T>(std::forward<Value>(value))));
  }

  // For a key whose value is a NativeFunctionView.
  template <auto Fn, typename T>
  TypeAttrDef& native_fn_attr(AttrKey<T> key) {
    return attr(key, T::template FromNative<Fn>());
  }

  // Lets a host language convert to this type whatever a cast to Ref accepts.
  template <typename Ref>
  TypeAttrDef& def_convert() {
    return attr(type_attr::kConvert, ffi::details::MakeConverter<Ref>());
  }
};

// Describes a class. Its methods and constructors are registered when the ObjectDef is destroyed;
// a name that repeats is overloaded. Without an explicit constructor, a class that has a default
// one gets an automatic constructor over its fields.
//
// Trampoline is the subclass that a host language's subclasses are made as: see override.h.
template <typename Cls, typename Trampoline = Cls>
class TVM_FFI_LOCAL ObjectDef {
  static_assert(std::is_base_of_v<Object, Cls>, "ObjectDef needs a subclass of Object");
  static_assert(std::is_same_v<Cls, Trampoline> ||
                    (std::is_base_of_v<Cls, Trampoline> && std::is_polymorphic_v<Cls>),
                "A trampoline must derive from the class, which must have virtual methods");

 public:
  // The extras are a docstring and `init(false)`.
  template <typename... Extras>
  explicit ObjectDef(const Extras&... extras)
      : builder_(ffi::details::InstancesOf<Cls, Trampoline>::Layout(), Docstring(extras...),
                 (AllowsInit(extras) && ...)) {}
  ObjectDef(const ObjectDef&) = delete;
  ObjectDef& operator=(const ObjectDef&) = delete;
  ~ObjectDef() noexcept(false) {
    if (std::uncaught_exceptions() == exceptions_at_start_) builder_.Finish();
  }

  template <typename T, typename Base, typename... Extras>
  ObjectDef& def_ro(const char* name, T Base::* member, const Extras&... extras) {
    return AddField(name, member, 0, extras...);
  }

  template <typename T, typename Base, typename... Extras>
  ObjectDef& def_rw(const char* name, T Base::* member, const Extras&... extras) {
    static_assert(Cls::_type_mutable, "def_rw needs a class with _type_mutable = true");
    static_assert(!std::is_const_v<T>, "def_rw needs a field that is not const");
    return AddField(name, member, kTVMFFIFieldFlagBitMaskWritable, extras...);
  }

  // `f` is a pointer to a method, or a callable that takes self first.
  template <typename F, typename... Extras>
  ObjectDef& def(const char* name, F&& f, const Extras&... extras) {
    return AddMethod<true>(name, std::forward<F>(f), extras...);
  }

  template <typename F, typename... Extras>
  ObjectDef& def_static(const char* name, F&& f, const Extras&... extras) {
    return AddMethod<false>(name, std::forward<F>(f), extras...);
  }

  template <typename... Args, typename... Extras>
  ObjectDef& def(init<Args...> /*constructor*/, const Extras&... extras) {
    static_assert(std::is_constructible_v<Trampoline, Args...>,
                  "There is no such constructor. An abstract class needs a trampoline, and a "
                  "trampoline needs `using Base::Base;`");
    using Direct = std::conditional_t<std::is_constructible_v<Cls, Args...>, Cls, Trampoline>;
    builder_.AddMethod(ffi::details::MethodRecord::Describe<ObjectRef(Args...), false>(
                           type_attr::kInit, kTVMFFIFieldFlagBitMaskIsStaticMethod, extras...),
                       Constructor<Direct, Args...>(false));
    builder_.AddSubclassInit(Constructor<Trampoline, Args...>(true));
    return *this;
  }

  template <typename T>
  ObjectDef& def_type_attr(const char* name, T&& value) {
    TypeAttrDef<Cls>().def(name, std::forward<T>(value));
    return *this;
  }

  template <typename Ref>
  ObjectDef& def_convert() {
    TypeAttrDef<Cls>().template def_convert<Ref>();
    return *this;
  }

 private:
  template <typename... Extras>
  static std::string Docstring(const Extras&... extras) {
    std::string doc;
    (ffi::details::TakeDocstring(&doc, extras), ...);
    return doc;
  }

  static bool AllowsInit(const init<>& extra) { return extra.included(); }
  template <typename Extra>
  static bool AllowsInit(const Extra& /*extra*/) {
    return true;
  }

  template <typename T, typename Base, typename... Extras>
  ObjectDef& AddField(const char* name, T Base::* member, int64_t flags, const Extras&... extras) {
    static_assert(!std::is_function_v<T>, "This is a method; register it with def");
    constexpr ffi::details::FieldLayout kLayout = ffi::details::LayoutOf<std::remove_cv_t<T>>();
    FieldInfoBuilder info = ffi::details::TypeBuilder::StartField(
        name, kLayout, ffi::details::FieldOffset<Cls>(member), flags);
    (ffi::details::ApplyTrait(&info, extras), ...);
    builder_.AddField(&info, kLayout, Docstring(extras...));
    return *this;
  }

  template <bool kHasSelf, typename F, typename... Extras>
  ObjectDef& AddMethod(const char* name, F&& f, const Extras&... extras) {
    using Proto = typename ffi::details::MethodOf<Cls, std::decay_t<F>>::Proto;
    builder_.AddMethod(
        ffi::details::MethodRecord::Describe<typename Proto::FType, kHasSelf>(
            name, kHasSelf ? 0 : int64_t{kTVMFFIFieldFlagBitMaskIsStaticMethod}, extras...),
        {ffi::details::MakeMethod<Cls>(std::forward<F>(f), builder_.Qualify(name)), Proto()});
    return *this;
  }

  template <typename T, typename... Args>
  ffi::details::Overload Constructor(bool sized) const {
    using Obj = ffi::details::ConstructorObj<T, Args...>;
    return {Function(make_object<Obj>(builder_.Qualify(type_attr::kInit), sized)),
            ffi::details::Prototype<ObjectRef, Args...>()};
  }

  ffi::details::TypeBuilder builder_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_REGISTRY_H_
