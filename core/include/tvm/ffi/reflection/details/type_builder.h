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
  // Among a function's extras, kw_only() belongs to its signature.
  constexpr bool kIsMarker = std::is_same_v<Builder, reflection::MethodInfoBuilder> &&
                             std::is_same_v<Extra, reflection::kw_only>;
  if constexpr (std::is_base_of_v<reflection::InfoTrait, Extra> && !kIsMarker) extra.Apply(info);
}

template <typename Extra>
inline constexpr bool is_gil_extra_v =
    std::is_same_v<Extra, reflection::hold_gil> || std::is_same_v<Extra, reflection::release_gil>;

// What a function's extras say about the GIL.
enum class Gil : uint8_t { kUnstated, kHeld, kReleased };

template <typename... Extras>
constexpr Gil GilOf(Gil otherwise = Gil::kUnstated) {
  if (has_extra_v<reflection::release_gil, Extras...>) return Gil::kReleased;
  return has_extra_v<reflection::hold_gil, Extras...> ? Gil::kHeld : otherwise;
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
    // The library's default for the GIL is applied later, unless the class has its own.
    return {name,
            reflection::DescribeSignature<FType, kHasSelf>(extras..., reflection::release_gil()),
            info, GilOf<Extras...>()};
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE MethodRecord(const char* method_name,
                                                   reflection::Signature signature,
                                                   const reflection::MethodInfoBuilder& info,
                                                   Gil stated)
      : name(method_name),
        doc(info.doc.size != 0 ? ToStringView(info.doc) : signature.doc),
        metadata(FinishMetadata(&signature, info.metadata_)),
        flags(info.flags),
        gil(stated) {}

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddKey(std::string_view key, std::string_view json) {
    metadata.insert(metadata.size() - 1, JoinText({",", QuoteJSON(key), ":", json}));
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
  int64_t flags;
  Gil gil;
};

// What goes for a class, or a GlobalDef, that says nothing.
constexpr Gil kLibraryGil = TVM_FFI_HOLD_GIL_BY_DEFAULT ? Gil::kHeld : Gil::kReleased;

// The overloads of one name.
struct TVM_FFI_LOCAL MethodGroup {
  TVM_FFI_NO_INLINE void Add(MethodRecord record, Overload overload) {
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
                                                  bool automatic_init, Gil gil)
      : layout_(layout), automatic_init_(automatic_init), gil_(gil) {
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
    const std::string metadata = FinishMetadata(&signature, info->metadata_);
    info->metadata = reflection::AsByteArray(metadata);
    if (!doc.empty()) info->doc = reflection::AsByteArray(doc);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterField(layout_.type_index, info));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddMethod(MethodRecord record, Overload overload) {
    record.SetDefaultGil(gil_);
    MethodGroup* group = Find(record.name);
    if (group == nullptr) group = &groups_.emplace_back();
    group->Add(std::move(record), std::move(overload));
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddSubclassInit(Overload overload) {
    subclass_inits_.push_back(std::move(overload));
  }

  // A method that a host shows as an attribute. `role` is "get", "constant" or "set", whose entry
  // has "=" after its name.
  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void AddAccessor(std::string_view role, MethodRecord record,
                                                       const Function& function) const {
    record.SetDefaultGil(gil_);
    record.AddKey("property", QuoteJSON(role));
    OfferAttr("__ffi_has_properties__", true);
    if (role == "set") record.name.push_back('=');
    const TVMFFIMethodInfo info = record.View(function);
    TVM_FFI_CHECK_SAFE_CALL(TVMFFITypeRegisterMethod(layout_.type_index, &info));
  }

  // An object is then never copied or stored field by field.
  void KeepStateToItself() { has_own_state_ = true; }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void SetStateAttr(const char* name,
                                                        const Function& function) {
    KeepStateToItself();
    SetTypeAttr(layout_.type_index, name, function);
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
    OfferAttr("__ffi_type_final__", layout_.is_final);
    OfferAttr("__ffi_type_mutable__", layout_.is_mutable);
  }

 private:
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
  bool has_own_state_ = false;
  Gil gil_;
  std::vector<MethodGroup> groups_;
  std::vector<Overload> subclass_inits_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_TYPE_BUILDER_H_
