// How the container globals release what an edit drops.
#ifndef TETHER_CORE_SRC_CONTAINER_DROPPED_H_
#define TETHER_CORE_SRC_CONTAINER_DROPPED_H_

#include <tvm/ffi/any.h>

#include <vector>

#include "runtime/owned.h"

namespace tvm::ffi::details {

// Outlives the edit. The headers release a value inline, but only TVMFFIObjectDecRef gives up the
// host's lock for a destructor that may wait for a thread.
class Dropped {
 public:
  Dropped() = default;
  Dropped(const Dropped&) = delete;
  Dropped& operator=(const Dropped&) = delete;
  ~Dropped() {
    for (TVMFFIObject* object : objects_) TVMFFIObjectDecRef(object);
  }

  void Keep(const Any& value) {
    const int32_t index = value.type_index();
    if (index < kTVMFFIStaticObjectBegin || tether::IsPlainData(index)) return;
    objects_.push_back(RawElement(value)->v_obj);
    TVMFFIObjectIncRef(objects_.back());
  }

 private:
  std::vector<TVMFFIObject*> objects_;
};

}  // namespace tvm::ffi::details

#endif  // TETHER_CORE_SRC_CONTAINER_DROPPED_H_
