// A Python iterator as the result of a method, of a Class or an ObjectDef:
//
//   .def("__iter__", [](Scene& scene) { return refl::iterate(scene.begin(), scene.end()); })
//
// It is a view of self, and so is each item that is a reference to an object of a declared class.
#ifndef TVM_FFI_REFLECTION_ITERATOR_H_
#define TVM_FFI_REFLECTION_ITERATOR_H_

#include <tvm/ffi/reflection/details/class_traits.h>

#include <iterator>
#include <memory>

namespace tvm::ffi {
namespace details {

struct Stepper {
  // 0 with the next item, 1 at the end, or -1 with an error raised.
  int (*step)(Stepper* self, TVMFFIAny* out);
};

}  // namespace details
}  // namespace tvm::ffi

TVM_FFI_DECLARE_CLASS(tvm::ffi::details::Stepper, "ffi.Iterator");

namespace tvm::ffi {
namespace details {

// F is bool(TVMFFIAny* out), and is not called again once it has said false.
template <typename F>
struct TVM_FFI_LOCAL StepperOf : Stepper {
  explicit StepperOf(F f) : Stepper{Step}, next(std::move(f)) {}

  static int Step(Stepper* base, TVMFFIAny* out) {
    TVM_FFI_SAFE_CALL_BEGIN();
    auto* self = static_cast<StepperOf*>(base);
    self->has_ended = self->has_ended || !self->next(out);
    if (self->has_ended) return 1;
    TVM_FFI_SAFE_CALL_END();
  }

  F next;
  bool has_ended = false;
};

// What an item of type R converts as.
template <typename R>
using ItemOf =
    RemoveCVRef<std::conditional_t<std::is_pointer_v<RemoveCVRef<R>>, R, typename AsView<R>::Type>>;

}  // namespace details

namespace reflection {

template <typename Item>
class Iterator {
 public:
  template <typename F>
  explicit Iterator(std::in_place_t /*tag*/, F next)
      : instance_(
            ffi::details::BlankInstance(ffi::details::InfoOf<ffi::details::Stepper>::Get(), 0, 0)) {
    using Steps = ffi::details::StepperOf<F>;
    ffi::details::Holding holding = ffi::details::Hold(std::make_unique<Steps>(std::move(next)));
    holding.tenure = ffi::details::Tenure::kLoose;
    holding.pointer = static_cast<ffi::details::Stepper*>(static_cast<Steps*>(holding.held));
    Complete(instance_, holding);
  }

 private:
  ObjectRef instance_;

  friend struct TypeTraits<Iterator>;
};

// The items from `first` up to `last`.
template <typename First, typename Last>
auto iterate(First first, Last last) {
  using Given = decltype(*first);
  using Item =
      ffi::details::ItemOf<std::conditional_t<std::is_lvalue_reference_v<Given>,
                                              const std::remove_reference_t<Given>&, Given>>;
  // Stepping waits for the next request, as the item may lie in the iterator.
  return Iterator<Item>(std::in_place, [first, last, has_begun = false](TVMFFIAny* out) mutable {
    if (std::exchange(has_begun, true)) ++first;
    if (first == last) return false;
    ffi::details::TraitsOf<Item>::MoveToAny(Item(*first), out);
    return true;
  });
}

// What `next()` gives, until that is a null pointer or an empty optional.
template <typename F>
auto generate(F next) {
  using Item =
      ffi::details::ItemOf<std::conditional_t<std::is_pointer_v<decltype(next())>,
                                              decltype(*next()), decltype(std::move(*next()))>>;
  return Iterator<Item>(std::in_place, [next = std::move(next)](TVMFFIAny* out) mutable {
    auto item = next();
    if (!item) return false;
    if constexpr (std::is_pointer_v<decltype(item)>) {
      ffi::details::TraitsOf<Item>::MoveToAny(Item(*item), out);
    } else {
      ffi::details::TraitsOf<Item>::MoveToAny(*std::move(item), out);
    }
    return true;
  });
}

}  // namespace reflection

template <typename Item>
struct TypeTraits<reflection::Iterator<Item>> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;

  static void MoveToAny(reflection::Iterator<Item> iterator, TVMFFIAny* out) {
    TypeTraits<ObjectRef>::MoveToAny(std::move(iterator.instance_), out);
  }
  static std::string TypeStr() {
    return details::JoinText({"Iterator<", details::Type2Str<Item>::v(), ">"});
  }
  static std::string TypeSchema() {
    return details::MakeSchema("ffi.Iterator", {details::TypeSchema<Item>::v});
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_REFLECTION_ITERATOR_H_
