/* Calls an XLA handler as a GPU's runtime does, with the structs of jaxlib's own header. */
#include <stdio.h>
#include <xla/ffi/api/c_api.h>

struct XLA_FFI_ExecutionContext {
  void* stream;
  int32_t device;
};

static char failure[256];

static XLA_FFI_Error* NewError(XLA_FFI_Error_Create_Args* args) {
  (void)snprintf(failure, sizeof(failure), "%s", args->message);
  return (XLA_FFI_Error*)failure;
}

static XLA_FFI_Error* GetStream(XLA_FFI_Stream_Get_Args* args) {
  if (args->struct_size < XLA_FFI_Stream_Get_Args_STRUCT_SIZE) return (XLA_FFI_Error*)"too small";
  args->stream = args->ctx->stream;
  return NULL;
}

static XLA_FFI_Error* GetDevice(XLA_FFI_DeviceOrdinal_Get_Args* args) {
  if (args->struct_size < XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE) {
    return (XLA_FFI_Error*)"too small";
  }
  args->device_ordinal = args->ctx->device;
  return NULL;
}

/* Passes one float as the argument and as the result. Returns the error's text, or NULL. */
const char* call_handler(XLA_FFI_Handler* handler, int64_t site, void* stream, int32_t device) {
  const XLA_FFI_Api api = {.struct_size = XLA_FFI_Api_STRUCT_SIZE,
                           .XLA_FFI_Error_Create = NewError,
                           .XLA_FFI_Stream_Get = GetStream,
                           .XLA_FFI_DeviceOrdinal_Get = GetDevice};
  XLA_FFI_ExecutionContext context = {stream, device};
  float number = 0;
  XLA_FFI_Buffer buffer = {.dtype = XLA_FFI_DataType_F32, .data = &number};
  XLA_FFI_Scalar key = {XLA_FFI_DataType_S64, &site};
  void *buffers[] = {&buffer}, *attributes[] = {&key};
  XLA_FFI_CallFrame frame = {.struct_size = XLA_FFI_CallFrame_STRUCT_SIZE,
                             .api = &api,
                             .ctx = &context,
                             .stage = XLA_FFI_ExecutionStage_EXECUTE,
                             .args = {.size = 1, .args = buffers},
                             .rets = {.size = 1, .rets = buffers},
                             .attrs = {.size = 1, .attrs = attributes}};
  return (const char*)handler(&frame);
}
