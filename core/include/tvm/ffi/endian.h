// Byte order, for code that writes files: the stored order is little-endian unless overridden.
#ifndef TVM_FFI_ENDIAN_H_
#define TVM_FFI_ENDIAN_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#ifndef TVM_FFI_IO_USE_LITTLE_ENDIAN
#define TVM_FFI_IO_USE_LITTLE_ENDIAN 1
#endif

#define TVM_FFI_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
#define TVM_FFI_IO_NO_ENDIAN_SWAP (TVM_FFI_LITTLE_ENDIAN == TVM_FFI_IO_USE_LITTLE_ENDIAN)

namespace tvm::ffi {

// Reverses the bytes of each of `count` elements in place.
inline void ByteSwap(void* data, size_t elem_bytes, size_t count) {
  auto* element = static_cast<uint8_t*>(data);
  for (size_t i = 0; i < count; ++i, element += elem_bytes) {
    std::reverse(element, element + elem_bytes);
  }
}

}  // namespace tvm::ffi

#endif  // TVM_FFI_ENDIAN_H_
