// Registers a global from a static initialiser. It throws, and is linked with object_kernel.cc, so
// that two objects share inline functions and unwinding data.
#include <tvm/ffi/function.h>

#include <cstdlib>

using namespace tvm::ffi;

extern "C" int __tvm_ffi_square(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);

TVM_FFI_STATIC_INIT_BLOCK() {
  if (std::getenv("OBJECT_REFUSES")) TVM_FFI_THROW(ValueError) << "refused at load";
  Function::SetGlobal("object_test.fourth_power", Function::FromTyped([](int i) {
                        const int square =
                            Function::InvokeExternC(nullptr, __tvm_ffi_square, i).cast<int>();
                        return square * square;
                      }));
}
