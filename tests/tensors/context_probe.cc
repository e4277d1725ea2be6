// Reports the context that a kernel finds. Each function ignores its further arguments, which are
// there to bring a context along.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

using namespace tvm::ffi;

namespace {

Any kept;

Tensor Empty(PackedArgs args) {
  return Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, {args[1].cast<int64_t>()}, {kDLFloat, 32, 1},
                              args[0].cast<DLDevice>());
}

int64_t Stream(PackedArgs args) {
  const auto device = args[0].cast<DLDevice>();
  return reinterpret_cast<int64_t>(TVMFFIEnvGetStream(device.device_type, device.device_id));
}

Any Fail() { TVM_FFI_THROW(ValueError) << "the kernel failed"; }

}  // namespace

#define PROBE(name, value)                                                                       \
  extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(void*, const TVMFFIAny* raw, int32_t count, \
                                                     TVMFFIAny* result) {                        \
    TVM_FFI_SAFE_CALL_BEGIN();                                                                   \
    [[maybe_unused]] const PackedArgs args(reinterpret_cast<const AnyView*>(raw), count);        \
    *reinterpret_cast<Any*>(result) = (value);                                                   \
    TVM_FFI_SAFE_CALL_END();                                                                     \
  }

PROBE(stream, Stream(args))
PROBE(has_allocator, TVMFFIEnvGetDLPackManagedTensorAllocator() != nullptr)
PROBE(empty, Empty(args))
PROBE(nested, (Map<String, Array<Tensor>>{{"out", {Empty(args)}}}))
PROBE(within, args[0].cast<Function>()())
PROBE(fail, Fail())
PROBE(echo, args[0])
PROBE(keep, (kept = args[0], nullptr))
PROBE(kept, kept)
PROBE(address, reinterpret_cast<int64_t>(args[0].cast<void*>()))
