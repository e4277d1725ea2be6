// The simple values: strings and bytes, big integers, opaque objects, and turning a view into an
// owned value. Also the allocator that libraries built with the 0.1.13 headers ask for.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "runtime/support.h"

namespace tether {
namespace {

struct TextObject {
  TVMFFIObject header;
  TVMFFIByteArray cell;

  void Destroy() const {}
};

struct BigIntObject {
  TVMFFIObject header;
  size_t size;  // of the words that follow

  void Destroy() const {}
};

struct OpaqueObject {
  TVMFFIObject header;
  TVMFFIOpaqueObjectCell cell;
  void (*release)(void*);

  void Destroy() const {
    if (release) release(cell.handle);
  }
};

// `*out` is written last, because `text` may point into it.
int CopyText(std::string_view text, int32_t small_index, int32_t heap_index, TVMFFIAny* out) {
  TVMFFIAny value{};
  if (text.size() < sizeof(value.v_bytes)) {
    value.type_index = small_index;
    value.small_str_len = static_cast<uint32_t>(text.size());
    text.copy(value.v_bytes, text.size());
  } else {
    size_t size = std::min<size_t>(text.size(), PTRDIFF_MAX);
    auto* object = NewObject<TextObject>(heap_index, size + 1);
    if (!object) return RaiseOutOfMemory();
    auto* data = reinterpret_cast<char*>(object + 1);
    data[text.copy(data, size)] = '\0';
    object->cell = {data, size};
    value.type_index = heap_index;
    value.v_ptr = object;
  }
  *out = value;
  return 0;
}

// What precedes a block from the default allocator.
struct BlockPrefix {
  void* start;
  TVMFFIObjectAllocHeader header;
};

void* AllocateBlock(size_t size, size_t align, int32_t /*type_index*/, void* /*context*/) {
  align = std::max(align, sizeof(BlockPrefix));
  bool fits = align <= PTRDIFF_MAX / 2 && size <= PTRDIFF_MAX;
  void* start = fits ? std::aligned_alloc(align, (size + 2 * align - 1) / align * align) : nullptr;
  if (!start) {
    RaiseOutOfMemory();
    return nullptr;
  }
  void* block = static_cast<char*>(start) + align;
  auto free_block = [](void* body) { std::free(static_cast<BlockPrefix*>(body)[-1].start); };
  static_cast<BlockPrefix*>(block)[-1] = {start, {free_block}};
  return block;
}

TVMFFICustomAllocator default_allocator = {AllocateBlock, nullptr};
std::atomic<TVMFFICustomAllocator*> current_allocator{&default_allocator};

}  // namespace
}  // namespace tether

using namespace tether;

void TVMFFIGetVersion(TVMFFIVersion* out) {
  if (out) *out = {TVM_FFI_VERSION_MAJOR, TVM_FFI_VERSION_MINOR, TVM_FFI_VERSION_PATCH};
}

int TVMFFIStringFromByteArray(const TVMFFIByteArray* content, TVMFFIAny* out) {
  if (!content || !out) return RaiseNull(__func__);
  return CopyText(View(content), kTVMFFISmallStr, kTVMFFIStr, out);
}

int TVMFFIBytesFromByteArray(const TVMFFIByteArray* content, TVMFFIAny* out) {
  if (!content || !out) return RaiseNull(__func__);
  return CopyText(View(content), kTVMFFISmallBytes, kTVMFFIBytes, out);
}

int TVMFFIBigIntFromByteArray(const TVMFFIByteArray* words, TVMFFIAny* out) {
  if (!words || !out) return RaiseNull(__func__);
  const std::string_view bytes = View(words);
  if (bytes.size() % sizeof(int64_t) != 0) {
    *out = {};
    return Raise("ValueError", {"The size of an integer's words must be a multiple of 8 bytes"});
  }
  const auto word = [&](size_t index) {
    int64_t value = 0;
    std::memcpy(&value, bytes.data() + index * sizeof(value), sizeof(value));
    return value;
  };
  size_t size = bytes.size() / sizeof(int64_t);
  while (size > 1 && word(size - 1) == (word(size - 2) < 0 ? -1 : 0)) --size;
  TVMFFIAny value{};
  if (size <= 1) {
    value.type_index = kTVMFFIInt;
    value.v_int64 = size == 0 ? 0 : word(0);
  } else {
    auto* object = NewObject<BigIntObject>(kTVMFFIBigInt, size * sizeof(int64_t));
    if (!object) return RaiseOutOfMemory();
    object->size = size;
    std::memcpy(object + 1, bytes.data(), size * sizeof(int64_t));
    value.type_index = kTVMFFIBigInt;
    value.v_ptr = object;
  }
  *out = value;
  return 0;
}

TVMFFIByteArray TVMFFIBigIntGetContentByteArray(const TVMFFIAny* value) {
  if (value->type_index != kTVMFFIBigInt) return {value->v_bytes, sizeof(value->v_bytes)};
  const auto* object = static_cast<const BigIntObject*>(value->v_ptr);
  return {reinterpret_cast<const char*>(object + 1), object->size * sizeof(int64_t)};
}

int TVMFFIAnyViewToOwnedAny(const TVMFFIAny* view, TVMFFIAny* out) {
  if (!view || !out) return RaiseNull(__func__);
  TVMFFIAny value = *view;
  switch (value.type_index) {
    case kTVMFFIRawStr:
      if (!value.v_c_str) return RaiseNull(__func__);
      return CopyText(value.v_c_str, kTVMFFISmallStr, kTVMFFIStr, out);
    case kTVMFFIByteArrayPtr:
      return TVMFFIBytesFromByteArray(static_cast<const TVMFFIByteArray*>(value.v_ptr), out);
    case kTVMFFIObjectRValueRef: {
      auto* slot = static_cast<TVMFFIObject**>(value.v_ptr);
      if (!slot) return RaiseNull(__func__);
      value.v_obj = *slot;
      value.type_index = *slot ? (*slot)->type_index : kTVMFFINone;
      *slot = nullptr;
      break;
    }
    default:
      Retain(ObjectOf(value));
  }
  *out = value;
  return 0;
}

int TVMFFIObjectCreateOpaque(void* handle, int32_t type_index, void (*release)(void*),
                             TVMFFIObjectHandle* out) {
  if (!out) return RaiseNull(__func__);
  if (type_index != kTVMFFIOpaquePyObject) {
    return Raise("RuntimeError", {"An opaque object's type must be ffi.OpaquePyObject"});
  }
  auto* object = NewObject<OpaqueObject>(type_index);
  if (!object) return RaiseOutOfMemory();
  object->cell.handle = handle;
  object->release = release;
  *out = object;
  return 0;
}

TVMFFICustomAllocator* TVMFFIGetCustomAllocator() { return current_allocator; }

int TVMFFISetCustomAllocator(TVMFFICustomAllocator* allocator) {
  if (allocator && !allocator->allocate) return RaiseNull(__func__);
  current_allocator = allocator ? allocator : &default_allocator;
  return 0;
}
