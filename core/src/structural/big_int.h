// Where the graph operations convert a BigInt: to and from a stored graph's text, and to a hash.
#ifndef TETHER_STRUCTURAL_BIG_INT_H_
#define TETHER_STRUCTURAL_BIG_INT_H_

#include <tvm/ffi/big_int.h>

namespace tvm::ffi::graph {

// In decimal. Both take quadratic time, so they refuse more than a million digits with ValueError.
String BigIntToStored(const Any& number);
Any BigIntFromStored(std::string_view text);

/// A hash or a seed from a hook. Python's arithmetic does not wrap, so the low 64 bits count.
inline uint64_t HashFromHook(const Any& number) {
  if (number.type_index() == kTVMFFIBigInt) return details::big::Signed(number)[0];
  return static_cast<uint64_t>(number.cast<int64_t>());
}

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_BIG_INT_H_
