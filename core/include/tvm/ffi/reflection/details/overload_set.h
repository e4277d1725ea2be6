// One Function that stands for several of the same name.
//
// Each candidate is an ordinary typed Function with a table that says what its parameters accept.
// The set asks the tables, in order, and calls the first that fits; so an error that the callee
// raises is never taken for a mismatch. A name with a single candidate needs no set at all.
#ifndef TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_
#define TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_

#include <tvm/ffi/function.h>

#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

// Agrees with Parameter, which also lets a raw pointer point into a stored string.
template <typename T>
TVM_FFI_LOCAL bool ParameterAccepts([[maybe_unused]] const TVMFFIAny* value) {
  if constexpr (is_holder_v<T>) {
    return true;
  } else {
    return (std::is_same_v<T, const char*> && IsStoredString(value->type_index)) ||
           (std::is_same_v<T, TVMFFIByteArray*> && IsStoredBytes(value->type_index)) ||
           TypeTraits<T>::TryCastFromAnyView(value).has_value();
  }
}

struct TVM_FFI_LOCAL ParameterTest {
  bool (*accepts)(const TVMFFIAny*);
  Mismatch (*describe)(const TVMFFIAny*);
};

template <typename... T>
struct TVM_FFI_LOCAL ParameterTests {
  // One more than there are parameters, since an array cannot be empty.
  static constexpr ParameterTest table[] = {{ParameterAccepts<T>, DescribeMismatch<T>}..., {}};
};

struct TVM_FFI_LOCAL Overload {
  template <typename R, typename... A>
  Overload(Function callee, Prototype<R, A...> /*prototype*/)
      : function(std::move(callee)),
        tests(ParameterTests<RemoveCVRef<A>...>::table),
        arity(sizeof...(A)),
        signature(Prototype<R, A...>::Sig) {}

  Function function;
  const ParameterTest* tests;
  int32_t arity;
  TextMaker signature;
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
    for (const Overload& overload : self->overloads_) {
      if (overload.arity != checked || FirstMisfit(overload, args) != checked) continue;
      const FunctionObj* callee = overload.function.get();
      return callee->safe_call(HeaderOf(callee), args, count, result);
    }
    self->ThrowNoMatch(args, checked);
    TVM_FFI_SAFE_CALL_END();
  }

  static int32_t FirstMisfit(const Overload& overload, const TVMFFIAny* args) {
    int32_t index = 0;
    while (index < overload.arity && Fits(overload.tests[index], args[index])) ++index;
    return index;
  }

  static bool Fits(const ParameterTest& test, TVMFFIAny value) {
    // A parameter that accepts a moved object takes it, so the test gets a reference of its own.
    ObjectPtr<Object> spare;
    if (value.type_index == kTVMFFIObjectRValueRef) {
      spare = *static_cast<const ObjectPtr<Object>*>(value.v_ptr);
      value.v_ptr = &spare;
    }
    try {
      return test.accepts(&value);
    } catch (const Error&) {
      return false;  // Text that is not a dtype or a device.
    }
  }

  [[noreturn]] TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void ThrowNoMatch(const TVMFFIAny* args,
                                                                     int32_t count) const {
    std::string reasons;
    for (size_t i = 0; i < overloads_.size(); ++i) {
      const Error why = Explain(overloads_[i], args, count);
      reasons += JoinText({"\nOverload #", std::to_string(i), ": ", why.what()});
    }
    throw WithMisfit(
        ErrorOfKind("TypeError", {"No matching overload found when calling: `", name_, "` with ",
                                  std::to_string(count), " arguments:", reasons}),
        {"overloads", args, 0, "", ""});
  }

  Error Explain(const Overload& overload, const TVMFFIAny* args, int32_t count) const {
    const Callee callee{name_.c_str(), overload.signature};
    if (overload.arity != count) return ArgumentCountError(callee, overload.arity, count);
    const int32_t index = FirstMisfit(overload, args);
    // Another thread has changed a List or Dict argument since it was refused.
    if (index == count) return ErrorOfKind("TypeError", {"An argument changed during the call"});
    return ArgumentError(callee, index, overload.tests[index].describe(args + index));
  }

  std::vector<Overload> overloads_;
  std::string name_;
  int32_t unchecked_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_
