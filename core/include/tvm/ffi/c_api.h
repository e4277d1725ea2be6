/*
 * The C ABI: a 16-byte tagged value, a counted object header, one calling convention, and the
 * tables of types and global functions.
 *
 * Unless a declaration says otherwise:
 *  - an `int` result is 0, or -1 with an Error waiting in the thread's raised-error slot;
 *  - inputs are borrowed for the call, and outputs belong to the caller;
 *  - the function may be called from any thread and from static initialisers, and never throws.
 */
#ifndef TVM_FFI_C_API_H_
#define TVM_FFI_C_API_H_

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#define TVM_FFI_VERSION_MAJOR 0
#define TVM_FFI_VERSION_MINOR 1
#define TVM_FFI_VERSION_PATCH 16

#ifndef TVM_FFI_DLL_EXPORT
#define TVM_FFI_DLL_EXPORT __attribute__((visibility("default")))
#endif
#ifndef TVM_FFI_DLL
#define TVM_FFI_DLL TVM_FFI_DLL_EXPORT
#endif
#define TVM_FFI_WEAK __attribute__((weak))
#define TVM_FFI_ATTRIBUTE_PURE __attribute__((pure))

#ifdef __cplusplus
#define TVM_FFI_ENUM32_(Name) enum Name : int32_t
extern "C" {
#else
#define TVM_FFI_ENUM32_(Name) enum Name
#endif

/* ---- Values and objects ---- */

/* The tag of a TVMFFIAny. From kTVMFFIStaticObjectBegin on, the payload is a counted object. */
typedef TVM_FFI_ENUM32_(TVMFFITypeIndex){
    kTVMFFIAny = -1, /* in annotations only */
    kTVMFFINone,
    kTVMFFIInt,
    kTVMFFIBool,
    kTVMFFIFloat,
    kTVMFFIOpaquePtr,
    kTVMFFIDataType,
    kTVMFFIDevice,
    kTVMFFIDLTensorPtr,     /* borrowed */
    kTVMFFIRawStr,          /* borrowed, NUL-terminated */
    kTVMFFIByteArrayPtr,    /* borrowed */
    kTVMFFIObjectRValueRef, /* points at a handle that the callee may take, leaving NULL */
    kTVMFFISmallStr,        /* up to 7 bytes, inline */
    kTVMFFISmallBytes,
    kTVMFFIUnchanged, /* what a rewrite gives for "no replacement"; the payload is zero */

    kTVMFFIStaticObjectBegin = 64,
    kTVMFFIObject = kTVMFFIStaticObjectBegin,
    kTVMFFIStr,
    kTVMFFIBytes,
    kTVMFFIError,
    kTVMFFIFunction,
    kTVMFFIShape,
    kTVMFFITensor,
    kTVMFFIArray,
    kTVMFFIMap,
    kTVMFFIModule,
    kTVMFFIOpaquePyObject,
    kTVMFFIList,
    kTVMFFIDict,
    kTVMFFIVisitInterrupt,
    kTVMFFIBigInt, /* an integer that 64 bits cannot hold */
    kTVMFFIStaticObjectEnd,

    kTVMFFIDynObjectBegin = 128,
} TVMFFITypeIndex;

typedef TVM_FFI_ENUM32_(TVMFFIObjectDeleterFlagBitMask){
    kTVMFFIObjectDeleterFlagBitMaskStrong = 1, /* destroy the contents */
    kTVMFFIObjectDeleterFlagBitMaskWeak = 2,   /* free the storage */
    kTVMFFIObjectDeleterFlagBitMaskBoth = 3,
} TVMFFIObjectDeleterFlagBitMask;

/* A Tensor is read-only exactly when its header's `__padding` holds this. */
enum { kTVMFFITensorReadOnlyMark = 0x4C4E4F52 };

/* The address of an object's header. */
typedef void* TVMFFIObjectHandle;

/* The header. A built-in type's "cell" follows it directly. */
typedef struct TVMFFIObject {
  /* Strong count in the low half, weak count in the high half. The strong references share one
   * weak reference, so a new object has 1 in each. */
  uint64_t combined_ref_count;
  int32_t type_index;
  uint32_t __padding; /* NOLINT(bugprone-reserved-identifier): the ABI's name */
  union {
    void (*deleter)(void* self, int flags); /* nullable */
    int64_t __ensure_align;                 /* NOLINT(bugprone-reserved-identifier) */
  };
} TVMFFIObject;

/* All 16 bytes are compared and the payload is hashed, so unused bytes must be zero. */
typedef struct TVMFFIAny {
  int32_t type_index; /* for an object, the same as in its header */
  union {
    uint32_t zero_padding;
    uint32_t small_str_len;
  };
  union {
    int64_t v_int64; /* Int and Bool */
    uint64_t v_uint64;
    double v_float64;
    DLDataType v_dtype;
    DLDevice v_device;
    char v_bytes[8];
    const char* v_c_str;
    void* v_ptr;
    TVMFFIObject* v_obj;
  };
} TVMFFIAny;

/* Also the cell of String and Bytes, where `data[size]` is NUL. */
typedef struct TVMFFIByteArray {
  const char* data;
  size_t size;
} TVMFFIByteArray;

typedef struct TVMFFIShapeCell {
  const int64_t* data;
  size_t size;
} TVMFFIShapeCell;

/* The cell of Array and List. */
typedef struct TVMFFISeqCell {
  void* data; /* `size` owned TVMFFIAny values */
  int64_t size;
  int64_t capacity;
  void (*data_deleter)(void*); /* NULL if the items lie inside the object */
} TVMFFISeqCell;

typedef struct TVMFFIOpaqueObjectCell {
  void* handle;
} TVMFFIOpaqueObjectCell;

typedef struct TVMFFIVersion {
  uint32_t major, minor, patch;
} TVMFFIVersion;

/* The ABI version of the loaded library, which may differ from this header's. */
TVM_FFI_DLL void TVMFFIGetVersion(TVMFFIVersion* out);

/* Add and drop a strong reference. Both accept NULL and always return 0. */
TVM_FFI_DLL int TVMFFIObjectIncRef(TVMFFIObjectHandle object);
TVM_FFI_DLL int TVMFFIObjectDecRef(TVMFFIObjectHandle object);

/* Wraps a foreign pointer. `type_index` must be kTVMFFIOpaquePyObject. On success the object calls
 * `release(handle)`, if not NULL, when it dies. */
TVM_FFI_DLL int TVMFFIObjectCreateOpaque(void* handle, int32_t type_index, void (*release)(void*),
                                         TVMFFIObjectHandle* out);

/* Retains an object, copies a raw string or byte array, and takes the handle out of an rvalue
 * reference. A DLTensor pointer stays borrowed. `*out` is overwritten, not released. */
TVM_FFI_DLL int TVMFFIAnyViewToOwnedAny(const TVMFFIAny* view, TVMFFIAny* out);

/* Copy `content`. Up to 7 bytes give the small form. `*out` is overwritten, not released. */
TVM_FFI_DLL int TVMFFIStringFromByteArray(const TVMFFIByteArray* content, TVMFFIAny* out);
TVM_FFI_DLL int TVMFFIBytesFromByteArray(const TVMFFIByteArray* content, TVMFFIAny* out);

/* An integer of any size is a run of 64-bit words in two's complement, least significant first. A
 * BigInt object has their number at offset 24 and the words from 32. It has no redundant sign word,
 * and a value that fits one word is always an Int.
 *
 * Copies `words` into an Int or a BigInt; no words are 0. A size that is not a multiple of 8 is a
 * ValueError, and leaves None. `*out` is overwritten, not released. */
TVM_FFI_DLL int TVMFFIBigIntFromByteArray(const TVMFFIByteArray* words, TVMFFIAny* out);
/* Borrows the words of a BigInt, or of an Int from inside `*value`. The type is not checked. */
TVM_FFI_DLL TVMFFIByteArray TVMFFIBigIntGetContentByteArray(const TVMFFIAny* value);

/* Reads text such as "float32x4". Anything else is a ValueError. */
TVM_FFI_DLL int TVMFFIDataTypeFromString(const TVMFFIByteArray* text, DLDataType* out);
/* `*out` is a string of either form. An unknown type code is a ValueError. */
TVM_FFI_DLL int TVMFFIDataTypeToString(const DLDataType* dtype, TVMFFIAny* out);

/* ---- Allocation, for libraries built with the 0.1.13 headers ---- */

/* Lies directly before each block that a TVMFFICustomAllocator returns, and before no other. */
typedef struct TVMFFIObjectAllocHeader {
  void (*delete_space)(void* block);
} TVMFFIObjectAllocHeader;

typedef struct TVMFFICustomAllocator {
  /* Thread-safe. Returns uninitialised storage, or NULL with an error raised. */
  void* (*allocate)(size_t size, size_t align, int32_t type_index, void* context);
  void* context;
} TVMFFICustomAllocator;

/* Borrowed, and never NULL. */
TVM_FFI_DLL TVMFFICustomAllocator* TVMFFIGetCustomAllocator(void);
/* Keeps the pointer, which must stay valid. NULL restores the default. */
TVM_FFI_DLL int TVMFFISetCustomAllocator(TVMFFICustomAllocator* allocator);

/* ---- Errors ---- */

typedef TVM_FFI_ENUM32_(TVMFFIBacktraceUpdateMode){
    kTVMFFIBacktraceUpdateModeReplace,
    kTVMFFIBacktraceUpdateModeAppend,
} TVMFFIBacktraceUpdateMode;

typedef struct TVMFFIErrorCell {
  TVMFFIByteArray kind;      /* such as "ValueError" */
  TVMFFIByteArray message;   /* NUL-terminated */
  TVMFFIByteArray backtrace; /* a line per frame, innermost first */
  void (*update_backtrace)(TVMFFIObjectHandle self, const TVMFFIByteArray* text, int32_t mode);
  /* Owned and nullable. Errors made by libraries built before 0.1.8 lack these two: there,
   * `cause_chain` reads as `kind.data`. */
  TVMFFIObjectHandle cause_chain;
  TVMFFIObjectHandle extra_context;
} TVMFFIErrorCell;

/* Retains `error` in the thread's slot, releasing what was there. */
TVM_FFI_DLL void TVMFFIErrorSetRaised(TVMFFIObjectHandle error);
/* Empties the slot into `*out`, which is NULL if nothing was raised. */
TVM_FFI_DLL void TVMFFIErrorMoveFromRaised(TVMFFIObjectHandle* out);
/* Raises a new Error, or a MemoryError if there is no room for it. */
TVM_FFI_DLL void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message);
/* The same, with the parts that are not NULL joined into the message. */
TVM_FFI_DLL void TVMFFIErrorSetRaisedFromCStrParts(const char* kind, const char** parts,
                                                   int32_t count);

/* Copies the texts; NULL counts as empty. Out of memory gives -1 and leaves the slot alone. */
TVM_FFI_DLL int TVMFFIErrorCreate(const TVMFFIByteArray* kind, const TVMFFIByteArray* message,
                                  const TVMFFIByteArray* backtrace, TVMFFIObjectHandle* out);
/* The same, and retains `cause` and `context`, which may be NULL. */
TVM_FFI_DLL int TVMFFIErrorCreateWithCauseAndExtraContext(
    const TVMFFIByteArray* kind, const TVMFFIByteArray* message, const TVMFFIByteArray* backtrace,
    TVMFFIObjectHandle cause, TVMFFIObjectHandle context, TVMFFIObjectHandle* out);

/* Formats the given frame, if `file` and `function` are not NULL. With TVM_FFI_BACKTRACE=1 in the
 * environment the native stack follows, ending at TVMFFIFunctionCall or the interpreter unless
 * `cross_ffi_boundary`. Never NULL; valid until the thread's next call of this function. */
TVM_FFI_DLL const TVMFFIByteArray* TVMFFIBacktrace(const char* file, int line, const char* function,
                                                   int cross_ffi_boundary);

/* ---- Functions ---- */

/* The calling convention. The callee borrows `args`. The caller presets `*result` to None and owns
 * what it holds afterwards. Libraries built before 0.1.9 may also return -2, for an exception that
 * is pending in the host language. */
typedef int (*TVMFFISafeCallType)(void* self, const TVMFFIAny* args, int32_t count,
                                  TVMFFIAny* result);

typedef struct TVMFFIFunctionCell {
  TVMFFISafeCallType safe_call; /* `self` is the Function object */
  void* cpp_call;               /* nullable; the same parameters, but returns void and throws */
} TVMFFIFunctionCell;

/* `call` receives `self`, or the Function object if `self` and `release` are both NULL. On success
 * the Function calls `release(self)`, if not NULL, when it dies. */
TVM_FFI_DLL int TVMFFIFunctionCreate(void* self, TVMFFISafeCallType call, void (*release)(void*),
                                     TVMFFIObjectHandle* out);
/* Returns the callee's code unchanged. A handle that is not a Function is a TypeError. */
TVM_FFI_DLL int TVMFFIFunctionCall(TVMFFIObjectHandle function, TVMFFIAny* args, int32_t count,
                                   TVMFFIAny* result);

/* Looks `name` up. `*out` is a new reference, or NULL if there is none; absence is not an error. */
TVM_FFI_DLL int TVMFFIFunctionGetGlobal(const TVMFFIByteArray* name, TVMFFIObjectHandle* out);
/* Retains `function`. A name in use is a RuntimeError unless `replace`. */
TVM_FFI_DLL int TVMFFIFunctionSetGlobal(const TVMFFIByteArray* name, TVMFFIObjectHandle function,
                                        int replace);

/* ---- Tensors ---- */

/* Take over `source` on success only. `alignment` and `contiguous` are requirements (RuntimeError)
 * unless 0. Missing strides are filled in. On devices with plain addresses, byte_offset is folded
 * into the data pointer. The versioned form keeps the read-only flag and refuses padded sub-byte
 * elements. */
TVM_FFI_DLL int TVMFFITensorFromDLPack(DLManagedTensor* source, int32_t alignment,
                                       int32_t contiguous, TVMFFIObjectHandle* out);
TVM_FFI_DLL int TVMFFITensorFromDLPackVersioned(DLManagedTensorVersioned* source, int32_t alignment,
                                                int32_t contiguous, TVMFFIObjectHandle* out);

/* `*out` keeps `tensor` alive until its deleter is called. The unversioned form cannot say that a
 * tensor is read-only, so it refuses one with BufferError. */
TVM_FFI_DLL int TVMFFITensorToDLPack(TVMFFIObjectHandle tensor, DLManagedTensor** out);
TVM_FFI_DLL int TVMFFITensorToDLPackVersioned(TVMFFIObjectHandle tensor,
                                              DLManagedTensorVersioned** out);

/* A Tensor with a copy of `layout` that keeps `owner` alive, and is read-only if `owner` is.
 * Nothing checks that `layout` stays inside the owner's memory. */
TVM_FFI_DLL int TVMFFITensorCreateUnsafeView(TVMFFIObjectHandle owner, const DLTensor* layout,
                                             TVMFFIObjectHandle* out);

/* ---- Types and reflection ---- */

typedef TVM_FFI_ENUM32_(TVMFFIFieldFlagBitMask){
    kTVMFFIFieldFlagBitMaskWritable = 0x1,
    kTVMFFIFieldFlagBitMaskHasDefault = 0x2,
    kTVMFFIFieldFlagBitMaskIsStaticMethod = 0x4,
    kTVMFFIFieldFlagBitMaskSEqHashIgnore = 0x8,
    kTVMFFIFieldFlagBitMaskSEqHashDefPattern = 0x10,
    kTVMFFIFieldFlagBitMaskDefaultFromFactory = 0x20, /* the default is a Function to call */
    kTVMFFIFieldFlagBitMaskReprOff = 0x40,
    kTVMFFIFieldFlagBitMaskCompareOff = 0x80,
    kTVMFFIFieldFlagBitMaskHashOff = 0x100,
    kTVMFFIFieldFlagBitMaskInitOff = 0x200,
    kTVMFFIFieldFlagBitMaskKwOnly = 0x400,
    kTVMFFIFieldFlagBitSetterIsFunctionObj = 0x800,
    kTVMFFIFieldFlagBitMaskSEqHashDefSimple = 0x1000,

    /* Their names up to 0.1.13. */
    kTVMFFIFieldFlagBitMaskSEqHashDefRecursive = kTVMFFIFieldFlagBitMaskSEqHashDefPattern,
    kTVMFFIFieldFlagBitMaskSEqHashDefNonRecursive = kTVMFFIFieldFlagBitMaskSEqHashDefSimple,
} TVMFFIFieldFlagBitMask;

/* How structural equality and hashing treat a type. */
typedef TVM_FFI_ENUM32_(TVMFFISEqHashKind){
    kTVMFFISEqHashKindUnsupported,    kTVMFFISEqHashKindTreeNode, /* by fields */
    kTVMFFISEqHashKindFreeVar,        /* paired up where it is defined */
    kTVMFFISEqHashKindDAGNode,        /* by fields, and sharing must correspond */
    kTVMFFISEqHashKindConstTreeNode,  /* by address first, then by fields */
    kTVMFFISEqHashKindUniqueInstance, /* by address */
} TVMFFISEqHashKind;

/* Whether the variables under a field are being defined. */
typedef TVM_FFI_ENUM32_(TVMFFIDefRegionKind){
    kTVMFFIDefRegionKindNone,
    kTVMFFIDefRegionKindPattern, /* all of them: nothing below can change the region */
    kTVMFFIDefRegionKindSimple,  /* but not those in a variable's own fields */

    /* Their names up to 0.1.13. */
    kTVMFFIDefRegionKindRecursive = kTVMFFIDefRegionKindPattern,
    kTVMFFIDefRegionKindNonRecursive = kTVMFFIDefRegionKindSimple,
} TVMFFIDefRegionKind;
#undef TVM_FFI_ENUM32_

/* `*out` is owned. */
typedef int (*TVMFFIFieldGetter)(void* address, TVMFFIAny* out);
/* Converts the borrowed `view` and stores it. */
typedef int (*TVMFFIFieldSetter)(void* address, const TVMFFIAny* view);
/* Makes an object whose fields are yet to be set. */
typedef int (*TVMFFIObjectCreator)(TVMFFIObjectHandle* out);

typedef struct TVMFFIFieldInfo {
  TVMFFIByteArray name, doc;
  TVMFFIByteArray metadata; /* a JSON object, or empty */
  int64_t flags, size, alignment;
  int64_t offset; /* from the header */
  TVMFFIFieldGetter getter;
  /* A TVMFFIFieldSetter; with kTVMFFIFieldFlagBitSetterIsFunctionObj, a Function that takes the
   * address and the value. Read-only fields have one too, for constructors. */
  void* setter;
  TVMFFIAny default_value_or_factory;
  int32_t field_static_type_index;
} TVMFFIFieldInfo;

typedef struct TVMFFIMethodInfo {
  TVMFFIByteArray name, doc;
  TVMFFIByteArray metadata; /* a JSON object, or empty */
  int64_t flags;
  TVMFFIAny method; /* a Function; takes self first unless it is static */
} TVMFFIMethodInfo;

typedef struct TVMFFITypeMetadata {
  TVMFFIByteArray doc;
  TVMFFIObjectCreator creator; /* nullable */
  int32_t total_size;          /* 0 if unknown */
  TVMFFISEqHashKind structural_eq_hash_kind;
} TVMFFITypeMetadata;

/* Type t has `data[t - begin_index]`, if that is in range and not None. Nothing is inherited. */
typedef struct TVMFFITypeAttrColumn {
  const TVMFFIAny* data;
  int32_t size;
  int32_t begin_index;
} TVMFFITypeAttrColumn;

/* Lists only the type's own fields and methods. When an array grows, the old one stays readable. */
typedef struct TVMFFITypeInfo {
  int32_t type_index, type_depth;
  TVMFFIByteArray type_key;
  const struct TVMFFITypeInfo** type_ancestors; /* by depth, starting with ffi.Object */
  uint64_t type_key_hash;
  int32_t num_fields, num_methods;
  const TVMFFIFieldInfo* fields;
  const TVMFFIMethodInfo* methods;
  const TVMFFITypeMetadata* metadata; /* nullable */
} TVMFFITypeInfo;

/* The index of `key`, which is registered first if it is new. `static_index` is -1 to have one
 * chosen, and `child_slots` indices after it are reserved for descendants. `parent` is -1 for a
 * root; -2 only asks, and is what an unknown key then returns. A request that cannot be met gives
 * -1 with an error raised, and is also printed, since inline callers do not check. */
TVM_FFI_DLL int32_t TVMFFITypeGetOrAllocIndex(const TVMFFIByteArray* key, int32_t static_index,
                                              int32_t depth, int32_t child_slots,
                                              int32_t can_overflow, int32_t parent);
/* An unknown key is an InternalError. */
TVM_FFI_DLL int TVMFFITypeKeyToIndex(const TVMFFIByteArray* key, int32_t* out);
/* Takes no lock. The result lives as long as the process. An unknown index gives a placeholder
 * whose own `type_index` is -1. */
TVM_FFI_DLL TVM_FFI_ATTRIBUTE_PURE const TVMFFITypeInfo* TVMFFIGetTypeInfo(int32_t index);

/* These copy their texts and retain their objects. A field name, metadata or an attribute that the
 * type already has is a RuntimeError; method names may repeat. */
TVM_FFI_DLL int TVMFFITypeRegisterField(int32_t index, const TVMFFIFieldInfo* field);
TVM_FFI_DLL int TVMFFITypeRegisterMethod(int32_t index, const TVMFFIMethodInfo* method);
TVM_FFI_DLL int TVMFFITypeRegisterMetadata(int32_t index, const TVMFFITypeMetadata* metadata);
/* With kTVMFFINone as `index`, only makes sure that the column exists. */
TVM_FFI_DLL int TVMFFITypeRegisterAttr(int32_t index, const TVMFFIByteArray* name,
                                       const TVMFFIAny* value);
/* NULL if there is no such column. Otherwise the result lives as long as the process. */
TVM_FFI_DLL const TVMFFITypeAttrColumn* TVMFFIGetTypeAttrColumn(const TVMFFIByteArray* name);

/* TVMFFIFunctionSetGlobal, keeping a copy of the doc and the metadata too. */
TVM_FFI_DLL int TVMFFIFunctionSetGlobalFromMethodInfo(const TVMFFIMethodInfo* info, int replace);

/* ---- One-time initialisation ---- */

/* If `*slot` is NULL, fills it with what `init` makes, while other threads that ask for the same
 * slot wait. Passes on the code of a failed `init`; making NULL is a RuntimeError. */
TVM_FFI_DLL int TVMFFIHandleInitOnce(void** slot, int (*init)(void** out));
/* Empties `*slot` atomically and, if it held something, returns what `deinit` makes of that. */
TVM_FFI_DLL int TVMFFIHandleDeinitOnce(void** slot, int (*deinit)(void* value));

#ifdef __cplusplus
}

/* Unchecked access to the cells of built-in objects. */
#define TVM_FFI_CELL_ACCESSOR_(Name, Cell)                                    \
  inline auto Name(TVMFFIObjectHandle object) {                               \
    void* cell = static_cast<TVMFFIObject*>(object) + 1;                      \
    return static_cast<Cell*>(cell); /* NOLINT(bugprone-macro-parentheses) */ \
  }
TVM_FFI_CELL_ACCESSOR_(TVMFFIBytesGetByteArrayPtr, TVMFFIByteArray)
TVM_FFI_CELL_ACCESSOR_(TVMFFIErrorGetCellPtr, TVMFFIErrorCell)
TVM_FFI_CELL_ACCESSOR_(TVMFFIFunctionGetCellPtr, TVMFFIFunctionCell)
TVM_FFI_CELL_ACCESSOR_(TVMFFIOpaqueObjectGetCellPtr, TVMFFIOpaqueObjectCell)
TVM_FFI_CELL_ACCESSOR_(TVMFFIShapeGetCellPtr, TVMFFIShapeCell)
TVM_FFI_CELL_ACCESSOR_(TVMFFITensorGetDLTensorPtr, DLTensor)
#undef TVM_FFI_CELL_ACCESSOR_

inline int32_t TVMFFIObjectGetTypeIndex(TVMFFIObjectHandle object) {
  return static_cast<const TVMFFIObject*>(object)->type_index;
}

/* Points into `*small`, a small string or small bytes. */
inline TVMFFIByteArray TVMFFISmallBytesGetContentByteArray(const TVMFFIAny* small) {
  return {small->v_bytes, small->small_str_len};
}

inline DLDevice TVMFFIDLDeviceFromIntPair(int32_t type, int32_t id) {
  return {static_cast<DLDeviceType>(type), id};
}
#endif
#endif /* TVM_FFI_C_API_H_ */
