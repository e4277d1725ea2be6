// Functions that show what arrives from Python. It compiles against the reference's headers too.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/rvalue_ref.h>

#include <chrono>
#include <mutex>
#include <new>
#include <stdexcept>
#include <thread>
#include <utility>

using namespace tvm::ffi;

namespace {

Any Echo(Any value) { return value; }
String KeyOf(AnyView value) { return value.GetTypeKey(); }
int64_t Add(int64_t a, int64_t b) { return a + b; }
int64_t TakeI32(int32_t value) { return value; }
int64_t TakeU8(uint8_t value) { return value; }
int64_t Length(const String& text) { return static_cast<int64_t>(text.size()); }
String TextOf(const Bytes& data) { return {data.data(), data.size()}; }
DLDataType EchoDtype(DLDataType value) { return value; }
DLDevice EchoDevice(DLDevice value) { return value; }

int64_t Sum(const Array<int64_t>& values) {
  int64_t sum = 0;
  for (int64_t value : values) sum += value;
  return sum;
}

std::mutex kept_mutex;
// Static, so that it is released after the interpreter has gone.
Any kept;

Any Exchange(Any value) {
  const std::scoped_lock lock(kept_mutex);
  std::swap(kept, value);
  return value;
}
void Keep(Any value) { Exchange(std::move(value)); }
Any Kept() {
  const std::scoped_lock lock(kept_mutex);
  return kept;
}
void DropOnThread() {
  std::thread([] { Keep(nullptr); }).join();
}

double First(TensorView tensor) { return *static_cast<float*>(tensor.data_ptr()); }
Array<Any> Layout(TensorView tensor) {
  return {Shape(tensor.shape()), Shape(tensor.strides()), tensor.dtype(),
          static_cast<int64_t>(tensor.byte_offset())};
}
Tensor Iota(TensorView like) {
  Tensor made =
      Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, like.shape(), like.dtype(), like.device());
  for (int64_t i = 0; i < made.numel(); ++i) {
    static_cast<float*>(made.data_ptr())[i] = static_cast<float>(i);
  }
  return made;
}
Any ApplyToView(const Function& f, TensorView tensor) { return f(tensor); }
Any ApplyToRawText(const Function& f) { return f("a raw string"); }

Any ApplyOnThread(const Function& f, const Any& value) {
  Any result;
  std::exception_ptr failure;
  std::thread([&] {
    try {
      result = f(value);
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
  return result;
}

void ApplyForever(const Function& f) {
  std::thread([f] {
    for (;;) f();
  }).detach();
}

Array<String> Catch(const Function& f) {
  try {
    f();
  } catch (const Error& error) {
    return {String(error.kind()), String(error.message()), String(error.backtrace())};
  }
  return {};
}

void Fail(const String& kind, const Bytes& message) {
  throw Error(kind, std::string(message.data(), message.size()), "");
}
void FailHere() { TVM_FFI_THROW(ValueError) << "failed here"; }
void FailInStandardWay(int64_t which) {
  if (which == 0) throw std::invalid_argument("invalid");
  if (which == 1) throw std::out_of_range("outside");
  throw std::bad_alloc();
}

void WaitForSignal(const Function& ready) {
  ready();
  while (TVMFFIEnvCheckSignals() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  throw EnvErrorAlreadySet();
}

void Sleep(int64_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

int CallAddress(void* function) { return reinterpret_cast<int (*)()>(function)(); }

int64_t UseCount(const Object* object) { return static_cast<int64_t>(object->use_count()); }
int64_t Consume(RValueRef<ObjectRef> moved) {
  const ObjectRef taken = *std::move(moved);
  return static_cast<int64_t>(taken.use_count());
}
void Ignore(AnyView /*value*/) {}

}  // namespace

extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_apply(void* /*self*/, const TVMFFIAny* args,
                                                  int32_t count, TVMFFIAny* result) {
  TVM_FFI_SAFE_CALL_BEGIN();
  const auto* views = reinterpret_cast<const AnyView*>(args);
  if (count == 0) TVM_FFI_THROW(TypeError) << "apply needs a function";
  views[0].cast<Function>().CallPacked(views + 1, count - 1, reinterpret_cast<Any*>(result));
  TVM_FFI_SAFE_CALL_END();
}

extern "C" TVM_FFI_DLL_EXPORT int __tvm_ffi_view_of(void* /*self*/, const TVMFFIAny* args,
                                                    int32_t count, TVMFFIAny* result) {
  if (count != 1 || args->type_index != kTVMFFITensor) return 0;
  result->type_index = kTVMFFIDLTensorPtr;
  result->v_ptr = TVMFFITensorGetDLTensorPtr(args->v_obj);
  return 0;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(echo, Echo);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(key_of, KeyOf);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(take_i32, TakeI32);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(take_u8, TakeU8);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(length, Length);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(text_of, TextOf);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(echo_dtype, EchoDtype);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(echo_device, EchoDevice);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sum, Sum);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(keep, Keep);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(kept, Kept);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(drop_on_thread, DropOnThread);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(first, First);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(layout, Layout);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(iota, Iota);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply_to_view, ApplyToView);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply_to_raw_text, ApplyToRawText);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply_on_thread, ApplyOnThread);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(apply_forever, ApplyForever);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(catch_from, Catch);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail, Fail);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail_here, FailHere);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail_in_standard_way, FailInStandardWay);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(wait_for_signal, WaitForSignal);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(sleep, Sleep);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(call_address, CallAddress);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(use_count, UseCount);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(consume, Consume);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(ignore, Ignore);
