/* Pins every size, offset and constant of the ABI. Compiling this file is the test. It is also
 * compiled with the official dlpack.h and with the reference's headers, which must agree. */
#include <stddef.h>
#include <tvm/ffi/extra/c_env_api.h>

#define IS(expression, value) _Static_assert((expression) == (value), #expression)
#define SIZE(T, size, align) \
  IS(sizeof(T), size);       \
  IS(_Alignof(T), align)
#define AT(T, field, offset, size) \
  IS(offsetof(T, field), offset);  \
  IS(sizeof(((T*)0)->field), size)

/* NOLINTBEGIN(bugprone-sizeof-expression) */
SIZE(TVMFFIVersion, 12, 4);
AT(TVMFFIVersion, major, 0, 4);
AT(TVMFFIVersion, minor, 4, 4);
AT(TVMFFIVersion, patch, 8, 4);

SIZE(TVMFFIObject, 24, 8);
AT(TVMFFIObject, combined_ref_count, 0, 8);
AT(TVMFFIObject, type_index, 8, 4);
AT(TVMFFIObject, __padding, 12, 4);
AT(TVMFFIObject, deleter, 16, 8);

SIZE(TVMFFIAny, 16, 8);
AT(TVMFFIAny, type_index, 0, 4);
AT(TVMFFIAny, zero_padding, 4, 4);
AT(TVMFFIAny, small_str_len, 4, 4);
AT(TVMFFIAny, v_int64, 8, 8);
AT(TVMFFIAny, v_uint64, 8, 8);
AT(TVMFFIAny, v_float64, 8, 8);
AT(TVMFFIAny, v_ptr, 8, 8);
AT(TVMFFIAny, v_c_str, 8, 8);
AT(TVMFFIAny, v_obj, 8, 8);
AT(TVMFFIAny, v_dtype, 8, 4);
AT(TVMFFIAny, v_device, 8, 8);
AT(TVMFFIAny, v_bytes, 8, 8);

SIZE(TVMFFIByteArray, 16, 8);
AT(TVMFFIByteArray, data, 0, 8);
AT(TVMFFIByteArray, size, 8, 8);

SIZE(TVMFFIShapeCell, 16, 8);
AT(TVMFFIShapeCell, data, 0, 8);
AT(TVMFFIShapeCell, size, 8, 8);

SIZE(TVMFFISeqCell, 32, 8);
AT(TVMFFISeqCell, data, 0, 8);
AT(TVMFFISeqCell, size, 8, 8);
AT(TVMFFISeqCell, capacity, 16, 8);
AT(TVMFFISeqCell, data_deleter, 24, 8);

SIZE(TVMFFIErrorCell, 72, 8);
AT(TVMFFIErrorCell, kind, 0, 16);
AT(TVMFFIErrorCell, message, 16, 16);
AT(TVMFFIErrorCell, backtrace, 32, 16);
AT(TVMFFIErrorCell, update_backtrace, 48, 8);
AT(TVMFFIErrorCell, cause_chain, 56, 8);
AT(TVMFFIErrorCell, extra_context, 64, 8);

SIZE(TVMFFIFunctionCell, 16, 8);
AT(TVMFFIFunctionCell, safe_call, 0, 8);
AT(TVMFFIFunctionCell, cpp_call, 8, 8);

SIZE(TVMFFIOpaqueObjectCell, 8, 8);
AT(TVMFFIOpaqueObjectCell, handle, 0, 8);

SIZE(TVMFFIObjectAllocHeader, 8, 8);
AT(TVMFFIObjectAllocHeader, delete_space, 0, 8);

SIZE(TVMFFICustomAllocator, 16, 8);
AT(TVMFFICustomAllocator, allocate, 0, 8);
AT(TVMFFICustomAllocator, context, 8, 8);

SIZE(TVMFFIFieldInfo, 120, 8);
AT(TVMFFIFieldInfo, name, 0, 16);
AT(TVMFFIFieldInfo, doc, 16, 16);
AT(TVMFFIFieldInfo, metadata, 32, 16);
AT(TVMFFIFieldInfo, flags, 48, 8);
AT(TVMFFIFieldInfo, size, 56, 8);
AT(TVMFFIFieldInfo, alignment, 64, 8);
AT(TVMFFIFieldInfo, offset, 72, 8);
AT(TVMFFIFieldInfo, getter, 80, 8);
AT(TVMFFIFieldInfo, setter, 88, 8);
AT(TVMFFIFieldInfo, default_value_or_factory, 96, 16);
AT(TVMFFIFieldInfo, field_static_type_index, 112, 4);

SIZE(TVMFFIMethodInfo, 72, 8);
AT(TVMFFIMethodInfo, name, 0, 16);
AT(TVMFFIMethodInfo, doc, 16, 16);
AT(TVMFFIMethodInfo, metadata, 32, 16);
AT(TVMFFIMethodInfo, flags, 48, 8);
AT(TVMFFIMethodInfo, method, 56, 16);

SIZE(TVMFFITypeMetadata, 32, 8);
AT(TVMFFITypeMetadata, doc, 0, 16);
AT(TVMFFITypeMetadata, creator, 16, 8);
AT(TVMFFITypeMetadata, total_size, 24, 4);
AT(TVMFFITypeMetadata, structural_eq_hash_kind, 28, 4);

SIZE(TVMFFITypeAttrColumn, 16, 8);
AT(TVMFFITypeAttrColumn, data, 0, 8);
AT(TVMFFITypeAttrColumn, size, 8, 4);
AT(TVMFFITypeAttrColumn, begin_index, 12, 4);

SIZE(TVMFFITypeInfo, 72, 8);
AT(TVMFFITypeInfo, type_index, 0, 4);
AT(TVMFFITypeInfo, type_depth, 4, 4);
AT(TVMFFITypeInfo, type_key, 8, 16);
AT(TVMFFITypeInfo, type_ancestors, 24, 8);
AT(TVMFFITypeInfo, type_key_hash, 32, 8);
AT(TVMFFITypeInfo, num_fields, 40, 4);
AT(TVMFFITypeInfo, num_methods, 44, 4);
AT(TVMFFITypeInfo, fields, 48, 8);
AT(TVMFFITypeInfo, methods, 56, 8);
AT(TVMFFITypeInfo, metadata, 64, 8);

SIZE(DLPackVersion, 8, 4);
AT(DLPackVersion, major, 0, 4);
AT(DLPackVersion, minor, 4, 4);

SIZE(DLDevice, 8, 4);
AT(DLDevice, device_type, 0, 4);
AT(DLDevice, device_id, 4, 4);

SIZE(DLDataType, 4, 2);
AT(DLDataType, code, 0, 1);
AT(DLDataType, bits, 1, 1);
AT(DLDataType, lanes, 2, 2);

SIZE(DLTensor, 48, 8);
AT(DLTensor, data, 0, 8);
AT(DLTensor, device, 8, 8);
AT(DLTensor, ndim, 16, 4);
AT(DLTensor, dtype, 20, 4);
AT(DLTensor, shape, 24, 8);
AT(DLTensor, strides, 32, 8);
AT(DLTensor, byte_offset, 40, 8);

SIZE(DLManagedTensor, 64, 8);
AT(DLManagedTensor, dl_tensor, 0, 48);
AT(DLManagedTensor, manager_ctx, 48, 8);
AT(DLManagedTensor, deleter, 56, 8);

SIZE(DLManagedTensorVersioned, 80, 8);
AT(DLManagedTensorVersioned, version, 0, 8);
AT(DLManagedTensorVersioned, manager_ctx, 8, 8);
AT(DLManagedTensorVersioned, deleter, 16, 8);
AT(DLManagedTensorVersioned, flags, 24, 8);
AT(DLManagedTensorVersioned, dl_tensor, 32, 48);

SIZE(DLPackExchangeAPIHeader, 16, 8);
AT(DLPackExchangeAPIHeader, version, 0, 8);
AT(DLPackExchangeAPIHeader, prev_api, 8, 8);

SIZE(DLPackExchangeAPI, 56, 8);
AT(DLPackExchangeAPI, header, 0, 16);
AT(DLPackExchangeAPI, managed_tensor_allocator, 16, 8);
AT(DLPackExchangeAPI, managed_tensor_from_py_object_no_sync, 24, 8);
AT(DLPackExchangeAPI, managed_tensor_to_py_object_no_sync, 32, 8);
AT(DLPackExchangeAPI, dltensor_from_py_object_no_sync, 40, 8);
AT(DLPackExchangeAPI, current_work_stream, 48, 8);

/* NOLINTEND(bugprone-sizeof-expression) */

IS(kTVMFFIAny, -1);
IS(kTVMFFINone, 0);
IS(kTVMFFIInt, 1);
IS(kTVMFFIBool, 2);
IS(kTVMFFIFloat, 3);
IS(kTVMFFIOpaquePtr, 4);
IS(kTVMFFIDataType, 5);
IS(kTVMFFIDevice, 6);
IS(kTVMFFIDLTensorPtr, 7);
IS(kTVMFFIRawStr, 8);
IS(kTVMFFIByteArrayPtr, 9);
IS(kTVMFFIObjectRValueRef, 10);
IS(kTVMFFISmallStr, 11);
IS(kTVMFFISmallBytes, 12);
IS(kTVMFFIStaticObjectBegin, 64);
IS(kTVMFFIObject, 64);
IS(kTVMFFIStr, 65);
IS(kTVMFFIBytes, 66);
IS(kTVMFFIError, 67);
IS(kTVMFFIFunction, 68);
IS(kTVMFFIShape, 69);
IS(kTVMFFITensor, 70);
IS(kTVMFFIArray, 71);
IS(kTVMFFIMap, 72);
IS(kTVMFFIModule, 73);
IS(kTVMFFIOpaquePyObject, 74);
IS(kTVMFFIList, 75);
IS(kTVMFFIDict, 76);
IS(kTVMFFIVisitInterrupt, 77);
IS(kTVMFFIDynObjectBegin, 128);

IS(kTVMFFIObjectDeleterFlagBitMaskStrong, 1);
IS(kTVMFFIObjectDeleterFlagBitMaskWeak, 2);
IS(kTVMFFIObjectDeleterFlagBitMaskBoth, 3);
IS(kTVMFFIBacktraceUpdateModeReplace, 0);
IS(kTVMFFIBacktraceUpdateModeAppend, 1);
IS(kTVMFFIFieldFlagBitMaskWritable, 1 << 0);
IS(kTVMFFIFieldFlagBitMaskHasDefault, 1 << 1);
IS(kTVMFFIFieldFlagBitMaskIsStaticMethod, 1 << 2);
IS(kTVMFFIFieldFlagBitMaskSEqHashIgnore, 1 << 3);
IS(kTVMFFIFieldFlagBitMaskDefaultFromFactory, 1 << 5);
IS(kTVMFFIFieldFlagBitMaskReprOff, 1 << 6);
IS(kTVMFFIFieldFlagBitMaskCompareOff, 1 << 7);
IS(kTVMFFIFieldFlagBitMaskHashOff, 1 << 8);
IS(kTVMFFIFieldFlagBitMaskInitOff, 1 << 9);
IS(kTVMFFIFieldFlagBitMaskKwOnly, 1 << 10);
IS(kTVMFFIFieldFlagBitSetterIsFunctionObj, 1 << 11);
IS(kTVMFFISEqHashKindUnsupported, 0);
IS(kTVMFFISEqHashKindTreeNode, 1);
IS(kTVMFFISEqHashKindFreeVar, 2);
IS(kTVMFFISEqHashKindDAGNode, 3);
IS(kTVMFFISEqHashKindConstTreeNode, 4);
IS(kTVMFFISEqHashKindUniqueInstance, 5);
IS(kTVMFFIDefRegionKindNone, 0);

IS(kDLCPU, 1);
IS(kDLCUDA, 2);
IS(kDLCUDAHost, 3);
IS(kDLOpenCL, 4);
IS(kDLVulkan, 7);
IS(kDLMetal, 8);
IS(kDLVPI, 9);
IS(kDLROCM, 10);
IS(kDLROCMHost, 11);
IS(kDLExtDev, 12);
IS(kDLCUDAManaged, 13);
IS(kDLOneAPI, 14);
IS(kDLWebGPU, 15);
IS(kDLHexagon, 16);
IS(kDLMAIA, 17);
IS(kDLTrn, 18);
IS(kDLInt, 0);
IS(kDLUInt, 1);
IS(kDLFloat, 2);
IS(kDLOpaqueHandle, 3);
IS(kDLBfloat, 4);
IS(kDLComplex, 5);
IS(kDLBool, 6);
IS(kDLFloat8_e3m4, 7);
IS(kDLFloat8_e4m3, 8);
IS(kDLFloat8_e4m3b11fnuz, 9);
IS(kDLFloat8_e4m3fn, 10);
IS(kDLFloat8_e4m3fnuz, 11);
IS(kDLFloat8_e5m2, 12);
IS(kDLFloat8_e5m2fnuz, 13);
IS(kDLFloat8_e8m0fnu, 14);
IS(kDLFloat6_e2m3fn, 15);
IS(kDLFloat6_e3m2fn, 16);
IS(kDLFloat4_e2m1fn, 17);
IS(DLPACK_FLAG_BITMASK_READ_ONLY, 1 << 0);
IS(DLPACK_FLAG_BITMASK_IS_COPIED, 1 << 1);
IS(DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED, 1 << 2);
IS(DLPACK_MAJOR_VERSION, 1);

#if DLPACK_MINOR_VERSION >= 4
IS(kDLTPU, 19);
IS(kDLTPUHost, 20);
IS(kDLAscend, 21);
IS(kDLBcomplex, 18);
#endif

#if TVM_FFI_VERSION_PATCH >= 16
IS(kTVMFFIUnchanged, 13);
IS(kTVMFFIBigInt, 78);
IS(kTVMFFIStaticObjectEnd, 79);
IS(kTVMFFIFieldFlagBitMaskSEqHashDefPattern, 1 << 4);
IS(kTVMFFIFieldFlagBitMaskSEqHashDefSimple, 1 << 12);
IS(kTVMFFIDefRegionKindPattern, 1);
IS(kTVMFFIDefRegionKindSimple, 2);
#endif

#if TVM_FFI_VERSION_PATCH <= 13 || !defined(WITH_REFERENCE_HEADERS)
IS(kTVMFFIFieldFlagBitMaskSEqHashDefRecursive, 1 << 4);
IS(kTVMFFIFieldFlagBitMaskSEqHashDefNonRecursive, 1 << 12);
IS(kTVMFFIDefRegionKindRecursive, 1);
IS(kTVMFFIDefRegionKindNonRecursive, 2);
#endif

#ifndef WITH_REFERENCE_HEADERS
IS(kTVMFFITensorReadOnlyMark, 0x4C4E4F52);
#endif
