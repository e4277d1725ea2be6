// Writes a stored graph in one depth-first pass on an explicit stack. A node's text goes out when
// the node is left, by which time the numbers of its children wait on a second stack. Equal plain
// values share a node, and so do objects that their `__any_equal__` hook finds equal.
#include <tvm/ffi/enum.h>
#include <tvm/ffi/extra/base64.h>

#include <set>
#include <unordered_map>

#include "json/reader.h"
#include "json/writer.h"
#include "runtime/builtin.h"
#include "structural/big_int.h"
#include "structural/children.h"
#include "structural/graph_part.h"
#include "structural/reentry.h"

namespace tvm::ffi::graph {
namespace {

class GraphWriter {
 public:
  explicit GraphWriter(bool marks_floats, Part* part = nullptr) : out_(marks_floats), part_(part) {}

  std::string Write(const Any& root, const Any& metadata) {
    const int64_t root_number = WriteNodes(root);
    out_.Put("]");
    if (metadata != nullptr) {
      out_.Put(R"(,"metadata":)");
      out_.WriteValue(metadata);
    }
    out_.Put("}");
    std::string text = out_.Take();
    return std::move(
        text.insert(0, R"({"root_index":)" + std::to_string(root_number) + R"(,"nodes":[)"));
  }

  // What the text of a part refers to.
  Array<Any> externals;
  Array<String> external_places;
  std::set<int32_t> types;

 private:
  // A table holds a node's number plus one, so that zero means unseen.
  static constexpr int64_t kOpen = -1;

  struct Frame {
    Children children;
    size_t first_number;  // of its children in `numbers_`
    bool is_tracked;
  };

  int64_t WriteNodes(const Any& root) {
    Enter(root);
    while (!stack_.empty()) {
      Children& children = stack_.back().children;
      Any child;
      if (!children.Next(&child)) {
        Leave();
      } else if (children.field() == nullptr || !children.field()->is_literal) {
        Enter(std::move(child));
      }
    }
    return numbers_.back();
  }

  /// Pushes the value's number, or else a frame that will.
  TVM_FFI_INLINE void Enter(Any value) {
    if (IsObject(value) && !IsByContent(value.type_index())) return EnterObject(std::move(value));
    int64_t& entry = PlainEntry(value);
    if (entry == 0) entry = WritePlain(value) + 1;
    numbers_.push_back(entry - 1);
  }

  int64_t& PlainEntry(const Any& value) {
    // The top bit keeps these keys apart from addresses.
    const uint64_t tag = uint64_t{1} << 63 | static_cast<uint64_t>(TypeOf(value));
    if (!IsByContent(TypeOf(value))) return entries_.At(tag, Raw(value).v_uint64);
    const std::string_view text = ContentOf(value);
    if (text.size() < sizeof(uint64_t))
      return entries_.At(tag | text.size() << 8, SmallPayload(text));
    for (uint64_t hash = std::hash<std::string_view>()(text);; ++hash) {
      LongText& known = long_texts_.At(tag, hash);
      if (known.value == nullptr) known.value = value;
      if (ContentOf(known.value) == text) return known.entry;
    }
  }

  void EnterObject(Any node) {
    const int32_t type = node.type_index();
    const bool tracked = stack_.empty() || IsShared(node);
    const bool external =
        part_ != nullptr && !stack_.empty() && type != kTVMFFIShape && part_->IsExternal(node);
    if (tracked) {
      int64_t& entry = entries_.At(Address(node), external ? 1 : 0);
      if (entry > 0) return numbers_.push_back(entry - 1);
      if (entry == kOpen) {
        TVM_FFI_THROW(ValueError) << "Cycle detected: " << Place() << " leads back to a `"
                                  << node.GetTypeKey() << "` that contains it. A JSON graph has "
                                  << "no cycles; pickle keeps them";
      }
      entry = external ? count_ + 1 : kOpen;
      kept_.push_back(node);
    }
    if (external) return numbers_.push_back(WriteExternal(node));
    if (type == kTVMFFIShape) return Record(node, tracked, WritePlain(node));
    if (SharesByHook(node)) {
      const auto equal = by_hook_.find(node);
      if (equal != by_hook_.end()) return Record(node, tracked, equal->second);
    }
    const Plan& plan = PlanOf(type);
    const Form form = (part_ != nullptr ? FormInPart : FormOf)(plan, hooks_);
    if (form == Form::kUnsupported) {
      TVM_FFI_THROW(TypeError) << "Cannot store the `" << plan.key << "` at " << Place()
                               << " in a JSON graph: its type has neither a default constructor "
                               << "nor `__data_to_json__`";
    }
    if (part_ != nullptr && type >= kTVMFFIDynObjectBegin) types.insert(type);
    if (form == Form::kEnumMember || form == Form::kHookData) {
      return Record(node, tracked, WriteLeaf(node, plan));
    }
    stack_.push_back({Children(std::move(node)), numbers_.size(), tracked});
  }

  void Leave() {
    const Frame& frame = stack_.back();
    const Any& node = frame.children.node();
    const int64_t* child = numbers_.data() + frame.first_number;
    const Plan* plan = frame.children.plan();
    const int64_t number = Begin(plan != nullptr ? *plan : PlanOf(node.type_index()));
    if (plan == nullptr) {
      WriteInts(child, numbers_.size() - frame.first_number);
      out_.Put("}");
    } else {
      out_.Put("{");
      for (const Field& field : plan->fields) {
        if (&field != plan->fields.data()) out_.Put(",");
        out_.Put(field.json_name);
        field.is_literal ? WriteData(field.Read(node)) : out_.WriteInt(*child++);
      }
      out_.Put("}}");
    }
    numbers_.resize(frame.first_number);
    Record(node, frame.is_tracked, number);
    stack_.pop_back();
  }

  void Record(const Any& node, bool tracked, int64_t number) {
    if (tracked) entries_.At(Address(node)) = number + 1;
    if (SharesByHook(node)) by_hook_.emplace(node, number);
    numbers_.push_back(number);
  }

  /// A part keeps such objects apart, as its host would.
  bool SharesByHook(const Any& node) const {
    return part_ == nullptr && hooks_.any_equal[node.type_index()] != nullptr;
  }

  /// Writes up to where the node's data goes, and returns its number.
  int64_t Begin(const Plan& plan) { return Begin(plan.json_key, R"(,"data":)"); }
  TVM_FFI_INLINE int64_t Begin(std::string_view quoted_key, std::string_view next) {
    if (count_ != 0) out_.Put(",");
    out_.Put(R"({"type":)");
    out_.Put(quoted_key);
    out_.Put(next);
    return count_++;
  }

  int64_t WritePlain(const Any& value) {
    const Plan& plan = PlanOf(TypeOf(value));
    if (value == nullptr) return Begin(plan.json_key, "}");
    const int64_t number = Begin(plan);
    WriteData(value);
    out_.Put("}");
    return number;
  }

  int64_t WriteLeaf(const Any& node, const Plan& plan) {
    Any data;
    if (plan.is_enum) {
      const auto* member = As<EnumObj>(node);
      data = plan.is_int_enum ? Any(member->_int_index) : Any(member->_str_index);
    } else {
      CheckStack();
      data = hooks_.to_json[node.type_index()].cast<Function>()(node);
    }
    const int64_t number = Begin(plan);
    out_.WriteValue(data);
    out_.Put("}");
    return number;
  }

  int64_t WriteExternal(const Any& node) {
    const int64_t number = Begin('"' + std::string(kExternalKey) + '"', R"(,"data":)");
    out_.WriteInt(static_cast<int64_t>(externals.size()));
    out_.Put("}");
    externals.push_back(node);
    external_places.push_back(Place());
    return number;
  }

  void WriteData(const Any& value) {
    const int32_t type = TypeOf(value);
    if (type <= kTVMFFIFloat || type == kTVMFFIStr) {
      out_.WriteValue(value);
    } else if (type == kTVMFFIBigInt) {
      out_.WriteValue(BigIntToStored(value));
    } else if (type == kTVMFFIDataType) {
      out_.WriteValue(DLDataTypeToString(Raw(value).v_dtype));
    } else if (type == kTVMFFIBytes) {
      out_.WriteValue(Base64Encode(reflection::AsByteArray(TextOf(value))));
    } else if (type == kTVMFFIDevice) {
      const int64_t parts[] = {Raw(value).v_device.device_type, Raw(value).v_device.device_id};
      WriteInts(parts, std::size(parts));
    } else if (type == kTVMFFIShape) {
      WriteInts(CellOf<TVMFFIShapeCell>(value).data, CellOf<TVMFFIShapeCell>(value).size);
    } else {
      TVM_FFI_THROW(RuntimeError) << "Cannot store the `" << value.GetTypeKey() << "` at "
                                  << Place() << ": an address means nothing in another process";
    }
  }

  void WriteInts(const int64_t* values, size_t count) {
    out_.Put("[");
    for (size_t i = 0; i < count; ++i) {
      if (i != 0) out_.Put(",");
      out_.WriteInt(values[i]);
    }
    out_.Put("]");
  }

  std::string Place() const {
    return DescribePlace(stack_,
                         [](const Frame& frame) -> const Children& { return frame.children; });
  }

  struct LongText {
    Any value;
    int64_t entry = 0;
  };

  const Hooks& hooks_ = AllHooks();
  json::Writer out_;
  Part* const part_;
  int64_t count_ = 0;
  std::vector<Frame> stack_;
  std::vector<int64_t> numbers_;
  Table<int64_t> entries_;
  Table<LongText> long_texts_;
  std::unordered_map<Any, int64_t, AnyHash, AnyEqual> by_hook_;
  std::vector<Any> kept_;
};

/// Returns the text as bytes, the external nodes, where each was found, and the type keys used.
Array<Any> WritePart(const Any& root, Function has_wrapper, bool stops_at_fillable) {
  CheckStack();  // A host's pickler recurses from part to part.
  Part part(root, std::move(has_wrapper), stops_at_fillable);
  GraphWriter writer(true, &part);
  const Bytes text = writer.Write(root, nullptr);
  Array<String> keys;
  for (const int32_t type : writer.types) keys.push_back(TypeIndexToTypeKey(type));
  return {text, writer.externals, writer.external_places, keys};
}

/// 0 if it cannot be the root of a part, 1 if it is made whole, and 2 if it is made and then
/// filled.
int PartRootKind(const Any& root) {
  if (IsPlain(root)) return 1;
  const Form form = FormInPart(PlanOf(root.type_index()), AllHooks());
  if (form == Form::kUnsupported) return 0;
  return IsFillable(root.type_index(), form) ? 2 : 1;
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.ToJSONGraphString", [](const Any& value, const Any& metadata) {
    return String(GraphWriter(false).Write(value, metadata));
  });
  details::DefBuiltin("ffi.ToJSONGraph", [](const Any& value, const Any& metadata) {
    return json::ParseText(GraphWriter(true).Write(value, metadata));
  });
  details::DefBuiltin("ffi.GraphPartWrite", WritePart);
  details::DefBuiltin("ffi.GraphPartRootKind", PartRootKind);
}

}  // namespace tvm::ffi::graph
