// The runtime's globals, its behaviour under threads and fork, and modules.
#include <sys/wait.h>
#include <tvm/ffi/dtype.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/module.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "cpp/check.h"

using namespace tvm::ffi;

namespace {

template <typename... Args>
Any Call(const std::string& name, Args&&... args) {
  return Function::GetGlobalRequired("ffi." + name)(std::forward<Args>(args)...);
}

TVMFFIByteArray View(const std::string& text) { return {text.data(), text.size()}; }

int32_t DefineType(const std::string& key) {
  TVMFFIByteArray text = View(key);
  return TVMFFITypeGetOrAllocIndex(&text, -1, 1, 0, 1, kTVMFFIObject);
}

Function Constant(int value) {
  return Function::FromTyped([value] { return value; });
}

template <typename F>
void OnThreads(int count, F body) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

bool SucceedsInChild(const std::function<bool()>& body) {
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// Has one function, which returns `value`.
class OneFunction final : public ModuleObj {
 public:
  OneFunction(String name, int value) : name_(std::move(name)), value_(value) {}
  const char* kind() const final { return "one"; }
  Optional<Function> GetFunction(const String& name) final {
    return name == name_ ? Optional<Function>(Constant(value_)) : std::nullopt;
  }

 private:
  String name_;
  int value_;
};

Module Offering(const String& name, int value = 0) {
  return Module(make_object<OneFunction>(name, value));
}

int Answer(const Module& module, const char* name) {
  return module->GetFunction(name, true).value()().cast<int>();
}

template <int kValue>
int Return(void* handle, const TVMFFIAny* /*args*/, int32_t /*count*/, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = handle ? -1 : kValue;
  return 0;
}

template <int kValue>
void* const kReturn = reinterpret_cast<void*>(Return<kValue>);

Module FromSymbols(const std::map<std::string, void*>& symbols, const Any& owner = Any()) {
  Array<String> names;
  for (const auto& symbol : symbols) names.push_back(symbol.first);
  Function lookup = Function::FromTyped([symbols](const String& name) {
    return symbols.count(name) ? Any(symbols.at(name)) : Any();
  });
  return Call("ModuleFromSymbols", lookup, names, owner).cast<Module>();
}

std::string Numbers(std::initializer_list<uint64_t> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(uint64_t)};
}

std::string Counted(const std::string& text) { return Numbers({text.size()}) + text; }

Module FromBlob(const std::string& content) {
  std::string blob = Counted(content);
  return FromSymbols({{symbol::tvm_ffi_library_bin, blob.data()}, {"__tvm_ffi_own", kReturn<1>}});
}

}  // namespace

TEST(globals_are_listed_described_and_removed) {
  std::string name = "test.f";
  std::string doc = "Says one.";
  std::string metadata = R"({"k":1})";
  Function function = Constant(1);
  TVMFFIMethodInfo info = {View(name), View(doc), View(metadata), 0,
                           AnyView(function).CopyToTVMFFIAny()};
  EXPECT(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0) == 0);
  EXPECT(Call("GetGlobalFuncDoc", name).cast<String>() == doc);
  EXPECT(Call("GetGlobalFuncMetadata", name).cast<String>() == metadata);
  std::vector<String> names = Function::ListGlobalNames();
  EXPECT(std::count(names.begin(), names.end(), name) == 1);
  EXPECT_ERROR(IndexError, "bounds", Call("FunctionListGlobalNamesFunctor").cast<Function>()(-2));
  EXPECT(Call("FunctionRemoveGlobal", name).cast<bool>() && function.unique());
  EXPECT(!Call("FunctionRemoveGlobal", name).cast<bool>());
  EXPECT_ERROR(RuntimeError, "test.f", Call("GetGlobalFuncMetadata", name));
}

TEST(every_builtin_holds_the_gil) {
  for (const String& name : Function::ListGlobalNames()) {
    String metadata = Call("GetGlobalFuncMetadata", name).cast<String>();
    EXPECT(metadata.find(R"("hold_gil":true)") != String::npos);
  }
}

TEST(markers_are_distinct_and_permanent) {
  EXPECT(Call("GetInvalidObject").same_as(Call("GetInvalidObject")));
  EXPECT(!Call("GetInvalidObject").same_as(Call("GetKwargsObject")));
  EXPECT(Call("GetKwargsObject").type_index() == kTVMFFIObject);
}

TEST(retired_key_gets_a_fresh_index_and_the_old_type_stays) {
  int32_t old = DefineType("test.Again");
  EXPECT(Call("_RetireTypeKey", "test.Again").cast<bool>());
  EXPECT(DefineType("test.Again") > old && TypeIndexToTypeKey(old) == "test.Again");
  auto keys = Call("GetRegisteredTypeKeys").cast<Array<String>>();
  EXPECT(keys[0] == "None" && std::count(keys.begin(), keys.end(), "test.Again") == 1);
  EXPECT(!Call("_RetireTypeKey", "ffi.Object").cast<bool>());
}

TEST(custom_dtypes_go_through_the_clients_globals) {
  EXPECT_ERROR(ValueError, "get_custom_type_code", StringToDLDataType("custom[posit]16"));
  Function::SetGlobal("dtype.get_custom_type_code", Function::FromTyped([](const String& name) {
                        return name == "posit" ? 130 : 0;
                      }));
  Function::SetGlobal("dtype.get_custom_type_name",
                      Function::FromTyped([](int) { return String("posit"); }));
  EXPECT(StringToDLDataType("custom[posit]16x2") == DLDataType{130, 16, 2});
  EXPECT(DLDataTypeToString({130, 16, 2}) == "custom[posit]16x2");
  EXPECT_ERROR(ValueError, "other", StringToDLDataType("custom[other]8"));
  EXPECT_ERROR(ValueError, "code 99", DLDataTypeToString({99, 8, 1}));
}

TEST(deleter_of_a_replaced_global_may_use_the_registry) {
  std::shared_ptr<void> guard(nullptr,
                              [](void*) { Function::SetGlobal("test.late", Constant(2)); });
  Function::SetGlobal("test.f", Function::FromTyped([held = std::move(guard)] {}));
  Function::SetGlobal("test.f", Constant(1), true);
  EXPECT(Function::GetGlobal("test.late").has_value());
}

TEST(threads_register_and_read_at_once) {
  std::string attribute = "test.attribute";
  TVMFFIByteArray column_name = View(attribute);
  int32_t shared = DefineType("test.Shared");
  OnThreads(4, [&](int thread) {
    for (int i = 0; i < 1000; ++i) {
      std::string key = "test." + std::to_string(thread) + "." + std::to_string(i);
      int32_t index = DefineType(key);
      TVMFFIAny value = AnyView(i).CopyToTVMFFIAny();
      TVMFFIMethodInfo method = {View(key), {}, {}, 0, value};
      EXPECT(TVMFFITypeRegisterAttr(index, &column_name, &value) == 0);
      EXPECT(TVMFFITypeRegisterMethod(shared, &method) == 0);
      EXPECT(TypeIndexToTypeKey(index) == key);
      const TVMFFITypeAttrColumn* column = TVMFFIGetTypeAttrColumn(&column_name);
      EXPECT(__atomic_load_n(&column->data, __ATOMIC_ACQUIRE)[index].v_int64 == i);
      Function::SetGlobal("test.contended", Constant(7), true);
      EXPECT(Function::GetGlobalRequired("test.contended")().cast<int>() == 7);
    }
  });
  EXPECT(TVMFFIGetTypeInfo(shared)->num_methods == 4000);
}

TEST(thread_has_its_own_context_and_releases_its_error_when_it_ends) {
  Error error("ValueError", "left behind", "");
  TVMFFIEnvSetStream(kDLCUDA, 0, &error, nullptr);
  OnThreads(2, [&](int) {
    EXPECT(TVMFFIEnvGetStream(kDLCUDA, 0) == nullptr);
    details::SetSafeCallRaised(error);
  });
  EXPECT(error.unique() && TVMFFIEnvGetStream(kDLCUDA, 0) == &error);
}

TEST(racing_threads_initialise_a_handle_once) {
  static std::atomic<int> runs;
  static void* slot;
  auto init = [](void** out) {
    EXPECT(TVMFFIHandleInitOnce(&slot, [](void**) { return 0; }) == -1);
    usleep(20000);
    ++runs;
    *out = &runs;
    return 0;
  };
  OnThreads(4, [&](int) { EXPECT(TVMFFIHandleInitOnce(&slot, init) == 0 && slot == &runs); });
  EXPECT(runs == 1);
}

TEST(forked_child_can_use_what_other_threads_were_using) {
  static std::atomic<bool> started;
  static std::atomic<bool> done;
  static void* slot;
  std::thread busy([] {
    TVMFFIHandleInitOnce(&slot, [](void** out) {
      for (started = true; !done;) Function::SetGlobal("test.busy", Constant(1), true);
      *out = &done;
      return 0;
    });
  });
  while (!started) std::this_thread::yield();
  for (int i = 0; i < 30; ++i) {
    EXPECT(SucceedsInChild([] {
      auto init = [](void** out) { return *out = &started, 0; };
      return DefineType("test.InChild") > 0 && TVMFFIHandleInitOnce(&slot, init) == 0;
    }));
  }
  done = true;
  busy.join();
}

TEST(native_stack_is_added_on_request) {
  setenv("TVM_FFI_BACKTRACE", "1", 1);
  setenv("TVM_TRACEBACK_LIMIT", "1", 1);
  std::string text = TVMFFIBacktrace("k.cc", 1, "site", 0)->data;
  EXPECT(text.rfind("  File \"k.cc\", line 1, in site\n", 0) == 0);
#if __has_include(<backtrace.h>)
  EXPECT(text.find("in native_stack_is_added_on_request()\n") != std::string::npos);
  EXPECT(std::count(text.begin(), text.end(), '\n') == 2);
#endif
}

TEST(imports_are_searched_depth_first) {
  Module root = Offering("root");
  Module first = Offering("first");
  first->ImportModule(Offering("f", 1));
  root->ImportModule(first);
  root->ImportModule(Offering("f", 2));
  EXPECT(Answer(root, "f") == 1 && !root->GetFunction("f", false).has_value());
  EXPECT(root->ImplementsFunction("f", true) && !root->ImplementsFunction("g", true));
  EXPECT_ERROR(RuntimeError, "Cyclic", first->ImportModule(root));
  EXPECT_ERROR(RuntimeError, "Module[one] does not support WriteToFile",
               Call("ModuleWriteToFile", root, "f", "so"));
  EXPECT(Call("ModuleListFunctions", root).cast<Array<String>>().empty());
  Call("ModuleClearImports", root);
  EXPECT(root->imports().empty());
}

TEST(stacked_diamonds_of_imports_are_searched_once_each) {
  Module top = Offering("bottom");
  for (int i = 0; i < 60; ++i) {
    Module next = Offering("other");
    next->ImportModule(top);
    next->ImportModule(top);
    top = next;
  }
  EXPECT(!top->ImplementsFunction("absent", true) && top->ImplementsFunction("bottom", true));
}

TEST(library_function_gets_a_null_handle_and_keeps_the_symbols_alive) {
  Function owner = Constant(0);
  Optional<Function> function = FromSymbols({{"__tvm_ffi_f", kReturn<5>}}, owner)->GetFunction("f");
  EXPECT(function.value()().cast<int>() == 5 && !owner.unique());
  function = std::nullopt;
  EXPECT(owner.unique());
}

TEST(library_reaches_imports_then_globals_through_its_context) {
  static void* context;
  static void* variable;
  TVMFFIEnvModRegisterContextSymbol("test_variable", &variable);
  Module library =
      FromSymbols({{symbol::tvm_ffi_library_ctx, &context}, {"test_variable", &variable}});
  EXPECT(context == library.get() && variable == &variable);
  EXPECT(!library->ImplementsFunction("_library_ctx"));
  EXPECT_ERROR(RuntimeError, "Cyclic", library->ImportModule(library));
  library->ImportModule(Offering("test.f", 1));
  Function::SetGlobal("test.f", Constant(2));
  Function::SetGlobal("test.g", Constant(3));
  auto call = [](const char* name) {
    TVMFFIObjectHandle lent = nullptr;
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIEnvModLookupFromImports(context, name, &lent));
    TVMFFIAny result{};
    TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionCall(lent, nullptr, 0, &result));
    return result.v_int64;
  };
  OnThreads(4, [&](int) { EXPECT(call("test.f") == 1 && call("test.g") == 3); });
  EXPECT_ERROR(RuntimeError, "test.h", call("test.h"));
  int visited = 0;
  Module::VisitContextSymbols(
      [&](const String& name, void*) { visited += name == "test_variable"; });
  EXPECT(visited == 1);
}

TEST(system_library_prefers_its_prefix) {
  TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_f", kReturn<1>);
  TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_g", kReturn<2>);
  TVMFFIEnvModRegisterSystemLibSymbol("__tvm_ffi_p.f", kReturn<3>);
  auto prefixed = Call("SystemLib", "p.").cast<Module>();
  EXPECT(Answer(prefixed, "f") == 3 && Answer(prefixed, "g") == 2);
  EXPECT(Answer(Call("SystemLib").cast<Module>(), "f") == 1);
  EXPECT(Call("SystemLib", "p.").same_as(prefixed) && Call("ModuleGetPath", prefixed) == nullptr);
  auto names = Call("ModuleListFunctions", prefixed).cast<Array<String>>();
  EXPECT(names.size() == 1 && names[0] == "f");
}

TEST(blob_builds_its_import_graph_and_any_damage_is_refused) {
  std::string records = Counted("one") + Counted("payload") + Counted("_lib");
  std::string content = Numbers({3, 0, 1, 1}) + Numbers({1, 1}) + records;
  EXPECT_ERROR(RuntimeError, "load_from_bytes.one", FromBlob(content));
  Function::SetGlobal(
      "ffi.Module.load_from_bytes.one",
      Function::FromTyped([](const Bytes& payload) { return Offering(std::string(payload), 9); }));
  Module root = FromBlob(content);
  EXPECT(Answer(root, "payload") == 9 && root->ImplementsFunction("payload", false));
  EXPECT(std::string(root->imports()[0].cast<Module>()->kind()) == "library" &&
         Answer(root, "own") == 1);
  for (size_t size = 0; size < content.size(); ++size) {
    EXPECT_ERROR(RuntimeError, "corrupt", FromBlob(content.substr(0, size)));
  }
  EXPECT_ERROR(RuntimeError, "out of range", FromBlob(Numbers({3, 0, 1, 1, 1, 2}) + records));
  EXPECT_ERROR(RuntimeError, "out of order", FromBlob(Numbers({3, 1, 0, 1, 1, 1}) + records));
  EXPECT_ERROR(RuntimeError, "past the end", FromBlob(Numbers({uint64_t{1} << 61, 0})));
  EXPECT_ERROR(RuntimeError, "Cyclic", FromBlob(Numbers({3, 0, 1, 2, 2, 1, 0}) + records));
}

TEST(initialisers_of_other_loaders_finish_before_the_duplicate_is_raised) {
  Function::SetGlobal("test.f", Constant(1));
  Function initialise = Function::FromTyped([] {
    Function::SetGlobal("test.f", Constant(2));
    Function::SetGlobal("test.after", Constant(3));
  });
  EXPECT_ERROR(RuntimeError, "`test.f`", Call("RunLibraryInitializers", initialise));
  EXPECT(Function::GetGlobalRequired("test.f")().cast<int>() == 1);
  EXPECT(Function::GetGlobal("test.after").has_value());
  EXPECT_ERROR(RuntimeError, "`test.f`", Function::SetGlobal("test.f", Constant(2)));
}
