// One Function that stands for several of the same name.
//
// Each candidate is an ordinary typed Function whose shape says what its parameters accept.
// The set asks the shapes, and calls the first of those that convert the fewest arguments; so an
// error that the callee raises is never taken for a mismatch. A name with a single candidate needs
// no set at all.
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
  static int Enter(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    TVM_FFI_SAFE_CALL_BEGIN();
    const auto* self = static_cast<OverloadSet*>(static_cast<Object*>(handle));
    const int32_t checked = count - self->unchecked_;
    const FunctionObj* best = nullptr;
    int32_t fewest = INT32_MAX;
    for (const Overload& overload : self->overloads_) {
      int32_t conversions = 0;
      if (overload.shape->arity == checked &&
          FirstMisfit(overload, args, &conversions) == checked && conversions < fewest) {
        best = overload.function.get();
        fewest = conversions;
        if (fewest == 0) break;
      }
    }
    if (best != nullptr) return best->safe_call(HeaderOf(best), args, count, result);
    self->ThrowNoMatch(args, checked);
    TVM_FFI_SAFE_CALL_END();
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
                                                                     int32_t count) const {
    std::string reasons;
    for (size_t i = 0; i < overloads_.size(); ++i) {
      reasons +=
          JoinText({"\nOverload #", std::to_string(i), ": ", Explain(overloads_[i], args, count)});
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
