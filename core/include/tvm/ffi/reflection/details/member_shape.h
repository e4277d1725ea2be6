// A function that is to be registered, as plain records.
//
// All that depends on types is constant data, so a `def` compiles to one call and the code that
// converts its arguments. The records are read by member_reader.h, in the library or, for a Class,
// in the core. That may have another C++ runtime, so no string or exception passes between them.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBER_SHAPE_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBER_SHAPE_H_

#include <tvm/ffi/function.h>

#include <cstdint>

namespace tvm::ffi::details {

// The version of the records here and in class_api.h. A library gives it to the core before any of
// them, and is refused unless the core can read that version. Once it is released, raise it with
// any change to them, and let the core go on reading the earlier ones.
constexpr int32_t kRecordVersion = 1;

struct ClassInfo;
struct TypeRecord;  // type_record.h; only its own library reads one

struct CallPolicy {
  enum Kind : int32_t {
    kNone,
    kView,
    kStatic,
    kInvalidateViews,
    kInvalidateSelf,
    kKeepAlive,
    kKeepSame,  // the first is a copy of the second, so it keeps alive whatever that does
  };
  Kind kind;
  int32_t first, second;
};

enum class Fit : uint8_t { kExact, kConverted, kRefused };

// What a function's extras say about the GIL.
enum class Gil : uint8_t { kUnstated, kHeld, kReleased };

struct TypeQuestion {
  enum Topic : uint8_t { kName, kSchema, kConstraint, kRefusal } topic;
  // For kRefusal: argument `index` of `callee` is not of the type.
  int32_t index;
  const char* callee;
  const TVMFFIAny* value;
};

struct TypeReader {
  Fit (*test)(const TypeRecord* type, const TVMFFIAny* value);
  // The text is to be freed. Null without memory.
  char* (*ask)(const TypeRecord* type, const TypeQuestion* question);
};

struct BoundCall;
// `first` is a method's C++ object, or the address of a constructor's size.
using Invoke = void (*)(BoundCall* call, void* first, const TVMFFIAny* args, TVMFFIAny* result);

// Follows the cell of a function that was made from a Member.
struct BoundCall {
  static BoundCall* Of(void* function) {
    return reinterpret_cast<BoundCall*>(static_cast<char*>(function) + sizeof(FunctionObj));
  }

  Invoke invoke;
  const char* callee;           // its name, a NUL, and its signature
  const ClassInfo* self_class;  // null unless the entry is to claim self
  int32_t arity;
  bool is_sized;      // one more argument is the size of the object to make
  void* callable[2];  // its bytes, or else its address
};

enum class Role : uint8_t {
  kMethod,
  kStaticMethod,
  kInit,
  kSubclassInit,
  kGet,
  kSet,
  kStaticGet,
  kStaticSet,
  kConstant,
  kStateAttr,  // its name is that of a type attribute
};

struct MemberShape {
  const TypeReader* reader;
  const TypeRecord* const* types;  // of the result, then of each parameter
  const CallPolicy* policies;
  TVMFFISafeCallType entry;
  Invoke invoke;
  void (*destroy)(void* callable);  // null if the callable is plain bytes
  int32_t arity, policy_count, callable_size;
  int32_t keyword_only_from;  // or -1
  Role role;
  Gil gil;
  bool names_self, claims_self, takes_class;
};

// What one of a function's extras says at run time.
struct ExtraText {
  enum Kind : uint8_t { kNothing, kParameter, kDocstring, kTraits } kind;
  TVMFFIByteArray text;  // a docstring, or a name that ends at its NUL
  TVMFFIByteArray json;  // a default, or members of the metadata
  int64_t flags;
};

// Whoever reads it takes over a callable that has `destroy`.
struct Member {
  const MemberShape* shape;
  const char* name;
  void* callable;
  const ExtraText* extras;
  size_t extra_count;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBER_SHAPE_H_
