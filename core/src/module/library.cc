// The library module, the context symbols that every library is given, and the system library.
#include "module/library.h"

#include <tvm/ffi/extra/c_env_api.h>

#include <map>
#include <set>

#include "runtime/builtin.h"
#include "runtime/function_table.h"

namespace tvm::ffi::details {
namespace {

using tether::Table;
using tether::TableLock;
using tether::TableMutex;

using SymbolTable = std::map<std::string, void*>;
struct ContextSymbols : SymbolTable {};
struct SystemSymbols : SymbolTable {};
struct ContextModules : std::map<const void*, Module> {};  // by their address
struct SystemModules : std::map<std::string, Module> {};

template <typename T>
SymbolTable Snapshot() {
  TableLock lock(TableMutex());
  return Table<T>();
}

template <typename T>
int RegisterSymbol(const char* caller, const char* name, void* address) {
  if (!name) return tether::RaiseNull(caller);
  return tether::Guarded([&] {
    TableLock lock(TableMutex());
    Table<T>()[name] = address;
    return 0;
  });
}

bool StartsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

// These share the functions' prefix, but calling them would crash.
bool IsDataSymbol(std::string_view name) {
  return name == symbol::tvm_ffi_library_ctx || name == symbol::tvm_ffi_library_bin ||
         StartsWith(name, "__tvm_ffi__cubin_");
}

bool IsFunctionSymbol(std::string_view name) {
  return StartsWith(name, symbol::tvm_ffi_symbol_prefix) && !IsDataSymbol(name) &&
         !StartsWith(name, symbol::tvm_ffi_metadata_prefix) &&
         !StartsWith(name, symbol::tvm_ffi_doc_prefix);
}

constexpr size_t kPrefixSize = std::char_traits<char>::length(symbol::tvm_ffi_symbol_prefix);

class LibraryModule final : public ModuleObj {
 public:
  explicit LibraryModule(SymbolSource symbols) : symbols_(std::move(symbols)) {}
  LibraryModule(const LibraryModule&) = delete;
  // A closure may outlive the module, and must then get an error for its context.
  ~LibraryModule() {
    if (context_variable_) *context_variable_ = nullptr;
  }

  void BecomeContext(void* variable) {
    context_variable_ = static_cast<void**>(variable);
    *context_variable_ = static_cast<ModuleObj*>(this);
  }

  // NULL for any other class. Clients may be built without RTTI, which rules out dynamic_cast.
  static const LibraryModule* From(const Module& module) {
    return module->kind() == kKind ? static_cast<const LibraryModule*>(module.get()) : nullptr;
  }

  const char* kind() const final { return kKind; }
  int GetPropertyMask() const final { return Module::kBinarySerializable | Module::kRunnable; }

  Optional<Function> GetFunction(const String& name) final {
    TVMFFISafeCallType call = FindCall(symbol::tvm_ffi_symbol_prefix, name);
    if (!call) return std::nullopt;
    TVMFFIAny function{};
    TVM_FFI_CHECK_SAFE_CALL(
        tether::NewLibraryFunction(call, ObjectUnsafe::GetHeader(this), &function.v_ptr));
    function.type_index = kTVMFFIFunction;
    return AnyUnsafe::MoveTVMFFIAnyToAny(&function).cast<Function>();
  }

  Optional<String> GetFunctionDoc(const String& name) final {
    return CallForText(symbol::tvm_ffi_doc_prefix, name);
  }

  Optional<String> GetFunctionMetadata(const String& name) final {
    return CallForText(symbol::tvm_ffi_metadata_prefix, name);
  }

  // A kernel may be searching the imports on another thread, so they change under the lock.
  void ImportModule(const Module& other) final {
    {
      TableLock lock(TableMutex());
      if (!IsReachableFrom(other.get())) return imports_.push_back(other);
    }
    ThrowImportCycle();
  }

  void ClearImports() final {
    Array<Any> dropped;
    TableLock lock(TableMutex());
    std::swap(imports_, dropped);
  }

  Array<String> FunctionNames() const {
    std::set<std::string> names;
    for (const std::string& name : symbols_.list()) {
      if (IsFunctionSymbol(name) && symbols_.find(name)) names.insert(name.substr(kPrefixSize));
    }
    return std::vector<String>(names.begin(), names.end());
  }

  const SymbolSource& symbols() const { return symbols_; }

 private:
  static constexpr char kKind[] = "library";

  TVMFFISafeCallType FindCall(const char* prefix, const std::string& name) const {
    if (name.find('\0') != std::string::npos || IsDataSymbol(prefix + name)) return nullptr;
    return reinterpret_cast<TVMFFISafeCallType>(symbols_.find(prefix + name));
  }

  Optional<String> CallForText(const char* prefix, const String& name) const {
    TVMFFISafeCallType call = FindCall(prefix, name);
    if (!call) return std::nullopt;
    return Function::InvokeExternC(nullptr, call).cast<Optional<String>>();
  }

  SymbolSource symbols_;
  void** context_variable_ = nullptr;
};

SymbolSource SystemSource(const std::string& prefix) {
  auto find = [prefix](const std::string& name) -> void* {
    std::string own = std::string(name).insert(IsFunctionSymbol(name) ? kPrefixSize : 0, prefix);
    TableLock lock(TableMutex());
    const auto& table = Table<SystemSymbols>();
    auto found = table.find(table.count(own) ? own : name);
    return found == table.end() ? nullptr : found->second;
  };
  auto list = [prefix] {
    std::vector<std::string> names;
    for (const auto& [name, address] : Snapshot<SystemSymbols>()) {
      if (!StartsWith(name, symbol::tvm_ffi_symbol_prefix + prefix)) continue;
      names.push_back(std::string(name).erase(kPrefixSize, prefix.size()));
    }
    return names;
  };
  return {find, list, std::nullopt};
}

Module SystemModule(const std::string& prefix) {
  {
    TableLock lock(TableMutex());
    auto found = Table<SystemModules>().find(prefix);
    if (found != Table<SystemModules>().end()) return found->second;
  }
  Module module = OpenLibraryModule(SystemSource(prefix));
  TableLock lock(TableMutex());
  return Table<SystemModules>().try_emplace(prefix, module).first->second;
}

// `names` may hold the names of functions, or their symbols among others.
Module ModuleFromSymbols(const Function& lookup, const Array<String>& names, const Any& owner) {
  if (lookup == nullptr) TVM_FFI_THROW(TypeError) << "The symbol lookup must be a function";
  auto find = [lookup, owner](const std::string& name) {
    Any address = lookup(String(name));
    std::optional<int64_t> number = address.as<int64_t>();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return number ? reinterpret_cast<void*>(*number) : address.cast<void*>();
  };
  auto list = [names] {
    std::vector<std::string> symbols;
    for (const String& name : names) {
      bool is_symbol = name.starts_with(symbol::tvm_ffi_symbol_prefix);
      symbols.emplace_back(is_symbol ? name : symbol::tvm_ffi_symbol_prefix + name);
    }
    return symbols;
  };
  return OpenLibraryModule({find, list, std::nullopt, /*transient=*/true});
}

// The module in a library's context variable, if it is as good as new. A context is never freed, so
// another for each load would pile up.
std::optional<Module> UnusedContext(void* variable) {
  if (!variable) return std::nullopt;
  TableLock lock(TableMutex());
  auto found = Table<ContextModules>().find(*static_cast<void**>(variable));
  if (found == Table<ContextModules>().end()) return std::nullopt;
  const ModuleObj* module = found->second.get();
  bool is_unused = module->imports().empty() && (module->*ModuleAccess::kLentFunctions).empty();
  return is_unused ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Module OpenLibraryModule(SymbolSource symbols) {
  ObjectPtr<LibraryModule> library = make_object<LibraryModule>(std::move(symbols));
  const auto& find = library->symbols().find;
  for (const auto& [name, value] : Snapshot<ContextSymbols>()) {
    if (void* variable = find(name)) *static_cast<void**>(variable) = value;
  }
  auto get_library = [&] {
    Module module(library);
    if (void* variable = find(symbol::tvm_ffi_library_ctx)) {
      // The library keeps this pointer, and functions borrowed through it, for as long as it is
      // mapped.
      TableLock lock(TableMutex());
      if (!library->symbols().transient) Table<ContextModules>().emplace(module.get(), module);
      library->BecomeContext(variable);
    }
    return module;
  };
  if (const void* blob = find(symbol::tvm_ffi_library_bin)) return ReadBlob(blob, get_library);
  std::optional<Module> earlier = UnusedContext(find(symbol::tvm_ffi_library_ctx));
  return earlier && library->symbols().path ? *earlier : get_library();
}

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltinPacked("ffi.SystemLib", [](PackedArgs args, Any* result) {
    if (args.size() > 1) TVM_FFI_THROW(TypeError) << "ffi.SystemLib takes at most a prefix";
    *result = SystemModule(args.size() == 0 ? String() : args[0].cast<String>());
  });
  DefBuiltin("ffi.ModuleFromSymbols", ModuleFromSymbols);
  DefBuiltin("ffi.ModuleListFunctions", [](const Module& module) {
    const LibraryModule* library = LibraryModule::From(module);
    return library ? library->FunctionNames() : Array<String>();
  });
  DefBuiltin("ffi.ModuleGetPath", [](const Module& module) {
    const LibraryModule* library = LibraryModule::From(module);
    return library ? library->symbols().path : Optional<String>();
  });
  DefBuiltin("ffi.ModuleVisitContextSymbols", [](const Function& visit) {
    for (const auto& [name, value] : Snapshot<ContextSymbols>()) visit(String(name), value);
  });
}

}  // namespace tvm::ffi::details

using namespace tvm::ffi::details;

int TVMFFIEnvModRegisterContextSymbol(const char* name, void* value) {
  return RegisterSymbol<ContextSymbols>(__func__, name, value);
}

int TVMFFIEnvModRegisterSystemLibSymbol(const char* name, void* address) {
  return RegisterSymbol<SystemSymbols>(__func__, name, address);
}
