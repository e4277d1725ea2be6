/*
 * Tether's declarations of the DLPack 1.4 ABI (https://dmlc.github.io/dlpack/).
 *
 * They stand in for the official header where it is not installed. The include guard is the
 * official one, so whichever of the two a program includes first wins and the other is skipped.
 */
#ifndef DLPACK_DLPACK_H_
#define DLPACK_DLPACK_H_

#include <stddef.h>
#include <stdint.h>

#define DLPACK_MAJOR_VERSION 1
#define DLPACK_MINOR_VERSION 4
#define DLPACK_DLL

/* Bits of DLManagedTensorVersioned.flags. */
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL              /* the consumer must not write */
#define DLPACK_FLAG_BITMASK_IS_COPIED 2UL              /* the consumer is the only owner */
#define DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED 4UL /* narrow elements take a byte each */

#ifdef __cplusplus
#define DLPACK_EXTERN_C extern "C"
#define DLPACK_ENUM_BASE_ : int32_t
extern "C" {
#else
#define DLPACK_EXTERN_C
#define DLPACK_ENUM_BASE_
#endif

/* A different `major` means that nothing but the deleter may be used. */
typedef struct {
  uint32_t major, minor;
} DLPackVersion;

typedef enum DLPACK_ENUM_BASE_ {
  kDLCPU = 1,
  kDLCUDA,
  kDLCUDAHost, /* pinned host memory */
  kDLOpenCL,
  kDLVulkan = 7,
  kDLMetal,
  kDLVPI,
  kDLROCM,
  kDLROCMHost,    /* pinned host memory */
  kDLExtDev,      /* free for experiments */
  kDLCUDAManaged, /* unified memory */
  kDLOneAPI,
  kDLWebGPU,
  kDLHexagon,
  kDLMAIA,
  kDLTrn,
  kDLTPU,
  kDLTPUHost, /* pinned host memory */
  kDLAscend
} DLDeviceType;
#undef DLPACK_ENUM_BASE_

typedef struct {
  DLDeviceType device_type;
  int32_t device_id; /* 0 for host memory */
} DLDevice;

typedef enum {
  kDLInt,
  kDLUInt,
  kDLFloat,
  kDLOpaqueHandle,
  kDLBfloat,
  kDLComplex, /* `bits` covers both parts */
  kDLBool,
  kDLFloat8_e3m4,
  kDLFloat8_e4m3,
  kDLFloat8_e4m3b11fnuz,
  kDLFloat8_e4m3fn,
  kDLFloat8_e4m3fnuz,
  kDLFloat8_e5m2,
  kDLFloat8_e5m2fnuz,
  kDLFloat8_e8m0fnu,
  kDLFloat6_e2m3fn,
  kDLFloat6_e3m2fn,
  kDLFloat4_e2m1fn,
  kDLBcomplex /* two bfloats; `bits` covers both */
} DLDataTypeCode;

/* An element is `lanes` values of `bits` bits each, in the machine's byte order. */
typedef struct {
  uint8_t code; /* a DLDataTypeCode */
  uint8_t bits;
  uint16_t lanes;
} DLDataType;

/* Describes memory and owns none of it. */
typedef struct {
  void* data; /* an address, or a buffer handle on devices such as OpenCL */
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t* shape;
  int64_t* strides;     /* in elements; producers before 1.2 may leave NULL for row-major */
  uint64_t byte_offset; /* from `data` to element 0 */
} DLTensor;

/* The form of exchange before 1.0, which has no flags. */
typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void* manager_ctx;                             /* the producer's own */
  void (*deleter)(struct DLManagedTensor* self); /* nullable; frees `self` too */
} DLManagedTensor;

/* The consumer calls `deleter` once, when it has finished with the memory. */
typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;                                      /* the producer's own */
  void (*deleter)(struct DLManagedTensorVersioned* self); /* nullable; frees `self` too */
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

/*
 * The exchange table, which a tensor class publishes as `__dlpack_c_exchange_api__`. Its functions
 * return 0 or -1, never throw and synchronise no stream. Those that touch a Python object need the
 * GIL and report failure as a Python exception.
 */

/* Makes a tensor with the dtype, shape and device of `like`. Calls `fail` once if it cannot. */
typedef int (*DLPackManagedTensorAllocator)(DLTensor* like, DLManagedTensorVersioned** out,
                                            void* fail_context,
                                            void (*fail)(void* fail_context, const char* kind,
                                                         const char* message));
/* The caller owns `*out`. */
typedef int (*DLPackManagedTensorFromPyObjectNoSync)(void* object, DLManagedTensorVersioned** out);
/* Takes over `owned`. `*object` is a new reference. */
typedef int (*DLPackManagedTensorToPyObjectNoSync)(DLManagedTensorVersioned* owned, void** object);
/* `*view` borrows its data, shape and strides from `object`. */
typedef int (*DLPackDLTensorFromPyObjectNoSync)(void* object, DLTensor* view);
/* The stream that the producer would launch on now. */
typedef int (*DLPackCurrentWorkStream)(DLDeviceType type, int32_t id, void** stream);

/* The same in every version, so that a consumer can walk to a table it understands. */
typedef struct DLPackExchangeAPIHeader {
  DLPackVersion version;
  struct DLPackExchangeAPIHeader* prev_api; /* an older table, or NULL */
} DLPackExchangeAPIHeader;

/* Lives as long as the process. */
typedef struct DLPackExchangeAPI {
  DLPackExchangeAPIHeader header; /* check the version first */
  DLPackManagedTensorAllocator managed_tensor_allocator;
  DLPackManagedTensorFromPyObjectNoSync managed_tensor_from_py_object_no_sync;
  DLPackManagedTensorToPyObjectNoSync managed_tensor_to_py_object_no_sync;
  DLPackDLTensorFromPyObjectNoSync dltensor_from_py_object_no_sync; /* the only nullable entry */
  DLPackCurrentWorkStream current_work_stream;
} DLPackExchangeAPI;

#ifdef __cplusplus
}
#endif
#endif /* DLPACK_DLPACK_H_ */
