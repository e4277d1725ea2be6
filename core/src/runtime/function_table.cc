// Functions made from C callbacks, and the table of global functions. An entry that leaves the
// table is destroyed after the TableLock is dropped, since its function's deleter may call back in.
#include "runtime/function_table.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/load_scope.h"

namespace tether {
namespace {

struct CallbackFunction {
  TVMFFIObject header;
  TVMFFIFunctionCell cell;
  TVMFFISafeCallType call;
  void* self;
  void (*release)(void*);
  void* resource;

  void Destroy() const {
    if (release) release(resource);
  }
};

// Compiles to two loads and a jump.
int Forward(void* object, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  const auto* function = static_cast<const CallbackFunction*>(object);
  return function->call(function->self, args, count, result);
}

int NewFunction(TVMFFISafeCallType call, void* self, void (*release)(void*), void* resource,
                TVMFFIObjectHandle* out) {
  auto* function = NewObject<CallbackFunction>(kTVMFFIFunction);
  if (!function) return RaiseOutOfMemory();
  *function = {function->header, {self || release ? Forward : call, nullptr}, call, self, release,
               resource};
  *out = function;
  return 0;
}

struct Global {
  std::string name;
  GlobalTexts texts;
  OwnedHandle function;
};

// A key points into its own entry.
using Globals = std::unordered_map<std::string_view, std::unique_ptr<Global>>;

// These two need the TableLock.
const Global* Find(std::string_view name) {
  auto found = Table<Globals>().find(name);
  return found == Table<Globals>().end() ? nullptr : found->second.get();
}

std::unique_ptr<Global> Take(std::string_view name) {
  auto node = Table<Globals>().extract(name);
  return node ? std::move(node.mapped()) : nullptr;
}

int SetGlobal(std::string_view name, std::string_view doc, std::string_view metadata,
              TVMFFIObjectHandle function, bool replace) {
  return Guarded([&] {
    if (!IsA(function, kTVMFFIFunction)) {
      return LoadScope::Refuse("Global Function `" + std::string(name) + "` is not a function");
    }
    auto entry = std::make_unique<Global>(
        Global{std::string(name), {std::string(doc), std::string(metadata)}, Share(function)});
    std::unique_ptr<Global> replaced;
    {
      TableLock lock(TableMutex());
      if (replace) replaced = Take(name);
      if (Table<Globals>().try_emplace(entry->name, std::move(entry)).second) return 0;
    }
    return LoadScope::Refuse("Global Function `" + std::string(name) + "` is already registered");
  });
}

}  // namespace

int NewLibraryFunction(TVMFFISafeCallType call, TVMFFIObjectHandle owner, TVMFFIObjectHandle* out) {
  int status = NewFunction(call, nullptr, [](void* held) { TVMFFIObjectDecRef(held); }, owner, out);
  if (status == 0) Retain(owner);
  return status;
}

std::optional<GlobalTexts> DescribeGlobal(std::string_view name) {
  TableLock lock(TableMutex());
  const Global* global = Find(name);
  return global ? std::optional(global->texts) : std::nullopt;
}

std::vector<std::string> GlobalNames() {
  std::vector<std::string> names;
  {
    TableLock lock(TableMutex());
    for (const auto& entry : Table<Globals>()) names.emplace_back(entry.first);
  }
  std::sort(names.begin(), names.end());
  return names;
}

bool RemoveGlobal(std::string_view name) {
  std::unique_ptr<Global> removed;
  TableLock lock(TableMutex());
  removed = Take(name);
  return removed != nullptr;
}

}  // namespace tether

using namespace tether;

int TVMFFIFunctionCreate(void* self, TVMFFISafeCallType call, void (*release)(void*),
                         TVMFFIObjectHandle* out) {
  if (!call || !out) return RaiseNull(__func__);
  return NewFunction(call, self, release, self, out);
}

int TVMFFIFunctionCall(TVMFFIObjectHandle function, TVMFFIAny* args, int32_t count,
                       TVMFFIAny* result) {
  if (!IsA(function, kTVMFFIFunction)) {
    TVMFFIErrorSetRaisedFromCStr("TypeError", "Only an ffi.Function can be called");
    return -1;
  }
  return TVMFFIFunctionGetCellPtr(function)->safe_call(function, args, count, result);
}

int TVMFFIFunctionGetGlobal(const TVMFFIByteArray* name, TVMFFIObjectHandle* out) {
  if (!name || !out) return RaiseNull(__func__);
  return Guarded([&] {
    TableLock lock(TableMutex());
    const Global* global = Find(View(name));
    *out = global ? Share(global->function.get()).release() : nullptr;
    return 0;
  });
}

int TVMFFIFunctionSetGlobal(const TVMFFIByteArray* name, TVMFFIObjectHandle function, int replace) {
  if (!name) return RaiseNull(__func__);
  return SetGlobal(View(name), "", R"({"type_schema":"{\"type\":\"ffi.Function\"}"})", function,
                   replace);
}

int TVMFFIFunctionSetGlobalFromMethodInfo(const TVMFFIMethodInfo* info, int replace) {
  if (!info) return RaiseNull(__func__);
  return SetGlobal(View(&info->name), View(&info->doc), View(&info->metadata),
                   ObjectOf(info->method), replace);
}
