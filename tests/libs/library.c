/* A library in plain C. VALUE is what its function returns; the other macros each add a trait. */
#include <tvm/ffi/c_api.h>

#ifdef MISSING_SYMBOL
int a_symbol_nobody_defines(void);
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __tvm_ffi_value(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  (void)handle, (void)args;
  *result = (TVMFFIAny){kTVMFFIInt, .v_int64 = VALUE};
#ifdef MISSING_SYMBOL
  if (count > 0) return a_symbol_nobody_defines();
#endif
  return count > 0 ? -1 : 0;
}

int __tvm_ffi__doc_value(void* handle, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  (void)handle, (void)args, (void)count;
  return TVMFFIStringFromByteArray(&(TVMFFIByteArray){"A constant.", 11}, result);
}

#ifdef LYING_BLOB
const uint64_t __tvm_ffi__library_bin[] = {1ULL << 40, 1ULL << 30};
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

#ifdef REGISTERS
__attribute__((constructor)) static void Register(void) {
  TVMFFIObjectHandle function = NULL;
  TVMFFIFunctionCreate(NULL, __tvm_ffi_value, NULL, &function);
  if (TVMFFIFunctionSetGlobal(&(TVMFFIByteArray){"demo.g", 6}, function, 0) != 0) __builtin_trap();
  TVMFFIObjectDecRef(function);
}
#endif
