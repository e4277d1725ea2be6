// The containers' `__s_visit__` hook, for visitors that descend by recursion.
//
// Visitors written for 0.1.13 or for Tether expect a map's keys and values, and those for the
// reference's later releases only the values. Our headers declare which, by the visitor's table.
// For an undeclared table, nothing but its library's constants tells the headers apart.
#include <tvm/ffi/details/visitor.h>

#include <unordered_map>

#include "runtime/builtin.h"
#include "runtime/platform.h"
#include "runtime/support.h"
#include "structural/children.h"
#include "structural/reentry.h"

namespace tvm::ffi::graph {
namespace {

struct VisitorTables : std::unordered_map<const void*, bool> {};

bool DeclareVisitorTable(void* table, bool meets_keys) {
  const tether::TableLock lock(tether::TableMutex());
  return tether::Table<VisitorTables>().emplace(table, meets_keys).first->second;
}

bool MeetsKeys(StructuralVisitorObj* visitor) {
  void* table = *details::CellOf<void*>(details::HeaderOf(visitor));
  {
    const tether::TableLock lock(tether::TableMutex());
    const auto& tables = tether::Table<VisitorTables>();
    if (const auto known = tables.find(table); known != tables.end()) return known->second;
  }
  // The default descent of Tether's first headers has the one, and that of 0.1.13 the other.
  using std::string_view_literals::operator""sv;
  const bool is_early =
      tether::platform::LibraryHasText(table, "ffi.CheckStack") ||
      tether::platform::LibraryHasText(table, "\0 must be an opaque function pointer"sv);
  return DeclareVisitorTable(table, is_early);
}

Expected<Optional<VisitInterrupt>> VisitContainer(StructuralVisitorObj* visitor,
                                                  AnyView container) {
  const bool skips_keys = IsMapping(container.type_index()) && !MeetsKeys(visitor);
  Children children{Any(container)};
  for (Any child; children.Next(&child);) {
    if (skips_keys && children.IsAtKey()) continue;
    auto result = visitor->VisitExpected(child);
    if (result.type_index() != kTVMFFINone) return details::Leaving(container, std::move(result));
  }
  return std::nullopt;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  for (const int32_t type : {kTVMFFIArray, kTVMFFIList, kTVMFFIMap, kTVMFFIDict}) {
    details::SetTypeAttr(type, reflection::type_attr::kStructuralVisit,
                         StructuralVisitHook::FromNative<VisitContainer>());
  }
  details::DefBuiltin("ffi._DeclareVisitor", DeclareVisitorTable);
}

}  // namespace tvm::ffi::graph
