// How a stored graph writes a BigInt: in decimal, as a string.
#ifndef TETHER_STRUCTURAL_BIG_INT_H_
#define TETHER_STRUCTURAL_BIG_INT_H_

#include <tvm/ffi/big_int.h>

namespace tvm::ffi::graph {

// Both take quadratic time, so they refuse more than a million digits with ValueError.
String BigIntToStored(const Any& number);
Any BigIntFromStored(std::string_view text);

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_BIG_INT_H_
