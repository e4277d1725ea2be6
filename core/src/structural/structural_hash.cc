// The structural hash: a depth-first fold on an explicit stack. Its values are part of the ABI.
//
// A shared node is hashed once. That is exact for objects, whose hash is fixed at first sight. A
// container is defined to be hashed anew each time, and can come out differently in one case: it
// left out a map key that had no hash yet, and the key has one now. That starts a new epoch, and
// the hashes of containers hold only in the epoch they were made in.
#include <algorithm>

#include "runtime/builtin.h"
#include "structural/big_int.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"
#include "structural/tensor_content.h"

namespace tvm::ffi::graph {
namespace {

/// Marks a payload that is a finished hash.
constexpr int32_t kFinishedHash = kTVMFFIAny;

TVM_FFI_INLINE uint64_t HashPlain(const Any& value) {
  const int32_t type = TypeOf(value);
  if (type < kTVMFFIStaticObjectBegin) {
    return type == kFinishedHash ? Payload(value) : Combine(type, Payload(value));
  }
  if (type == kTVMFFIShape) {
    const auto& shape = CellOf<TVMFFIShapeCell>(value);
    return CombineExtents(PlanOf(type).type->type_key_hash, shape.data, shape.size);
  }
  const std::string_view text = ContentOf(value);
  if (type == kTVMFFIBytes && text.size() < sizeof(uint64_t)) {
    return Combine(kTVMFFISmallBytes, SmallPayload(text));
  }
  return Combine(type, HashText(text));
}

class Hasher {
 public:
  explicit Hasher(bool skip_tensor_content) : skip_tensor_content_(skip_tensor_content) {}

  uint64_t Hash(Any root, Region region) {
    if (IsPlain(root)) return HashPlain(root);
    const size_t base = stack_.size();
    const OnExit unwind([&] { Abandon(base); });
    if (const uint64_t* known = Enter(std::move(root), region, true)) return *known;
    for (;;) {
      Frame& frame = stack_.back();
      Any child;
      uint64_t hash = 0;
      if (!frame.children.Next(&child)) {
        hash = Leave();
        if (stack_.size() == base) return hash;
      } else if (IsPlain(child)) {
        hash = HashPlain(child);
      } else {
        const bool shared = IsShared(child);
        const auto* known =
            Enter(std::move(child), frame.children.RegionWithin(frame.inner), shared);
        if (known == nullptr) continue;
        hash = *known;
      }
      stack_.back().hash = Combine(stack_.back().hash, hash);
    }
  }

 private:
  struct Memo {
    enum State : uint8_t { kUnseen, kOpen, kDone };
    uint64_t hash;
    uint32_t epoch;
    State state;
    bool was_left_out;
  };

  struct Frame {
    Children children;
    uint64_t hash;
    uint32_t epoch;
    Region inner;  // of the children
    bool is_in_region;
    bool is_tracked;
  };

  /// Returns the hash if it is known, or else pushes a frame.
  const uint64_t* Enter(Any node, Region region, bool shared) {
    const int32_t type = node.type_index();
    const bool is_container = IsContainer(type);
    const Plan& plan =
        is_container || type == kTVMFFITensor ? PlanOf(type) : StructuralPlanOf(type);
    const bool is_variable = plan.kind == kTVMFFISEqHashKindFreeVar;
    const bool tracked =
        shared || is_variable || plan.kind == kTVMFFISEqHashKindDAGNode || any_key_left_out_;
    if (tracked) {
      Memo& memo = memo_.At(Address(node));
      if (memo.state == Memo::kDone && (!is_container || memo.epoch == epoch_)) return &memo.hash;
      if (memo.state == Memo::kOpen) {
        TVM_FFI_THROW(RecursionError) << "Cannot hash a `" << plan.key << "` that contains itself";
      }
      memo.state = Memo::kOpen;
    }
    const bool is_in_region = region != kTVMFFIDefRegionKindNone;
    region = details::RegionOfFields(plan.kind, region);
    uint64_t hash = plan.type->type_key_hash;
    if (is_container) hash = Combine(hash, ContainerSize(node));
    stack_.push_back({ChildrenOf(std::move(node)), hash, epoch_, region, is_in_region, tracked});
    if (type == kTVMFFITensor) {
      HashTensor(&stack_.back());
    } else if (const AnyView hook = hooks_.s_hash[type]; hook != nullptr && !is_container) {
      RunHook(hook);
    }
    return nullptr;
  }

  uint64_t Leave() {
    Frame& frame = stack_.back();
    uint64_t hash = frame.hash;
    const Plan* plan = frame.children.plan();
    if (plan != nullptr && plan->kind == kTVMFFISEqHashKindDAGNode) {
      hash = Combine(hash, dag_nodes_++);
    } else if (plan != nullptr && plan->kind == kTVMFFISEqHashKindFreeVar) {
      hash = frame.is_in_region ? Combine(hash, variables_++) : Address(frame.children.node());
    }
    if (frame.is_tracked || any_key_left_out_) {
      Memo& memo = memo_.At(Address(frame.children.node()));
      if (memo.was_left_out) ++epoch_;
      memo = {hash, frame.epoch, Memo::kDone, false};
      kept_.push_back(frame.children.TakeNode());
    }
    stack_.pop_back();
    return hash;
  }

  /// A hook can catch an error and go on, so the nodes that the error passed are closed again.
  void Abandon(size_t base) {
    for (; stack_.size() > base; stack_.pop_back()) {
      if (Memo* memo = memo_.Find(Address(stack_.back().children.node()))) {
        memo->state = Memo::kUnseen;
      }
    }
  }

  TVM_FFI_INLINE Children ChildrenOf(Any node) {
    if (!IsMapping(node.type_index())) {
      return Children(std::move(node), kTVMFFIFieldFlagBitMaskSEqHashIgnore);
    }
    const Any entries = SortedEntries(node);
    return {std::move(node), entries};
  }

  /// Each key's hash and then its value, in an order that insertion has no say in.
  Any SortedEntries(const Any& mapping) {
    std::vector<std::pair<uint64_t, const Any*>> entries;
    entries.reserve(ContainerSize(mapping));
    for (const auto& [key, value] : *As<MapBaseObj>(mapping)) {
      if (const auto hash = KeyHash(key)) entries.emplace_back(*hash, &value);
    }
    std::sort(entries.begin(), entries.end());
    ObjectPtr<ArrayObj> items = ArrayObj::Empty(2 * static_cast<int64_t>(entries.size()));
    for (size_t first = 0, last = 0; first < entries.size(); first = last) {
      while (last < entries.size() && entries[last].first == entries[first].first) ++last;
      items->AppendReserved(Scalar(kFinishedHash, entries[first].first));
      if (last - first == 1) items->AppendReserved(*entries[first].second);
    }
    return ObjectRef(std::move(items));
  }

  std::optional<uint64_t> KeyHash(const Any& key) {
    if (!IsObject(key) || IsByContent(key.type_index())) return HashPlain(key);
    if (key.type_index() < kTVMFFIDynObjectBegin) return std::nullopt;
    Memo& memo = memo_.At(Address(key));
    if (memo.state == Memo::kDone) return memo.hash;
    memo.was_left_out = any_key_left_out_ = true;
    return std::nullopt;
  }

  void HashTensor(Frame* frame) const {
    const auto& tensor = CellOf<DLTensor>(frame->children.node());
    frame->hash = CombineShapeAndType(frame->hash, tensor);
    if (skip_tensor_content_) return;
    std::string scratch;
    frame->hash = Combine(frame->hash, HashText(TensorBytes(tensor, &scratch)));
  }

  void RunHook(AnyView hook) {
    Frame& frame = stack_.back();
    frame.children.SkipFields();
    const AnyView node = frame.children.node();
    const Any hash = reentry_.CallHook(this, hook, node, static_cast<int64_t>(frame.hash));
    stack_.back().hash = HashFromHook(hash);
  }

  Any HashForHook(const AnyView* args) {
    const uint64_t seed = HashFromHook(args[1]);
    const Region region = details::NestedRegion(stack_.back().inner, ReadRegion(args[2]));
    return static_cast<int64_t>(Combine(seed, Hash(args[0], region)));
  }

  const Hooks& hooks_ = AllHooks();
  const bool skip_tensor_content_;
  std::vector<Frame> stack_;
  Table<Memo> memo_;
  std::vector<Any> kept_;
  uint64_t dag_nodes_ = 0;
  uint64_t variables_ = 0;
  uint32_t epoch_ = 0;
  bool any_key_left_out_ = false;
  Reentry<Hasher, 3, &Hasher::HashForHook> reentry_;
};

int64_t StructuralHashOf(Any value, bool map_free_vars, bool skip_tensor_content) {
  const Region region = map_free_vars ? kTVMFFIDefRegionKindPattern : kTVMFFIDefRegionKindNone;
  return static_cast<int64_t>(Hasher(skip_tensor_content).Hash(std::move(value), region));
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() { details::DefBuiltin("ffi.StructuralHash", StructuralHashOf); }

}  // namespace tvm::ffi::graph
