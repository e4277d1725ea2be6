// Registers global functions as they are given. When a name repeats, an OverloadSet takes the place
// of what it had, and its metadata lists that of each overload under "overloads".
#ifndef TVM_FFI_REFLECTION_DETAILS_GLOBAL_BUILDER_H_
#define TVM_FFI_REFLECTION_DETAILS_GLOBAL_BUILDER_H_

#include <tvm/ffi/reflection/details/type_builder.h>

#include <string>
#include <utility>
#include <vector>

namespace tvm::ffi::details {

TVM_FFI_COLD_FUNC void SetGlobal(const MethodRecord& record, const Function& function,
                                 bool replace) {
  const TVMFFIMethodInfo info = record.View(function);
  TVM_FFI_CHECK_SAFE_CALL(TVMFFIFunctionSetGlobalFromMethodInfo(&info, static_cast<int>(replace)));
}

class TVM_FFI_LOCAL GlobalBuilder {
 public:
  explicit GlobalBuilder(Gil gil) : gil_(gil) {}

  template <typename... Extras>
  void AddPacked(const char* name, const Function& function, const Extras&... extras) const {
    const MethodTraits traits(extras...);
    const ExtraText texts[] = {TextOfExtra(extras)..., traits.Text()};
    // The default for the GIL is applied below.
    MethodRecord record(name,
                        reflection::DescribeSignature<void>(extras..., reflection::release_gil()),
                        GilOf<Extras...>(), texts, std::size(texts));
    record.SetDefaultGil(gil_);
    SetGlobal(record, function, false);
  }

  TVM_FFI_COLD_CODE TVM_FFI_NO_INLINE void Add(const MemberShape* shape, const char* name,
                                               void* callable, const ExtraText* extras,
                                               size_t count) {
    const Member member{shape, name, callable, extras, count};
    Overload overload = MakeOverload(member, name, nullptr);
    MethodRecord record = DescribeMember(member);
    if (shape->role == Role::kConstant) {
      record.AddKey("property", "\"constant\"");
      return SetGlobal(record, overload.function, false);
    }
    record.SetDefaultGil(shape->takes_class ? Gil::kHeld : gil_);
    const std::optional<Function> current = Function::GetGlobal(record.name);
    // What another library has registered is never replaced.
    for (size_t i = 0; current && i < groups_.size(); ++i) {
      if (current->same_as(groups_[i].function)) {
        return Extend(&groups_[i], std::move(record), std::move(overload));
      }
    }
    SetGlobal(record, overload.function, false);
    MethodGroup& group = groups_.emplace_back();
    group.function = overload.function;
    group.Add(std::move(record), std::move(overload));
  }

 private:
  static void Extend(MethodGroup* group, MethodRecord record, Overload overload) {
    group->Add(std::move(record), std::move(overload));
    const reflection::Signature any_call(MakeSchema(StaticTypeKey::kTVMFFIFunction));
    MethodRecord all(group->records[0].name.c_str(), any_call, Gil::kUnstated, nullptr, 0);
    std::string list;
    bool holds_gil = true;
    for (const MethodRecord& each : group->records) {
      list.append(list.empty() ? "" : ",").append(each.metadata);
      if (!each.doc.empty()) all.doc.append(all.doc.empty() ? "" : "\n\n").append(each.doc);
      holds_gil = holds_gil && each.gil == Gil::kHeld;
    }
    bool takes_class = false, has_exception = false;
    for (const Overload& each : group->overloads) {
      takes_class = takes_class || each.shape->takes_class;
      has_exception = has_exception || each.shape->gil == Gil::kReleased;
    }
    holds_gil = holds_gil || (takes_class && !has_exception);
    all.AddKey("overloads", JoinText({"[", list, "]"}));
    // Sends a host to the overloads for theirs.
    all.AddKey("arg_defaults", "{}");
    all.SetDefaultGil(holds_gil ? Gil::kHeld : Gil::kReleased);
    group->function = OverloadSet::Combine(group->overloads, all.name, 0);
    SetGlobal(all, group->function, true);
  }

  Gil gil_;
  std::vector<MethodGroup> groups_;
};

}  // namespace tvm::ffi::details

#endif  // TVM_FFI_REFLECTION_DETAILS_GLOBAL_BUILDER_H_
