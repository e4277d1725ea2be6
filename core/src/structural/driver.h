// What the core's walk and its rewriter share. Both pass a shared node once for every path to it,
// which can take longer than anyone will wait.
#ifndef TETHER_STRUCTURAL_DRIVER_H_
#define TETHER_STRUCTURAL_DRIVER_H_

#include <tvm/ffi/details/traversal.h>
#include <tvm/ffi/extra/c_env_api.h>

#include "runtime/builtin.h"
#include "structural/reentry.h"

namespace tvm::ffi::graph {

using details::CallbackEntries;
using details::IndexedCallbacks;

/// When a matching callback runs.
enum class Turn : uint8_t { kBeforeChildren, kAfterChildren, kInsteadOfChildren };

/// Lets the host handle its signals now and then. That can take the host's lock, for which a native
/// caller may not be ready, so only a host that calls directly asks for it.
class SignalPoll {
 public:
  explicit SignalPoll(bool is_on) : is_on_(is_on) {}

  TVM_FFI_INLINE void Step() {
    if (++steps_ == 0 && is_on_ && TVMFFIEnvCheckSignals() != 0) throw EnvErrorAlreadySet();
  }

 private:
  bool is_on_;
  uint16_t steps_ = 0;
};

/// Registers the globals of a visitor or a mutator that are about its region.
template <typename Ref>
void DefRegionFunctions(const std::string& prefix) {
  details::DefBuiltin((prefix + "DefRegionKind").c_str(),
                      [](const Ref& driver) { return driver->def_region_kind(); });
  details::DefBuiltin((prefix + "WithDefRegionKind").c_str(),
                      [](const Ref& driver, AnyView region, const TypedFunction<Any()>& body) {
                        return driver->WithDefRegionKind(ReadRegion(region), body);
                      });
}

}  // namespace tvm::ffi::graph

#endif  // TETHER_STRUCTURAL_DRIVER_H_
