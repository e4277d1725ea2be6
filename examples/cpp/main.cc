// Loads a kernel library and calls its cumsum(), from C++ with no Python running.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <iostream>

namespace ffi = tvm::ffi;

int main(int argc, char** argv) try {
  ffi::Module library = ffi::Module::LoadFromFile(argc > 1 ? argv[1] : "libcumsum.so");
  ffi::Function cumsum = library->GetFunction("cumsum").value();

  float data[] = {1, 2, 3};
  int64_t shape[] = {3};
  int64_t strides[] = {1};
  DLTensor x{data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, strides, 0};
  auto sums = cumsum(&x).cast<ffi::Tensor>();

  const auto* totals = static_cast<const float*>(sums.data_ptr());
  std::cout << totals[0] << ' ' << totals[1] << ' ' << totals[2] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
