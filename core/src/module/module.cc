// What works on a module of any kind: searching its imports, and the globals for its methods.
//
// A search takes each module's imports as a snapshot under the TableLock, and calls the module's
// virtual functions without it.
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/reflection/registry.h>

#include <unordered_map>

#include "module/library.h"
#include "runtime/builtin.h"
#include "runtime/support.h"

namespace tvm::ffi::details {

using tether::Table;
using tether::TableLock;
using tether::TableMutex;

namespace {

template <typename T>
T Snapshot(const T& member) {
  TableLock lock(TableMutex());
  return member;
}

// Subclasses built with the 0.1.13 and 0.1.13.post0 headers return a whole TVMFFIAny from this
// slot, and all others a handle. The result is given room for either, and its first word tells
// which.
Optional<Function> OwnFunction(ModuleObj* module, const String& name) {
  struct Result {
    // Like both real types, it is not trivial, and so is returned through a hidden pointer.
    ~Result() { TVMFFIObjectDecRef(handle()); }
    void* handle() const {
      return reinterpret_cast<uintptr_t>(words[0]) == kTVMFFIFunction ? words[1] : words[0];
    }
    void* words[2];
  };
  constexpr int kSlot = 2;
  using Method = Result (*)(ModuleObj*, const String&);
  const Method* vtable = nullptr;
  std::memcpy(static_cast<void*>(&vtable), static_cast<const void*>(module), sizeof(vtable));
  Result result = vtable[kSlot](module, name);
  if (!result.handle()) return std::nullopt;
  TVMFFIAny view{};
  view.type_index = kTVMFFIFunction;
  view.v_ptr = result.handle();
  return AnyView::CopyFromTVMFFIAny(view).cast<Function>();
}

// The first true answer from the imports of `root`, depth first. Each module is asked once.
template <typename Ask>
auto AskImports(ModuleObj* root, Ask ask) -> decltype(ask(root)) {
  std::vector<Module> pending;
  std::unordered_map<ModuleObj*, Module> asked;
  for (ModuleObj* module = root;;) {
    Array<Any> imports = Snapshot(module->imports());
    for (auto it = imports.rbegin(); it != imports.rend(); ++it) {
      pending.push_back((*it).cast<Module>());
    }
    while (!pending.empty() && asked.count(pending.back().get())) pending.pop_back();
    if (pending.empty()) return {};
    module = pending.back().get();
    asked.emplace(module, pending.back());
    if (auto answer = ask(module)) return answer;
  }
}

template <typename Method>
void DefQuery(const char* global, Method method) {
  DefBuiltin(global, [method](const Module& module, const String& name, bool query_imports) {
    auto ask = [&](ModuleObj* asked) { return method(asked, name); };
    auto answer = ask(module.get());
    return answer || !query_imports ? answer : AskImports(module.get(), ask);
  });
}

Function FindForLibrary(ModuleObj* library, const String& name) {
  auto ask = [&](ModuleObj* module) { return OwnFunction(module, name); };
  if (Optional<Function> imported = AskImports(library, ask)) return *imported;
  if (std::optional<Function> global = Function::GetGlobal(name)) return *global;
  TVM_FFI_THROW(RuntimeError) << "Cannot find function `" << name
                              << "` in the library's imports or among the global functions";
}

// Maps are searched and edited outside the lock, so a new entry goes into a copy.
Function LendFunction(ModuleObj* library, const String& name) {
  Map<String, Function>& lent = library->*ModuleAccess::kLentFunctions;
  for (;;) {
    Map<String, Function> before = Snapshot(lent);
    if (std::optional<Function> known = before.Get(name)) return *known;
    Map<String, Function> after = before;
    after.Set(name, FindForLibrary(library, name));
    TableLock lock(TableMutex());
    if (lent.same_as(before)) std::swap(lent, after);
  }
}

struct PinnedModules : std::unordered_map<const ModuleObj*, Module> {};

// The caller's reference outlasts the lock.
void UnpinModule(const Module& module) {
  TableLock lock(TableMutex());
  Table<PinnedModules>().erase(module.get());
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<ModuleObj>().def_ro("imports_", ModuleAccess::kImports);

  DefQuery("ffi.ModuleGetFunction", OwnFunction);
  DefQuery("ffi.ModuleImplementsFunction",
           [](ModuleObj* module, const String& name) { return module->ImplementsFunction(name); });
  DefQuery("ffi.ModuleGetFunctionDoc",
           [](ModuleObj* module, const String& name) { return module->GetFunctionDoc(name); });
  DefQuery("ffi.ModuleGetFunctionMetadata",
           [](ModuleObj* module, const String& name) { return module->GetFunctionMetadata(name); });
  DefBuiltin("ffi.ModuleGetKind", [](const Module& module) { return String(module->kind()); });
  DefBuiltin("ffi.ModuleGetPropertyMask",
             [](const Module& module) { return module->GetPropertyMask(); });
  DefBuiltin("ffi.ModuleGetWriteFormats",
             [](const Module& module) { return module->GetWriteFormats(); });
  DefBuiltin("ffi.ModuleInspectSource", [](const Module& module, const String& format) {
    return module->InspectSource(format);
  });
  DefBuiltin("ffi.ModuleWriteToFile",
             [](const Module& module, const String& path, const String& format) {
               module->WriteToFile(path, format);
             });
  DefBuiltin("ffi.ModuleImportModule",
             [](const Module& module, const Module& other) { module->ImportModule(other); });
  DefBuiltin("ffi.ModuleClearImports", [](const Module& module) { module->ClearImports(); });
  DefBuiltin("ffi.ModuleGlobalsAdd", [](const Module& module) {
    TableLock lock(TableMutex());
    Table<PinnedModules>().try_emplace(module.get(), module);
  });
  DefBuiltin("ffi.ModuleGlobalsRemove", UnpinModule);
}

}  // namespace tvm::ffi::details

int TVMFFIEnvModLookupFromImports(TVMFFIObjectHandle context, const char* name,
                                  TVMFFIObjectHandle* out) {
  using namespace tvm::ffi;
  if (!context || !name || !out) return tether::RaiseNull(__func__);
  TVM_FFI_SAFE_CALL_BEGIN();
  Function function = details::LendFunction(static_cast<ModuleObj*>(context), name);
  *out = AnyView(function).CopyToTVMFFIAny().v_obj;
  TVM_FFI_SAFE_CALL_END();
}
