// The extras that may follow a function where it is exported or registered:
//
//   arg("x"), arg("scale") = 2.0, hold_gil(), "A docstring."
//
// They change nothing about the call, which stays positional. DescribeSignature turns them and the
// function's type into JSON metadata, from which a binding fills in keywords and defaults.
#ifndef TVM_FFI_REFLECTION_SIGNATURE_H_
#define TVM_FFI_REFLECTION_SIGNATURE_H_

#include <tvm/ffi/details/json_literal.h>
#include <tvm/ffi/function_details.h>

#include <optional>
#include <string>
#include <vector>

// Define it as 1, in every file of a library, to give all of its functions `hold_gil()`.
#ifndef TVM_FFI_HOLD_GIL_BY_DEFAULT
#define TVM_FFI_HOLD_GIL_BY_DEFAULT 0
#endif

namespace tvm::ffi::reflection {

struct DefaultedArg {
  const char* name;
  std::string literal;
};

// An arg() with a shape, for a declared kernel (kernel.h). It can be given a default in turn.
template <typename Arg>
struct Shaped {
  template <typename T>
  auto operator=(const T& value) const {  // NOLINT(misc-unconventional-assign-operator)
    return Shaped<decltype(named = value)>{named = value, dims};
  }

  Arg named;
  const char* dims;
};

// Names a parameter. Give one for every parameter but `self`, or none at all.
struct arg {
  constexpr explicit arg(const char* parameter) : name(parameter) {}

  // A default is evaluated once, so all calls share one that is an object.
  // NOLINTBEGIN(misc-unconventional-assign-operator): this spells Python's `name=value`.
  template <typename T>
  DefaultedArg operator=(const T& value) const {
    return {name, ffi::details::JSONLiteral(value)};
  }
  template <typename T = int64_t>
  DefaultedArg operator=(std::initializer_list<T> items) const {
    return {name, ffi::details::ArrayLiteral(items.begin(), items.end())};
  }
  // NOLINTEND(misc-unconventional-assign-operator)

  template <typename Self = arg>
  Shaped<Self> shape(const char* dims) const {
    return {*this, dims};
  }

  const char* name;
};

// Python keeps its lock during the call. That is quicker for a short function that never waits.
struct hold_gil {};
// The exception for one function, where its class or library holds the lock.
struct release_gil {};

// Among the arg()s, `kw_only()` makes those after it keyword-only. traits.h defines it.
template <int32_t kFlag, bool kWhen>
struct FieldSwitch;
using kw_only = FieldSwitch<kTVMFFIFieldFlagBitMaskKwOnly, true>;

// A function's docstring and metadata, as DescribeSignature collects them.
class Signature {
 public:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE explicit Signature(const std::string& type_schema) {
    AddKey("type_schema", ffi::details::QuoteJSON(type_schema));
  }

  // Appends a member to the metadata. `json` is its value, already in JSON.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddKey(std::string_view key, std::string_view json) {
    AddMember(&members_, key, json);
  }

  // The same for any number of them.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddMembers(std::string_view members) {
    if (!members.empty()) members_.append(",").append(members);
  }

  std::string metadata() const { return ffi::details::JoinText({"{", members_, "}"}); }

  std::string doc;

  static void AddMember(std::string* members, std::string_view key, std::string_view json) {
    members->append(ffi::details::JoinText(
        {members->empty() ? "" : ",", ffi::details::QuoteJSON(key), ":", json}));
  }

 private:
  std::string members_;
};

}  // namespace tvm::ffi::reflection

namespace tvm::ffi::details {

// Names a parameter that Python takes by keyword, and that needs no default.
struct OutputName {
  const char* name;
};

// Whether an extra makes its export a declared kernel.
template <typename T>
inline constexpr bool declares_kernel_v = false;
template <typename Arg>
inline constexpr bool declares_kernel_v<reflection::Shaped<Arg>> = true;

template <typename T>
inline constexpr bool is_defaulted_arg_v = std::is_same_v<T, reflection::DefaultedArg>;
template <typename T>
inline constexpr bool is_arg_v =
    std::is_same_v<T, reflection::arg> || std::is_same_v<T, OutputName> || is_defaulted_arg_v<T>;
template <typename T>
inline constexpr bool is_docstring_v =
    std::is_convertible_v<const T&, std::string_view> || std::is_same_v<T, String>;
// Whether T is one of the extras that DescribeSignature understands.
template <typename T>
inline constexpr bool is_signature_extra_v =
    is_arg_v<T> || is_docstring_v<T> || std::is_same_v<T, reflection::hold_gil> ||
    std::is_same_v<T, reflection::release_gil> || std::is_same_v<T, reflection::kw_only>;

template <typename Extra, typename... Extras>
inline constexpr bool has_extra_v = (std::is_same_v<Extra, Extras> || ...);

template <typename... Extras>
constexpr size_t NamedBeforeKeywordOnly() {
  size_t count = 0;
  static_cast<void>(
      ((count += is_arg_v<Extras>, std::is_same_v<Extras, reflection::kw_only>) || ...));
  return count;
}

template <typename... Extras>
constexpr bool DefaultsComeLast() {
  [[maybe_unused]] bool defaulted = false;
  bool ordered = true;
  static_cast<void>(((defaulted = defaulted || is_defaulted_arg_v<Extras>,
                      ordered = ordered && !(defaulted && std::is_same_v<Extras, reflection::arg>),
                      std::is_same_v<Extras, reflection::kw_only>) ||
                     ...));
  return ordered;
}

// What any extra says about a parameter: nothing, if `name` is null.
struct NamedParameter {
  NamedParameter(const char* given, std::string_view json) : name(given), literal(json) {}
  NamedParameter(const reflection::arg& extra) : name(extra.name) {}
  NamedParameter(const OutputName& extra) : name(extra.name) {}
  NamedParameter(const reflection::DefaultedArg& extra)
      : name(extra.name), literal(extra.literal) {}
  template <typename Other>
  NamedParameter(const Other& /*extra*/) {}

  const char* name = nullptr;
  std::string_view literal;
};

// What the extras say about `kCount` parameters, or with -1 about those of a packed function.
template <int kCount, bool kHasSelf, typename... Extras>
struct ParameterNames {
  static constexpr int kNamed = (0 + ... + int{is_arg_v<Extras>});
  static constexpr bool kAddSelf = kHasSelf && (kCount < 0 || kNamed + 1 == kCount);
  static constexpr int kKeywordOnlyFrom =
      has_extra_v<reflection::kw_only, Extras...>
          ? static_cast<int>(NamedBeforeKeywordOnly<Extras...>()) + kAddSelf
          : -1;
  static_assert(kCount < 0 || kNamed == 0 || kAddSelf || kNamed == kCount,
                "Give one arg() for each parameter, or none at all");
  static_assert(DefaultsComeLast<Extras...>(),
                "An arg() without a default cannot follow one with a default");
  static_assert(kKeywordOnlyFrom < kNamed + kAddSelf, "kw_only() must be followed by an arg()");
};

// Does nothing unless some extra has a name.
TVM_FFI_COLD_FUNC void AddNames(reflection::Signature* signature, bool add_self,
                                const NamedParameter* extras, size_t count) {
  std::string names, defaults;
  for (const NamedParameter* extra = extras; extra != extras + count; ++extra) {
    if (extra->name == nullptr) continue;
    names.append(names.empty() ? "" : ",").append(QuoteJSON(extra->name));
    if (!extra->literal.empty()) {
      reflection::Signature::AddMember(&defaults, extra->name, extra->literal);
    }
  }
  if (names.empty()) return;
  signature->AddKey("arg_names", JoinText({add_self ? "[\"self\"," : "[", names, "]"}));
  if (!defaults.empty()) signature->AddKey("arg_defaults", JoinText({"{", defaults, "}"}));
}

TVM_FFI_COLD_FUNC void AddTensors(reflection::Signature* signature,
                                  std::initializer_list<TextMaker> constraints) {
  std::string entries;
  for (const TextMaker constraint : constraints) {
    entries.append(entries.empty() ? "" : ",")
        .append(constraint != nullptr ? constraint() : "null");
  }
  signature->AddKey("arg_tensors", JoinText({"[", entries, "]"}));
}

template <typename T>
struct TensorParameter<std::vector<T>> : TensorParameter<T> {};
template <typename T>
struct TensorParameter<std::optional<T>> : TensorParameter<T> {};

template <typename R, typename... A>
void AddTensorsOf(Prototype<R, A...> /*prototype*/,
                  [[maybe_unused]] reflection::Signature* signature) {
  if constexpr ((TensorParameter<RemoveCVRef<A>>::enabled || ...)) {
    AddTensors(signature, {TensorParameter<RemoveCVRef<A>>::constraint...});
  }
}

template <typename Extra>
TVM_FFI_INLINE void TakeDocstring([[maybe_unused]] std::string_view* doc,
                                  [[maybe_unused]] const Extra& extra) {
  if constexpr (std::is_same_v<Extra, String>) {
    *doc = extra.view();
  } else if constexpr (is_docstring_v<Extra>) {
    *doc = extra;
  }
}

// The last docstring among the extras, which must outlive it.
template <typename... Extras>
TVM_FFI_INLINE std::string_view Docstring(const Extras&... extras) {
  std::string_view doc;
  (TakeDocstring(&doc, extras), ...);
  return doc;
}

}  // namespace tvm::ffi::details

namespace tvm::ffi::reflection {

// F is a callable's type, a function type such as `ObjectRef(int, int)`, or void for a packed
// function. With kHasSelf its first parameter needs no arg(), and is then called "self".
// Extras of other types are left to the caller.
template <typename F, bool kHasSelf = false, typename... Extras>
TVM_FFI_COLD_CODE Signature DescribeSignature(const Extras&... extras) {
  namespace details = ffi::details;
  constexpr bool kPacked = std::is_void_v<F>;
  using Proto = details::PrototypeFor<std::conditional_t<kPacked, void(), F>>;
  using Names = details::ParameterNames<kPacked ? -1 : static_cast<int>(Proto::num_args), kHasSelf,
                                        Extras...>;

  Signature signature(kPacked ? details::MakeSchema(StaticTypeKey::kTVMFFIFunction)
                              : Proto::TypeSchema());
  if constexpr (Names::kNamed != 0) {
    const details::NamedParameter named[] = {details::NamedParameter(extras)...};
    details::AddNames(&signature, Names::kAddSelf, named, sizeof...(Extras));
  }
  details::AddTensorsOf(Proto{}, &signature);
  if constexpr (Names::kKeywordOnlyFrom >= 0) {
    signature.AddKey("kw_only_from", details::IntLiteral(Names::kKeywordOnlyFrom));
  }
  if constexpr (details::has_extra_v<hold_gil, Extras...> ||
                ((TVM_FFI_HOLD_GIL_BY_DEFAULT || Proto::takes_class) &&
                 !details::has_extra_v<release_gil, Extras...>)) {
    signature.AddKey("hold_gil", "true");
  }
  if constexpr ((details::is_docstring_v<Extras> || ...))
    signature.doc = details::Docstring(extras...);
  return signature;
}

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_SIGNATURE_H_
