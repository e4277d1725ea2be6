// One Function that stands for several of the same name.
//
// Each candidate is an ordinary typed Function whose shape says what its parameters accept.
// The set asks the shapes, and calls the first of those that convert the fewest arguments; so an
// error that the callee raises is never taken for a mismatch. A name with a single candidate needs
// no set at all.
//
// A host that has filled in keywords or defaults did so for particular overloads, and no other may
// get those arguments. It then appends a *selector*: the KWARGS marker, the mask of the overloads
// that are allowed, and the mask of their rivals, for which it has other arguments ready. The call
// is refused if a rival fits better. Metadata with "__ffi_selectable__" says that this is
// understood.
#ifndef TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_
#define TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_

#include <tvm/ffi/reflection/details/member_shape.h>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

// `place` is 0 for the result, and 1 for the first parameter.
TVM_FFI_COLD_FUNC std::string AskAbout(const MemberShape& shape, int32_t place,
                                       const TypeQuestion& question) {
  struct Answer {
    ~Answer() { std::free(text); }
    char* text;
  };
  const Answer answer{shape.reader->ask(shape.types[place], &question)};
  if (answer.text == nullptr) throw std::bad_alloc();
  return JoinText({answer.text});
}

struct TVM_FFI_LOCAL Overload {
  Function function;
  const MemberShape* shape;
  const char* callee;  // as in BoundCall
};

class TVM_FFI_LOCAL OverloadSet : public FunctionObj {
 public:
  // The last `unchecked` arguments of a call are passed on without being matched to a parameter.
  static Function Combine(std::vector<Overload> overloads, std::string name, int32_t unchecked) {
    if (overloads.size() == 1) return overloads[0].function;
    return Function(make_object<OverloadSet>(std::move(overloads), std::move(name), unchecked));
  }

  OverloadSet(std::vector<Overload> overloads, std::string name, int32_t unchecked)
      : FunctionObj(Enter),
        overloads_(std::move(overloads)),
        name_(std::move(name)),
        unchecked_(unchecked) {}

 private:
  static constexpr int32_t kSelectorSize = 3;

  // A bit for each overload. Those beyond the 63rd are in a mask only if it is negative.
  struct Selector {
    static bool Has(int64_t mask, size_t index) { return (mask >> (index < 63 ? index : 63)) & 1; }
    int64_t allowed = -1;
    int64_t rivals = 0;
  };

  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    const auto* self = static_cast<OverloadSet*>(static_cast<Object*>(handle));
    const int32_t checked = count - self->unchecked_;
    if (checked >= kSelectorSize && args[checked - kSelectorSize].type_index == kTVMFFIObject &&
        IsSelector(args + checked - kSelectorSize)) {
      return self->CallSelected(args, count, result);
    }
    int32_t fewest = INT32_MAX;
    const FunctionObj* best = self->Best(args, checked, -1, &fewest);
    if (best != nullptr) return best->safe_call(HeaderOf(best), args, count, result);
    self->ThrowNoMatch(args, checked, Selector());
    TVM_FFI_SAFE_CALL_END();
  }

  // The first overload in `mask` of those that convert the fewest arguments, if under `fewest`.
  TVM_FFI_INLINE const FunctionObj* Best(const TVMFFIAny* args, int32_t count, int64_t mask,
                                         int32_t* fewest) const {
    const FunctionObj* best = nullptr;
    for (size_t i = 0; i < overloads_.size() && *fewest > 0; ++i) {
      const Overload& overload = overloads_[i];
      int32_t conversions = 0;
      if (overload.shape->arity == count && Selector::Has(mask, i) &&
          FirstMisfit(overload, args, &conversions) == count && conversions < *fewest) {
        best = overload.function.get();
        *fewest = conversions;
      }
    }
    return best;
  }

  TVM_FFI_NO_INLINE static bool IsSelector(const TVMFFIAny* three) {
    if (three[1].type_index != kTVMFFIInt || three[2].type_index != kTVMFFIInt) return false;
    TVMFFIAny marker = CallCoreIfItCan("ffi.GetKwargsObject", nullptr, 0);
    return AnyUnsafe::MoveTVMFFIAnyToAny(&marker).as<Object>() == three[0].v_ptr;
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE int CallSelected(const TVMFFIAny* args, int32_t count,
                                                       TVMFFIAny* result) const {
    const int32_t checked = count - unchecked_ - kSelectorSize;
    const Selector selector{args[checked + 1].v_int64, args[checked + 2].v_int64};
    int32_t fewest = INT32_MAX;
    const FunctionObj* best = Best(args, checked, selector.allowed, &fewest);
    if (best == nullptr || Best(args, checked, selector.rivals, &fewest) != nullptr) {
      ThrowNoMatch(args, checked, selector);
    }
    if (unchecked_ == 0) return best->safe_call(HeaderOf(best), args, checked, result);
    std::vector<TVMFFIAny> passed(args, args + checked + unchecked_);
    for (int32_t i = checked; i < checked + unchecked_; ++i) passed[i] = args[i + kSelectorSize];
    return best->safe_call(HeaderOf(best), passed.data(), checked + unchecked_, result);
  }

  static int32_t FirstMisfit(const Overload& overload, const TVMFFIAny* args,
                             int32_t* conversions) {
    for (int32_t index = 0; index < overload.shape->arity; ++index) {
      const Fit fit = Test(*overload.shape, index, args[index]);
      if (fit == Fit::kRefused) return index;
      *conversions += static_cast<int32_t>(fit == Fit::kConverted);
    }
    return overload.shape->arity;
  }

  static Fit Test(const MemberShape& shape, int32_t index, TVMFFIAny value) {
    // A parameter that accepts a moved object takes it, so the test gets a reference of its own.
    ObjectPtr<Object> spare;
    if (value.type_index == kTVMFFIObjectRValueRef) {
      spare = *static_cast<const ObjectPtr<Object>*>(value.v_ptr);
      value.v_ptr = &spare;
    }
    return shape.reader->test(shape.types[index + 1], &value);
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void ThrowNoMatch(const TVMFFIAny* args,
                                                                     int32_t count,
                                                                     Selector selector) const {
    std::string reasons;
    for (size_t i = 0; i < overloads_.size(); ++i) {
      const std::string reason = Selector::Has(selector.allowed, i)
                                     ? Explain(overloads_[i], args, count)
                                     : std::string("It has other keywords or defaults");
      reasons += JoinText({"\nOverload #", std::to_string(i), ": ", reason});
    }
    throw WithMisfit(
        ErrorOfKind("TypeError", {"No matching overload found when calling: `", name_, "` with ",
                                  std::to_string(count), " arguments:", reasons}),
        {"overloads", name_.c_str(), args, 0, "", ""});
  }

  static std::string Explain(const Overload& overload, const TVMFFIAny* args, int32_t count) {
    const int32_t arity = overload.shape->arity;
    if (arity != count)
      return ArgumentCountError({overload.callee, nullptr}, arity, count).message();
    int32_t conversions = 0;
    const int32_t index = FirstMisfit(overload, args, &conversions);
    // Another thread has changed a List or Dict argument since it was refused.
    if (index == count) return "An argument changed during the call";
    return AskAbout(*overload.shape, index + 1,
                    {TypeQuestion::kRefusal, index, overload.callee, args + index});
  }

  std::vector<Overload> overloads_;
  std::string name_;
  int32_t unchecked_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_
