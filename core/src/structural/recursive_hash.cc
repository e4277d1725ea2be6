// The hash that goes with `==` on containers and dataclasses. It holds within one process only.
//
// Two cyclic values are equal when they unfold alike, wherever their cycles close. So a child from
// which a cycle can be reached counts as one constant, and the rest counts in full.
#include "runtime/builtin.h"
#include "structural/big_int.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"
#include "structural/tensor_content.h"

namespace tvm::ffi::graph {
namespace {

uint64_t Mix(uint64_t hash, uint64_t next) {
  hash = (hash ^ next) * 0x9e3779b97f4a7c15 + 1;
  return hash ^ (hash >> 29);
}

uint64_t HashScalar(const Any& value) {
  const int32_t type = TypeOf(value);
  uint64_t payload = Payload(value);
  if (IsByContent(type)) {
    payload = std::hash<std::string_view>()(ContentOf(value));
  } else if (type == kTVMFFIShape) {
    const auto& shape = CellOf<TVMFFIShapeCell>(value);
    payload = CombineExtents(0, shape.data, shape.size);
  } else if (type == kTVMFFIFloat && Raw(value).v_float64 == 0) {
    payload = 0;
  }
  return Mix(Mix(0, type), payload);
}

class FieldHasher {
 public:
  struct Result {
    uint64_t hash;
    bool is_endless;
  };

  Result Hash(Any root) {
    const size_t base = stack_.size();
    const OnExit unwind([&] {
      for (; stack_.size() > base; stack_.pop_back()) {
        if (Memo* memo = memo_.Find(Address(stack_.back().children.node()))) memo->is_known = false;
      }
    });
    std::optional<Result> result = Enter(std::move(root), true);
    while (stack_.size() > base) {
      if (result) Fold(*result);
      Any child;
      result = NextChild(&child) ? Enter(std::move(child), false) : Leave();
    }
    return *result;  // NOLINT(bugprone-unchecked-optional-access): no frame is left to wait for
  }

 private:
  static constexpr uint64_t kEndless = 0x5bd1e995;

  struct Memo {
    Result result;
    bool is_known;
  };

  struct Frame {
    Children children;
    Result result;
    uint64_t key_hash;
    bool is_tracked;
  };

  bool NextChild(Any* child) {
    Frame& frame = stack_.back();
    if (!frame.children.Next(child)) return false;
    if (!IsMapping(frame.children.node().type_index())) return true;
    // Keys match by identity or by a hook of their own, so their fields say nothing.
    frame.key_hash = AnyHash()(*child);
    return frame.children.Next(child);
  }

  std::optional<Result> Enter(Any node, bool shared) {
    if (IsPlain(node)) return Result{HashScalar(node), false};
    shared = shared || IsShared(node);
    if (shared) {
      Memo& memo = memo_.At(Address(node));
      if (memo.is_known) return memo.result;
      // Whatever meets this node before it is finished lies on a cycle.
      memo = {{kEndless, true}, true};
    }
    const int32_t type = node.type_index();
    const AnyView self = node;
    constexpr int64_t kSkip = kTVMFFIFieldFlagBitMaskHashOff | kTVMFFIFieldFlagBitMaskCompareOff;
    stack_.push_back({Children(std::move(node), kSkip), {Mix(0, type), false}, 0, shared});
    if (!IsContainer(type)) HashWithoutFields(self);
    return std::nullopt;
  }

  /// Finishes the top frame if its fields are not what makes it equal to another object.
  void HashWithoutFields(AnyView self) {
    Frame& frame = stack_.back();
    const int32_t type = self.type_index();
    uint64_t hash = 0;
    if (const AnyView hook = hooks_.hash[type]; hook != nullptr) {
      hash = HashFromHook(reentry_.CallHook(this, hook, self));
    } else if (hooks_.eq[type] != nullptr || hooks_.compare[type] != nullptr) {
      // Only the type is sure to be the same in two objects that such a hook finds equal.
    } else if (type == kTVMFFITensor) {
      hash = CombineShapeAndType(0, CellOf<DLTensor>(frame.children.node()));
    } else if (frame.children.plan()->is_opaque) {
      hash = Identity(frame.children.node());
    } else {
      return;
    }
    stack_.back().children.SkipFields();
    Fold({hash, false});
  }

  void Fold(Result child) {
    Frame& frame = stack_.back();
    frame.result.is_endless |= child.is_endless;
    const uint64_t hash = child.is_endless ? kEndless : child.hash;
    if (!IsMapping(frame.children.node().type_index())) {
      frame.result.hash = Mix(frame.result.hash, hash);
    } else {
      // A sum, as the order of the entries does not count.
      frame.result.hash += Mix(Mix(0, frame.key_hash), hash);
    }
  }

  Result Leave() {
    Frame& frame = stack_.back();
    const Result result = frame.result;
    if (frame.is_tracked) {
      memo_.At(Address(frame.children.node())).result = result;
      kept_.push_back(frame.children.TakeNode());
    }
    stack_.pop_back();
    return result;
  }

  Any HashForHook(const AnyView* args) {
    const Result child = Hash(args[0]);
    stack_.back().result.is_endless |= child.is_endless;
    return static_cast<int64_t>(child.is_endless ? kEndless : child.hash);
  }

  const Hooks& hooks_ = AllHooks();
  std::vector<Frame> stack_;
  Table<Memo> memo_;
  std::vector<Any> kept_;
  Reentry<FieldHasher, 1, &FieldHasher::HashForHook> reentry_;
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.RecursiveHash", [](Any value) {
    CheckStack();
    return static_cast<int64_t>(FieldHasher().Hash(std::move(value)).hash);
  });
}

}  // namespace tvm::ffi::graph
