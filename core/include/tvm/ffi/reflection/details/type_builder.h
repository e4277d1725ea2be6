// The part of registration that is the same for every class, and so is compiled once.
//
// Fields are registered as they are given. Methods wait for Finish, when it is known which names
// repeat: the entries of such a name share one OverloadSet, and any other is called directly.
#ifndef TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_
#define TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_

#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/details/instance.h>
#include <tvm/ffi/reflection/details/members.h>
#include <tvm/ffi/reflection/details/overload_set.h>
#include <tvm/ffi/reflection/signature.h>
#include <tvm/ffi/reflection/traits.h>

#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

template <typename Builder, typename Extra>
void ApplyTrait([[maybe_unused]] Builder* info, [[maybe_unused]] const Extra& extra) {
  if constexpr (std::is_base_of_v<reflection::InfoTrait, Extra>) extra.Apply(info);
}

TVM_FFI_COLD_FUNC std::string FinishMetadata(reflection::Signature* signature,
                                             const reflection::MetadataEntries& entries) {
  for (const auto& [key, value] : entries) {
    if (const auto text = value.as<String>()) {
      signature->AddKey(key.view(), QuoteJSON(text->view()));
    } else if (const auto flag = value.as<bool>()) {
      signature->AddKey(key.view(), JSONLiteral(*flag));
    } else if (const auto number = value.as<int64_t>()) {
      signature->AddKey(key.view(), JSONLiteral(*number));
    } else {
      throw ErrorOfKind("TypeError", {"The metadata `", key.view(), "` must be an int, a bool or ",
                                      "a string, but is `", value.GetTypeKey(), "`"});
    }
  }
  return signature->metadata();
}

// A TVMFFIMethodInfo that owns its texts.
struct TVM_FFI_LOCAL MethodRecord {
  // FType is as for DescribeSignature.
  template <typename FType, bool kHasSelf, typename... Extras>
  static MethodRecord Describe(const char* name, int64_t flags, const Extras&... extras) {
    reflection::MethodInfoBuilder info{};
    info.flags = flags;
    (ApplyTrait(&info, extras), ...);
    return {name, reflection::DescribeSignature<FType, kHasSelf>(extras...), info};
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE MethodRecord(const char* method_name,
                                                   reflection::Signature signature,
                                                   const reflection::MethodInfoBuilder& info)
      : name(method_name),
        doc(info.doc.size != 0 ? ToStringView(info.doc) : signature.doc),
        metadata(FinishMetadata(&signature, info.metadata_)),
        flags(info.flags) {}

  TVMFFIMethodInfo View(const Function& function) const {
    using reflection::AsByteArray;
    return {AsByteArray(name), AsByteArray(doc), AsByteArray(metadata), flags,
            AnyView(function).CopyToTVMFFIAny()};
  }

  std::string name, doc, metadata;
  int64_t flags;
};

class TVM_FFI_LOCAL TypeBuilder {
 public:
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE TypeBuilder(const ClassLayout& layout, std::string_view doc,
                                                  bool automatic_init)
      : layout_(layout), automatic_init_(automatic_init) {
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
    if (layout.note.key != nullptr && info->getter == layout.getter &&
        info->setter == reinterpret_cast<void*>(layout.setter)) {
      signature.AddKey(layout.note.key, layout.note.json);
    }
    const std::string metadata = FinishMetadata(&signature, info->metadata_);
    info->metadata = reflection::AsByteArray(metadata);
    if (!doc.empty()) info->doc = reflection::AsByteArray(doc);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterField(layout_.type_index, info));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddMethod(MethodRecord record, Overload overload) {
    Group* group = Find(record.name);
    if (group == nullptr) group = &groups_.emplace_back();
    group->records.push_back(std::move(record));
    group->overloads.push_back(std::move(overload));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddSubclassInit(Overload overload) {
    subclass_inits_.push_back(std::move(overload));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Finish() {
    for (Group& group : groups_) RegisterMethods(&group);
    RegisterMakers();
    if (layout_.creator == nullptr || !automatic_init_ || HasAttr(reflection::type_attr::kInit)) {
      return;
    }
    if (auto install = Function::GetGlobal("ffi._RegisterFFIInit")) (*install)(layout_.type_index);
  }

 private:
  struct Group {
    std::vector<MethodRecord> records;
    std::vector<Overload> overloads;
  };

  Group* Find(std::string_view name) {
    for (Group& group : groups_) {
      if (group.records[0].name == name) return &group;
    }
    return nullptr;
  }

  bool HasAttr(const char* name) const { return FindTypeAttr(layout_.type_index, name) != nullptr; }

  // What the class has stored itself stays.
  TVM_FFI_NO_INLINE void OfferAttr(const char* name, AnyView value) const {
    if (!HasAttr(name)) SetTypeAttr(layout_.type_index, name, value);
  }

  void RegisterMethods(Group* group) const {
    const std::string& name = group->records[0].name;
    const Function function = OverloadSet::Combine(std::move(group->overloads), Qualify(name), 0);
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
    if (layout_.has_trampoline) OfferAttr(attr::kOverridable, true);
    if (!subclass_inits_.empty()) {
      OfferAttr(attr::kSubclassInit,
                OverloadSet::Combine(std::move(subclass_inits_), Qualify(attr::kInit), 1));
    }
    if (layout_.make_blank != nullptr) {
      OfferAttr(attr::kNew, Function::FromPacked(Maker{layout_, false, false}));
      OfferAttr(attr::kSubclassNew, Function::FromPacked(Maker{layout_, false, true}));
    }
    if (layout_.make_copy != nullptr) {
      OfferAttr(attr::kShallowCopy, Function::FromPacked(Maker{layout_, true, false}));
      OfferAttr(attr::kSubclassCopy, Function::FromPacked(Maker{layout_, true, true}));
    }
  }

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
      const size_t size = sized ? CheckedObjectSize(args[args.size() - 1].cast<int64_t>()) : 0;
      *result = copies ? layout.make_copy(args[0].as<Object>(), size) : layout.make_blank(size);
    }

    bool IsInstance(int32_t index) const {
      return index == layout.type_index || HasAncestor(index, layout.type_index, layout.type_depth);
    }

    ClassLayout layout;
    bool copies, sized;
  };

  ClassLayout layout_;
  bool automatic_init_;
  std::vector<Group> groups_;
  std::vector<Overload> subclass_inits_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_
