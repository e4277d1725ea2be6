// A library module finds its functions by symbol name. Shared objects, the system library and
// object-file loaders differ only in where the symbols come from.
#ifndef TETHER_MODULE_LIBRARY_H_
#define TETHER_MODULE_LIBRARY_H_

#include <tvm/ffi/extra/module.h>

#include <functional>
#include <string>
#include <vector>

namespace tvm::ffi::details {

struct ModuleAccess {
  static constexpr auto kImports = &ModuleObj::imports_;
  static constexpr auto kLentFunctions = &ModuleObj::lent_functions_;
};

struct SymbolSource {
  // NULL if there is no such symbol.
  std::function<void*(const std::string& symbol)> find;
  // Symbols among which are those of all the functions.
  std::function<std::vector<std::string>()> list;
  Optional<String> path;
  // Whether the code may be unmapped once `find` is destroyed. Otherwise it stays for good.
  bool transient = false;
};

// Fills in the context symbols and builds the modules of the blob, if there is one.
Module OpenLibraryModule(SymbolSource symbols);

// The root of the modules serialised at `blob`. `get_library` stands in for the `_lib` records.
Module ReadBlob(const void* blob, const std::function<Module()>& get_library);

}  // namespace tvm::ffi::details

#endif  // TETHER_MODULE_LIBRARY_H_
