# The C ABI. core/include/tvm/ffi/c_api.h states who owns what.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef void (*AllocatorFailure)(void*, const char*, const char*) noexcept nogil
ctypedef void (*Deleter)(void*, int) noexcept nogil


cdef extern from "dlpack/dlpack.h" nogil:
    ctypedef enum DLDeviceType:
        kDLCPU, kDLCUDA, kDLCUDAHost, kDLROCM, kDLROCMHost, kDLCUDAManaged
    enum:
        kDLInt, kDLUInt, kDLFloat, kDLOpaqueHandle, kDLBfloat, kDLComplex, kDLBool
        kDLFloat8_e3m4, kDLFloat4_e2m1fn
        DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION
        DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_FLAG_BITMASK_IS_COPIED

    ctypedef struct DLDevice:
        DLDeviceType device_type
        int32_t device_id
    ctypedef struct DLDataType:
        uint8_t code
        uint8_t bits
        uint16_t lanes
    ctypedef struct DLTensor:
        void* data
        DLDevice device
        int32_t ndim
        DLDataType dtype
        int64_t* shape
        int64_t* strides
        uint64_t byte_offset
    ctypedef struct DLPackVersion:
        uint32_t major
    ctypedef struct DLManagedTensor:
        void (*deleter)(DLManagedTensor*)
    ctypedef struct DLManagedTensorVersioned:
        void (*deleter)(DLManagedTensorVersioned*)
        uint64_t flags
        DLTensor dl_tensor

    ctypedef int (*DLPackManagedTensorAllocator)(
        DLTensor*, DLManagedTensorVersioned**, void*, AllocatorFailure)
    ctypedef struct DLPackExchangeAPIHeader:
        DLPackVersion version
        DLPackExchangeAPIHeader* prev_api
    ctypedef struct DLPackExchangeAPI:
        DLPackManagedTensorAllocator managed_tensor_allocator
        int (*managed_tensor_from_py_object_no_sync)(void*, DLManagedTensorVersioned**)
        int (*managed_tensor_to_py_object_no_sync)(DLManagedTensorVersioned*, void**)
        int (*dltensor_from_py_object_no_sync)(void*, DLTensor*)
        int (*current_work_stream)(DLDeviceType, int32_t, void**)


cdef extern from "tvm/ffi/c_api.h" nogil:
    enum:
        kTVMFFIAny, kTVMFFINone, kTVMFFIInt, kTVMFFIBool, kTVMFFIFloat, kTVMFFIOpaquePtr
        kTVMFFIDataType, kTVMFFIDevice, kTVMFFIDLTensorPtr, kTVMFFIRawStr, kTVMFFIByteArrayPtr
        kTVMFFIObjectRValueRef, kTVMFFISmallStr, kTVMFFISmallBytes
        kTVMFFIObject, kTVMFFIStr, kTVMFFIBytes, kTVMFFIError, kTVMFFIFunction, kTVMFFIShape
        kTVMFFITensor, kTVMFFIArray, kTVMFFIMap, kTVMFFIOpaquePyObject
        kTVMFFIList, kTVMFFIDict, kTVMFFIBigInt, kTVMFFIDynObjectBegin
        kTVMFFITensorReadOnlyMark
        kTVMFFIFieldFlagBitMaskWritable, kTVMFFIFieldFlagBitMaskHasDefault
        kTVMFFIFieldFlagBitMaskIsStaticMethod, kTVMFFIFieldFlagBitSetterIsFunctionObj
        kTVMFFIFieldFlagBitMaskDefaultFromFactory, kTVMFFIFieldFlagBitMaskReprOff
        kTVMFFIFieldFlagBitMaskCompareOff, kTVMFFIFieldFlagBitMaskHashOff
        kTVMFFIFieldFlagBitMaskInitOff, kTVMFFIFieldFlagBitMaskKwOnly
        kTVMFFIFieldFlagBitMaskSEqHashIgnore, kTVMFFIFieldFlagBitMaskSEqHashDefRecursive
        kTVMFFIFieldFlagBitMaskSEqHashDefNonRecursive
    ctypedef enum TVMFFISEqHashKind:
        kTVMFFISEqHashKindUnsupported, kTVMFFISEqHashKindTreeNode, kTVMFFISEqHashKindFreeVar
        kTVMFFISEqHashKindDAGNode, kTVMFFISEqHashKindConstTreeNode, kTVMFFISEqHashKindUniqueInstance

    ctypedef struct TVMFFIObject:
        int32_t type_index
        uint32_t padding "__padding"
        Deleter deleter
    ctypedef struct TVMFFIAny:
        int32_t type_index
        uint32_t small_str_len
        int64_t v_int64
        double v_float64
        DLDataType v_dtype
        DLDevice v_device
        char v_bytes[8]
        const char* v_c_str
        void* v_ptr
        TVMFFIObject* v_obj
    ctypedef struct TVMFFIByteArray:
        const char* data
        size_t size
    ctypedef struct TVMFFIShapeCell:
        const int64_t* data
        size_t size
    ctypedef struct TVMFFISeqCell:
        void* data
        int64_t size, capacity
    ctypedef struct TVMFFIErrorCell:
        TVMFFIByteArray kind, message, backtrace
        void* cause_chain
        void* extra_context
    ctypedef int (*TVMFFISafeCallType)(void*, const TVMFFIAny*, int32_t, TVMFFIAny*) noexcept
    ctypedef struct TVMFFIFunctionCell:
        TVMFFISafeCallType safe_call
        void* cpp_call

    ctypedef int (*TVMFFIFieldGetter)(void*, TVMFFIAny*)
    ctypedef int (*TVMFFIFieldSetter)(void*, const TVMFFIAny*)
    ctypedef struct TVMFFIFieldInfo:
        TVMFFIByteArray name, doc, metadata
        int64_t flags, size, alignment, offset
        TVMFFIFieldGetter getter
        void* setter
        TVMFFIAny default_value_or_factory
        int32_t field_static_type_index
    ctypedef struct TVMFFIMethodInfo:
        TVMFFIByteArray name, doc, metadata
        int64_t flags
        TVMFFIAny method
    ctypedef struct TVMFFITypeMetadata:
        TVMFFIByteArray doc
        int (*creator)(void**)
        int32_t total_size
        TVMFFISEqHashKind structural_eq_hash_kind
    ctypedef struct TVMFFITypeAttrColumn
    ctypedef struct TVMFFITypeInfo:
        int32_t type_index, type_depth
        TVMFFIByteArray type_key
        const TVMFFITypeInfo** type_ancestors
        int32_t num_fields, num_methods
        const TVMFFIFieldInfo* fields
        const TVMFFIMethodInfo* methods
        const TVMFFITypeMetadata* metadata

    TVMFFIByteArray* TVMFFIBytesGetByteArrayPtr(void*)
    TVMFFIErrorCell* TVMFFIErrorGetCellPtr(void*)
    TVMFFIFunctionCell* TVMFFIFunctionGetCellPtr(void*)
    TVMFFIShapeCell* TVMFFIShapeGetCellPtr(void*)
    DLTensor* TVMFFITensorGetDLTensorPtr(void*)

    int TVMFFIObjectDecRef(void*)
    int TVMFFIStringFromByteArray(const TVMFFIByteArray*, TVMFFIAny*)
    int TVMFFIBytesFromByteArray(const TVMFFIByteArray*, TVMFFIAny*)
    int TVMFFIBigIntFromByteArray(const TVMFFIByteArray*, TVMFFIAny*)
    TVMFFIByteArray TVMFFIBigIntGetContentByteArray(const TVMFFIAny*)
    int TVMFFIDataTypeFromString(const TVMFFIByteArray*, DLDataType*)
    int TVMFFIDataTypeToString(const DLDataType*, TVMFFIAny*)

    void TVMFFIErrorSetRaised(void*)
    void TVMFFIErrorMoveFromRaised(void**)
    void TVMFFIErrorSetRaisedFromCStr(const char*, const char*)
    int TVMFFIErrorCreateWithCauseAndExtraContext(
        const TVMFFIByteArray*, const TVMFFIByteArray*, const TVMFFIByteArray*, void*, void*,
        void**)

    int TVMFFIFunctionCreate(void*, TVMFFISafeCallType, void (*)(void*) noexcept, void**)
    int TVMFFIFunctionCall(void*, TVMFFIAny*, int32_t, TVMFFIAny*)
    int TVMFFIFunctionGetGlobal(const TVMFFIByteArray*, void**)
    int TVMFFIFunctionSetGlobal(const TVMFFIByteArray*, void*, int)

    int TVMFFITensorFromDLPack(DLManagedTensor*, int32_t, int32_t, void**)
    int TVMFFITensorFromDLPackVersioned(DLManagedTensorVersioned*, int32_t, int32_t, void**)
    int TVMFFITensorToDLPack(void*, DLManagedTensor**)
    int TVMFFITensorToDLPackVersioned(void*, DLManagedTensorVersioned**)
    int TVMFFITensorCreateUnsafeView(void*, const DLTensor*, void**)

    int32_t TVMFFITypeGetOrAllocIndex(
        const TVMFFIByteArray*, int32_t, int32_t, int32_t, int32_t, int32_t)
    const TVMFFITypeInfo* TVMFFIGetTypeInfo(int32_t)
    int TVMFFITypeRegisterField(int32_t, const TVMFFIFieldInfo*)
    int TVMFFITypeRegisterMethod(int32_t, const TVMFFIMethodInfo*)
    int TVMFFITypeRegisterMetadata(int32_t, const TVMFFITypeMetadata*)
    int TVMFFITypeRegisterAttr(int32_t, const TVMFFIByteArray*, const TVMFFIAny*)
    const TVMFFITypeAttrColumn* TVMFFIGetTypeAttrColumn(const TVMFFIByteArray*)


cdef extern from "tvm/ffi/extra/c_env_api.h" nogil:
    int TVMFFIEnvTensorAlloc(DLTensor*, void**)
    int TVMFFIEnvSetStream(int32_t, int32_t, void*, void**)
    void* TVMFFIEnvGetStream(int32_t, int32_t)
    int TVMFFIEnvSetDLPackManagedTensorAllocator(
        DLPackManagedTensorAllocator, int, DLPackManagedTensorAllocator*)
    int TVMFFIEnvRegisterCAPI(const char*, void*)


cdef extern from "binding_api.h" namespace "tether" nogil:
    ctypedef enum FieldStorage:
        kInInt64, kInInt32, kInDouble, kInBool, kInPayload, kInHandle, kInAny
        kConvertedStorage
    bint MayHoldObject(FieldStorage)
    enum:
        kHasDefaults, kHoldsGil, kMatchesKeywords, kIsBuiltin, kIsKernel
