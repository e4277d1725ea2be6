// A boxed kernel for torch's dispatcher, which calls a native function with no Python between.
//
// It is registered through torch's stable C functions. They pass it no context, so each op takes
// one of a fixed pool of entry points. The dispatcher hands over every value on the stack.
#ifndef TETHER_CYTHON_TORCH_OP_H_
#define TETHER_CYTHON_TORCH_OP_H_

#include <tvm/ffi/extra/c_env_api.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "error_text.h"
#include "torch_memory.h"

// pybind11's base for exceptions that know their Python class. torch's bindings catch it by name.
// Any other caller sees a std::runtime_error.
namespace pybind11 {
class builtin_exception : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  virtual void set_error() const = 0;
};
}  // namespace pybind11

namespace tether::torch {

using Entry = void (*)(uint64_t* stack, uint64_t arguments, uint64_t results);

struct OpApi {
  int32_t (*new_library)(const char* space, const char* key, const char* file, uint32_t line,
                         void**);
  int32_t (*implement)(void* library, const char* name, Entry, uint64_t version);
  int32_t (*delete_library)(void*);
  int32_t (*copy)(Handle to, Handle from, int32_t non_blocking);
  // Nullable.
  int32_t (*delete_optional)(uint64_t*);
  int32_t (*cuda_stream)(int32_t, void**);
  void (*raise)(TVMFFIObject*);  // needs the GIL, and takes over the error
};
inline OpApi op_api;

inline bool OpenOps(void (*raise)(TVMFFIObject*)) {
  op_api.raise = raise;
  if (!api.is_ready) return false;
  Find(&op_api.delete_optional, "torch_delete_stable_ivalue");
  Find(&op_api.cuda_stream, "aoti_torch_get_current_cuda_stream");
  return Find(&op_api.new_library, "aoti_torch_library_init_impl") &&
         Find(&op_api.implement, "torch_library_impl") &&
         Find(&op_api.delete_library, "aoti_torch_delete_library_object") &&
         Find(&op_api.copy, "aoti_torch_copy_");
}

class OpError : public pybind11::builtin_exception {
 public:
  // Takes over `error`.
  explicit OpError(TVMFFIObject* error)
      : builtin_exception(ErrorText(error)), error_(error, TVMFFIObjectDecRef) {}

  void set_error() const override {
    TVMFFIObjectIncRef(error_.get());
    op_api.raise(error_.get());
  }

 private:
  std::shared_ptr<TVMFFIObject> error_;
};

struct OpParameter {
  // An object is for a function that may keep the tensor.
  enum Kind : uint8_t { kView, kObject, kInt, kFloat, kBool, kOutput };

  Kind kind;
  bool is_optional, is_written, needs_contiguous;
  int32_t position;  // among the native function's
  TVMFFIAny absent;  // what None stands for; never an object
};

// Permanent, like the entry point that leads to it.
struct Op {
  static constexpr size_t kMostParameters = 64;

  std::string name;
  TVMFFIObject* function;
  TVMFFIObject* inference;              // null unless it has outputs
  std::vector<OpParameter> parameters;  // in the schema's order, and then the outputs
};

inline bool IsContiguous(const DLTensor& tensor) {
  int64_t step = 1;
  for (int32_t axis = tensor.ndim; axis-- > 0; step *= tensor.shape[axis]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != step) return false;
  }
  return true;
}

class OpCall {
 public:
  // Takes the arguments off the stack, and cannot fail.
  OpCall(const Op& op, const uint64_t* stack) : op_(op), count_(op.parameters.size()) {
    for (size_t i = 0; i < count_; ++i) Take(op.parameters[i], stack + i, slots_ + i);
  }
  OpCall(const OpCall&) = delete;
  OpCall& operator=(const OpCall&) = delete;

  ~OpCall() {
    ReleaseValue(&result_);
    for (size_t i = 0; i < made_; ++i) api.destroy(results_[i]);
    for (size_t i = 0; i < count_; ++i) {
      const Slot& slot = slots_[i];
      if (slot.original != nullptr) api.destroy(slot.original);
      if (slot.object != nullptr) {
        // The dispatcher's caller is no deleter, and may wait for the GIL.
        if (Counts(slot.object) == kUnique) slot.held->is_known_to_python = false;
        TVMFFIObjectDecRef(slot.object);
      } else if (slot.tensor != nullptr) {
        api.destroy(slot.tensor);
      }
    }
  }

  void Run(uint64_t* stack, size_t results) {
    for (size_t i = 0; i < count_; ++i) {
      if (slots_[i].tensor != nullptr) Describe(op_.parameters[i], slots_ + i);
    }
    if (op_.inference != nullptr) AllocateOutputs();
    Call();
    for (size_t i = 0; i < count_; ++i) {
      Slot& slot = slots_[i];
      const OpParameter& parameter = op_.parameters[i];
      if (slot.original != nullptr && parameter.is_written) Copy(slot.original, slot.tensor);
      if (parameter.kind == OpParameter::kOutput)
        results_[made_++] = std::exchange(slot.tensor, nullptr);
    }
    if (op_.inference == nullptr) TakeResults(results);
    for (size_t i = 0; i < made_; ++i) stack[i] = reinterpret_cast<uint64_t>(results_[i]);
    made_ = 0;
  }

 private:
  struct Slot {
    Handle tensor;
    Handle original;       // if `tensor` is a contiguous copy
    TVMFFIObject* object;  // if not null, it owns `tensor` through `held`
    Held* held;
    DLTensor layout;
  };

  [[noreturn]] static void Rethrow() {
    TVMFFIObjectHandle error = nullptr;
    TVMFFIErrorMoveFromRaised(&error);
    throw OpError(static_cast<TVMFFIObject*>(error));
  }
  [[noreturn]] void Fail(const char* kind, const std::string& problem) const {
    TVMFFIErrorSetRaisedFromCStr(kind, (op_.name + problem).c_str());
    Rethrow();
  }

  void Take(const OpParameter& parameter, const uint64_t* boxed, Slot* slot) {
    TVMFFIAny* value = values_ + parameter.position;
    slot->tensor = slot->original = slot->object = nullptr;
    *value = parameter.absent;
    if (parameter.kind == OpParameter::kOutput || (parameter.is_optional && *boxed == 0)) return;
    uint64_t bits = *boxed;
    if (parameter.is_optional) {
      auto* inner = reinterpret_cast<uint64_t*>(bits);  // NOLINT(performance-no-int-to-ptr)
      bits = *inner;
      op_api.delete_optional != nullptr ? void(op_api.delete_optional(inner)) : delete inner;
    }
    if (parameter.kind <= OpParameter::kObject) {
      slot->tensor = reinterpret_cast<Handle>(bits);  // NOLINT(performance-no-int-to-ptr)
    } else if (parameter.kind == OpParameter::kBool) {
      SetValue(value, kTVMFFIBool, (bits & 0xff) != 0);
    } else {
      SetValue(value, parameter.kind == OpParameter::kInt ? kTVMFFIInt : kTVMFFIFloat,
               static_cast<int64_t>(bits));
    }
  }

  void Describe(const OpParameter& parameter, Slot* slot) {
    // An optional tensor may also arrive as an undefined one.
    if (KeysOf(slot->tensor) == 0) return;
    const Reading reading = Read(slot->tensor, &slot->layout);
    if (TETHER_UNLIKELY(reading != kRead)) {
      Fail("BufferError",
           ": argument #" + std::to_string(parameter.position) +
               (reading == kNotPlain ? " is no dense tensor of a dtype that DLPack has"
                                     : " has no memory"));
    }
    if (parameter.needs_contiguous && !IsContiguous(slot->layout)) {
      slot->original = std::exchange(slot->tensor, New(slot->layout));
      Copy(slot->tensor, slot->original);
      Read(slot->tensor, &slot->layout);
    }
    if (device_.device_type == kDLCPU) device_ = slot->layout.device;
    TVMFFIAny* value = values_ + parameter.position;
    SetValue(value, kTVMFFIDLTensorPtr, reinterpret_cast<intptr_t>(&slot->layout));
    if (parameter.kind != OpParameter::kObject) return;
    slot->held = Hold(std::exchange(slot->tensor, nullptr), slot->layout, true);
    if (slot->held == nullptr) throw std::bad_alloc();
    TVMFFIObjectHandle object = nullptr;
    if (TVMFFITensorFromDLPackVersioned(&slot->held->managed, 0, 0, &object) != 0) {
      Held::Free(slot->held);
      Rethrow();
    }
    slot->tensor = slot->held->tensor;
    SetObject(value, slot->object = static_cast<TVMFFIObject*>(object));
  }

  Handle New(const DLTensor& like) const {
    if (!CanAllocate(like)) Fail("TypeError", ": torch has no tensor of this dtype and device");
    Handle made = Empty(like);
    if (made == nullptr) Fail("MemoryError", std::string(": ") + WhyNotAllocated());
    return made;
  }

  void Copy(Handle to, Handle from) const {
    if (op_api.copy(to, from, 0) != 0) Fail("RuntimeError", ": torch could not copy a tensor");
  }

  void AllocateOutputs() {
    InferredOutputs outputs;
    SetValue(values_ + count_, kTVMFFIOpaquePtr, reinterpret_cast<intptr_t>(&outputs));
    if (TVMFFIFunctionCall(op_.inference, values_, static_cast<int32_t>(count_ + 1), &result_) !=
        0) {
      Rethrow();
    }
    const DLTensor* next = outputs.tensors;
    for (size_t i = 0; i < count_; ++i) {
      if (op_.parameters[i].kind != OpParameter::kOutput) continue;
      slots_[i].tensor = New(*next++);
      Describe(op_.parameters[i], slots_ + i);
    }
  }

  void Call() {
    void* stream = nullptr;
    const bool on_gpu = device_.device_type != kDLCPU;
    if (on_gpu &&
        (op_api.cuda_stream == nullptr || op_api.cuda_stream(device_.device_id, &stream) != 0)) {
      Fail("RuntimeError", ": torch cannot name its current stream");
    }
    if (on_gpu &&
        TVMFFIEnvSetStream(device_.device_type, device_.device_id, stream, &stream) != 0) {
      Rethrow();
    }
    DLPackManagedTensorAllocator earlier = nullptr;
    TVMFFIEnvSetDLPackManagedTensorAllocator(Allocate, 0, &earlier);
    const int status =
        TVMFFIFunctionCall(op_.function, values_, static_cast<int32_t>(count_), &result_);
    TVMFFIEnvSetDLPackManagedTensorAllocator(earlier, 0, nullptr);
    if (on_gpu) TVMFFIEnvSetStream(device_.device_type, device_.device_id, stream, nullptr);
    if (status != 0) Rethrow();
  }

  // The function returns nothing, a tensor, or a tuple of tensors.
  void TakeResults(size_t expected) {
    if (expected == 0) return;
    const TVMFFIAny* items = &result_;
    size_t size = 1;
    if (result_.type_index == kTVMFFIArray) {
      const auto* cell = reinterpret_cast<TVMFFISeqCell*>(result_.v_obj + 1);
      items = static_cast<const TVMFFIAny*>(cell->data);
      size = cell->size;
    }
    for (size_t i = 0; i < expected; ++i) {
      if (size != expected || items[i].type_index != kTVMFFITensor) {
        Fail("TypeError", " did not return the tensors that its signature promises");
      }
      TakeResult(items[i].v_obj);
    }
  }

  void TakeResult(TVMFFIObject* object) {
    const DLTensor& tensor = *TVMFFITensorGetDLTensorPtr(object);
    RefuseAlias(tensor);
    Held* held = HeldBy(object);
    if (held != nullptr && Counts(object) == kUnique && Counts(result_.v_obj) == kUnique) {
      results_[made_] = Share(held->tensor);
      if (results_[made_] == nullptr) throw std::bad_alloc();
      ++made_;
      return;
    }
    // torch takes a result for new memory of its own, which it may reuse.
    Handle copy = New(tensor), view = nullptr;
    results_[made_++] = copy;
    const bool on_cpu = tensor.device.device_type == kDLCPU;
    if (tensor.data == nullptr) return;
    if (std::any_of(tensor.strides, tensor.strides + tensor.ndim,
                    [](int64_t n) { return n < 0; }) ||
        api.from_blob(static_cast<char*>(tensor.data) + tensor.byte_offset, tensor.ndim,
                      tensor.shape, tensor.strides, 0, CodeOf(tensor.dtype),
                      on_cpu ? api.cpu_code : api.cuda_code, on_cpu ? -1 : tensor.device.device_id,
                      &view) != 0) {
      Fail("BufferError", " returned a tensor whose layout torch does not have");
    }
    const std::unique_ptr<void, int32_t (*)(Handle)> owner(view, api.destroy);
    Copy(copy, view);
  }

  void RefuseAlias(const DLTensor& result) const {
    for (size_t i = 0; i < count_ && result.data != nullptr; ++i) {
      const Slot& slot = slots_[i];
      int64_t bytes = 0, offset = 0;
      if (slot.tensor == nullptr || KeysOf(slot.tensor) == 0 || slot.layout.data == nullptr)
        continue;
      api.get_storage_size(slot.tensor, &bytes);
      api.get_storage_offset(slot.tensor, &offset);
      const uintptr_t start = reinterpret_cast<uintptr_t>(slot.layout.data) -
                              offset * slot.layout.dtype.bits * slot.layout.dtype.lanes / 8;
      if (reinterpret_cast<uintptr_t>(result.data) - start >= static_cast<uint64_t>(bytes))
        continue;
      Fail("RuntimeError",
           " returned an alias of an argument, which torch.compile would take for new memory. "
           "Return a new tensor, or nothing");
    }
  }

  const Op& op_;
  const size_t count_;
  size_t made_ = 0;
  DLDevice device_{kDLCPU, 0};
  TVMFFIAny result_{};
  TVMFFIAny values_[Op::kMostParameters + 1];
  Slot slots_[Op::kMostParameters];
  Handle results_[Op::kMostParameters];
};

inline constexpr size_t kMostOps = 1024;
inline const Op* ops[kMostOps];
inline std::atomic<size_t> op_count{0};

__attribute__((noinline)) inline void RunOp(uint64_t* stack, size_t number, uint64_t results) {
  OpCall(*ops[number], stack).Run(stack, results);
}

template <size_t kNumber>
void EnterOp(uint64_t* stack, uint64_t /*arguments*/, uint64_t results) {
  RunOp(stack, kNumber, results);
}

template <size_t... kNumber>
constexpr std::array<Entry, kMostOps> Entries(std::index_sequence<kNumber...> /*numbers*/) {
  return {EnterOp<kNumber>...};
}

// Takes over `op`. Null if the pool is used up.
inline Entry NewEntry(const Op* op) {
  static constexpr auto kEntries = Entries(std::make_index_sequence<kMostOps>());
  const size_t number = op_count++;
  if (number >= kMostOps) return nullptr;
  ops[number] = op;
  return kEntries[number];
}

// The library that keeps the kernel registered, or null.
inline void* Implement(const char* space, const char* name, const char* key, Entry entry) {
  constexpr uint64_t kTorch210 = uint64_t{0x020a} << 48;
  void* library = nullptr;
  if (op_api.new_library(space, key, "tvm_ffi", 0, &library) != 0) return nullptr;
  if (op_api.implement(library, name, entry, kTorch210) == 0) return library;
  op_api.delete_library(library);
  return nullptr;
}

}  // namespace tether::torch

#endif  // TETHER_CYTHON_TORCH_OP_H_
