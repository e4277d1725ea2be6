// Uses the CUDA helpers against a fake CUDA, over whichever API the build chooses.
#include <tvm/ffi/extra/cuda/cubin_launcher.h>
#include <tvm/ffi/extra/cuda/device_guard.h>
#include <tvm/ffi/function.h>

#include <utility>

#include "building/fake_cuda.h"

namespace ffi = tvm::ffi;
namespace api = ffi::cuda_api;

constexpr unsigned char kImage[] = "embedded";
TVM_FFI_EMBED_CUBIN_FROM_BYTES(bytes, kImage);

namespace {

std::string TakeLog() { return std::exchange(fake::log, {}).str(); }

// The module is gone before the launch.
void Launch(const ffi::Bytes& image, const char* name, unsigned blocks, int cluster, void* stream) {
  const ffi::CubinKernel kernel = ffi::CubinModule(image)[name];
  int argument = 42;
  void* args[] = {&argument};
  const ffi::dim3 grid(blocks, 2), block(4, 5, 6);
  auto handle = static_cast<api::StreamHandle>(stream);
  if (cluster == 0) {
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(kernel.Launch(args, grid, block, handle, 64));
    return;
  }
  api::LaunchConfig config;
  api::LaunchAttrType attribute;
  api::ConstructLaunchConfig(kernel.GetHandle(), handle, 64, grid, block, cluster, config,
                             attribute);
  TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(kernel.LaunchEx(args, config));
}

void AllowShared(int64_t bytes) {
  ffi::CubinModule("k").GetKernelWithMaxDynamicSharedMemory("k", bytes);
}

void FindEmbedded() { TVM_FFI_EMBED_CUBIN_GET_KERNEL(bytes, "embedded"); }

void OnDevice(int device, const ffi::Function& body) {
  const ffi::CUDADeviceGuard guard(device);
  body(fake::current_device);
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(take_log, TakeLog);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(launch, Launch);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(allow_shared, AllowShared);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(find_embedded, FindEmbedded);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(on_device, OnDevice);
