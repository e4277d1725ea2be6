// Loads modules from files.
//
// A shared object is never unmapped: the objects that it makes carry its deleters, and nothing
// tells the core when the last one has gone. So its initialisers run once, and what went wrong in
// them is remembered by file, to be raised again if the file is loaded again.
#include <map>
#include <stdexcept>

#include "module/library.h"
#include "runtime/builtin.h"
#include "runtime/load_scope.h"
#include "runtime/platform.h"

namespace tvm::ffi::details {
namespace {

namespace platform = tether::platform;
using tether::LoadScope;
using tether::Table;
using tether::TableLock;
using tether::TableMutex;

struct LoadRecord {
  std::optional<size_t> fingerprint;  // once the file is mapped
  void* library = nullptr;
  std::string problems;
};
struct RecordsByFile : std::map<std::pair<uint64_t, uint64_t>, LoadRecord> {};

// Also gives the library, if the file has been loaded before.
std::pair<LoadRecord*, void*> RecordOf(const platform::LibraryFile& file) {
  TableLock lock(TableMutex());
  LoadRecord* record = &Table<RecordsByFile>()[file.identity];
  if (record->fingerprint.value_or(file.fingerprint) != file.fingerprint) {
    throw std::runtime_error(
        "the file was overwritten while it was loaded, which has damaged the loaded copy. Restart "
        "the process, and replace a library by deleting it or renaming another over it");
  }
  return {record, record->library};
}

// NULL if an initialiser threw.
void* OpenNotingProblems(const std::string& path, std::string* problems) {
  LoadScope scope(problems);
  try {
    return platform::OpenLibrary(path);
  } catch (const platform::LoadFailure&) {
    throw;
  } catch (const std::exception& error) {
    LoadScope::Refuse(std::string(error.what()) +
                      " (thrown through the dynamic loader, which is now locked to other threads: "
                      "restart the process)");
    return nullptr;
  }
}

SymbolSource OpenSharedObject(const std::string& name) {
  platform::OpenCompanionLibrary("libtvm_ffi_compat.so");
  std::string path = platform::ResolveLibraryPath(name);
  std::string problems;
  void* library = nullptr;
  if (path[0] != '/') {
    // Only the loader can tell which file on its search path is meant.
    library = OpenNotingProblems(path, &problems);
    if (!library) throw std::runtime_error(problems);
    path = platform::LibraryPath(library);
  }
  platform::LibraryFile file = platform::InspectLibrary(path);
  auto [record, loaded] = RecordOf(file);
  if (!library) library = loaded ? loaded : OpenNotingProblems(path, &record->problems);
  {
    TableLock lock(TableMutex());
    record->fingerprint = file.fingerprint;
    record->library = library;
    if (!record->problems.append(problems).empty()) throw std::runtime_error(record->problems);
  }
  return {[library](const std::string& symbol) {
            return platform::FindSymbol(library, symbol.c_str());
          },
          [library] { return platform::ExportedFunctions(library); }, String(path)};
}

Module LoadSharedObject(const String& path, const String& /*format*/) {
  SymbolSource symbols;
  try {
    symbols = OpenSharedObject(path);
  } catch (const std::runtime_error& failure) {
    TVM_FFI_THROW(RuntimeError) << "Failed to load dynamic shared library " << path << ": "
                                << failure.what();
  }
  return OpenLibraryModule(std::move(symbols));
}

// Empty if the file's name has no extension. "libk.so.1.2" counts as "so".
std::string FormatOf(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  size_t dot = name.rfind('.');
  std::string format = dot == std::string::npos ? "" : name.substr(dot + 1);
  size_t version = name.rfind(".so.");
  bool is_versioned = version != std::string::npos &&
                      name.find_first_not_of("0123456789.", version + 3) == std::string::npos;
  return is_versioned || format == "dll" || format == "dylib" || format == "dso" ? "so" : format;
}

Module LoadFromFile(const String& path) {
  std::string format = FormatOf(path);
  if (format.empty()) {
    TVM_FFI_THROW(RuntimeError) << "Cannot tell the format of `" << path
                                << "`: it has no extension";
  }
  std::string name = "ffi.Module.load_from_file." + format;
  std::optional<Function> loader = Function::GetGlobal(name);
  if (!loader) {
    TVM_FFI_THROW(RuntimeError) << "Cannot load `" << path << "`: the loader for `." << format
                                << "` files, `" << name << "`, is not registered";
  }
  return (*loader)(path, String(format)).cast<Module>();
}

Any RunLibraryInitializers(const Function& run) {
  std::string problems;
  LoadScope scope(&problems);
  Any result = run();
  if (!problems.empty()) TVM_FFI_THROW(RuntimeError) << problems;
  return result;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBuiltin("ffi.ModuleLoadFromFile", LoadFromFile);
  DefBuiltin("ffi.Module.load_from_file.so", LoadSharedObject);
  DefBuiltin("ffi._DeferLoadError", [](const String& message) {
    return tether::ThisThread().load != nullptr && LoadScope::Refuse(message) == 0;
  });
  DefBuiltin("ffi.RunLibraryInitializers", RunLibraryInitializers);
}

}  // namespace tvm::ffi::details
