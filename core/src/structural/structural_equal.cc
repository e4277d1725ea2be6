// Structural equality: two graphs are walked in step on an explicit stack.
//
// Variables and DAG nodes get a partner on the other side once they are found equal. Other shared
// pairs are noted as equal on the way down, so a repeat costs nothing and a cycle ends. Those notes
// hold for one epoch, which ends when a comparison fails (a hook may go on regardless) or when a
// node that has served as a map key gets a partner. At a mismatch the stack is the path to it.
//
// Counting references would take most of the time, so frames borrow their nodes. Only a hook can
// change the graph meanwhile, and before one may run, all frames take references: see HoldStack.
#include <tvm/ffi/reflection/access_path.h>

#include <memory>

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

bool TakesPartner(const Plan& plan) {
  return plan.kind == kTVMFFISEqHashKindDAGNode || plan.kind == kTVMFFISEqHashKindFreeVar;
}

class Comparer {
 public:
  Comparer(bool skip_tensor_content, bool wants_paths)
      : skip_tensor_content_(skip_tensor_content), wants_paths_(wants_paths) {}

  bool Equal(const Any& lhs, const Any& rhs, Region region) {
    const size_t base = stack_.size();
    const OnExit unwind([&] {
      if (stack_.size() > base) ++epoch_;
      while (stack_.size() > base) Pop();
    });
    bool equal = Enter(lhs, rhs, region, 0);
    while (equal && stack_.size() > base) equal = Step();
    if (!equal && wants_paths_) {
      for (size_t depth = stack_.size(); depth-- > base;) RecordStep(depth);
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
    Frame(const Any& left, const Any& right, const Plan* fields, Region region, bool in_region)
        : raw_lhs(Raw(left)),
          raw_rhs(Raw(right)),
          plan(fields),
          inner(region),
          is_in_region(in_region) {}

    const Any& lhs() const { return Borrowed(raw_lhs); }
    const Any& rhs() const { return Borrowed(raw_rhs); }

    TVMFFIAny raw_lhs, raw_rhs;
    const Plan* plan;  // null for a container
    size_t next = 0;   // field or item
    Region inner;
    bool is_in_region;
    bool is_in_child = false;  // a mismatch lies under the child read last, not in this node
  };

  struct Held {
    Any lhs, rhs;
    std::unique_ptr<Children> entries;  // of the left map
  };

  struct Partner {
    Any node;
    bool served_as_key = false;
  };

  void HoldStack() {
    while (held_.size() < stack_.size()) {
      const Frame& frame = stack_[held_.size()];
      held_.push_back({frame.lhs(), frame.rhs(), nullptr});
    }
  }

  TVM_FFI_INLINE void Pop() {
    stack_.pop_back();
    if (held_.size() > stack_.size()) held_.pop_back();
  }

  /// Returns false at a mismatch. Nodes with children get a frame. A node with more than `owners`
  /// references can be met again.
  TVM_FFI_INLINE bool Enter(const Any& lhs, const Any& rhs, Region region, uint64_t owners) {
    if (IsPlain(lhs)) return PlainEqual(lhs, rhs);
    if (lhs.type_index() != rhs.type_index()) return false;
    const bool shared =
        As<Object>(lhs)->use_count() > owners || As<Object>(rhs)->use_count() > owners;
    if (IsContainer(lhs.type_index())) return EnterContainers(lhs, rhs, region, shared);
    return lhs.type_index() == kTVMFFITensor ? TensorsEqual(lhs, rhs, shared)
                                             : EnterObjects(lhs, rhs, region, shared);
  }

  /// For children that were read as copies, which may be all that keeps them alive.
  bool EnterCopies(const Any& lhs, const Any& rhs, Region region) {
    const bool equal = Enter(lhs, rhs, region, 2);
    if (!IsPlain(lhs)) HoldStack();
    return equal;
  }

  bool EnterContainers(const Any& lhs, const Any& rhs, Region region, bool shared) {
    if (!wants_paths_ && ContainerSize(lhs) != ContainerSize(rhs)) return false;
    if (shared && !NoteAsEqual(lhs, rhs)) return true;
    stack_.emplace_back(lhs, rhs, nullptr, region, false);
    if (IsMapping(lhs.type_index())) {
      HoldStack();  // Looking a key up can run its hooks.
      held_.back().entries = std::make_unique<Children>(lhs);
    }
    return true;
  }

  TVM_FFI_INLINE bool EnterObjects(const Any& lhs, const Any& rhs, Region region, bool shared) {
    const Plan& plan = StructuralPlanOf(lhs.type_index());
    const bool is_in_region = region != kTVMFFIDefRegionKindNone;
    if (plan.kind == kTVMFFISEqHashKindUniqueInstance) return lhs.same_as(rhs);
    if (plan.kind == kTVMFFISEqHashKindConstTreeNode && lhs.same_as(rhs)) return true;
    if (TakesPartner(plan)) {
      if (const Any* partner = PartnerOf(lhs, kLeft)) return partner->same_as(rhs);
      if (PartnerOf(rhs, kRight) != nullptr) return false;
    }
    region = details::RegionOfFields(plan.kind, region);
    if (shared && !NoteAsEqual(lhs, rhs)) return true;
    const AnyView hook = hooks_.s_equal[lhs.type_index()];
    stack_.emplace_back(lhs, rhs, &plan, region, is_in_region);
    return hook == nullptr || RunHook(hook);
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
    frame.is_in_child = false;
    if (frame.plan != nullptr) return StepInObject(frame);
    return IsSequence(frame.raw_lhs.type_index) ? StepInSequence(frame) : StepInMapping(frame);
  }

  TVM_FFI_INLINE bool StepInObject(Frame& frame) {
    while (frame.next < frame.plan->fields.size()) {
      const Field& field = frame.plan->fields[frame.next++];
      if (field.info.flags & kTVMFFIFieldFlagBitMaskSEqHashIgnore) continue;
      const Region region = details::NestedRegion(frame.inner, field.region);
      frame.is_in_child = true;
      if (!field.IsInPlace()) {
        return EnterCopies(field.Read(frame.lhs()), field.Read(frame.rhs()), region);
      }
      const TVMFFIAny lhs = field.Peek(frame.lhs());
      const TVMFFIAny rhs = field.Peek(frame.rhs());
      if (!IsPlain(Borrowed(lhs))) return Enter(Borrowed(lhs), Borrowed(rhs), region, 1);
      if (!PlainEqual(Borrowed(lhs), Borrowed(rhs))) return false;
      frame.is_in_child = false;
    }
    if (TakesPartner(*frame.plan) && !MakePartners(frame)) return false;
    Pop();
    return true;
  }

  bool StepInSequence(Frame& frame) {
    const auto* lhs = As<SeqBaseObj>(frame.lhs());
    const auto* rhs = As<SeqBaseObj>(frame.rhs());
    if (frame.next >= lhs->size()) return LeaveContainer(frame);
    const auto index = static_cast<int64_t>(frame.next);
    if (frame.next++ >= rhs->size()) {
      return Mismatch(AccessStep::ArrayItem(index), AccessStep::ArrayItemMissing(index));
    }
    frame.is_in_child = true;
    return Enter(lhs->begin()[index], rhs->begin()[index], frame.inner, 1);
  }

  bool StepInMapping(Frame& frame) {
    Children& entries = *held_.back().entries;
    Any lhs;
    Any rhs;
    if (!entries.Next(&lhs)) return LeaveContainer(frame);
    const Any key = Translate(lhs, kLeft);
    if (!LookUp(frame.rhs(), key, &rhs)) {
      return Mismatch(AccessStep::MapItem(lhs), AccessStep::MapItemMissing(key));
    }
    entries.Next(&lhs);
    frame.is_in_child = true;
    return EnterCopies(lhs, rhs, frame.inner);
  }

  bool LeaveContainer(const Frame& frame) {
    if (ContainerSize(frame.lhs()) != ContainerSize(frame.rhs())) {
      return wants_paths_ && ReportSurplus(frame.lhs(), frame.rhs());
    }
    Pop();
    return true;
  }

  bool MakePartners(const Frame& frame) {
    const bool is_free = frame.plan->kind == kTVMFFISEqHashKindFreeVar && !frame.is_in_region;
    if (is_free && !frame.lhs().same_as(frame.rhs())) return false;
    return Pair(frame.lhs(), kLeft, frame.rhs()) && Pair(frame.rhs(), kRight, frame.lhs());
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

  void RecordStep(size_t depth) {
    const Frame& frame = stack_[depth];
    if (!frame.is_in_child) return;
    if (IsMapping(frame.raw_lhs.type_index)) {
      const Any& key = held_[depth].entries->key();
      Mismatch(AccessStep::MapItem(key), AccessStep::MapItem(Translate(key, kLeft)));
      return;
    }
    const size_t last = frame.next - 1;
    const AccessStep step = frame.plan != nullptr
                                ? AccessStep::Attr(String(frame.plan->fields[last].info.name))
                                : AccessStep::ArrayItem(static_cast<int64_t>(last));
    Mismatch(step, step);
  }

  bool TensorsEqual(const Any& lhs, const Any& rhs, bool shared) {
    if (lhs.same_as(rhs) || noted_.Find(Address(lhs), Address(rhs)) != nullptr) return true;
    const auto& left = CellOf<DLTensor>(lhs);
    const auto& right = CellOf<DLTensor>(rhs);
    if (!HaveSameShapeAndType(left, right)) return false;
    if (!skip_tensor_content_ && !HaveSameBytes(left, right)) return false;
    if (shared) NoteAsEqual(lhs, rhs);
    return true;
  }

  bool RunHook(AnyView hook) {
    HoldStack();
    Frame& frame = stack_.back();
    frame.next = frame.plan->fields.size();
    const AnyView lhs = frame.lhs();
    const AnyView rhs = frame.rhs();
    const bool equal = reentry_.CallHook(this, hook, lhs, rhs).cast<bool>();
    if (equal) steps_.clear();
    return equal;
  }

  Any EqualForHook(const AnyView* args) {
    const Region region = details::NestedRegion(stack_.back().inner, ReadRegion(args[2]));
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
  std::vector<Held> held_;  // for the lowest frames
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
  return map_free_vars ? kTVMFFIDefRegionKindPattern : kTVMFFIDefRegionKindNone;
}

bool AreEqual(const Any& lhs, const Any& rhs, bool map_free_vars, bool skip_tensor_content) {
  return Comparer(skip_tensor_content, false).Equal(lhs, rhs, StartRegion(map_free_vars));
}

Optional<AccessPathPair> FirstMismatch(const Any& lhs, const Any& rhs, bool map_free_vars,
                                       bool skip_tensor_content) {
  Comparer comparer(skip_tensor_content, true);
  if (comparer.Equal(lhs, rhs, StartRegion(map_free_vars))) {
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
