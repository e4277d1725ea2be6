// Says in a record, beside an error's words, that a value or a call did not fit. A host can then
// tell a refused call from a body that failed, and word the error in its own terms.
#ifndef TVM_FFI_DETAILS_MISFIT_H_
#define TVM_FFI_DETAILS_MISFIT_H_

#include <tvm/ffi/details/error_object.h>

namespace tvm::ffi::details {

struct Misfit {
  const char* problem;  // "type", "range", "count" or "overloads"
  const char* callee;   // the name of the function that refused; empty for a cast
  const TVMFFIAny*
      arguments;  // of its call, which a forwarding function may share; null for a cast
  int64_t index;  // of the argument; for "count", how many are expected
  const char* expected;
  const char* got;
};

// The record becomes the error's extra context. Only Tether's core can make one.
TVM_FFI_COLD_FUNC Error WithMisfit(Error error, const Misfit& misfit) {
  TVMFFIAny args[] = {{kTVMFFIRawStr, {}, {}},          {kTVMFFIOpaquePtr, {}, {}},
                      {kTVMFFIInt, {}, {misfit.index}}, {kTVMFFIRawStr, {}, {}},
                      {kTVMFFIRawStr, {}, {}},          {kTVMFFIRawStr, {}, {}}};
  args[0].v_c_str = misfit.problem;
  args[1].v_ptr = const_cast<TVMFFIAny*>(misfit.arguments);
  args[3].v_c_str = misfit.expected;
  args[4].v_c_str = misfit.got;
  args[5].v_c_str = misfit.callee;
  const TVMFFIAny record = CallCoreIfItCan("ffi._MakeMisfit", args, 6);
  TVMFFIErrorGetCellPtr(HeaderOf(error.get()))->extra_context = record.v_obj;
  return error;
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_DETAILS_MISFIT_H_
