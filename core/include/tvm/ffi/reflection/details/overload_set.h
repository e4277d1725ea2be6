// One Function that stands for several of the same name.
//
// Each candidate is an ordinary typed Function with a table that says what its parameters accept.
// The set asks the tables, and calls the first of those that convert the fewest arguments; so an
// error that the callee raises is never taken for a mismatch. A name with a single candidate needs
// no set at all.
#ifndef TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_
#define TVM_FFI_REFLECTION_DETAILS_OVERLOAD_SET_H_

#include <tvm/ffi/function.h>

#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

enum class Fit : uint8_t { kExact, kConverted, kRefused };

template <typename T, typename = void>
inline constexpr bool has_accepts_v = false;
template <typename T>
inline constexpr bool has_accepts_v<T, std::void_t<decltype(&TypeTraits<T>::Accepts)>> = true;

// Agrees with Parameter, which also lets a raw pointer point into a stored string. A type that has
// no stored form of its own counts as exact.
template <typename T>
TVM_FFI_LOCAL Fit ParameterFit([[maybe_unused]] const TVMFFIAny* value) {
  if constexpr (is_holder_v<T>) {
    return Fit::kConverted;
  } else if constexpr (has_accepts_v<T>) {
    return TypeTraits<T>::Accepts(value) ? Fit::kExact : Fit::kRefused;
  } else if constexpr (storage_enabled_v<T> && has_strict_check_v<T>) {
    if (TypeTraits<T>::CheckAnyStrict(value)) return Fit::kExact;
    if (!TypeTraits<T>::TryCastFromAnyView(value).has_value()) return Fit::kRefused;
    return IsBorrowedForm(value->type_index) ? Fit::kExact : Fit::kConverted;
  } else {
    const bool fits = (std::is_same_v<T, const char*> && IsStoredString(value->type_index)) ||
                      (std::is_same_v<T, TVMFFIByteArray*> && IsStoredBytes(value->type_index)) ||
                      TypeTraits<T>::TryCastFromAnyView(value).has_value();
    return fits ? Fit::kExact : Fit::kRefused;
  }
}

struct TVM_FFI_LOCAL ParameterTest {
  Fit (*fit)(const TVMFFIAny*);
  Mismatch (*describe)(const TVMFFIAny*);
};

template <typename... T>
struct TVM_FFI_LOCAL ParameterTests {
  // One more than there are parameters, since an array cannot be empty.
  static constexpr ParameterTest table[] = {{ParameterFit<T>, DescribeMismatch<T>}..., {}};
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
    const FunctionObj* best = nullptr;
    int32_t fewest = INT32_MAX;
    for (const Overload& overload : self->overloads_) {
      int32_t conversions = 0;
      if (overload.arity == checked && FirstMisfit(overload, args, &conversions) == checked &&
          conversions < fewest) {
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
    for (int32_t index = 0; index < overload.arity; ++index) {
      const Fit fit = Test(overload.tests[index], args[index]);
      if (fit == Fit::kRefused) return index;
      *conversions += static_cast<int32_t>(fit == Fit::kConverted);
    }
    return overload.arity;
  }

  static Fit Test(const ParameterTest& test, TVMFFIAny value) {
    // A parameter that accepts a moved object takes it, so the test gets a reference of its own.
    ObjectPtr<Object> spare;
    if (value.type_index == kTVMFFIObjectRValueRef) {
      spare = *static_cast<const ObjectPtr<Object>*>(value.v_ptr);
      value.v_ptr = &spare;
    }
    try {
      return test.fit(&value);
    } catch (const Error&) {
      return Fit::kRefused;  // Text that is not a dtype or a device.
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
        {"overloads", name_.c_str(), args, 0, "", ""});
  }

  Error Explain(const Overload& overload, const TVMFFIAny* args, int32_t count) const {
    const Callee callee{name_.c_str(), overload.signature};
    if (overload.arity != count) return ArgumentCountError(callee, overload.arity, count);
    int32_t conversions = 0;
    const int32_t index = FirstMisfit(overload, args, &conversions);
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
