/* Loads a kernel library and calls its scale(), from plain C with no Python running. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tvm/ffi/c_api.h>

/* A failed call leaves its error in a slot of the calling thread. */
static void Check(int status) {
  if (status == 0) return;
  TVMFFIObjectHandle error;
  TVMFFIErrorMoveFromRaised(&error);
  const TVMFFIErrorCell* cell = (const TVMFFIErrorCell*)((TVMFFIObject*)error + 1);
  fprintf(stderr, "%.*s: %s\n", (int)cell->kind.size, cell->kind.data, cell->message.data);
  TVMFFIObjectDecRef(error);
  exit(1);
}

/* The arguments are borrowed, and the caller owns the result. */
static TVMFFIAny CallGlobal(const char* name, TVMFFIAny* args, int32_t count) {
  TVMFFIObjectHandle function;
  TVMFFIAny result = {.type_index = kTVMFFINone};
  Check(TVMFFIFunctionGetGlobal(&(TVMFFIByteArray){name, strlen(name)}, &function));
  Check(TVMFFIFunctionCall(function, args, count, &result));
  TVMFFIObjectDecRef(function);
  return result;
}

int main(int argc, char** argv) {
  TVMFFIAny path = {.type_index = kTVMFFIRawStr, .v_c_str = argc > 1 ? argv[1] : "scale.so"};
  TVMFFIAny module = CallGlobal("ffi.ModuleLoadFromFile", &path, 1);
  TVMFFIAny query[] = {module,
                       {.type_index = kTVMFFIRawStr, .v_c_str = "scale"},
                       {.type_index = kTVMFFIBool, .v_int64 = 0}};
  TVMFFIAny scale = CallGlobal("ffi.ModuleGetFunction", query, 3);
  TVMFFIObjectDecRef(module.v_obj);
  if (scale.type_index == kTVMFFINone) {
    fprintf(stderr, "%s has no function scale\n", path.v_c_str);
    return 1;
  }

  float data[] = {1, 2, 3};
  int64_t shape[] = {3};
  int64_t strides[] = {1};
  DLTensor x = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, strides, 0};
  TVMFFIAny args[] = {{.type_index = kTVMFFIDLTensorPtr, .v_ptr = &x},
                      {.type_index = kTVMFFIFloat, .v_float64 = 2.5}};
  TVMFFIAny none = {.type_index = kTVMFFINone};
  Check(TVMFFIFunctionCall(scale.v_obj, args, 2, &none));
  TVMFFIObjectDecRef(scale.v_obj);

  printf("%g %g %g\n", data[0], data[1], data[2]);
  return 0;
}
