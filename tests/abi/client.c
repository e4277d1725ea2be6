/* A client in plain C. Run as `client name`, it runs the TEST block of that name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tvm/ffi/extra/c_env_api.h>

#define TEST(name) if (argc == 2 && strcmp(argv[1], #name) == 0 && ++tests_run)
#define EXPECT(condition) ((condition) ? (void)0 : Fail(__LINE__, #condition))
#define OK(call) EXPECT((call) == 0)
#define FAILS(call, kind, text) EXPECT((call) == -1 && TakeRaised(kind, text))
#define TEXT(literal) (&(TVMFFIByteArray){literal, sizeof(literal) - 1})
#define CELL(Type, object) ((Type*)((TVMFFIObject*)(object) + 1)) /* NOLINT(bugprone-macro-*) */

static int tests_run, releases;

static void Fail(int line, const char* condition) {
  fprintf(stderr, "client.c:%d: expected %s\n", line, condition);
  exit(1);
}

static int TakeRaised(const char* kind, const char* text) {
  TVMFFIObjectHandle error = NULL;
  TVMFFIErrorMoveFromRaised(&error);
  if (!error) return 0;
  const TVMFFIErrorCell* cell = CELL(TVMFFIErrorCell, error);
  fprintf(stderr, "%s: %s\n", cell->kind.data, cell->message.data);
  int matches = strcmp(cell->kind.data, kind) == 0 && strstr(cell->message.data, text);
  TVMFFIObjectDecRef(error);
  return matches;
}

static const char* TextOf(const TVMFFIAny* value) {
  return value->type_index < kTVMFFIObject ? value->v_bytes
                                           : CELL(TVMFFIByteArray, value->v_obj)->data;
}

static uint32_t StrongCount(TVMFFIObjectHandle object) {
  return (uint32_t)((TVMFFIObject*)object)->combined_ref_count;
}

static void CountRelease(void* self) { releases += self != NULL; }
static void CountTensorRelease(DLManagedTensorVersioned* self) { CountRelease(self); }
static void NoteFlags(void* self, int flags) { releases = releases * 10 + (self ? flags : 0); }
static void ReleaseObject(void* object) { TVMFFIObjectDecRef(object); }

static int ReturnSelf(void* self, const TVMFFIAny* args, int32_t count, TVMFFIAny* result) {
  *result = (TVMFFIAny){.type_index = kTVMFFIOpaquePtr, .v_ptr = self};
  return count > 0 ? (int)args[0].v_int64 : 0;
}

static int MakeHandle(void** out) { return *out = &releases, ++releases, 0; }
static int MakeNothing(void** out) { return *out = NULL, 0; }
static int FailWithSeven(void* value) { return value ? 7 : 0; }
static int Interrupted(void) { return -1; }
static void ReleaseGil(int state) { releases = state; }

static int RefuseToAllocate(DLTensor* like, DLManagedTensorVersioned** out, void* context,
                            void (*fail)(void*, const char*, const char*)) {
  *out = NULL;
  if (like->ndim > 0) fail(context, "MemoryError", "the pool is dry");
  return -1;
}

static DLManagedTensorVersioned Floats(float* data, int32_t ndim, int64_t* shape) {
  DLTensor layout = {data, {kDLCPU, 0}, ndim, {kDLFloat, 32, 1}, shape, NULL, 0};
  return (DLManagedTensorVersioned){{1, 3}, NULL, CountTensorRelease, 0, layout};
}

static int32_t Define(const char* key, int32_t parent, int32_t slots, int can_overflow) {
  TVMFFIByteArray text = {key, strlen(key)};
  int32_t depth = TVMFFIGetTypeInfo(parent)->type_depth + 1;
  return TVMFFITypeGetOrAllocIndex(&text, -1, depth, slots, can_overflow, parent);
}

static void ValueTests(int argc, char** argv) {
  TVMFFIObjectHandle object = NULL;
  TVMFFIAny value = {0};

  TEST(version_is_that_of_the_header) {
    TVMFFIVersion version;
    TVMFFIGetVersion(&version);
    EXPECT(version.major == 0 && version.minor == 1 && version.patch == TVM_FFI_VERSION_PATCH);
  }
  TEST(text_is_small_up_to_seven_bytes) {
    OK(TVMFFIStringFromByteArray(TEXT("1234567"), &value));
    EXPECT(value.type_index == kTVMFFISmallStr && value.small_str_len == 7);
    OK(TVMFFIBytesFromByteArray(TEXT("a"), &value));
    EXPECT(value.type_index == kTVMFFISmallBytes && value.v_uint64 == 'a');
    OK(TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){kTVMFFIRawStr, .v_c_str = "12345678"}, &value));
    EXPECT(value.type_index == kTVMFFIStr && strcmp(TextOf(&value), "12345678") == 0);
    TVMFFIObjectDecRef(value.v_obj);
  }
  TEST(rvalue_reference_gives_up_its_object) {
    OK(TVMFFIObjectCreateOpaque(&value, kTVMFFIOpaquePyObject, CountRelease, &object));
    TVMFFIAny view = {kTVMFFIObjectRValueRef, .v_ptr = (void*)&object};
    OK(TVMFFIAnyViewToOwnedAny(&view, &value));
    EXPECT(!object && value.type_index == kTVMFFIOpaquePyObject && StrongCount(value.v_obj) == 1);
    TVMFFIObjectDecRef(value.v_obj);
    EXPECT(releases == 1);
  }
  TEST(weak_reference_keeps_the_storage_but_not_the_contents) {
    TVMFFIObject watched = {0x200000001, kTVMFFIObject, 0, {NoteFlags}};
    TVMFFIObjectDecRef(&watched);
    EXPECT(releases == 1 && watched.combined_ref_count == 0x100000000);
    TVMFFIObject alone = {0x100000001, kTVMFFIObject, 0, {NoteFlags}};
    TVMFFIObjectDecRef(&alone);
    EXPECT(releases == 13);
  }
  TEST(chain_of_a_million_deleters_is_freed) {
    OK(TVMFFIObjectCreateOpaque(&value, kTVMFFIOpaquePyObject, CountRelease, &object));
    for (int i = 0; i < 1000000; ++i) {
      OK(TVMFFIObjectCreateOpaque(object, kTVMFFIOpaquePyObject, ReleaseObject, &object));
    }
    TVMFFIObjectDecRef(object);
    EXPECT(releases == 1);
  }
  TEST(default_allocator_aligns_and_frees_through_its_header) {
    TVMFFICustomAllocator* allocator = TVMFFIGetCustomAllocator();
    for (size_t align = 1; align <= 256; align *= 2) {
      void* block = allocator->allocate(40, align, kTVMFFIObject, allocator->context);
      EXPECT(block && (uintptr_t)block % align == 0);
      ((TVMFFIObjectAllocHeader*)block)[-1].delete_space(block);
    }
    TVMFFICustomAllocator other = *allocator;
    OK(TVMFFISetCustomAllocator(&other));
    EXPECT(TVMFFIGetCustomAllocator() == &other);
    OK(TVMFFISetCustomAllocator(NULL));
    EXPECT(TVMFFIGetCustomAllocator() == allocator);
  }
  TEST(error_keeps_its_texts_and_cause) {
    TVMFFIObjectHandle cause = NULL;
    OK(TVMFFIErrorCreate(TEXT("KeyError"), TEXT("inner"), NULL, &cause));
    OK(TVMFFIErrorCreateWithCauseAndExtraContext(TEXT("ValueError"), TEXT("outer"), TEXT("a\n"),
                                                 cause, NULL, &object));
    TVMFFIErrorCell* cell = CELL(TVMFFIErrorCell, object);
    EXPECT(cell->cause_chain == cause && StrongCount(cause) == 2);
    cell->update_backtrace(object, &cell->backtrace, kTVMFFIBacktraceUpdateModeAppend);
    cell->update_backtrace(object, &cell->backtrace, kTVMFFIBacktraceUpdateModeAppend);
    EXPECT(strcmp(cell->backtrace.data, "a\na\na\na\n") == 0);
    cell->update_backtrace(object, TEXT("b"), kTVMFFIBacktraceUpdateModeReplace);
    EXPECT(cell->backtrace.size == 1);
    TVMFFIErrorSetRaised(object);
    TVMFFIObjectDecRef(object);
    EXPECT(TakeRaised("ValueError", "outer") && StrongCount(cause) == 1);
    TVMFFIObjectDecRef(cause);
    TVMFFIErrorSetRaisedFromCStrParts("Odd", (const char*[]){"a", NULL, "b"}, 3);
    EXPECT(TakeRaised("Odd", "ab") && !TakeRaised("Odd", ""));
  }
  TEST(backtrace_is_the_throw_site_alone) {
    EXPECT(strcmp(TVMFFIBacktrace("k.c", 12, "f", 0)->data, "  File \"k.c\", line 12, in f\n") ==
           0);
    EXPECT(TVMFFIBacktrace(NULL, 0, NULL, 0)->size == 0);
  }
  TEST(wrong_handles_are_errors) {
    FAILS(TVMFFIObjectCreateOpaque(NULL, kTVMFFIObject, NULL, &object), "RuntimeError", "Opaque");
    OK(TVMFFIObjectCreateOpaque(NULL, kTVMFFIOpaquePyObject, NULL, &object));
    DLManagedTensor* exported = NULL;
    FAILS(TVMFFIFunctionCall(object, NULL, 0, &value), "TypeError", "ffi.Function");
    FAILS(TVMFFIFunctionCall(NULL, NULL, 0, &value), "TypeError", "ffi.Function");
    FAILS(TVMFFITensorToDLPack(object, &exported), "TypeError", "ffi.Tensor");
    FAILS(TVMFFIFunctionSetGlobal(TEXT("c.f"), object, 0), "RuntimeError", "not a function");
    FAILS(TVMFFIFunctionCreate(NULL, NULL, NULL, &object), "ValueError", "TVMFFIFunctionCreate");
    TVMFFIErrorSetRaised(object);
    EXPECT(TakeRaised("TypeError", "ffi.Error"));
    TVMFFIObjectDecRef(object);
  }
}

static void FunctionTests(int argc, char** argv) {
  TVMFFIObjectHandle function = NULL;
  TVMFFIAny result = {0};

  TEST(callback_gets_its_own_pointer_or_else_the_function) {
    OK(TVMFFIFunctionCreate(&result, ReturnSelf, CountRelease, &function));
    EXPECT(TVMFFIFunctionCall(function, &(TVMFFIAny){kTVMFFIInt, .v_int64 = -2}, 1, &result) == -2);
    EXPECT(result.v_ptr == &result);
    TVMFFIObjectDecRef(function);
    EXPECT(releases == 1);
    OK(TVMFFIFunctionCreate(NULL, ReturnSelf, NULL, &function));
    OK(TVMFFIFunctionCall(function, NULL, 0, &result));
    EXPECT(result.v_ptr == function);
    TVMFFIObjectDecRef(function);
  }
  TEST(global_is_replaced_only_on_request) {
    OK(TVMFFIFunctionGetGlobal(TEXT("c.f"), &function));
    EXPECT(!function);
    OK(TVMFFIFunctionCreate(&result, ReturnSelf, CountRelease, &function));
    OK(TVMFFIFunctionSetGlobal(TEXT("c.f"), function, 0));
    TVMFFIObjectDecRef(function);
    OK(TVMFFIFunctionCreate(NULL, ReturnSelf, NULL, &function));
    FAILS(TVMFFIFunctionSetGlobal(TEXT("c.f"), function, 0), "RuntimeError", "`c.f`");
    EXPECT(releases == 0 && StrongCount(function) == 1);
    OK(TVMFFIFunctionSetGlobal(TEXT("c.f"), function, 1));
    EXPECT(releases == 1 && StrongCount(function) == 2);
  }
  TEST(handle_is_initialised_once) {
    void* slot = NULL;
    FAILS(TVMFFIHandleInitOnce(&slot, MakeNothing), "RuntimeError", "NULL");
    OK(TVMFFIHandleInitOnce(&slot, MakeHandle));
    OK(TVMFFIHandleInitOnce(&slot, MakeHandle));
    EXPECT(releases == 1 && TVMFFIHandleDeinitOnce(&slot, FailWithSeven) == 7 && !slot);
    OK(TVMFFIHandleDeinitOnce(&slot, FailWithSeven));
  }
  TEST(streams_are_kept_per_device) {
    void* previous = &result;
    OK(TVMFFIEnvSetStream(kDLCUDA, 1000000000, &releases, &previous));
    EXPECT(!previous && !TVMFFIEnvGetStream(kDLCUDA, 0) &&
           !TVMFFIEnvGetStream(kDLROCM, 1000000000));
    OK(TVMFFIEnvSetStream(kDLCUDA, 1000000000, NULL, &previous));
    EXPECT(previous == &releases);
    FAILS(TVMFFIEnvSetStream(kDLCUDA, -1, NULL, NULL), "ValueError", "negative");
  }
  TEST(signal_check_leaves_the_error_slot_alone) {
    OK(TVMFFIEnvCheckSignals());
    OK(TVMFFIEnvRegisterCAPI("PyErr_CheckSignals", (void*)Interrupted));
    OK(TVMFFIEnvRegisterCAPI("PyGILState_Ensure", (void*)Interrupted));
    OK(TVMFFIEnvRegisterCAPI("PyGILState_Release", (void*)ReleaseGil));
    EXPECT(TVMFFIEnvCheckSignals() == -1 && releases == -1);
    TVMFFIErrorMoveFromRaised(&function);
    EXPECT(!function);
    FAILS(TVMFFIEnvRegisterCAPI("Py_Exit", NULL), "ValueError", "Py_Exit");
  }
}

static void TensorTests(int argc, char** argv) {
  _Alignas(16) float data[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  int64_t shape[2] = {2, 3};
  DLManagedTensorVersioned source = Floats(data, 2, shape);
  TVMFFIObjectHandle tensor = NULL;

  TEST(import_folds_the_offset_and_fills_in_strides) {
    source.dl_tensor.byte_offset = 8;
    OK(TVMFFITensorFromDLPackVersioned(&source, 8, 1, &tensor));
    const DLTensor* layout = CELL(DLTensor, tensor);
    EXPECT(*(float*)layout->data == 2 && layout->byte_offset == 0);
    EXPECT(layout->strides[0] == 3 && layout->strides[1] == 1);
    TVMFFIObjectDecRef(tensor);
    source.dl_tensor.device.device_type = kDLOpenCL;
    OK(TVMFFITensorFromDLPackVersioned(&source, 8, 1, &tensor));
    EXPECT(CELL(DLTensor, tensor)->data == data && CELL(DLTensor, tensor)->byte_offset == 8);
    TVMFFIObjectDecRef(tensor);
    EXPECT(releases == 2);
  }
  TEST(refused_import_stays_with_the_caller) {
    source.dl_tensor.byte_offset = 4;
    FAILS(TVMFFITensorFromDLPackVersioned(&source, 16, 0, &tensor), "RuntimeError", "16 bytes");
    source.dl_tensor.strides = (int64_t[]){1, 2};
    FAILS(TVMFFITensorFromDLPackVersioned(&source, 0, 1, &tensor), "RuntimeError", "contiguous");
    shape[0] = -1;
    FAILS(TVMFFITensorFromDLPackVersioned(&source, 0, 0, &tensor), "ValueError", "negative");
    source.flags = DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
    FAILS(TVMFFITensorFromDLPackVersioned(&source, 0, 0, &tensor), "RuntimeError", "sub-byte");
    source.version.major = 2;
    FAILS(TVMFFITensorFromDLPackVersioned(&source, 0, 0, &tensor), "BufferError", "Version 2");
    EXPECT(releases == 0);
  }
  TEST(read_only_flag_survives_views_and_export) {
    TVMFFIObjectHandle view = NULL;
    DLManagedTensor* legacy = NULL;
    DLManagedTensorVersioned* exported = NULL;
    source.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    OK(TVMFFITensorFromDLPackVersioned(&source, 0, 0, &tensor));
    OK(TVMFFITensorCreateUnsafeView(tensor, CELL(DLTensor, tensor), &view));
    FAILS(TVMFFITensorToDLPack(view, &legacy), "BufferError", "read-only");
    OK(TVMFFITensorToDLPackVersioned(view, &exported));
    TVMFFIObjectDecRef(tensor);
    TVMFFIObjectDecRef(view);
    EXPECT(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY && releases == 0);
    exported->deleter(exported);
    EXPECT(releases == 1);
  }
  TEST(cpu_tensors_come_from_the_heap_by_default) {
    DLManagedTensor* legacy = NULL;
    OK(TVMFFIEnvTensorAlloc(&source.dl_tensor, &tensor));
    OK(TVMFFITensorToDLPack(tensor, &legacy));
    TVMFFIObjectDecRef(tensor);
    OK(TVMFFITensorFromDLPack(legacy, 64, 1, &tensor));
    EXPECT(CELL(DLTensor, tensor)->data != data && CELL(DLTensor, tensor)->shape[1] == 3);
    TVMFFIObjectDecRef(tensor);
    shape[0] = INT64_MAX;
    FAILS(TVMFFIEnvTensorAlloc(&source.dl_tensor, &tensor), "MemoryError", "overflows");
    source.dl_tensor.device.device_type = kDLCUDA;
    FAILS(TVMFFIEnvTensorAlloc(&source.dl_tensor, &tensor), "RuntimeError", "allocator");
  }
  TEST(allocator_failure_is_passed_on) {
    OK(TVMFFIEnvSetDLPackManagedTensorAllocator(RefuseToAllocate, 1, NULL));
    OK(TVMFFIEnvSetDLPackManagedTensorAllocator(NULL, 0, NULL));
    FAILS(TVMFFIEnvTensorAlloc(&source.dl_tensor, &tensor), "MemoryError", "dry");
    source.dl_tensor.ndim = 0;
    FAILS(TVMFFIEnvTensorAlloc(&source.dl_tensor, &tensor), "RuntimeError", "no reason");
  }
}

static void TypeTests(int argc, char** argv) {
  TEST(children_fill_their_parents_range_and_then_overflow) {
    int32_t base = Define("c.Base", kTVMFFIObject, 3, 1);
    int32_t middle = Define("c.Middle", base, 1, 0);
    EXPECT(middle == base + 1 && Define("c.Leaf", middle, 0, 1) == base + 2);
    EXPECT(Define("c.Wide", base, 1, 1) == base + 4 && Define("c.Last", base, 0, 1) == base + 3);
    EXPECT(Define("c.Base", kTVMFFIObject, 0, 0) == base);
    EXPECT(TVMFFIGetTypeInfo(base + 2)->type_ancestors[1]->type_index == base);
    FAILS(Define("c.TooMany", middle, 0, 1), "RuntimeError", "no child slots");
    FAILS(Define("c.UnderLeaf", base + 2, 0, 1), "RuntimeError", "no child slots");
  }
  TEST(unknown_types_are_errors) {
    int32_t index = 0;
    FAILS(TVMFFITypeKeyToIndex(TEXT("c.Absent"), &index), "InternalError", "c.Absent");
    EXPECT(TVMFFITypeGetOrAllocIndex(TEXT("c.Absent"), -1, 0, 0, 0, -2) == -2);
    EXPECT(TVMFFIGetTypeInfo(40)->type_index == -1 && TVMFFIGetTypeInfo(-7)->type_index == -1);
    FAILS(Define("c.Orphan", 99999, 0, 1), "RuntimeError", "parent");
    FAILS(Define("c.Huge", kTVMFFIObject, INT32_MAX, 1), "RuntimeError", "out of range");
    FAILS(TVMFFITypeGetOrAllocIndex(TEXT("c.Clash"), 70, 1, 0, 0, 64), "RuntimeError", "in use");
    FAILS(TVMFFITypeRegisterField(99999, &(TVMFFIFieldInfo){0}), "RuntimeError", "99999");
  }
  TEST(arrays_that_a_reader_holds_stay_valid_as_they_grow) {
    int32_t index = Define("c.Wide", kTVMFFIObject, 0, 1);
    const TVMFFIFieldInfo* held = NULL;
    char name[16];
    for (int i = 0; i < 500; ++i) {
      TVMFFIFieldInfo field = {.name = {name, (size_t)snprintf(name, sizeof(name), "f%d", i)}};
      OK(TVMFFITypeRegisterField(index, &field));
      if (!held) held = TVMFFIGetTypeInfo(index)->fields;
    }
    EXPECT(strcmp(held->name.data, "f0") == 0 && TVMFFIGetTypeInfo(index)->num_fields == 500);
    FAILS(TVMFFITypeRegisterField(index, held), "RuntimeError", "`f0` of type `c.Wide`");
  }
  TEST(attribute_and_metadata_are_set_once) {
    int32_t index = Define("c.Once", kTVMFFIObject, 0, 1);
    TVMFFIAny text = {kTVMFFIRawStr, .v_c_str = "a long enough text"};
    EXPECT(!TVMFFIGetTypeAttrColumn(TEXT("c.attr")));
    EXPECT(TVMFFIGetTypeAttrColumn(TEXT("__ffi_enum_entries__")));
    OK(TVMFFITypeRegisterAttr(kTVMFFINone, TEXT("c.attr"), NULL));
    const TVMFFITypeAttrColumn* column = TVMFFIGetTypeAttrColumn(TEXT("c.attr"));
    OK(TVMFFITypeRegisterAttr(index, TEXT("c.attr"), &text));
    EXPECT(column->begin_index == 0 && column->size > index);
    EXPECT(strcmp(TextOf(&column->data[index]), text.v_c_str) == 0);
    FAILS(TVMFFITypeRegisterAttr(index, TEXT("c.attr"), &text), "RuntimeError", "`c.attr`");
    OK(TVMFFITypeRegisterMetadata(index, &(TVMFFITypeMetadata){.total_size = 24}));
    FAILS(TVMFFITypeRegisterMetadata(index, &(TVMFFITypeMetadata){0}), "RuntimeError", "c.Once");
    EXPECT(TVMFFIGetTypeInfo(index)->metadata->total_size == 24);
  }
}

int main(int argc, char** argv) {
  ValueTests(argc, argv);
  FunctionTests(argc, argv);
  TensorTests(argc, argv);
  TypeTests(argc, argv);
  return tests_run == 1 ? 0 : 2;
}
