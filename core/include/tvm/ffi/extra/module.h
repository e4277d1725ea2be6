// A Module is a set of named functions, with other modules imported into it. Subclass ModuleObj to
// make a new kind. The core calls subclasses through the vtable, so the order of the virtual
// functions and of the data members is part of the ABI, and there is no virtual destructor.
#ifndef TVM_FFI_EXTRA_MODULE_H_
#define TVM_FFI_EXTRA_MODULE_H_

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/base.h>
#include <tvm/ffi/function.h>

#include <unordered_set>
#include <utility>
#include <vector>

// Empty in libtvm_ffi_compat.so alone, which makes that library the home of ModuleObj's vtable.
#ifndef TVM_FFI_MODULE_KEY_FUNCTION
#define TVM_FFI_MODULE_KEY_FUNCTION inline
#endif

namespace tvm::ffi {

class Module;

namespace details {
struct ModuleAccess;
}

class ModuleObj : public Object {
 public:
  virtual const char* kind() const = 0;
  /// Bits of Module::ModulePropertyMask.
  virtual int GetPropertyMask() const { return 0; }
  /// Looks in this module alone. The result must keep alive whatever it needs.
  virtual Optional<Function> GetFunction(const String& name) = 0;
  virtual bool ImplementsFunction(const String& name) { return GetFunction(name).has_value(); }
  virtual Optional<String> GetFunctionDoc(const String& /*name*/) { return std::nullopt; }
  /// A JSON object, whose `type_schema` describes the signature.
  virtual Optional<String> GetFunctionMetadata(const String& /*name*/) { return std::nullopt; }
  virtual void WriteToFile(const String& /*file*/, const String& /*format*/) const {
    ThrowUnsupported("WriteToFile");
  }
  virtual Array<String> GetWriteFormats() const { return {}; }
  /// What the global `ffi.Module.load_from_bytes.<kind>` takes.
  virtual Bytes SaveToBytes() const { ThrowUnsupported("SaveToBytes"); }
  virtual String InspectSource(const String& /*format*/) const { return {}; }
  /// An import that would close a cycle is a RuntimeError.
  TVM_FFI_MODULE_KEY_FUNCTION virtual void ImportModule(const Module& other);
  virtual void ClearImports() { imports_.clear(); }

  /// With `query_imports`, these go on to the imports, depth first.
  inline Optional<Function> GetFunction(const String& name, bool query_imports);
  inline bool ImplementsFunction(const String& name, bool query_imports);
  inline Optional<String> GetFunctionDoc(const String& name, bool query_imports);
  inline Optional<String> GetFunctionMetadata(const String& name, bool query_imports);

  const Array<Any>& imports() const { return imports_; }

  static constexpr int32_t _type_index = kTVMFFIModule;
  static constexpr bool _type_mutable = true;
  static constexpr bool _type_final = true;  // subclasses share this index
  TVM_FFI_DECLARE_OBJECT_INFO_STATIC("ffi.Module", ModuleObj, Object);

 protected:
  /// Whether this module is `other` or among its imports, however indirectly.
  bool IsReachableFrom(const ModuleObj* other) const {
    std::unordered_set<const ModuleObj*> seen{other};
    std::vector<const ModuleObj*> pending{other};
    while (!pending.empty()) {
      const ModuleObj* module = pending.back();
      pending.pop_back();
      for (const Any& item : module->imports_) {
        const auto* imported = item.as<ModuleObj>();
        if (imported != nullptr && seen.insert(imported).second) pending.push_back(imported);
      }
    }
    return seen.count(this) != 0;
  }

  [[noreturn]] static void ThrowImportCycle() {
    TVM_FFI_THROW(RuntimeError) << "Cyclic dependency: a module cannot come to import itself";
  }

  Array<Any> imports_;

 private:
  friend struct details::ModuleAccess;

  [[noreturn]] void ThrowUnsupported(const char* method) const {
    TVM_FFI_THROW(RuntimeError) << "Module[" << kind() << "] does not support " << method;
  }
  inline Any Query(const char* global, const String& name, bool query_imports);

  /// Owns the functions that TVMFFIEnvModLookupFromImports has lent out.
  Map<String, Function> lent_functions_;
};

class Module : public ObjectRef {
 public:
  enum ModulePropertyMask : int {
    kBinarySerializable = 1,    ///< has SaveToBytes
    kRunnable = 2,              ///< its functions can be called
    kCompilationExportable = 4  ///< WriteToFile gives something to compile or link
  };

  explicit Module(const ObjectPtr<ModuleObj>& module) : ObjectRef(ObjectPtr<Object>(module)) {
    if (!defined()) TVM_FFI_THROW(ValueError) << "A Module cannot be null";
  }

  /// Hands `path` to the global `ffi.Module.load_from_file.<extension>`.
  static Module LoadFromFile(const String& path) {
    return Function::GetGlobalRequired("ffi.ModuleLoadFromFile")(path).cast<Module>();
  }

  /// Calls `visit` with each pair given to TVMFFIEnvModRegisterContextSymbol.
  static void VisitContextSymbols(const TypedFunction<void(String, void*)>& visit) {
    Function::GetGlobalRequired("ffi.ModuleVisitContextSymbols")(visit.packed());
  }

  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(Module, ObjectRef, ModuleObj);
};

// NOLINTNEXTLINE(misc-definitions-in-headers)
TVM_FFI_MODULE_KEY_FUNCTION void ModuleObj::ImportModule(const Module& other) {
  if (IsReachableFrom(other.get())) ThrowImportCycle();
  imports_.push_back(other);
}

inline Any ModuleObj::Query(const char* global, const String& name, bool query_imports) {
  Module self(details::ObjectUnsafe::ObjectPtrFromUnowned<ModuleObj>(this));
  return Function::GetGlobalRequired(global)(self, name, query_imports);
}

inline Optional<Function> ModuleObj::GetFunction(const String& name, bool query_imports) {
  return Query("ffi.ModuleGetFunction", name, query_imports).cast<Optional<Function>>();
}

inline bool ModuleObj::ImplementsFunction(const String& name, bool query_imports) {
  return Query("ffi.ModuleImplementsFunction", name, query_imports).cast<bool>();
}

inline Optional<String> ModuleObj::GetFunctionDoc(const String& name, bool query_imports) {
  return Query("ffi.ModuleGetFunctionDoc", name, query_imports).cast<Optional<String>>();
}

inline Optional<String> ModuleObj::GetFunctionMetadata(const String& name, bool query_imports) {
  return Query("ffi.ModuleGetFunctionMetadata", name, query_imports).cast<Optional<String>>();
}

/// The names by which a library offers things to its loader.
namespace symbol {
inline constexpr const char* tvm_ffi_symbol_prefix = "__tvm_ffi_";  ///< then a function's name
inline constexpr const char* tvm_ffi_main = "__tvm_ffi_main";       ///< the default entry
inline constexpr const char* tvm_ffi_metadata_prefix = "__tvm_ffi__metadata_";
inline constexpr const char* tvm_ffi_doc_prefix = "__tvm_ffi__doc_";
/// A `void*` variable, which the loader points at the library's own module.
inline constexpr const char* tvm_ffi_library_ctx = "__tvm_ffi__library_ctx";
/// The first byte of a blob of serialised modules.
inline constexpr const char* tvm_ffi_library_bin = "__tvm_ffi__library_bin";
}  // namespace symbol

}  // namespace tvm::ffi

#endif  // TVM_FFI_EXTRA_MODULE_H_
