// What visiting and rewriting share: definition regions, the pass over an object's fields, the
// check of the stack, and the choice of a callback for a value.
#ifndef TVM_FFI_DETAILS_TRAVERSAL_H_
#define TVM_FFI_DETAILS_TRAVERSAL_H_

#include <tvm/ffi/expected.h>
#include <tvm/ffi/extra/visit_error_context.h>

#include <memory>
#include <tuple>
#include <utility>
#include <vector>

namespace tvm::ffi {

enum class WalkOrder : int32_t { kPreOrder = 0, kPostOrder = 1 };

namespace details {

/// The region under a field or a hook's call that asks for `asked`, where None asks for no change.
TVM_FFI_INLINE TVMFFIDefRegionKind NestedRegion(TVMFFIDefRegionKind outer,
                                                TVMFFIDefRegionKind asked) {
  return asked == kTVMFFIDefRegionKindNone || outer == kTVMFFIDefRegionKindPattern ? outer : asked;
}

/// A simple region binds a variable, but not the variables in its fields.
TVM_FFI_INLINE TVMFFIDefRegionKind RegionOfFields(int32_t kind, TVMFFIDefRegionKind region) {
  const bool ends = kind == kTVMFFISEqHashKindFreeVar && region == kTVMFFIDefRegionKindSimple;
  return ends ? kTVMFFIDefRegionKindNone : region;
}

inline TVMFFIDefRegionKind RegionAskedBy(const TVMFFIFieldInfo& field) {
  if (field.flags & kTVMFFIFieldFlagBitMaskSEqHashDefSimple) return kTVMFFIDefRegionKindSimple;
  const bool defines = (field.flags & kTVMFFIFieldFlagBitMaskSEqHashDefPattern) != 0;
  return defines ? kTVMFFIDefRegionKindPattern : kTVMFFIDefRegionKindNone;
}

/// Sets a visitor's or a mutator's region for a while, unless that is a pattern.
class TVM_FFI_LOCAL RegionScope {
 public:
  RegionScope(TVMFFIDefRegionKind* region, TVMFFIDefRegionKind inner)
      : region_(region), outer_(*region) {
    if (outer_ != kTVMFFIDefRegionKindPattern) *region = inner;
  }
  RegionScope(const RegionScope&) = delete;
  RegionScope& operator=(const RegionScope&) = delete;
  ~RegionScope() { *region_ = outer_; }

 private:
  TVMFFIDefRegionKind* region_;
  TVMFFIDefRegionKind outer_;
};

inline int32_t StructuralKindOf(int32_t type_index) {
  const TVMFFITypeMetadata* metadata = TVMFFIGetTypeInfo(type_index)->metadata;
  return metadata != nullptr ? metadata->structural_eq_hash_kind : kTVMFFISEqHashKindUnsupported;
}

/// Calls `visit(field, value)` in the region of each field that is not ignored, until it returns
/// true.
template <typename Visit>
void ForEachStructuralField(AnyView object, TVMFFIDefRegionKind* region, Visit visit) {
  const TVMFFIDefRegionKind inner = RegionOfFields(StructuralKindOf(object.type_index()), *region);
  const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(object.type_index());
  reflection::ForEachFieldInfoWithEarlyStop(type, [&](const TVMFFIFieldInfo* field) {
    if (field->flags & kTVMFFIFieldFlagBitMaskSEqHashIgnore) return false;
    const RegionScope scope(region, NestedRegion(inner, RegionAskedBy(*field)));
    return visit(field, reflection::FieldGetter(field)(object.as<Object>()));
  });
}

/// Whether the stack is too low to descend into `value`; a RecursionError is then raised. Under
/// another runtime nothing is known.
TVM_FFI_LOCAL inline bool IsOutOfStack(AnyView value) noexcept {
  if (value.type_index() < kTVMFFIStaticObjectBegin) return false;
  static const TVMFFIObjectHandle check = [] {
    const TVMFFIByteArray name = reflection::AsByteArray("ffi.CheckStack");
    TVMFFIObjectHandle found = nullptr;
    TVMFFIFunctionGetGlobal(&name, &found);
    return found;
  }();
  TVMFFIAny none{};
  return check != nullptr &&
         TVMFFIFunctionGetCellPtr(check)->safe_call(check, nullptr, 0, &none) != 0;
}

/// C++ callbacks, each for the values that its first parameter takes without conversion.
template <typename... Callbacks>
class TypedCallbacks {
 public:
  explicit TypedCallbacks(Callbacks... callbacks) : callbacks_(std::move(callbacks)...) {}

  /// Calls the first that matches with the value, the elements of `state` and, if it has a
  /// parameter left, `last`. Returns whether there was one.
  template <typename State, typename Last, typename Result>
  bool Call(AnyView value, State&& state, Last last, Result* result) {
    return std::apply([&](auto&... each) { return (Try(each, value, state, last, result) || ...); },
                      callbacks_);
  }

 private:
  template <typename Callback, typename State, typename Last, typename Result>
  static bool Try(Callback& callback, AnyView value, State& state, [[maybe_unused]] Last last,
                  Result* result) {
    using Info = FunctionInfo<Callback>;
    using Parameter = std::decay_t<std::tuple_element_t<0, typename Info::ArgType>>;
    if (!AnyUnsafe::CheckAnyViewStrict<Parameter>(value)) return false;
    const auto call = [&](auto&... extras) {
      Parameter argument = TraitsOf<Parameter>::CopyFromAnyViewAfterCheck(AnyUnsafe::Raw(&value));
      if constexpr (std::is_convertible_v<typename Info::RetType, Result>) {
        *result = callback(std::move(argument), extras...);
      } else {
        *result = Expected<Result>(callback(std::move(argument), extras...));
      }
    };
    if constexpr (Info::num_args == std::tuple_size_v<std::remove_const_t<State>> + 2) {
      std::apply([&](auto&... extras) { call(extras..., last); }, state);
    } else {
      std::apply(call, state);
    }
    return true;
  }

  std::tuple<Callbacks...> callbacks_;
};

/// Callbacks as the core's globals take them: each with the index of the type that it is for.
using CallbackEntries = Array<Tuple<int32_t, Function>>;

/// One entry f(value, region) for all types, which gives `unmatched` where no callback matches.
template <typename... Callbacks>
CallbackEntries EntryForAll(Any unmatched, Callbacks&&... callbacks) {
  // By value, since a hook can keep the visitor, and with it this function, beyond the pass.
  auto kept = std::make_shared<TypedCallbacks<std::decay_t<Callbacks>...>>(
      std::forward<Callbacks>(callbacks)...);
  Function dispatch =
      Function::FromTyped([kept, unmatched](AnyView value, TVMFFIDefRegionKind region) {
        Any result = unmatched;
        kept->Call(value, std::tuple<>(), region, &result);
        return result;
      });
  return {Tuple<int32_t, Function>(int32_t{kTVMFFIAny}, std::move(dispatch))};
}

/// Entries, in the order of their priority.
class IndexedCallbacks {
 public:
  struct Entry {
    int32_t type;
    Function function;
    bool takes_last;
  };

  IndexedCallbacks() = default;
  explicit IndexedCallbacks(const CallbackEntries& plain, const CallbackEntries& with_last = {}) {
    AddAll(plain, false);
    AddAll(with_last, true);
  }

  void Add(Entry entry) { entries_.push_back(std::move(entry)); }
  // nvcc 13 fails on a structured binding here.
  void AddAll(const CallbackEntries& entries, bool takes_last) {
    for (const auto& each : entries) Add({each.get<0>(), each.get<1>(), takes_last});
  }

  /// The first entry for that type, an ancestor of it, or all types.
  const Entry* Find(int32_t type) const {
    type = KeyTypeIndex(type);
    for (const Entry& entry : entries_) {
      if (entry.type == type || entry.type == kTVMFFIAny) return &entry;
      if (entry.type >= kTVMFFIStaticObjectBegin && type > entry.type &&
          HasAncestor(type, entry.type, TVMFFIGetTypeInfo(entry.type)->type_depth)) {
        return &entry;
      }
    }
    return nullptr;
  }

  /// As TypedCallbacks::Call, but a Function takes no state.
  template <typename State>
  bool Call(AnyView value, State&& /*state*/, TVMFFIDefRegionKind region, Any* result) const {
    const Entry* entry = Find(value.type_index());
    if (entry == nullptr) return false;
    *result = entry->takes_last ? entry->function(value, region) : entry->function(value);
    return true;
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace details
}  // namespace tvm::ffi

#endif  // TVM_FFI_DETAILS_TRAVERSAL_H_
