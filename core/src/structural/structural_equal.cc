// Structural equality: two graphs are walked in step on an explicit stack.
//
// Variables and DAG nodes get a partner on the other side once they are found equal. Other shared
// pairs are noted as equal on the way down, so a repeat costs nothing and a cycle ends. Those notes
// hold for one epoch, which ends when a comparison fails (a hook may go on regardless) or when a
// node that has served as a map key gets a partner. At a mismatch the stack is the path to it.
#include <tvm/ffi/reflection/access_path.h>

#include <algorithm>

#include "runtime/builtin.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"
#include "structural/tensor_content.h"

namespace tvm::ffi::graph {
namespace {

using reflection::AccessPath;
using reflection::AccessPathPair;
using reflection::AccessStep;

/// `lhs` is plain.
TVM_FFI_INLINE bool PlainEqual(const Any& lhs, const Any& rhs) {
  if (lhs.same_as(rhs)) return true;
  const int32_t type = TypeOf(lhs);
  if (type != TypeOf(rhs)) return false;
  if (IsText(type)) return TextOf(lhs) == TextOf(rhs);
  if (type != kTVMFFIShape) return Payload(lhs) == Payload(rhs);
  const auto& left = CellOf<TVMFFIShapeCell>(lhs);
  const auto& right = CellOf<TVMFFIShapeCell>(rhs);
  return std::equal(left.data, left.data + left.size, right.data, right.data + right.size);
}

bool TakesPartner(const Plan& plan) {
  return plan.kind == kTVMFFISEqHashKindDAGNode || plan.kind == kTVMFFISEqHashKindFreeVar;
}

class Comparer {
 public:
  Comparer(bool skip_tensor_content, bool wants_paths)
      : skip_tensor_content_(skip_tensor_content), wants_paths_(wants_paths) {}

  bool Equal(Any lhs, Any rhs, Region region) {
    const size_t base = stack_.size();
    const OnExit unwind([&] {
      if (stack_.size() > base) ++epoch_;
      while (stack_.size() > base) stack_.pop_back();
    });
    bool equal = Enter(std::move(lhs), std::move(rhs), region, true);
    while (equal && stack_.size() > base) equal = Step();
    if (!equal && wants_paths_) {
      for (size_t depth = stack_.size(); depth-- > base;) RecordStep(stack_[depth]);
    }
    return equal;
  }

  AccessPathPair Paths() const {
    AccessPath lhs = AccessPath::Root();
    AccessPath rhs = lhs;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      lhs = lhs->Extend(step->first);
      rhs = rhs->Extend(step->second);
    }
    return AccessPathPair(lhs, rhs);
  }

 private:
  enum Side : uint8_t { kLeft, kRight };

  struct Frame {
    Children children;  // of the left node
    Any rhs;
    Region inner;
    bool is_in_region;
    bool is_in_child;  // a mismatch lies under the child read last, rather than in this node
  };

  struct Partner {
    Any node;
    bool served_as_key = false;
  };

  /// Returns false at a mismatch. Nodes with children get a frame.
  TVM_FFI_INLINE bool Enter(Any&& lhs, Any&& rhs, Region region, bool shared) {
    if (IsPlain(lhs)) return PlainEqual(lhs, rhs);
    if (lhs.type_index() != rhs.type_index()) return false;
    return EnterNodes(lhs, rhs, region, shared || IsShared(lhs) || IsShared(rhs));
  }

  bool EnterNodes(Any& lhs, Any& rhs, Region region, bool shared) {
    const int32_t type = lhs.type_index();
    const bool is_in_region = region != kTVMFFIDefRegionKindNone;
    const bool is_object = !IsContainer(type) && type != kTVMFFITensor;
    if (is_object) {
      const Plan& plan = StructuralPlanOf(type);
      if (plan.kind == kTVMFFISEqHashKindUniqueInstance) return lhs.same_as(rhs);
      if (plan.kind == kTVMFFISEqHashKindConstTreeNode && lhs.same_as(rhs)) return true;
      if (TakesPartner(plan)) {
        if (const Any* partner = PartnerOf(lhs, kLeft)) return partner->same_as(rhs);
        if (PartnerOf(rhs, kRight) != nullptr) return false;
      }
      if (plan.kind == kTVMFFISEqHashKindFreeVar && region == kTVMFFIDefRegionKindNonRecursive) {
        region = kTVMFFIDefRegionKindNone;
      }
    } else if (type != kTVMFFITensor && !wants_paths_ && ContainerSize(lhs) != ContainerSize(rhs)) {
      return false;
    }
    if (shared && !NoteAsEqual(lhs, rhs)) return true;
    stack_.push_back({Children(std::move(lhs), kTVMFFIFieldFlagBitMaskSEqHashIgnore),
                      std::move(rhs), region, is_in_region, false});
    if (type == kTVMFFITensor) return TensorsEqual(stack_.back());
    const AnyView hook = hooks_.s_equal[type];
    return hook == nullptr || !is_object || RunHook(hook);
  }

  /// Returns false if the pair was noted already.
  bool NoteAsEqual(const Any& lhs, const Any& rhs) {
    if (std::exchange(noted_.At(Address(lhs), Address(rhs)), epoch_) == epoch_) return false;
    kept_.push_back(lhs);
    kept_.push_back(rhs);
    return true;
  }

  /// Compares the next two children of the top frame, or finishes it.
  TVM_FFI_INLINE bool Step() {
    Frame& frame = stack_.back();
    Any lhs;
    Any rhs;
    frame.is_in_child = false;
    if (!frame.children.Next(&lhs)) return Leave();
    if (const Field* field = frame.children.field()) {
      rhs = field->Read(frame.rhs);
    } else if (IsSequence(frame.rhs.type_index())) {
      const auto* items = As<SeqBaseObj>(frame.rhs);
      const auto index = static_cast<int64_t>(frame.children.position());
      if (frame.children.position() >= items->size()) {
        return Mismatch(AccessStep::ArrayItem(index), AccessStep::ArrayItemMissing(index));
      }
      rhs = items->begin()[index];
    } else {
      const Any key = Translate(lhs, kLeft);
      if (!LookUp(frame.rhs, key, &rhs)) {
        return Mismatch(AccessStep::MapItem(lhs), AccessStep::MapItemMissing(key));
      }
      frame.children.Next(&lhs);
    }
    frame.is_in_child = true;
    return Enter(std::move(lhs), std::move(rhs), frame.children.RegionWithin(frame.inner), false);
  }

  bool Leave() {
    const Frame& frame = stack_.back();
    const Any& lhs = frame.children.node();
    if (const Plan* plan = frame.children.plan()) {
      if (TakesPartner(*plan)) {
        const bool is_free = plan->kind == kTVMFFISEqHashKindFreeVar && !frame.is_in_region;
        if (is_free && !lhs.same_as(frame.rhs)) return false;
        if (!Pair(lhs, kLeft, frame.rhs) || !Pair(frame.rhs, kRight, lhs)) return false;
      }
    } else if (ContainerSize(lhs) != ContainerSize(frame.rhs)) {
      return wants_paths_ && ReportSurplus(lhs, frame.rhs);
    }
    stack_.pop_back();
    return true;
  }

  const Any* PartnerOf(const Any& node, Side side) {
    const Partner* partner = partners_.Find(Address(node), side);
    return partner != nullptr && partner->node != nullptr ? &partner->node : nullptr;
  }

  /// Fails only in a cycle, where `node` can have found another partner further down.
  bool Pair(const Any& node, Side side, const Any& other) {
    Partner& partner = partners_.At(Address(node), side);
    if (partner.node != nullptr) return partner.node.same_as(other);
    if (partner.served_as_key) ++epoch_;
    partner.node = other;
    return true;
  }

  /// What a map key of one side is called on the other.
  Any Translate(const Any& key, Side side) {
    if (key.type_index() < kTVMFFIDynObjectBegin) return key;
    if (const Any* partner = PartnerOf(key, side)) return *partner;
    partners_.At(Address(key), side).served_as_key = true;
    return key;
  }

  /// Every item of `lhs` has its match, so the mismatch is the first other item of `rhs`.
  bool ReportSurplus(const Any& lhs, const Any& rhs) {
    if (IsSequence(lhs.type_index())) {
      const auto index = static_cast<int64_t>(ContainerSize(lhs));
      return Mismatch(AccessStep::ArrayItemMissing(index), AccessStep::ArrayItem(index));
    }
    Children entries(rhs);
    for (Any key, value; entries.Next(&key) && entries.Next(&value);) {
      const Any translated = Translate(key, kRight);
      if (!LookUp(lhs, translated, &value)) {
        return Mismatch(AccessStep::MapItemMissing(translated), AccessStep::MapItem(key));
      }
    }
    return false;
  }

  bool Mismatch(const AccessStep& lhs, const AccessStep& rhs) {
    if (wants_paths_) steps_.emplace_back(lhs, rhs);
    return false;
  }

  void RecordStep(const Frame& frame) {
    if (!frame.is_in_child) return;
    const Children& children = frame.children;
    if (IsMapping(frame.rhs.type_index())) {
      const Any& key = children.key();
      Mismatch(AccessStep::MapItem(key), AccessStep::MapItem(Translate(key, kLeft)));
      return;
    }
    const AccessStep step = children.field() != nullptr
                                ? AccessStep::Attr(String(children.field()->info.name))
                                : AccessStep::ArrayItem(static_cast<int64_t>(children.position()));
    Mismatch(step, step);
  }

  bool TensorsEqual(const Frame& frame) const {
    if (frame.rhs.same_as(frame.children.node())) return true;
    const auto& lhs = CellOf<DLTensor>(frame.children.node());
    const auto& rhs = CellOf<DLTensor>(frame.rhs);
    return HaveSameShapeAndType(lhs, rhs) && (skip_tensor_content_ || HaveSameBytes(lhs, rhs));
  }

  bool RunHook(AnyView hook) {
    Frame& frame = stack_.back();
    frame.children.SkipFields();
    const AnyView lhs = frame.children.node();
    const AnyView rhs = frame.rhs;
    const bool equal = reentry_.CallHook(this, hook, lhs, rhs).cast<bool>();
    if (equal) steps_.clear();
    return equal;
  }

  Any EqualForHook(const AnyView* args) {
    Region region = ReadRegion(args[2]);
    if (region == kTVMFFIDefRegionKindNone) region = stack_.back().inner;
    auto first_mismatch = std::exchange(steps_, {});
    const bool equal = Equal(args[0], args[1], region);
    if (!first_mismatch.empty()) {
      steps_ = std::move(first_mismatch);
    } else if (!equal && wants_paths_) {
      const AccessStep step = AccessStep::Attr(args[3].cast<String>());
      Mismatch(step, step);
    }
    return equal;
  }

  const Hooks& hooks_ = AllHooks();
  const bool skip_tensor_content_;
  const bool wants_paths_;
  std::vector<Frame> stack_;
  Table<Partner> partners_;
  Table<uint64_t> noted_;
  std::vector<Any> kept_;
  uint64_t epoch_ = 1;
  std::vector<std::pair<AccessStep, AccessStep>> steps_;  // innermost first
  Reentry<Comparer, 4, &Comparer::EqualForHook> reentry_;
};

Region StartRegion(bool map_free_vars) {
  // Comparing two maps can call a key's hook, which can start another comparison.
  CheckStack();
  return map_free_vars ? kTVMFFIDefRegionKindRecursive : kTVMFFIDefRegionKindNone;
}

bool AreEqual(Any lhs, Any rhs, bool map_free_vars, bool skip_tensor_content) {
  return Comparer(skip_tensor_content, false)
      .Equal(std::move(lhs), std::move(rhs), StartRegion(map_free_vars));
}

Optional<AccessPathPair> FirstMismatch(Any lhs, Any rhs, bool map_free_vars,
                                       bool skip_tensor_content) {
  Comparer comparer(skip_tensor_content, true);
  if (comparer.Equal(std::move(lhs), std::move(rhs), StartRegion(map_free_vars))) {
    return std::nullopt;
  }
  return comparer.Paths();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.StructuralEqual", AreEqual);
  details::DefBuiltin("ffi.GetFirstStructuralMismatch", FirstMismatch);
}

}  // namespace tvm::ffi::graph
