// Prints any value as Python would, on an explicit stack. A node inside itself prints as `...`.
//
// A shared node prints in full each time, which for stacked sharing would take exponential time.
// So repeats have an allowance that grows with the text printed for the first time; once it is
// spent, a repeat shows only its outline, such as `ir.Add(...)`.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/details/big_words.h>
#include <tvm/ffi/enum.h>

#include <charconv>

#include "runtime/builtin.h"
#include "runtime/platform.h"
#include "structural/children.h"
#include "structural/reentry.h"
#include "structural/table.h"

namespace tvm::ffi::graph {
namespace {

/// The shortest text that reads back the same, in the notation that Python would pick.
std::string FloatText(double value) {
  if (std::isnan(value)) return "nan";
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  char digits[48];
  std::string text(digits, std::to_chars(digits, std::end(digits), value, format).ptr);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string BytesText(std::string_view bytes) {
  std::string text = "b\"";
  for (const unsigned char byte : bytes) {
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
      text += static_cast<char>(byte);
    } else {
      text += {'\\', 'x', details::kHexDigits[byte / 16], details::kHexDigits[byte % 16]};
    }
  }
  return text + '"';
}

std::string ExtentsText(const int64_t* extents, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + std::to_string(extents[i]);
  return text;
}

std::string PlainText(const Any& value) {
  switch (TypeOf(value)) {
    case kTVMFFIBool:
      return value.cast<bool>() ? "True" : "False";
    case kTVMFFIInt:
      return std::to_string(Raw(value).v_int64);
    case kTVMFFIBigInt:
      return details::big::ToDecimal(details::big::Signed(value));
    case kTVMFFIFloat:
      return FloatText(Raw(value).v_float64);
    case kTVMFFIDataType:
      return DLDataTypeToString(Raw(value).v_dtype);
    case kTVMFFIDevice:
      return details::DeviceText(Raw(value).v_device);
    case kTVMFFIStr:
      return EscapedStringPy(value.cast<String>());
    case kTVMFFIBytes:
      return BytesText(TextOf(value));
    case kTVMFFIShape: {
      const auto& shape = CellOf<TVMFFIShapeCell>(value);
      return "Shape(" + ExtentsText(shape.data, shape.size) + ")";
    }
    default:
      return value.GetTypeKey();
  }
}

/// The text of an object that does not show its fields, or else nothing.
std::string LeafText(const Any& node, const Plan& plan) {
  if (node.type_index() == kTVMFFITensor) {
    const auto& tensor = CellOf<DLTensor>(node);
    return std::string(DLDataTypeToString(tensor.dtype)) + "[" +
           ExtentsText(tensor.shape, tensor.ndim) + "]@" + details::DeviceText(tensor.device);
  }
  if (node.type_index() == kTVMFFIObject) {
    if (node.same_as(Function::GetGlobalRequired("ffi.GetInvalidObject")())) return "<MISSING>";
    if (node.same_as(Function::GetGlobalRequired("ffi.GetKwargsObject")())) return "<KWARGS>";
  }
  if (!plan.is_enum) return {};
  return std::string(plan.key) + "." + std::string(As<EnumObj>(node)->_str_index);
}

std::string_view BracketsOf(int32_t type) {
  return type == kTVMFFIList ? "[]" : IsMapping(type) ? "{}" : "()";
}

class Printer {
 public:
  std::string Print(Any root) {
    const size_t base = stack_.size();
    std::string outer = std::exchange(text_, {});
    const OnExit unwind([&] {
      while (stack_.size() > base) Pop();
      text_ = std::move(outer);
    });
    Enter(std::move(root), true);
    while (stack_.size() > base) {
      Any child;
      if (stack_.back().children.Next(&child)) {
        Separate(&stack_.back());
        Enter(std::move(child), false);
      } else {
        Close(stack_.back());
        Pop();
      }
    }
    return std::move(text_);
  }

 private:
  enum class State : uint8_t { kUnseen, kOpen, kPrinted };

  struct Frame {
    Children children;
    size_t printed;  // of its children
    bool is_tracked;
    bool is_repeat;
  };

  void Add(std::string_view text) {
    text_ += text;
    const auto size = static_cast<int64_t>(text.size());
    allowance_ += open_repeats_ == 0 ? kRepeatsPerFreshByte * size : -size;
  }

  void AddAddress(const Any& node) {
    if (!shows_addresses_) return;
    char digits[16];
    Add("@0x" +
        std::string(digits, std::to_chars(digits, std::end(digits), Address(node), 16).ptr));
  }

  void Enter(Any node, bool shared) {
    if (IsPlain(node)) return Add(PlainText(node));
    const int32_t type = node.type_index();
    const Plan& plan = PlanOf(type);
    const AnyView hook = IsContainer(type) ? AnyView() : hooks_.repr[type];
    if (const std::string leaf = hook == nullptr ? LeafText(node, plan) : ""; !leaf.empty()) {
      Add(leaf);
      return AddAddress(node);
    }
    shared = shared || IsShared(node);
    State before = State::kUnseen;
    if (shared) {
      State& state = states_.At(Address(node));
      before = state;
      if (state == State::kOpen || (state == State::kPrinted && allowance_ < 0)) {
        Add(state == State::kOpen ? "..." : Outline(plan));
        return AddAddress(node);
      }
      if (state == State::kUnseen) kept_.push_back(node);
      state = State::kOpen;
    }
    const AnyView self = node;
    const bool is_repeat = before == State::kPrinted;
    stack_.push_back(
        {Children(std::move(node), kTVMFFIFieldFlagBitMaskReprOff), 0, shared, is_repeat});
    open_repeats_ += is_repeat ? 1 : 0;
    if (hook != nullptr) {
      RunHook(hook, self);
    } else if (IsContainer(type)) {
      Add(BracketsOf(type).substr(0, 1));
    } else {
      Add(plan.key);
      AddAddress(stack_.back().children.node());
    }
  }

  static std::string Outline(const Plan& plan) {
    const int32_t type = plan.type->type_index;
    const std::string_view brackets = BracketsOf(type);
    return std::string(IsContainer(type) ? "" : plan.key) + brackets[0] + "..." + brackets[1];
  }

  void Separate(Frame* frame) {
    const size_t printed = frame->printed++;
    if (const Field* field = frame->children.field()) {
      Add(printed == 0 ? "(" : ", ");
      Add(field->name);
      Add("=");
    } else if (printed != 0) {
      Add(IsMapping(frame->children.node().type_index()) && printed % 2 == 1 ? ": " : ", ");
    }
  }

  void Close(const Frame& frame) {
    const int32_t type = frame.children.node().type_index();
    if (type == kTVMFFIArray && frame.printed == 1) Add(",");
    if (IsContainer(type) || frame.printed != 0) Add(BracketsOf(type).substr(1));
    if (IsContainer(type)) AddAddress(frame.children.node());
  }

  void Pop() {
    const Frame& frame = stack_.back();
    if (frame.is_tracked) *states_.Find(Address(frame.children.node())) = State::kPrinted;
    open_repeats_ -= frame.is_repeat ? 1 : 0;
    stack_.pop_back();
  }

  void RunHook(AnyView hook, AnyView self) {
    stack_.back().children.SkipFields();
    const auto text = reentry_.CallHook(this, hook, self).cast<String>();
    // Most of this text was counted when the children were printed, so only the call is.
    text_.append(text.data(), text.size());
    allowance_ += open_repeats_ == 0 ? kRepeatsPerFreshByte * kHookBytes : -kHookBytes;
  }

  Any PrintForHook(const AnyView* args) { return String(Print(args[0])); }

  static constexpr int64_t kRepeatsPerFreshByte = 32;
  static constexpr int64_t kHookBytes = 16;

  const Hooks& hooks_ = AllHooks();
  const bool shows_addresses_ = tether::platform::EnvironmentFlag("TVM_FFI_REPR_WITH_ADDR");
  std::string text_;
  std::vector<Frame> stack_;
  Table<State> states_;
  std::vector<Any> kept_;
  int64_t allowance_ = 64 << 10;
  size_t open_repeats_ = 0;
  Reentry<Printer, 1, &Printer::PrintForHook> reentry_;
};

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.ReprPrint",
                      [](Any value) { return String(Printer().Print(std::move(value))); });
}

}  // namespace tvm::ffi::graph
