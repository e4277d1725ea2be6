// The ways in which a field of a host-defined type can be stored.
#ifndef TETHER_REFLECTION_HOST_FIELD_H_
#define TETHER_REFLECTION_HOST_FIELD_H_

#include <tvm/ffi/c_api.h>

namespace tvm::ffi::details {

struct HostStorage {
  enum Form { kScalar, kTagged, kHandle };

  Form form;
  int64_t size, alignment;
  TVMFFIFieldGetter getter;  // safe on zeroed bytes
};

// ValueError if a field cannot have that static type index.
HostStorage HostStorageOf(int64_t static_index);

}  // namespace tvm::ffi::details

#endif  // TETHER_REFLECTION_HOST_FIELD_H_
