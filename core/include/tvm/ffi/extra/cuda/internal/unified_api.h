// One set of names over CUDA's two ways to load and launch a cubin. The runtime API has had library
// management since 12.8; before that, or on request, the driver API is used and needs -lcuda.
// The functions return CUDA's status and never throw.
#ifndef TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_
#define TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_

#include <cuda.h>
#include <tvm/ffi/extra/cuda/base.h>

#include <cstdint>

#ifndef TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
#define TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API (CUDART_VERSION < 12080)
#endif

// Libraries may differ in their choice, so the two forms must not share mangled names.
#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API
#define TVM_FFI_CUDA_API_NAMESPACE cuda_driver
#elif CUDART_VERSION >= 12080
#define TVM_FFI_CUDA_API_NAMESPACE cuda_runtime
#else
#error "Before CUDA 12.8, cubins need TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API=1 and -lcuda"
#endif

namespace tvm {
namespace ffi {
namespace cuda_api {
inline namespace TVM_FFI_CUDA_API_NAMESPACE {

#if TVM_FFI_CUBIN_LAUNCHER_USE_DRIVER_API

using StreamHandle = CUstream;
using ResultType = CUresult;
using DeviceHandle = CUdevice;
using LibraryHandle = CUlibrary;
using KernelHandle = CUkernel;
using LaunchConfig = CUlaunchConfig;
using LaunchAttrType = CUlaunchAttribute;
using DeviceAttrType = CUdevice_attribute;
constexpr ResultType kSuccess = CUDA_SUCCESS;
constexpr auto kClusterDimension = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
constexpr auto kSharedMemoryPerBlock = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK;

inline const char* ErrorName(ResultType status) {
  const char* name = nullptr;
  return cuGetErrorName(status, &name) == kSuccess ? name : "unknown";
}

inline const char* ErrorText(ResultType status) {
  const char* text = nullptr;
  return cuGetErrorString(status, &text) == kSuccess ? text : "unknown";
}

inline ResultType LoadLibrary(LibraryHandle* library, const void* image) {
  // Only the runtime initialises itself.
  if (const ResultType status = cuInit(0); status != kSuccess) return status;
  return cuLibraryLoadData(library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

inline ResultType UnloadLibrary(LibraryHandle library) { return cuLibraryUnload(library); }

inline ResultType GetKernel(KernelHandle* kernel, LibraryHandle library, const char* name) {
  return cuLibraryGetKernel(kernel, library, name);
}

inline ResultType GetDeviceCount(int* count) { return cuDeviceGetCount(count); }

// For an ordinal that does not exist, a handle that every call refuses.
inline DeviceHandle GetDeviceHandle(int ordinal) {
  DeviceHandle device = 0;
  return cuDeviceGet(&device, ordinal) == kSuccess ? device : CU_DEVICE_INVALID;
}

inline ResultType GetDeviceAttribute(int* value, DeviceAttrType attribute, DeviceHandle device) {
  return cuDeviceGetAttribute(value, attribute, device);
}

inline ResultType GetKernelSharedMem(KernelHandle kernel, int& bytes, DeviceHandle device) {
  return cuKernelGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel, device);
}

inline ResultType SetKernelMaxDynamicSharedMem(KernelHandle kernel, int bytes,
                                               DeviceHandle device) {
  return cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes, kernel,
                              device);
}

inline LaunchConfig PlainLaunchConfig(StreamHandle stream, uint32_t smem, dim3 grid, dim3 block) {
  return {grid.x, grid.y, grid.z, block.x, block.y, block.z, smem, stream, nullptr, 0};
}

inline CUlaunchAttributeValue& ValueOf(LaunchAttrType& attribute) { return attribute.value; }

inline ResultType LaunchKernel(KernelHandle kernel, void** args, dim3 grid, dim3 block,
                               StreamHandle stream, uint32_t smem = 0) {
  return cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), grid.x, grid.y, grid.z, block.x,
                        block.y, block.z, smem, stream, args, nullptr);
}

inline ResultType LaunchKernelEx(KernelHandle kernel, void** args, const LaunchConfig& config) {
  return cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), args, nullptr);
}

#else

using StreamHandle = cudaStream_t;
using ResultType = cudaError_t;
using DeviceHandle = int;
using LibraryHandle = cudaLibrary_t;
using KernelHandle = cudaKernel_t;
using LaunchConfig = cudaLaunchConfig_t;
using LaunchAttrType = cudaLaunchAttribute;
using DeviceAttrType = cudaDeviceAttr;
constexpr ResultType kSuccess = cudaSuccess;
constexpr auto kClusterDimension = cudaLaunchAttributeClusterDimension;
constexpr auto kSharedMemoryPerBlock = cudaDevAttrMaxSharedMemoryPerBlock;

inline const char* ErrorName(ResultType status) { return cudaGetErrorName(status); }

inline const char* ErrorText(ResultType status) { return cudaGetErrorString(status); }

inline ResultType LoadLibrary(LibraryHandle* library, const void* image) {
  return cudaLibraryLoadData(library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

inline ResultType UnloadLibrary(LibraryHandle library) { return cudaLibraryUnload(library); }

inline ResultType GetKernel(KernelHandle* kernel, LibraryHandle library, const char* name) {
  return cudaLibraryGetKernel(kernel, library, name);
}

inline ResultType GetDeviceCount(int* count) { return cudaGetDeviceCount(count); }

inline DeviceHandle GetDeviceHandle(int ordinal) { return ordinal; }

inline ResultType GetDeviceAttribute(int* value, DeviceAttrType attribute, DeviceHandle device) {
  return cudaDeviceGetAttribute(value, attribute, device);
}

// The runtime answers for the current device only.
inline ResultType GetKernelSharedMem(KernelHandle kernel, int& bytes, DeviceHandle /*device*/) {
  cudaFuncAttributes attributes{};
  const ResultType status = cudaFuncGetAttributes(&attributes, static_cast<const void*>(kernel));
  bytes = static_cast<int>(attributes.sharedSizeBytes);
  return status;
}

inline ResultType SetKernelMaxDynamicSharedMem(KernelHandle kernel, int bytes,
                                               DeviceHandle device) {
  const ResultType status = cudaKernelSetAttributeForDevice(
      kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes, device);
  // One device may refuse, and the caller's next cudaGetLastError must not report that.
  if (status != kSuccess) cudaGetLastError();
  return status;
}

inline LaunchConfig PlainLaunchConfig(StreamHandle stream, uint32_t smem, dim3 grid, dim3 block) {
  return {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, smem, stream, nullptr, 0};
}

inline cudaLaunchAttributeValue& ValueOf(LaunchAttrType& attribute) { return attribute.val; }

inline ResultType LaunchKernel(KernelHandle kernel, void** args, dim3 grid, dim3 block,
                               StreamHandle stream, uint32_t smem = 0) {
  return cudaLaunchKernel(static_cast<const void*>(kernel), {grid.x, grid.y, grid.z},
                          {block.x, block.y, block.z}, args, smem, stream);
}

inline ResultType LaunchKernelEx(KernelHandle kernel, void** args, const LaunchConfig& config) {
  return cudaLaunchKernelExC(&config, static_cast<const void*>(kernel), args);
}

#endif

inline void GetErrorString(ResultType status, const char** name, const char** text) {
  *name = ErrorName(status);
  *text = ErrorText(status);
}

// Fills in `config`, with clusters of `cluster_dim` blocks along x if that is above 1.
// `config` then points at `attribute`, which must live until the launch.
inline ResultType ConstructLaunchConfig(KernelHandle /*kernel*/, StreamHandle stream, uint32_t smem,
                                        dim3 grid, dim3 block, int cluster_dim,
                                        LaunchConfig& config, LaunchAttrType& attribute) {
  config = PlainLaunchConfig(stream, smem, grid, block);
  if (cluster_dim > 1) {
    attribute.id = kClusterDimension;
    ValueOf(attribute).clusterDim = {static_cast<unsigned int>(cluster_dim), 1, 1};
    config.attrs = &attribute;
    config.numAttrs = 1;
  }
  return kSuccess;
}

}  // namespace TVM_FFI_CUDA_API_NAMESPACE
}  // namespace cuda_api
}  // namespace ffi
}  // namespace tvm

// Throws RuntimeError unless `call`, which gives a cuda_api::ResultType, succeeds.
#define TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(call)                                         \
  do {                                                                                        \
    const ::tvm::ffi::cuda_api::ResultType tvm_ffi_status = (call);                           \
    if (tvm_ffi_status != ::tvm::ffi::cuda_api::kSuccess) {                                   \
      TVM_FFI_THROW(RuntimeError) << "CUDA Error: "                                           \
                                  << ::tvm::ffi::cuda_api::ErrorName(tvm_ffi_status) << " ("  \
                                  << static_cast<int>(tvm_ffi_status)                         \
                                  << "): " << ::tvm::ffi::cuda_api::ErrorText(tvm_ffi_status) \
                                  << ::tvm::ffi::details::CudaAdvice(tvm_ffi_status);         \
    }                                                                                         \
  } while (0)

#endif  // TVM_FFI_EXTRA_CUDA_INTERNAL_UNIFIED_API_H_
