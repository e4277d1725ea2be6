// The ways to make an object of a class: blank, copied, or by one of its constructors.
//
// A host language derives from a C++ class by asking for a larger object. Each way therefore takes
// a `size`, the least number of bytes from the header on; those past the C++ object are zero. These
// type attributes offer them, and make the trampoline if there is one:
//
//   __ffi_subclass_size__   the first free offset from the header
//   __ffi_subclass_init__   (a constructor's arguments..., size)
//   __ffi_subclass_new__    (size)
//   __ffi_subclass_copy__   (self, size)
//   __ffi_overridable__     true if there is a trampoline
//   __ffi_final__           true if the class can have no subtypes
//   __ffi_abstract__        () -> the names of the trampoline's pure methods, a line each
#ifndef TVM_FFI_REFLECTION_DETAILS_INSTANCE_H_
#define TVM_FFI_REFLECTION_DETAILS_INSTANCE_H_

#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/details/member_maker.h>
#include <tvm/ffi/reflection/override.h>

#include <string>
#include <type_traits>
#include <utility>

namespace tvm::ffi::details {

// The type attributes of a class whose fields are not all of its state.
namespace state_attr {
inline constexpr const char* kIsOwn = "__ffi_own_state__";  // true
inline constexpr const char* kClone = "__ffi_clone__";      // (self) -> object
inline constexpr const char* kGet = "__ffi_state__";        // (self) -> state
inline constexpr const char* kRestore = "__ffi_restore__";  // (state) -> object
// Where there is a trampoline, these make that.
inline constexpr const char* kSubclassClone = "__ffi_subclass_clone__";
inline constexpr const char* kSubclassRestore = "__ffi_subclass_restore__";
}  // namespace state_attr

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowBadFactory(const char* key, std::string_view made) {
  throw ErrorOfKind("TypeError", {"A factory of `", key, "` returned `", made, "`"});
}

[[noreturn]] TVM_FFI_COLD_FUNC void ThrowNotForSubclass(const char* key) {
  throw ErrorOfKind("TypeError",
                    {"This factory of `", key, "` cannot make a subclass: it must return ",
                     "the trampoline, or a value that one can be constructed from"});
}

template <typename T, typename... Args>
TVM_FFI_INLINE ObjectRef MakeSized(size_t size, Args&&... args) {
  return ObjectRef(TVM_FFI_PREDICT_TRUE(size == 0)
                       ? make_object<T>(std::forward<Args>(args)...)
                       : make_object_with_zeroed_tail<T>(size, std::forward<Args>(args)...));
}

// What registration needs to know of a class. The functions are null where the class lacks them.
struct ClassLayout {
  int32_t type_index, type_depth, total_size, subclass_size;
  TVMFFISEqHashKind structural_kind;
  bool is_final, is_mutable;
  const PureMethod* const* pure_methods;  // null unless there is a trampoline
  TVMFFIObjectCreator creator;
  ObjectRef (*make_blank)(size_t size);
  ObjectRef (*make_copy)(const Object* source, size_t size);
};

class TVM_FFI_LOCAL TypeBuilder;

template <typename Cls, typename Trampoline>
class TVM_FFI_LOCAL ObjectKit {
 public:
  using Builder = TypeBuilder;
  using Style = OwnEntry;
  template <typename... Args>
  static constexpr bool can_construct = std::is_constructible_v<Trampoline, Args...>;

  // Made is the class or its trampoline.
  template <typename Made>
  struct Construct {
    template <typename... Args>
    TVM_FFI_INLINE ObjectRef operator()(size_t size, Args&&... args) const {
      return MakeSized<Made>(size, std::forward<Args>(args)...);
    }
  };

  // `f` returns a reference or an ObjectPtr. A subclass that needs more than that gets a copy.
  template <typename Made, typename F>
  struct Factory {
    template <typename... Args>
    ObjectRef operator()(size_t size, Args&&... args) {
      auto made = f(std::forward<Args>(args)...);
      using Declared = std::remove_cv_t<std::remove_pointer_t<decltype(made.get())>>;
      using Got = std::conditional_t<std::is_base_of_v<Cls, Declared>, Declared, Cls>;
      const Object* object = made.get();
      if (object == nullptr || !object->IsInstance<Cls>()) {
        ThrowBadFactory(Cls::_type_key, AnyView(object).GetTypeKey());
      }
      if (std::is_base_of_v<Made, Got> && size == 0) return ObjectRef(std::move(made));
      if constexpr (std::is_constructible_v<Made, const Got&>) {
        if (object->type_index() == Cls::RuntimeTypeIndex()) {
          return MakeSized<Made>(size, *static_cast<const Got*>(object));
        }
      }
      ThrowNotForSubclass(Cls::_type_key);
    }

    F f;
  };

  static ObjectRef Copy(const Cls* source) { return MakeCopy(source, 0); }

  static ClassLayout Layout() {
    ClassLayout layout{};
    layout.type_index = Cls::_GetOrAllocRuntimeTypeIndex();
    layout.type_depth = Cls::_type_depth;
    layout.total_size = sizeof(Cls);
    layout.subclass_size = static_cast<int32_t>(sizeof(Trampoline) - HeaderOffset<Trampoline>());
    layout.structural_kind = Cls::_type_s_eq_hash_kind;
    layout.is_final = Cls::_type_final;
    layout.is_mutable = Cls::_type_mutable;
    if constexpr (!std::is_same_v<Cls, Trampoline>)
      layout.pure_methods = &PureMethods<Trampoline>::first;
    if constexpr (std::is_default_constructible_v<Trampoline> ||
                  std::is_constructible_v<Trampoline, UnsafeInit>) {
      layout.creator = Create;
      layout.make_blank = MakeBlank;
    }
    if constexpr (std::is_copy_constructible_v<Trampoline>) layout.make_copy = MakeCopy;
    return layout;
  }

 private:
  // Always the trampoline: unpickling may give a blank object to a Python subclass.
  static ObjectRef MakeBlank(size_t size) {
    if constexpr (std::is_default_constructible_v<Trampoline>) {
      return MakeSized<Trampoline>(size);
    } else {
      return MakeSized<Trampoline>(size, UnsafeInit{});
    }
  }

  static int Create(TVMFFIObjectHandle* out) {
    TVM_FFI_SAFE_CALL_BEGIN();
    *out = ObjectUnsafe::MoveObjectRefToTVMFFIObjectPtr(MakeBlank(0));
    TVM_FFI_SAFE_CALL_END();
  }

  static ObjectRef MakeCopy(const Object* source, size_t size) {
    const auto* original = static_cast<const Cls*>(source);
    if constexpr (!std::is_same_v<Cls, Trampoline>) {
      if (const auto* overridable = dynamic_cast<const Trampoline*>(original)) {
        return MakeSized<Trampoline>(size, *overridable);
      }
    }
    if constexpr (std::is_copy_constructible_v<Cls>) {
      return MakeSized<Cls>(size, *original);
    } else {
      throw ErrorOfKind("TypeError", {"Cannot copy a C++ subclass of `", Cls::_type_key, "`"});
    }
  }
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_INSTANCE_H_
