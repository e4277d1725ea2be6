// The same library, with code for CUDA devices too.
#include "layers.cc"  // NOLINT(bugprone-suspicious-include)
