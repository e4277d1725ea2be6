// Loads a cubin or fatbin and launches its kernels from host code that nvcc never saw.
// The image is loaded as a CUDA library, which serves every device and context. A module and the
// kernels taken from it own that library together.
#ifndef TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_
#define TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_

#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/cuda/base.h>
#include <tvm/ffi/extra/cuda/internal/unified_api.h>
#include <tvm/ffi/string.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

namespace tvm {
namespace ffi {
inline namespace TVM_FFI_CUDA_API_NAMESPACE {

class CubinKernel {
 public:
  // `library` must outlive the kernel. CubinModule::GetKernel sees to that itself.
  CubinKernel(cuda_api::LibraryHandle library, const char* name) {
    const cuda_api::ResultType status = cuda_api::GetKernel(&kernel_, library, name);
    if (static_cast<int>(status) == static_cast<int>(CUDA_ERROR_NOT_FOUND)) {
      TVM_FFI_THROW(RuntimeError) << "The cubin has no kernel `" << name
                                  << "`; declare it extern \"C\", or give its mangled name";
    }
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(status);
  }
  CubinKernel(CubinKernel&&) noexcept = default;
  CubinKernel& operator=(CubinKernel&&) noexcept = default;

  // `args` holds the address of each argument. The launch is asynchronous, and its status is
  // returned for TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR.
  cuda_api::ResultType Launch(void** args, dim3 grid, dim3 block, cuda_api::StreamHandle stream,
                              uint32_t dyn_smem_bytes = 0) const {
    return cuda_api::LaunchKernel(kernel_, args, grid, block, stream, dyn_smem_bytes);
  }

  cuda_api::ResultType LaunchEx(void** args, const cuda_api::LaunchConfig& config) const {
    return cuda_api::LaunchKernelEx(kernel_, args, config);
  }

  cuda_api::KernelHandle GetHandle() const { return kernel_; }

 private:
  friend class CubinModule;

  bool AllowSharedMemory(int64_t wanted, int ordinal) const {
    namespace api = cuda_api;
    const api::DeviceHandle device = api::GetDeviceHandle(ordinal);
    int bytes = static_cast<int>(std::min<int64_t>(wanted, std::numeric_limits<int>::max()));
    int used = 0;
    if (wanted < 0 &&
        (api::GetDeviceAttribute(&bytes, api::kSharedMemoryPerBlock, device) != api::kSuccess ||
         api::GetKernelSharedMem(kernel_, used, device) != api::kSuccess)) {
      return false;
    }
    return api::SetKernelMaxDynamicSharedMem(kernel_, bytes - used, device) == api::kSuccess;
  }

  cuda_api::KernelHandle kernel_ = nullptr;
  std::shared_ptr<void> library_;
};

class CubinModule {
 public:
  // CUDA copies the image, so it may be freed afterwards.
  explicit CubinModule(const char* image) {
    cuda_api::LibraryHandle library = nullptr;
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(cuda_api::LoadLibrary(&library, image));
    // The status is dropped: at exit, CUDA may have shut down before a static module is destroyed.
    library_.reset(library, cuda_api::UnloadLibrary);
  }
  explicit CubinModule(const unsigned char* image)
      : CubinModule(reinterpret_cast<const char*>(image)) {}
  explicit CubinModule(const Bytes& image) : CubinModule(image.data()) {}
  CubinModule(CubinModule&&) noexcept = default;
  CubinModule& operator=(CubinModule&&) noexcept = default;

  CubinKernel GetKernel(const char* name) const {
    CubinKernel kernel(GetHandle(), name);
    kernel.library_ = library_;
    return kernel;
  }

  CubinKernel operator[](const char* name) const { return GetKernel(name); }

  // Lets the kernel have `bytes` of dynamic shared memory on every device that can give it. -1 is
  // all that the default limit for a block leaves. Throws RuntimeError if no device accepts.
  CubinKernel GetKernelWithMaxDynamicSharedMemory(const char* name, int64_t bytes = -1) const {
    CubinKernel kernel = GetKernel(name);
    int devices = 0;
    TVM_FFI_CHECK_CUBIN_LAUNCHER_CUDA_ERROR(cuda_api::GetDeviceCount(&devices));
    bool accepted = false;
    for (int device = 0; device < devices; ++device) {
      accepted = kernel.AllowSharedMemory(bytes, device) || accepted;
    }
    if (!accepted) {
      TVM_FFI_THROW(RuntimeError) << "No device gives the kernel `" << name << "` " << bytes
                                  << " bytes of dynamic shared memory";
    }
    return kernel;
  }

  cuda_api::LibraryHandle GetHandle() const { return library_.get(); }

 private:
  std::shared_ptr<std::remove_pointer_t<cuda_api::LibraryHandle>> library_;
};

}  // namespace TVM_FFI_CUDA_API_NAMESPACE
}  // namespace ffi
}  // namespace tvm

// Defines, for this file, a module that is loaded from the array `image` when it is first used.
#define TVM_FFI_EMBED_CUBIN_FROM_BYTES(name, image) \
  namespace {                                       \
  struct EmbedCubinModule_##name {                  \
    ::tvm::ffi::CubinModule mod{image};             \
    static EmbedCubinModule_##name* Global() {      \
      static EmbedCubinModule_##name loaded;        \
      return &loaded;                               \
    }                                               \
  };                                                \
  }

// The same, for bytes that are linked in: by the JIT's `embed_cubin`, tvm_ffi.utils.embed_cubin or
// CMake's tvm_ffi_embed_bin_into.
#define TVM_FFI_EMBED_CUBIN(name)                        \
  extern "C" const char __tvm_ffi__cubin_##name[];       \
  extern "C" const char __tvm_ffi__cubin_##name##_end[]; \
  TVM_FFI_EMBED_CUBIN_FROM_BYTES(name, __tvm_ffi__cubin_##name)

// Looks the kernel up each time, so keep the result in a static variable.
#define TVM_FFI_EMBED_CUBIN_GET_KERNEL(name, kernel_name) \
  (EmbedCubinModule_##name::Global()->mod[kernel_name])

#endif  // TVM_FFI_EXTRA_CUDA_CUBIN_LAUNCHER_H_
