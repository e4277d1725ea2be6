// One handler for XLA's foreign function interface, which runs any kernel on XLA's buffers.
//
// A compiled program names a *site* by a key: a function with the values of all its parameters but
// the tensors. Under vmap the buffers have extra leading axes, over which the handler loops.
#ifndef TETHER_CYTHON_XLA_H_
#define TETHER_CYTHON_XLA_H_

#include <tvm/ffi/extra/c_env_api.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "counts.h"
#include "error_text.h"

namespace tether::xla {

// The parts of XLA's C interface that the handler uses. Its structs only ever grow at the end.
struct Extension {
  size_t size;
  int32_t type;
  Extension* next;
};
struct Head {
  size_t size;
  Extension* extensions;
};
struct Version {
  Head head;
  int major, minor;
};
struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};
struct MetadataRequest {
  static constexpr int32_t kType = 1;
  Extension extension;
  Metadata* metadata;
};
struct NewError {
  static constexpr int32_t kUnknown = 2;
  Head head;
  const char* message;
  int32_t code;
};
template <typename T>
struct Query {
  Head head;
  void* context;
  T answer;
};
struct Api {
  Head head;
  Version version;
  const void* internal;
  void* (*new_error)(NewError*);
  void* unused[3];
  void* (*get_stream)(Query<void*>*);
  void* also_unused[12];
  void* (*get_device)(Query<int32_t>*);
};
struct Buffer {
  Head head;
  int32_t dtype;
  void* data;
  int64_t rank;
  int64_t* shape;
};
struct Buffers {
  Head head;
  int64_t count;
  int32_t* types;
  Buffer** items;
};
struct Scalar {
  int32_t dtype;
  const void* value;
};
struct Attributes {
  Head head;
  int64_t count;
  int32_t* types;
  void* names;
  Scalar** items;
};
struct CallFrame {
  Head head;
  const Api* api;
  void* context;
  int32_t stage;
  Buffers arguments, results;
  Attributes attributes;
};

struct SiteTensor {
  int32_t position;  // among the function's parameters
  int32_t index;     // among XLA's arguments, or its results
  bool is_result;    // a tensor that is written in place is both, in one buffer
  int32_t rank;
  DLDataType dtype;
};

// Permanent, as a compiled program may run at any time.
struct Site {
  static constexpr size_t kMostParameters = 64;
  static constexpr int64_t kMostAxes = 256;

  int64_t key;
  TVMFFIObject* function;
  std::vector<TVMFFIAny> values;
  std::vector<SiteTensor> tensors;  // the last is a result
  const Site* next;
};
inline std::atomic<const Site*> sites[1024];

inline const Site* FindSite(int64_t key) {
  const Site* site = sites[key & 1023].load(std::memory_order_acquire);
  while (site != nullptr && site->key != key) site = site->next;
  return site;
}

inline void AddSite(Site* site) {
  std::atomic<const Site*>& first = sites[site->key & 1023];
  site->next = first.load();
  while (!first.compare_exchange_weak(site->next, site)) {
  }
}

inline void* Fail(const CallFrame& frame, const char* message) {
  NewError error{{sizeof(NewError), nullptr}, message, NewError::kUnknown};
  return frame.api->new_error(&error);
}

inline const Buffer& BufferOf(const CallFrame& frame, const SiteTensor& tensor) {
  return *(tensor.is_result ? frame.results : frame.arguments).items[tensor.index];
}

// Where the tensor for one element of the batch begins. An axis of extent 1 is broadcast.
inline void* BatchElement(const Buffer& buffer, const Buffer& batch, int64_t batch_rank,
                          int64_t element, int64_t bytes) {
  char* data = static_cast<char*>(buffer.data);
  for (int64_t axis = batch_rank; axis-- > 0; element /= batch.shape[axis]) {
    if (buffer.shape[axis] != 1) data += element % batch.shape[axis] * bytes;
    bytes *= buffer.shape[axis];
  }
  return data;
}

inline void* Run(const CallFrame& frame, const Site& site, DLDevice device) {
  TVMFFIAny values[Site::kMostParameters];
  DLTensor tensors[Site::kMostParameters];
  int64_t bytes[Site::kMostParameters], strides[Site::kMostAxes];
  const Buffer& batch = BufferOf(frame, site.tensors.back());
  const int64_t batch_rank = batch.rank - site.tensors.back().rank;
  std::copy(site.values.begin(), site.values.end(), values);
  int64_t* room = strides;
  for (const SiteTensor& tensor : site.tensors) {
    const Buffer& buffer = BufferOf(frame, tensor);
    int64_t* shape = buffer.shape + batch_rank;
    int64_t step = 1;
    for (int32_t axis = tensor.rank; axis-- > 0; step *= shape[axis]) room[axis] = step;
    tensors[tensor.position] = {buffer.data, device, tensor.rank, tensor.dtype, shape, room, 0};
    bytes[tensor.position] = step * tensor.dtype.bits / 8;
    SetValue(values + tensor.position, kTVMFFIDLTensorPtr,
             reinterpret_cast<intptr_t>(tensors + tensor.position));
    room += tensor.rank;
  }
  int64_t elements = 1;
  for (int64_t axis = 0; axis < batch_rank; ++axis) elements *= batch.shape[axis];
  for (int64_t element = 0; element < elements; ++element) {
    for (size_t i = 0; batch_rank != 0 && i < site.tensors.size(); ++i) {
      const int32_t position = site.tensors[i].position;
      tensors[position].data = BatchElement(BufferOf(frame, site.tensors[i]), batch, batch_rank,
                                            element, bytes[position]);
    }
    TVMFFIAny result{};
    if (TVMFFIFunctionCall(site.function, values, static_cast<int32_t>(site.values.size()),
                           &result) != 0) {
      TVMFFIObjectHandle error = nullptr;
      TVMFFIErrorMoveFromRaised(&error);
      void* failure = Fail(frame, ErrorText(error).c_str());
      TVMFFIObjectDecRef(error);
      return failure;
    }
  }
  return nullptr;
}

// Returns null, or an error of XLA's.
template <DLDeviceType kDevice>
void* Handle(CallFrame* frame) {
  if (Extension* asked = frame->head.extensions;
      asked != nullptr && asked->type == MetadataRequest::kType) {
    Metadata* metadata = reinterpret_cast<MetadataRequest*>(asked)->metadata;
    metadata->version = {{sizeof(Version), nullptr}, 0, 1};
    metadata->traits = 0;
    return nullptr;
  }
  const Site* site =
      frame->attributes.count != 1
          ? nullptr
          : FindSite(*static_cast<const int64_t*>(frame->attributes.items[0]->value));
  if (site == nullptr) {
    return Fail(*frame, "This program calls a tvm_ffi.op that this process has not traced");
  }
  if constexpr (kDevice == kDLCPU) return Run(*frame, *site, {kDLCPU, 0});
  if (frame->api->head.size < sizeof(Api)) return Fail(*frame, "This XLA cannot name its device");
  Query<void*> stream{{sizeof(stream), nullptr}, frame->context, nullptr};
  Query<int32_t> device{{sizeof(device), nullptr}, frame->context, 0};
  if (void* error = frame->api->get_stream(&stream)) return error;
  if (void* error = frame->api->get_device(&device)) return error;
  void* earlier = nullptr;
  if (TVMFFIEnvSetStream(kDevice, device.answer, stream.answer, &earlier) != 0) {
    return Fail(*frame, "The kernel could not be given XLA's stream");
  }
  void* error = Run(*frame, *site, {kDevice, device.answer});
  TVMFFIEnvSetStream(kDevice, device.answer, earlier, nullptr);
  return error;
}

inline void* Handler(DLDeviceType device) {
  return reinterpret_cast<void*>(device == kDLCPU    ? Handle<kDLCPU>
                                 : device == kDLCUDA ? Handle<kDLCUDA>
                                                     : Handle<kDLROCM>);
}

}  // namespace tether::xla

#endif  // TETHER_CYTHON_XLA_H_
