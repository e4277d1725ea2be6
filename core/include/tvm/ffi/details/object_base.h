// Object, its reference count, and the macros that give a class its place in the type tree.
//
// An Object is exactly the C header, so an `Object*` is a handle. A polymorphic subclass keeps its
// vtable pointer in front of that base: going between it and a handle takes a static_cast.
//
// A type's index comes from the runtime on first use and is cached per library. Descendants take
// indices from a range reserved behind their ancestor, which makes most subtype tests a comparison.
#ifndef TVM_FFI_DETAILS_OBJECT_BASE_H_
#define TVM_FFI_DETAILS_OBJECT_BASE_H_

#include <tvm/ffi/base_details.h>

#include <string>

namespace tvm::ffi {

using TypeIndex = TVMFFITypeIndex;
using TypeInfo = TVMFFITypeInfo;
using FObjectDeleter = void (*)(void* header, int flags);

// Asks a reference for a null state, even one whose type rules null out.
struct UnsafeInit {};

// The keys of the built-in types, under the names of their indices.
struct StaticTypeKey {
  // Values that hold no reference.
  static constexpr const char *kTVMFFINone = "None", *kTVMFFIBool = "bool", *kTVMFFIInt = "int",
                              *kTVMFFIFloat = "float", *kTVMFFIDataType = "DataType",
                              *kTVMFFIDevice = "Device", *kTVMFFISmallStr = "ffi.SmallStr",
                              *kTVMFFISmallBytes = "ffi.SmallBytes",
                              *kTVMFFIUnchanged = "ffi.Unchanged";
  // Pointers that someone else owns.
  static constexpr const char *kTVMFFIOpaquePtr = "void*", *kTVMFFIRawStr = "const char*",
                              *kTVMFFIByteArrayPtr = "TVMFFIByteArray*",
                              *kTVMFFIDLTensorPtr = "DLTensor*",
                              *kTVMFFIObjectRValueRef = "ObjectRValueRef";
  // Counted objects.
  static constexpr const char *kTVMFFIObject = "ffi.Object", *kTVMFFIStr = "ffi.String",
                              *kTVMFFIBytes = "ffi.Bytes", *kTVMFFIArray = "ffi.Array",
                              *kTVMFFIList = "ffi.List", *kTVMFFIMap = "ffi.Map",
                              *kTVMFFIDict = "ffi.Dict", *kTVMFFIShape = "ffi.Shape",
                              *kTVMFFITensor = "ffi.Tensor", *kTVMFFIFunction = "ffi.Function",
                              *kTVMFFIModule = "ffi.Module", *kTVMFFIError = "ffi.Error",
                              *kTVMFFIOpaquePyObject = "ffi.OpaquePyObject",
                              *kTVMFFIVisitInterrupt = "ffi.VisitInterrupt",
                              *kTVMFFIBigInt = "ffi.BigInt";
  // Only ever an annotation.
  static constexpr const char* kTVMFFIAny = "Any";
};

inline std::string_view ToStringView(TVMFFIByteArray bytes) { return {bytes.data, bytes.size}; }

inline std::string TypeIndexToTypeKey(int32_t type_index) {
  const TVMFFIByteArray& key = TVMFFIGetTypeInfo(type_index)->type_key;
  return {key.data, key.size};
}

class Object;

namespace details {

struct ObjectUnsafe;

// The count word holds strong references in its low half and weak ones in its high half. All the
// strong references together hold one weak reference.
inline constexpr uint64_t kOneWeakRef = uint64_t{1} << 32;
inline constexpr uint64_t kSoleOwner = kOneWeakRef + 1;

TVM_FFI_INLINE uint32_t StrongCount(const TVMFFIObject* header) noexcept {
  return static_cast<uint32_t>(__atomic_load_n(&header->combined_ref_count, __ATOMIC_ACQUIRE));
}

TVM_FFI_INLINE void RetainStrong(TVMFFIObject* header) noexcept {
  __atomic_fetch_add(&header->combined_ref_count, 1, __ATOMIC_RELAXED);
}

inline void RetainWeak(TVMFFIObject* header) noexcept {
  __atomic_fetch_add(&header->combined_ref_count, kOneWeakRef, __ATOMIC_RELAXED);
}

inline void ReleaseWeak(TVMFFIObject* header) {
  const uint64_t before =
      __atomic_fetch_sub(&header->combined_ref_count, kOneWeakRef, __ATOMIC_ACQ_REL);
  if (before == kOneWeakRef && header->deleter != nullptr) {
    header->deleter(header, kTVMFFIObjectDeleterFlagBitMaskWeak);
  }
}

// Out of line: beside a locked instruction the call is free, and every destructor has one of these.
TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline void ReleaseStrong(TVMFFIObject* header) {
  uint64_t before = __atomic_load_n(&header->combined_ref_count, __ATOMIC_ACQUIRE);
  if (before == kSoleOwner && __atomic_load_n(&header->__padding, __ATOMIC_RELAXED) == 0) {
    // No other thread can reach the object, which saves the locked instruction. A host marks the
    // objects that it can reach without a count.
    __atomic_store_n(&header->combined_ref_count, kOneWeakRef, __ATOMIC_RELAXED);
  } else {
    before = __atomic_fetch_sub(&header->combined_ref_count, 1, __ATOMIC_ACQ_REL);
  }
  if (static_cast<uint32_t>(before) != 1 || header->deleter == nullptr) return;
  if (TVM_FFI_PREDICT_TRUE(before == kSoleOwner)) {
    return header->deleter(header, kTVMFFIObjectDeleterFlagBitMaskBoth);
  }
  header->deleter(header, kTVMFFIObjectDeleterFlagBitMaskStrong);
  ReleaseWeak(header);
}

// Takes a strong reference unless the last one has already gone.
inline bool TryRetainStrong(TVMFFIObject* header) noexcept {
  uint64_t seen = __atomic_load_n(&header->combined_ref_count, __ATOMIC_RELAXED);
  while (static_cast<uint32_t>(seen) != 0) {
    if (__atomic_compare_exchange_n(&header->combined_ref_count, &seen, seen + 1, true,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
      return true;
    }
  }
  return false;
}

// The fields that the ABI places right behind an object's header.
template <typename Cell>
TVM_FFI_INLINE Cell* CellOf(const void* handle) noexcept {
  return reinterpret_cast<Cell*>(static_cast<TVMFFIObject*>(const_cast<void*>(handle)) + 1);
}

TVM_FFI_LOCAL TVM_FFI_NO_INLINE inline bool HasAncestor(int32_t type_index, int32_t ancestor,
                                                        int32_t depth) {
  const TypeInfo* info = TVMFFIGetTypeInfo(type_index);
  return info->type_depth > depth && info->type_ancestors[depth]->type_index == ancestor;
}

// False for every index that is not an object's, so a value's tag can be tested as it is.
template <typename T>
TVM_FFI_INLINE bool IsObjectInstance(int32_t type_index) {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, Object>) {
    return type_index >= kTVMFFIStaticObjectBegin;
  } else if constexpr (T::_type_final) {
    return type_index == T::RuntimeTypeIndex();
  } else {
    const int32_t first = T::RuntimeTypeIndex();
    if (TVM_FFI_PREDICT_TRUE(static_cast<uint32_t>(type_index - first) <=
                             static_cast<uint32_t>(T::_type_child_slots))) {
      return true;
    }
    return T::_type_child_slots_can_overflow && type_index > first &&
           HasAncestor(type_index, first, T::_type_depth);
  }
}

// Local to each library: two unrelated libraries may well give one class name different keys.
template <typename T>
struct TVM_FFI_LOCAL TypeIndexCache {
  static inline int32_t index = 0;

  template <typename Parent>
  TVM_FFI_INLINE static int32_t Get(int32_t static_index) {
    const int32_t known = __atomic_load_n(&index, __ATOMIC_RELAXED);
    return TVM_FFI_PREDICT_TRUE(known != 0) ? known : Register<Parent>(static_index);
  }

  template <typename Parent>
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static int32_t Register(int32_t static_index) {
    static_assert(!Parent::_type_final, "A final type cannot have subtypes");
    static_assert(T::_type_child_slots == 0 || Parent::_type_child_slots == 0 ||
                      T::_type_child_slots < Parent::_type_child_slots,
                  "A type must reserve fewer child slots than its parent");
    static_assert(!Parent::_type_s_eq_hash_subclass_kind_fixed ||
                      T::_type_s_eq_hash_kind == Parent::_type_s_eq_hash_kind,
                  "This type's parent does not let subtypes change its structural kind");
    const TVMFFIByteArray key{T::_type_key, std::strlen(T::_type_key)};
    const int32_t allocated = TVMFFITypeGetOrAllocIndex(
        &key, static_index, T::_type_depth, T::_type_child_slots, T::_type_child_slots_can_overflow,
        Parent::_GetOrAllocRuntimeTypeIndex());
    __atomic_store_n(&index, allocated, __ATOMIC_RELAXED);
    return allocated;
  }
};

}  // namespace details

// The base of every counted object. Subclasses shadow the `_type_*` members they want to change.
class Object {
 public:
  TVM_FFI_INLINE Object() noexcept : header_{} {}
  // A copy is a new object with a count of its own, and assigning leaves the target's count alone.
  TVM_FFI_INLINE Object(const Object& /*other*/) noexcept : header_{} {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  TVM_FFI_INLINE Object& operator=(const Object& /*other*/) noexcept { return *this; }
  ~Object() = default;

  template <typename T>
  bool IsInstance() const {
    return details::IsObjectInstance<T>(header_.type_index);
  }

  int32_t type_index() const { return header_.type_index; }
  std::string GetTypeKey() const { return TypeIndexToTypeKey(header_.type_index); }
  uint64_t GetTypeKeyHash() const { return TVMFFIGetTypeInfo(header_.type_index)->type_key_hash; }
  static std::string TypeIndex2Key(int32_t type_index) { return TypeIndexToTypeKey(type_index); }
  uint64_t use_count() const { return details::StrongCount(&header_); }
  // Whether the caller's is the only reference. A weak one counts, as it could be locked mid-edit.
  bool unique() const {
    return __atomic_load_n(&header_.combined_ref_count, __ATOMIC_ACQUIRE) == details::kSoleOwner;
  }

  static constexpr const char* _type_key = StaticTypeKey::kTVMFFIObject;
  // Whether references hand out non-const pointers.
  static constexpr bool _type_mutable = false;
  static constexpr bool _type_final = false;
  // How many indices to reserve for descendants, and whether there may be more than that.
  static constexpr uint32_t _type_child_slots = 0;
  static constexpr bool _type_child_slots_can_overflow = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindUnsupported;
  // Whether subclasses must keep that kind.
  static constexpr bool _type_s_eq_hash_subclass_kind_fixed = false;
  static constexpr int32_t _type_index = kTVMFFIObject;
  static constexpr int32_t _type_depth = 0;
  static int32_t RuntimeTypeIndex() { return kTVMFFIObject; }
  static int32_t _GetOrAllocRuntimeTypeIndex() { return kTVMFFIObject; }

 protected:
  TVMFFIObject header_;
};

}  // namespace tvm::ffi

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are type names.
#define TVM_FFI_DECLARE_OBJECT_PARENT_(Type, Parent, static_index)                        \
  [[maybe_unused]] static constexpr int32_t _type_depth = Parent::_type_depth + 1;        \
  TVM_FFI_INLINE static int32_t _GetOrAllocRuntimeTypeIndex() {                           \
    return ::tvm::ffi::details::TypeIndexCache<Type>::template Get<Parent>(static_index); \
  }

// For a class that declares `_type_key` itself.
#define TVM_FFI_DECLARE_OBJECT_INFO_PREDEFINED_TYPE_KEY(Type, Parent)                        \
  TVM_FFI_DECLARE_OBJECT_PARENT_(Type, Parent, -1)                                           \
  TVM_FFI_INLINE static int32_t RuntimeTypeIndex() { return _GetOrAllocRuntimeTypeIndex(); } \
  [[maybe_unused]] static inline int32_t _type_index = _GetOrAllocRuntimeTypeIndex()

#define TVM_FFI_DECLARE_OBJECT_INFO(key, Type, Parent) \
  static constexpr const char* _type_key = key;        \
  TVM_FFI_DECLARE_OBJECT_INFO_PREDEFINED_TYPE_KEY(Type, Parent)

#define TVM_FFI_DECLARE_OBJECT_INFO_FINAL(key, Type, Parent)        \
  [[maybe_unused]] static constexpr bool _type_final = true;        \
  [[maybe_unused]] static constexpr uint32_t _type_child_slots = 0; \
  TVM_FFI_DECLARE_OBJECT_INFO(key, Type, Parent)

// For a class that has declared a constant `_type_index`. The runtime already knows the built-in
// ones, so they add no initialiser to the libraries that include them.
#define TVM_FFI_DECLARE_OBJECT_INFO_STATIC(key, Type, Parent)                    \
  static constexpr const char* _type_key = key;                                  \
  TVM_FFI_DECLARE_OBJECT_PARENT_(Type, Parent, Type::_type_index)                \
  TVM_FFI_INLINE static int32_t RuntimeTypeIndex() { return Type::_type_index; } \
  [[maybe_unused]] static inline const bool _type_is_registered =                \
      static_cast<int32_t>(Type::_type_index) < kTVMFFIStaticObjectEnd ||        \
      _GetOrAllocRuntimeTypeIndex() != 0

// For a mutable mirror of a type that another library or language registers.
#define TVM_FFI_DECLARE_OBJECT_INFO_LOOKUP(key, depth)                        \
  static constexpr const char* _type_key = key;                               \
  static int32_t RuntimeTypeIndex() {                                         \
    static const int32_t index = ::tvm::ffi::TypeKeyToIndex(_type_key);       \
    return index;                                                             \
  }                                                                           \
  static int32_t _GetOrAllocRuntimeTypeIndex() { return RuntimeTypeIndex(); } \
  [[maybe_unused]] static constexpr bool _type_mutable = true;                \
  [[maybe_unused]] static constexpr int32_t _type_depth = depth
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TVM_FFI_DETAILS_OBJECT_BASE_H_
