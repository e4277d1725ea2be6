// Reads the few keys of metadata that native code acts on. This runs during registration, so it
// uses the JSON reader's plain functions and nothing that has to be registered first.
#include "runtime/metadata.h"

#include "binding_api.h"
#include "json/reader.h"
#include "runtime/builtin.h"

namespace tether {
namespace {

using tvm::ffi::json::Reader;

// `read(name)` must consume the member's value.
template <typename F>
void ForEachMember(Reader* in, F read) {
  for (bool more = in->BeginObject(); more; more = in->More('}')) read(std::string(in->ReadName()));
}

std::string SchemaType(const std::string& schema) {
  std::string type;
  Reader in(schema);
  ForEachMember(&in, [&](const std::string& name) {
    if (name == "type") {
      type = in.ReadString();
    } else {
      in.ReadValue();
    }
  });
  return type;
}

int TraitOfFlag(std::string_view name) {
  if (name == "hold_gil") return kHoldsGil;
  if (name == "auto_init") return kMatchesKeywords;
  return name == "ffi_builtin" ? kIsBuiltin : 0;
}

}  // namespace

Metadata Metadata::Read(std::string_view text) try {
  Metadata found;
  if (text.empty()) return found;
  Reader in(text);
  ForEachMember(&in, [&](const std::string& name) {
    if (name == "type_schema" && in.Peek() == '"') {
      found.schema_type = SchemaType(std::string(in.ReadString()));
      return;
    }
    // A user's own entry of that name is never a list.
    if (name == "kernel" && in.Peek() == '[') found.call_traits |= kIsKernel;
    const std::optional<bool> flag = in.ReadValue().as<bool>();
    if (name == "__ffi_as_is__") found.is_stored_as_is = flag;
    if (name == "arg_defaults" || name == "kw_only_from") found.call_traits |= kHasDefaults;
    if (flag.value_or(false)) found.call_traits |= TraitOfFlag(name);
  });
  return found;
} catch (const tvm::ffi::Error&) {
  return {};
}

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::details::DefBuiltin("ffi._CallTraits", [](const tvm::ffi::String& text) {
    return Metadata::Read(text.view()).call_traits;
  });
}

}  // namespace tether
