// Keeps a thread's state as the headers of 0.1.14 did, under the same names.
#include <tvm/ffi/c_api.h>

namespace tvm::ffi::details {

struct __attribute__((visibility("hidden"))) MessageDraft {
  __attribute__((noinline)) static void*& Slot() noexcept {
    static thread_local void* latest = nullptr;
    return latest;
  }
};

}  // namespace tvm::ffi::details

extern "C" int __tvm_ffi_slot(void* /*self*/, const TVMFFIAny* /*args*/, int32_t /*count*/,
                              TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = reinterpret_cast<int64_t>(&tvm::ffi::details::MessageDraft::Slot());
  return 0;
}
