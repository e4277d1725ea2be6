// The stack check. A thread's bounds are asked for once; after that a check is two comparisons.
#include "structural/reentry.h"

#include <algorithm>

#include "runtime/builtin.h"
#include "runtime/platform.h"

namespace tvm::ffi::graph {

void CheckStack() {
  thread_local const auto bounds = tether::platform::CurrentStack();
  // Enough for one more hook, even through an interpreter, and for throwing the error.
  const uintptr_t margin = std::clamp<uintptr_t>(bounds.size / 4, 16 << 10, 256 << 10);
  // On a coroutine's own stack the difference is out of range, and nothing can be known.
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (here - bounds.lowest < margin) {
    TVM_FFI_THROW(RecursionError)
        << "This thread's stack of " << (bounds.size >> 10)
        << " KiB is used up: hooks are nested too deeply, or a cycle is too long";
  }
}

Region ReadRegion(AnyView region) {
  const auto number = region.cast<int64_t>();
  if (number < kTVMFFIDefRegionKindNone || number > kTVMFFIDefRegionKindSimple) {
    TVM_FFI_THROW(ValueError) << "A definition region is 0, 1 or 2, not " << number;
  }
  return static_cast<Region>(number);
}

TVM_FFI_STATIC_INIT_BLOCK() { details::DefBuiltin("ffi.CheckStack", CheckStack); }

}  // namespace tvm::ffi::graph
