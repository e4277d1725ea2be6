// Repeating a name overloads it in every ObjectDef, so OverloadObjectDef adds nothing to it.
#ifndef TVM_FFI_REFLECTION_OVERLOAD_H_
#define TVM_FFI_REFLECTION_OVERLOAD_H_

#include <tvm/ffi/reflection/registry.h>

namespace tvm::ffi::reflection {

template <typename Cls, typename Trampoline = Cls>
using OverloadObjectDef = ObjectDef<Cls, Trampoline>;

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_OVERLOAD_H_
