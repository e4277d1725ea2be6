// Writes JSON values. Nested ones wait on an explicit stack.
#include "json/writer.h"

#include <algorithm>
#include <vector>

#include "runtime/builtin.h"
#include "structural/children.h"

namespace tvm::ffi::json {

void Writer::Grow(size_t count) {
  // The string doubles its capacity; its size grows in steps so that unused pages stay untouched.
  constexpr size_t kLargestStep = 64 << 10;
  text_.resize(size_ + count + std::min(size_ + 64, kLargestStep));
}

void Writer::WriteFloat(double value) {
  if (std::isnan(value)) return Put("NaN");
  if (std::isinf(value)) return Put(value < 0 ? "-Infinity" : "Infinity");
  char digits[32];
  const char* last =
      std::to_chars(digits, std::end(digits), value, std::chars_format::general, 17).ptr;
  const std::string_view text(digits, last - digits);
  Put(text);
  const bool looks_whole = text.find_first_of(".e") == std::string_view::npos;
  if (looks_whole && (marks_floats_ || std::abs(value) < 0x1p53)) Put(".0");
}

void Writer::WriteString(std::string_view text) {
  const bool needs_escapes = std::any_of(text.begin(), text.end(), [](unsigned char c) {
    return c < ' ' || c == '"' || c == '\\' || c == '/' || c == 0x7f;
  });
  if (needs_escapes) {
    const String quoted = EscapeStringJSON(String(text.data(), text.size()));
    return Put({quoted.data(), quoted.size()});
  }
  Put("\"");
  Put(text);
  Put("\"");
}

void Writer::WriteScalar(const Any& value) {
  switch (graph::TypeOf(value)) {
    case kTVMFFINone:
      return Put("null");
    case kTVMFFIBool:
      return Put(graph::Raw(value).v_int64 != 0 ? "true" : "false");
    case kTVMFFIInt:
      return WriteInt(graph::Raw(value).v_int64);
    case kTVMFFIFloat:
      return WriteFloat(graph::Raw(value).v_float64);
    case kTVMFFIStr:
      return WriteString(graph::TextOf(value));
    default:
      TVM_FFI_THROW(ValueError) << "Unsupported type: JSON has no form for `"
                                << TypeIndexToTypeKey(graph::TypeOf(value)) << "`";
  }
}

void Writer::BreakLine(int64_t indent, size_t depth) {
  if (indent > 0) Put("\n" + std::string(static_cast<size_t>(indent) * depth, ' '));
}

void Writer::WriteValue(const Any& value, int64_t indent) {
  if (!graph::IsContainer(value.type_index())) return WriteScalar(value);
  struct Frame {
    graph::Children children;
    bool is_object;
  };
  std::vector<Frame> stack;
  const auto open = [&](Any container) {
    if (graph::ClosesCycle(stack, container)) {
      TVM_FFI_THROW(ValueError) << "Cycle detected: a `" << container.GetTypeKey()
                                << "` contains itself";
    }
    const bool is_object = graph::IsMapping(container.type_index());
    Put(is_object ? "{" : "[");
    stack.push_back({graph::Children(std::move(container)), is_object});
  };
  open(value);
  while (!stack.empty()) {
    auto& [children, is_object] = stack.back();
    Any item;
    if (!children.Next(&item)) {
      BreakLine(indent, stack.size() - 1);
      Put(is_object ? "}" : "]");
      stack.pop_back();
      continue;
    }
    if (children.position() != 0) Put(",");
    BreakLine(indent, stack.size());
    if (is_object) {
      if (graph::TypeOf(item) != kTVMFFIStr) {
        TVM_FFI_THROW(ValueError) << "A JSON key must be a string, not `" << item.GetTypeKey()
                                  << "`";
      }
      WriteString(graph::TextOf(item));
      Put(indent > 0 ? ": " : ":");
      children.Next(&item);
    }
    if (graph::IsContainer(item.type_index())) {
      open(std::move(item));
    } else {
      WriteScalar(item);
    }
  }
}

std::string WriteText(const Any& value, int64_t indent, bool marks_floats) {
  Writer writer(marks_floats);
  writer.WriteValue(value, indent);
  return writer.Take();
}

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.json.Stringify", [](const Any& value, Optional<int> indent) {
    return String(WriteText(value, indent.value_or(0), false));
  });
}

}  // namespace tvm::ffi::json
