// The containers' `__s_mutate__` hooks. The reference's headers from 0.1.14.post0 on have an inline
// rewriter, which TVM's passes use, and it leaves the containers to the runtime.
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/reflection/registry.h>

#include "structural/reentry.h"
#include "structural/value.h"

namespace tvm::ffi::graph {
namespace {

// A mutator's result is a replacement, an Error, or a value of this type.
constexpr int32_t kUnchanged = 13;

// How a client's mutator object begins.
struct Mutator {
  struct Table {
    TVMFFIAny (*mutate)(Mutator* self, AnyView value) noexcept;
  };

  TVMFFIObject header;
  const Table* table;

  /// Returns whether `*value` is now another.
  bool Rewrite(Any* value) {
    TVMFFIAny raw = table->mutate(this, *value);
    if (raw.type_index == kUnchanged) return false;
    Any result = details::AnyUnsafe::MoveTVMFFIAnyToAny(&raw);
    if (result.type_index() == kTVMFFIError) throw result.cast<Error>();
    return !std::exchange(*value, result).same_as(result);
  }
};

// Both work on a copy of the contents, as a callback may change a List or a Dict meanwhile.
template <typename Sequence>
Any RewriteItems(Mutator* mutator, const Sequence& sequence) {
  std::vector<Any> items(sequence.begin(), sequence.end());
  bool changed = false;
  for (Any& item : items) changed |= mutator->Rewrite(&item);
  return changed ? Any(Sequence(items)) : Scalar(kUnchanged, 0);
}

template <typename Mapping>
Any RewriteValues(Mutator* mutator, const Mapping& mapping) {
  std::vector<std::pair<Any, Any>> entries(mapping.begin(), mapping.end());
  bool changed = false;
  for (auto& entry : entries) changed |= mutator->Rewrite(&entry.second);
  return changed ? Any(Mapping(entries.begin(), entries.end())) : Scalar(kUnchanged, 0);
}

TVMFFIAny MutateContainer(Mutator* mutator, AnyView container) noexcept {
  return details::CatchVisit([&] {
    CheckStack();
    switch (container.type_index()) {
      case kTVMFFIArray:
        return RewriteItems(mutator, container.cast<Array<Any>>());
      case kTVMFFIList:
        return RewriteItems(mutator, container.cast<List<Any>>());
      case kTVMFFIMap:
        return RewriteValues(mutator, container.cast<Map<Any, Any>>());
      default:
        return RewriteValues(mutator, container.cast<Dict<Any, Any>>());
    }
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  for (const int32_t type : {kTVMFFIArray, kTVMFFIList, kTVMFFIMap, kTVMFFIDict}) {
    details::SetTypeAttr(type, "__s_mutate__", reinterpret_cast<void*>(MutateContainer));
  }
}

}  // namespace tvm::ffi::graph
