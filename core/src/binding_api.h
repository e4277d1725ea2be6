// What the core tells Tether's own binding. It is no part of the ABI: the two are built together.
#ifndef TETHER_BINDING_API_H_
#define TETHER_BINDING_API_H_

#include <tvm/ffi/c_api.h>

#include <cstddef>
#include <cstdint>

namespace tether {

// How a field's bytes relate to its value. `ffi._FieldStorage(type, position)` gives it.
enum FieldStorage : uint8_t {
  // The bytes are the value, and may be read in place.
  kInInt64,
  kInInt32,
  kInDouble,
  kInBool,
  kInDataType,
  kInPayload,  // another scalar, as the first bytes of a TVMFFIAny's payload
  kInHandle,   // an owned reference, or null for None
  kInAny,
  // Only the getter knows. The first two may be as those above, depending on the library's headers.
  kMaybeInHandle,
  kMaybeInAny,
  kUnknownStorage,
  kConvertedStorage,  // the bytes are known to be something other than the value
};

constexpr bool IsInPlace(FieldStorage storage) { return storage <= kInAny; }
constexpr bool MayHoldObject(FieldStorage storage) {
  return storage >= kInHandle && storage <= kMaybeInAny;
}

// What a function's metadata means for a call. `ffi._CallTraits(metadata)` gives a combination.
enum CallTrait : uint8_t {
  kHasDefaults = 1,
  kHoldsGil = 2,
  kMatchesKeywords = 4,  // an automatic constructor
  kIsBuiltin = 8,
  kIsKernel = 128,  // it declares shapes, outputs or dtypes
};

// Reads memory that may be changing or gone, and sees each page as it was when it first read it.
// `ffi._SnapshotMaker()` gives the address of a function that returns a new one.
class Snapshot {
 public:
  using Visit = void (*)(TVMFFIObject* child, const TVMFFIObject& header, void* context);

  virtual ~Snapshot() = default;
  // False if it is not mapped, or if the system does not allow such reads.
  virtual bool Read(const void* address, void* out, size_t size) = 0;
  // Later reads see memory afresh.
  virtual void Forget() = 0;
  // Visits each reference in the object's reflected fields, or in about `most` of its items, except
  // to text and shapes. Returns how many items it read.
  virtual int64_t ForEachOwned(const TVMFFIObject* object, int32_t type_index, int64_t most,
                               Visit visit, void* context) = 0;
  // Whether an object of that type may own a thread that uses its reflected fields.
  virtual bool MayShareWithThread(int32_t type_index) = 0;
};

}  // namespace tether

#endif  // TETHER_BINDING_API_H_
