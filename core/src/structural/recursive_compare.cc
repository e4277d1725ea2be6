// `==` and `<` of containers and dataclasses: a lexicographic comparison on an explicit stack.
//
// The first difference decides, so every pair that is passed is equal. A shared pair is noted as
// such on the way down, which makes a repeat free and ends a cycle. A difference voids the notes,
// since a hook may go on regardless.
#include <tvm/ffi/big_int.h>

#include <algorithm>
#include <tuple>

#include "runtime/builtin.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"
#include "structural/tensor_content.h"

namespace tvm::ffi::graph {
namespace {

enum class Mode : uint8_t {
  kEquality,
  kOrder,
  kOrderInMap,  // an order is asked for, but these values can only be equal or not
};

template <typename T>
int Sign(const T& lhs, const T& rhs) {
  return lhs < rhs ? -1 : rhs < lhs ? 1 : 0;
}

/// The result for two values that differ and have no order.
int Unordered(Mode mode, const std::string& what) {
  if (mode == Mode::kEquality) return 1;
  TVM_FFI_THROW(TypeError) << "Cannot order " << (mode == Mode::kOrder ? what : "unequal maps");
}

int UnorderedPair(Mode mode, const Any& lhs, const Any& rhs) {
  if (mode == Mode::kEquality) return 1;
  return Unordered(mode, "`" + TypeIndexToTypeKey(TypeOf(lhs)) + "` and `" +
                             TypeIndexToTypeKey(TypeOf(rhs)) + "`");
}

int CompareShapes(const TVMFFIShapeCell& lhs, const TVMFFIShapeCell& rhs) {
  const size_t common = std::min(lhs.size, rhs.size);
  const auto [left, right] = std::mismatch(lhs.data, lhs.data + common, rhs.data);
  return left != lhs.data + common ? Sign(*left, *right) : Sign(lhs.size, rhs.size);
}

/// Both are plain and of one type.
int ComparePlain(const Any& lhs, const Any& rhs, Mode mode) {
  const TVMFFIAny& a = Raw(lhs);
  const TVMFFIAny& b = Raw(rhs);
  switch (TypeOf(lhs)) {
    case kTVMFFIInt:
    case kTVMFFIBool:
      return Sign(a.v_int64, b.v_int64);
    case kTVMFFIFloat:
      if (!std::isunordered(a.v_float64, b.v_float64)) return Sign(a.v_float64, b.v_float64);
      return mode != Mode::kOrder && Payload(lhs) == Payload(rhs) ? 0 : Unordered(mode, "NaN");
    case kTVMFFIStr:
    case kTVMFFIBytes:
      return Sign(TextOf(lhs).compare(TextOf(rhs)), 0);
    case kTVMFFIDataType:
      return Sign(std::tie(a.v_dtype.code, a.v_dtype.bits, a.v_dtype.lanes),
                  std::tie(b.v_dtype.code, b.v_dtype.bits, b.v_dtype.lanes));
    case kTVMFFIDevice:
      return Sign(std::tie(a.v_device.device_type, a.v_device.device_id),
                  std::tie(b.v_device.device_type, b.v_device.device_id));
    case kTVMFFIShape:
      return CompareShapes(CellOf<TVMFFIShapeCell>(lhs), CellOf<TVMFFIShapeCell>(rhs));
    default:
      return lhs.same_as(rhs) ? 0 : UnorderedPair(mode, lhs, rhs);
  }
}

/// Memory on another device cannot be read, so there only two views of it are equal.
bool TensorsEqual(const DLTensor& lhs, const DLTensor& rhs) {
  if (!HaveSameShapeAndType(lhs, rhs)) return false;
  if (IsOnCPU(lhs) && IsOnCPU(rhs)) return HaveSameBytes(lhs, rhs);
  return Any(lhs.device).same_as(Any(rhs.device)) && lhs.data == rhs.data &&
         lhs.byte_offset == rhs.byte_offset &&
         std::equal(lhs.strides, lhs.strides + lhs.ndim, rhs.strides);
}

class FieldComparer {
 public:
  /// Negative, zero or positive.
  int Compare(Any lhs, Any rhs, Mode mode) {
    const size_t base = stack_.size();
    const OnExit unwind([&] {
      if (stack_.size() > base) ++epoch_;
      while (stack_.size() > base) stack_.pop_back();
    });
    int order = Enter(std::move(lhs), std::move(rhs), mode, true);
    while (order == 0 && stack_.size() > base) {
      mode = stack_.back().mode;
      order = Step();
    }
    return order != 0 && mode == Mode::kOrderInMap ? Unordered(mode, {}) : order;
  }

 private:
  struct Frame {
    Children children;  // of the left node
    Any rhs;
    Mode mode;
  };

  int Enter(Any lhs, Any rhs, Mode mode, bool shared) {
    const int32_t type = TypeOf(lhs);
    if (type == kTVMFFIBigInt || rhs.type_index() == kTVMFFIBigInt) {
      const auto [left, right] = std::pair(lhs.as<BigInt>(), rhs.as<BigInt>());
      if (left.has_value() && right.has_value()) return Sign(*left, *right);
    }
    if (type != TypeOf(rhs)) {
      if (lhs == nullptr || rhs == nullptr) return lhs == nullptr ? -1 : 1;
      return UnorderedPair(mode, lhs, rhs);
    }
    if (IsPlain(lhs)) return ComparePlain(lhs, rhs, mode);
    if (Identity(lhs) == Identity(rhs)) return 0;
    if (IsMapping(type) && mode == Mode::kOrder) mode = Mode::kOrderInMap;
    if (IsContainer(type) && mode != Mode::kOrder && ContainerSize(lhs) != ContainerSize(rhs)) {
      return Unordered(mode, {});
    }
    if (shared || IsShared(lhs) || IsShared(rhs)) {
      uint64_t& noted = noted_.At(Address(lhs), Address(rhs) | static_cast<uint64_t>(mode));
      if (std::exchange(noted, epoch_) == epoch_) return 0;
      kept_.push_back(lhs);
      kept_.push_back(rhs);
    }
    stack_.push_back(
        {Children(std::move(lhs), kTVMFFIFieldFlagBitMaskCompareOff), std::move(rhs), mode});
    return IsContainer(type) ? 0 : CompareWithoutFields(type, mode);
  }

  /// Decides the top frame if it is not its fields that count.
  int CompareWithoutFields(int32_t type, Mode mode) {
    Frame& frame = stack_.back();
    const AnyView eq = hooks_.eq[type];
    const AnyView compare = hooks_.compare[type];
    const bool is_opaque = frame.children.plan()->is_opaque;
    const bool uses_eq =
        eq != nullptr && (mode != Mode::kOrder || (is_opaque && compare == nullptr));
    if (!uses_eq && compare == nullptr && !is_opaque) return 0;
    frame.children.SkipFields();
    const Any lhs = frame.children.node();
    const Any rhs = frame.rhs;
    bool equal = false;
    if (uses_eq) {
      equal = eq_reentry_.CallHook(this, eq, lhs, rhs).cast<bool>();
    } else if (compare != nullptr) {
      return Sign(order_reentry_.CallHook(this, compare, lhs, rhs).cast<int64_t>(), int64_t{0});
    } else if (type == kTVMFFITensor) {
      equal = TensorsEqual(CellOf<DLTensor>(lhs), CellOf<DLTensor>(rhs));
    }
    return equal ? 0 : UnorderedPair(mode, lhs, rhs);
  }

  int Step() {
    Frame& frame = stack_.back();
    Any lhs;
    Any rhs;
    if (!frame.children.Next(&lhs)) {
      const bool is_container = frame.children.plan() == nullptr;
      if (is_container && ContainerSize(frame.children.node()) < ContainerSize(frame.rhs))
        return -1;
      stack_.pop_back();
      return 0;
    }
    if (const Field* field = frame.children.field()) {
      rhs = field->Read(frame.rhs);
    } else if (IsSequence(frame.rhs.type_index())) {
      if (frame.children.position() >= ContainerSize(frame.rhs)) return 1;
      rhs = As<SeqBaseObj>(frame.rhs)->begin()[frame.children.position()];
    } else {
      if (!LookUp(frame.rhs, lhs, &rhs)) return 1;
      frame.children.Next(&lhs);
    }
    return Enter(std::move(lhs), std::move(rhs), frame.mode, false);
  }

  Any EqualForHook(const AnyView* args) { return Compare(args[0], args[1], Mode::kEquality) == 0; }

  Any OrderForHook(const AnyView* args) {
    const bool wants_order = stack_.back().mode == Mode::kOrder;
    return Compare(args[0], args[1], wants_order ? Mode::kOrder : Mode::kEquality);
  }

  const Hooks& hooks_ = AllHooks();
  std::vector<Frame> stack_;
  Table<uint64_t> noted_;
  std::vector<Any> kept_;
  uint64_t epoch_ = 1;
  Reentry<FieldComparer, 2, &FieldComparer::EqualForHook> eq_reentry_;
  Reentry<FieldComparer, 2, &FieldComparer::OrderForHook> order_reentry_;
};

void DefComparison(const char* name, Mode mode, bool (*accepts)(int order)) {
  details::DefBuiltin(name, [mode, accepts](Any lhs, Any rhs) {
    CheckStack();
    return accepts(FieldComparer().Compare(std::move(lhs), std::move(rhs), mode));
  });
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  DefComparison("ffi.RecursiveEq", Mode::kEquality, [](int order) { return order == 0; });
  DefComparison("ffi.RecursiveLt", Mode::kOrder, [](int order) { return order < 0; });
  DefComparison("ffi.RecursiveLe", Mode::kOrder, [](int order) { return order <= 0; });
  DefComparison("ffi.RecursiveGt", Mode::kOrder, [](int order) { return order > 0; });
  DefComparison("ffi.RecursiveGe", Mode::kOrder, [](int order) { return order >= 0; });
}

}  // namespace tvm::ffi::graph
