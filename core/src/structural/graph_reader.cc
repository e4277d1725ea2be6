// Reads a stored graph straight from its text. A node whose children exist is built at once, which
// for a graph in the usual order is every node. The others wait, and are built at the end in a
// depth-first pass on an explicit stack, which also finds cycles. Nothing is handed out unless the
// whole text is sound, and every complaint is a ValueError with a node number or a position.
#include <tvm/ffi/container/shape.h>
#include <tvm/ffi/enum.h>
#include <tvm/ffi/extra/base64.h>
#include <tvm/ffi/reflection/creator.h>

#include <algorithm>

#include "json/reader.h"
#include "json/writer.h"
#include "runtime/builtin.h"
#include "structural/big_int.h"
#include "structural/graph_part.h"
#include "structural/reentry.h"

namespace tvm::ffi::graph {
namespace {

/// What comes with the text of a part.
struct PartContext {
  Array<Any> externals;
  Map<String, String> renamed_types;
  Any root;  // an empty object to fill, or None
};

/// A value that no node has: it stands for one that is not built yet.
constexpr int32_t kWaiting = kTVMFFIAny;

/// The errors that damaged data draws from a setter or a hook. Others pass as they are.
bool BlamesData(const std::string& kind) {
  constexpr std::string_view kKinds[] = {"ValueError",   "TypeError",      "KeyError",
                                         "IndexError",   "AttributeError", "OverflowError",
                                         "InternalError"};
  return std::find(std::begin(kKinds), std::end(kKinds), kind) != std::end(kKinds);
}

Any MakeEmpty(const Plan& plan, bool is_for_subclass) {
  if (is_for_subclass) {
    const AnyView make =
        Hooks::ForSubclass(plan.type->type_index, reflection::type_attr::kSubclassNew);
    if (make != nullptr) return make.cast<Function>()(0);
  }
  if (plan.type->type_index == kTVMFFIList) return ObjectRef(ListObj::Empty());
  if (plan.type->type_index == kTVMFFIDict) return ObjectRef(DictObj::Empty());
  return ObjectRef(CreateEmptyObject(plan.type));
}

const Plan& PlanOfKey(std::string_view key) {
  const TVMFFIByteArray name = reflection::AsByteArray(key);
  int32_t type = 0;
  if (TVMFFITypeKeyToIndex(&name, &type) != 0) {
    details::MoveFromSafeCallRaised();
    TVM_FFI_THROW(ValueError) << "Type `" << key << "` is not registered. Import the module or "
                              << "load the library that defines it first";
  }
  return PlanOf(type);
}

class GraphReader {
 public:
  explicit GraphReader(std::string_view text, const PartContext* part = nullptr)
      : in_(text), part_(part) {}

  Any Read() {
    try {
      ReadDocument();
      for (size_t index = 0; index < waiting_.size(); ++index) BuildWithChildren(index);
    } catch (const Error& error) {
      if (current_ < 0 || !BlamesData(error.kind())) throw;
      std::string place = "node " + std::to_string(current_);
      if (field_ != nullptr) place += ", field `" + std::string(field_->name) + "`";
      throw Error("ValueError", "Cannot load " + place + ": " + error.message(), error.backtrace(),
                  error, std::nullopt);
    }
    if (!IsNodeNumber(root_)) {
      TVM_FFI_THROW(ValueError) << "`root_index` is node " << root_ << ", but there are "
                                << values_.size() << " nodes";
    }
    return values_[root_];
  }

 private:
  /// One child of a node.
  struct Link {
    const Field* field;  // null in a container
    int64_t node;        // unless the field is a literal
    Any literal;

    bool IsLiteral() const { return field != nullptr && field->is_literal; }
  };

  struct Waiting {
    int64_t node;
    const Plan* plan;
    std::vector<Link> links;
    size_t next_link;
    bool is_open;
  };

  void ReadDocument() {
    bool has_root = false;
    bool has_nodes = false;
    for (bool more = in_.BeginObject(); more; more = in_.More('}')) {
      const std::string_view name = in_.ReadName();
      if (name == "root_index") {
        root_ = in_.ReadInt();
        has_root = true;
      } else if (name == "nodes") {
        if (std::exchange(has_nodes, true)) in_.Fail("`nodes` appears twice");
        for (bool next = in_.BeginArray(); next; next = in_.More(']')) ReadNode();
      } else {
        in_.ReadValue();
      }
    }
    if (!has_root || !has_nodes) in_.Fail("A graph needs the members `root_index` and `nodes`");
    in_.ReadEnd();
  }

  void ReadNode() {
    current_ = static_cast<int64_t>(values_.size());
    std::optional<const Plan*> plan;
    std::optional<Any> value;
    const char* early_data = nullptr;
    for (bool more = in_.BeginObject(); more; more = in_.More('}')) {
      const std::string_view name = in_.ReadName();
      if (name == "type" && !plan) {
        plan = ReadType();
      } else if (name == "data" && plan && !value) {
        value = ReadData(*plan);
      } else {
        if (name == "data") early_data = in_.position();
        in_.ReadValue();
      }
    }
    if (!plan) in_.Fail("The node has no `type`");
    if (!value && early_data != nullptr) {
      const char* const end = in_.position();
      in_.Seek(early_data);
      value = ReadData(*plan);
      in_.Seek(end);
    }
    if (!value && *plan != &PlanOf(kTVMFFINone)) in_.Fail("The node has no `data`");
    values_.push_back(value ? *std::move(value) : Any());
    current_ = -1;
  }

  /// Null for an external node.
  const Plan* ReadType() {
    const std::string_view key = in_.ReadString();
    const Plan*& cached = plans_.At(1, std::hash<std::string_view>()(key));
    if (cached != nullptr && cached->key == key) return cached;
    if (part_ == nullptr) return cached = &PlanOfKey(key);
    if (key == kExternalKey) return nullptr;
    const auto renamed = part_->renamed_types.Get(String(key.data(), key.size()));
    return cached = &PlanOfKey(renamed ? std::string_view(renamed->data(), renamed->size()) : key);
  }

  Any ReadData(const Plan* plan) {
    if (plan == nullptr) return part_->externals[in_.ReadInt()];
    const int32_t type = plan->type->type_index;
    if (type < kTVMFFIObject || IsByContent(type) || type == kTVMFFIShape) return ReadPlain(type);
    if (plan->is_int_enum) return EnumObj::_GetByIntIndex(type, in_.ReadInt());
    if (plan->is_enum) return EnumObj::_GetByStrIndex(type, ReadOwnedString());
    if (const AnyView hook = hooks_.from_json[type]; hook != nullptr) {
      CheckStack();
      return hook.cast<Function>()(in_.ReadValue());
    }
    links_.clear();
    const Form form = (part_ != nullptr ? FormInPart : FormOf)(*plan, hooks_);
    if (form == Form::kFields) {
      ReadFields(*plan);
    } else if (IsContainer(type)) {
      for (bool more = in_.BeginArray(); more; more = in_.More(']')) {
        links_.push_back({nullptr, in_.ReadInt(), {}});
      }
      if (form == Form::kMapping && links_.size() % 2 != 0) in_.Fail("A key has no value");
    } else {
      TVM_FFI_THROW(ValueError) << "A `" << plan->key << "` cannot be made from a stored graph";
    }
    const auto is_ready = [this](const Link& link) {
      return link.IsLiteral() || (IsNodeNumber(link.node) && !IsWaiting(link.node));
    };
    if (std::all_of(links_.begin(), links_.end(), is_ready)) return Build(*plan, links_);
    waiting_.push_back({current_, plan, std::exchange(links_, {}), 0, false});
    return Scalar(kWaiting, waiting_.size() - 1);
  }

  String ReadOwnedString() {
    const std::string_view text = in_.ReadString();
    return {text.data(), text.size()};
  }

  std::vector<int64_t> ReadInts() {
    std::vector<int64_t> values;
    for (bool more = in_.BeginArray(); more; more = in_.More(']')) values.push_back(in_.ReadInt());
    return values;
  }

  Any ReadPlain(int32_t type) {
    switch (type) {
      case kTVMFFINone:
        return in_.ReadValue().cast<std::nullptr_t>();
      case kTVMFFIBool:
        return in_.ReadValue().cast<bool>();
      case kTVMFFIInt:
        return in_.ReadInt();
      case kTVMFFIBigInt:
        return BigIntFromStored(in_.ReadString());
      case kTVMFFIFloat:
        return in_.ReadValue().cast<double>();
      case kTVMFFIDataType:
        return StringToDLDataType(ReadOwnedString());
      case kTVMFFIDevice:
        return ReadDevice();
      case kTVMFFISmallStr:
      case kTVMFFIStr:
        return ReadOwnedString();
      case kTVMFFISmallBytes:
      case kTVMFFIBytes:
        return Base64Decode(reflection::AsByteArray(in_.ReadString()));
      case kTVMFFIShape:
        return Shape(ReadInts());
      default:
        in_.Fail("A stored graph cannot hold a `" + TypeIndexToTypeKey(type) + "`");
    }
  }

  Any ReadDevice() {
    const std::vector<int64_t> parts = ReadInts();
    const auto fits = [](int64_t part) { return part == static_cast<int32_t>(part); };
    if (parts.size() != 2 || !fits(parts[0]) || !fits(parts[1])) {
      in_.Fail("A device is two 32-bit integers");
    }
    return Scalar(kTVMFFIDevice, static_cast<uint32_t>(parts[0]) | static_cast<uint64_t>(parts[1])
                                                                       << 32);
  }

  void ReadFields(const Plan& plan) {
    const auto& fields = plan.fields;
    auto expected = fields.begin();
    for (bool more = in_.BeginObject(); more; more = in_.More('}')) {
      const std::string_view name = in_.ReadName();
      const auto is_named = [name](const Field& field) { return field.name == name; };
      auto field = expected;
      if (field == fields.end() || !is_named(*field)) {
        field = std::find_if(fields.begin(), fields.end(), is_named);
      }
      if (field == fields.end()) {
        in_.ReadValue();
        continue;
      }
      expected = field + 1;
      field_ = &*field;
      if (field->is_literal) {
        links_.push_back({&*field, 0, ReadPlain(field->info.field_static_type_index)});
      } else {
        links_.push_back({&*field, in_.ReadInt(), {}});
      }
      field_ = nullptr;
    }
  }

  bool IsNodeNumber(int64_t node) const { return static_cast<uint64_t>(node) < values_.size(); }
  bool IsWaiting(int64_t node) const { return values_[node].type_index() == kWaiting; }

  void BuildWithChildren(size_t index) {
    if (!IsWaiting(waiting_[index].node)) return;
    std::vector<Waiting*> stack = {&waiting_[index]};
    while (!stack.empty()) {
      Waiting& top = *stack.back();
      current_ = top.node;
      top.is_open = true;
      if (top.next_link == top.links.size()) {
        values_[top.node] = Build(*top.plan, top.links);
        stack.pop_back();
        continue;
      }
      const Link& link = top.links[top.next_link++];
      if (link.IsLiteral()) continue;
      if (!IsNodeNumber(link.node)) {
        TVM_FFI_THROW(ValueError) << "It refers to node " << link.node << ", but there are "
                                  << values_.size() << " nodes";
      }
      if (!IsWaiting(link.node)) continue;
      stack.push_back(&waiting_[Raw(values_[link.node]).v_uint64]);
      if (stack.back()->is_open) {
        TVM_FFI_THROW(ValueError) << "It contains itself, by way of node " << link.node;
      }
    }
    current_ = -1;
  }

  Any Build(const Plan& plan, const std::vector<Link>& links) {
    const int32_t type = plan.type->type_index;
    if (type == kTVMFFIArray) {
      ObjectPtr<ArrayObj> array = ArrayObj::Empty(static_cast<int64_t>(links.size()));
      for (const Link& link : links) array->AppendReserved(values_[link.node]);
      return ObjectRef(std::move(array));
    }
    Any node = type == kTVMFFIMap ? ObjectRef(MapObj::Empty(links.size() / 2)) : Start(plan);
    if (type == kTVMFFIList) {
      auto list = node.cast<List<Any>>();
      for (const Link& link : links) list.push_back(values_[link.node]);
    } else if (IsMapping(type)) {
      for (size_t i = 0; i < links.size(); i += 2) {
        As<MapBaseObj>(node)->Set(values_[links[i].node], values_[links[i + 1].node]);
      }
    } else {
      SetFields(node, plan, links);
    }
    return node;
  }

  Any Start(const Plan& plan) const {
    if (part_ == nullptr || current_ != root_ || part_->root == nullptr) {
      return MakeEmpty(plan, !hooks_.CanCreate(plan) && !IsContainer(plan.type->type_index));
    }
    if (part_->root.type_index() != plan.type->type_index) {
      TVM_FFI_THROW(ValueError) << "It is a `" << plan.key << "`, not a `"
                                << part_->root.GetTypeKey() << "`";
    }
    return part_->root;
  }

  void SetFields(const Any& node, const Plan& plan, const std::vector<Link>& links) {
    given_.assign(plan.fields.size(), nullptr);
    for (const Link& link : links) given_[link.field - plan.fields.data()] = &link;
    for (const Field& field : plan.fields) {
      if (const Link* link = given_[&field - plan.fields.data()]) {
        const Any& value = link->IsLiteral() ? link->literal : values_[link->node];
        // A host's field is None until it is first set, even where its setter refuses None.
        const bool is_unset = (field.info.flags & kTVMFFIFieldFlagBitSetterIsFunctionObj) != 0 &&
                              value == nullptr && field.Read(node) == nullptr;
        field_ = &field;
        if (!is_unset) field.Write(node, value);
        field_ = nullptr;
      } else if (field.info.flags & kTVMFFIFieldFlagBitMaskHasDefault) {
        reflection::SetFieldToDefault(&field.info, field.AddressIn(node));
      } else {
        TVM_FFI_THROW(ValueError) << "Required field `" << field.name << "` of `" << plan.key
                                  << "` is missing";
      }
    }
    RefreshCachedHash(node);
  }

  const Hooks& hooks_ = AllHooks();
  json::Reader in_;
  const PartContext* const part_;
  int64_t root_ = -1;
  // The node and the field to blame.
  int64_t current_ = -1;
  const Field* field_ = nullptr;
  std::vector<Any> values_;
  std::vector<Waiting> waiting_;
  Table<const Plan*> plans_;  // by the hash of their key
  std::vector<Link> links_;
  std::vector<const Link*> given_;
};

std::string_view TextArgument(const Any& text) {
  if (!IsText(TypeOf(text))) {
    TVM_FFI_THROW(TypeError) << "A stored graph is a string or bytes, not `" << text.GetTypeKey()
                             << "`";
  }
  return TextOf(text);
}

Any ReadPart(const Any& text, Array<Any> externals, Map<String, String> renamed_types, Any root) {
  const PartContext part{std::move(externals), std::move(renamed_types), std::move(root)};
  return GraphReader(TextArgument(text), &part).Read();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  details::DefBuiltin("ffi.FromJSONGraphString",
                      [](const Any& text) { return GraphReader(TextArgument(text)).Read(); });
  details::DefBuiltin("ffi.FromJSONGraph", [](const Any& graph) {
    return GraphReader(json::WriteText(graph, 0, true)).Read();
  });
  details::DefBuiltin("ffi.GraphPartRead", ReadPart);
  details::DefBuiltin("ffi.GraphPartMakeEmpty", [](const String& key) {
    return MakeEmpty(PlanOfKey({key.data(), key.size()}), true);
  });
}

}  // namespace tvm::ffi::graph
