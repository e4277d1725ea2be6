// Raw `__any_hash__` and `__any_equal__` hooks have two forms, and each library's inline code knows
// only one. A Function means the same to all of them, so that is what the columns hold.
#ifndef TETHER_RUNTIME_KEY_HOOKS_H_
#define TETHER_RUNTIME_KEY_HOOKS_H_

#include <tvm/ffi/c_api.h>

#include <string_view>

namespace tether {

// `*out` is a new Function that calls `value`, or NULL if that attribute is no raw key hook.
int WrapRawKeyHook(int32_t type_index, std::string_view name, const TVMFFIAny& value,
                   TVMFFIObjectHandle* out);

}  // namespace tether

#endif  // TETHER_RUNTIME_KEY_HOOKS_H_
