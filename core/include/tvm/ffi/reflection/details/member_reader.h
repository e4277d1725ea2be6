// Reads the records of member_shape.h: makes the function, and words its metadata.
#ifndef TVM_FFI_REFLECTION_DETAILS_MEMBER_READER_H_
#define TVM_FFI_REFLECTION_DETAILS_MEMBER_READER_H_

#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/details/overload_set.h>
#include <tvm/ffi/reflection/signature.h>

#include <cstring>
#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

// What goes for a class, or a GlobalDef, that says nothing.
constexpr Gil kLibraryGil = TVM_FFI_HOLD_GIL_BY_DEFAULT ? Gil::kHeld : Gil::kReleased;

// A TVMFFIMethodInfo that owns its texts.
struct TVM_FFI_LOCAL MethodRecord {
  // The metadata so far is that of `signature`.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE MethodRecord(const char* method_name,
                                                   const reflection::Signature& signature,
                                                   Gil stated, const ExtraText* extras,
                                                   size_t count)
      : name(method_name), metadata(signature.metadata()), gil(stated) {
    for (const ExtraText* extra = extras; extra != extras + count; ++extra) {
      if (extra->kind == ExtraText::kDocstring ||
          (extra->kind == ExtraText::kTraits && extra->text.size != 0)) {
        doc = ToStringView(extra->text);
      }
      if (extra->kind != ExtraText::kTraits) continue;
      flags |= extra->flags;
      AddMembers(ToStringView(extra->json));
    }
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddKey(std::string_view key, std::string_view json) {
    AddMembers(JoinText({QuoteJSON(key), ":", json}));
  }

  // For a function that has said nothing itself.
  void SetDefaultGil(Gil usual) {
    if (gil == Gil::kUnstated && usual == Gil::kHeld) AddKey("hold_gil", "true");
    if (gil == Gil::kUnstated) gil = usual;
  }

  TVMFFIMethodInfo View(const Function& function) const {
    using reflection::AsByteArray;
    return {AsByteArray(name), AsByteArray(doc), AsByteArray(metadata), flags,
            AnyView(function).CopyToTVMFFIAny()};
  }

  std::string name, doc, metadata;
  int64_t flags = 0;
  Gil gil;

 private:
  TVM_FFI_NO_INLINE void AddMembers(std::string_view members) {
    if (!members.empty()) metadata.insert(metadata.size() - 1, JoinText({",", members}));
  }
};

class TVM_FFI_LOCAL BoundFunctionObj : public FunctionObj {
 public:
  BoundFunctionObj(const Member& member, const ClassInfo* cls)
      : FunctionObj(member.shape->entry), destroy_(member.shape->destroy) {
    const MemberShape& shape = *member.shape;
    call_ = {shape.invoke,
             "",
             shape.claims_self ? cls : nullptr,
             shape.arity,
             shape.role == Role::kSubclassInit,
             {member.callable, nullptr}};
    if (destroy_ == nullptr) std::memcpy(call_.callable, member.callable, shape.callable_size);
  }
  BoundFunctionObj(const BoundFunctionObj&) = delete;
  BoundFunctionObj& operator=(const BoundFunctionObj&) = delete;
  ~BoundFunctionObj() {
    if (destroy_ != nullptr) destroy_(call_.callable[0]);
  }

  const char* SetCallee(std::string text) {
    callee_ = std::move(text);
    return call_.callee = callee_.c_str();
  }

 private:
  BoundCall call_{};  // first, as BoundCall::Of expects
  void (*destroy_)(void*);
  std::string callee_;
};

// `name` is for errors. `cls` is that of a self which the entry claims.
TVM_FFI_COLD_FUNC Overload MakeOverload(const Member& member, std::string_view name,
                                        const ClassInfo* cls) {
  const MemberShape& shape = *member.shape;
  ObjectPtr<BoundFunctionObj> bound = make_object<BoundFunctionObj>(member, cls);
  std::string callee = JoinText({name, std::string_view("\0(", 2)});
  for (int32_t i = 0; i < shape.arity; ++i) {
    callee += JoinText({i == 0 ? "" : ", ", IntLiteral(i), ": ",
                        AskAbout(shape, i + 1, {TypeQuestion::kName, {}, {}, {}})});
  }
  callee += JoinText({") -> ", AskAbout(shape, 0, {TypeQuestion::kName, {}, {}, {}})});
  const char* text = bound->SetCallee(std::move(callee));
  Function function(std::move(bound));
  if (shape.policy_count != 0) {
    const bool is_constructor = shape.role == Role::kInit || shape.role == Role::kSubclassInit;
    void* list = const_cast<CallPolicy*>(shape.policies);
    function = Function::GetGlobalRequired("ffi._WithPolicies")(
                   kRecordVersion, function, is_constructor, list, shape.policy_count)
                   .cast<Function>();
  }
  return {std::move(function), &shape, text};
}

// The counterpart of DescribeSignature.
TVM_FFI_COLD_FUNC MethodRecord DescribeMember(const Member& member) {
  const MemberShape& shape = *member.shape;
  std::string schemas = AskAbout(shape, 0, {TypeQuestion::kSchema, {}, {}, {}}), tensors;
  bool has_tensors = false;
  for (int32_t i = 1; i <= shape.arity; ++i) {
    schemas += JoinText({",", AskAbout(shape, i, {TypeQuestion::kSchema, {}, {}, {}})});
    const std::string constraint = AskAbout(shape, i, {TypeQuestion::kConstraint, {}, {}, {}});
    has_tensors = has_tensors || !constraint.empty();
    tensors += JoinText({i == 1 ? "" : ",", constraint.empty() ? "null" : constraint.c_str()});
  }
  reflection::Signature signature(
      JoinText({R"({"type":")", StaticTypeKey::kTVMFFIFunction, R"(","args":[)", schemas, "]}"}));
  std::vector<NamedParameter> names(member.extra_count, {nullptr, {}});
  for (size_t i = 0; i < member.extra_count; ++i) {
    const ExtraText& extra = member.extras[i];
    if (extra.kind == ExtraText::kParameter) {
      names[i] = {extra.text.data, ToStringView(extra.json)};
    }
  }
  AddNames(&signature, shape.names_self, names.data(), names.size());
  if (has_tensors) signature.AddKey("arg_tensors", JoinText({"[", tensors, "]"}));
  if (shape.keyword_only_from >= 0) {
    signature.AddKey("kw_only_from", IntLiteral(shape.keyword_only_from));
  }
  if (shape.gil == Gil::kHeld) signature.AddKey("hold_gil", "true");
  return {member.name, signature, shape.gil, member.extras, member.extra_count};
}

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_MEMBER_READER_H_
