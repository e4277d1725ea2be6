// The steps of an edit, and the hooks that run them for mutators that descend by recursion.
#include "structural/edit.h"

#include <iterator>

namespace tvm::ffi::graph {

Edit::Edit(AnyView node, bool in_place)
    : node_(node.CopyToTVMFFIAny()), in_place_(in_place && IsContainer(node.type_index())) {
  const int32_t type = node.type_index();
  if (!IsContainer(type)) plan_ = &PlanOf(type);
  if (!in_place_ && (type == kTVMFFIList || type == kTVMFFIDict)) CopyContainer();
}

void Edit::CopyContainer() {
  copy_ = CopyOfContainer(node());
  if (next_ != 0 && IsMapping(node_.type_index)) {
    entry_ = std::next(As<MapBaseObj>(copy_)->begin(), static_cast<std::ptrdiff_t>(next_ - 1));
  }
}

Any& Edit::Slot() const {
  if (IsMapping(node_.type_index)) return entry_->second;
  return const_cast<Any&>(As<SeqBaseObj>(source())->at(static_cast<int64_t>(next_ - 1)));
}

bool Edit::Next() {
  if (plan_ != nullptr) {
    do {
      if (next_ == plan_->fields.size()) return false;
    } while (plan_->fields[next_++].info.flags & kTVMFFIFieldFlagBitMaskSEqHashIgnore);
    child_ = plan_->fields[next_ - 1].Read(node());
  } else {
    if (next_ >= ContainerSize(source())) return false;
    if (IsMapping(node_.type_index)) {
      entry_ = next_ == 0 ? As<MapBaseObj>(source())->begin() : std::next(entry_);
    }
    ++next_;
    child_ = in_place_ ? std::move(Slot()) : Any(Slot());
  }
  return is_in_turn_ = true;
}

void Edit::Put(Any result) {
  is_in_turn_ = false;
  const bool is_same = LeavesAsItWas(result, child_);
  if (in_place_) return Slot().swap(is_same ? child_ : result);
  if (is_same) return;
  has_changed_ = true;
  if (plan_ == nullptr) {
    if (copy_ == nullptr) CopyContainer();
    return Slot().swap(result);
  }
  if (copy_ == nullptr) copy_ = details::CopyForRewrite(node());
  const Field& field = plan_->fields[next_ - 1];
  try {
    field.Write(copy_, result);
  } catch (const Error& error) {
    // A host's setter names the field itself, and its overflow is a TypeError too, which must last.
    const bool is_native = (field.info.flags & kTVMFFIFieldFlagBitSetterIsFunctionObj) == 0;
    if (error.kind() != "TypeError" && !(is_native && error.kind() == "OverflowError")) throw;
    throw details::ErrorOfKind(error.kind().c_str(),
                               {"The replacement does not fit field `", field.name, "` of `",
                                plan_->key, "`: ", error.message()});
  }
}

Any Edit::Finish() {
  if (!has_changed_) return Unchanged();
  RefreshCachedHash(copy_);
  return std::move(copy_);
}

namespace {

template <InplaceMode kMode>
Any RewriteContainer(StructuralMutatorObj* mutator, AnyView container) {
  Edit edit(container, kMode == InplaceMode::kAllow);
  while (edit.Next()) {
    Any result = mutator->MutateExpected(edit.child(), kMode);
    if (result.type_index() == kTVMFFIError) {
      edit.Put(Unchanged());
      return details::AddVisitedNode(result.cast<Error>(), container);
    }
    edit.Put(std::move(result));
  }
  return edit.Finish();
}

template <InplaceMode kMode>
TVMFFIAny ContainerHook(StructuralMutatorObj* mutator, AnyView container) noexcept {
  return details::ExpectedUnsafe::MoveToTVMFFIAny(
      details::CatchExpected<Any>([&] { return RewriteContainer<kMode>(mutator, container); }));
}

TVMFFIAny LeafHook(StructuralMutatorObj* /*mutator*/, AnyView /*value*/) noexcept {
  return Unchanged().CopyToTVMFFIAny();
}

void DefMutateHooks(int32_t type, FStructuralMutateABI copying, FStructuralMutateABI editing) {
  details::SetTypeAttr(type, reflection::type_attr::kStructuralMutate,
                       reinterpret_cast<void*>(copying));
  details::SetTypeAttr(type, reflection::type_attr::kStructuralMaybeInplaceMutate,
                       reinterpret_cast<void*>(editing));
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  for (const int32_t type : {kTVMFFIArray, kTVMFFIList, kTVMFFIMap, kTVMFFIDict}) {
    DefMutateHooks(type, ContainerHook<InplaceMode::kDisallow>, ContainerHook<InplaceMode::kAllow>);
  }
  for (const int32_t type : {kTVMFFIStr, kTVMFFIBytes, kTVMFFIBigInt, kTVMFFIShape, kTVMFFITensor,
                             kTVMFFIFunction, kTVMFFIModule, kTVMFFIOpaquePyObject}) {
    DefMutateHooks(type, LeafHook, LeafHook);
  }
}

}  // namespace tvm::ffi::graph
