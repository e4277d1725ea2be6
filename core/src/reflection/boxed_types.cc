// Makes and reflects the boxed values, so that graphs can hold them like any other.
#include <tvm/ffi/details/big_words.h>
#include <tvm/ffi/details/boxed.h>
#include <tvm/ffi/reflection/registry.h>

#include "runtime/builtin.h"

namespace tvm::ffi::details {
namespace {

template <typename Box, typename Part>
void DefBox(const char* maker, const char* first_name, Part Box::* first, const char* second_name,
            Part Box::* second) {
  reflection::ObjectDef<Box>().def_ro(first_name, first).def_ro(second_name, second);
  DefBuiltin(maker, [=](Part one, Part other) {
    ObjectPtr<Box> box = make_object<Box>();
    (*box).*first = one;
    (*box).*second = other;
    return ObjectRef(std::move(box));
  });
}

Any UnsignedFromBits(int64_t bits) { return big::Store({static_cast<uint64_t>(bits), 0}); }

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefBox("ffi._Complex", "real", &ComplexObj::real, "imag", &ComplexObj::imag);
  DefBox("ffi._Duration", "seconds", &DurationObj::seconds, "nanoseconds",
         &DurationObj::nanoseconds);
  DefBox("ffi._TimePoint", "seconds", &TimePointObj::seconds, "nanoseconds",
         &TimePointObj::nanoseconds);
  DefBuiltin("ffi._WidenUnsigned", UnsignedFromBits);
}

}  // namespace tvm::ffi::details
