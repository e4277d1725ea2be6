// The one judgement of how a field is stored. It is made when the field is registered, and kept in
// the type's entry for the graph code, for release and for the binding.
#ifndef TETHER_RUNTIME_FIELD_STORAGE_H_
#define TETHER_RUNTIME_FIELD_STORAGE_H_

#include <tvm/ffi/c_api.h>

#include <optional>

#include "binding_api.h"

namespace tether {

// Also corrects a static type index that would mislead other readers of the table.
FieldStorage ClassifyField(TVMFFIFieldInfo* field);

// How the host's fields are laid out.
struct HostLayout {
  FieldStorage storage;
  int64_t size, alignment;
  TVMFFIFieldGetter getter;  // safe on zeroed bytes
};

// Nothing if a host's field cannot have that static type index.
std::optional<HostLayout> HostLayoutOf(int64_t static_index);

}  // namespace tether

#endif  // TETHER_RUNTIME_FIELD_STORAGE_H_
