/*
 * What a kernel can ask of its caller: the current stream, an allocator for results, pending
 * signals, and functions from other modules. The conventions of c_api.h apply.
 */
#ifndef TVM_FFI_EXTRA_C_ENV_API_H_
#define TVM_FFI_EXTRA_C_ENV_API_H_

#include <tvm/ffi/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Such as a cudaStream_t. Never owned. */
typedef void* TVMFFIStreamHandle;

/* Sets this thread's stream for one device. `previous` may be NULL. A negative device type or id
 * is a ValueError. */
TVM_FFI_DLL int TVMFFIEnvSetStream(int32_t device_type, int32_t device_id,
                                   TVMFFIStreamHandle stream, TVMFFIStreamHandle* previous);
/* NULL, the default stream, if this thread has set none. */
TVM_FFI_DLL TVMFFIStreamHandle TVMFFIEnvGetStream(int32_t device_type, int32_t device_id);

/* Sets this thread's allocator, and with `also_global` the one for threads that have none.
 * `previous`, which may be NULL, receives the thread's own. Always returns 0. */
TVM_FFI_DLL int TVMFFIEnvSetDLPackManagedTensorAllocator(DLPackManagedTensorAllocator allocator,
                                                         int also_global,
                                                         DLPackManagedTensorAllocator* previous);
/* This thread's allocator, else the global one, else NULL. */
TVM_FFI_DLL DLPackManagedTensorAllocator TVMFFIEnvGetDLPackManagedTensorAllocator(void);

/* An uninitialised Tensor with the dtype, shape and device of `like`. With no allocator set, a CPU
 * tensor comes from the heap, aligned to 64 bytes, and any other device is a RuntimeError. */
TVM_FFI_DLL int TVMFFIEnvTensorAlloc(DLTensor* like, TVMFFIObjectHandle* out);

/* Runs the host's signal handlers. -1 means that one raised: the exception is pending in the host,
 * and the raised-error slot is not set. */
TVM_FFI_DLL int TVMFFIEnvCheckSignals(void);
/* Hands over PyErr_CheckSignals, PyGILState_Ensure or PyGILState_Release, or withdraws it with
 * NULL. Any other name is a ValueError. */
TVM_FFI_DLL int TVMFFIEnvRegisterCAPI(const char* name, void* address);

/* Finds a function among a library's imports, then among the globals; else RuntimeError. `context`
 * is the library's `__tvm_ffi__library_ctx`. `*out` is BORROWED from the module. */
TVM_FFI_DLL int TVMFFIEnvModLookupFromImports(TVMFFIObjectHandle context, const char* name,
                                              TVMFFIObjectHandle* out);
/* Each library loaded from now on that defines the pointer variable `name` gets `value` in it. */
TVM_FFI_DLL int TVMFFIEnvModRegisterContextSymbol(const char* name, void* value);
/* Adds a symbol to the system library, replacing one of the same name. */
TVM_FFI_DLL int TVMFFIEnvModRegisterSystemLibSymbol(const char* name, void* address);

#ifdef __cplusplus
}
#endif
#endif /* TVM_FFI_EXTRA_C_ENV_API_H_ */
