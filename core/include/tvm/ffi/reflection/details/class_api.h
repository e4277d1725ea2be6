// What a library and the core agree on about the objects of declared classes.
//
// An *instance* is an object of the ABI, made by the core, that stands for one C++ object. The core
// keeps track of who owns that, and the library only makes, casts and destroys it. The table of
// functions is found by name and by kRecordVersion.
#ifndef TVM_FFI_REFLECTION_DETAILS_CLASS_API_H_
#define TVM_FFI_REFLECTION_DETAILS_CLASS_API_H_

#include <tvm/ffi/reflection/details/member_shape.h>

namespace tvm::ffi::details {

// What some library does with a class. Its instances pay only for what is in use.
enum ClassUse : uint32_t {  // NOLINT(performance-enum-size)
  kFoundByAddress = 1,      // a pointer to one is returned, so they are listed in a table
  kTakenOver = 2,           // one is passed as a unique_ptr, so they are made with `new`
};

// The start of the core's record of a class or an enum, which exists from the first mention of its
// key and is never freed.
struct ClassInfo {
  int32_t type_index;  // -1 until it is registered
  uint32_t uses;
};

// Follows an instance's header.
struct InstanceCell {
  void* ready;    // the C++ object, if it can be used without a check
  void* pointer;  // the C++ object, as the instance's class
};

struct HostLink;
struct PureMethod;

enum class Tenure : int32_t {  // NOLINT(performance-enum-size)
  kInside,                     // in the instance's own memory
  kHeap,                       // made by `new`
  kShared,                     // `held` is a std::shared_ptr<void>
  kLoose,                      // another's, until a policy says whose
};

// A C++ object, and how an instance is to hold it.
struct Holding {
  Tenure tenure;
  void* pointer;
  void (*destroy)(void* held);
  void* held;
  HostLink* link;
  // For a polymorphic class: the object's std::type_info, and the address of all of it.
  const void* dynamic_type;
  void* whole;
};

struct ClassSpec {
  const void* type;  // its std::type_info
  ClassInfo* base;
  void* (*to_base)(void*);
  void* (*from_base)(void*);              // null unless the base is polymorphic
  const PureMethod* const* pure_methods;  // null unless there is a trampoline
};

enum class Access : int32_t {  // NOLINT(performance-enum-size)
  kBorrow,
  kShare,
  kShareIfOwned,
  kTake,
  kTakeExactly,  // the class has no virtual destructor
};

// The outcome of `acquire`.
struct Claim {
  void* pointer;
  Object* counted;  // if not null, must be given to `release` or `take`
  void* shared;     // if not null, the std::shared_ptr<void> that owns the object
};

// A function that fails returns null or -1, with the error raised.
struct ClassAPI {
  ClassInfo* (*declare)(const char* key, uint32_t uses);
  // Gives a builder, which `finish` frees. The methods are registered only if `is_complete`.
  void* (*define)(ClassInfo* cls, const ClassSpec* spec, TVMFFIByteArray doc, Gil gil);
  int (*add_member)(void* builder, const Member* member);
  int (*finish)(void* builder, bool is_complete);

  // At least `size` bytes, or else with `room` bytes for the C++ object at the cell's `pointer`.
  Object* (*allocate)(const ClassInfo* cls, size_t size, size_t room);
  void (*complete)(Object* instance, const Holding* holding);
  // The object's one instance, new or not. Takes over what is held, even if it fails.
  Object* (*wrap)(const ClassInfo* cls, const Holding* holding);

  bool (*is_instance)(const TVMFFIAny* value, const ClassInfo* cls);
  // 1 if the value is no instance of the class.
  int (*acquire)(const TVMFFIAny* value, const ClassInfo* cls, Access access, Claim* out);
  void (*release)(Object* instance);
  void (*take)(Object* instance);
  // C++ has destroyed a trampoline that it had taken.
  void (*orphan)(Object* instance);
  // The loose instances in a value are valid from the first call to the second.
  void (*lend)(const TVMFFIAny* value, bool begins);

  Object* (*enum_value)(const ClassInfo* cls, int64_t value);
  bool (*read_enum)(const TVMFFIAny* value, const ClassInfo* cls, int64_t* out);

  // Adds to the arguments of a built-in that defines an enum or an exception. `*list` starts as
  // null. The second frees it, and calls the built-in unless that is null.
  int (*collect)(void** list, const TVMFFIAny* value);
  int (*define_from)(void* list, const char* builtin);
};

// Null under another runtime, or one that cannot read these records.
TVM_FFI_COLD_FUNC const ClassAPI* FindClassAPI() {
  TVMFFIAny version;
  SetValue(&version, kTVMFFIInt, kRecordVersion);
  return static_cast<const ClassAPI*>(CallCoreIfItCan("ffi._ClassAPI", &version, 1).v_ptr);
}

struct TVM_FFI_LOCAL Classes {
  // Only after Declare, or given something that the core made.
  TVM_FFI_INLINE static const ClassAPI& API() {
    const ClassAPI* known = __atomic_load_n(&api, __ATOMIC_RELAXED);
    return *(TVM_FFI_PREDICT_TRUE(known != nullptr) ? known : Find());
  }

  TVM_FFI_INLINE static ClassInfo* Info(const char* key, ClassInfo** slot) {
    ClassInfo* known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    return TVM_FFI_PREDICT_TRUE(known != nullptr) ? known : Declare(key, slot);
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static ClassInfo* Declare(const char* key, ClassInfo** slot) {
    ClassInfo* cls = Checked(API().declare(key, 0));
    __atomic_store_n(slot, cls, __ATOMIC_RELEASE);
    return cls;
  }

  // Runs while a library loads, so it does not throw.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static bool NoteUse(const char* key, ClassUse use) {
    const ClassAPI* found = FindClassAPI();
    return found != nullptr && found->declare(key, use) != nullptr;
  }

  template <typename T>
  TVM_FFI_INLINE static T* Checked(T* made) {
    if (TVM_FFI_PREDICT_FALSE(made == nullptr)) ThrowFailedCall(-1);
    return made;
  }

 private:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static const ClassAPI* Find() {
    const ClassAPI* found = FindClassAPI();
    if (found == nullptr) {
      throw ErrorOfKind("RuntimeError",
                        {"A declared class or enum needs Tether's runtime, at least as new as the "
                         "headers that the library was built with"});
    }
    __atomic_store_n(&api, found, __ATOMIC_RELAXED);
    return found;
  }

  static inline const ClassAPI* api = nullptr;
};

// `Declared` has the `key`.
template <typename Declared>
struct TVM_FFI_LOCAL InfoCache {
  TVM_FFI_INLINE static ClassInfo* Get() { return Classes::Info(Declared::key, &info); }

  static inline ClassInfo* info = nullptr;
  // A library that mentions one of these tells the core so as it loads.
  template <ClassUse kUse>
  static inline const bool noted = Classes::NoteUse(Declared::key, kUse);
};

// Leads from a trampoline to its instance.
struct HostLink {
  HostLink() = default;
  HostLink(const HostLink&) = delete;
  HostLink& operator=(const HostLink&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the core has made the object, so it has the API.
  ~HostLink() {
    if (keeps_instance) Classes::API().orphan(linked_instance);
  }

  Object* linked_instance = nullptr;
  bool keeps_instance = false;  // since C++ took the object as a unique_ptr
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_CLASS_API_H_
