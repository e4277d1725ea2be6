// Any and AnyView, and the hash and equality that make a value a key.
//
// Strings and bytes go by content, whichever form they are in. An object goes by address unless its
// type has `__any_hash__` and `__any_equal__` attributes. All else goes by type and bits, so 1, 1.0
// and true are three keys. Every library must agree on this, since they edit each other's maps.
#ifndef TVM_FFI_ANY_H_
#define TVM_FFI_ANY_H_

#include <tvm/ffi/details/any_value.h>

namespace tvm::ffi {
namespace details {

// Before 0.1.15 a raw key hook returned its result as it is; since then, as an owned value that may
// be an Error. Each release of the reference has one form. Tether's core makes Functions of both.
TVM_FFI_LOCAL inline bool RawKeyHooksReturnValues() {
  TVMFFIVersion version;
  TVMFFIGetVersion(&version);
  return version.major > 0 || version.minor > 1 || version.patch >= 15;
}

// Takes what a raw key hook of the later form returned.
template <typename R>
R KeyHookResult(TVMFFIAny raw) {
  const Any result = AnyUnsafe::MoveTVMFFIAnyRawToAny(raw);
  if (raw.type_index == TypeTraits<R>::field_static_type_index) return static_cast<R>(raw.v_int64);
  if (raw.type_index == kTVMFFIError) throw result.cast<Error>();
  throw ErrorOfKind("InternalError", {"A key hook returned a `", result.GetTypeKey(), "`"});
}

// Null when either the column or the type's entry is absent. Another thread may be adding to the
// column: it publishes an entry's tag, then the buffer, then the size.
TVM_FFI_INLINE const TVMFFIAny* TypeAttrEntry(const TVMFFITypeAttrColumn* column,
                                              int32_t type_index) {
  if (column == nullptr) return nullptr;
  const int64_t row = int64_t{type_index} - column->begin_index;
  if (row < 0 || row >= __atomic_load_n(&column->size, __ATOMIC_ACQUIRE)) return nullptr;
  const TVMFFIAny* entry = __atomic_load_n(&column->data, __ATOMIC_ACQUIRE) + row;
  return __atomic_load_n(&entry->type_index, __ATOMIC_ACQUIRE) != kTVMFFINone ? entry : nullptr;
}

// A key hook is a raw function pointer or a Function. `Self` gives its attribute's name.
template <typename Self, typename R, typename... Args>
struct TVM_FFI_LOCAL KeyHook {
  TVM_FFI_INLINE static const TVMFFIAny* Find(int32_t type_index) {
    static const TVMFFITypeAttrColumn* const column = [] {
      const TVMFFIByteArray name{Self::kName, std::strlen(Self::kName)};
      return TVMFFIGetTypeAttrColumn(&name);
    }();
    return TypeAttrEntry(column, type_index);
  }

  TVM_FFI_NO_INLINE static R Call(const TVMFFIAny* hook, const Args&... keys) {
    if (hook->type_index == kTVMFFIOpaquePtr) {
      if (!RawKeyHooksReturnValues())
        return reinterpret_cast<R (*)(const Args&...)>(hook->v_ptr)(keys...);
      return KeyHookResult<R>(
          reinterpret_cast<TVMFFIAny (*)(const Args&...)>(hook->v_ptr)(keys...));
    }
    if (hook->type_index != kTVMFFIFunction) {
      throw ErrorOfKind("TypeError", {Self::kName, " must be a Function or a function pointer"});
    }
    const TVMFFIAny args[] = {*AnyUnsafe::Raw(&keys)...};
    Any result;
    TVM_FFI_CHECK_SAFE_CALL(
        CellOf<TVMFFIFunctionCell>(hook->v_obj)
            ->safe_call(hook->v_obj, args, sizeof...(Args), AnyUnsafe::Raw(&result)));
    return result.cast<R>();
  }
};

struct TVM_FFI_LOCAL HashHook : KeyHook<HashHook, int64_t, Any> {
  static constexpr const char* kName = "__any_hash__";
};

struct TVM_FFI_LOCAL EqualHook : KeyHook<EqualHook, bool, Any, Any> {
  static constexpr const char* kName = "__any_equal__";
};

// Short and long forms of one content count as the long one.
TVM_FFI_INLINE int32_t KeyTypeIndex(int32_t type_index) noexcept {
  if (type_index == kTVMFFISmallStr) return kTVMFFIStr;
  return type_index == kTVMFFISmallBytes ? kTVMFFIBytes : type_index;
}

}  // namespace details

struct AnyHash {
  TVM_FFI_INLINE uint64_t operator()(const Any& key) const {
    const TVMFFIAny& raw = *details::AnyUnsafe::Raw(&key);
    if (raw.type_index < kTVMFFISmallStr) {
      return details::StableHashCombine(raw.type_index, raw.v_uint64);
    }
    return HashTextOrObject(key);
  }

 private:
  TVM_FFI_LOCAL static uint64_t HashTextOrObject(const Any& key) {
    const TVMFFIAny& raw = *details::AnyUnsafe::Raw(&key);
    const int32_t index = details::KeyTypeIndex(raw.type_index);
    uint64_t content = raw.v_uint64;
    if (index != raw.type_index) {
      // A short text is one zero-padded word, which is how the hash pads it too.
      content = details::StableHashBytes(&raw.v_uint64, sizeof(raw.v_uint64));
    } else if (index == kTVMFFIStr || index == kTVMFFIBytes) {
      const std::string_view text = details::StoredText(raw);
      content = details::StableHashBytes(text.data(), text.size());
    } else if (const TVMFFIAny* hook = details::HashHook::Find(index)) {
      content = static_cast<uint64_t>(details::HashHook::Call(hook, key));
    }
    return details::StableHashCombine(index, content);
  }
};

struct AnyEqual {
  TVM_FFI_INLINE bool operator()(const Any& a, const Any& b) const {
    if (a.same_as(b)) return true;
    // Without an object on either side there is only one way to write a key.
    if (a.type_index() < kTVMFFIStaticObjectBegin && b.type_index() < kTVMFFIStaticObjectBegin) {
      return false;
    }
    return EqualTextOrObject(a, b);
  }

 private:
  TVM_FFI_LOCAL static bool EqualTextOrObject(const Any& a, const Any& b) {
    const int32_t index = details::KeyTypeIndex(a.type_index());
    if (index != details::KeyTypeIndex(b.type_index())) return false;
    if (index == kTVMFFIStr || index == kTVMFFIBytes) {
      return details::StoredText(*details::AnyUnsafe::Raw(&a)) ==
             details::StoredText(*details::AnyUnsafe::Raw(&b));
    }
    const TVMFFIAny* hook = details::EqualHook::Find(index);
    return hook != nullptr && details::EqualHook::Call(hook, a, b);
  }
};

}  // namespace tvm::ffi

namespace tvm {
using ffi::Any;
using ffi::AnyView;
}  // namespace tvm

#endif  // TVM_FFI_ANY_H_
