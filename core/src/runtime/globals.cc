// The global functions that expose the runtime's own tables and markers.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/function.h>

#include <string>
#include <vector>

#include "runtime/builtin.h"
#include "runtime/function_table.h"
#include "runtime/type_table.h"

namespace tvm::ffi {

void details::RegisterBuiltin(const char* name, const Function& function,
                              const std::string& schema) {
  std::string metadata = R"({"type_schema":)" + std::string(EscapeStringJSON(schema)) +
                         R"(,"hold_gil":true,"ffi_builtin":true})";
  TVMFFIMethodInfo info = {tether::ByteArray(name),
                           {},
                           tether::ByteArray(metadata),
                           0,
                           AnyView(function).CopyToTVMFFIAny()};
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionSetGlobalFromMethodInfo(&info, 0));
}

namespace {

tether::GlobalTexts RequireGlobal(const std::string& name) {
  std::optional<tether::GlobalTexts> texts = tether::DescribeGlobal(name);
  if (!texts) TVM_FFI_THROW(RuntimeError) << "Global Function `" << name << "` is not registered";
  return *std::move(texts);
}

// f(-1) is the number of names, and f(i) one of them.
Function ListGlobalNames() {
  return Function::FromTyped([names = tether::GlobalNames()](int64_t index) -> Any {
    auto count = static_cast<int64_t>(names.size());
    if (index == -1) return count;
    if (index < 0 || index >= count) {
      TVM_FFI_THROW(IndexError) << "Index " << index << " out of bounds " << count;
    }
    return names[index];
  });
}

Array<String> TypeKeys() {
  Array<String> keys;
  for (std::string_view key : tether::RegisteredTypeKeys())
    keys.emplace_back(key.data(), key.size());
  return keys;
}

Function FromExternC(void* self, void* call, void* release) {
  return Function::FromExternC(self, reinterpret_cast<TVMFFISafeCallType>(call),
                               reinterpret_cast<void (*)(void*)>(release));
}

// A marker is known by its address, so it gets a reference that is never dropped.
void DefMarker(const char* getter) {
  ObjectRef marker(make_object<Object>());
  tether::Retain(AnyView(marker).CopyToTVMFFIAny().v_obj);
  details::DefBuiltin(getter, [marker] { return marker; });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  using details::DefBuiltin;
  DefBuiltin("ffi.FunctionListGlobalNamesFunctor", ListGlobalNames);
  DefBuiltin("ffi.FunctionRemoveGlobal",
             [](const String& name) { return tether::RemoveGlobal({name.data(), name.size()}); });
  DefBuiltin("ffi.GetGlobalFuncMetadata",
             [](const String& name) { return String(RequireGlobal(name).metadata); });
  DefBuiltin("ffi.GetGlobalFuncDoc",
             [](const String& name) { return String(RequireGlobal(name).doc); });
  DefBuiltin("ffi.FunctionFromExternC", FromExternC);
  DefBuiltin("ffi.GetRegisteredTypeKeys", TypeKeys);
  DefBuiltin("ffi._RetireTypeKey",
             [](const String& key) { return tether::RetireTypeKey({key.data(), key.size()}); });
  DefBuiltin("ffi.String", [](String value) { return value; });
  DefBuiltin("ffi.Bytes", [](Bytes value) { return value; });
  DefMarker("ffi.GetInvalidObject");
  DefMarker("ffi.GetKwargsObject");
}

}  // namespace tvm::ffi
