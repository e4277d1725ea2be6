// The layout of a field of a host-defined type.
#ifndef TETHER_REFLECTION_HOST_FIELD_H_
#define TETHER_REFLECTION_HOST_FIELD_H_

#include "runtime/field_storage.h"

namespace tvm::ffi::details {

// ValueError if a field cannot have that static type index.
tether::HostLayout RequireHostLayout(int64_t static_index);

}  // namespace tvm::ffi::details

#endif  // TETHER_REFLECTION_HOST_FIELD_H_
