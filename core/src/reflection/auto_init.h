// The automatic constructor, which fills a blank object's fields from a call's arguments.
#ifndef TETHER_REFLECTION_AUTO_INIT_H_
#define TETHER_REFLECTION_AUTO_INIT_H_

#include <tvm/ffi/function.h>

#include <string_view>

namespace tvm::ffi::details {

// ValueError unless `index` is that of a registered object type.
const TVMFFITypeInfo* RequireObjectType(int64_t index);

inline std::string_view KeyOf(const TVMFFITypeInfo* type) { return ToStringView(type->type_key); }

// Sets the fields that `type` has in `object`, from `positional..., [KWARGS, name, value, ...]`.
void InitFields(const TVMFFITypeInfo* type, const Object* object, PackedArgs args);

// Stores the automatic constructor as the type's `__ffi_init__`.
void RegisterAutoInit(const TVMFFITypeInfo* type);

}  // namespace tvm::ffi::details

#endif  // TETHER_REFLECTION_AUTO_INIT_H_
