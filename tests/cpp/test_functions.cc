// Errors, calls, exports and their metadata.
#include <pthread.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/rvalue_ref.h>

#include <cmath>
#include <thread>

#include "cpp/check.h"

using namespace tvm::ffi;
using reflection::arg;

namespace {

struct BoxObj : Object {
  int64_t Plus(int64_t n) const noexcept { return value + n; }

  int64_t value = 5;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("functions.Box", BoxObj, Object);
};

enum class Layout : uint8_t { kRows, kColumns };

// A client's type with only the traits that a parameter needs, and so no schema.
struct Even {
  int64_t value;
};

int64_t Add(int64_t a, int32_t b) { return a + b; }

template <typename F>
Error Caught(F body) {
  try {
    body();
  } catch (const Error& error) {
    return error;
  }
  check::Fail(__FILE__, __LINE__, "nothing was thrown");
}

std::string TextFrom(TVMFFISafeCallType symbol) {
  return Function::InvokeExternC(nullptr, symbol).cast<std::string>();
}

// The metadata of a function of type F, less the schema.
template <typename F, bool kHasSelf = false, typename... Extras>
std::string ExtraKeys(const Extras&... extras) {
  const size_t schema = reflection::DescribeSignature<F>().metadata().rfind("}\"") + 2;
  return reflection::DescribeSignature<F, kHasSelf>(extras...).metadata().substr(schema);
}

int blocks_run = 0;

}  // namespace

template <>
struct tvm::ffi::TypeTraits<Even> : TypeTraitsBase {
  static constexpr bool storage_enabled = false;
  static std::optional<Even> TryCastFromAnyView(const TVMFFIAny* source) {
    if (source->type_index != kTVMFFIInt || source->v_int64 % 2 != 0) return std::nullopt;
    return Even{source->v_int64};
  }
  static std::string TypeStr() { return "Even"; }
  static std::string ExpectedTypeInfo(const TVMFFIAny* /*source*/) { return "an even number"; }
  static std::string TensorConstraint() { return "{\"even\":true}"; }
};

// Found by ordinary lookup alone, which a stream wrapped in a template would miss.
static std::ostream& operator<<(std::ostream& out, const std::vector<int>& items) {
  return out << items.size() << " items";
}

namespace kernels {
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add, arg("a"), arg("b") = 2, "Adds.", reflection::hold_gil())
TVM_FFI_DLL_EXPORT_TYPED_FUNC(named_add, Add, arg("a"), arg("b"));
TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(named_add, "Documented apart.");
TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(plain_add, "Documented first.")
TVM_FFI_DLL_EXPORT_TYPED_FUNC(plain_add, &Add)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(inline_add, [](int a, int b) { return a + b; }, "A lambda.")
}  // namespace kernels

TVM_FFI_STATIC_INIT_BLOCK() { blocks_run = 1; }
TVM_FFI_STATIC_INIT_BLOCK() { blocks_run *= 10; }

TEST(static_init_blocks_run_in_order) { EXPECT(blocks_run == 10); }

TEST(a_throw_records_its_kind_text_and_site) {
  const Error error =
      Caught([] { TVM_FFI_THROW(NotDeclared) << std::vector<int>(2) << std::flush; });
  const std::string line = "line " + std::to_string(__LINE__ - 1) + ",";
  EXPECT(error.kind() == "NotDeclared" && std::string(error.what()) == "2 items");
  EXPECT(error.backtrace().find(line) != std::string::npos);
  EXPECT(Caught([] { TVM_FFI_THROW("Quoted"); }).kind() == "\"Quoted\"");
}

TEST(one_message_never_leaks_into_another) {
  const auto message = [] { return Caught([] { TVM_FFI_THROW(E) << 255 << true; }).message(); };
  Caught([] { TVM_FFI_THROW(E) << std::hex << std::boolalpha << std::setw(9); });
  EXPECT(message() == "2551");
  Caught([] { TVM_FFI_THROW(E) << "abandoned" << Any().cast<int>(); });
  EXPECT(Caught([&] { TVM_FFI_THROW(E) << "<" << message() << ">"; }).message() == "<2551>");
  for (const size_t size : {600, 3000, 100000, 1}) {
    const std::string text(size, 'x');
    EXPECT(Caught([&] { TVM_FFI_THROW(E) << text; }).message() == text);
  }
  const auto repeat = [&] {
    for (int i = 0; i < 2000; ++i) EXPECT(message() == "2551");
  };
  std::thread other(repeat);
  repeat();
  other.join();
}

TEST(checks_show_their_operands_and_evaluate_them_once) {
  int calls = 0;
  EXPECT_ERROR(ValueError, "Check failed: ++calls == 5 (1 vs. 5) : more text",
               TVM_FFI_CHECK_EQ(++calls, 5, ValueError) "more text");
  TVM_FFI_ICHECK_LT(calls, size_t{2}) << ++calls;
  EXPECT(calls == 1 && TVM_FFI_ICHECK_NOTNULL(&calls) == &calls);
  EXPECT_ERROR(InternalError, "Check failed: (calls > 1) is false: why",
               TVM_FFI_ICHECK(calls > 1) "why");
  const DLDataType half{kDLFloat, 16, 1};
  const char* null = nullptr;
  EXPECT_ERROR(InternalError, "(float16 vs. float16)", TVM_FFI_ICHECK_NE(half, half));
  EXPECT_ERROR(InternalError, "(16 vs. 32)", TVM_FFI_ICHECK_GE(half.bits, 32));
  EXPECT_ERROR(InternalError, "(0 vs. 1)", TVM_FFI_DCHECK_EQ(Layout::kRows, Layout::kColumns));
  EXPECT_ERROR(InternalError, "(nullptr vs. nullptr) : x", TVM_FFI_ICHECK_NE(null, nullptr) << "x");
  EXPECT_ERROR(KeyError, "Check not null: null ", TVM_FFI_CHECK_NOTNULL(null, KeyError));
}

TEST(an_error_keeps_its_cause_and_prints_in_python_order) {
  Error error("A", "b", "inner\n\n", Error("Cause", "", ""), ObjectRef(make_object<BoxObj>()));
  const TVMFFIByteArray outer{"outer", 5};
  error.UpdateBacktrace(&outer, kTVMFFIBacktraceUpdateModeAppend);
  EXPECT(error.FullMessage() == "Traceback (most recent call last):\nouter\ninner\nA: b\n");
  const auto cause = error.cause_chain();
  EXPECT(cause && cause->kind() == "Cause" && !cause->extra_context() && error.extra_context());
}

TEST(every_exception_crosses_a_call_as_an_error) {
  const auto through_call = [](const auto& thrown) {
    Function::FromTyped([=] { throw thrown; })();  // NOLINT(bugprone-std-exception-baseclass)
  };
  EXPECT_ERROR(ValueError, "a", through_call(std::invalid_argument("a")));
  EXPECT_ERROR(IndexError, "b", through_call(std::out_of_range("b")));
  EXPECT_ERROR(MemoryError, "", through_call(std::bad_alloc()));
  EXPECT_ERROR(InternalError, "c", through_call(std::runtime_error("c")));
  EXPECT_ERROR(InternalError, "not a std::exception", through_call(42));
  const Error original("Mine", "", "");
  EXPECT(Caught([&] { through_call(original); }).same_as(original));
}

TEST(a_failure_code_without_an_error_is_still_reported) {
  static int code = -2;
  const Function fail = Function::FromExternC(
      nullptr, [](void*, const TVMFFIAny*, int32_t, TVMFFIAny*) { return code; }, nullptr);
  EXPECT_ERROR(EnvErrorAlreadySet, "", fail());
  code = -1;
  EXPECT_ERROR(RuntimeError, "without raising", fail());
  EXPECT_ERROR(TypeError, "null Function", Function()(1));
}

TEST(a_thread_can_be_ended_inside_a_call) {
  bool returned = false;
  std::thread([&] {
    Function::FromTyped([] { pthread_exit(nullptr); })();
    returned = true;
  }).join();
  EXPECT(!returned);
}

TEST(argument_errors_name_the_function_and_the_argument) {
  const Function add = Function::FromExternC(nullptr, kernels::__tvm_ffi_add, nullptr);
  EXPECT(add(1, true).cast<int>() == 2);
  EXPECT_ERROR(TypeError,
               "Mismatched number of arguments when calling: `add(0: int, 1: int) -> int`. "
               "Expected 2 but got 1 arguments",
               add(1));
  EXPECT_ERROR(TypeError,
               "Mismatched type on argument #0 when calling: `add(0: int, 1: int) -> int`. "
               "Expected `int` but got `float`",
               add(1.5, "b"));
  EXPECT_ERROR(OverflowError,
               "Value out of range on argument #1 when calling: `add(0: int, 1: int) -> int`. "
               "Expected `int32` but got `4294967301`",
               add(1, (int64_t{1} << 32) + 5));
  EXPECT_ERROR(TypeError, "f(0: Optional<Even>) -> void`. Expected `an even number` but got `int`",
               Function::FromTyped([](const Optional<Even>&) {}, "f")(3));
}

TEST(const_reference_parameters_leave_the_count_alone) {
  const ObjectRef box(make_object<BoxObj>());
  const Function count = Function::FromTyped(
      [&](const ObjectRef&, const Any&, const Optional<ObjectRef>&, AnyView, const BoxObj*,
          const TypedFunction<void()>&) { return box.use_count(); });
  EXPECT(count(box, box, box, box, box, nullptr).cast<int>() == 1);
  EXPECT_ERROR(TypeError, "#4", count(box, box, box, box, 1, nullptr));
  const Function echo = Function::FromTyped([](const ObjectRef& value) { return value; });
  EXPECT(echo(box).same_as(box) && echo(nullptr) == nullptr);
  EXPECT(box.unique());
}

TEST(a_failed_argument_releases_the_earlier_ones) {
  const ObjectRef box(make_object<BoxObj>());
  const Function f = Function::FromTyped([](ObjectRef&&, Any&&, int) {});
  EXPECT_ERROR(TypeError, "#2", f(box, box, "x"));
  EXPECT(box.unique());
}

TEST(text_parameters_take_every_form_of_their_kind) {
  const Function join =
      Function::FromTyped([](const String& a, const std::string& b, const char* c,
                             TVMFFIByteArray* d) { return a + b + c + String(*d); });
  TVMFFIByteArray raw{"d", 1};
  const std::string with_nul("b\0b", 3);
  EXPECT(join("a long raw string", "b", "c", &raw).cast<String>() == "a long raw stringbcd");
  EXPECT(join(String("a"), with_nul, String("c"), Bytes(raw)).cast<String>() ==
         "a" + with_nul + "cd");
}

TEST(an_optional_tensor_view_is_a_parameter) {
  const Function rank = Function::FromTyped(
      [](Optional<TensorView> x) { return x.has_value() ? x.value().ndim() : -1; });
  DLTensor scalar{nullptr, {kDLCPU, 0}, 0, {}, nullptr, nullptr, 0};
  EXPECT(rank(&scalar).cast<int>() == 0 && rank(nullptr).cast<int>() == -1);
  EXPECT(rank(Optional<TensorView>(TensorView(&scalar))).cast<int>() == 0);
}

TEST(an_rvalue_reference_moves_its_object_into_the_callee) {
  using Moved = RValueRef<ObjectRef>;
  const Function count = Function::FromTyped([](Moved x) { return (*std::move(x)).use_count(); });
  const ObjectRef shared(make_object<BoxObj>());
  EXPECT(count(Moved(ObjectRef(make_object<BoxObj>()))).cast<int>() == 1);
  EXPECT(count(shared).cast<int>() == 2);
  const Function echo = Function::FromTyped([](const Any& x) { return x; });
  EXPECT(echo(Moved(ObjectRef(shared))).same_as(shared));
  EXPECT(shared.unique());
}

TEST(packed_functions_see_their_arguments_and_replace_the_result) {
  struct Counter {
    explicit Counter(int start) : total(start) {}
    Counter(const Counter&) = delete;
    void operator()(PackedArgs args, Any* result) {
      total += args.size();
      *result = args.Slice(1)[0];
    }
    int total;
  };
  const auto [f, counter] = Function::FromPackedInplace<Counter>(10);
  Any result = ObjectRef(make_object<BoxObj>());
  AnyView args[2];
  PackedArgs::Fill(args, 0, result);
  f.CallPacked(args, 2, &result);
  EXPECT(counter->total == 12 && result.cast<const BoxObj*>()->unique());
  EXPECT(Function([](const AnyView*, int32_t n, Any* out) { *out = n; })(1, 2).cast<int>() == 2);
}

TEST(typed_functions_convert_both_ways) {
  TypedFunction<double(int)> next = [n = 0](int step) mutable { return n += step; };
  const Function erased = next;
  EXPECT(next(2) == 2.0 && erased(3).as<double>() == 5.0 && next != nullptr);
  next = Function::FromTyped([](int) { return "text"; });
  EXPECT_ERROR(TypeError, "to `float`", next(1));
  EXPECT(Function::FromTyped(&BoxObj::Plus)(make_object<BoxObj>(), 2).cast<int>() == 7);
}

TEST(call_expected_captures_raised_and_returned_errors) {
  const Function f = Function::FromTyped([](int n) -> Expected<int> {
    TVM_FFI_CHECK(n != 0, Raised);
    if (n == 1) return Error("Returned", "", "");
    return n;
  });
  EXPECT(f.CallExpected<int>(0).error().kind() == "Raised" && f(1).as<Error>());
  EXPECT(f.CallExpected(1).error().kind() == "Returned" && f.CallExpected<double>(2).value() == 2);
  EXPECT_ERROR(TypeError, "result type mismatch, expected str, but got int",
               f.CallExpected<String>(2).value());
}

TEST(globals_are_set_listed_and_removed) {
  const String name = "functions.add";
  Function::SetGlobal(name, Function::FromTyped(Add));
  const std::vector<String> names = Function::ListGlobalNames();
  EXPECT(std::count(names.begin(), names.end(), name) == 1);
  EXPECT(Function::GetGlobalRequired("functions.add")(1, 2).cast<int>() == 3);
  Function::RemoveGlobal(name);
  EXPECT(!Function::GetGlobal(std::string(name)));
  EXPECT_ERROR(ValueError, "Function functions.add not found", Function::GetGlobalRequired(name));
}

TEST(an_export_describes_itself) {
  EXPECT(TextFrom(kernels::__tvm_ffi__metadata_add) ==
         R"({"type_schema":"{\"type\":\"ffi.Function\",\"args\":[{\"type\":\"int\"},)"
         R"({\"type\":\"int\"},{\"type\":\"int\"}]}","arg_names":["a","b"],)"
         R"("arg_defaults":{"b":2},"hold_gil":true})");
  EXPECT(TextFrom(kernels::__tvm_ffi__doc_add) == "Adds.");
  EXPECT(TextFrom(kernels::__tvm_ffi__doc_named_add) == "Documented apart.");
  EXPECT(TextFrom(kernels::__tvm_ffi__doc_plain_add) == "Documented first.");
}

TEST(an_export_may_be_a_lambda) {
  const auto add = Function::FromExternC(nullptr, kernels::__tvm_ffi_inline_add, nullptr);
  EXPECT(add(1, 2).cast<int>() == 3);
  EXPECT(TextFrom(kernels::__tvm_ffi__doc_inline_add) == "A lambda.");
}

TEST(metadata_lists_line_up_with_the_parameters) {
  EXPECT(ExtraKeys<decltype(&BoxObj::Plus), true>(arg("n")) == R"(,"arg_names":["self","n"]})");
  EXPECT(ExtraKeys<void(int, const Optional<Even>&)>() ==
         R"(,"arg_tensors":[null,{"even":true}]})");
  EXPECT(details::TypeSchema<Even>::v() == R"({"type":"Any"})");
}

TEST(defaults_are_written_as_json) {
  const auto literal = [](const auto& value) { return (arg("x") = value).literal; };
  EXPECT(literal(2.0) == "2.0" && literal(-HUGE_VAL) == "-Infinity" && literal(-NAN) == "NaN");
  EXPECT(std::stod(literal(0.1)) == 0.1 && literal(1e300) == "1.0000000000000001e+300");
  EXPECT(literal(std::nullopt) == "null" && literal(true) == "true" && literal(size_t{3}) == "3");
  EXPECT(literal("a\"") == R"("a\"")" && literal(Bytes("\xff", 2)) == R"({"bytes":"ff00"})");
  EXPECT(literal(DLDevice{kDLCUDA, 1}) == R"("cuda:1")");
  EXPECT(literal(DLDataType{kDLInt, 8, 1}) == R"("int8")" && literal(Layout::kColumns) == "1");
  EXPECT(literal(Array<Any>{1, Shape{2, 3}}) == "[1,[2,3]]" && literal(std::vector<int>()) == "[]");
  EXPECT((arg("x") = {1, 2}).literal == "[1,2]");
  EXPECT(literal(make_object<BoxObj>()).rfind(R"({"object":)", 0) == 0);
  EXPECT_ERROR(TypeError, "cannot be a default", literal(static_cast<void*>(stdout)));
}
