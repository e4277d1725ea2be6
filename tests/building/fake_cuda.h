// Stands in for the CUDA runtime and driver in a test library, and logs the calls that it gets.
// There are two devices. An image is the text of its only kernel's name, and its own handle.
#ifndef TETHER_TESTS_FAKE_CUDA_H_
#define TETHER_TESTS_FAKE_CUDA_H_

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <sstream>

namespace fake {

constexpr int kDevices = 2;
constexpr int kStaticShared = 1000;
constexpr int kDefaultShared[kDevices] = {48000, 32000};
constexpr int kMostShared[kDevices] = {200000, 100000};
// The runtime and the driver number their errors alike.
constexpr int kInvalid = CUDA_ERROR_INVALID_VALUE;

inline std::ostringstream log;
inline int current_device = 0;

template <typename... Words>
int Log(const Words&... words) {
  ((log << words << ' '), ...) << '\n';
  return 0;
}

template <typename Library>
int Load(Library* library, const void* image) {
  if (std::strcmp(static_cast<const char*>(image), "other gpu") == 0) {
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  *library = reinterpret_cast<Library>(strdup(static_cast<const char*>(image)));
  return Log("load", static_cast<const char*>(image));
}

inline int Unload(void* library) {
  Log("unload", static_cast<const char*>(library));
  std::free(library);
  return 0;
}

template <typename Kernel>
int Find(Kernel* kernel, void* library, const char* name) {
  *kernel = static_cast<Kernel>(library);
  return std::strcmp(static_cast<const char*>(library), name) == 0 ? 0 : CUDA_ERROR_NOT_FOUND;
}

inline int Launch(const void* kernel, dim3 grid, dim3 block, void** args, size_t shared,
                  void* stream, unsigned cluster) {
  if (grid.x == 0) return kInvalid;
  return Log("launch", static_cast<const char*>(kernel), "grid", grid.x, grid.y, grid.z, "block",
             block.x, block.y, block.z, "argument", *static_cast<int*>(args[0]), "shared", shared,
             "stream", reinterpret_cast<intptr_t>(stream), "cluster", cluster);
}

inline int Answer(int* out, int value, bool valid = true) {
  *out = value;
  return valid ? 0 : kInvalid;
}

inline int AllowShared(int attribute, int bytes, int device) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return kInvalid;
  return bytes > kMostShared[device] ? kInvalid : Log("allow", bytes, "on", device);
}

inline int DeviceAttribute(int* value, int attribute, int device) {
  return Answer(value, kDefaultShared[device],
                attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
}

}  // namespace fake

#define DRIVER(signature, status) \
  CUresult signature { return static_cast<CUresult>(status); }
#define RUNTIME(signature, status) \
  cudaError_t signature { return static_cast<cudaError_t>(status); }

// NOLINTBEGIN(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
extern "C" {

DRIVER(cuInit(unsigned), 0)
DRIVER(cuGetErrorName(CUresult, const char** name), (*name = "NAME", 0))
DRIVER(cuGetErrorString(CUresult, const char** text), (*text = "text", 0))
DRIVER(cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                         CUlibraryOption*, void**, unsigned),
       fake::Load(library, image))
DRIVER(cuLibraryUnload(CUlibrary library), fake::Unload(library))
DRIVER(cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name),
       fake::Find(kernel, library, name))
DRIVER(cuDeviceGetCount(int* count), fake::Answer(count, fake::kDevices))
DRIVER(cuDeviceGet(CUdevice* device, int ordinal), fake::Answer(device, ordinal))
DRIVER(cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device),
       fake::DeviceAttribute(value, attribute, device))
DRIVER(cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel, CUdevice),
       fake::Answer(value, fake::kStaticShared, attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES))
DRIVER(cuKernelSetAttribute(CUfunction_attribute attribute, int bytes, CUkernel, CUdevice device),
       fake::AllowShared(attribute, bytes, device))
DRIVER(cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                      unsigned by, unsigned bz, unsigned shared, CUstream stream, void** args,
                      void**),
       fake::Launch(kernel, {gx, gy, gz}, {bx, by, bz}, args, shared, stream, 1))
DRIVER(cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction kernel, void** args, void**),
       fake::Launch(kernel, {c->gridDimX, c->gridDimY, c->gridDimZ},
                    {c->blockDimX, c->blockDimY, c->blockDimZ}, args, c->sharedMemBytes, c->hStream,
                    c->numAttrs ? c->attrs->value.clusterDim.x : 1))

const char* cudaGetErrorName(cudaError_t) { return "NAME"; }
const char* cudaGetErrorString(cudaError_t) { return "text"; }
RUNTIME(cudaGetLastError(), 0)
RUNTIME(cudaGetDevice(int* device), fake::Answer(device, fake::current_device))
RUNTIME(cudaSetDevice(int device), device < fake::kDevices
                                       ? fake::Log("device", fake::current_device = device)
                                       : fake::kInvalid)
RUNTIME(cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption*, void**,
                            unsigned, cudaLibraryOption*, void**, unsigned),
        fake::Load(library, image))
RUNTIME(cudaLibraryUnload(cudaLibrary_t library), fake::Unload(library))
RUNTIME(cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name),
        fake::Find(kernel, library, name))
RUNTIME(cudaGetDeviceCount(int* count), fake::Answer(count, fake::kDevices))
RUNTIME(cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device),
        fake::DeviceAttribute(value, attribute, device))
RUNTIME(cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*),
        (attributes->sharedSizeBytes = fake::kStaticShared, 0))
RUNTIME(cudaKernelSetAttributeForDevice(cudaKernel_t, cudaFuncAttribute attribute, int bytes,
                                        int device),
        fake::AllowShared(attribute, bytes, device))
RUNTIME(cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** args, size_t shared,
                         cudaStream_t stream),
        fake::Launch(kernel, grid, block, args, shared, stream, 1))
RUNTIME(cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* kernel, void** args),
        fake::Launch(kernel, c->gridDim, c->blockDim, args, c->dynamicSmemBytes, c->stream,
                     c->numAttrs ? c->attrs->val.clusterDim.x : 1))
}
// NOLINTEND(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)

#endif  // TETHER_TESTS_FAKE_CUDA_H_
