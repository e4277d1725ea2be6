// DLDevice as a value. A parameter also accepts its text, such as "cpu" or "cuda:1".
#ifndef TVM_FFI_DEVICE_H_
#define TVM_FFI_DEVICE_H_

#include <tvm/ffi/string.h>

#include <limits>
#include <optional>
#include <string_view>

namespace tvm::ffi {
namespace details {

struct DeviceName {
  const char* name;
  int32_t type;
};

// A type's first name is the one that is printed. The numbers are those that DLPack 1.3 does
// not name, since its header may be the one in use.
constexpr DeviceName kDeviceNames[] = {
    {"cpu", kDLCPU},         {"cuda", kDLCUDA},     {"opencl", kDLOpenCL},
    {"vulkan", kDLVulkan},   {"metal", kDLMetal},   {"mps", kDLMetal},
    {"vpi", kDLVPI},         {"rocm", kDLROCM},     {"ext_dev", kDLExtDev},
    {"hexagon", kDLHexagon}, {"webgpu", kDLWebGPU}, {"wgpu", kDLWebGPU},
    {"maia", kDLMAIA},       {"trn", kDLTrn},       {"oneapi", kDLOneAPI},
    {"xpu", kDLOneAPI},      {"tpu", 19},           {"tpu_host", 20},
    {"ascend", 21}};

// Reads `name[:id]`, up to the first space.
TVM_FFI_COLD_FUNC std::optional<DLDevice> ParseDeviceText(std::string_view text) {
  text = text.substr(0, text.find(' '));
  const size_t colon = text.find(':');
  int64_t id = 0;
  if (colon != std::string_view::npos) {
    if (colon + 1 == text.size()) return std::nullopt;
    for (const char digit : text.substr(colon + 1)) {
      id = id * 10 + (digit - '0');
      if (digit < '0' || digit > '9' || id > INT32_MAX) return std::nullopt;
    }
  }
  for (const DeviceName& known : kDeviceNames) {
    if (text.substr(0, colon) == known.name) {
      return DLDevice{static_cast<DLDeviceType>(known.type), static_cast<int32_t>(id)};
    }
  }
  return std::nullopt;
}

// `name:id`, with the type's number for a name where it has none.
TVM_FFI_COLD_FUNC std::string DeviceText(DLDevice device) {
  const std::string id = std::to_string(device.device_id);
  for (const DeviceName& known : kDeviceNames) {
    if (known.type == device.device_type) return JoinText({known.name, ":", id});
  }
  return JoinText({std::to_string(device.device_type), ":", id});
}

}  // namespace details

template <>
struct TypeTraits<DLDevice> : details::PlainTraits<DLDevice, kTVMFFIDevice> {
  static constexpr const char* kName = StaticTypeKey::kTVMFFIDevice;

  TVM_FFI_INLINE static void CopyToAnyView(const DLDevice& device, TVMFFIAny* out) {
    details::SetValue(out, kTVMFFIDevice, 0);
    out->v_device = device;
  }
  TVM_FFI_INLINE static DLDevice CopyFromAnyViewAfterCheck(const TVMFFIAny* source) {
    return source->v_device;
  }
  TVM_FFI_INLINE static std::optional<DLDevice> TryCastFromAnyView(const TVMFFIAny* source) {
    if (TVM_FFI_PREDICT_TRUE(source->type_index == kTVMFFIDevice)) return source->v_device;
    if (source->type_index == kTVMFFIRawStr) return details::ParseDeviceText(source->v_c_str);
    if (!details::IsStoredString(source->type_index)) return std::nullopt;
    return details::ParseDeviceText(details::StoredText(*source));
  }
};

}  // namespace tvm::ffi

#endif  // TVM_FFI_DEVICE_H_
