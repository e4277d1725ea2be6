// Declared kernels. The extras of an export state its dtypes, shapes and outputs:
//
//   TVM_FFI_EXPORT_KERNEL(rms_norm, RmsNorm, dtypes<float, float16>(), arg("x").shape("n d"),
//                         arg("w").shape("d"), out("y").shape("n d"), arg("eps") = 1e-6);
//
// The templates here only read the parameters' types. They fill in a KernelPlan when the library
// loads, and the plan checks each call and chooses the instantiation.
#ifndef TVM_FFI_KERNEL_H_
#define TVM_FFI_KERNEL_H_

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/details/half.h>
#include <tvm/ffi/details/kernel_checklist.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include <memory>

namespace tvm::ffi::reflection {

// Names a tensor that the kernel fills. Python's callers may leave it to be allocated.
struct out {
  constexpr explicit out(const char* parameter) : name(parameter) {}
  constexpr out shape(const char* text) const { return {name, text}; }

  const char* name;
  const char* dims = nullptr;

 private:
  constexpr out(const char* parameter, const char* text) : name(parameter), dims(text) {}
};

// The types for which TVM_FFI_EXPORT_KERNEL instantiates its template.
template <typename... T>
struct dtypes {
  static_assert(sizeof...(T) != 0, "dtypes<> needs at least one type");
};

}  // namespace tvm::ffi::reflection

namespace tvm::ffi::details {

template <typename... T>
inline constexpr bool declares_kernel_v<reflection::dtypes<T...>> = true;
template <>
inline constexpr bool declares_kernel_v<reflection::out> = true;

// Only ever named in decltype.
template <typename... T, typename... Rest>
reflection::dtypes<T...> DTypesAmong(const reflection::dtypes<T...>&, const Rest&...);

// What a parameter's type tells the plan.
template <typename T>
struct KernelParameter {
  static constexpr auto kRole = std::is_integral_v<T> ? KernelPlan::kInteger : KernelPlan::kOther;
  static constexpr int32_t kRank = kAnyRank;
  static constexpr bool kWritable = false;
  static constexpr DLDataType DType() { return {}; }
};
template <typename T, int Rank, typename... Constraints>
struct KernelParameter<TensorOf<T, Rank, Constraints...>> {
  static constexpr auto kRole = KernelPlan::kInput;
  static constexpr int32_t kRank = Rank;
  static constexpr bool kWritable = !std::is_const_v<T>;
  static constexpr DLDataType DType() { return ElementType<std::remove_cv_t<T>>(); }
};
template <typename T, int Rank, typename... Constraints>
struct KernelParameter<Optional<TensorOf<T, Rank, Constraints...>>>
    : KernelParameter<TensorOf<T, Rank, Constraints...>> {
  static constexpr auto kRole = KernelPlan::kOptionalInput;
};
template <typename T, int Rank, typename... Constraints>
struct KernelParameter<std::optional<TensorOf<T, Rank, Constraints...>>>
    : KernelParameter<Optional<TensorOf<T, Rank, Constraints...>>> {};

template <typename F, size_t I>
using ParameterOf =
    KernelParameter<RemoveCVRef<std::tuple_element_t<I, typename PrototypeFor<F>::ArgType>>>;

// What an extra tells the plan: nothing, if `name` is null.
struct KernelExtra {
  KernelExtra(const reflection::out& extra) : name(extra.name), dims(extra.dims), is_output(true) {}
  template <typename Arg>
  KernelExtra(const reflection::Shaped<Arg>& extra) : name(extra.named.name), dims(extra.dims) {}
  template <typename Other>
  KernelExtra(const Other& extra) : name(NamedParameter(extra).name) {}

  const char* name;
  const char* dims = nullptr;
  bool is_output = false;
};

// The extra as DescribeSignature knows it. An output has no default, wherever it stands.
inline OutputName Undeclared(const reflection::out& extra) { return {extra.name}; }
template <typename Arg>
const Arg& Undeclared(const reflection::Shaped<Arg>& extra) {
  return extra.named;
}
template <typename Other>
const Other& Undeclared(const Other& extra) {
  return extra;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the expression.
}

// `F...` are the types of the instantiations, of which an ordinary function has one.
template <typename First, typename... F>
struct KernelVariants {
  using Proto = PrototypeFor<First>;

  template <size_t I, typename Extra>
  static constexpr void CheckExtra() {
    using Type = ParameterOf<First, I>;
    if constexpr (std::is_same_v<Extra, reflection::out>) {
      static_assert(Type::kRole == KernelPlan::kInput && Type::kWritable,
                    "The parameter of an out() must be a TensorOf<T> whose T is not const");
      static_assert(std::is_void_v<typename Proto::RetType>,
                    "A kernel with an out() must return void");
    } else if constexpr (declares_kernel_v<Extra>) {
      static_assert(Type::kRole < KernelPlan::kInteger,
                    "The parameter of a shape() must be a TensorOf, or an Optional of one");
    }
  }

  // Adds parameter I and those after it, for the extras that name one.
  template <size_t I, typename Extra, typename... Rest>
  TVM_FFI_COLD_CODE static void Add([[maybe_unused]] KernelPlan* plan, const Extra& extra,
                                    const Rest&... rest) {
    constexpr bool kNames = is_arg_v<RemoveCVRef<decltype(Undeclared(extra))>>;
    if constexpr (kNames && I < Proto::num_args) {
      CheckExtra<I, Extra>();
      using Type = ParameterOf<First, I>;
      const KernelExtra said(extra);
      const DLDataType dtypes[] = {Type::DType(), ParameterOf<F, I>::DType()...};
      plan->Add(said.name, said.is_output ? KernelPlan::kOutput : Type::kRole, said.dims,
                Type::kRank, dtypes, 1 + sizeof...(F));
    }
    if constexpr (sizeof...(Rest) != 0) {
      Add<I + kNames>(plan, rest...);
    } else {
      static_assert(I + kNames == Proto::num_args,
                    "A declared kernel needs one arg() or out() for each parameter");
    }
  }

  // Never freed, since a thread may still be calling the kernel at exit.
  template <typename... Extras>
  TVM_FFI_COLD_CODE static const KernelPlan* Plan(const char* name, const Extras&... extras) {
    auto plan = std::make_unique<KernelPlan>(name);
    Add<0>(plan.get(), extras...);
    plan->Finish(1 + sizeof...(F));
    return plan.release();
  }

  template <typename... Extras>
  TVM_FFI_COLD_CODE static reflection::Signature Describe(const Extras&... extras) {
    reflection::Signature signature = reflection::DescribeSignature<First>(Undeclared(extras)...);
    signature.AddKey("kernel", std::unique_ptr<const KernelPlan>(Plan("", extras...))->ToJSON());
    return signature;
  }
};

// The base of the class in which TVM_FFI_EXPORT_KERNEL wraps a function template.
struct KernelFamily {};

template <typename F, typename>
struct KernelExport : KernelVariants<F> {
  template <typename Function>
  TVM_FFI_INLINE static void Call(size_t /*variant*/, const char* name, Function&& f,
                                  const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    PrototypeFor<F>::Call(name, f, args, count, result);
  }
};

template <typename Family, typename Types>
struct FamilyExport;
template <typename Family, typename... T>
struct FamilyExport<Family, reflection::dtypes<T...>>
    : KernelVariants<decltype(Family::template Of<T>())...> {
  template <typename Type>
  static void CallOne(const char* name, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    constexpr auto kFunction = Family::template Of<Type>();
    PrototypeFor<decltype(kFunction)>::Call(name, *kFunction, args, count, result);
  }
  TVM_FFI_INLINE static void Call(size_t variant, const char* name, Family /*family*/,
                                  const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
    using Caller = void (*)(const char*, const TVMFFIAny*, int32_t, TVMFFIAny*);
    static constexpr Caller kCallers[] = {CallOne<T>...};
    kCallers[variant](name, args, count, result);
  }
};
template <typename F>
struct KernelExport<F, std::enable_if_t<std::is_base_of_v<KernelFamily, F>>>
    : FamilyExport<F, typename F::Types> {};

// `Site::Declare()` evaluates the extras of one export, and gives its plan.
template <typename Site>
struct KernelSite {
  TVM_FFI_INLINE static const KernelChecklist& Checklist() {
    static const auto* const checklist = new KernelChecklist(Site::Declare());
    return *checklist;
  }
  static void Load() { Checklist(); }
  static inline const bool kLoaded = RunStaticInit(Load);

  template <typename F>
  TVM_FFI_INLINE static void Call(const char* name, F&& f, const TVMFFIAny* args, int32_t count,
                                  TVMFFIAny* result) {
    // Naming it is what makes a faulty declaration fail the library's load.
    static_cast<void>(&kLoaded);
    const size_t variant = Checklist().Check(args, count);
    KernelExport<std::decay_t<F>>::Call(variant, name, f, args, count, result);
  }
};

}  // namespace tvm::ffi::details

// Exports the function template `f`. The first extra is dtypes<...>(), with the types for its one
// template parameter.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TVM_FFI_EXPORT_KERNEL(name, f, ...)                                \
  namespace {                                                              \
  struct TVMFFIKernel_##name : ::tvm::ffi::details::KernelFamily {         \
    using Types = decltype(::tvm::ffi::details::DTypesAmong(__VA_ARGS__)); \
    template <typename TVMFFIType>                                         \
    static constexpr auto Of() {                                           \
      return &f<TVMFFIType>;                                               \
    }                                                                      \
  };                                                                       \
  }                                                                        \
  TVM_FFI_DLL_EXPORT_TYPED_FUNC(name, TVMFFIKernel_##name{}, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TVM_FFI_KERNEL_H_
