// The extras that describe a field or a function beyond its type. Each trait's Apply edits the C
// record before it is registered; subclass InfoTrait to add one.
#ifndef TVM_FFI_REFLECTION_TRAITS_H_
#define TVM_FFI_REFLECTION_TRAITS_H_

#include <tvm/ffi/any.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/signature.h>

#include <initializer_list>
#include <utility>
#include <vector>

namespace tvm::ffi::reflection {

// Keys for the JSON metadata. A value is an int, a bool or a string.
using MetadataEntries = std::vector<std::pair<String, Any>>;

struct FieldInfoBuilder : TVMFFIFieldInfo {
  MetadataEntries metadata_;
};

struct MethodInfoBuilder : TVMFFIMethodInfo {
  MetadataEntries metadata_;
};

struct InfoTrait {};

class Metadata : public InfoTrait {
 public:
  Metadata(std::initializer_list<std::pair<String, Any>> entries) : entries_(entries) {}

  template <typename Builder>
  void Apply(Builder* info) const {
    for (const auto& entry : entries_) info->metadata_.push_back(entry);
  }

 private:
  MetadataEntries entries_;
};

// Every object gets this same value, so a mutable one is shared.
class DefaultValue : public InfoTrait {
 public:
  explicit DefaultValue(Any value) : value_(std::move(value)) {}

  void Apply(TVMFFIFieldInfo* info) const {
    info->default_value_or_factory = AnyView(value_).CopyToTVMFFIAny();
    info->flags |= kTVMFFIFieldFlagBitMaskHasDefault;
  }

 private:
  Any value_;
};

// Called without arguments for each object.
class DefaultFactory : public DefaultValue {
 public:
  explicit DefaultFactory(Function factory) : DefaultValue(std::move(factory)) {}

  void Apply(TVMFFIFieldInfo* info) const {
    DefaultValue::Apply(info);
    info->flags |= kTVMFFIFieldFlagBitMaskDefaultFromFactory;
  }
};

using default_value = DefaultValue;
using default_factory = DefaultFactory;

class AttachFieldFlag : public InfoTrait {
 public:
  constexpr explicit AttachFieldFlag(int32_t flag) : flag_(flag) {}

  static constexpr AttachFieldFlag SEqHashIgnore() {
    return AttachFieldFlag(kTVMFFIFieldFlagBitMaskSEqHashIgnore);
  }
  static constexpr AttachFieldFlag SEqHashDefPattern() {
    return AttachFieldFlag(kTVMFFIFieldFlagBitMaskSEqHashDefPattern);
  }
  static constexpr AttachFieldFlag SEqHashDefSimple() {
    return AttachFieldFlag(kTVMFFIFieldFlagBitMaskSEqHashDefSimple);
  }
  // Their earlier names.
  static constexpr AttachFieldFlag SEqHashDef() { return SEqHashDefPattern(); }
  static constexpr AttachFieldFlag SEqHashDefRecursive() { return SEqHashDefPattern(); }
  static constexpr AttachFieldFlag SEqHashDefNonRecursive() { return SEqHashDefSimple(); }

  void Apply(TVMFFIFieldInfo* info) const { info->flags |= flag_; }

 protected:
  int32_t flag_;
};

// Sets kFlag when it is constructed with kWhen.
template <int32_t kFlag, bool kWhen>
struct FieldSwitch : AttachFieldFlag {
  constexpr explicit FieldSwitch(bool on = true) : AttachFieldFlag(on == kWhen ? kFlag : 0) {}
};

using repr = FieldSwitch<kTVMFFIFieldFlagBitMaskReprOff, false>;
using compare = FieldSwitch<kTVMFFIFieldFlagBitMaskCompareOff, false>;
using hash = FieldSwitch<kTVMFFIFieldFlagBitMaskHashOff, false>;

// `init<Args...>()` names a constructor for ObjectDef::def. `init(false)` keeps a field out of the
// automatic constructor or, given to ObjectDef itself, leaves that constructor out.
template <typename... Args>
struct init : FieldSwitch<kTVMFFIFieldFlagBitMaskInitOff, false> {
  constexpr init() : FieldSwitch(true) {}
  constexpr explicit init(bool include) : FieldSwitch(include) {}

  constexpr bool included() const { return flag_ == 0; }
};

// `init(f)` names a constructor that calls `f`, which returns the object.
template <typename F>
struct Factory;
template <typename F>
struct init<Factory<F>> {
  explicit init(F factory) : f(std::move(factory)) {}
  F f;
};

init(bool) -> init<>;
template <typename F>
init(F) -> init<std::enable_if_t<!std::is_arithmetic_v<F>, Factory<F>>>;

}  // namespace tvm::ffi::reflection

#endif  // TVM_FFI_REFLECTION_TRAITS_H_
