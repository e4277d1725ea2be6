/* A kernel in plain C: scale(x, factor) multiplies a float32 vector in place. */
#include <tvm/ffi/c_api.h>

/* A tensor arrives as a borrowed DLTensor, or as an object with one right after its header. */
static DLTensor* AsTensor(const TVMFFIAny* value) {
  if (value->type_index == kTVMFFIDLTensorPtr) return value->v_ptr;
  if (value->type_index == kTVMFFITensor) return (DLTensor*)(value->v_obj + 1);
  return NULL;
}

static int IsFloatVector(const DLTensor* x) {
  return x != NULL && x->ndim == 1 && x->device.device_type == kDLCPU &&
         x->dtype.code == kDLFloat && x->dtype.bits == 32 && x->dtype.lanes == 1;
}

TVM_FFI_DLL_EXPORT int __tvm_ffi_scale(void* self, const TVMFFIAny* args, int32_t count,
                                       TVMFFIAny* result) {
  (void)self;
  (void)result; /* The caller has set it to None. */
  DLTensor* x = count == 2 ? AsTensor(&args[0]) : NULL;
  if (!IsFloatVector(x) || args[1].type_index != kTVMFFIFloat) {
    TVMFFIErrorSetRaisedFromCStr("TypeError", "scale() takes a float32 CPU vector and a float");
    return -1;
  }
  float* data = (float*)((char*)x->data + x->byte_offset);
  const int64_t stride = x->strides != NULL ? x->strides[0] : 1;
  for (int64_t i = 0; i < x->shape[0]; ++i) data[i * stride] *= (float)args[1].v_float64;
  return 0;
}
