// Nothing gives the output's extent a value.
#include <tvm/ffi/kernel.h>

using namespace tvm::ffi;

static void Fill(TensorOf<float, 1> /*y*/) {}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fill, Fill, reflection::out("y").shape("m"));
