/* A C object file for the object loader: it exports functions, uses context symbols and imports,
 * and hands out a closure. Its initialisers and finalisers append to the variable OBJECT_TRACE. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#define EXPORT(name)                                                                     \
  TVM_FFI_DLL_EXPORT int __tvm_ffi_##name(                                               \
      void* self __attribute__((unused)), const TVMFFIAny* args __attribute__((unused)), \
      int32_t count __attribute__((unused)), TVMFFIAny* result)

void* __tvm_ffi__library_ctx;
void* object_test_context;
extern int object_test_optional __attribute__((weak));

static int64_t calls;

static void Trace(const char* event) {
  const char* before = getenv("OBJECT_TRACE");
  char text[256];
  if (before == NULL) return;
  snprintf(text, sizeof(text), "%s%s ", before, event);
  setenv("OBJECT_TRACE", text, 1);
}

static void AtExit(void) { Trace("atexit"); }
__attribute__((constructor)) static void Last(void) {
  Trace("last");
  atexit(AtExit);
}
__attribute__((constructor(300))) static void Second(void) { Trace("second"); }
__attribute__((constructor(200))) static void First(void) { Trace("first"); }
__attribute__((destructor(200))) static void UndoFirst(void) { Trace("~first"); }
__attribute__((destructor)) static void UndoLast(void) { Trace("~last"); }

static int Int(TVMFFIAny* result, int64_t value) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = value;
  return 0;
}

EXPORT(count) { return Int(result, ++calls); }
EXPORT(address) { return Int(result, (int64_t)(intptr_t)&Trace); }
EXPORT(context) { return Int(result, (int64_t)(intptr_t)object_test_context); }
EXPORT(has_optional) { return Int(result, &object_test_optional != NULL); }
EXPORT(cube_root) { return Int(result, lround(cbrt((double)args[0].v_int64))); }

EXPORT(call_import) {
  TVMFFIObjectHandle function;
  if (TVMFFIEnvModLookupFromImports(__tvm_ffi__library_ctx, "value", &function) != 0) return -1;
  return TVMFFIFunctionCall(function, NULL, 0, result);
}

EXPORT(counter) {
  result->type_index = kTVMFFIFunction;
  return TVMFFIFunctionCreate(NULL, __tvm_ffi_count, NULL, &result->v_ptr);
}
