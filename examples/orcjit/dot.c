/* A dot product with UNROLL partial sums, exported through the C ABI as a compiler would emit it.
 */
#include <stddef.h>
#include <tvm/ffi/c_api.h>

static const DLTensor* FloatVector(const TVMFFIAny* value) {
  const DLTensor* tensor = NULL;
  /* A Tensor object has its DLTensor right behind the header. */
  if (value->type_index == kTVMFFITensor) tensor = (const DLTensor*)(value->v_obj + 1);
  if (value->type_index == kTVMFFIDLTensorPtr) tensor = value->v_ptr;
  if (!tensor || tensor->ndim != 1 || tensor->device.device_type != kDLCPU) return NULL;
  if (tensor->dtype.code != kDLFloat || tensor->dtype.bits != 32) return NULL;
  return !tensor->strides || tensor->strides[0] == 1 ? tensor : NULL;
}

int __tvm_ffi_dot(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  (void)self;
  const DLTensor* x = count == 2 ? FloatVector(&args[0]) : NULL;
  const DLTensor* y = count == 2 ? FloatVector(&args[1]) : NULL;
  if (!x || !y || x->shape[0] != y->shape[0]) {
    TVMFFIErrorSetRaisedFromCStr("TypeError", "dot takes two dense float32 vectors of one length");
    return -1;
  }
  const float* a = x->data;
  const float* b = y->data;
  float sums[UNROLL] = {0};
  int64_t i = 0;
  for (; i + UNROLL <= x->shape[0]; i += UNROLL) {
    for (int lane = 0; lane < UNROLL; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < x->shape[0]; ++i) sums[0] += a[i] * b[i];
  result->type_index = kTVMFFIFloat;
  result->v_float64 = 0;
  for (int lane = 0; lane < UNROLL; ++lane) result->v_float64 += sums[lane];
  return 0;
}
