// The part of registration that is the same for every class, and so is compiled once: in the
// library for ObjectDef, which must work on any runtime, and in the core for Class.
//
// Fields are registered as they are given. Methods wait for Finish, when it is known which names
// repeat: the entries of such a name share one OverloadSet, and any other is called directly.
#ifndef TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_
#define TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_

#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/details/instance.h>
#include <tvm/ffi/reflection/details/member_reader.h>
#include <tvm/ffi/reflection/details/members.h>
#include <tvm/ffi/reflection/signature.h>
#include <tvm/ffi/reflection/traits.h>

#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

template <typename Extra>
void ApplyTrait([[maybe_unused]] reflection::FieldInfoBuilder* info,
                [[maybe_unused]] const Extra& extra) {
  if constexpr (std::is_base_of_v<reflection::InfoTrait, Extra>) extra.Apply(info);
}

// The overloads of one name.
struct TVM_FFI_LOCAL MethodGroup {
  TVM_FFI_NO_INLINE void Add(MethodRecord record, Overload overload) {
    if (records.size() == 1) record.AddKey("__ffi_selectable__", "true");
    records.push_back(std::move(record));
    overloads.push_back(std::move(overload));
  }

  std::vector<MethodRecord> records;
  std::vector<Overload> overloads;
  Function function;  // that stands for all of them
};

class TVM_FFI_LOCAL TypeBuilder {
 public:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE TypeBuilder(const ClassLayout& layout, std::string_view doc,
                                                  bool automatic_init, Gil gil,
                                                  const ClassInfo* declared = nullptr)
      : layout_(layout), declared_(declared), automatic_init_(automatic_init), gil_(gil) {
    const TVMFFITypeMetadata metadata{reflection::AsByteArray(doc), layout.creator,
                                      layout.total_size, layout.structural_kind};
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMetadata(layout.type_index, &metadata));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE std::string Qualify(std::string_view name) const {
    return JoinText({ToStringView(TVMFFIGetTypeInfo(layout_.type_index)->type_key), ".", name});
  }

  // Traits are applied between these two.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE static reflection::FieldInfoBuilder StartField(
      const char* name, const FieldLayout& layout, int64_t offset, int64_t flags) {
    reflection::FieldInfoBuilder info{};
    info.name = reflection::AsByteArray(name);
    info.flags = flags;
    info.size = layout.size;
    info.alignment = layout.alignment;
    info.offset = offset;
    info.getter = layout.getter;
    info.setter = reinterpret_cast<void*>(layout.setter);
    info.field_static_type_index = layout.static_type_index;
    return info;
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddField(reflection::FieldInfoBuilder* info,
                                                    const FieldLayout& layout,
                                                    std::string_view doc) const {
    reflection::Signature signature(layout.schema());
    if (layout.as_is != nullptr && info->getter == layout.getter &&
        info->setter == reinterpret_cast<void*>(layout.setter)) {
      signature.AddKey("__ffi_as_is__", layout.as_is);
    }
    signature.AddMembers(MetadataMembers(info->metadata_));
    const std::string metadata = signature.metadata();
    info->metadata = reflection::AsByteArray(metadata);
    if (!doc.empty()) info->doc = reflection::AsByteArray(doc);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterField(layout_.type_index, info));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Add(const MemberShape* shape, const char* name,
                                               void* callable, const ExtraText* extras,
                                               size_t count) {
    const Member member{shape, name, callable, extras, count};
    const Role role = shape->role;
    Overload overload = MakeOverload(member, Qualify(name), declared_);
    if (role == Role::kSubclassInit) return subclass_inits_.push_back(std::move(overload));
    if (role == Role::kStateAttr) {
      KeepStateToItself();
      return SetTypeAttr(layout_.type_index, name, overload.function);
    }
    MethodRecord record = DescribeMember(member);
    record.SetDefaultGil(shape->takes_class && declared_ == nullptr ? Gil::kHeld : gil_);
    if (role != Role::kMethod && role != Role::kGet && role != Role::kSet) {
      record.flags |= kTVMFFIFieldFlagBitMaskIsStaticMethod;
    }
    if (role >= Role::kGet) return AddAccessor(role, &record, overload.function);
    MethodGroup* group = Find(record.name);
    if (group == nullptr) group = &groups_.emplace_back();
    group->Add(std::move(record), std::move(overload));
  }

  // An object is then never copied or stored field by field.
  void KeepStateToItself() { has_own_state_ = true; }

  // Finishes, unless an exception has cut the definition short.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Close() {
    if (std::uncaught_exceptions() == exceptions_at_start_) Finish();
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Finish() {
    const TVMFFITypeInfo* type = TVMFFIGetTypeInfo(layout_.type_index);
    for (int32_t depth = 0; depth < type->type_depth; ++depth) {
      has_own_state_ |=
          FindTypeAttr(type->type_ancestors[depth]->type_index, state_attr::kIsOwn) != nullptr;
    }
    for (MethodGroup& group : groups_) RegisterMethods(&group);
    RegisterMakers();
    if (layout_.creator != nullptr && automatic_init_ && !HasAttr(reflection::type_attr::kInit)) {
      CallCore("ffi._RegisterFFIInit");
    }
    if (has_own_state_) {
      OfferAttr(state_attr::kIsOwn, true);
      CallCore("ffi._ForgetCreator");
    }
    OfferAttr(reflection::type_attr::kTypeFinal, layout_.is_final);
    OfferAttr(reflection::type_attr::kTypeMutable, layout_.is_mutable);
  }

 private:
  // A method that a host shows as an attribute. A setter's entry has "=" after its name.
  void AddAccessor(Role role, MethodRecord* record, const Function& function) const {
    const bool sets = role == Role::kSet || role == Role::kStaticSet;
    record->AddKey("property", QuoteJSON(sets                      ? "set"
                                         : role == Role::kConstant ? "constant"
                                                                   : "get"));
    OfferAttr("__ffi_has_properties__", true);
    if (sets) record->name.push_back('=');
    const TVMFFIMethodInfo info = record->View(function);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMethod(layout_.type_index, &info));
  }

  MethodGroup* Find(std::string_view name) {
    for (MethodGroup& group : groups_) {
      if (group.records[0].name == name) return &group;
    }
    return nullptr;
  }

  bool HasAttr(const char* name) const { return FindTypeAttr(layout_.type_index, name) != nullptr; }

  void CallCore(const char* name) const {
    if (auto function = Function::GetGlobal(name)) (*function)(layout_.type_index);
  }

  // What the class has stored itself stays.
  TVM_FFI_NO_INLINE void OfferAttr(const char* name, AnyView value) const {
    if (!HasAttr(name)) SetTypeAttr(layout_.type_index, name, value);
  }

  void RegisterMethods(MethodGroup* group) const {
    const std::string& name = group->records[0].name;
    const Function& function = group->function =
        OverloadSet::Combine(std::move(group->overloads), Qualify(name), 0);
    for (const MethodRecord& record : group->records) {
      const TVMFFIMethodInfo info = record.View(function);
      TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMethod(layout_.type_index, &info));
    }
    if (name == reflection::type_attr::kInit) OfferAttr(reflection::type_attr::kInit, function);
  }

  void RegisterMakers() {
    namespace attr = reflection::type_attr;
    OfferAttr(attr::kSubclassSize, layout_.subclass_size);
    if (layout_.is_final) OfferAttr(attr::kFinal, true);
    if (layout_.pure_methods != nullptr) {
      OfferAttr(attr::kOverridable, true);
      // The list is complete only once the library has loaded.
      OfferAttr("__ffi_abstract__", Function::FromPacked(PureNames{layout_.pure_methods}));
    }
    if (!subclass_inits_.empty()) {
      OfferAttr(attr::kSubclassInit,
                OverloadSet::Combine(std::move(subclass_inits_), Qualify(attr::kInit), 1));
    }
    if (has_own_state_) return;
    if (layout_.make_blank != nullptr) {
      OfferAttr(attr::kNew, Function::FromPacked(Maker{layout_, false, false}));
      OfferAttr(attr::kSubclassNew, Function::FromPacked(Maker{layout_, false, true}));
    }
    if (layout_.make_copy != nullptr) {
      OfferAttr(attr::kShallowCopy, Function::FromPacked(Maker{layout_, true, false}));
      OfferAttr(attr::kSubclassCopy, Function::FromPacked(Maker{layout_, true, true}));
    }
  }

  struct PureNames {
    void operator()(PackedArgs /*args*/, Any* result) const {
      std::string names;
      for (const PureMethod* each = *first; each != nullptr; each = each->next) {
        const std::string_view name = each->spelling;
        if (name.front() == '"') names.append(name.substr(1, name.size() - 2)).push_back('\n');
      }
      *result = names;
    }

    const PureMethod* const* first;
  };

  // Takes ([source if it copies], [size if it is sized]).
  struct Maker {
    void operator()(PackedArgs args, Any* result) const {
      if (args.size() != int{copies} + int{sized} ||
          (copies && !IsInstance(args[0].type_index()))) {
        throw ErrorOfKind("TypeError",
                          {copies ? "Copying" : "Making", " a `",
                           TypeIndexToTypeKey(layout.type_index), "` takes ", copies ? "one" : "no",
                           " instance of it and ", sized ? "a" : "no", " size"});
      }
      const size_t size = sized ? CheckedObjectSize(args[args.size() - 1].CopyToTVMFFIAny()) : 0;
      *result = copies ? layout.make_copy(args[0].as<Object>(), size) : layout.make_blank(size);
    }

    bool IsInstance(int32_t index) const {
      return index == layout.type_index || HasAncestor(index, layout.type_index, layout.type_depth);
    }

    ClassLayout layout;
    bool copies, sized;
  };

  ClassLayout layout_;
  const ClassInfo* declared_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  bool automatic_init_;
  bool has_own_state_ = false;
  Gil gil_;
  std::vector<MethodGroup> groups_;
  std::vector<Overload> subclass_inits_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_
