// Lets a trampoline see that a method is not overridden, without asking the host or taking its
// lock.
//
// The host keeps a table of notes, and puts the number of an object's note in the padding of its
// header. A note lists methods that the object inherits, and the words of the host's memory which
// that depends on. It counts only while none of those has changed.
#ifndef TVM_FFI_REFLECTION_DETAILS_INHERITED_H_
#define TVM_FFI_REFLECTION_DETAILS_INHERITED_H_

#include <tvm/ffi/c_api.h>

#include <cstdint>

namespace tvm::ffi::details {

template <typename T>
struct Witness {
  __attribute__((always_inline)) bool Holds() const {
    const T expected = __atomic_load_n(&seen, __ATOMIC_ACQUIRE);
    return __atomic_load_n(__atomic_load_n(&place, __ATOMIC_ACQUIRE), __ATOMIC_ACQUIRE) == expected;
  }

  const T* place;
  T seen;
};

struct InheritedMethods {
  static constexpr uint32_t kTableSize = 1 << 18, kMethods = 448;

  // A version is read only after the witness that shows its owner to be alive.
  __attribute__((always_inline)) bool IsCurrentFor(const TVMFFIObject* header) const {
    return __atomic_load_n(&object, __ATOMIC_ACQUIRE) == header && cls.Holds() &&
           class_version.Holds() && attributes.Holds() && attributes_version.Holds();
  }

  const TVMFFIObject* object;
  Witness<void*> cls, attributes;
  Witness<uint32_t> class_version;
  Witness<uint64_t> attributes_version;
  uint8_t methods[kMethods / 8];  // a bit each, by the number that the host gave its name
};

// One use of TVM_FFI_OVERRIDE. The global `ffi.host.FillOverrideSite` sets the last three.
struct OverrideSite {
  __attribute__((always_inline)) bool IsInheritedBy(const TVMFFIObject* header) const {
    const InheritedMethods* notes = __atomic_load_n(&table, __ATOMIC_ACQUIRE);
    if (notes == nullptr) return false;
    const InheritedMethods& note =
        notes[__atomic_load_n(&header->__padding, __ATOMIC_RELAXED) % InheritedMethods::kTableSize];
    return note.IsCurrentFor(header) &&
           (__atomic_load_n(&note.methods[byte], __ATOMIC_RELAXED) & bit) != 0;
  }

  bool has_asked;
  uint8_t byte, bit;
  const InheritedMethods* table;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_INHERITED_H_
