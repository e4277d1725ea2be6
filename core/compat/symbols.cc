// libtvm_ffi_compat.so, for prebuilt libraries that import C++ symbols from the reference's core.
//
// Our headers have the same functions under the same mangled names, as inline calls of the ffi.*
// globals. Taking their addresses here makes the compiler emit them, and exports.map exports them.
#define TVM_FFI_MODULE_KEY_FUNCTION
#pragma GCC visibility push(default)
#include <tvm/ffi/extra/dataclass.h>
#include <tvm/ffi/extra/json.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/extra/serialization.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/extra/structural_hash.h>
#include <tvm/ffi/extra/visit_error_context.h>

#include <optional>
#include <tuple>

namespace tvm::ffi {

template <typename Result>
using Query = Result (ModuleObj::*)(const String&, bool);

[[gnu::used]] static constexpr std::tuple kEmitted{
    static_cast<Query<Optional<Function>>>(&ModuleObj::GetFunction),
    static_cast<Query<bool>>(&ModuleObj::ImplementsFunction),
    static_cast<Query<Optional<String>>>(&ModuleObj::GetFunctionDoc),
    static_cast<Query<Optional<String>>>(&ModuleObj::GetFunctionMetadata),
    &Module::LoadFromFile,
    &Module::VisitContextSymbols,
    &StructuralEqual::Equal,
    &StructuralEqual::GetFirstMismatch,
    &StructuralHash::Hash,
    &ToJSONGraph,
    &FromJSONGraph,
    &json::Parse,
    &json::Stringify,
    &DeepCopy,
    &ReprPrint,
    &RecursiveHash,
    &RecursiveEq,
    &RecursiveLt,
    &RecursiveLe,
    &RecursiveGt,
    &RecursiveGe,
    &VisitErrorContext::FindAccessPaths};

// Before 0.1.13 the indent was passed by value, as a class laid out like std::optional.
String OldStringify(const Any& value, const std::optional<int>& indent) __asm__(
    "_ZN3tvm3ffi4json9StringifyERKNS0_3AnyENS0_8OptionalIivEE");
String OldStringify(const Any& value, const std::optional<int>& indent) {
  return json::Stringify(value, indent);
}

}  // namespace tvm::ffi
#pragma GCC visibility pop
