// What the fuzz targets share. Each promises that its input is either refused with a ValueError or
// accepted, and that what was accepted survives being written and read again.
#ifndef TETHER_TESTS_FUZZ_FUZZ_H_
#define TETHER_TESTS_FUZZ_FUZZ_H_

#include <tvm/ffi/function.h>

#include <optional>

namespace fuzz {

// Empty if `parse` refuses the input. Any other error escapes, and the fuzzer reports it.
template <typename Parse>
auto Try(Parse parse, const uint8_t* data, size_t size) {
  const tvm::ffi::String text(reinterpret_cast<const char*>(data), size);
  std::optional<decltype(parse(text))> value;
  try {
    value.emplace(parse(text));
  } catch (const tvm::ffi::Error& error) {
    if (error.kind() != "ValueError") throw;
  }
  return value;
}

}  // namespace fuzz

#endif  // TETHER_TESTS_FUZZ_FUZZ_H_
