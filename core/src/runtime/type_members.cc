// Registers a type's fields, methods, metadata and attributes.
//
// Each entry is written in full before the count or tag that makes it visible. The values in it are
// retained before the TableLock is taken, and released after it if the entry is refused.
#include <cstdio>
#include <map>
#include <tuple>

#include "runtime/field_storage.h"
#include "runtime/key_hooks.h"
#include "runtime/load_scope.h"
#include "runtime/type_table.h"

namespace tether {
namespace {

// Inline readers throw on a missing column, or remember that it was missing.
constexpr const char* kStandardColumns[] = {"__ffi_new__",
                                            "__ffi_init__",
                                            "__ffi_shallow_copy__",
                                            "__ffi_convert__",
                                            "__ffi_convert_type_schema__",
                                            "__ffi_repr__",
                                            "__ffi_hash__",
                                            "__ffi_eq__",
                                            "__ffi_compare__",
                                            "__any_hash__",
                                            "__any_equal__",
                                            "__s_equal__",
                                            "__s_hash__",
                                            "__s_visit__",
                                            "__s_mutate__",
                                            "__s_maybe_inplace_mutate__",
                                            "__ffi_enrich_visit_error__",
                                            "__ffi_type_final__",
                                            "__ffi_type_mutable__",
                                            "__data_to_json__",
                                            "__data_from_json__",
                                            "__ffi_enum__",
                                            "__ffi_enum_entries__",
                                            "__ffi_enum_attrs__",
                                            "__ffi_enum_value_entries__"};

struct Column : TVMFFITypeAttrColumn {
  GrowingArray<TVMFFIAny> values;
};

struct Columns : std::map<std::string, Column, std::less<>> {
  Columns() {
    for (const char* name : kStandardColumns) try_emplace(name);
  }
};

// An owned copy of a view, which is released unless Keep() is called.
class OwnedValue {
 public:
  int CopyFrom(const TVMFFIAny& view) {
    int status = TVMFFIAnyViewToOwnedAny(&view, &value_);
    object_.reset(ObjectOf(value_));
    return status;
  }
  const TVMFFIAny& get() const { return value_; }
  void Keep() { std::ignore = object_.release(); }

 private:
  TVMFFIAny value_{};
  OwnedHandle object_;
};

std::string Describe(const char* what, std::string_view name, const TVMFFITypeInfo& type) {
  return what + (" `" + std::string(name)) + "` of type `" + type.type_key.data + "`";
}

// Runs `change` on the type under the TableLock. It returns why it refused, or "".
template <typename F>
int ChangeType(int32_t index, F change) {
  return Guarded([&] {
    if (LoadScope::IsIgnored(index)) return 0;
    if (TVMFFIGetTypeInfo(index)->type_index < 0) {
      return LoadScope::Refuse("No type has the index " + std::to_string(index));
    }
    std::string problem;
    {
      TableLock lock(TableMutex());
      problem = change(FindType(index));
    }
    return problem.empty() ? 0 : LoadScope::Refuse(problem);
  });
}

template <typename Info>
void KeepTexts(Info* info) {
  for (TVMFFIByteArray* text : {&info->name, &info->doc, &info->metadata}) {
    *text = KeepText(View(text));
  }
}

bool HasField(const TVMFFITypeInfo& type, std::string_view name) {
  return std::any_of(type.fields, type.fields + type.num_fields,
                     [&](const TVMFFIFieldInfo& field) { return View(&field.name) == name; });
}

Link* LinkAt(const TVMFFITypeInfo* type, int64_t offset) {
  const GrowingArray<Link>& links = static_cast<const TypeEntry*>(type)->links;
  Link* end = links.data() + links.size();
  Link* found =
      std::find_if(links.data(), end, [&](const Link& it) { return it.offset == offset; });
  return found == end ? nullptr : found;
}

void AppendLink(TypeEntry* type, Link link) {
  link.is_alias = LinkAt(type, link.offset) != nullptr;
  for (const TVMFFITypeInfo* ancestor : type->ancestors) {
    link.is_alias |= LinkAt(ancestor, link.offset) != nullptr;
  }
  type->links.Append(link);
  type->has_links = true;
  for (int32_t index = type->type_index + 1; index < types_by_index.size(); ++index) {
    TypeEntry* other = FindType(index);
    if (other && other->type_depth > type->type_depth &&
        other->ancestors[type->type_depth] == type) {
      other->has_links = true;
      if (Link* same = LinkAt(other, link.offset)) same->is_alias = true;
    }
  }
}

void AppendField(TypeEntry* type, TVMFFIFieldInfo field, FieldStorage storage) {
  KeepTexts(&field);
  type->storages.Append(storage);
  type->field_array.Append(field);
  Publish<const TVMFFIFieldInfo*>(&type->fields, type->field_array.data());
  Publish(&type->num_fields, type->field_array.size());
  if (MayHoldObject(storage)) AppendLink(type, {field.offset, field.getter, storage});
}

}  // namespace
}  // namespace tether

using namespace tether;

int TVMFFITypeRegisterField(int32_t index, const TVMFFIFieldInfo* field) {
  if (!field) return RaiseNull(__func__);
  bool has_default = field->flags & kTVMFFIFieldFlagBitMaskHasDefault;
  bool has_function = field->flags & kTVMFFIFieldFlagBitSetterIsFunctionObj;
  OwnedValue default_value;
  if (has_default && default_value.CopyFrom(field->default_value_or_factory) != 0) return -1;
  TVMFFIFieldInfo copy = *field;
  FieldStorage storage = kUnknownStorage;
  if (Guarded([&] { return storage = ClassifyField(&copy), 0; }) != 0) return -1;
  return ChangeType(index, [&](TypeEntry* type) {
    std::string_view name = View(&field->name);
    if (HasField(*type, name)) return Describe("Field", name, *type) + " is already registered";
    for (const TVMFFITypeInfo* ancestor : type->ancestors) {
      if (!HasField(*ancestor, name)) continue;
      std::fprintf(stderr, "Warning: %s hides that of `%s`\n",
                   Describe("field", name, *type).c_str(), ancestor->type_key.data);
    }
    copy.default_value_or_factory = default_value.get();
    default_value.Keep();
    if (has_function) Retain(field->setter);
    AppendField(type, copy, storage);
    return std::string();
  });
}

int TVMFFITypeRegisterMethod(int32_t index, const TVMFFIMethodInfo* method) {
  if (!method) return RaiseNull(__func__);
  OwnedValue function;
  if (function.CopyFrom(method->method) != 0) return -1;
  return ChangeType(index, [&](TypeEntry* type) {
    TVMFFIMethodInfo copy = *method;
    copy.method = function.get();
    KeepTexts(&copy);
    type->method_array.Append(copy);
    function.Keep();
    Publish<const TVMFFIMethodInfo*>(&type->methods, type->method_array.data());
    Publish(&type->num_methods, type->method_array.size());
    return std::string();
  });
}

int TVMFFITypeRegisterMetadata(int32_t index, const TVMFFITypeMetadata* metadata) {
  if (!metadata) return RaiseNull(__func__);
  return ChangeType(index, [&](TypeEntry* type) {
    if (type->metadata) {
      LoadScope::IgnoreType(index);
      return std::string("Type `") + type->type_key.data + "` is already registered";
    }
    type->own_metadata = *metadata;
    type->own_metadata.doc = KeepText(View(&metadata->doc));
    Publish<const TVMFFITypeMetadata*>(&type->metadata, &type->own_metadata);
    return std::string();
  });
}

int TVMFFITypeRegisterAttr(int32_t index, const TVMFFIByteArray* name, const TVMFFIAny* value) {
  if (!name || (!value && index != kTVMFFINone)) return RaiseNull(__func__);
  OwnedValue owned;
  if (index != kTVMFFINone) {
    TVMFFIAny hook{kTVMFFIFunction, {}, {}};
    if (WrapRawKeyHook(index, View(name), *value, &hook.v_ptr) != 0) return -1;
    const OwnedHandle held(hook.v_ptr);
    if (owned.CopyFrom(held ? hook : *value) != 0) return -1;
  }
  return ChangeType(index, [&](TypeEntry* type) {
    Column& column = Table<Columns>()[std::string(View(name))];
    if (index == kTVMFFINone) return std::string();
    column.values.GrowTo(index + 1);
    TVMFFIAny& entry = column.values.data()[index];
    if (entry.type_index != kTVMFFINone) {
      return Describe("Attribute", View(name), *type) + " is already registered";
    }
    entry.zero_padding = owned.get().zero_padding;
    entry.v_uint64 = owned.get().v_uint64;
    Publish(&entry.type_index, owned.get().type_index);
    owned.Keep();
    Publish<const TVMFFIAny*>(&column.data, column.values.data());
    Publish(&column.size, column.values.size());
    return std::string();
  });
}

const TVMFFITypeAttrColumn* TVMFFIGetTypeAttrColumn(const TVMFFIByteArray* name) {
  TableLock lock(TableMutex());
  const auto& columns = Table<Columns>();
  auto found = columns.find(View(name));
  return found == columns.end() ? nullptr : &found->second;
}
