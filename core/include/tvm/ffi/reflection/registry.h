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
// signature.h and policy.h. The templates here only fill in records, which details/type_builder.h
// registers.
#ifndef TVM_FFI_REFLECTION_REGISTRY_H_
#define TVM_FFI_REFLECTION_REGISTRY_H_

#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/creator.h>
#include <tvm/ffi/reflection/details/global_builder.h>
#include <tvm/ffi/reflection/details/member_def.h>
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

// A name that one GlobalDef repeats is overloaded. Otherwise, registering it twice is a
// RuntimeError.
class TVM_FFI_LOCAL GlobalDef {
 public:
  GlobalDef() : globals_(ffi::details::kLibraryGil) {}
  // For every function that does not say `release_gil()`.
  explicit GlobalDef(hold_gil /*extra*/) : globals_(ffi::details::Gil::kHeld) {}

  template <typename F, typename... Extras>
  GlobalDef& def(const char* name, F&& f, const Extras&... extras) {
    return Add<ffi::details::Role::kStaticMethod>(name, std::forward<F>(f), extras...);
  }

  // `f` is anything that Function::FromPacked takes.
  template <typename F, typename... Extras>
  GlobalDef& def_packed(const char* name, F&& f, const Extras&... extras) {
    globals_.AddPacked(name, Function::FromPacked(std::forward<F>(f)), extras...);
    return *this;
  }

  // Also takes a pointer to a method, whose object or reference becomes the first parameter.
  template <typename F, typename... Extras>
  GlobalDef& def_method(const char* name, F&& f, const Extras&... extras) {
    return Add<ffi::details::Role::kMethod>(name, std::forward<F>(f), extras...);
  }

  // A function without parameters, which a module shows as its value.
  template <typename T, typename... Extras>
  GlobalDef& def_constant(const char* name, T value, const Extras&... extras) {
    return Add<ffi::details::Role::kConstant, view_of_static>(
        name, ffi::details::ConstantReader<T>{std::move(value)}, extras...);
  }

 private:
  template <ffi::details::Role kRole, typename Default = void, typename F, typename... Extras>
  TVM_FFI_INLINE GlobalDef& Add(const char* name, F&& f, const Extras&... extras) {
    ffi::details::AddCallable<ffi::details::OwnEntry, kRole, void, Default>(
        globals_, name, std::forward<F>(f), extras...);
    return *this;
  }

  ffi::details::GlobalBuilder globals_;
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
// details/member_def.h has the members that are not fields.
//
// Trampoline is the subclass that a host language's subclasses are made as: see override.h.
template <typename Cls, typename Trampoline = Cls>
class TVM_FFI_LOCAL ObjectDef
    : public ffi::details::MemberDef<ObjectDef<Cls, Trampoline>, Cls, Trampoline,
                                     ffi::details::ObjectKit<Cls, Trampoline>> {
  static_assert(std::is_base_of_v<Object, Cls>, "ObjectDef needs a subclass of Object");

 public:
  // The extras are a docstring, `init(false)`, and `hold_gil()` for every method.
  template <typename... Extras>
  explicit ObjectDef(const Extras&... extras)
      : ObjectDef::MemberDef(ffi::details::ObjectKit<Cls, Trampoline>::Layout(),
                             ffi::details::Docstring(extras...), (AllowsInit(extras) && ...),
                             ffi::details::GilOf<Extras...>(ffi::details::kLibraryGil)) {}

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
    this->builder_.AddField(&info, kLayout, ffi::details::Docstring(extras...));
    return *this;
  }
};

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_REGISTRY_H_
